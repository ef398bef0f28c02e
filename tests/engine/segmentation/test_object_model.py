from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import nuclei_grid

import kernelscope as ks
from kernelscope.core.progress import Watcher
from kernelscope.data.image import as_image
from kernelscope.segmentation.objects import corrections
from kernelscope.segmentation.objects.learning.scoring import matches
from kernelscope.segmentation.objects.settings import CorrectionSettings

FORMATS = Path(__file__).parents[2] / "formats"


def rough_rods(seed):
    """Objects that differ from the background by their grain alone, among bright discs."""
    random = np.random.default_rng(seed)
    labels = np.zeros((120, 160), np.uint8)
    pixels = np.full(labels.shape, 100.0)
    for index, place in enumerate(random.permutation(12)):
        centre = (int(place % 4 * 40 + 20), int(place // 4 * 40 + 20))
        if index < 9:
            cv2.ellipse(labels, (centre, (14, 32), random.uniform(0, 180)), index + 1, -1)
        else:
            cv2.circle(pixels, centre, 10, 220, -1)
    return random.normal(pixels, np.where(labels, 25, 3)).clip(0, 255).astype(np.uint8), labels


def f1(model, pixels, truth):
    return matches(ks.find_objects(pixels, model).labels, truth).tally().f1


@pytest.fixture(scope="module")
def taught():
    with Watcher() as watcher:
        model = ks.ObjectModel().fit(*zip(*map(rough_rods, range(3)), strict=True))
    return model, watcher.stages


def test_three_examples_teach_a_new_look(taught):
    model, stages = taught
    assert f1(None, *rough_rods(9)) < 0.3 and f1(model, *rough_rods(9)) > 0.9
    assert model.held_out_.objects == 27 and model.held_out_.f1 > 0.9 > model.held_out_.f1_untrained
    (solve,) = (stage for stage in stages if stage.name == "Posterior mean")
    assert solve.curves["true residual"][-1][1] <= solve.tolerance


def test_a_model_stands_a_change_of_exposure_and_invents_nothing(taught):
    pixels, truth = rough_rods(9)
    assert min(f1(taught[0], pixels // 3, truth), f1(taught[0], pixels * 40.0, truth)) > 0.9
    for blank in (0 * pixels, np.random.default_rng(0).normal(100, 3, pixels.shape)):
        assert ks.find_objects(blank, taught[0]).count == 0


def test_the_held_out_score_is_low_for_outlines_that_mean_nothing():
    images = [rough_rods(seed)[0] for seed in range(3)]
    masks = [np.roll(rough_rods(seed + 3)[1], (20, 20), axis=(0, 1)) for seed in range(3)]
    masks = [mask * (mask <= 2) for mask in masks]
    assert ks.ObjectModel().fit(images, masks).held_out_.f1 < 0.5


def test_examples_that_the_network_gets_right_change_nothing():
    pixels, truth = nuclei_grid()
    model = ks.ObjectModel().fit([pixels], [truth > 0])
    other = nuclei_grid(seed=1)[0]
    np.testing.assert_array_equal(
        ks.find_objects(other, model).labels, ks.find_objects(other).labels
    )


def test_deletions_alone_teach_what_is_no_object():
    def with_debris(seed):
        pixels, labels = nuclei_grid(seed=seed)
        is_debris = (labels % 3 == seed % 3) & (labels > 0)
        return pixels + np.uint8(80) * is_debris, labels * ~is_debris

    examples = []
    for seed in range(3):
        pixels, truth = with_debris(seed)
        labels = ks.find_objects(pixels).labels
        places = [(x, y) for x in range(20, 160, 40) for y in range(20, 120, 40) if not truth[y, x]]
        made = tuple(corrections.delete(labels, [place]) for place in places)
        labels = corrections.corrected(labels, made)
        settings = CorrectionSettings(corrections=made)
        examples.append(corrections.example_of(as_image(pixels), labels, settings))
    assert f1(ks.ObjectModel().fit_examples(examples), *with_debris(4)) == 1


def test_deep_features_learn_and_are_saved(weights, tmp_path):
    model = ks.ObjectModel("deep").fit(*zip(*map(rough_rods, range(2)), strict=True))
    ks.save_model(model, tmp_path / "m.npz")
    loaded = ks.load_model(tmp_path / "m.npz")
    assert loaded.lesson_.deep_weights is not None and f1(loaded, *rough_rods(9)) > 0.9


def test_a_saved_model_finds_the_same(taught, tmp_path):
    ks.save_model(taught[0], tmp_path / "m.npz")
    loaded = ks.load_model(tmp_path / "m.npz")
    pixels = rough_rods(9)[0]
    np.testing.assert_array_equal(
        ks.find_objects(pixels, loaded).labels, ks.find_objects(pixels, taught[0]).labels
    )
    assert loaded.held_out_ == taught[0].held_out_


def test_version_1_opens():
    assert f1(ks.load_model(FORMATS / "objects-v1.npz"), *rough_rods(9)) > 0.9


def test_channels_are_matched_by_name_or_refused():
    def named(pixels, *names):
        return replace(as_image(pixels), channel_names=names)

    pixels, truth = nuclei_grid()
    pair = np.dstack([0 * pixels, pixels])
    model = ks.ObjectModel().fit([named(pair, "GFP", "DAPI")], [truth])
    assert f1(model, named(pair[..., ::-1], "DAPI", "GFP"), truth) == f1(model, pair, truth) == 1
    with pytest.raises(ks.InputError, match="channels RFP, DAPI, but the model has GFP, DAPI"):
        ks.find_objects(named(pair, "RFP", "DAPI"), model)


PIXELS, TRUTH = nuclei_grid()


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        ([PIXELS], [TRUTH[:50]], "mask of image 1 has the shape"),
        ([PIXELS], [0 * TRUTH], "No example has an outlined object"),
        ([], [], "No example"),
        ([PIXELS], [TRUTH, TRUTH], "one for each"),
        ([PIXELS], [TRUTH / 7], "whole numbers"),
        (PIXELS, TRUTH, "Give lists"),
        ([PIXELS, np.dstack([PIXELS, TRUTH])], [TRUTH, TRUTH], "image 2 has the channels"),
    ],
)
def test_bad_examples_are_named(images, masks, message):
    with pytest.raises(ks.InputError, match=message):
        ks.ObjectModel().fit(images, masks)
