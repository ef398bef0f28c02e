import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation
from scipy.special import elliprg
from skimage.measure import regionprops
from skimage.segmentation import expand_labels

import kernelscope as ks
from kernelscope.data.axes import Spacing
from kernelscope.data.volume import Volume
from kernelscope.measurement.analysis import analyse
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.measurement.units import spacing_of, time_step_of

SPACING = (1.5, 0.5, 0.5)


def ellipsoid(radii, spacing, seed):
    rng = np.random.default_rng(seed)
    reach = max(radii) + 2
    axes = [np.arange(-reach, reach, step) + rng.uniform(0, step) for step in spacing]
    points = (
        np.stack(np.meshgrid(*axes, indexing="ij"), -1) @ Rotation.random(None, rng).as_matrix()
    )
    return (np.square(points / radii).sum(-1) <= 1).astype(np.int32)


@pytest.fixture
def labels():
    labels = np.zeros((8, 30, 40), np.int32)
    labels[1:4, 2:12, 3:9] = 2
    labels[4:7, 12:20, 9:19] = 5  # meets the first at one corner
    labels[5, 14:18, 12:19] = 0
    labels[7, 29, 39] = 9
    return labels


def analysed(labels, voxels=None, filters=None, growth=None):
    voxels = labels if voxels is None else voxels
    volume = Volume(voxels[..., None], ("grey",), spacing=Spacing(1500, 500, 500, "nm"))
    filtering = FilterSettings(**filters or {})
    return analyse(labels, volume, MeasureSettings(), filtering, GrowthSettings(**growth or {}))


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (1.0, 0.4, 0.4), (2.0, 0.5, 0.3)])
@pytest.mark.parametrize("radii", [(8, 8, 8), (10, 7, 5)])
def test_an_ellipsoid_has_the_volume_and_surface_of_its_formulas(radii, spacing):
    (row,) = ks.measure(ellipsoid(radii, spacing, seed=1), spacing=spacing).itertuples()
    volume = 4 / 3 * np.pi * np.prod(radii)
    surface = 3 * volume * elliprg(*np.power(radii, -2.0))
    assert row.volume_um3 == pytest.approx(volume, rel=0.02)
    assert row.surface_um2 == pytest.approx(surface, rel=0.03)
    assert row.sphericity == pytest.approx(np.cbrt(36 * np.pi * volume**2) / surface, abs=0.02)
    assert row.solidity > 0.85


def test_measures_agree_with_scikit_image(labels):
    voxels = np.random.default_rng(0).normal(100, 10, labels.shape)
    table = ks.measure(labels, voxels, spacing=SPACING)
    regions = regionprops(labels, voxels, spacing=SPACING)
    for row, region in zip(table.itertuples(), regions, strict=True):
        assert (row.object, row.volume_um3) == (region.label, region.area)
        assert (row.z0, row.y0, row.x0, row.z1, row.y1, row.x1) == region.bbox
        assert (np.array([row.z, row.y, row.x]) - 0.5) * SPACING == pytest.approx(region.centroid)
        assert row.major_axis_um == pytest.approx(region.axis_major_length)
        assert row.minor_axis_um == pytest.approx(region.axis_minor_length)
        assert row.mean_grey == pytest.approx(region.intensity_mean)
        assert row.max_grey == region.intensity_max
    assert table["neighbours"].tolist() == [1, 1, 0]
    assert table["touches_border"].tolist() == [False, False, True]


def test_an_empty_volume_has_the_columns_and_no_rows(labels):
    table = ks.measure(labels * 0)
    assert table.empty
    assert {"volume_px", "surface_px2", "sphericity"} <= set(table)


def test_limits_on_area_are_on_volume(labels):
    analysis = analysed(labels, filters={"min_area": 70.0})
    assert analysis.table[["object", "neighbours"]].to_numpy().tolist() == [[5, 0]]
    assert np.array_equal(analysis.labels, labels * (labels == 5))
    assert (analysis.z_step, analysis.left_out) == (pytest.approx(1.5), 2)


def test_cells_grow_as_far_in_depth_as_sideways(labels):
    analysis = analysed(labels, growth={"grow": "cells", "grow_distance": 4})
    expected = expand_labels(labels, 2.0, spacing=SPACING)
    assert np.array_equal(analysis.grown, expected)
    assert analysis.table["cell_volume_px"].tolist() == [(expected == i).sum() for i in (2, 5, 9)]


def test_a_spot_in_several_planes_counts_once():
    points = np.zeros((9, 48, 48))
    points[2, 12, 12] = points[6, 12, 12] = points[4, 30, 34] = 4000
    voxels = np.random.default_rng(0).normal(gaussian_filter(points, (0.6, 1.4, 1.4)), 2)
    analysis = analysed(np.ones(points.shape, np.int32), voxels, growth={"spot_channel": 1})
    assert analysis.spots.tolist() == [[12.5, 12.5, 2.5], [34.5, 30.5, 4.5], [12.5, 12.5, 6.5]]
    assert analysis.table["spots"].tolist() == [3]


def test_missing_spacing_is_said_and_can_be_typed():
    stated = Spacing(None, 0.5, 0.5, "µm")
    _, (notice,) = spacing_of(stated, MeasureSettings())
    assert "--z-step" in notice.text
    assert "--pixel-size" not in notice.text
    assert spacing_of(stated, MeasureSettings(z_step="2 um")) == (stated._replace(z=2), [])
    assert time_step_of(4.0, "2,5 min") == 150
    with pytest.raises(ks.InputError, match="such as 30s"):
        MeasureSettings(time_step="30")
