import json
import pickle
import zipfile

import numpy as np
import PIL.Image
import pytest
import tifffile
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite
from skimage.measure import grid_points_in_poly

from kernelscope import InputError
from kernelscope.io.annotations.masks import read_mask

SHAPE = (40, 50)
LABELS = np.zeros(SHAPE, np.int32)
LABELS[2:12, 3:13] = 3
LABELS[2:12, 13:20] = 7  # it touches the first
LABELS[20:38, 25:48] = 200
PIECES = np.select([LABELS == 200, LABELS > 0], [2, 1])
Y, X = np.indices(SHAPE) + 0.5


def read(path):
    mask = read_mask(path, SHAPE, "cells.tif")
    assert mask.labels.dtype == np.int32
    return mask.labels, [notice.code for notice in mask.notices]


def check(path, labels, codes=()):
    found, found_codes = read(path)
    np.testing.assert_array_equal(found, labels)
    assert found_codes == list(codes)


def saved(path, values):
    if path.suffix == ".tif":
        tifffile.imwrite(path, values)
    elif path.suffix == ".npy":
        np.save(path, values)
    else:
        PIL.Image.fromarray(values).save(path)
    return path


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.png", LABELS.astype(np.uint8)),
        ("a.png", (LABELS * 300).astype(np.uint16)),
        ("a.tif", (LABELS * 70_000).astype(np.uint32)),
        ("a.tif", LABELS.astype(np.float32)),
        ("a.npy", LABELS.astype(np.int64)),
        ("a.png", (LABELS == 3).astype(np.uint8)),
        ("a.png", (LABELS == 3).astype(np.uint8) * 9),
        ("a.objects.tif", (LABELS > 0).astype(np.uint16)),  # one object that was joined
    ],
)
def test_ids_are_kept(tmp_path, name, values):
    check(saved(tmp_path / name, values), values)


def test_a_palette_gives_its_indices_and_huge_ids_are_renumbered(tmp_path):
    picture = PIL.Image.fromarray(LABELS.astype(np.uint8))
    picture.putpalette(np.random.default_rng(0).bytes(768))
    picture.save(tmp_path / "a.png")
    check(tmp_path / "a.png", LABELS)
    huge = saved(tmp_path / "a.tif", LABELS.astype(np.uint64) << 40)
    check(huge, np.searchsorted([0, 3, 7, 200], LABELS), ["mask-renumbered"])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("white", [True, np.uint8(1), np.uint8(255)])
def test_a_binary_mask_is_split(tmp_path, name, white):
    check(saved(tmp_path / name, (LABELS > 0) * white), PIECES, ["binary-mask"])


def test_doubtful_masks_get_a_warning(tmp_path):
    path = tmp_path / "a.png"
    check(saved(path, (LABELS > 0) + np.uint8(1)), PIECES, ["mask-background", "binary-mask"])
    assert read(saved(path, LABELS == 0))[1] == ["binary-mask", "mask-inverted"]
    classes = ((X % 10 < 5) & (Y % 10 < 5)) * (1 + (X > 25)).astype(np.uint8)
    check(saved(path, classes), classes, ["mask-classes"])
    check(saved(path, np.zeros(SHAPE, np.uint8)), 0, ["empty-mask"])


@pytest.mark.parametrize("background", [(0, 0, 0, 255), (255, 255, 255, 255), (9, 9, 9, 0)])
def test_each_colour_is_an_object(tmp_path, background):
    colours = np.array([background, (0, 0, 200, 255), (0, 90, 0, 255), (70, 0, 0, 255)], np.uint8)
    ids = np.searchsorted([0, 3, 7, 200], LABELS)
    check(saved(tmp_path / "a.png", colours[ids]), ids, ["mask-colours"])


def test_negative_pixels_are_not_known(tmp_path):
    mask = read_mask(saved(tmp_path / "a.tif", np.where(Y > 38, -1, LABELS)), SHAPE)
    np.testing.assert_array_equal(mask.labels, LABELS)
    np.testing.assert_array_equal(mask.known, Y < 38)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("a.png", np.ones((20, 30), np.uint8), "a.png is 30 × 20 pixels, but cells.tif is 50 × 40"),
        ("a.jpg", LABELS.astype(np.uint8), "a.jpg is a JPEG"),
        ("a.png", np.random.default_rng(0).poisson(9, SHAPE).astype(np.uint8), "like a photo"),
        ("a.png", np.dstack([X * 5, Y * 5, X]).astype(np.uint8), "like a photo"),
        ("a.tif", LABELS / 255, "a.tif holds fractions"),
    ],
)
def test_what_is_no_mask_of_the_image_is_refused(tmp_path, name, values, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path / name, values))


class _WritesWhenLoaded:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("protocol", [3, 4])
@pytest.mark.parametrize("masks", [LABELS.astype(np.uint16), np.asfortranarray(LABELS, ">u4")])
def test_cellposes_session_is_read_without_unpickling(tmp_path, protocol, masks):
    session = {
        "outlines": np.ones(SHAPE, np.uint16),
        "colors": [[1, 2, 3], None],
        "masks": masks,
        "flows": [np.zeros(3, np.float32), []],
        "diameter": np.float64(17),
        "model": _WritesWhenLoaded(tmp_path / "loaded"),
    }
    with (tmp_path / "a_seg.npy").open("wb") as file:
        header = {"descr": "|O", "fortran_order": False, "shape": ()}
        np.lib.format.write_array_header_1_0(file, header)
        pickle.dump(np.array(session), file, protocol)
    check(tmp_path / "a_seg.npy", LABELS)
    assert not (tmp_path / "loaded").exists()


def test_masks_that_cellposes_session_has_left_behind_get_a_warning(tmp_path):
    exported = saved(tmp_path / "a_cp_masks.png", LABELS.astype(np.uint16))
    saved(tmp_path / "a_seg.npy", {"masks": LABELS})
    check(exported, LABELS)
    saved(tmp_path / "a_seg.npy", {"masks": PIECES})
    check(exported, LABELS, ["masks-differ"])
    with pytest.raises(InputError, match=r"a_seg\.npy holds no masks.*Save masks as"):
        read(saved(tmp_path / "a_seg.npy", {"outlines": LABELS}))


def box(x0, y0, x1, y1, kind=ROI_TYPE.RECT, **more):
    return ImagejRoi(roitype=kind, left=x0, top=y0, right=x1, bottom=y1, **more)


def test_a_pixel_is_in_a_roi_if_its_centre_is(tmp_path):
    path = tmp_path / "a.roi"
    for seed in range(10):
        corners = np.random.default_rng(seed).uniform(0, 40, (7, 2)).astype(np.float32)
        ImagejRoi.frompoints(corners).tofile(path)
        check(path, grid_points_in_poly(SHAPE, corners[:, ::-1] - 0.5))
    box(4, 6, 35, 26, ROI_TYPE.OVAL).tofile(path)
    check(path, ((X - 19.5) / 15.5) ** 2 + ((Y - 16) / 10) ** 2 < 1)


def test_curved_rois_follow_their_curves(tmp_path):
    path = tmp_path / "a.roi"
    parabola = np.array([0, 0, 0, 2, 20, 60, 40, 0, 4], np.float32)
    box(0, 0, 40, 30, multi_coordinates=parabola, shape_roi_size=9).tofile(path)
    assert read(path)[0].sum() == pytest.approx(2 / 3 * 40 * 30, rel=0.01)
    angles = np.arange(6) * np.pi / 3
    spline = ImagejRoi.frompoints(20 + 15 * np.column_stack([np.cos(angles), np.sin(angles)]))
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    spline.tofile(path)
    assert read(path)[0].sum() == pytest.approx(np.pi * 15**2, rel=0.02)


def test_one_odd_roi_never_costs_the_rest(tmp_path):
    path = tmp_path / "RoiSet.zip"
    rois = [box(0, 0, 20, 20), box(5, 5, 9, 9), box(45, 30, 60, 35), box(70, 0, 80, 5)]
    roiwrite(path, [*rois, box(1, 1, 9, 9, ROI_TYPE.LINE)], name=list("abcde"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/._a.roi", "hidden")
        archive.writestr("cut.roi", rois[0].tobytes()[:30])
    expected = np.zeros(SHAPE)
    expected[:20, :20] = 1
    expected[5:9, 5:9] = 2
    expected[30:35, 45:] = 3
    problems = ["outlines-damaged", "not-outlines", "outlines-clipped", "outlines-overlap"]
    check(path, expected, [*problems, "outlines-dropped"])


def ring(x0, y0, x1, y1):
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": rings}


def feature(geometry, kind="annotation", **more):
    return {"type": "Feature", "geometry": geometry, "properties": {"objectType": kind}, **more}


def geojson(folder, content, encoding="utf-8"):
    (folder / "a.geojson").write_text(json.dumps(content), encoding)
    return folder / "a.geojson"


def test_geojson_in_each_of_qupaths_forms(tmp_path):
    parts = [[ring(0, 0, 9, 9), ring(2, 3, 4, 5)], [ring(20, 20, 22, 23)]]
    one = feature({"type": "MultiPolygon", "coordinates": parts})
    expected = np.zeros(SHAPE)
    expected[:9, :9] = expected[20:23, 20:22] = 1
    expected[3:5, 2:4] = 0
    for content in (one, [one], {"type": "FeatureCollection", "features": [one]}, one["geometry"]):
        check(geojson(tmp_path, content, "utf-8-sig"), expected)


@pytest.mark.parametrize("kind", ["detection", "annotation"])
def test_an_annotation_around_objects_is_the_part_that_was_outlined(tmp_path, kind):
    features = [
        feature(polygon(ring(0, 0, 30, 15))),
        feature(polygon(ring(3, 2, 13, 12)), kind),
        feature(polygon(ring(13, 2, 20, 12)), kind),
        feature(polygon(ring(25, 20, 48, 38))),
        feature(polygon(ring(0, 0, 25, 25)), "tile"),
        feature({"type": "Point", "coordinates": [1, 1]}),
    ]
    path = geojson(tmp_path, features)
    check(path, np.searchsorted([0, 3, 7, 200], LABELS), ["enclosing-annotations", "not-outlines"])
    known = ((X < 30) & (Y < 15)) | (LABELS > 0)
    np.testing.assert_array_equal(read_mask(path, SHAPE).known, known)


def test_the_nucleus_stands_for_a_cell(tmp_path):
    cell = feature(polygon(ring(0, 0, 20, 20)), "cell", nucleusGeometry=polygon(ring(3, 2, 13, 12)))
    check(geojson(tmp_path, cell), LABELS == 3, ["nuclei-of-cells"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.geojson", '{"features": [', "broken JSON in line 1"),
        ("a.geojson", '{"shapes": []}', "holds no GeoJSON features"),
        ("a.geojson", json.dumps(polygon([[0, 0], [1, None], [2, 2]])), "are damaged"),
        ("a.geojson", json.dumps(polygon(ring(90, 90, 99, 95))), r"\(99, 95\), but cells.tif is"),
        ("a.zip", "PK\x03\x04", "cannot be read as ImageJ ROIs"),
        ("a.roi", "Iout", "are damaged"),
    ],
)
def test_unusable_outlines_are_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message) as error:
        read(tmp_path / name)
    assert name in str(error.value)
