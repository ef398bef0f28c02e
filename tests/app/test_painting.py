import csv

import numpy as np
import PIL.Image
import pytest
from gestures import (
    CONTROL,
    SHIFT,
    Key,
    cells_of,
    click,
    click_cell,
    colour_at,
    drag,
    pixels_of,
    press_key,
    type_over,
)
from PySide6.QtWidgets import QLineEdit
from scenes import discs, quadrants, save, two_stains

import kernelscope as ks

ON_GREEN = (55, 10), (80, 10)
AROUND_GREEN = (10, 8), (10, 45), (80, 45)


@pytest.fixture
def brush(user, photo):
    user.open(photo)
    user.press("Brush")


@pytest.fixture
def painted(user, brush):
    """The green quadrant as the object."""
    user.paint("Object", *ON_GREEN)
    user.paint("Background", *AROUND_GREEN)
    user.settle()


def test_strokes_update_the_result_and_say_what_is_missing(user, brush, exported):
    user.paint("Object", *ON_GREEN)
    user.settle()
    assert "Only 'Object' is painted" in user.notices[0].text
    user.paint("Background", *AROUND_GREEN)
    user.settle()
    assert user.texts_with("CG on", within=user.window.monitor)
    user.press("Eraser")
    user.slide("Brush size", 10)
    drag(user.image, (50, 10), (85, 10))
    user.settle()
    assert user.file_states == ["4 regions"] and user.codes == ["paint-more"]
    user.undo()
    user.settle()
    assert user.file_states == ["2 classes"] and user.status_at(70, 3).endswith("Object")
    assert ((exported.labels() == 2) == (quadrants()[1] == 1)).mean() > 0.99


def test_uncertainty_and_class_styles(user, painted, exported):
    before = pixels_of(user.image)
    user.press("Uncertainty")
    assert (pixels_of(user.image) != before).mean() > 0.2
    user.press("Add")
    classes = user.named("Classes")
    press_key(classes, Key.Key_F2)
    (editor,) = user.visible(QLineEdit, within=classes)
    type_over(editor, "<b>=sky")
    press_key(editor, Key.Key_Return)
    drag(user.image, (30, 30), (35, 55))
    user.settle()
    assert user.status_at(32, 42).endswith("<b>=sky")
    assert ks.load_classes(exported.segment_file("Painted classes")).names[3] == "<b>=sky"
    user.press("Remove")
    user.settle()
    assert exported.labels().max() == 2


def test_clicking_merges_regions_or_fills_them(user, brush, exported):
    user.press("Merge")
    drag(user.image, (10, 10))
    drag(user.image, (70, 50))
    assert user.file_states == ["3 regions"]
    labels = exported.labels()
    assert labels.max() == 3 and labels[10, 10] == labels[50, 70]
    user.press("Fill")
    user.paint("Object", (10, 10))
    user.paint("Background", (70, 10))  # strokes are exported once there are two classes
    user.settle()
    np.testing.assert_array_equal(exported.strokes() == 2, labels == labels[10, 10])


def test_the_keyboard_paints(user, brush, exported):
    press_key(user.image, Key.Key_Return)
    press_key(user.image, Key.Key_Right)
    press_key(user.image, Key.Key_Return, SHIFT)
    user.paint("Background", (20, 10))  # strokes are exported once there are two classes
    user.settle()
    assert (exported.strokes()[30, 44:50] == 2).all()


def test_exports_and_the_copied_command_agree(user, painted, command, photo, tmp_path):
    user.tick("Learn a metric from the strokes")
    user.settle()
    user.press("Export…")
    user.set("Into the folder", tmp_path / "out")
    user.press("Export")
    words = user.copy_command()
    labels = tmp_path / "out" / f"{photo.stem}.labels.png"
    cutout = np.asarray(PIL.Image.open(tmp_path / "out" / f"{photo.stem}.cutout.png"))
    np.testing.assert_array_equal(cutout[..., 3] == 255, ks.read_labels(labels) == 2)
    assert "--metric=learned" in words and command(*words)[0] == 0
    assert (tmp_path / "results" / labels.name).read_bytes() == labels.read_bytes()


def test_the_cut_out_is_previewed_cropped_and_exported(user, painted, command, photo, tmp_path):
    assert user.texts_with("2 classes share the image: Background")
    assert "Matte" not in user.new_stage_names()
    user.press("Cut-out")
    user.settle()
    assert "Matte" in user.new_stage_names()
    assert min(colour_at(user.image, 10, 50)) >= 200  # the chequerboard
    user.set("Edge width", 2)
    click(user.named("Crop to the cut-out"))
    user.settle()
    assert max(colour_at(user.image, 10, 50)) < 100
    user.press("Export…")
    user.set("Into the folder", tmp_path / "out")
    user.press("Export")
    assert command(*user.copy_command(), "--export", "matte")[0] == 0
    matte = tmp_path / "out" / f"{photo.stem}.matte.png"
    assert (tmp_path / "results" / matte.name).read_bytes() == matte.read_bytes()
    mask = ks.read_labels(tmp_path / "out" / f"{photo.stem}.labels.png") == 2
    expected = ks.cut_out(ks.read_image(photo), mask, matte_width=2, crop_matte=True)
    np.testing.assert_array_equal(PIL.Image.open(matte), expected)
    height, width = expected.shape[:2]
    assert width < mask.shape[1] and user.texts_with(f"A cut-out of {width} × {height} pixels")


def test_classes_apply_to_other_open_images(user, painted, exported, photo, tmp_path):
    user.open(save(tmp_path / "flipped.png", quadrants(noise=4)[0][::-1]))
    user.show(photo.name, "Segment")
    user.choose("More", "Apply These Classes to All Open Images")
    user.settle()
    assert user.file_states == ["2 classes", "2 classes"]
    user.show("flipped.png", "Segment")
    assert ((exported.labels() == 2) == (quadrants()[1][::-1] == 1)).mean() > 0.98


@pytest.fixture
def shared(user, painted, photo, tmp_path):
    """Two more images share the classes. Their object is purple, and not green."""
    pixels, truth = quadrants(noise=4)
    pixels[truth == 1] = pixels[truth == 0].mean(0) * (0.75, 1, 3)
    user.open(save(tmp_path / "second.png", pixels), save(tmp_path / "third.png", pixels[::-1]))
    user.show(photo.name, "Segment")
    user.choose("More", "Apply These Classes to All Open Images")
    user.show("second.png", "Segment")


def test_a_stroke_on_one_image_teaches_all_that_share_its_classes(user, shared, exported, command):
    user.show("third.png", "Segment")
    assert user.status_at(70, 50).endswith("Background")
    user.show("second.png", "Segment")
    user.new_stages()
    user.paint("Object", (50, 5), (85, 5), (85, 15), (50, 15))
    user.show("third.png", "Segment")
    assert user.texts_with("Shared by 3 images, 2 painted")
    assert ((exported.labels() == 2) == (quadrants()[1][::-1] == 1)).mean() > 0.98
    assert not {"Spectral embedding", "Merge tree"} & set(user.new_stage_names())

    user.show("second.png", "Segment")
    _, (record,), _ = command(*user.copy_command())
    np.testing.assert_array_equal(ks.read_labels(record["outputs"]["labels"]), exported.labels())
    user.undo()
    user.show("third.png", "Segment")
    assert user.status_at(70, 50).endswith("Background")


def test_shared_classes_have_one_set_of_settings_and_outlast_a_project(user, shared, tmp_path):
    user.paint("Object", (50, 5), (85, 5), (85, 15), (50, 15))
    user.tick("Count this class's objects")
    user.settle()
    assert user.file_states == ["1 object"] * 3
    user.choose("File", "Save Project As…")
    user.choose_file(tmp_path / "p.kscope")
    user.new_stages()
    user.open(tmp_path / "p.kscope")
    assert user.file_states == ["1 object"] * 3 and "Spread" not in user.new_stage_names()
    user.choose("More", "Clear Strokes, Classes and Merges")
    user.settle()
    assert user.file_states == ["1 object", "4 regions", "0 objects"]


def test_strokes_on_other_channels_cost_the_shared_classes_nothing(user, painted, photo, tmp_path):
    user.open(save(tmp_path / "grey.png", quadrants()[0][..., 0]))
    user.paint("Object", (10, 10))
    user.show(photo.name, "Segment")
    user.choose("More", "Apply These Classes to All Open Images")
    user.settle()
    assert user.file_states == ["2 classes", "Does not fit the classes"]
    assert any("The strokes on grey.png are not used" in notice.text for notice in user.notices)
    user.show("grey.png", "Segment")
    user.choose("More", "Stop Sharing Classes with This Image")
    user.settle()
    assert "Only 'Object' is painted" in user.notices[0].text


def test_fill_stops_at_every_border_that_is_drawn(user, painted, exported):
    user.press("Fill")
    user.set("Regions", 1)
    user.settle()
    user.paint("Object", (70, 15))
    user.settle()
    assert ((exported.strokes() == 2) == (quadrants()[1] == 1)).mean() > 0.99
    user.set("Regions", 4)
    user.slide("Opacity", 0)
    user.settle()
    with_borders = pixels_of(user.image)
    user.press("Move")
    assert (pixels_of(user.image) != with_borders).any()


def test_the_metric_opens_in_learn(user, painted):
    user.tick("Learn a metric from the strokes")
    user.choose("More", "Inspect the Metric in Learn")
    user.settle()
    assert user.tab == "Learn" and cells_of(user.named("weights"))[0] == "green_red"


def test_a_selection_in_embed_lights_its_regions(user, painted):
    user.choose("More", "Send the Regions to Embed")
    user.settle()
    assert user.tab == "Embed" and len(user.named("map").points)
    user.press("Table")
    unselected = colour_at(user.image, 70, 45).max()
    table = user.named("Table")
    columns = [cells_of(table, column) for column in range(table.model().columnCount())]
    (classes,) = (cells for cells in columns if str(cells[0]).startswith("label"))
    for row in np.flatnonzero(np.array(classes) == "Object").tolist():
        click_cell(table, row, holding=CONTROL)
    assert colour_at(user.image, 70, 10).max() > 150 > 3 * colour_at(user.image, 10, 50).min()
    assert colour_at(user.image, 70, 45).max() < 0.8 * unselected


def test_the_model_is_offered_taken_from_a_folder_and_remembered(
    weights, user, photo, tmp_path, monkeypatch
):
    monkeypatch.delenv("KERNELSCOPE_MODEL")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    user.open(photo)
    assert user.can_press("Get Deep (88 MB)")
    user.set("Features", "Deep")
    user.settle()
    assert user.codes == ["no-model"]
    user.open(save(tmp_path / "meanwhile.png", quadrants()[0]))
    assert user.field("Features").currentText() == "Colour"  # a failed choice is not remembered
    user.show(photo.name, "Segment")

    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "model.safetensors").symlink_to(weights)
    user.new_stages()
    user.press("Folder…")
    user.choose_file(folder)
    assert "Deep features" in user.new_stage_names()
    user.open(save(tmp_path / "next.png", quadrants()[0]))
    assert "Deep features" in user.new_stage_names()
    assert not user.buttons("Get Deep") and not user.notices


def test_a_folder_of_strokes_is_pooled_and_every_image_is_counted(command, tmp_path):
    (folder := tmp_path / "cells").mkdir()
    for name, (pixels, strokes) in zip("ab", two_stains(), strict=True):
        save(folder / f"{name}.png", pixels)
        save(folder / f"{name}.strokes.png", strokes)
    save(folder / "c.png", pixels[::-1])
    save(folder / "empty.png", np.full_like(pixels, 20))
    (folder / "torn.png").write_bytes(b"not an image")
    painting = "--strokes", folder, "--classify", "pixels", "--objects", "2"
    status, records, _ = command("segment", folder, "-o", tmp_path / "out", *painting)
    rows = list(csv.DictReader((tmp_path / "out" / "counts.csv").open(encoding="utf-8-sig")))
    assert status == 1 and [row["count"] for row in rows] == ["4", "8", "8", "0", ""]
    assert "torn.png" in rows[-1]["error"] and len(records[0]["eigenvalues"]) == 16
    pooled = ks.load_classes(tmp_path / "out" / "pooled.classes.npz")
    assert ks.segment(pixels, classes=pooled).objects(2).max() == 8
    status, _, said = command("segment", folder, "-o", tmp_path, "--strokes", tmp_path)
    assert status == 1 and "a.strokes.png" in said


def test_commands_count_objects_in_a_folder(command, tmp_path):
    (folder := tmp_path / "cells").mkdir()
    for seed in range(3):
        pixels, _, strokes = discs(seed, 400, 10 + seed)
        save(folder / f"{seed}.tif", pixels)
        save(tmp_path / f"strokes-{seed}.png", strokes)
    painting = "--strokes", tmp_path / "strokes-0.png", "--names", "ground,=cell"
    assert (
        command("segment", folder / "0.tif", "-o", tmp_path, *painting, "--export", "all")[0] == 0
    )
    applying = "--classes", tmp_path / "0.classes.npz", "--objects", "=cell"
    status, records, _ = command("segment", folder, "-o", tmp_path / "out", *applying)
    assert status == 0 and [record["objects"] for record in records] == [10, 11, 12]
    assert len(list(csv.DictReader((tmp_path / "out" / "all-objects.csv").open()))) == 33
    assert "'=cell" in (tmp_path / "0.regions.csv").read_text()
    assert ks.read_labels(tmp_path / "out" / "2.objects.tif").max() == 12
    save(small := tmp_path / "small.png", np.ones((3, 4), np.uint8))
    status, _, said = command("segment", folder / "0.tif", "-o", tmp_path, "--strokes", small)
    assert status == 1 and "small.png: 4 × 3 pixels, but the image has 400 × 400" in said
