import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import gaussian
from scenes import agreement, codes, halves, quadrants

import kernelscope as ks
from kernelscope.core.progress import Watcher
from kernelscope.features.colour import pixel_points
from kernelscope_resources import SAMPLES


@pytest.fixture(scope="module")
def coffee():
    return ks.segment(ks.read_image(SAMPLES["Coffee"]))


def test_noisy_quadrants_are_found_without_a_count():
    pixels, truth = quadrants((150, 200), noise=10)
    result = ks.segment(pixels)
    assert result.regions == 4
    assert agreement(result.labels, truth) > 0.995


def test_each_coin_is_a_region():
    assert ks.segment(ks.read_image(SAMPLES["Coins"])).regions == 25


def test_cuts_are_nested_and_keep_their_ids(coffee):
    for count in (1, 2, 7, 40, 300):
        coarse, fine = coffee.cut(count), coffee.cut(count + 1)
        assert np.unique(coarse).tolist() == list(range(1, count + 1))
        changed = coarse != fine
        assert np.unique(fine[changed]).tolist() == [count + 1]
        assert len(np.unique(coarse[changed])) == 1


def test_a_run_is_repeatable_and_a_count_is_only_a_cut(coffee):
    again = ks.segment(ks.read_image(SAMPLES["Coffee"]), regions=5)
    np.testing.assert_array_equal(again.labels, coffee.cut(5))


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (2, 2), (50, 70), (1, 300_000)])
@pytest.mark.parametrize("value", [np.uint8(0), np.uint16(1000), np.float32(-3.5)])
def test_one_flat_colour_is_one_region(shape, value):
    np.testing.assert_array_equal(ks.segment(np.full(shape, value)).labels, np.ones(shape))


@pytest.mark.parametrize("shape", [(1, 5000), (8, 8), (20, 30), (64, 64), (333, 777), (901, 1503)])
@pytest.mark.parametrize("levels", [(1000, 3000), ((900, 0, 0), (0, 0, 900))])
def test_two_halves_are_two_regions_at_any_size(shape, levels):
    result = ks.segment(halves(*levels, np.uint16, shape))
    assert result.regions == 2
    assert agreement(result.labels, halves(0, 1, shape=shape)) == 1


@pytest.mark.parametrize("shape", [(1, 5000), (300, 400)])
def test_noise_gives_a_sensible_few(shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert ks.segment(pixels).regions <= 10


def test_faint_halves_are_found():
    assert agreement(ks.segment(halves(100, 112)).labels, halves(0, 1)) == 1


def test_borders_of_a_large_image_are_refined_at_full_size():
    y, x = np.ogrid[:2000, :3000]
    disc = np.hypot(x - 1400, y - 950) < 613
    result = ks.segment(np.where(disc[..., None], (220, 180, 40), (30, 60, 120)).astype(np.uint8))
    assert result.regions == 2
    # Plain upscaling would misplace about 5,000 pixels.
    assert np.count_nonzero((result.labels == 2) != disc) < 300


def test_no_piece_of_the_graph_is_split_before_the_pieces_are_parted():
    pixels = np.zeros((120, 180, 3), np.uint8)
    pixels[:, 90:] = 50  # a strong edge inside the large piece
    truth = np.zeros((120, 180), int)
    for piece, colour, x in ((1, (255, 0, 0), 10), (1, (255, 0, 0), 40), (2, (0, 255, 0), 150)):
        pixels[10:20, x : x + 10] = colour
        truth[10:20, x : x + 10] = piece
    assert agreement(ks.segment(pixels, regions=3).labels, truth) == 1


def test_no_island_is_split_before_the_islands_are_parted():
    pixels = np.dstack([quadrants()[0], np.full((60, 90), 255, np.uint8)])
    pixels[:, 70:74, 3] = 0
    truth = np.digitize(np.indices((60, 90))[1], [70, 74])
    assert agreement(ks.segment(pixels, regions=2).labels, truth) == 1


@pytest.mark.parametrize("shape", [(60, 90), (700, 900)])
def test_hidden_colours_never_matter(shape):
    random = np.random.default_rng(0)
    results = []
    hidden = np.hypot(*np.indices(shape)) < shape[0] * 0.7
    for _ in range(2):
        pixels = np.dstack([quadrants(shape, noise=5)[0], np.full(shape, 255, np.uint8)])
        pixels[hidden] = random.integers(256, size=(hidden.sum(), 4)) * (1, 1, 1, 0)
        results.append(ks.segment(pixels, regions=9).labels)
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(results[0] == 0, hidden)


def test_scattered_nan_pixels_are_counted_and_the_rest_is_segmented():
    pixels = halves(0.2, 0.7, np.float32)
    missing = np.random.default_rng(0).random(pixels.shape) < 0.2
    pixels[missing] = np.resize([np.nan, np.inf, -np.inf], missing.sum())
    result = ks.segment(pixels)
    assert agreement(result.labels, np.where(missing, 2, halves(0, 1))) > 0.99
    assert str(missing.sum()) in result.notices[0].text


@pytest.mark.parametrize("channels", [2, 4, 5, 12])
def test_any_channel_can_carry_the_edge(channels):
    pixels = np.full((40, 60, channels), 500, np.uint16)
    pixels[..., -1] = halves(100, 900, np.uint16)
    assert agreement(ks.segment(pixels).labels, halves(0, 1)) == 1


@given(seed=st.integers(0, 10**6), height=st.integers(6, 24), width=st.integers(1, 24))
def test_ids_run_from_one_without_gaps(seed, height, width):
    random = np.random.default_rng(seed)
    pixels = random.random((height, width, random.integers(1, 8)))
    pixels[1:][random.random((height - 1, width)) < random.random()] = np.nan
    result = ks.segment(pixels, regions=int(random.integers(1, 30)))
    valid = np.isfinite(pixels).all(2)
    assert set(result.labels[valid]) == set(range(1, result.regions + 1))
    assert not result.labels[~valid].any()


def test_more_regions_than_pixels_are_lowered_with_a_notice():
    result = ks.segment(np.eye(2), regions=9)
    assert (result.regions, codes(result.notices)) == (4, ["regions-lowered"])


def test_thousands_of_regions():
    assert ks.segment(quadrants((200, 300), noise=9)[0], regions=2000).labels.max() == 2000


def test_stages_and_residuals_are_reported():
    with Watcher() as watcher:
        result = ks.segment(quadrants(noise=5)[0], eigenvectors=6)
    assert list(watcher.timings) == list(result.timings)
    (solve,) = (stage for stage in watcher.stages if stage.curves)
    assert len(solve.curves) == 6
    assert all(curve[-1][1] <= solve.tolerance < curve[0][1] for curve in solve.curves.values())
    assert all(a.ended <= b.started for a, b in itertools.pairwise(watcher.stages))


@pytest.mark.parametrize(
    ("pixels", "options", "words"),
    [
        (np.zeros(5), {}, "shape"),
        ("photo.jpg", {}, "read_image"),
        (np.zeros((3, 40, 60)), {}, "channels must come last"),
        (np.zeros((0, 4)), {}, "no pixels"),
        (np.full((4, 4), np.nan), {}, "Every pixel"),
        (np.eye(4), {"regions": 0}, "regions must be"),
        (np.eye(4), {"colour_width": float("nan")}, "colour_width must be"),
    ],
)
def test_bad_input_names_its_cause(pixels, options, words):
    with pytest.raises(ks.InputError, match=words):
        ks.segment(pixels, **options)


@pytest.mark.parametrize("method", ["auto", "separable", "ifgt", "dual-tree", "nystrom", "direct"])
def test_the_pixel_graph_matches_a_dense_solve(method):
    pixels, truth = quadrants((30, 40), noise=6)
    points = pixel_points(pixels, np.ones((30, 40), bool), True, 15, 0.15)
    w = gaussian(points, points, 1)
    degrees = w.sum(1) + 0.1 * w.sum(1).mean()
    expected = np.linalg.eigvalsh(w / np.sqrt(np.outer(degrees, degrees)))[:-17:-1]
    result = ks.segment(pixels, 4, graph="pixels", method=method)
    np.testing.assert_allclose(result.eigenvalues, expected, atol=1e-4)
    assert agreement(result.labels, truth) > 0.99


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (20, 30)])
def test_the_pixel_graph_of_a_flat_image(shape):
    assert ks.segment(np.zeros(shape), graph="pixels", method="separable").regions == 1
