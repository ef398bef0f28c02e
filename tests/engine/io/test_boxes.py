import json

import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
from scenes import codes, save, voc

import kernelscope as ks
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.examples import read_examples
from kernelscope.io.kinds import kind_of

BOX = Box(10, 5, 60, 25.5, "chât")
COCO = {
    "images": [{"id": 7, "file_name": "C:\\old\\a.png", "width": 60, "height": 40}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [10, 5, 50, 20.5]}],
    "categories": [{"id": 3, "name": "chât"}],
}
LABELME = {"shapes": [{"label": "chât", "points": [[60, 5], [10, 25.5]]}], "imagePath": "a.png"}
YOLO = f"1 {35 / 60} {15.25 / 40} {50 / 60} {20.5 / 40}\r\n"
VOC = voc("renamed.png", (60, 40), [(60, 25.5, 10, 5)], "chât")


def data_set(root, files, images="."):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    (root / images).mkdir(parents=True, exist_ok=True)
    for name in ("a.png", "b.png"):
        save(root / images / name, np.zeros((40, 60), np.uint8))
    return root / images


@pytest.mark.parametrize(
    ("files", "images"),
    [
        ({"a.xml": VOC}, "."),
        ({"a.xml": VOC.encode("cp1252")}, "."),
        ({"Annotations/a.xml": VOC.encode("utf-16")}, "JPEGImages"),
        ({"_annotations.coco.json": json.dumps(COCO), "notes.json": "[1]"}, "."),
        ({"annotations/instances_val.json": json.dumps(COCO)}, "val"),
        ({"a.json": json.dumps(LABELME)}, "."),
        ({"a.txt": YOLO, "classes.txt": "dog\nchât\n", "b.txt": "A caption"}, "."),
        ({"labels/train/a.txt": YOLO, "data.yaml": "names: [dog, chât]"}, "images/train"),
    ],
)
def test_every_format_and_layout_gives_the_same_box(tmp_path, files, images):
    examples, notices = read_examples(data_set(tmp_path, files, images))
    assert [(each.name, each.boxes) for each in examples.values()] == [("a.png", [BOX])]
    assert codes(notices) == ["not-annotated"]


def test_an_annotation_without_boxes_marks_an_empty_image(tmp_path):
    examples, _ = read_examples(data_set(tmp_path, {"a.xml": VOC, "b.txt": ""}))
    assert examples[tmp_path / "b.png"].boxes == []
    assert [kind_of(tmp_path / name) for name in ("a.xml", "b.txt")] == ["boxes", "boxes"]


def test_boxes_outside_are_clipped_or_dropped_and_reported(tmp_path):
    partly_outside = (-9, 5, 20, 50)
    outside = (70, 0, 90, 9)
    files = {
        "a.xml": voc("", (60, 40), [partly_outside, outside]),
        "b.xml": voc("", (60, 40), [outside]),
    }
    examples, notices = read_examples(data_set(tmp_path, files))
    assert [each.boxes for each in examples.values()] == [[Box(0, 5, 20, 40, "figure")]]
    assert {"box-clipped", "box-dropped"} <= set(codes(notices))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("b.xml", VOC[:-20], "broken XML"),
        ("b.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        ("b.xml", VOC.replace("25.5", "nan"), "'nan' is not a number"),
        ("b.xml", voc("b.png", (100, 20), [(1, 1, 9, 9)]), "100 × 20, but b.png is 60 × 40"),
        ("b.json", '{"shapes": [', "broken JSON"),
        ("b.txt", "0 10 10 30 30", "line 1 is not"),
        ("gone.xml", voc("gone.png", (9, 9), []), "missing: 'gone.png"),
    ],
)
def test_a_bad_file_is_named_and_its_image_is_no_negative(tmp_path, name, text, said):
    examples, notices = read_examples(data_set(tmp_path, {"a.xml": VOC, name: text}))
    assert list(examples) == [tmp_path / "a.png"]
    assert name in notices[0].text and said in notices[0].text


def test_a_folder_without_boxes(tmp_path):
    with pytest.raises(ks.InputError, match=r"No image in .* has boxes"):
        read_examples(data_set(tmp_path, {}))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_the_exif_rotation_are_turned(tmp_path, orientation):
    pixels = np.zeros((40, 64), np.uint8)
    pixels[8:16, 8:32] = 255
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = orientation
    save(tmp_path / "a.jpg", pixels, exif=exif)
    (tmp_path / "a.xml").write_text(voc("a.jpg", (64, 40), [(8, 8, 32, 16)]))
    (example,) = read_examples(tmp_path)[0].values()
    y, x = np.nonzero(example.read().pixels[..., 0] > 128)
    assert example.boxes[0][:4] == (x.min(), y.min(), x.max() + 1, y.max() + 1)
