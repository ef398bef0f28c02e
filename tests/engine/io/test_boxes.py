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


def coco(names, *annotations):
    """Each annotation is for the image at its own place, unless it says otherwise."""
    return json.dumps(
        {
            "images": [{"id": place, "file_name": name} for place, name in enumerate(names)],
            "annotations": [
                {"image_id": place, "category_id": 1} | each
                for place, each in enumerate(annotations)
            ],
        }
    )


def corners(boxes):
    return [each["box"] for each in boxes]


DAYS = ["day1/a.png", "day2/a.png"]
FIRST, SECOND = {"bbox": [1, 1, 5, 5]}, {"bbox": [2, 2, 5, 5]}


@pytest.mark.parametrize(
    ("files", "parent"),
    [
        ({"boxes.json": coco(DAYS, FIRST, SECOND)}, "images"),
        ({"boxes.json": coco(DAYS, FIRST, SECOND)}, "."),
        ({"boxes.json": coco([f"D:/old/{name}" for name in DAYS], FIRST, SECOND)}, "images"),
        (
            {
                "annotations/instances_day1.json": coco(["a.png"], FIRST),
                "annotations/instances_day2.json": coco(["a.png"], SECOND),
            },
            "images",
        ),
        (
            {
                "labels/day1/a.xml": voc("a.png", (60, 40), [(1, 1, 6, 6)]),
                "labels/day2/a.xml": voc("a.png", (60, 40), [(2, 2, 7, 7)]),
            },
            "images",
        ),
    ],
)
def test_images_of_one_name_get_their_own_boxes(tmp_path, files, parent):
    day1, day2 = (data_set(tmp_path, files, f"{parent}/{day}") for day in ("day1", "day2"))
    expected = {day1 / "a.png": [[1, 1, 6, 6]], day2 / "a.png": [[2, 2, 7, 7]]}
    for folders in ([tmp_path], [day1], [day2], [day2, day1]):
        for named in ([], [tmp_path / name for name in files]):
            for path, boxes in ks.read_boxes(*folders, boxes=named).items():
                assert corners(boxes) == expected[path]
    assert ks.read_boxes(tmp_path).keys() == expected.keys()


@pytest.mark.parametrize("names", [["day1/a.png"], ["C:/day1/a.png", "C:/day3/a.png"]])
def test_a_contradicting_folder_never_matches(tmp_path, names):
    day2 = data_set(tmp_path, {"day2/boxes.json": coco(names, FIRST)}, "day2")
    with pytest.raises(ks.InputError, match=r"day1/a\.png"):
        ks.read_boxes(day2)


def test_captions_are_passed_over(tmp_path):
    captions = json.loads(coco(["a.png"])) | {"annotations": [{"image_id": 0, "caption": "A cat"}]}
    files = {
        "annotations/a_text.json": json.dumps(captions),
        "annotations/instances_default.json": coco(["a.png"], FIRST),
    }
    examples, notices = read_examples(data_set(tmp_path, files, "images/default"))
    assert [box[:4] for each in examples.values() for box in each.boxes] == [(1, 1, 6, 6)]
    assert codes(notices) == ["not-annotated"]


def labelme(*shapes):
    return json.dumps({"shapes": [{"label": "sofa"} | shape for shape in shapes]})


TURNED = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
CENTRED = "0 0.5 0.5 0.5 0.5"
# Rows 2 and 3 of the columns 1 and 2, as pycocotools would compress [42, 2, 38, 2, 2316].
COMPRESSED = "Z12V10VW2"


@pytest.mark.parametrize(
    ("files", "box"),
    [
        ({"c.json": {"bbox": [20, 15, 20, 10], "attributes": {"rotation": 90}}}, [25, 10, 35, 30]),
        (
            {"c.json": {"bbox": [20, 10, 20, 20], "attributes": {"rotation": -45}}},
            [15.858, 5.858, 44.142, 34.142],
        ),
        ({"c.json": {"bbox": [], "segmentation": [[1, 2, 9, 2, 9, 7]]}}, [1, 2, 9, 7]),
        ({"c.json": {"segmentation": {"size": [40, 60], "counts": [42, 2, 38, 2]}}}, [1, 2, 3, 4]),
        ({"c.json": {"segmentation": {"size": [40, 60], "counts": COMPRESSED}}}, [1, 2, 3, 4]),
        (
            {
                "a.xml": voc("", (60, 40), [(20, 15, 40, 25)]).replace(
                    "<bndbox>", f"{TURNED}<bndbox>"
                )
            },
            [25, 10, 35, 30],
        ),
        (
            {"a.txt": f"{CENTRED} 0.4 0.4 0.6 0.6", "data.yaml": "kpt_shape: [2, 2]"},
            [15, 10, 45, 30],
        ),
        ({"a.txt": f"{CENTRED} 0.4 0.4 2 0.6 0.6 1"}, [15, 10, 45, 30]),
        ({"a.txt": f"{CENTRED} 0.4 0.4 1 0 0 0"}, [15, 10, 45, 30]),
        ({"a.txt": f"{CENTRED} 0.4 0.4 1"}, [15, 10, 45, 30]),
        ({"a.txt": "0 0 0 0.5 0 1 0 1 1 0 1"}, [0, 0, 60, 40]),
        ({"a.txt": "0 0.5 0.5 1.2 0.5 1.2 0.75"}, [30, 20, 60, 30]),
        (
            {
                "a.json": labelme(
                    {"points": [[1, 2], [5, 5]], "group_id": 0},
                    {"points": [[20, 20], [30, 35]], "group_id": 0},
                    {"points": [[0, 0], [50, 9]], "shape_type": "line"},
                    {"points": [[0, 0]], "shape_type": "point", "group_id": 0},
                    {"points": [[0, 0], [50, 9]], "label": "__ignore__"},
                )
            },
            [1, 2, 30, 35],
        ),
    ],
)
def test_other_shapes_give_their_bounds(tmp_path, files, box):
    if "c.json" in files:
        files = {"c.json": coco(["a.png"], files["c.json"])}
    (example,) = read_examples(data_set(tmp_path, files))[0].values()
    assert [list(each[:4]) for each in example.boxes] == [box]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("c.json", coco(["a.png", "b.png"], FIRST, {"bbox": []}), "annotation 2, of b.png"),
        ("c.json", coco(["a.png"], FIRST, SECOND), "annotation 2: its image 1"),
        ("a.xml", voc("", (60, 40), [(1, 1, 6, 6), (1, "x", 6, 6)]), "object 2"),
        ("a.json", labelme({"points": []}, {"points": [[1, 1], [6, 6]]}), "shape 1"),
        ("a.txt", f"{CENTRED}\n0 0.5", "line 2"),
    ],
)
def test_one_bad_entry_is_named_and_costs_no_other(tmp_path, name, text, said):
    with pytest.warns(UserWarning, match=said):
        boxes = ks.read_boxes(data_set(tmp_path, {name: text}))
    assert {path.name: len(each) for path, each in boxes.items()} == {"a.png": 1}


@pytest.mark.parametrize(
    "lists",
    [
        {"._obj.names": "junk", "obj.names": "no"},
        {"classes.txt": "old", "a.yaml": "names: [old]", "data.yaml": "names: [no]"},
        {"x/classes.txt": "old", "data.yaml": "names: {0: no}"},
    ],
)
def test_the_list_of_classes_and_names_from_a_mac(tmp_path, lists):
    folder = data_set(tmp_path, lists | {"x/e\u0301.txt": CENTRED}, "x")
    (folder / "a.png").rename(folder / "\u00e9.png")
    assert list(ks.read_boxes(folder).values()) == [[{"class": "no", "box": [15, 10, 45, 30]}]]


def test_a_damaged_data_yaml_is_named(tmp_path):
    with pytest.warns(UserWarning, match=r"data\.yaml is damaged"):
        ks.read_boxes(data_set(tmp_path, {"a.txt": CENTRED, "data.yaml": "names:\n\t0: cat"}))
