import csv
import json
import ntpath
import shutil
import zipfile
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from scenes import codes, save, voc

import kernelscope as ks
from kernelscope.core.notices import Notice
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.examples import find_examples, read_examples
from kernelscope.io.exports import boxes as box_exports
from kernelscope.io.exports.boxes import Detections
from kernelscope.io.kinds import are_detections, holds_only_boxes, kind_of
from kernelscope.workflows.locate import Annotation, Detected, LocatePlan, annotations_of
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope.workflows.steps import Evaluator, given

FORMATS = Path(__file__).parents[2] / "formats"
SIZE = (60, 40)
CLASSES = ("red cell", "=chât", "007", 'a,b; "c" <&>', "no")
# The name of each export, and how many pixels it may move an edge.
FOUND = {"csv": ("f.csv", 0), "coco": ("f.json", 1e-6), "yolo": ("y", 1e-6), "voc": ("v", 0.5)}
DRAWN = {"boxes": ("b.json", 1e-6), "boxes-yolo": ("y", 1e-6), "boxes-voc": ("v", 0.5)}
NAMES = ("a.png", "a.jpg", "classes.png", "é 1.png", "x/a.png", "x/images/b.png", "y/images/b.png")


def images(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save(folder / name, np.zeros(SIZE[::-1], np.uint8))
    return [folder / name for name in names]


def export_found(kind, path, boxes_by_image, classes=CLASSES, failed=()):
    def objects(boxes):
        return [{"box": b[:4], "centre": [0, 0], "score": 0.7, "class": b.label} for b in boxes]

    found = [Detections(image, SIZE, objects(boxes)) for image, boxes in boxes_by_image.items()]
    plan = LocatePlan(detections=given(Detected(classes, found, failed=failed)))
    EXPORTS[kind].run(path, plan, Evaluator())
    return path


def random_boxes(random, folder):
    """For some of the images, with anything from no box to a few."""
    boxes = {}
    for image in images(folder, *random.permutation(NAMES)[: random.integers(2, 8)]):
        starts = random.uniform(-5, (50, 30), (random.integers(4), 2)).clip(0)
        ends = np.minimum(starts + random.uniform(2, 30, starts.shape), SIZE)
        corners = np.hstack([starts, ends]).round(2).tolist()
        boxes[image] = [Box(*each, str(random.choice(CLASSES))) for each in corners]
    return boxes


def assert_same(read, written, tolerance):
    assert [box[4:] for box in read] == [box[4:] for box in written]
    corners = [box[:4] for box in read], [box[:4] for box in written]
    np.testing.assert_allclose(*corners, atol=tolerance, rtol=0)


@pytest.mark.parametrize("kind", FOUND)
@pytest.mark.parametrize("seed", range(4))
def test_found_boxes_read_back_when_they_are_named(tmp_path, kind, seed):
    boxes = random_boxes(np.random.default_rng(seed), tmp_path / "in")
    name, tolerance = FOUND[kind]
    name += ".zip" if seed % 2 and "." not in name else ""
    path = export_found(kind, tmp_path / name, boxes)
    examples, notices = find_examples(list(boxes), [path])
    assert are_detections(path) and codes(notices) == ["found-boxes"]
    assert set(examples) == {image for image in boxes if boxes[image] or kind != "csv"}
    for image, example in examples.items():
        assert_same(example.boxes, boxes[image], tolerance)
        assert find_examples([image], [path])[0][image].boxes == example.boxes


@pytest.mark.parametrize("kind", FOUND)
@pytest.mark.parametrize("exported", [["train/1.png"], ["train/1.png", "val/1.png"]])
def test_an_export_gives_nothing_to_a_namesake_in_another_folder(tmp_path, kind, exported):
    boxes = {image: [Box(1, 2, 9, 9, "no")] for image in images(tmp_path, *exported)}
    path = export_found(kind, tmp_path / FOUND[kind][0], boxes)
    (other,) = images(tmp_path, "test/1.png")
    save(other, np.ones(SIZE[::-1], np.uint8))
    examples, notices = find_examples([other], [path])
    assert not examples and codes(notices) == ["other-folder"]


@pytest.mark.parametrize("kind", FOUND)
def test_an_export_may_be_moved_with_its_images(tmp_path, kind):
    a, b = images(tmp_path / "old", "x/1.png", "y/1.png")
    export_found(kind, tmp_path / "old" / FOUND[kind][0], {a: [], b: [Box(1, 2, 9, 9, "no")]})
    new = (tmp_path / "old").rename(tmp_path / "new")
    examples, _ = find_examples(sorted(new.glob("*/1.png")), [new / FOUND[kind][0]])
    assert [path for path, each in examples.items() if each.boxes] == [new / "y/1.png"]


def test_a_coco_export_may_span_drives(monkeypatch):
    monkeypatch.setattr(box_exports, "os", SimpleNamespace(path=ntpath))
    monkeypatch.setattr(box_exports, "Path", PureWindowsPath)
    paths = [PureWindowsPath("C:/cells/1.png"), PureWindowsPath("D:/cells/1.png")]
    assert box_exports.relative_names(paths) == ["C/cells/1.png", "D/cells/1.png"]


@pytest.mark.parametrize("kind", DRAWN)
@pytest.mark.parametrize("seed", range(4))
def test_drawn_boxes_read_back_with_the_classes_that_are_complete(tmp_path, kind, seed):
    random = np.random.default_rng(seed)
    choices = [None, (), CLASSES[:1], tuple(sorted(CLASSES))]
    drawn = {
        image: Annotation(boxes=tuple(boxes), size=SIZE, complete=choices[random.integers(4)])
        for image, boxes in random_boxes(random, tmp_path / "in").items()
    }
    name, tolerance = DRAWN[kind]
    name += ".zip" if seed % 2 and "." not in name else ""
    EXPORTS[kind].run(tmp_path / name, LocatePlan(annotations=list(drawn.items())), Evaluator())
    examples, notices = find_examples(list(drawn), [tmp_path / name])
    assert not notices and not are_detections(tmp_path / name) and set(examples) == set(drawn)
    for image, annotation in annotations_of(examples):
        assert_same(annotation.boxes, drawn[image].boxes, tolerance)
        assert annotation.complete == drawn[image].complete


@pytest.mark.parametrize("kind", FOUND)
@pytest.mark.parametrize("place", [".", "labels"])
def test_found_boxes_are_never_read_for_lying_beside_the_images(tmp_path, kind, place):
    a, b = images(tmp_path, "a.png", "b.png")
    name = FOUND[kind][0] if kind in ("csv", "coco") else ""
    export_found(kind, tmp_path / place / name, {a: [Box(1, 2, 9, 9, "no")], b: []})
    assert find_examples([a, b], whole=True) == ({}, [])
    with pytest.raises(ks.InputError, match="only from a file or folder that you name"):
        read_examples(tmp_path)


def test_the_files_are_as_other_tools_expect(tmp_path):
    a, b = images(tmp_path, "a.png", "b.png")
    boxes = {a: [Box(0, 10, 30, 40, "007")], b: []}
    yolo, xml = (export_found(kind, tmp_path / kind, boxes) for kind in ("yolo", "voc"))
    assert np.loadtxt(yolo / "a.txt").tolist() == [2, 0.25, 0.625, 0.5, 0.75]
    assert (yolo / "b.txt").read_bytes() == b""
    assert (yolo / "classes.txt").read_text("utf-8").splitlines() == list(CLASSES)
    data = yaml.safe_load((yolo / "data.yaml").read_bytes())
    assert (data["nc"], data["names"]) == (5, list(CLASSES))
    corners = ElementTree.parse(xml / "a.xml").find("object/bndbox")
    tags = ("xmin", "ymin", "xmax", "ymax")
    assert [int(corners.findtext(tag)) for tag in tags] == [1, 11, 30, 40]
    coco = json.loads(export_found("coco", tmp_path / "f.json", boxes).read_text())
    assert [each["name"] for each in coco["categories"]] == list(CLASSES)
    assert coco["annotations"][0]["bbox"] == [0, 10, 30, 30]
    with zipfile.ZipFile(export_found("yolo", tmp_path / "y.zip", boxes)) as archive:
        unpacked = {name: archive.read(name) for name in archive.namelist()}
    assert unpacked == {file.name: file.read_bytes() for file in yolo.iterdir()}


def test_images_of_one_name_keep_their_folders(tmp_path):
    boxes = dict.fromkeys(images(tmp_path, "x/a.png", "y/a.png"), ())
    out = export_found("yolo", tmp_path / "out", boxes)
    written = {file.relative_to(out).as_posix() for file in out.rglob("*.txt")}
    assert written == {"classes.txt", "x/classes.txt", "y/classes.txt", "x/a.txt", "y/a.txt"}


def test_what_is_dropped_is_told_apart(tmp_path):
    (a,) = images(tmp_path / "in", "a.png")
    boxes = {a: [Box(0, 10, 30, 40, "no")]}
    table = export_found("csv", tmp_path / "f.csv", boxes)
    yolo = export_found("yolo", tmp_path / "y", boxes)
    assert kind_of(table) == "table" and {kind_of(file) for file in yolo.iterdir()} == {"boxes"}
    assert holds_only_boxes(yolo) and not holds_only_boxes(a.parent)
    counts = export_found("counts", tmp_path / "n.csv", boxes)
    assert not any(map(are_detections, [counts, a, a.parent, tmp_path / "gone.csv"]))
    for sources in (list(yolo.iterdir()), [yolo / "data.yaml"]):
        examples, notices = find_examples([a], sources)
        assert examples[a].boxes == boxes[a] and codes(notices) == ["found-boxes"]


def test_a_spreadsheet_may_save_the_csv_again(tmp_path):
    (a,) = images(tmp_path / "in", "a.png")
    text = "Seen\r\n\r\nClass;image;score;x0;y0;x1;y1\r\nchât;in\\a.png;0,7;1,5;2;9;9\r\n;;;\r\n"
    (tmp_path / "f.csv").write_bytes(text.encode("cp1252"))
    assert find_examples([a], [tmp_path / "f.csv"])[0][a].boxes == [Box(1.5, 2, 9, 9, "chât")]
    faults = {
        text.replace(";9;9", ";9"): "line 4 holds no box",
        text.replace(";9;9", ";1,200;9"): "mark for thousands",
        "": "lacks one of the columns",
    }
    for faulty, said in faults.items():
        (tmp_path / "a.csv").write_bytes(faulty.encode("cp1252"))
        examples, (notice,) = find_examples([a], [tmp_path / "a.csv"])
        assert not examples and said in notice.text


@pytest.mark.parametrize(
    ("kind", "name", "text"),
    [
        ("voc", "b.xml", voc("b.png", SIZE, [])),
        ("yolo", "b.txt", ""),
        ("yolo", "classes.txt", "dog"),
        ("yolo", "other.txt", "0 0.5 0.5 0.1 0.1"),
    ],
)
def test_annotations_are_not_overwritten(tmp_path, kind, name, text):
    boxes = dict.fromkeys(images(tmp_path, "a.png", "b.png"), ())
    (tmp_path / name).write_text(text)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(ks.InputError, match=name):
        export_found(kind, tmp_path, boxes)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_corrected_file_is_the_users_own(tmp_path):
    a, b = images(tmp_path, "a.png", "b.png")
    boxes = {a: [Box(1, 2, 9, 9, "no")], b: [Box(1, 2, 9, 9, "no")]}
    export_found("yolo", tmp_path, boxes)
    (tmp_path / "b.txt").write_bytes((tmp_path / "b.txt").read_bytes().replace(b"\n", b"\r\n"))
    export_found("yolo", tmp_path, boxes)
    (tmp_path / "a.txt").write_text("2 0.5 0.5 1 1")
    examples, _ = read_examples(tmp_path)
    assert [each.boxes for each in examples.values()] == [[Box(0, 0, 60, 40, "007")]]
    with pytest.raises(ks.InputError, match=r"a\.txt would be overwritten"):
        export_found("yolo", tmp_path, boxes)


def test_another_detector_keeps_the_numbers_of_the_files_that_stay(tmp_path):
    a, b = images(tmp_path, "a.png", "b.png")
    export_found("yolo", tmp_path / "y", {a: [Box(1, 2, 9, 9, "cat")]}, classes=("cat",))
    export_found("yolo", tmp_path / "y", {b: [Box(1, 2, 9, 9, "dog")]}, classes=("dog", "cat"))
    examples, _ = find_examples([a, b], [tmp_path / "y"])
    assert [each.boxes[0].label for each in examples.values()] == ["cat", "dog"]
    assert not find_examples([a, b], [], whole=True)[0]


def test_labels_that_are_moved_into_a_subfolder_keep_their_mark_and_names(tmp_path):
    (a,) = images(tmp_path, "images/a.png")
    export_found("yolo", tmp_path, {a: [Box(1, 2, 9, 9, "no")]})
    (tmp_path / "labels").mkdir()
    (tmp_path / "a.txt").rename(tmp_path / "labels/a.txt")
    assert not find_examples([a])[0]
    assert find_examples([a], [tmp_path / "labels"])[0][a].boxes[0].label == "no"


def test_an_export_does_not_rename_the_classes_of_labels_below_it(tmp_path):
    (a,) = images(tmp_path, "images/a.png")
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("0 0.5 0.5 1 1")
    (tmp_path / "set.yaml").write_text("names: [dog]")
    export_found("yolo", tmp_path, {a: []})
    assert find_examples([a])[0][a].boxes == [Box(0, 0, 60, 40, "dog")]


def test_a_damaged_manifest_lets_no_guess_pass_for_an_annotation(tmp_path):
    (a,) = images(tmp_path, "a.png")
    export_found("yolo", tmp_path, {a: [Box(1, 2, 9, 9, "no")]})
    (tmp_path / "kernelscope-export.json").write_text('{"kernelscope_export": 1, "fi')
    examples, (notice,) = find_examples([a])
    assert not examples and "is damaged" in notice.text


def test_a_manifest_of_version_1(tmp_path):
    (a,) = images(tmp_path, "a.png")
    (tmp_path / "a.txt").write_text("0 0.5 0.5 1 1\n")
    assert find_examples([a])[0]
    shutil.copy(FORMATS / "export-v1.json", tmp_path / "kernelscope-export.json")
    assert not find_examples([a])[0]


def test_counts_have_zeros_failures_and_a_column_for_each_class(tmp_path):
    classes = ("image", "class_image", "=1+1", "total")
    boxes = {Path("10.png"): [Box(1, 2, 9, 9, "image")] * 2, Path("1.png"): []}
    failed = ((Path("2.png"), Notice("error", "damaged", "It is damaged.")),)
    path = export_found("counts", tmp_path / "n.csv", boxes, classes, failed)
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["image", "class_class_image", "class_image", "'=1+1", "class_total", "total", "error"],
        ["1.png", "0", "0", "0", "0", "0", ""],
        ["2.png", "", "", "", "", "", "It is damaged."],
        ["10.png", "2", "0", "0", "0", "2", ""],
    ]
