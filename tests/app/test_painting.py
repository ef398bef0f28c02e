import csv
import shlex

import numpy as np
import PIL.Image
import pytest
from gestures import choose_file, click, colour_at, drag, drop, pixels_of
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from scenes import codes, discs, quadrants, save

import kernelscope as ks
from kernelscope.features import dinov2_weights as model
from kernelscope_app.ui.shell.export_dialog import ExportDialog


@pytest.fixture
def segment(window, photo, settle):
    drop(window, photo)
    settle()
    click(window.workspace.tools.buttons["Brush"])
    return window.workspace


def paint(segment, row, *points):
    segment.side_panel.classes.list.setCurrentRow(row)
    drag(segment.view, *points)


@pytest.fixture
def painted(segment, settle):
    """The green quadrant as the object."""
    paint(segment, 1, (55, 10), (80, 10))
    paint(segment, 0, (10, 8), (10, 45), (80, 45))
    settle()
    return segment


def labels_of(segment):
    return segment.runs.current.finished.labels


def test_strokes_update_the_result_and_say_what_is_missing(window, segment, settle):
    paint(segment, 1, (55, 10), (80, 10))
    settle()
    assert "Only 'Object' is painted" in window.notices.notices[0].text
    paint(segment, 0, (10, 8), (10, 45), (80, 45))
    settle()
    assert ((labels_of(segment) == 2) == (quadrants()[1] == 1)).mean() > 0.99
    assert "CG on" in window.monitor.summary.text()
    click(segment.tools.buttons["Eraser"])
    segment.tools.width_slider.setValue(10)
    drag(segment.view, (50, 10), (85, 10))
    settle()
    assert segment.runs.current.finished is None and codes(window.notices.notices) == ["paint-more"]
    window.menus.undo.trigger()
    settle()
    assert labels_of(segment)[3, 70] == 2


def test_uncertainty_and_class_styles(painted, settle):
    panel, before = painted.side_panel, pixels_of(painted.view)
    click(panel.modes["Uncertainty"])
    assert (pixels_of(painted.view) != before).mean() > 0.2
    click(panel.classes.add)
    panel.classes.list.item(2).setText("<b>=sky")
    drag(painted.view, (30, 30), (35, 55))
    settle()
    assert painted.runs.current.finished.result.classes.names[3] == "<b>=sky"
    click(panel.classes.remove)
    settle()
    assert labels_of(painted).max() == 2


def test_clicking_merges_regions_or_fills_them(window, segment, settle):
    click(segment.tools.buttons["Merge"])
    drag(segment.view, (10, 10))
    drag(segment.view, (70, 50))
    labels = segment.runs.current.automatic.labels
    assert labels.max() == 3 and labels[10, 10] == labels[50, 70]
    click(segment.tools.buttons["Fill"])
    paint(segment, 1, (10, 10))
    settle()
    filled = segment.runs.current.painted.raster == 2
    np.testing.assert_array_equal(filled, labels == labels[10, 10])


def test_the_keyboard_paints(segment, qtbot, settle):
    qtbot.keyClick(segment.view, Qt.Key.Key_Return)
    qtbot.keyClick(segment.view, Qt.Key.Key_Right)
    qtbot.keyClick(segment.view, Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    settle()
    assert (segment.runs.current.painted.raster[30, 44:50] == 2).all()


def test_exports_and_the_copied_command_agree(window, painted, settle, command, photo, tmp_path):
    click(painted.side_panel.classes.learn)
    settle()
    painted.export()
    dialog = window.findChild(ExportDialog)
    dialog.folder.setText(str(tmp_path / "out"))
    click(dialog.confirm)
    window.menus.command.trigger()
    settle()
    cutout = np.asarray(PIL.Image.open(tmp_path / "out" / f"{photo.stem}.cutout.png"))
    np.testing.assert_array_equal(cutout[..., 3] == 255, labels_of(painted) == 2)
    words = shlex.split(QGuiApplication.clipboard().text())
    assert "--metric=learned" in words and command(*words[1:])[0] == 0
    name = f"{photo.stem}.labels.png"
    assert (tmp_path / "results" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()


def test_classes_apply_to_other_open_images(window, painted, settle, tmp_path):
    drop(window, save(tmp_path / "flipped.png", quadrants(noise=4)[0][::-1]))
    window.step_file(1)
    settle()
    painted.more["Apply These Classes to All Open Images"].trigger()
    settle()
    window.step_file(1)
    assert ((labels_of(painted) == 2) == (quadrants()[1][::-1] == 1)).mean() > 0.98


def test_the_metric_opens_in_learn(window, painted, settle):
    click(painted.side_panel.classes.learn)
    painted.more["Inspect the Metric in Learn"].trigger()
    settle()
    learned = window.workspace.runs.current.runs["learn"].value
    assert window.workspace.title == "Learn" and learned.weights[0][0] == "green_red"


def test_a_selection_in_embed_lights_its_regions(window, painted, settle):
    painted.more["Send the Regions to Embed"].trigger()
    settle()
    canvas, maps = window.workspace.canvas, window.workspace.current
    canvas.scatters[0].selected.emit(np.flatnonzero(np.array(maps.table.labels) == "Object"))
    assert colour_at(canvas.image, 70, 10).max() > 150 > 3 * colour_at(canvas.image, 10, 50).min()
    assert colour_at(canvas.image, 70, 45).max() < 70


def test_the_model_is_offered_taken_from_a_folder_and_remembered(
    weights, window, photo, settle, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        model, "find_weights", lambda: p if (p := model._own_copy()).exists() else None
    )
    drop(window, photo)
    settle()
    field = window.workspace.features
    assert field.download.isVisible() and "88 MB" in field.download.text()
    field.form.fields["features"].setValue("deep")
    settle()
    assert codes(window.notices.notices) == ["no-model"] and not field.remembered
    (folder := tmp_path / "model").mkdir()
    (folder / model.FILE).symlink_to(weights)
    click(field.browse)
    choose_file(window, folder)
    settle()
    drop(window, save(tmp_path / "next.png", quadrants()[0]))
    settle()
    assert not field.download.isVisible() and not window.notices.notices
    assert all(
        "Deep features" in e.solved.result.timings for e in window.workspace.runs.entries.values()
    )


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
