import csv

import numpy as np
import pytest
from gestures import choose_file, click, drag, drop, pixels_of, switch_to
from PySide6.QtCore import Qt
from scenes import codes, save, street, streets


def corners(locate):
    return [box[:4] for box in locate.boxes.tool.boxes]


def test_draw_move_resize_delete_and_undo(window, settle, qtbot, tmp_path):
    drop(window, save(tmp_path / "a.png", street(0)[0]))
    locate = switch_to(window, "Locate")
    settle()
    view = locate.canvas.view
    drag(view, (90, 80), (70, 50), (50, 20))  # from the bottom right
    np.testing.assert_allclose(corners(locate), [(50, 20, 90, 80)], atol=1)
    drag(view, (70, 50), (80, 60))
    drag(view, (100, 90), (150, 100), (205, 110))  # past the edge
    np.testing.assert_allclose(corners(locate), [(60, 30, 200, 110)], atol=1.5)
    qtbot.keyClick(view, Qt.Key.Key_Delete)
    assert not locate.boxes.examples(test=None)  # not annotated, rather than empty
    for _ in range(3):
        window.menus.undo.trigger()
    np.testing.assert_allclose(corners(locate), [(50, 20, 90, 80)], atol=1)
    for key in (Qt.Key.Key_Return, Qt.Key.Key_Right):
        qtbot.keyClick(view, key)
    assert len(corners(locate)) == 2 and sum(corners(locate)[1][::2]) > 201


def test_from_a_dropped_folder_to_exported_detections(window, settle, tmp_path):
    save(streets(tmp_path / "train", range(4)) / "plain.png", street(9, 0)[0])
    drop(window, tmp_path / "train", streets(tmp_path / "test", [10, 11]))
    settle()
    locate = window.workspace
    panel = locate.side_panel
    assert panel.counts.text() == "Training: 8 boxes in 4 images.\nTesting: 2 images."
    click(panel.train_button)
    settle()
    assert locate.runs.detector.facts["images"] == 4
    assert "Preconditioned CG" in window.monitor.summary.text()
    assert locate.canvas.values["Hit rate"].text() == "100%"
    assert float(locate.canvas.values["ROC area"].text()) > 0.9
    seen = {pixels_of(locate.canvas.view).tobytes()}
    for box in locate.canvas.layers.values():
        click(box)
        settle()
        seen.add(pixels_of(locate.canvas.view).tobytes())
    assert len(seen) == 7
    for name in ("detections.csv", "detector.npz"):
        locate.exports[name].trigger()
        choose_file(window, tmp_path / name)
        settle()
    assert len(list(csv.DictReader((tmp_path / "detections.csv").open()))) == 12
    panel.threshold.setValue(95)
    assert locate.canvas.values["Hit rate"].text() == "0%"
    window.document.select(window.document.files[4].id)
    settle()
    click(panel.empty)
    assert "out-of-date" in codes(window.notices.notices)
    assert "in 5 images" in panel.counts.text()
    drop(window, tmp_path / "detector.npz")
    settle()
    assert "From detector.npz" in panel.about.text()


def test_training_without_boxes_says_what_to_do(window, photo, settle):
    drop(window, photo)
    click(switch_to(window, "Locate").side_panel.train_button)
    settle()
    assert codes(window.notices.notices) == ["no-boxes"]


def test_train_and_locate_commands(command, tmp_path):
    detector, tests = tmp_path / "d.npz", streets(tmp_path / "test", [10, 11])
    status, (record,), _ = command("train", streets(tmp_path / "train", range(4)), "-o", detector)
    assert status == 0 and record["label"] == "figure" and record["residual"] <= 1e-3
    (tests / "broken.png").write_text("no")
    output, roc = tmp_path / "found.csv", tmp_path / "roc.csv"
    status, (a, _, broken, last), _ = command("locate", detector, tests, "-o", output, "--roc", roc)
    assert status == 1 and not broken["ok"] and len(a["centroid"]) == 2
    found = sorted(item["box"] for item in a["objects"])
    np.testing.assert_allclose(found, sorted(street(10)[1]), atol=6)
    assert last["evaluation"]["average_precision"] == pytest.approx(1)
    assert len(output.read_text().splitlines()) == 5 and roc.read_text().endswith("1.0,1.0\n")
    status, (record,), _ = command("locate", output, tests)
    assert status == 1 and record["notices"][0]["code"] == "not-a-detector"
    assert command("inspect", detector, tests / "10.xml")[1][1]["classes"] == {"figure": 2}
