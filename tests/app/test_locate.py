import numpy as np
import pytest
from gestures import Key, drag, pixels_of, press_key
from scenes import save, street, streets

import kernelscope as ks


def test_draw_move_resize_delete_and_undo(user, exported, tmp_path):
    def corners():
        return exported.drawn_boxes()["a.png"]

    user.drop(save(tmp_path / "a.png", street(0)[0]))
    user.switch_to("Locate")
    user.settle()
    drag(user.image, (90, 80), (70, 50), (50, 20))  # from the bottom right
    np.testing.assert_allclose(corners(), [(50, 20, 90, 80)], atol=1)
    drag(user.image, (70, 50), (80, 60))
    drag(user.image, (100, 90), (150, 100), (205, 110))  # past the edge
    np.testing.assert_allclose(corners(), [(60, 30, 200, 110)], atol=1.5)
    press_key(user.image, Key.Key_Delete)
    assert user.file_states == ["Not annotated"]  # rather than "No object"
    for _ in range(3):
        user.undo()
    np.testing.assert_allclose(corners(), [(50, 20, 90, 80)], atol=1)
    press_key(user.image, Key.Key_Return)
    press_key(user.image, Key.Key_Right)
    _, (left, _, right, _) = corners()
    assert left + right > 201  # added in the middle, and then moved


def test_from_a_dropped_folder_to_exported_detections(user, exported, tmp_path):
    save(streets(tmp_path / "train", range(4)) / "plain.png", street(9, 0)[0])
    user.open(tmp_path / "train", streets(tmp_path / "test", [10, 11]))
    assert "Training: 8 boxes in 4 images.\nTesting: 2 images." in user.texts()
    user.press("Train")
    user.settle()
    assert user.texts_with("Preconditioned CG", within=user.window.monitor)
    assert user.figure("Hit rate") == "100%"
    assert float(user.figure("ROC area")) > 0.9
    seen = {pixels_of(user.image).tobytes()}
    for layer in ("Found", "Points", "Positive", "Centroid", "Heat map", "Uncertainty"):
        user.press(layer)
        user.settle()
        seen.add(pixels_of(user.image).tobytes())
    assert len(seen) == 7
    assert sum(map(len, exported.found_boxes().values())) == 12
    detector = exported.file("Detector (.npz)…", "detector.npz")
    assert ks.load_detector(detector).facts["images"] == 4
    user.slide("Threshold", 95)
    assert user.figure("Hit rate") == "0%"
    user.show("plain.png", "Locate")
    user.tick("Holds no object")
    assert "out-of-date" in user.codes
    assert user.texts_with("8 boxes in 5 images")
    user.open(detector)
    assert user.texts_with("From detector.npz")


def test_training_without_boxes_says_what_to_do(user, photo):
    user.drop(photo)
    user.switch_to("Locate")
    user.press("Train")
    user.settle()
    assert user.codes == ["no-boxes"]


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
