from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st
from scenes import codes, discs, halves, quadrants
from scipy.sparse.linalg import spsolve

import kernelscope as ks
from kernelscope.data.image import as_image
from kernelscope.data.strokes import AreaStroke, load_stroke, rasterise
from kernelscope.segmentation.classes import spreading
from kernelscope.segmentation.classes.marks import Marks
from kernelscope.segmentation.pipeline import find_superpixels

FORMATS = Path(__file__).parents[2] / "formats"
PIXELS, TRUTH = quadrants(noise=8)
IDS = np.array([7, 2, 300, 40])


def dabs():
    strokes = np.zeros(TRUTH.shape, int)
    for class_id, (y, x) in zip(IDS, [(8, 9), (8, 60), (40, 9), (40, 60)], strict=True):
        strokes[y : y + 2, x : x + 16] = class_id
    return strokes


def sides(shape=(40, 60)):
    strokes = np.zeros(shape, np.uint8)
    strokes[5:35, 8] = 1
    strokes[5:35, 50] = 2
    return strokes


@pytest.mark.parametrize("settings", [{}, {"metric": "learned"}, {"classify": "pixels"}])
def test_strokes_spread_and_their_ids_are_kept(settings):
    result = ks.segment(PIXELS, strokes=dabs(), **settings)
    assert (result.labels == IDS[TRUTH]).mean() > 0.99 and result.regions == 4


def test_cg_agrees_with_a_direct_solve():
    descriptors = find_superpixels(as_image(PIXELS), count=1400, kind="colour").descriptors
    rows = descriptors.rows()
    parameters = spreading.PARAMETERS["colour"]
    painted = np.zeros((len(rows), 3))
    painted[[5, len(rows) // 2, -5], range(3)] = 1
    points = rows * parameters.weights(descriptors, rows.shape[1])
    inputs = (descriptors, points, painted, parameters)
    exact = spreading.spread(*inputs, solve=lambda a, b, _: spsolve(a.tocsc(), b))
    np.testing.assert_allclose(spreading.spread(*inputs), exact, atol=0.03)


@given(st.integers(0, 999), st.floats(0.01, 1), st.sampled_from(["superpixels", "pixels"]))
def test_painted_pixels_always_keep_their_class(seed, share, classify):
    random = np.random.default_rng(seed)
    strokes = random.integers(1, 4, (20, 30)) * (random.random((20, 30)) < share)
    strokes[0, :2] = 1, 2
    labels = ks.segment(PIXELS[10:30, 30:60], strokes=strokes, classify=classify).labels
    assert (labels == strokes)[strokes > 0].all() and np.isin(labels, strokes[strokes > 0]).all()


def test_uncertainty_lies_where_nothing_was_painted():
    strokes = np.where(np.isin(dabs(), (7, 300)), dabs(), 0)
    doubt = ks.segment(PIXELS, strokes=strokes).uncertainty
    assert doubt[TRUTH % 2 == 1].mean() > doubt[TRUTH % 2 == 0].mean() + 0.05


def test_too_few_or_unfit_strokes_say_what_to_do():
    for strokes, said in (
        (0 * TRUTH, "Nothing is painted"),
        (dabs() == 7, "Only 'Class 1' is painted"),
        (np.ones((6, 9)), "9 × 6 pixels, but the image has 90 × 60"),
        (dabs() / 3, "whole numbers"),
    ):
        with pytest.raises(ks.InputError, match=said):
            ks.segment(PIXELS, strokes=strokes)
    np.testing.assert_array_equal(ks.segment(PIXELS, strokes=0 * TRUTH + 5).labels, 5)


@pytest.mark.parametrize("classify", ["superpixels", "pixels"])
def test_without_matching_saved_classes_use_the_saved_intensity_range(tmp_path, classify):
    classes = ks.segment(halves(1000, 3000, np.uint16), strokes=sides(), classify=classify).classes
    ks.save_classes(classes, tmp_path / "c.npz")
    classes = ks.load_classes(tmp_path / "c.npz")
    for left, right, expected in ((900, 1300, (1, 1)), (2800, 4000, (2, 2)), (3100, 900, (2, 1))):
        other = halves(left, right, np.uint16)
        labels = ks.segment(other, classes=classes, match_brightness=False).labels
        assert (labels == halves(*expected)).mean() > 0.98
    with pytest.raises(ks.InputError, match=r"c.npz.*'grey'.*'red'"):
        ks.segment(PIXELS, classes=classes)


@pytest.mark.parametrize("light", ["times", "plus"])
def test_small_objects_are_counted_here_and_elsewhere(light):
    pixels, _, strokes = discs(0, 640, 40, light=light)
    result = ks.segment(pixels, strokes=strokes)
    assert codes(result.notices) == ["by-pixel"] and result.objects("class 2").max() == 40
    other, truth, _ = discs(1, 640, 40, light=light)
    objects = ks.segment(other, classes=result.classes).objects(2)
    found = objects > 0
    assert objects.max() == 40
    assert (truth & found).sum() > 0.85 * (truth | found).sum()
    assert result.objects(2, min_size=250).max() < 30


def test_dabs_on_a_large_thing_do_not_switch_to_pixels():
    strokes = np.zeros((200, 300), int)
    strokes[[20, 150], 40] = 1
    strokes[[30, 120], 250] = 2
    assert not ks.segment(halves(60, 180, shape=(200, 300)), strokes=strokes).notices


def test_left_out_pixels_stay_zero():
    pixels = halves(0.0, 1.0, float)
    pixels[:, 28:32] = pixels[10, 8] = np.nan
    for classify in ("superpixels", "pixels"):
        labels = ks.segment(pixels, strokes=sides(), classify=classify).labels
        np.testing.assert_array_equal(labels, np.where(np.isnan(pixels), 0, halves(1, 2)))


def test_strokes_as_data():
    mask = np.random.default_rng(0).random((20, 30)) < 0.3
    line = {"class": 0, "size": 1, "points": [[-5, 3.5], [99, 3.5]]}
    mask_less_row = mask & (np.arange(20) != 3)[:, None]
    np.testing.assert_array_equal(
        rasterise([AreaStroke.from_mask(9, mask), load_stroke(line)], mask.shape), 9 * mask_less_row
    )


@pytest.mark.parametrize("kind", ["superpixels", "pixels"])
def test_version_1_opens(kind):
    result = ks.segment(PIXELS[::-1], classes=ks.load_classes(FORMATS / f"classes-{kind}-v1.npz"))
    assert (result.labels == IDS[TRUTH[::-1]]).mean() > 0.98


def test_marks_counted_by_runs_match_a_count_of_every_pixel():
    random = np.random.default_rng(0)
    image = as_image(random.integers(256, size=(400, 400, 3), dtype=np.uint8))
    strokes = (
        random.choice(np.array([0, 2, 7], np.uint16), size=(40, 40)).repeat(10, 0).repeat(10, 1)
    )
    owners = np.arange(1, 65).reshape(8, 8).repeat(50, 0).repeat(50, 1)
    marks = Marks.of(image, strokes)
    counts = np.array([[(strokes[owners == k] == c).sum() for c in (7, 2)] for k in range(1, 65)])
    shares = marks.shares(SimpleNamespace(ids=owners, areas=np.full(64, 2500)), [7, 2])
    np.testing.assert_allclose(shares, counts / counts.sum(1, keepdims=True))
    assert marks.painted_ids == [2, 7]
    # Saved classes hold this digest, so its bytes never change.
    parts = np.flatnonzero(strokes), strokes[strokes > 0], image.pixels[strokes > 0]
    assert marks.digest(image) == xxhash.xxh3_64_hexdigest(b"".join(map(np.ndarray.tobytes, parts)))
