from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import nuclei_grid
from scipy import ndimage

import kernelscope as ks
from kernelscope.data.image import as_image
from kernelscope.data.tiles import tiles_of
from kernelscope.segmentation.objects import finding, network
from kernelscope.segmentation.objects.assembly import Assembly, candidates
from kernelscope.segmentation.objects.fields import fields_of
from kernelscope.segmentation.objects.learning.scoring import Tally, matches
from kernelscope.segmentation.objects.mosaic import Mosaic
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope_resources import SAMPLES

PIXELS, TRUTH = nuclei_grid()
RANDOM = np.random.default_rng(0)


def detect(pixels, **settings):
    return finding.detect(as_image(pixels), None, FindingSettings(**settings))


def tally(labels, truth=TRUTH):
    return matches(labels, truth).tally()


def test_the_network_is_small():
    assert network.WEIGHTS.stat().st_size < 3_000_000


def test_a_match_needs_over_half_of_the_union():
    truth = np.array([[1, 1, 1, 1, 0, 2, 2, 0, 3, 3]])
    found = np.array([[4, 4, 4, 0, 0, 5, 0, 6, 0, 0]])
    assert tally(found, truth) == Tally(matched=1, found=3, true=3)
    assert matches(found, truth, np.arange(10)[None] < 4).tally() == Tally(1, 1, 1)


@pytest.mark.parametrize("splitter", ["vectors", "depth"])
def test_true_fields_give_back_touching_objects(splitter):
    y, x = np.indices((60, 90))
    distances = [np.hypot(y - 30, x - centre) for centre in (20, 38, 56)]
    labels = ((np.argmin(distances, 0) + 1) * (np.min(distances, 0) < 11)).astype(np.int32)
    found = candidates(fields_of(labels), Assembly(splitter))
    assert tally(found.labels, labels) == Tally(3, 3, 3) and found.doubts.max() < 0.05


def test_vectors_lead_around_a_bend():
    bent = np.zeros((60, 60), np.int32)
    cv2.ellipse(bent, (30, 30), (20, 20), 0, 30, 330, 1, thickness=7)
    np.testing.assert_array_equal(candidates(fields_of(bent), Assembly()).labels, bent)


@pytest.mark.parametrize("zoom", [0.35, 1, 5])
def test_the_size_is_estimated(zoom):
    found = detect(cv2.resize(PIXELS, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
    assert found.labels.max() == 12
    assert found.diameter == pytest.approx(22 * zoom, rel=0.15)


@pytest.mark.parametrize(
    "pixels",
    [
        PIXELS // 3,
        255 - PIXELS,
        PIXELS.astype(np.uint16) + 30_000,
        PIXELS * 1e-9 - 1,
        np.dstack([0 * PIXELS, 0 * PIXELS, PIXELS]),
        np.dstack([RANDOM.poisson(900, PIXELS.shape), PIXELS]),
    ],
)
def test_exposure_polarity_and_channel_do_not_matter(pixels):
    assert tally(detect(pixels).labels) == Tally(12, 12, 12)


def test_a_real_micrograph_gives_the_same_nuclei_when_it_is_turned():
    pixels = ks.read_image(SAMPLES["Nuclei"]).pixels
    labels = detect(pixels).labels
    assert labels.max() > 15
    assert tally(np.rot90(detect(np.rot90(pixels)).labels, -1), labels).f1 > 0.85


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((90, 90), np.uint8),
        np.full((90, 90, 3), 255, np.uint8),
        np.ones((1, 1)),
        np.ones((1, 300)),
        RANDOM.normal(size=(200, 200)),
        RANDOM.poisson(0.3, (200, 200)).astype(np.uint16),
        RANDOM.integers(256, size=(200, 200, 3), dtype=np.uint8),
        ndimage.gaussian_filter(RANDOM.normal(size=(200, 200)), 1),
        np.linspace(0, 50, 200) + RANDOM.normal(size=(200, 200)),
    ],
)
def test_a_blank_or_noisy_field_has_no_objects(pixels):
    assert not detect(pixels).labels.any()


def test_pixels_that_are_left_out_hold_no_object():
    pixels = PIXELS.astype(float)
    pixels[:, :40] = np.nan
    labels = detect(pixels).labels
    assert labels.max() == 9 and not labels[:, :40].any()


def test_a_channel_is_chosen_by_its_name():
    image = as_image(np.dstack([PIXELS, nuclei_grid(count=3)[0]]))
    image = replace(image, channel_names=("GFP", "Hoechst 33342"))
    assert detect(image).channel == "Hoechst 33342" and detect(image).labels.max() == 3
    assert detect(image, channel="gfp").labels.max() == detect(image, channel=1).labels.max() == 12
    with pytest.raises(ks.InputError, match=r"no channel 'RFP'\. Choose from: GFP, Hoechst"):
        detect(image, channel="RFP")


def test_tiles_lose_and_double_nothing(monkeypatch):
    monkeypatch.setattr(finding, "_TILE_SIDE", 70)
    found = detect(PIXELS)
    assert tally(found.labels) == Tally(12, 12, 12) and len(found.doubts) == 13


def test_an_object_through_many_tiles_is_one():
    truth = np.zeros((100, 100), np.int32)
    cv2.circle(truth, (50, 50), 40, 1, thickness=5)
    truth[45:55, 45:55] = 2
    mosaic = Mosaic(truth.shape)
    for tile in tiles_of(truth.shape, side=25, margin=12):
        labels, count = ndimage.label(truth[tile.area.window])
        mosaic.add(tile, labels, np.zeros(count + 1, np.float32))
    np.testing.assert_array_equal(mosaic.finished()[0], truth)


def test_doubt_points_at_what_is_odd():
    odd = PIXELS.copy()
    cv2.line(odd, (85, 88), (150, 112), 140, thickness=14)
    found = detect(odd)
    assert found.doubt > 1.5 * detect(PIXELS).doubt
    assert found.suggestions[0].x1 > 100 and found.suggestions[0].y1 > 90


def test_a_click_outlines_a_faint_object_and_never_fails():
    pixels = nuclei_grid(count=11)[0] + 6 * (TRUTH == 12)
    image = as_image(pixels)
    patch = finding.object_at(image, None, FindingSettings(), diameter=22, x=141, y=99)
    clicked = np.zeros(TRUTH.shape, int)
    clicked[patch.area.window] = patch.mask
    assert tally(clicked).matched == 1
    assert finding.object_at(image, None, FindingSettings(), 22, x=0, y=0).pixel_count
    assert finding.object_at(image, None, FindingSettings(), 22, x=-1, y=0) is None
