"""`measure` against scikit-image's `regionprops`."""

import itertools

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.measure import regionprops

import kernelscope as ks
from kernelscope.core.native import spans
from kernelscope.data.image import PixelSize
from kernelscope.measurement import runs
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.measurement.units import pixel_size_of


def blobs(seed, shape=(50, 70)):
    """Ragged objects that touch, have holes and come in pieces."""
    random = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(random.normal(size=(8, *shape)), (0, 1 + seed % 3, 2))
    classes = fields.argmax(axis=0)
    pieces, _ = ndimage.label(classes > 4)
    return np.where(classes > 4, pieces + 10, classes)


def odd_shapes():
    labels = np.zeros((40, 60), np.int32)
    labels[0, 0] = 1
    labels[2, 3:5] = 2
    labels[4, 2:20] = 3
    labels[6:30, 1] = 5
    labels[np.arange(8, 20), np.arange(5, 17)] = 8
    labels[22:34, 5:20] = 13
    labels[25:30, 8:15] = 0
    labels[27, 10] = 21
    labels[2:5, 30:34] = labels[35:, 55:] = 34
    labels[10:20, 30:40][np.indices((10, 10)).sum(axis=0) % 2 == 0] = 55
    labels[10, 50] = labels[30, 41] = 89
    return labels


def speckle(seed):
    return np.random.default_rng(seed).integers(0, 3 + 20 * seed, (20, 25))


SCENES = [odd_shapes(), *map(blobs, range(3)), *map(speckle, range(3))]
SCENES += [np.ones((1, 9), int), np.ones((9, 1), int), np.ones((5, 6), np.uint8)]


@pytest.mark.parametrize("spacing", [None, 0.25, (2.0, 0.3)])
@pytest.mark.parametrize("labels", SCENES)
def test_measures_agree_with_scikit_image(labels, spacing, monkeypatch):
    monkeypatch.setattr(runs, "row_bands", lambda height, _: spans(height, 7))
    pixels = np.random.default_rng(0).integers(0, 60_000, (*labels.shape, 2)).astype(np.uint16)
    table = ks.measure(labels, pixels, spacing=spacing)
    regions = regionprops(labels, pixels, spacing=spacing)
    unit = "um" if spacing else "px"
    pixel_height, pixel_width = np.broadcast_to(spacing or 1, 2)
    expected = {
        "object": lambda r: r.label,
        "x": lambda r: r.centroid[1] / pixel_width + 0.5,
        "y": lambda r: r.centroid[0] / pixel_height + 0.5,
        "area_px": lambda r: r.num_pixels,
        "area_um2" if spacing else "area_px": lambda r: r.area,
        f"major_axis_{unit}": lambda r: r.axis_major_length,
        f"minor_axis_{unit}": lambda r: r.axis_minor_length,
        f"feret_diameter_{unit}": lambda r: r.feret_diameter_max,
        "eccentricity": lambda r: r.eccentricity,
        "solidity": lambda r: r.solidity,
        "mean_channel 1": lambda r: r.intensity_mean[0],
        "std_channel 2": lambda r: r.intensity_std[1],
        "min_channel 1": lambda r: r.intensity_min[0],
        "max_channel 2": lambda r: r.intensity_max[1],
        "sum_channel 2": lambda r: r.image_intensity[..., 1].sum(),
    }
    if pixel_height == pixel_width:
        expected[f"perimeter_{unit}"] = lambda r: r.perimeter
        expected["circularity"] = lambda r: 4 * np.pi * r.area / (r.perimeter or np.nan) ** 2
    for name, value_of in expected.items():
        values = [value_of(region) for region in regions]
        np.testing.assert_allclose(table[name], values, rtol=1e-9, atol=1e-5, err_msg=name)
    assert table[["y0", "x0", "y1", "x1"]].to_numpy().tolist() == [list(r.bbox) for r in regions]


def test_a_perimeter_follows_each_side_of_unequal_pixels():
    labels = np.zeros((30, 30), int)
    labels[2:13, 3:24] = 1
    table = ks.measure(labels, spacing=(2.0, 0.5))
    assert table.perimeter_um[0] == pytest.approx(2 * (10 * 2.0 + 20 * 0.5))


@pytest.mark.parametrize("labels", SCENES[:6])
def test_neighbours_and_the_border(labels):
    table = ks.measure(labels, spacing=(2.0, 0.5))
    frame = np.ones(labels.shape, bool)
    frame[1:-1, 1:-1] = False
    for row in table.itertuples():
        around = ndimage.binary_dilation(labels == row.object, np.ones((3, 3)))
        assert row.neighbours == len(set(labels[around]) - {0, row.object})
        assert row.touches_border == (row.object in labels[frame])
    centres = table[["x", "y"]].to_numpy() * (0.5, 2.0)
    nearest = np.sort(cdist(centres, centres), axis=1)[:, 1]
    np.testing.assert_allclose(table.nearest_distance_um, nearest)


@pytest.mark.parametrize(
    ("dtype", "factor"), [("u4", 40_000_000), (">i4", 10**6), ("u8", 10**15), ("f4", 1000)]
)
def test_large_ids_of_any_type_change_no_measure(dtype, factor):
    labels = odd_shapes()
    plain = ks.measure(labels)
    large = ks.measure(np.asfortranarray((labels.astype(np.int64) * factor).astype(dtype)))
    assert large.object.tolist() == (plain.object * factor).tolist()
    assert large.drop(columns="object").equals(plain.drop(columns="object"))


def test_no_objects_give_all_columns_and_no_rows():
    full = ks.measure(odd_shapes(), odd_shapes(), spacing=1)
    empty = ks.measure(odd_shapes() * 0, odd_shapes(), spacing=1)
    assert len(empty) == 0
    assert empty.dtypes.equals(full.dtypes)


def test_missing_pixels_count_for_shape_but_not_brightness():
    labels = np.array([[1, 1, 1, 1, 2]])
    table = ks.measure(labels, np.array([[1e9 + 1, np.nan, 1e9 + 3, np.inf, np.nan]]))
    assert table.area_px.tolist() == [4, 1]
    brightness = table.filter(like="_grey").to_numpy()
    assert brightness[0].tolist() == [1e9 + 2, 1, 1e9 + 1, 1e9 + 3, 2e9 + 4]
    assert np.isnan(brightness[1]).all()


@pytest.mark.parametrize(
    ("labels", "image", "advice"),
    [
        (np.ones((4, 5), bool), None, "own number"),
        (np.full((4, 5), 0.5), None, "whole number"),
        (np.full((4, 5), np.nan), None, "whole number"),
        (np.full((4, 5), -1), None, "start at 1"),
        (np.ones((2, 3, 4, 5), int), None, "height, width"),
        ("labels.png", None, "read_labels"),
        (np.ones((4, 5), int), np.ones((5, 4)), "5 × 4 pixels, but the image is 4 × 5"),
    ],
)
def test_bad_labels_are_explained(labels, image, advice):
    with pytest.raises(ks.InputError, match=advice):
        ks.measure(labels, image)


@pytest.mark.parametrize("spacing", [0, -1, np.nan, (1, 2, 3), (1, None), "wide", np.inf])
def test_bad_spacing_is_refused(spacing):
    with pytest.raises(ks.InputError, match="spacing must be"):
        ks.measure(odd_shapes(), spacing=spacing)


@pytest.mark.parametrize(
    "text", ["0.5um", "0.5 µm", "0.5 μm", "500nm", "0,5um", " .5 Microns ", "5e-4mm", "0.5 um/px"]
)
def test_typed_scales(text):
    typed = MeasureSettings(pixel_size=text).pixel_size
    assert ks.measure([[1, 1]], spacing=typed).area_um2[0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *itertools.product(["0.5", 0.5], ["needs a unit: write 0.5um"]),
        *itertools.product(["", "um", "-1um", "300dpi", "1.2.3um", "0um", "1e999um"], ["0.5um"]),
        ("1,000nm", "1000nm or 1.000nm"),
    ],
)
def test_bad_typed_scales_are_explained(text, advice):
    with pytest.raises(ks.InputError, match=advice):
        MeasureSettings(pixel_size=text)


@pytest.mark.parametrize(
    ("unit", "per_unit", "area"),
    [
        ("um", 2, 0.25),
        ("nm", 1 / 500, 0.25),
        ("mm", 2000, 0.25),
        ("inch", 50_800, 0.25),
        ("inch", 300, None),
        ("cm", 72 / 2.54, None),
        ("a.u.", 2, None),
    ],
)
def test_a_files_unit_becomes_micrometres(tmp_path, unit, per_unit, area):
    path = tmp_path / "scaled.tif"
    pixels = np.ones((4, 4), np.uint8)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(per_unit,) * 2, metadata={"unit": unit})
    image = ks.read_image(path)
    table = ks.measure(pixels, image)
    if area is None:
        assert "perimeter_px" in table
        assert [notice.code for notice in pixel_size_of(image)[1]] == ["pixel-size-unusable"]
    else:
        assert table.area_um2[0] == pytest.approx(16 * area)


def test_a_typed_scale_overrules_the_files_with_a_notice():
    image = ks.Image(np.ones((2, 2, 1)), ("grey",), pixel_size=PixelSize(250, 250, "nm"))
    size, notices = pixel_size_of(image, typed="0.5um")
    assert size == (0.5, 0.5, "µm")
    assert [notice.code for notice in notices] == ["pixel-size-overruled"]
    assert pixel_size_of(image, typed="0.25um")[1] == []
