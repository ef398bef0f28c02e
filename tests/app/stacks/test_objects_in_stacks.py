import numpy as np
import pandas as pd
import pytest
import tifffile
from gestures import cells_of, click_cell, drag
from PySide6.QtWidgets import QAbstractItemView, QSlider

from kernelscope.batch.tiled import choice
from kernelscope.data.objects import Area, Correction
from kernelscope.segmentation.objects import corrections
from kernelscope_app.state.draft import Draft

LOOP = [(70, 10), (82, 10), (82, 22), (70, 22)]


def blocks():
    """Two side by side near the top, and a third below the first."""
    labels = np.zeros((8, 60, 90), np.int32)
    labels[0:3, 10:20, 10:20] = 1
    labels[0:3, 10:20, 20:34] = 2
    labels[5:8, 10:20, 10:20] = 3
    return labels


def write(path, labels, **metadata):
    """With its mask, so that no test depends on the network."""
    path.parent.mkdir(exist_ok=True)
    pixels = np.where(labels > 0, 200, 20).astype(np.uint8)
    for name, data in ((path, pixels), (path.with_suffix(".masks.tif"), labels.astype(np.uint16))):
        tifffile.imwrite(name, data, imagej=bool(metadata), metadata=metadata or None)
    return path


def measure_masks(user, path):
    user.switch_to("Objects")
    user.open(path, path.with_suffix(".masks.tif"))
    user.press("Measure Them")
    user.settle()


def use(user, tool, *points):
    user.press(tool)
    drag(user.image, *points)
    user.settle()


def turn(user, axis, number):
    user.set(axis, number)
    user.settle()


def test_whole_objects_are_corrected_measured_and_exported(user, exported, command, tmp_path):
    measure_masks(user, write(tmp_path / "in" / "v.tif", blocks()))
    assert user.file_states == ["2 objects (page 1 of 8)"]
    user.press("Depth")
    user.settle()
    assert user.file_states == ["3 objects"] and "no-spacing" in user.codes
    user.set("Pixel size", "0.5")
    user.set("Step in depth", "2")
    user.settle()
    assert "300 voxels, 150 µm³" in user.status_at(15, 15) and "no-spacing" not in user.codes

    use(user, "Join", (15, 15), (25, 15))
    use(user, "Draw", *LOOP)
    turn(user, "Depth", 2)
    use(user, "Draw", *LOOP)  # it continues the outline above
    assert user.file_states == ["3 objects, corrected"]
    user.tick("Side views")
    click_cell(user.named("Measurements", QAbstractItemView), 0)
    user.settle()
    assert user.named("Depth", QSlider).value() == 7
    assert user.image.overlay.point == (15, 15)
    use(user, "Delete", (15, 15))

    folder = exported.object_folder()
    labels = tifffile.imread(folder / "v.objects.tif")
    assert len(np.unique(labels[:3, 10:20, 10:34])) == 1 and not labels[3:].any()
    assert labels[0, 15, 75] == labels[1, 15, 75] > 0 == labels[2, 15, 75]
    table = pd.read_csv(folder / "all-objects.csv")
    assert table["volume_um3"].tolist() == [360, (labels == labels[0, 15, 75]).sum() / 2]
    command(*user.copy_command())
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "in/results/all-objects.csv"), table)


def test_every_frame_is_plotted_and_exported(user, exported, tmp_path):
    frames = blocks()[[0, 4, 6]]
    measure_masks(user, write(tmp_path / "in" / "t.tif", frames, axes="TYX", finterval=30))
    plot = user.named("Over time")
    assert plot.chart().lines[0].y.tolist() == [2, 0, 1]
    use(user, "Delete", (15, 15))
    assert plot.chart().lines[0].y.tolist() == [1, 0, 1]
    user.set("Plot over time", cells_of(user.field("Plot over time"))[1])
    user.settle()
    assert np.isnan(plot.chart().lines[0].y).tolist() == [False, True, False]

    turn(user, "Time", 3)
    folder = exported.object_folder()
    counts = pd.read_csv(folder / "counts.csv")
    assert counts[["time", "count"]].to_numpy().tolist() == [[0, 1], [30, 0], [60, 1]]
    assert np.array_equal(tifffile.imread(folder / "t.objects.tif"), frames * (frames > 1))


def test_an_image_too_large_to_hold_is_counted_on_export(user, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "MAX_PIXELS", 1000)
    user.switch_to("Objects")
    y, x = np.mgrid[:64, :96]
    user.open(write(tmp_path / "in" / "wide.tif", np.hypot(x % 32 - 16, y % 32 - 16) < 8))
    assert "shown-only" in user.codes and user.file_states == ["Counted on export"]
    assert "Objects" not in user.new_stage_names()
    user.press("Export…")
    assert not user.buttons("Overlay")
    user.press("Export")
    user.settle()
    assert pd.read_csv(tmp_path / "in" / "results" / "counts.csv")["count"].tolist() == [6]


def test_a_split_goes_through_every_plane_and_loses_no_voxel():
    labels = blocks()
    split = corrections.split(labels, [(27, 5), (27, 25)], depth=1)
    after = corrections.corrected(labels, [split])
    assert np.array_equal(after > 0, labels > 0)
    assert np.unique(after[:3, 10:20, 20:26]).size == np.unique(after[:3, 10:20, 28:34]).size == 1
    assert after[0, 15, 21] != after[0, 15, 33]
    after = corrections.corrected(labels, [corrections.split_above(split.removed[0], depth=1)])
    assert after[0, 15, 25] != after[1, 15, 25] == after[2, 15, 25]


@pytest.mark.parametrize("seed", range(5))
def test_a_draft_of_a_volume_equals_its_stored_corrections(seed):
    random = np.random.default_rng(seed)
    draft = Draft(blocks(), [])
    made = []
    edits = (corrections.delete, corrections.join, corrections.split, corrections.draw)
    for _ in range(25):
        depth = int(random.integers(8))
        points = random.uniform(0, 40, (4, 2)).tolist()
        if made and random.random() < 0.2:
            made.pop()
        elif random.random() < 0.15:
            made.append(corrections.keep(draft.labels, Area(0, 0, 30, 30), depth))
        elif correction := random.choice(edits)(draft.labels, points, depth):
            made.append(correction)
        draft.follow(made)
        stored = [Correction.from_json(each.to_json()) for each in made]
        assert np.array_equal(draft.labels, corrections.corrected(blocks(), stored))
