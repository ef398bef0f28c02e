import numpy as np
import pytest
from scipy import ndimage

import kernelscope as ks
from kernelscope.core.progress import Watcher
from kernelscope.segmentation.matte import alpha as solving
from kernelscope.segmentation.matte.band import band_around
from kernelscope.segmentation.matte.laplacian import matting_laplacian

RED = np.array([220, 40, 30])


def blurred_disc(side=64):
    """Red over a noisy green, and its true alpha."""
    y, x = np.ogrid[:side, :side]
    alpha = np.clip(0.5 + (side / 4 - np.hypot(y - side / 2, x - side / 2)) / 5, 0, 1)
    back = np.random.default_rng(0).normal((30, 160, 90), 3, (side, side, 3))
    return (back + alpha[..., None] * (RED - back)).round().astype(np.uint8), alpha


def dense_laplacian(rgb, epsilon):
    """The published formula, window by window."""
    height, width = rgb.shape[:2]
    numbers = np.arange(height * width).reshape(height, width)
    matrix = np.zeros((numbers.size, numbers.size))
    for y, x in np.ndindex(height - 2, width - 2):
        window = numbers[y : y + 3, x : x + 3].ravel()
        colours = rgb.reshape(-1, 3)[window] / 255
        colours -= colours.mean(axis=0)
        inverse = np.linalg.inv(colours.T @ colours / 9 + epsilon / 9 * np.eye(3))
        matrix[np.ix_(window, window)] += np.eye(9) - (1 + colours @ inverse @ colours.T) / 9
    return matrix


@pytest.mark.parametrize("seed", range(4))
def test_the_laplacian_is_the_published_one_and_its_preconditioner_is_definite(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(3, 12, size=2)
    rgb = random.integers(256, size=(*shape, 3), dtype=np.uint8)
    mask, unknown = random.random((2, *shape)) < 0.7
    ours = matting_laplacian(rgb, mask, unknown, epsilon=1e-5)
    rows = dense_laplacian(rgb, 1e-5)[unknown.ravel()]
    units = np.eye(unknown.sum())
    matrix = [ours.operator() @ unit for unit in units]
    np.testing.assert_allclose(matrix, rows[:, unknown.ravel()], atol=1e-9)
    np.testing.assert_allclose(ours.right_side, -rows @ (mask & ~unknown).ravel(), atol=1e-9)
    inverse = np.array([ours.preconditioner() @ unit for unit in units])
    np.testing.assert_allclose(inverse, inverse.T, atol=1e-9)
    assert np.linalg.eigvalsh(inverse).min() > 0


def test_alpha_is_the_direct_solution_in_few_reported_steps():
    rgb, truth = blurred_disc(side=28)
    mask = truth > 0.5
    with Watcher() as watcher:
        alpha = ks.cut_out(rgb, mask, matte_width=4)[..., 3]
    band = band_around(mask, 4).ravel()
    rows = dense_laplacian(rgb, 1e-7)[band]
    direct = np.linalg.solve(rows[:, band], -rows @ (mask.ravel() & ~band))
    np.testing.assert_allclose(alpha.ravel()[band], 255 * direct.clip(0, 1), atol=1)
    (stage,) = [stage for stage in watcher.stages if stage.curves]
    residuals = stage.curves["measured residual"]
    assert residuals[-1][1] <= stage.tolerance and len(residuals) < 25


def test_a_misplaced_border_gives_the_true_alpha_and_no_fringe():
    rgb, truth = blurred_disc()
    rgba = ks.cut_out(rgb, np.roll(truth > 0.5, 2, axis=1), matte_width=6)
    assert np.abs(rgba[..., 3] / 255 - truth).max() < 0.06
    assert np.abs(rgba[truth > 0.2, :3] - RED).max() < 12
    assert not rgba[rgba[..., 3] == 0].any()


def test_pieces_join_without_a_seam(monkeypatch):
    rgb, truth = blurred_disc()
    whole = ks.cut_out(rgb, truth > 0.5, matte_width=4)
    monkeypatch.setattr(solving, "_MOST_UNKNOWN", 200)
    with Watcher() as watcher:
        pieced = ks.cut_out(rgb, truth > 0.5, matte_width=4)
    assert sum(stage.name == "Matte" for stage in watcher.stages) > 3
    np.testing.assert_allclose(pieced[..., 3], whole[..., 3], atol=1)


def test_thin_parts_and_gaps_outlast_a_wide_band():
    mask = np.zeros((40, 40), bool)
    mask[5:35, 20] = mask[8, 4] = True
    image = np.where(mask, 200, 20).astype(np.uint8)
    for kept in (mask, ~mask):
        alpha = ks.cut_out(image, kept, matte_width=30)[..., 3]
        np.testing.assert_allclose(alpha, 255 * kept, atol=1)


def test_cropping_keeps_all_that_shows():
    rgb, truth = blurred_disc()
    whole = ks.cut_out(rgb, truth > 0.5)
    (box,) = ndimage.find_objects((whole[..., 3] > 0).astype(int))
    np.testing.assert_array_equal(ks.cut_out(rgb, truth > 0.5, crop_matte=True), whole[box])


def test_transparent_pixels_stay_clear():
    rgb, truth = blurred_disc()
    rgba = np.dstack([rgb, np.full(truth.shape, 255, np.uint8)])
    rgba[30:34, :, 3] = 0
    assert not ks.cut_out(rgba, truth > 0.5)[30:34].any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (9, 1), (3, 3), (9, 9)])
def test_tiny_images_and_masks_of_all_or_nothing(shape):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert not ks.cut_out(image, image < 0, crop_matte=True).any()
    assert (ks.cut_out(image, image >= 0)[..., 3] == 255).all()
    assert ks.cut_out(image, image > 127).shape == (*shape, 4)


def test_unusable_masks_and_widths_are_refused():
    image = np.zeros((8, 8))
    with pytest.raises(ks.InputError, match="shape"):
        ks.cut_out(image, np.ones((8, 9), bool))
    with pytest.raises(ks.InputError, match="True or False"):
        ks.cut_out(image, np.ones((8, 8), int))
    with pytest.raises(ks.InputError, match="100"):
        ks.cut_out(image, image > 0, matte_width=0)
