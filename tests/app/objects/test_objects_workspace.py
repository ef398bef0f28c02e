import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from gestures import SHIFT, Key, cells_of, click_cell, colour_at, drag, pause, press_key
from PySide6.QtWidgets import QAbstractItemView
from scenes import nuclei_grid, save

import kernelscope as ks
from kernelscope_app.state.jobs import Job

KEPT = Path(__file__).parents[2] / "formats" / "project-v2-objects"
LOOP = [(80 + 7 * np.cos(turn), 40 + 7 * np.sin(turn)) for turn in np.linspace(0, 6, 12)]
# A tool, its drag, the objects that it is about, and the change to the count.
GESTURES = [
    ("Delete", [(20, 20)], [1], -1),
    ("Split", [(60, 4), (60, 36)], [2], 1),
    ("Join", [(100, 20), (140, 20)], [3, 4], -1),
    ("Draw", LOOP, [], 1),
]


def field(path, count=12, with_mask=False):
    path.parent.mkdir(exist_ok=True)
    pixels, labels = nuclei_grid(count, seed=count)
    if with_mask:
        save(path.with_suffix(".masks.png"), labels)
    return save(path, pixels)


def open_in_objects(user, *paths):
    user.switch_to("Objects")
    user.open(*paths)


def use(user, tool, *points):
    user.press(tool)
    drag(user.image, *points)
    user.settle()


def table_of(user):
    return user.named("Measurements", QAbstractItemView)


def selected_ids(user):
    table = table_of(user)
    return [int(index.data()) for index in table.selectionModel().selectedRows()]


def pixels_of_object(labels, x, y):
    assert labels[y, x]
    return labels == labels[y, x]


@pytest.fixture
def measured(user, tmp_path):
    """Eleven objects from a mask, so that no test depends on the network; the twelfth is missed."""
    path = field(tmp_path / "in" / "a.png")
    truth = nuclei_grid(11)[1]
    save(path.with_suffix(".masks.png"), truth)
    open_in_objects(user, *path.parent.iterdir())
    user.press("Measure Them")
    user.settle()
    return truth


def test_the_sample_opens_here_and_is_counted(user):
    user.press("Nuclei")
    user.settle()
    (state,) = user.file_states
    assert user.tab == "Objects" and state in user.texts()
    assert int(state.removesuffix(" nuclei")) == len(cells_of(table_of(user))) > 50
    assert user.field("Diameter").text().startswith("auto: 2")
    user.set("Diameter", 60)
    user.settle()
    assert user.file_states != [state]


def test_nothing_is_found_until_the_tab_is_used(user, tmp_path):
    user.open(field(tmp_path / "a.png"))
    assert "Objects" not in user.new_stage_names()
    user.show("a.png", "Objects")
    assert "Objects" in user.new_stage_names() and user.file_states == ["12 nuclei"]


def test_each_tool_is_one_step_and_changes_no_other_object(user, exported, measured):
    for tool, points, ids, gain in [*GESTURES, ("Add", [(140, 100)], [], 1)]:
        use(user, tool, *points)
        assert user.file_states == [f"{11 + gain} objects, corrected"], tool
        labels = exported.object_labels("a")
        assert len(np.unique(labels)) - 1 == len(cells_of(table_of(user))) == 11 + gain
        others = (measured > 0) & ~np.isin(measured, ids)
        np.testing.assert_array_equal(labels[others], measured[others])
        assert not np.isin(labels, ids).any()
        user.undo()
        user.settle()
        assert user.file_states == ["11 objects"]
        assert "object 1:" in user.status_at(20, 20)


def test_corrections_show_at_once_and_build_on_each_other(user, exported, measured):
    release = threading.Event()
    user.window.jobs.submit(Job("busy", "busy", lambda _job: release.wait(), interactive=True))
    try:
        user.press("Colours")
        before = colour_at(user.image, 20, 20)
        user.press("Delete")
        drag(user.image, (20, 20))
        assert np.ptp(colour_at(user.image, 20, 20)) < 5 < np.ptp(before)
        user.press("Split")
        drag(user.image, (60, 4), (60, 36))
        user.press("Delete")
        drag(user.image, (55, 20))
        drag(user.image, (100, 20))
        user.undo()
        assert "10 objects" in user.texts()
        shown = [user.status_at(x, 20) for x in (55, 65, 100)]
    finally:
        release.set()
    user.settle()
    labels = exported.object_labels("a")
    assert not labels[20, 55] and "object 1" not in shown[0]
    assert f"object {labels[20, 65]} " in shown[1] and "object 3:" in shown[2]


def test_a_gesture_that_does_nothing_says_why(user, measured):
    for tool, points, reason in [
        ("Delete", [(40, 40)], "no object there"),
        ("Split", [(60, 4), (60, 18)], "Nothing was split"),
        ("Join", [(20, 20), (40, 20)], "two or more"),
        ("Draw", [(40, 40)], "Nothing was drawn"),
        ("Add", [(20, 20)], "an object there already"),
        ("Check", [(20, 20)], "Drag a rectangle"),
    ]:
        use(user, tool, *points)
        assert reason in user.status and reason in user.status_at(5, 5)
    assert user.file_states == ["11 objects"] and user.can_choose("Edit", "Undo Measure Masks")


def test_the_image_and_the_table_share_a_selection(user, measured):
    drag(user.image, (60, 60))
    assert selected_ids(user) == [6]
    for _ in range(4):
        user.choose("View", "Zoom In")
    assert not user.image.box.viewRect().contains(20, 20)
    click_cell(table_of(user), 0)
    assert user.image.box.viewRect().contains(20, 20)
    red, _, blue = colour_at(user.image, 20, 20)
    assert blue > red + 30
    click_cell(table_of(user), 2, holding=SHIFT)
    press_key(user.image, Key.Key_Delete)
    user.settle()
    assert cells_of(table_of(user))[0] == "4" and user.file_states == ["8 objects, corrected"]
    user.undo()
    user.settle()
    assert user.file_states == ["11 objects"]


def test_scale_filters_and_rings_reach_the_export(user, exported, measured):
    use(user, "Split", (60, 4), (60, 36))
    user.set("Pixel size", "two")
    assert user.codes == ["bad-setting"]
    user.set("Pixel size", "0.5")
    user.set("Least area", 70)
    user.set("Grow into", "Rings")
    user.settle()
    assert "10 objects" in user.texts() and user.texts_with("2 more left out by the filters")
    assert "left out" in user.status_at(55, 20)
    folder = exported.object_folder("Cells or rings")
    table = pd.read_csv(folder / "all-objects.csv")
    assert table["area_um2"].tolist() == [(measured == 1).sum() / 4] * 10
    rings = ks.read_labels(folder / "a.grown.labels.tif")
    assert table["ring_area_px"][0] == (rings == 1).sum() > 0


def test_pages_and_channels_keep_their_own_corrections(user, exported, command, tmp_path):
    blank = np.full((120, 160), 25, np.uint8)
    pages = np.array([[blank, nuclei_grid(count)[0]] for count in (12, 7)])
    metadata = {"axes": "TCYX", "Channel": {"Name": ["GFP", "DAPI"]}}
    tifffile.imwrite(tmp_path / "s.ome.tif", pages, metadata=metadata)
    open_in_objects(user, tmp_path / "s.ome.tif")
    assert user.field("Nuclei in").currentText() == "auto: DAPI"
    use(user, "Delete", (20, 20), (60, 20))
    user.set("Time", 2)
    user.settle()
    assert user.file_states == ["7 nuclei (frame 2 of 2)"]
    use(user, "Delete", (100, 20))
    counts = pd.read_csv(exported.object_folder() / "counts.csv")
    assert counts[["page", "count"]].to_numpy().tolist() == [[1, 10], [2, 6]]
    assert [record["objects"] for record in command(*user.copy_command())[1][:2]] == [10, 6]
    user.set("Time", 1)
    user.settle()
    assert user.file_states == ["10 nuclei, corrected (frame 1 of 2)"]
    user.set("Nuclei in", "GFP")
    user.settle()
    assert user.file_states == ["0 nuclei, corrected (frame 1 of 2)"]


def test_a_folder_is_counted_reviewed_and_exported(user, exported, command, tmp_path, monkeypatch):
    user.keep_only_the_shown_image_in_memory(monkeypatch)
    folder = tmp_path / "in"
    for name, count in (("a", 12), ("b", 5)):
        field(folder / f"{name}.png", count)
    save(folder / "c.png", np.zeros((40, 60), np.uint8))
    (folder / "d.png").write_text("no")
    open_in_objects(user, folder)
    assert user.file_states == ["12 nuclei", "5 nuclei", "0 nuclei", "Cannot be read"]
    assert "17 nuclei in 3 of 4 images" in user.texts()
    user.press("Overview")
    (grid,) = (view for view in user.visible(QAbstractItemView) if "Failed" in str(cells_of(view)))
    click_cell(grid, [text.split("\n")[0] for text in cells_of(grid)].index("b.png"))
    user.settle()
    assert user.title.startswith("b.png")
    use(user, "Delete", (60, 20))

    results = exported.object_folder("ImageJ", "Outlines", "Overlay")
    counts = pd.read_csv(results / "counts.csv")
    np.testing.assert_array_equal(counts["count"], [12, 4, 0, np.nan])
    assert "not an image" in counts["error"][3]
    endings = {".coco.json", ".objects.geojson", ".objects.tif", ".overlay.png", ".rois.zip"}
    assert {path.name[1:] for path in results.glob("b.*")} == endings
    command(*user.copy_command())
    for name in ("all-objects.csv", "counts.csv"):
        assert (folder / "results" / name).read_text() == (results / name).read_text()

    user.choose("Run", "Apply to a Folder")
    user.set("Into the folder", tmp_path / "batch")
    user.press("Run")
    user.settle()
    assert pd.read_csv(tmp_path / "batch" / "counts.csv")["count"][1] == 4


def test_teaching_keeps_what_was_corrected_and_checked(user, exported, tmp_path):
    open_in_objects(user, field(tmp_path / "a.png"), field(tmp_path / "b.png", 9))
    assert not user.can_press("Train")
    use(user, "Split", (60, 4), (60, 36))
    before = exported.object_labels("a")
    user.press("This image is right")
    user.show("b.png", "Objects")
    use(user, "Check", (0, 0), (160, 80))
    assert "1 correction and 2 checked areas in 2 images." in user.texts()
    user.new_stages()
    user.press("Train")
    user.settle()
    assert any(stage.curves for stage in user.new_stages()) and user.named("Runs")
    assert user.texts_with("that it was not taught") and not user.texts_with("out of date")
    assert user.file_states[0] == "13 objects, corrected"
    after = exported.object_labels("a")
    np.testing.assert_array_equal(after > 0, before > 0)
    np.testing.assert_array_equal(pixels_of_object(after, 55, 20), pixels_of_object(before, 55, 20))

    use(user, "Delete", (20, 20))
    assert user.texts_with("out of date") and user.texts_with("as taught by 2 images")
    model = exported.file("Save the Model", "model.npz", menu="Model")
    states = user.file_states
    user.autosave_now()
    user.choose("File", "Save Project")
    user.choose_file(tmp_path / "p.kscope")
    user.choose("File", "New Project")
    user.new_stages()
    user.open(tmp_path / "p.kscope")
    assert user.tab == "Objects" and user.file_states == states and not user.unsaved
    assert "Objects" not in user.new_stage_names() and user.texts_with("out of date")

    user.choose("Model", "Use the Built-in Network")
    user.settle()
    assert user.file_states == ["13 nuclei, corrected", "8 nuclei, corrected"]
    user.open(model)
    assert user.file_states == states and "Objects, by model.npz." in user.texts()
    user.open(save(tmp_path / "c.png", np.dstack([nuclei_grid(n)[0] for n in (1, 2, 3)])))
    assert user.file_states[2] == "Failed" and "other-channels" in user.codes


def test_a_folder_of_examples_teaches(user, tmp_path):
    open_in_objects(user, field(tmp_path / "a.png", 7))
    (tmp_path / "empty").mkdir()
    user.choose("Examples", "Learn from a Folder")
    user.choose_file(tmp_path / "empty")
    assert user.notices[0].level == "error" and user.file_states == ["7 nuclei"]
    field(tmp_path / "examples" / "e.png", with_mask=True)
    user.open(tmp_path / "examples")
    user.press("Learn from Them")
    user.settle()
    assert (
        user.file_states == ["7 objects", "12 objects"]
        and "1 image with masks in examples." in user.texts()
    )


def test_an_image_without_a_mask_is_named(user, measured, tmp_path):
    user.open(field(tmp_path / "in" / "b.png", 3))
    assert user.file_states == ["11 objects", "No mask"] and "no-mask" in user.codes
    field(tmp_path / "in" / "b.png", 3, with_mask=True)
    user.choose("Run", "Run Again")
    user.settle()
    assert user.file_states == ["11 objects", "3 objects"]


def test_suggested_places_are_stepped_through(user):
    user.press("Nuclei")
    user.settle()
    whole = user.image.box.viewRect()
    user.press("Show Where to Correct")
    assert user.image.box.viewRect().height() < whole.height()
    while user.buttons("Place"):
        user.press("Place")
    pause()
    assert user.image.box.viewRect() == whole


def test_a_kept_project_opens_with_its_model_and_its_objects(user, exported):
    user.open(KEPT / "project.kscope")
    assert user.tab == "Objects" and not user.unsaved and not user.notices
    assert user.texts_with("as taught by 2 images") and not user.texts_with("out of date")
    assert "2 corrections and 1 checked area in 2 images." in user.texts()
    folder = exported.object_folder()
    assert not {"Size", "Objects", "Posterior mean"} & set(user.new_stage_names())
    expected = np.load(KEPT / "expected.npz")
    for stem in ("a", "b"):
        labels = ks.read_labels(folder / f"{stem}.objects.tif")
        np.testing.assert_array_equal(labels, expected[stem])
    areas = pd.read_csv(folder / "all-objects.csv")["area_um2"]
    np.testing.assert_allclose(areas, expected["area_um2"])
