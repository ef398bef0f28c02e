import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import roifile
from hypothesis import example, given
from hypothesis import strategies as st
from skimage.measure import grid_points_in_poly

from kernelscope.core import progress
from kernelscope.io.annotations.masks import read_mask
from kernelscope.io.exports.outlines import (
    write_coco_outlines,
    write_geojson,
    write_rois,
)

# Object 4 has a hole that meets its outside at a corner, and a second piece.
HOLED = np.array([[4, 4, 4, 0, 4], [4, 9, 4, 0, 0], [4, 4, 0, 0, 12]], np.int32)


@st.composite
def speckles(draw):
    """Full of holes, islands within holes, and pixels that meet at corners."""
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = random.integers(1, 16, 2)
    return random.choice([0, 1, 5, 70_000], shape, p=random.dirichlet([1] * 4)).astype(np.int32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("outlines")


def signed_area(ring):
    x, y = np.array(ring).T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


@given(speckles())
@example(HOLED)
@example(np.zeros((3, 4), np.int32))
@example(np.pad(HOLED, ((0, 0), (70_000, 0))))  # past the 16 bits of a polygon ROI
def test_outlines_are_read_back_as_the_same_labels(folder, labels):
    write_coco = partial(write_coco_outlines, image_name="a.png")
    writers = {"a.zip": write_rois, "a.geojson": write_geojson, "a.coco.json": write_coco}
    for name, write in writers.items():
        write(folder / name, labels)
        mask = read_mask(folder / name, labels.shape)
        np.testing.assert_array_equal(mask.labels, labels)
        assert [notice.code for notice in mask.notices] == ([] if labels.any() else ["empty-mask"])


@given(speckles())
@example(HOLED)
def test_geojson_rings_are_valid_and_enclose_the_objects_area(folder, labels):
    write_geojson(folder / "a.geojson", labels)
    for feature in strict_json(folder / "a.geojson")["features"]:
        geometry = feature["geometry"]
        is_single = geometry["type"] == "Polygon"
        area = 0
        for outer, *holes in [geometry["coordinates"]] if is_single else geometry["coordinates"]:
            assert signed_area(outer) > 0 and all(signed_area(hole) < 0 for hole in holes)
            for ring in (outer, *holes):
                assert ring[0] == ring[-1] and len(set(map(tuple, ring))) == len(ring) - 1
                area += signed_area(ring)
        object_id = int(feature["properties"]["name"].removeprefix("object-"))
        assert area == (labels == object_id).sum()


@given(speckles())
@example(HOLED)
def test_coco_outlines_hold_the_objects_pixels(folder, labels):
    write_coco_outlines(folder / "a.json", labels, "a.png")
    drawn = np.zeros_like(labels)
    for item in strict_json(folder / "a.json")["annotations"]:
        if isinstance(item["segmentation"], dict):
            counts = item["segmentation"]["counts"]
            inside = (np.arange(len(counts)) % 2).repeat(counts).reshape(labels.shape, order="F")
        else:
            corners = [np.reshape(flat, (-1, 2))[:, ::-1] - 0.5 for flat in item["segmentation"]]
            inside = sum(grid_points_in_poly(labels.shape, each) for each in corners)
        rows, columns = np.nonzero(inside)
        assert item["bbox"] == [min(columns), min(rows), np.ptp(columns) + 1, np.ptp(rows) + 1]
        assert (item["area"], item["iscrowd"]) == (len(rows), 0)
        drawn += inside * item["object"]
    np.testing.assert_array_equal(drawn, labels)


def test_rois_are_named_by_id_and_run_along_pixel_edges(folder):
    write_rois(folder / "a.zip", HOLED)
    holed, pixel, last = roifile.roiread(folder / "a.zip")
    assert [holed.name, pixel.name, last.name] == ["object-04", "object-09", "object-12"]
    assert holed.composite and len(holed.coordinates(multi=True)) == 3
    assert pixel.roitype == roifile.ROI_TYPE.TRACED
    assert pixel.coordinates().tolist() == [[1, 1], [2, 1], [2, 2], [1, 2]]


def test_geojson_carries_each_objects_finite_numbers(folder):
    table = pd.DataFrame({"object": [9, 4], "area_µm²": [0.5, np.nan], "class": ["a", "b"]})
    write_geojson(folder / "a.geojson", HOLED, table)
    assert [feature["properties"] for feature in strict_json(folder / "a.geojson")["features"]] == [
        {"objectType": "detection", "name": "object-4", "measurements": {"object": 4}},
        {
            "objectType": "detection",
            "name": "object-9",
            "measurements": {"object": 9, "area_µm²": 0.5},
        },
        {"objectType": "detection", "name": "object-12"},
    ]


@pytest.mark.parametrize("write", [write_rois, write_geojson])
def test_a_stopped_export_leaves_the_earlier_file(tmp_path, write):
    (tmp_path / "a").write_text("earlier")
    with pytest.raises(progress.Stopped), progress.Watcher() as watcher:
        watcher.stop_requested = True
        write(tmp_path / "a", HOLED)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
