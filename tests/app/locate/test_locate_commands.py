import csv
import json

import numpy as np
import pytest
import tifffile
from box_scenes import SIZE, annotated, scene

from kernelscope_app.cli.main import main


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    folder = annotated(tmp_path_factory.mktemp("two") / "in", range(3))
    assert main(["train", str(folder), "-o", str(folder / "d.npz"), "--all-classes"]) == 0
    return folder / "d.npz"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_every_output_has_the_classes_and_a_rerun_gives_the_same(command, detector, tmp_path):
    folder = annotated(tmp_path / "in", [10, 11], without_board=[11])
    (folder / "12.png").write_text("no")
    out = tmp_path / "out"
    words = ["locate", detector, folder, "-o", out / "f.csv", "--counts", out / "n.csv"]
    words += ["--yolo", out, "--voc", out, "--skip-done"]
    status, (both, one, broken), _ = command(*words)
    assert status == 1 and not broken["ok"]
    assert both["counts"] == {"figure": 1, "board": 1} and one["counts"] == {
        "figure": 1,
        "board": 0,
    }
    for found in both["objects"]:
        np.testing.assert_allclose([found["box"]], scene(10)[1][found["class"]], atol=8)
    assert sorted(row["class"] for row in rows(out / "f.csv")) == ["board", "figure", "figure"]
    counts = [(row["board"], bool(row["error"])) for row in rows(out / "n.csv")]
    assert counts == [("1", False), ("0", False), ("", True)]
    written = {file: file.read_bytes() for file in out.iterdir()}
    assert {out / "10.txt", out / "11.xml"} <= set(written)
    assert command(*words)[1][0]["skipped"]
    assert {file: file.read_bytes() for file in out.iterdir()} == written

    words = ["train", folder, "--boxes", out / "f.csv", "-o", out / "d.npz", "--all-classes"]
    _, (record,), _ = command(*words, "--scale", "pixels")
    assert record["boxes_by_class"] == {"figure": 2, "board": 1} and record["scale"] == "pixels"
    assert record["not_fully_boxed"] == {"figure": [], "board": ["11.png"]}


def test_each_class_has_its_threshold_and_its_evaluation(command, detector, tmp_path):
    folder = annotated(tmp_path / "in", [10])
    words = ["locate", detector, folder, "--roc", tmp_path / "roc.csv", "--class-threshold"]
    _, (record, last), _ = command(*words, "board=1")
    assert record["counts"] == {"figure": 1, "board": 0}
    classes = last["evaluation"]["classes"]
    assert {name: each["recall"] for name, each in classes.items()} == {"figure": 1, "board": 0}
    assert {row["class"] for row in rows(tmp_path / "roc.csv")} == {"figure", "board"}
    status, (record,), _ = command(*words, "bored=1")
    assert status == 1 and record["notices"][0]["code"] == "no-such-class"


def test_a_page_and_a_channel_are_picked(command, detector, tmp_path):
    stack = np.zeros((2, 2, *SIZE[::-1]), np.uint8)
    stack[1, 1] = scene(10)[0][..., 1]
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    words = ["locate", detector, tmp_path / "s.tif", "--page", 2, "--channels"]
    assert command(*words, 2)[1][0]["counts"] == {"figure": 1, "board": 1}
    assert command(*words, 1)[1][0]["counts"] == {"figure": 0, "board": 0}

    words = ["locate", detector, tmp_path / "s.tif", "--channels", 2]
    assert "--page all" in command(*words)[1][0]["notices"][0]["text"]
    command(*words, "--page", "all", "-o", tmp_path / "f.csv", "--counts", tmp_path / "n.csv")
    assert [row["page"] for row in rows(tmp_path / "f.csv")] == ["2", "2"]
    counts = [(row["page"], row["figure"]) for row in rows(tmp_path / "n.csv")]
    assert counts == [("1", "0"), ("2", "1")]


@pytest.mark.parametrize(
    ("flag", "name"),
    [("--voc", "."), ("-o", "drawn.json"), ("--counts", "10.png"), ("--yolo", "mine.zip")],
)
def test_nothing_is_searched_if_work_would_be_lost(command, detector, tmp_path, flag, name):
    folder = annotated(tmp_path / "in", [10])
    (folder / "drawn.json").write_text(json.dumps({"images": [], "annotations": []}))
    (folder / "mine.zip").write_text("mine")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    status, records, said = command("locate", detector, folder, flag, folder / name)
    assert status == 1 and not records and "Choose another" in said
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
