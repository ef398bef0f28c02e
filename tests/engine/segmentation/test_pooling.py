"""Painted classes on further images: pooled strokes, other exposures, and touching objects."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scenes import codes, discs, halves, quadrants, two_stains
from scipy import ndimage

import kernelscope as ks
from kernelscope.core.progress import Watcher
from kernelscope.segmentation.objects.components import split_objects

FORMATS = Path(__file__).parents[2] / "formats"
KINDS = ["superpixels", "pixels"]


def count(pixels, classes):
    return ks.segment(pixels, classes=classes).objects(2).max()


def spots(seed, number):
    """Evenly lit, on a dim ground; and strokes."""
    _, truth, strokes = discs(seed, 200, number, radii=(8, 11))
    noise = np.random.default_rng(seed).normal(0, 30, truth.shape)
    return 300 + 1000 * ndimage.gaussian_filter(truth * 1.0, 1) + noise, strokes


@pytest.mark.parametrize("classify", KINDS)
def test_strokes_on_a_second_image_teach_the_classes(classify, tmp_path):
    (first, first_strokes), (second, second_strokes) = two_stains()
    alone = ks.segment(first, strokes=first_strokes, classify=classify)
    assert count(second, alone.classes) == 4
    ks.save_classes(alone.classes, tmp_path / "c.npz")
    taught = ks.segment(second, strokes=second_strokes, classes=ks.load_classes(tmp_path / "c.npz"))
    assert taught.objects(2).max() == count(second[::-1], taught.classes) == 8
    assert count(first, taught.classes) == 4

    # Strokes that were learned already change nothing.
    again = ks.segment(second, strokes=second_strokes, classes=taught.classes)
    np.testing.assert_array_equal(again.uncertainty, taught.uncertainty)
    again = ks.segment(first, strokes=first_strokes, classes=alone.classes)
    np.testing.assert_array_equal(again.labels, alone.labels)


@pytest.mark.parametrize("classify", KINDS)
def test_a_class_may_first_be_painted_on_a_later_image(classify):
    (first, first_strokes), (second, second_strokes) = two_stains()
    classes = ks.segment(first, strokes=first_strokes, classify=classify).classes
    classes = ks.segment(second, strokes=second_strokes // 2 * 9, classes=classes).classes
    result = ks.segment(second[::-1], classes=classes)
    assert result.objects(2).max() == result.objects(9).max() == 4


@pytest.mark.parametrize("classify", KINDS)
def test_another_exposure_gives_the_same_objects_and_a_blank_image_none(classify):
    pixels, strokes = spots(0, 12)
    classes = ks.segment(pixels, strokes=strokes, classify=classify).classes
    for other, number in ((spots(1, 1)[0], 1), (spots(2, 20)[0], 20)):
        assert count(other / 5, classes) == count(3 * other + 2000, classes) == number
    noise = np.random.default_rng(0).normal(size=pixels.shape)
    vignette = 900 - 0.01 * np.square(np.indices(pixels.shape) - 100).sum(0)
    for blank in (0 * noise, 300 + 30 * noise, 60 + noise, 5000 + 400 * noise, vignette + noise):
        assert count(blank, classes) == 0


def test_a_darker_photo_keeps_its_classes():
    pixels, truth = quadrants(noise=4)
    classes = ks.segment(pixels, strokes=(truth + 1) * (np.arange(90) % 9 == 4)).classes
    assert (ks.segment(pixels // 3, classes=classes).labels == truth + 1).mean() > 0.98


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_keeps_its_range_even_when_saved_again(kind, tmp_path):
    pixels, _ = quadrants(noise=8)
    classes = ks.load_classes(FORMATS / f"classes-{kind}-v1.npz")
    ks.save_classes(classes, tmp_path / "again.npz")
    unmatched = ks.segment(pixels // 3, classes=classes, match_brightness=False)
    for each in (classes, ks.load_classes(tmp_path / "again.npz")):
        result = ks.segment(pixels // 3, classes=each)
        np.testing.assert_array_equal(result.uncertainty, unmatched.uncertainty)
    corrected = ks.segment(pixels, classes=classes, strokes=np.eye(60, 90) * 2)
    assert codes(corrected.notices) == (["cannot-learn"] if kind == "pixels" else [])


@pytest.mark.parametrize("kind", KINDS)
def test_version_2_opens_and_goes_on_learning(kind):
    classes = ks.load_classes(FORMATS / f"classes-{kind}-v2.npz")  # of both of `two_stains`
    _, (second, strokes) = two_stains()
    assert count(second[::-1] // 2, classes) == 8
    more = ks.segment(second[:, ::-1], strokes=strokes[:, ::-1], classes=classes)
    assert more.objects(2).max() == 8 and not more.notices


def test_samples_that_do_not_fit_are_damage(tmp_path):
    arrays = dict(np.load(FORMATS / "classes-pixels-v2.npz"))
    arrays["sample_classes"] += 1
    np.savez(tmp_path / "c.npz", **arrays)
    with pytest.raises(ks.InputError, match=r"c.npz is damaged"):
        ks.load_classes(tmp_path / "c.npz")


@pytest.mark.parametrize("classify", KINDS)
def test_painting_solves_for_regions_only_when_they_are_asked_for(classify):
    pixels, truth = quadrants(noise=4)
    with Watcher() as watcher:
        result = ks.segment(pixels, strokes=truth % 2 + 1, classify=classify)
        assert result.objects(2).max() == 1 and "regions=2" in repr(result)
    assert not {"Spectral embedding", "Merge tree"} & set(watcher.timings)
    automatic = ks.segment(pixels)
    result = pickle.loads(pickle.dumps(result))  # as a pool of processes would
    np.testing.assert_array_equal(result.eigenvalues, automatic.eigenvalues)
    np.testing.assert_array_equal(result.cut(3), automatic.cut(3))


def test_deep_features_part_pixels_that_look_alike_one_by_one(weights, tmp_path):
    y, x = np.indices((112, 224))
    stripes = (np.where(x < 112, x, y) // 4 % 2 * 200).astype(np.uint8)
    strokes = np.zeros(stripes.shape, int)
    strokes[30:80:10, 30:80] = 1
    strokes[30:80, 140:190:10] = 2
    truth = halves(1, 2, shape=stripes.shape)
    assert (ks.segment(stripes, strokes=strokes, classify="pixels").labels == truth).mean() < 0.8
    deep = ks.segment(stripes, strokes=strokes, classify="pixels", features="deep")
    ks.save_classes(deep.classes, tmp_path / "c.npz")
    applied = ks.segment(stripes, classes=ks.load_classes(tmp_path / "c.npz"))
    assert (deep.labels == truth).mean() > 0.95 and (applied.labels == truth).mean() > 0.95


def test_touching_discs_are_parted_at_their_neck():
    y, x = np.indices((60, 120))
    distances = np.array([np.hypot(y - 20, x - centre) for centre in (20, 40, 60)])
    chain = distances.min(0) < 12
    chain[20, 18:21] = False  # a hole
    ellipse = np.hypot((y - 48) / 7, (x - 80) / 25) < 1
    strokes = (chain | ellipse) + 1
    result = ks.segment(strokes * 100.0, strokes=strokes)
    objects = result.objects(2, split_touching=True)
    assert result.objects(2).max() == 2 and objects.max() == 4
    nearest_centre = objects[20, [22, 40, 60]][distances.argmin(0)]
    assert (objects == nearest_centre)[chain].mean() > 0.97


@pytest.mark.parametrize("seed", range(6))
def test_splitting_only_divides_objects(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(50, 70)), 1 + seed / 2)
    labels = field >= np.quantile(field, (0, 0.3, 0.5, 0.6, 0.8, 1)[seed])
    whole = split_objects(labels, 1, min_size=15)
    parts = split_objects(labels, 1, min_size=15, split_touching=True)
    np.testing.assert_array_equal(parts > 0, whole > 0)
    assert (np.bincount(parts.ravel())[1:] >= 15).all()
    assert len(np.unique([parts[parts > 0], whole[parts > 0]], axis=1).T) == parts.max()
