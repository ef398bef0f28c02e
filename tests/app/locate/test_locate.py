"""Locate with a detector: training, counting, reviewing, and what leaves the window."""

import json

import numpy as np
import pandas as pd
from box_scenes import annotated, scene
from gestures import CONTROL, SHIFT, Key, cells_of, colour_at, drag, pixels_of, press_key
from PySide6.QtCore import Qt
from scenes import save, street, streets

import kernelscope as ks
from kernelscope.batch.running import Batch
from kernelscope.core.progress import Watcher
from kernelscope.data.boxes import contains


def ticks(user):
    table = user.named("Classes")
    return [
        table.item(row, 3).checkState() == Qt.CheckState.Checked for row in range(table.rowCount())
    ]


def key(user, *keys):
    user.window.activateWindow()  # without a screen, it does not become so again after a menu
    press_key(user.image, *keys)


def train(user):
    key(user, Key.Key_T, CONTROL)
    user.settle()


def test_from_a_dropped_folder_to_exported_detections(user, exported, tmp_path):
    save(streets(tmp_path / "train", range(3)) / "plain.png", street(9, 0)[0])
    user.open(tmp_path / "train", streets(tmp_path / "test", [10]))
    assert "Training: 6 boxes in 3 images.\nTesting: 1 image." in user.texts()
    user.set("Kernel width", 0.4)  # rather than search for it
    user.set("Noise", 1)
    user.press("Train")
    user.settle()
    assert user.texts_with("Preconditioned CG", within=user.window.monitor)
    assert "8 objects of class 'figure' in 5 images" in user.texts()
    assert "Test: 2 found of 2" in user.file_states
    assert user.figure("Hit rate") == "100%"
    assert float(user.figure("ROC area")) > 0.9
    seen = {pixels_of(user.image).tobytes()}
    for layer in ("Found", "Points", "Positive", "Centroid", "Heat map", "Uncertainty"):
        user.press(layer)
        user.settle()
        seen.add(pixels_of(user.image).tobytes())
    assert len(seen) == 7
    detector = exported.file("Detector (.npz)…", "detector.npz")
    assert ks.load_detector(detector).facts["images"] == 3
    user.slide("Threshold", 95)
    assert user.figure("Hit rate") == "0%"
    user.show("plain.png", "Locate")
    user.tick("Holds no object")
    assert "out-of-date" in user.codes and ticks(user) == [True]
    assert user.texts_with("6 boxes in 4 images")
    user.open(detector)
    assert user.texts_with("From detector.npz")


def test_all_classes_are_counted_reviewed_and_repeated(
    user, exported, command, tmp_path, monkeypatch
):
    folder = annotated(tmp_path / "in", range(3))
    pixels, truth = scene(7)
    save(folder / "new.png", pixels)
    user.open(folder)
    train(user)
    table = user.named("Classes")
    assert cells_of(table) == ["board", "figure"] and ticks(user) == [True, True]
    assert "4 figure, 4 board in 4 images" in user.texts()
    assert user.file_states == ["1 figure, 1 board"] * 4
    assert "Nothing to review" in user.texts()

    # A drawn box lies over the found one that it touches.
    key(user, Key.Key_N)
    assert "new.png" in user.title and "2 to review" in user.texts() and ticks(user) == [False] * 2
    x0, y0, _, y1 = exported.found_boxes()["new.png"][0]
    drag(user.image, (x0, y0), (x0 + 4, y1))
    with_found = [colour_at(user.image, x0, y) for y in np.linspace(y0 + 2, y1 - 2, 5)]
    user.tick("Found", on=False)
    assert np.ptp([*with_found, colour_at(user.image, x0, (y0 + y1) / 2)], axis=0).max() == 0
    user.tick("Found")
    user.undo()

    key(user, Key.Key_R)  # with nothing selected, it only selects
    assert "out-of-date" not in user.codes
    key(user, Key.Key_R)
    assert "1 to review" in user.texts() and "out-of-date" in user.codes
    user.undo()
    assert "2 to review" in user.texts() and "out-of-date" not in user.codes
    key(user, Key.Key_R)
    key(user, Key.Key_A)  # the next was selected
    assert sorted(cells_of(table, 1)) == ["0", "1"] and sorted(ticks(user)) == [False, True]
    rejected = cells_of(table)[cells_of(table, 1).index("0")]

    def score_of_rejected():
        finding = exported.detector().locate(pixels)
        inside = contains(np.array(truth[rejected]), finding.places)[:, 0]
        return finding.class_scores[inside, finding.class_names.index(rejected)].mean()

    before = score_of_rejected()
    train(user)
    assert score_of_rejected() < before - 0.05
    user.choose("File", "Save Project As…")
    user.choose_file(tmp_path / "p.kscope")
    user.open(tmp_path / "p.kscope")
    user.choose_class(rejected)
    user.slide("Threshold", 45)
    assert "Nothing to review" in user.texts() and "out-of-date" not in user.codes

    # The window, its command and its batch agree on a class's own threshold.
    user.slide("Threshold", 95)
    counts = exported.table("Counts (CSV)…")[list(truth)]
    assert sorted(counts.sum()) == [0, 4] and not counts[rejected].any()
    status, records, _ = command(*user.copy_command())
    assert status == 0 and [each["counts"] for each in records] == counts.to_dict("records")
    run = Batch.run  # in this process, since starting workers takes seconds
    monkeypatch.setattr(Batch, "run", lambda batch, _: run(batch, lambda _: Watcher(), processes=1))
    user.choose("Run", "Apply to a Folder")
    user.set("Into the folder", tmp_path / "out")
    user.press("Run")
    user.settle()
    assert pd.read_csv(tmp_path / "out" / "detection-counts.csv")[list(truth)].equals(counts)


def test_one_class_is_counted_alone_and_found_boxes_can_be_read(user, exported, tmp_path):
    folder = annotated(tmp_path / "in", range(2))
    save(folder / "new.png", scene(7)[0])
    settings = {"format": "kernelscope-settings", "version": 1, "train": {"label": "board"}}
    (tmp_path / "s.json").write_text(json.dumps(settings))
    user.open(folder)
    user.open(tmp_path / "s.json")
    train(user)
    assert user.field("Finds").currentText() == "Only board"
    assert user.file_states == ["1 found of 1", "1 found of 1", "1 found"]
    user.show("new.png", "Locate")
    key(user, Key.Key_A, SHIFT)
    assert user.file_states[2] == "1 found of 1"
    user.undo()
    detections = exported.file("Found objects (CSV)…", "detections.csv")
    user.open(detections)
    assert cells_of(user.named("Classes"), 1)[0] == "1"
    user.press("Outline and Measure")
    user.settle()
    assert user.tab == "Objects" and user.file_states[2].startswith("1 ")


def test_a_file_of_boxes_can_be_inspected_but_is_no_detector(command, tmp_path):
    boxes = streets(tmp_path, [10]) / "10.xml"
    assert command("inspect", boxes)[1][0]["classes"] == {"figure": 2}
    status, (record,), _ = command("locate", boxes, tmp_path)
    assert status == 1 and record["notices"][0]["code"] == "not-a-detector"
