"""Filters, growth and spots."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.draw import disk, ellipse

import kernelscope as ks
from kernelscope.core.settings import Settings
from kernelscope.data.image import as_image
from kernelscope.measurement import growth, spots
from kernelscope.measurement.analysis import analyse
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings


class Spec(Settings):
    measuring: MeasureSettings = MeasureSettings()
    filtering: FilterSettings = FilterSettings()
    growth: GrowthSettings = GrowthSettings()


def analysed(labels, pixels, **values):
    spec = Spec().with_values(values)
    return analyse(labels, as_image(pixels), spec.measuring, spec.filtering, spec.growth)


def scene():
    """A disc (2), a speck on it (3), an oval (5), a corner shape (7), one at the border (9)."""
    labels = np.zeros((80, 120), np.int32)
    labels[disk((20, 30), 10)] = 2
    labels[19:21, 40:42] = 3
    labels[ellipse(60, 30, 4, 20)] = 5
    labels[40:60, 70:74] = labels[56:60, 70:90] = 7
    labels[disk((3, 100), 9, shape=labels.shape)] = 9
    return labels, np.dstack([labels * 10, np.where(labels > 0, 100 - labels, 0)])


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ({}, [2, 3, 5, 7, 9]),
        ({"min_area": 4}, [2, 3, 5, 7, 9]),
        ({"min_area": 5}, [2, 5, 7, 9]),
        ({"max_area": 0.04, "pixel_size": "0.1um"}, [3]),
        ({"min_circularity": 0.7}, [2, 3, 9]),
        ({"min_solidity": 0.8}, [2, 3, 5, 9]),
        ({"max_eccentricity": 0.95}, [2, 3, 7, 9]),
        ({"min_brightness": 50, "brightness_channel": 1}, [5, 7, 9]),
        ({"min_brightness": 96, "brightness_channel": "Channel 2"}, [2, 3]),
        ({"max_brightness": 60}, [2]),
        ({"exclude_border": True, "min_area": 5}, [2, 5, 7]),
    ],
)
def test_filters_leave_the_table_of_what_remains(values, kept):
    labels, pixels = scene()
    result = analysed(labels, pixels, **values)
    assert np.array_equal(labels, scene()[0])
    assert np.array_equal(result.labels, labels * np.isin(labels, kept))
    assert result.left_out == 5 - len(kept)
    assert result.table.equals(ks.measure(result.labels, pixels, values.get("pixel_size")))


def test_leaving_out_everything_keeps_the_columns_and_says_so():
    values = {"grow": "rings", "spot_channel": 1}
    full = analysed(*scene(), **values)
    filtered = analysed(*scene(), min_area=1e6, **values)
    blank = analysed(scene()[0] * 0, scene()[1], **values)
    for empty in (filtered, blank):
        assert empty.table.dtypes.equals(full.table.dtypes)
        assert empty.spots.shape == (0, 2)
        assert not empty.grown.any()
    assert [notice.code for notice in filtered.notices] == ["all-left-out"]
    assert blank.notices == ()


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"min_area": 9, "max_area": 3}, "least area, 9, is above the greatest, 3"),
        ({"spot_channel": "GFP"}, "no channel 'GFP'.*'channel 1', 'channel 2'"),
        ({"min_brightness": 1, "brightness_channel": 0}, "no channel '0'"),
    ],
)
def test_settings_that_cannot_work_are_explained(values, advice):
    with pytest.raises(ks.InputError, match=advice):
        analysed(*scene(), **values)


@pytest.mark.parametrize("distance", [1, 6, 200])
def test_growth_gives_each_pixel_in_reach_to_a_nearest_object(distance, monkeypatch):
    monkeypatch.setattr(growth, "_BAND_PIXELS", 500)
    random = np.random.default_rng(distance)
    labels = random.integers(1, 9, (60, 70)) * (random.random((60, 70)) < 0.01)
    grown = growth.grow(labels, distance)
    distances = np.array([ndimage.distance_transform_edt(labels != each) for each in range(1, 9)])
    nearest = distances.min(axis=0)
    assert np.array_equal(grown > 0, nearest <= distance)
    y, x = np.nonzero(grown)
    assert np.array_equal(distances[grown[y, x] - 1, y, x], nearest[y, x])


def test_a_ring_is_its_cell_without_the_nucleus():
    labels, pixels = scene()
    labels[20, 30] = 4  # enclosed, so it has no ring
    pixels = pixels + np.random.default_rng(0).random(pixels.shape)
    cells = analysed(labels, pixels, grow="cells", pixel_size="2um")
    rings = analysed(labels, pixels, grow="rings", pixel_size="2um")
    assert np.array_equal(rings.grown, cells.grown * (labels == 0))
    expected = ks.measure(cells.grown, pixels, spacing=2)
    for name in ("area_um2", "mean_channel 1", "max_channel 2"):
        assert cells.table[f"cell_{name}"].equals(expected[name])
    assert (rings.table.ring_area_px + rings.table.area_px).equals(cells.table.cell_area_px)
    assert rings.table["ring_mean_channel 1"].isna().tolist() == [0, 0, 1, 0, 0, 0]


def test_a_cell_left_out_keeps_its_place_but_debris_does_not():
    labels, pixels = scene()
    whole = analysed(labels * (labels != 3), pixels, grow="cells", grow_distance=30).grown
    part = analysed(labels, pixels, grow="cells", grow_distance=30, exclude_border=True, min_area=5)
    assert np.array_equal(part.grown, whole * (whole != 9))


def test_nothing_grows_over_missing_pixels():
    labels, pixels = scene()
    pixels = pixels.astype(float)
    pixels[:, :18] = np.nan
    result = analysed(labels, pixels, grow="cells", spot_channel=1)
    assert np.array_equal(result.grown[:, :18], labels[:, :18])
    assert len(result.spots) == 1  # the speck


def with_spots(background, places, height=300):
    points = np.zeros(background.shape)
    points[tuple(np.transpose(places))] = height * 2 * np.pi * 1.4**2
    expected = background + ndimage.gaussian_filter(points, 1.4)
    return np.random.default_rng(0).poisson(expected).astype(np.uint16)


@pytest.mark.parametrize(("grow", "counts"), [("cells", [4, 2]), ("rings", [1, 2])])
def test_spots_are_counted_in_each_nucleus_and_around_it(grow, counts):
    labels = np.zeros((120, 160), np.int32)
    labels[disk((40, 40), 18)] = 4
    labels[disk((40, 110), 18)] = 1000
    places = [(17, 110), (35, 35), (35, 41), (40, 64), (48, 42), (63, 110), (100, 80)]
    pixels = with_spots(20 + 200 * ndimage.gaussian_filter(1.0 * (labels > 0), 1), places)
    result = analysed(labels, pixels, grow=grow, spot_channel="grey")
    assert result.table.spots.tolist() == [3, 0]
    assert result.table[f"{grow[:-1]}_spots"].tolist() == counts
    np.testing.assert_allclose(result.spots[:, ::-1] - 0.5, places[:-1], atol=1)


def spotless_images():
    random = np.random.default_rng(0)
    white = random.normal(size=(288, 288))
    y, x = np.indices(white.shape) % 48 - 24
    return {
        "blank": white * 0,
        "white noise": white,
        "grainy noise": ndimage.gaussian_filter(white, 1),
        "single photons": random.poisson(0.05, white.shape),
        "hot pixels": white + 500 * ((x == 0) & (y == 0)),
        "bright nuclei": random.poisson(10 + 1000 * (np.hypot(x, y) < 15)),
        "domes": white + 200 * np.exp(-(x**2 + y**2) / 128),
        "squares": 1.0 * ((abs(x) < 12) & (abs(y) < 12)),
        "fibres": white + 50 * np.exp(-(y**2) / 4),
        "one row": white[:1] * 0,
    }


@pytest.mark.parametrize("name", spotless_images())
def test_no_spots_are_found_where_there_are_none(name):
    assert len(spots.find_spots(as_image(spotless_images()[name]), 0, size=4, threshold=5)) == 0


@pytest.mark.parametrize("radius", [1.1, 1.5, 2.5, 3.5, 4.5, 12])
@pytest.mark.parametrize("noise", [0, 3])
def test_a_disc_of_the_given_size_counts_once(radius, noise):
    pixels = np.random.default_rng(0).normal(20, noise, (90, 90))
    pixels[disk((40, 50), radius)] = 255
    assert len(spots.find_spots(as_image(pixels), 0, size=max(4, 2 * radius), threshold=5)) == 1


@pytest.mark.parametrize("height", [300, 1000, 3000])
def test_a_saturated_spot_counts_once(height):
    pixels = np.minimum(with_spots(np.full((90, 90), 20), [(40, 50)], height), 255)
    assert len(spots.find_spots(as_image(pixels), 0, size=4, threshold=5)) == 1


def test_spots_depend_on_neither_tiles_nor_gain(monkeypatch):
    places = np.random.default_rng(1).integers(0, 150, (80, 2))
    pixels = with_spots(np.full((150, 150), 50), places)
    image = as_image(pixels)
    whole = spots.find_spots(image, 0, size=4, threshold=5)
    assert len(whole) > 60
    assert len(spots.find_spots(image, 0, size=4, threshold=500)) == 0
    monkeypatch.setattr(spots, "_TILE", 37)
    assert np.array_equal(spots.find_spots(as_image(pixels * 1e-6 + 7), 0, 4, 5), whole)
