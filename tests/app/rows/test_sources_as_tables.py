"""Folders, objects, boxes and regions as tables in the window."""

import os
import shutil
import threading
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gestures import Key, colour_at, double_click, drag, on_screen, press_key
from PySide6.QtWidgets import QAbstractItemView
from scenes import nuclei_grid, quadrants, save, streets

from kernelscope.core import progress
from kernelscope.features.looks import describing
from kernelscope.render.colouring import class_colours

KEPT = Path(__file__).parents[2] / "formats" / "project-v2-rows"


@pytest.fixture(autouse=True)
def by_colour(window):
    window.dialogs.preferences.setValue("features/rows", "colour")


def picture(path, brightness):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(brightness).integers(0, 30, (24, 24, 3))
    return save(path, (brightness + noise).astype(np.uint8))


@pytest.fixture
def pictures(tmp_path):
    for number in range(4):
        picture(tmp_path / "work" / "pets" / "dark" / f"{number}.png", 20 + number)
        picture(tmp_path / "work" / "pets" / "light" / f"{number}.png", 200 + number)
    return tmp_path / "work" / "pets"


def field(folder, name, count, with_mask=True):
    """The objects of the top row are bright."""
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    pixels, labels = nuclei_grid(count, seed=count)
    pixels[(labels > 0) & (labels <= 4)] += 80
    if with_mask:
        save(folder / "masks" / name, labels)
    return save(folder / name, pixels)


def sort_objects(user, folder):
    user.switch_to("Objects")
    user.open(folder)
    user.choose("Model", "Measure")
    user.choose_file(folder / "masks")
    user.press("Sort into Kinds")
    user.settle()


@pytest.fixture
def cells(user, tmp_path):
    folder = tmp_path / "work" / "cells"
    field(folder, "a.png", 8)
    field(folder, "b.png", 6)
    sort_objects(user, folder)
    return folder


def ids_in(exported):
    return exported.table("Table (CSV)")["id"].tolist()


def find(user, row_id):
    user.set("Find", row_id)


def label_two_kinds(user):
    for key, row_id in ((Key.Key_1, "a.png#1"), (Key.Key_2, "a.png#5")):
        user.press("Add")
        press_key(user.window.focusWidget(), Key.Key_Escape)
        find(user, row_id)
        user.named("Classes").cellWidget(key - Key.Key_1, 0).click()
        user.settle()


def open_row(user, row):
    dots = user.named("map")
    position = on_screen(dots, *dots.points[row])
    double_click(dots.viewport(), position)
    user.settle()


def save_project(user, path):
    user.choose("File", "Save Project As…")
    user.choose_file(path)
    return path


def test_a_sorted_folder_is_one_mapped_table_that_follows_its_files(user, exported, pictures):
    user.open(pictures)
    assert (user.tab, user.file_names, user.file_states) == ("Embed", ["pets"], ["8 rows"])
    assert len(user.named("map").points) == 8
    (pictures / "dark" / "0.png").unlink()
    picture(pictures / "light" / "new.png", 190)
    picture(pictures / "light" / "newer.png", 191)
    user.choose("Run", "Run Again")
    user.settle()
    before = exported.table("Table (CSV)").set_index("id")
    assert "light/new.png" in before.index and "dark/0.png" not in before.index
    assert len(user.named("map").points) == 9
    picture(pictures / "light" / "new.png", 60)
    user.open(pictures)
    after = exported.table("Table (CSV)").set_index("id")
    assert list(after.index[(after != before).any(axis=1)]) == ["light/new.png"]
    open_row(user, 0)
    assert user.file_names == ["pets", "1.png"] and user.title.lstrip("• ").startswith("1.png")


def test_a_flat_folder_is_a_table_only_for_embed(user, pictures):
    user.open(pictures / "dark")
    assert len(user.file_names) == 4
    user.choose("File", "Close All")
    user.switch_to("Embed")
    user.open(pictures / "dark")
    assert user.file_states == ["4 rows"]


def test_reading_a_folder_can_be_stopped(user, pictures, monkeypatch):
    begun = threading.Event()

    def wait_for_stop(*_):
        begun.set()
        while True:
            progress.checkpoint()

    with monkeypatch.context() as patch:
        patch.setattr("kernelscope.workflows.rows.pictures.table_of_pictures", wait_for_stop)
        user.drop(pictures)
        user.wait_until(begun.is_set)
        user.choose("Run", "Stop")
        user.settle()
    assert user.file_states == ["Stopped"] and user.codes == ["stopped"]
    user.choose("Run", "Run Again")
    user.settle()
    assert len(user.named("map").points) == 8


def test_a_folders_map_is_restored_only_over_the_same_rows(user, pictures, tmp_path):
    user.open(pictures)
    points = user.named("map").points.copy()
    save_project(user, pictures.parent / "p.kscope")
    moved = pictures.parent.rename(tmp_path / "moved")
    os.utime(moved / "pets" / "dark" / "0.png")
    user.new_stages()
    user.open(moved / "p.kscope")
    np.testing.assert_allclose(user.named("map").points, points, rtol=1e-5)
    assert not user.notices and not user.unsaved

    (moved / "pets").rename(tmp_path / "pets")
    user.open(moved / "p.kscope")
    assert user.file_states == ["Missing"] and "source-missing" in user.codes
    user.press("Find…")
    user.choose_file(tmp_path / "pets")
    np.testing.assert_allclose(user.named("map").points, points, rtol=1e-5)

    save_project(user, moved / "q.kscope")
    picture(tmp_path / "pets" / "dark" / "0.png", 220)
    user.open(moved / "q.kscope")
    assert "source-changed" in user.codes
    assert not np.allclose(user.named("map").points, points)


def test_metadata_is_joined_and_cleared(user, exported, pictures, tmp_path, command):
    sheet = tmp_path / "plate.csv"
    sheet.write_text("file,well\n" + "".join(f"dark/{n}.png,A{n}\n" for n in range(4)))
    user.open(pictures)
    user.unfold_to("Describe")
    user.press("Choose…")
    user.choose_file(sheet)
    assert exported.table("Table (CSV)")["well"].dropna().tolist() == ["A0", "A1", "A2", "A3"]
    words = user.copy_command()
    assert str(pictures) in words and f"--metadata={sheet}" in words and command(*words)[0] == 0
    user.press("Clear")
    user.settle()
    assert "well" not in exported.table("Table (CSV)")


def test_the_table_of_objects_follows_the_images(user, exported, cells, monkeypatch):
    assert user.tab == "Embed" and user.file_states == ["8 objects", "6 objects", "14 rows"]
    described = []
    describe_parts = describing.describe_parts

    def note(image, *rest):
        described.append(image.path.name)
        return describe_parts(image, *rest)

    monkeypatch.setattr(describing, "describe_parts", note)
    user.keep_only_the_shown_image_in_memory(monkeypatch)
    user.show("b.png", "Objects")
    user.press("Delete")
    drag(user.image, (20, 20))
    user.settle()
    user.open(field(cells, "c.png", 2), field(cells, "lost.png", 3, with_mask=False))
    user.show("cells-objects", "Embed")
    assert sorted(described) == ["b.png", "c.png"]
    assert "lost.png" in " ".join(notice.text for notice in user.notices)
    user.show("a.png", "Objects")
    user.choose("File", "Close File")
    user.press("Sort into Kinds")
    user.settle()
    assert ids_in(exported) == [*(f"b.png#{n}" for n in range(2, 7)), "c.png#1", "c.png#2"]
    assert len(user.named("map").points) == 7
    for name in ("b.png", "c.png", "lost.png"):
        user.show(name, "Objects")
        user.choose("File", "Close File")
        if user.dialog:  # about its corrections, or the table's map
            user.press("Discard")
    assert not user.file_names


def test_only_a_few_images_are_in_memory_while_all_are_described(user, tmp_path, monkeypatch):
    for number in range(6):
        field(tmp_path / "many", f"{number}.png", 2)
    images = []
    alive = []
    describe_parts = describing.describe_parts

    def note(image, *rest):
        user.window.session.store.retry()  # as any news does, this has the window refresh
        threading.Event().wait(0.06)
        images.append(weakref.ref(image.pixels))
        alive.append(sum(each() is not None for each in images))
        return describe_parts(image, *rest)

    monkeypatch.setattr(describing, "describe_parts", note)
    user.keep_only_the_shown_image_in_memory(monkeypatch)
    sort_objects(user, tmp_path / "many")
    assert len(alive) == 6 and alive[-1] <= 4


def test_an_object_opens_selected_and_the_selection_is_shared(user, exported, cells):
    open_row(user, 8 + 4)
    measurements = user.named("Measurements", QAbstractItemView)
    assert user.tab == "Objects" and "b.png" in user.title
    assert [index.data() for index in measurements.selectionModel().selectedRows()] == ["5"]
    view = user.image.box.viewRect()
    assert view.contains(20, 60) and view.center().x() < 60
    user.choose("View", "Fit")
    drag(user.image, (60, 20))
    user.show("cells-objects", "Embed")
    assert exported.table("Selected rows (CSV)")["id"].tolist() == ["b.png#2"]


def test_classes_are_drawn_kept_and_given_to_the_command(user, cells, command, tmp_path):
    label_two_kinds(user)
    words = user.copy_command()
    assert words[0] == "classify" and command(*words)[0] == 0
    predicted = pd.read_csv(words[words.index("-o") + 1])["predicted"]
    assert predicted.value_counts().to_dict() == {"Class 1": 8, "Class 2": 6}
    points = user.named("map").points.copy()
    project = save_project(user, tmp_path / "p.kscope")
    user.open(project)
    np.testing.assert_allclose(user.named("map").points, points, rtol=1e-5)
    user.show("b.png", "Objects")
    assert {"Class 1: 8 (4 here)", "Class 2: 6 (2 here)"} <= set(user.texts())
    tinted = [colour_at(user.image, 60, y).astype(int) for y in (20, 60)]
    user.tick("Classes", False)
    for y, with_class, colour in zip((20, 60), tinted, class_colours(2), strict=True):
        plain = colour_at(user.image, 60, y)
        np.testing.assert_allclose(with_class, 0.7 * plain + 0.3 * colour, atol=3)

    user.show("cells-objects", "Embed")
    save_project(user, tmp_path / "q.kscope")
    (cells / "masks" / "a.png").unlink()
    user.open(tmp_path / "q.kscope")
    assert len(user.named("map").points) == 6


def test_drawn_and_found_boxes_are_rows_and_outlines(user, exported, tmp_path):
    folder = streets(tmp_path / "streets", range(2))
    user.open(folder)
    user.set("Most points", 500)
    user.press("Train")
    user.settle()
    shutil.copy(folder / "0.png", folder / "unboxed.png")
    user.open(folder / "unboxed.png")
    user.press("Outline and Measure")
    user.settle()
    counts = [int(state.split()[0]) for state in user.file_states]
    user.show("unboxed.png", "Locate")
    user.press("Sort into Kinds")
    user.settle()
    table = exported.table("Table (CSV)")
    assert user.tab == "Embed" and table.groupby("image").size().tolist() == counts
    assert table["box"].iloc[[0, -1]].tolist() == ["drawn", "found"]
    open_row(user, counts[0])
    box = table.iloc[counts[0]]
    assert user.tab == "Locate" and box["image"] in user.title
    assert user.image.box.viewRect().contains(box["x0"] + 1, box["y0"] + 1)


def test_regions_are_rows_with_their_measurements(user, exported, tmp_path):
    user.open(save(tmp_path / "q.png", quadrants(noise=1)[0]))
    user.choose("More", "Sort the Regions into Kinds")
    user.settle()
    table = exported.table("Table (CSV)")
    assert table["area_px"].sum() == 60 * 90 and "look_colour_1" in table
    open_row(user, 0)
    assert user.tab == "Segment"


def test_a_kept_project_opens_with_its_tables_maps_and_labels(user, exported):
    expected = np.load(KEPT / "expected.npz")
    user.open(KEPT / "project.kscope")
    assert user.file_states[0] == "6 rows" and not user.unsaved
    np.testing.assert_allclose(user.named("map").points, expected["objects"], rtol=1e-5)
    table = exported.table("Table (CSV)").set_index("id")
    assert table["label"].dropna().to_dict() == {"a.png#1": "Class 1", "a.png#5": "Class 2"}
    assert table["well"].value_counts().to_dict() == {"A1": 8, "A2": 6}
    user.show("pets", "Embed")
    np.testing.assert_allclose(user.named("map").points, expected["pets"], rtol=1e-5)


def test_a_folder_that_objects_wrote_is_a_table_of_them(user, command, tmp_path):
    image = field(tmp_path / "in", "a.png", 8)
    command("objects", image, "--masks", image.parent / "masks", "-o", tmp_path / "out")
    user.open(tmp_path / "out")
    assert (user.tab, user.file_states) == ("Embed", ["8 rows"])
    open_row(user, 7)
    view = user.image.box.viewRect()
    assert user.file_names == ["out", "a.png"] and view.contains(140, 60) and view.center().x() > 90
