"""Folders of pictures, of objects, detections and sheets of metadata, as tables."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pyarrow.parquet as pq
import pytest
import tifffile
from skimage.measure import regionprops

import kernelscope as ks
from kernelscope.data.tables.settings import Describing
from kernelscope.features.looks.describing import describe
from kernelscope.io.exports.boxes import Detections, write_detections
from kernelscope.io.exports.tables import write_table
from kernelscope.workflows import objects, segment
from kernelscope.workflows.images import image_of
from kernelscope.workflows.rows import parts, sources
from kernelscope.workflows.rows.pictures import labels_of
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.cli.main import main

FORMATS = Path(__file__).parents[2] / "formats"
COLOUR = Describing(describe="colour")


def table_of(path, describe="colour", results=False, **values):
    spec = TableSpec().with_values({"describe": describe, **values})
    return Evaluator()(sources.table_of(path, spec, results=results))


def cells(table, name):
    return table.columns[table.find([name])[0]].texts()


def said(table, code):
    return " ".join(notice.text for notice in table.notices if notice.code == code)


def measured_names(table):
    return [name for name in table.feature_names if not name.startswith("look_")]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path)


def grain(seed, shape=(30, 40)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def folder_of(folder, *names):
    for seed, name in enumerate(names):
        save(folder / name, grain(seed))
    return folder


def test_a_folder_has_a_row_for_each_picture_and_nothing_else(tmp_path):
    pictures = ["loose.png", "007/a2.png", "007/a10.png", "=b/deeper/c.png"]
    others = ["007/a2_masks.png", "007/a2.overlay.png", "masks/a2.png", ".git/x.png", "007/.y.png"]
    folder = folder_of(tmp_path, *pictures, *others)
    (folder / "007/broken.jpg").write_bytes(b"\xff\xd8\xff and no more")
    table = table_of(folder)
    assert table.ids == pictures
    assert table.labels.tolist() == [None, "007", "007", "=b"]
    assert "007/broken.jpg" in said(table, "left-out")
    assert table.is_look.all() and table.raw_features.dtype == np.float32
    alone = describe([ks.read_image(folder / pictures[2])], "colour")
    np.testing.assert_array_equal(table.raw_features[2], alone[0])


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("a/1 b/1 2", ["a", "b", ""]),
        ("a/1 a/2", ["a", "a"]),
        ("a/day1/1 b/day1/1", ["a", "b"]),
        ("images/a/1 images/b/1", ["a", "b"]),
        ("train/a/1 test/a/1 test/2", ["a", "a", ""]),
        ("a/1 unsorted/1", ["a", ""]),
    ],
)
def test_which_folder_is_the_label(names, labels):
    assert labels_of(names.split()) == labels


def test_a_class_may_be_called_mask(tmp_path):
    table = table_of(folder_of(tmp_path, "mask/1.png", "no_mask/1.png"))
    assert table.class_names == ["mask", "no_mask"]


def test_a_folder_without_a_usable_picture_says_so(tmp_path):
    with pytest.raises(ks.InputError, match="hold no pictures"):
        table_of(tmp_path)
    (tmp_path / "a.png").touch()
    with pytest.raises(ks.InputError, match=r"a\.png is empty"):
        table_of(tmp_path)


def discs(*radii):
    y, x = np.mgrid[:30, :80]
    labels = np.zeros((30, 80), np.uint16)
    for index, radius in enumerate(radii):
        labels[np.hypot(x - 12 - 25 * index, y - 15) < radius] = 2 * index + 1
    return labels


LABELS = {"a.tif": discs(5, 8, 10), "empty.tif": discs(), "day 2/b.tif": discs(9, 6)}


def measure_folder(top, calibrated=()):
    for seed, (name, labels) in enumerate(LABELS.items()):
        for folder in ("images", "outlines"):
            (top / folder / name).parent.mkdir(parents=True, exist_ok=True)
        scale = {"resolution": (2, 2), "metadata": {"unit": "um"}} if name in calibrated else {}
        tifffile.imwrite(top / "images" / name, grain(seed, (30, 80)), imagej=True, **scale)
        tifffile.imwrite(top / "outlines" / name, labels)
    (top / "images/broken.tif").write_bytes(b"II*\0, 'and'; no more")
    tifffile.imwrite(top / "outlines/broken.tif", discs(5))
    flags = ["--masks", str(top / "outlines"), "-o", str(top / "out"), "--recursive"]
    main(["objects", str(top / "images"), *flags, "--workers", "1"])
    return top / "out"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return measure_folder(tmp_path_factory.mktemp("objects"))


@pytest.fixture
def moved(original, tmp_path):
    """The images and the results, moved together. The old place is gone."""
    shutil.copytree(original.parent, tmp_path / "moved")
    away = original.parent.rename(original.parent.with_name("away"))
    yield tmp_path / "moved/out"
    away.rename(original.parent)


def test_objects_have_their_ids_outlines_and_measurements(original):
    table = table_of(original)
    assert table.ids == ["a.tif#1", "a.tif#3", "a.tif#5", "day 2/b.tif#1", "day 2/b.tif#3"]
    assert [plane.name for plane in table.origins.planes] == list(LABELS)
    assert table.label_column is None and table.groups.tolist() == [0, 0, 0, 1, 1]
    assert cells(table, "folder") == ["", "", "", "day 2", "day 2"]
    assert "broken.tif" in said(table, "left-out")
    reference = [region for labels in LABELS.values() for region in regionprops(labels)]
    areas = table.features[:, table.feature_names.index("area_px")]
    assert areas.tolist() == [region.area for region in reference]
    for row, region in enumerate(reference):
        np.testing.assert_array_equal(table.origins.mask(row), region.image)
    assert not {"x", "y", "x0", "y1", "page", "object", "touches_border"} & {*table.feature_names}


def test_open_images_give_the_rows_of_the_folder(original):
    top = original.parent
    nodes = []
    for name in [*LABELS, "broken.tif"]:
        image = image_of(Source(top / "images" / name))
        plan = objects.plan(image, objects.ObjectsSpec(), model=None, mask=top / "outlines" / name)
        nodes.append(parts.object_rows(plan, name, COLOUR))
    node = parts.table_of_parts(nodes, top / "all.csv", COLOUR)
    assert node.slot.file == top / "all.csv" and node.slot.file not in node.files
    table, written = Evaluator()(node), table_of(original)
    assert table.ids == written.ids and table.roles == written.roles
    np.testing.assert_allclose(table.features, written.features, rtol=1e-8)
    assert "broken.tif" in said(table, "left-out")


def test_regions_and_boxes_of_an_open_image(tmp_path):
    pixels = np.full((40, 60, 3), 40, np.uint8)
    pixels[:, 20:] = 200
    save(tmp_path / "a.png", pixels)
    image = image_of(Source(tmp_path / "a.png"))
    spec = segment.SegmentSpec().with_values({"regions": 2, "features": "colour"})
    regions = parts.region_rows(segment.plan(image, spec), spec.cut, "a.png", COLOUR)
    table = Evaluator()(parts.table_of_parts([regions], tmp_path / "a.csv", COLOUR))
    assert table.ids == ["a.png#1", "a.png#2"]
    sizes = zip(cells(table, "area_px"), cells(table, "mean_red"), strict=True)
    assert sorted(sizes) == [("1600", "200"), ("800", "40")]


def test_moved_and_changed_images(moved):
    images = moved.parent / "images"
    assert len(table_of(moved)) == 5
    tifffile.imwrite(images / "a.tif", grain(9, (30, 80)))
    table = table_of(moved)
    assert "a.tif has changed" in said(table, "left-out")
    assert [plane.name for plane in table.origins.planes] == ["empty.tif", "day 2/b.tif"]
    tifffile.imwrite(moved / "a.objects.tif", discs(5, 8))
    (images / "day 2/b.tif").unlink()
    with pytest.raises(ks.InputError, match=r"no longer holds the objects.*is no longer there"):
        table_of(moved)


def test_objects_without_label_images_are_boxes(moved):
    outlined = table_of(moved)
    pd.read_csv(moved / "counts.csv").assign(labels="").to_csv(moved / "counts.csv", index=False)
    table = table_of(moved)
    assert said(table, "no-outlines") and table.origins.masks is None
    np.testing.assert_array_equal(table.origins.boxes, outlined.origins.boxes)


def test_a_size_is_one_feature_in_one_unit(original, tmp_path):
    in_pixels = table_of(original)
    mixed = table_of(measure_folder(tmp_path / "mixed", calibrated=["a.tif"]))
    assert said(mixed, "mixed-units") and {*mixed.feature_names} == {*in_pixels.feature_names}
    np.testing.assert_allclose(mixed.encoded(in_pixels.encoding), in_pixels.features, rtol=1e-8)
    calibrated = table_of(measure_folder(tmp_path / "all", calibrated=LABELS))
    assert "area_um2" in calibrated.feature_names
    assert not [name for name in calibrated.feature_names if name.endswith("_px")]


def test_the_table_of_objects_alone_has_no_coordinates_as_features(moved, tmp_path):
    expected = measured_names(table_of(moved))
    frame = pd.read_csv(moved / "all-objects.csv").assign(Class=list("aab b"), dose=range(5))
    for path in (moved / "mine.csv", tmp_path / "alone.csv"):
        frame.to_csv(path, index=False)
        table = table_of(path, describe=None, results=True)
        assert table.feature_names == expected
        assert table.labels.tolist() == ["a", "a", "b", None, "b"]
        assert table.groups.tolist() == [0, 0, 0, 1, 1]
        assert table_of(path, describe=None).roles == ks.read_table(path).roles


def test_detections_are_boxes_only_for_those_who_ask(tmp_path):
    folder_of(tmp_path, "in/a.png", "in/b.png")
    boxes = [[2.2, 3, 20, 17.8], [25, -4, 45, 12]]
    found = [{"box": box, "centre": [0, 0], "score": 0.9, "class": "car"} for box in boxes]
    names = ("in/a.png", "in/gone.png", "in/b.png")
    path = tmp_path / "found.csv"
    write_detections(path, ["car"], [Detections(Path(name), (40, 30), found) for name in names])
    table = table_of(path, results=True)
    assert table.ids == ["a.png#1", "a.png#2", "b.png#1", "b.png#2"]
    assert table.origins.boxes[:2].tolist() == [[2, 3, 20, 18], [25, 0, 40, 12]]
    assert measured_names(table) == ["width_px", "height_px"] and table.class_names == ["car"]
    assert "gone.png" in said(table, "left-out")
    assert table_of(path, describe=None).roles == ks.read_table(path).roles


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("of_objects", [False, True])
def test_a_described_table_reads_back(original, tmp_path, suffix, of_objects):
    source = original if of_objects else folder_of(tmp_path, "-é/a.tif", "007/b.tif", "c.tif")
    (tmp_path / "sheet.csv").write_text("file,dose,class\na.tif,0.5,x\nb.tif,2,y\n")
    table = table_of(source, metadata=tmp_path / "sheet.csv")
    write_table(tmp_path / f"rows{suffix}", table)
    back = table_of(tmp_path / f"rows{suffix}", describe=None, results=True)
    assert back.ids == table.ids and back.roles == table.roles
    assert back.class_names == table.class_names
    np.testing.assert_array_equal(back.raw_features, table.raw_features)
    for row in range(len(table)):
        assert back.origins.plane(row) == table.origins.plane(row)
        assert back.origins.area(row) == table.origins.area(row)
    if of_objects and suffix == ".parquet":
        assert back.origins.planes == table.origins.planes
        np.testing.assert_array_equal(back.origins.masks.bits, table.origins.masks.bits)

    chosen = table.with_roles({"class": "label", "dose": "group"})
    write_table(tmp_path / f"chosen{suffix}", chosen)
    back = ks.read_table(tmp_path / f"chosen{suffix}")
    assert back.labels.tolist() == chosen.labels.tolist()
    assert back.groups.tolist() == chosen.groups.tolist()
    assert back.feature_names == table.feature_names


def test_a_described_table_moves_with_its_pictures(tmp_path):
    folder = folder_of(tmp_path / "old/in", "1.0/a.png", "1.50/a.png")
    write_table(tmp_path / "old/rows.csv", table_of(folder))
    new = (tmp_path / "old").rename(tmp_path / "new")
    back = table_of(new / "rows.csv", describe="deep")
    assert [plane.source for plane in back.origins.planes] == [new / "in" / i for i in back.ids]
    assert back.class_names == ["1.0", "1.50"] and said(back, "not-described")


def test_rows_that_another_program_sorted_get_no_wrong_outlines(original, tmp_path):
    table = table_of(original)
    write_table(tmp_path / "rows.parquet", table)
    pq.write_table(pq.read_table(tmp_path / "rows.parquet").take([4, 3, 2, 1, 0]), tmp_path / "b")
    back = ks.read_table(tmp_path / "b")
    assert back.origins.masks is None and back.origins.area(0) == table.origins.area(4)
    pd.read_parquet(tmp_path / "b").iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "c")
    assert {*ks.read_table(tmp_path / "c").feature_names} == {*table.feature_names}


def test_a_table_of_version_1_reads():
    table = ks.read_table(FORMATS / "table-v1.parquet")
    assert table.ids[-1] == "day 2/b.tif#3" and table.roles["image"] == "group"
    assert [plane.name for plane in table.origins.planes] == list(LABELS)
    assert table.origins.mask(1).sum() == (LABELS["a.tif"] == 3).sum()


@pytest.mark.parametrize(
    "keys",
    [
        ("x/007.png", "y/7.png"),
        ("007.PNG", "7.png"),
        ("007", "7"),
        ("D:\\plates\\x\\007.png", "D:\\plates\\y\\7.png"),
    ],
)
def test_metadata_joins_by_any_name_of_the_file(tmp_path, keys):
    folder = folder_of(tmp_path / "in", "x/007.png", "y/7.png", "y/9.png")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(f"dose;File;well;label\n9;{keys[1]};002;p\n7;{keys[0]};001;q\n1;8;003;r\n")
    table = table_of(folder, metadata=sheet)
    assert cells(table, "well") == ["001", "002", ""]
    assert cells(table, "label (sheet)") == ["q", "p", ""]
    assert table.is_look.all() and table.class_names == ["x", "y"]
    assert "y/9.png" in said(table, "metadata-missing") and "'8'" in said(table, "metadata-unused")
    assert table_of(folder, metadata=sheet, roles={"well": "label"}).class_names == ["001", "002"]


def test_doubtful_metadata_is_named(tmp_path):
    folder = folder_of(tmp_path / "in", "x/a.png", "y/a.png", "y/b.png")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("name,well,drug\na.png,A1,none\nb.png,B1,taxol\nb.png,B2,taxol\n")
    table = table_of(folder, metadata=sheet)
    assert cells(table, "well") == ["A1", "A1", ""] and cells(table, "drug")[2] == "taxol"
    assert "y/b.png" in said(table, "metadata-duplicates")
    assert "a.png" in said(table, "metadata-ambiguous")
    sheet.write_text("name,well\nc.png,A1\n")
    with pytest.raises(ks.InputError, match=r"such as 'x/a\.png'"):
        table_of(folder, metadata=sheet)
