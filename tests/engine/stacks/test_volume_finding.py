"""Whole objects in volumes: with no examples, from outlines, at a click, and from a saved model."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import kernelscope as ks
from kernelscope.data.volume import as_volume
from kernelscope.segmentation.objects.learning.choosing import Choice, Score
from kernelscope.segmentation.objects.learning.scoring import Tally
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope.segmentation.objects.volumes import search, teaching
from kernelscope.segmentation.objects.volumes.assembly import UNTAUGHT, candidates
from kernelscope.segmentation.objects.volumes.blocks import Scale, blocks_of, shape_of
from kernelscope.segmentation.objects.volumes.examples import outlined_diameter, volume_example
from kernelscope.segmentation.objects.volumes.fields import fields_of
from kernelscope.segmentation.objects.volumes.finding import object_in_volume_at
from kernelscope.segmentation.objects.volumes.linking import Joined

FORMATS = Path(__file__).parents[2] / "formats"
DIAMETER = 14
# The first two touch side by side, and the next two one above the other.
CENTRES = ((12, 12, 11), (12, 12, 24), (10, 34, 14), (23, 34, 14), (22, 14, 48), (13, 36, 44))


def balls(z_step=1, centres=CENTRES):
    z, y, x = np.ogrid[0:34:z_step, :48, :60]
    distances = np.array(
        [np.sqrt((z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2) for a, b, c in centres]
    )
    return ((distances.argmin(0) + 1) * (distances.min(0) < DIAMETER / 2)).astype(np.int32)


def recorded(light, seed=0):
    blurred = ndimage.gaussian_filter(100.0 * light, (0.3, 0.7, 0.7))
    return np.random.default_rng(seed).normal(50 + blurred, 10).astype(np.float32)


def shells_among_balls(seed):
    """Hollow objects, and two solid ones that are not wanted."""
    labels = balls(centres=np.random.default_rng(seed).permutation(np.array(CENTRES)))
    truth = labels * (labels <= 4)
    insides = sum(ndimage.binary_erosion(truth == each, iterations=2) for each in range(1, 5))
    return recorded((labels > 0) * (1 - insides), seed), truth


def assert_same_objects(labels, truth, least_iou=0.7):
    found = np.unique(labels[labels > 0])
    true = np.unique(truth[truth > 0])
    assert len(found) == len(true)
    for each in true:
        own = truth == each
        ious = [np.sum(own & (labels == id_)) / np.sum(own | (labels == id_)) for id_ in found]
        assert max(ious) > least_iou


@pytest.mark.parametrize("z_step", [1, 3])
def test_touching_objects_are_found_whole(z_step):
    truth = balls(z_step)
    found = ks.find_objects(recorded(truth > 0), spacing=(z_step, 1, 1), diameter=DIAMETER)
    assert_same_objects(found.labels, truth)


def test_the_size_channel_and_background_are_estimated():
    truth = balls(z_step=2)
    channels = np.stack([recorded(0 * truth, seed=1), recorded(truth == 0)], axis=-1)
    found = ks.find_objects(channels, spacing=(2, 1, 1))
    assert_same_objects(found.labels, truth)
    assert found.diameter == pytest.approx(DIAMETER, rel=0.1)


@pytest.mark.parametrize("deviation", [0, 10])
def test_an_empty_volume_has_no_objects(deviation):
    voxels = np.random.default_rng(0).normal(50, deviation, (16, 40, 40))
    assert ks.find_objects(voxels, diameter=DIAMETER).count == 0


def test_invalid_voxels_belong_to_no_object():
    truth = balls()
    voxels = recorded(truth > 0)
    voxels[..., 36:] = np.nan
    truth[..., 36:] = 0
    assert_same_objects(ks.find_objects(voxels, diameter=DIAMETER).labels, truth)


def test_objects_across_blocks_are_one(monkeypatch):
    truth = balls()
    monkeypatch.setattr(search, "_SIDE", 36)
    assert len(blocks_of(truth.shape, Scale(DIAMETER, anisotropy=1), side=36)) > 1
    assert_same_objects(ks.find_objects(recorded(truth > 0), diameter=DIAMETER).labels, truth)


def test_a_huge_step_in_depth_leaves_blocks_small():
    scale = Scale(diameter=DIAMETER, anisotropy=5000)
    for block in blocks_of((20, 300, 300), scale, side=64):
        assert max(scale.zoomed(shape_of(block.box))) < 128


def test_the_cores_of_blocks_cover_a_volume_once():
    random = np.random.default_rng(0)
    for _ in range(30):
        covered = np.zeros(random.integers(1, 60, size=3), int)
        scale = Scale(diameter=random.uniform(6, 40), anisotropy=random.uniform(0.5, 8))
        for block in blocks_of(covered.shape, scale, side=24):
            covered[block.box][block.core_within] += 1
        assert (covered == 1).all()


@pytest.mark.parametrize("splitter", ["vectors", "depth"])
def test_true_fields_give_the_true_objects(splitter):
    truth = balls()
    found = candidates(fields_of(truth), UNTAUGHT._replace(splitter=splitter))
    assert_same_objects(found.labels, truth, least_iou=0.95)


def test_outlines_in_neighbouring_planes_are_linked():
    truth = balls(centres=CENTRES[:2] + CENTRES[3:])
    joined = Joined(truth.shape)
    random = np.random.default_rng(0)
    for depth, plane in enumerate(truth):
        ids = np.append(0, 1 + random.permutation(5)).astype(np.int32)
        joined.add_plane(depth, ids[plane], doubts=np.zeros(6, np.float32))
    assert_same_objects(joined.finished()[0], truth, least_iou=0.99)


def test_a_click_gives_the_whole_object():
    truth = balls()
    volume = as_volume(recorded(truth > 0))
    arguments = (volume, None, FindingSettings(), DIAMETER)
    mask, corner = object_in_volume_at(*arguments, x=14, y=34, depth=24)
    clicked = np.zeros(truth.shape, int)
    clicked[tuple(map(slice, corner, np.add(corner, mask.shape)))] = mask
    assert_same_objects(clicked, truth == 4)
    assert object_in_volume_at(*arguments, x=14, y=34, depth=99) is None


def test_planes_without_outlines_are_empty_only_beside_whole_objects():
    truth = balls()
    volume = as_volume(truth)
    assert volume_example(volume, truth, "whole").known is None
    truth[np.isin(np.arange(len(truth)), [12, 22], invert=True)] = 0
    known = volume_example(volume, truth, "planes").known
    assert np.flatnonzero(known.any(axis=(1, 2))).tolist() == [12, 22]


def test_objects_that_a_side_cuts_do_not_shrink_the_diameter():
    slivers = [(17, y, x) for y in (-4, 51) for x in (8, 23, 38, 53)]
    truth = balls(centres=[(17, 24, 12), (17, 24, 30), (17, 24, 48), *slivers])
    example = volume_example(as_volume(truth), truth, "crop")
    assert outlined_diameter([example]) == pytest.approx(DIAMETER, rel=0.05)


def test_a_few_outlined_planes_teach_another_kind_of_object(tmp_path):
    voxels, truth = shells_among_balls(seed=0)
    mask = np.zeros_like(truth)
    mask[7::5] = truth[7::5]
    ks.save_model(ks.ObjectModel().fit([voxels], [mask]), tmp_path / "shells.npz")
    voxels, truth = shells_among_balls(seed=1)
    found = ks.find_objects(voxels, ks.load_model(tmp_path / "shells.npz"))
    assert_same_objects(found.labels, truth, least_iou=0.5)


@pytest.mark.parametrize(("matched", "trusts"), [(43, [0]), (46, [0, 1])])
def test_a_small_gain_does_not_overrule_the_network(matched, trusts):
    tallies = {0: Tally(40, found=50, true=50), 1: Tally(matched, found=50, true=50)}
    scored = {Choice(trust, UNTAUGHT): Score(each, each) for trust, each in tallies.items()}
    assert [each.trust for each in teaching._without_rash_choices(scored)] == trusts


def test_a_model_of_version_2_opens():
    voxels, truth = shells_among_balls(seed=2)
    model = ks.load_model(FORMATS / "objects-v2.npz")
    assert model.volume_lesson_.processes
    assert_same_objects(ks.find_objects(voxels, model).labels, truth, least_iou=0.5)
