import cv2
import numpy as np
import pytest

from kernelscope.data.boxes import overlaps
from kernelscope.localisation.centres import copies, grids, regression
from kernelscope.localisation.centres.head import CentreHead
from kernelscope.localisation.centres.targets import OUTPUTS
from kernelscope.localisation.centres.training import train_head
from kernelscope.localisation.heads import Lesson, View
from kernelscope.localisation.settings import TrainSettings

COLOURS = [(250, 40, 40), (40, 40, 250)]
SIDE = 120


@pytest.fixture(scope="module", autouse=True)
def plain_features():
    """Each patch's colours stand in for the network, which these tests are not about."""

    def colours(pixels):
        rows, columns = pixels.shape[0] // 14, pixels.shape[1] // 14
        small = cv2.resize(pixels, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
        own = small.reshape(rows, 2, columns, 2, 3).swapaxes(1, 2).reshape(rows, columns, -1)
        return np.pad(own / 400, ((0, 0), (0, 0), (0, 372))).astype(np.float16)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grids, "whole_patch_features", colours)
        yield


def discs(seed):
    """Two discs of each colour; the pixels, the boxes and their classes."""
    random = np.random.default_rng(seed)
    pixels = random.integers(110, 140, (SIDE, SIDE, 3), np.uint8)
    centres = np.array([[30, 30], [90, 30], [30, 90], [90, 90]]) + random.integers(-9, 10, (4, 2))
    classes = random.permutation([0, 0, 1, 1])
    for centre, index in zip(centres.tolist(), classes, strict=True):
        cv2.circle(pixels, centre, 15, COLOURS[index], -1)
    return pixels, np.hstack([centres - 15.0, centres + 15.0]), classes


def lesson(seed, boxed):
    pixels, corners, classes = discs(seed)
    kept = np.isin(classes, boxed)
    return Lesson(
        name=str(seed),
        source=seed,
        view=lambda: View(pixels),
        size=(SIDE, SIDE),
        corners=corners[kept],
        classes=classes[kept],
        is_difficult=np.zeros(kept.sum(), bool),
        is_complete=np.isin([0, 1], boxed),
    )


@pytest.fixture(scope="module")
def head(plain_features):
    """The blue discs are boxed in only one image of four."""
    lessons = [lesson(0, [0, 1]), *(lesson(seed, [0]) for seed in (1, 2, 3))]
    return train_head(lessons, 2, TrainSettings(features="deep", most_points=2400))[0]


def assert_finds_each_once(found, corners, classes):
    sure = found.scores >= 0.5
    assert sure.sum() == len(corners)
    for box, index in zip(corners, classes, strict=True):
        assert overlaps(box, found.corners[sure & (found.classes == index)])[0].max() > 0.6


def test_unboxed_objects_of_an_incomplete_class_are_not_background(head):
    pixels, corners, classes = discs(9)
    found = head.search(View(pixels))
    assert_finds_each_once(found, corners, classes)
    # Taught as background in three images of four, they would score a quarter.
    assert found.point_scores[:, 1].max() > 0.8


def test_seams_lose_and_double_nothing(head):
    pixels, corners, classes = discs(9)
    # The border puts discs on the seams.
    mosaic = np.pad(np.tile(pixels, (3, 3, 1)), ((60, 0), (60, 0), (0, 0)), constant_values=125)
    shifts = [np.tile([x, y], 2) * SIDE + 60 for x in range(3) for y in range(3)]
    corners = np.vstack([corners + shift for shift in shifts])
    grid = grids.Grid.over(mosaic.shape[:2], head.levels[0].pitch)
    seam = grid.tiles()[0].core.x1 * grid.cell[0]
    assert ((corners[:, 0] < seam) & (seam < corners[:, 2])).any()
    assert_finds_each_once(head.search(View(mosaic)), corners, np.tile(classes, 9))


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (60, 60)])
def test_plain_ground_and_missing_pixels_have_no_boxes(head, shape):
    assert not len(head.search(View(np.full((*shape, 3), 125, np.uint8))).scores)
    red = np.full((*shape, 3), COLOURS[0], np.uint8)
    assert not len(head.search(View(red, valid=np.zeros(shape, bool))).scores)


def test_a_stored_head_is_the_same_and_a_damaged_one_is_refused(head):
    metadata, arrays = head.stored()
    view = View(discs(9)[0])
    again = CentreHead.from_stored(metadata, arrays)
    np.testing.assert_array_equal(again.search(view).corners, head.search(view).corners)
    for name, array in arrays.items():
        for damaged in (array[:0], array * np.nan):
            with pytest.raises(ValueError):
                CentreHead.from_stored(metadata, arrays | {name: damaged})


def test_with_every_point_inducing_the_fit_is_the_exact_posterior_mean():
    random = np.random.default_rng(0)
    points = random.normal(size=(60, 8)).astype(np.float16)
    values = random.random((60, 1, OUTPUTS), np.float32)
    everywhere = np.ones((60, 1), bool)
    rows = points.astype(np.float32)
    sample = regression.Sample(rows, values, everywhere, everywhere, folds=np.arange(60) % 3)
    basis = regression.Basis(points, width=1.5)
    fit = regression.fit(sample, basis, np.arange(60), noise=0.1, tolerance=1e-8)
    kernel = np.exp(-((rows[:, None] - rows) ** 2).sum(2) / (2 * 1.5**2))
    for weights, used in [
        (fit.weights, sample.folds >= 0),
        (fit.fold_weights[1], sample.folds != 1),
    ]:
        system = kernel[np.ix_(used, used)] + 0.1 * np.eye(used.sum())
        exact = kernel[:, used] @ np.linalg.solve(system, values[used, 0])
        np.testing.assert_allclose(basis(rows) @ weights[:, 0], exact, atol=5e-3)


def test_twins_stand_side_by_side_in_their_boxes():
    twins = copies._twins(lesson(0, [0, 1]))
    pixels = twins.view().rgb
    x, y = ((twins.corners[:, :2] + twins.corners[:, 2:]) / 2).astype(int).T
    assert len(x) == 8 and pixels.shape[1::-1] == twins.size
    np.testing.assert_array_equal(pixels[y, x], np.array(COLOURS)[twins.classes])
