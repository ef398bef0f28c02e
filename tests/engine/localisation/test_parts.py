import numpy as np
import pytest
from scenes import codes, street
from scipy.spatial.distance import cdist

from kernelscope.data.boxes import overlaps
from kernelscope.features.sift import mirror, sift_points
from kernelscope.localisation.heads import Lesson, View
from kernelscope.localisation.parts import regression, samples, search
from kernelscope.localisation.parts.calibration import HeldOut, midpoint
from kernelscope.localisation.parts.head import PartsHead
from kernelscope.localisation.parts.inducing import solve_through
from kernelscope.localisation.parts.suppression import suppress_overlaps
from kernelscope.localisation.parts.training import train_head
from kernelscope.localisation.settings import TrainSettings

FIXED = {"width": 0.4, "noise": 1.0}


def lesson(seed, *, boxed=True, is_complete=(True,)):
    pixels, corners = street(seed, shape=(80, 100), objects=1)
    corners = np.array(corners if boxed else [], float).reshape(-1, 4)
    return Lesson(
        name=str(seed),
        source=seed,
        view=lambda: View(pixels),
        size=(100, 80),
        corners=corners,
        classes=np.zeros(len(corners), np.intp),
        is_difficult=np.zeros(len(corners), bool),
        is_complete=np.array(is_complete),
    )


@pytest.fixture(scope="module")
def head():
    return train_head([lesson(0), lesson(1)], 1, TrainSettings(**FIXED))[0]


def test_a_mirrored_descriptor_is_that_of_the_mirror_image():
    pixels = street(0)[0]
    _, own, is_mirrored = sift_points(pixels, 18.0, windows=(0.7, 1.0))
    _, other, other_is_mirrored = sift_points(pixels[:, ::-1], 18.0, windows=(0.7, 1.0))
    assert np.quantile((own[is_mirrored] @ other[~other_is_mirrored].T).max(1), 0.75) > 0.97
    assert np.array_equal(mirror(mirror(own)), own)


def test_inducing_points_give_the_dense_solution_with_and_without_each_fold():
    random = np.random.default_rng(0)
    rows = random.normal(size=(700, 8)).astype(np.float32) / 3
    values = np.sin(3 * rows[:, :2])
    folds = np.arange(700) % 2
    centres = rows[:90]
    found = solve_through(centres, rows, values, folds, width=0.6, noise=0.5, tolerance=1e-6)
    kernel = np.exp(-cdist(rows, centres, "sqeuclidean") / (2 * 0.6**2))
    for weights, used, error in [
        (found.weights, folds >= 0, 0.003),
        (found.without_fold[0], folds != 0, 0.1),
    ]:
        matrix = kernel[used].T @ kernel[used] + 0.5 * kernel[:90]
        exact = np.linalg.solve(matrix, kernel[used].T @ values[used])
        assert np.abs(kernel @ (weights - exact)).max() < error
    assert found.step.true_residual <= 1e-6


def test_dual_trees_give_the_same_point_scores(head):
    other, _ = train_head([lesson(0), lesson(1)], 1, TrainSettings(method="dual-tree", **FIXED))
    view = lesson(5).view()
    assert other.summary().items() >= {"method": "dual-tree", **FIXED}.items()
    assert other.search(view).point_scores == pytest.approx(
        head.search(view).point_scores, abs=0.01
    )


def test_an_unboxed_object_is_not_background_unless_its_image_is_complete(monkeypatch):
    monkeypatch.setattr(regression, "_MOST_EXACT_POINTS", 100)
    monkeypatch.setattr(regression, "_INDUCING_POINTS", 150)
    best = []
    for is_complete in (False, True):
        unboxed = lesson(2, boxed=False, is_complete=(is_complete, True))
        lessons = [lesson(0, is_complete=(True, True)), unboxed]
        trained, notices = train_head(lessons, 2, TrainSettings(**FIXED))
        found = trained.search(unboxed.view())
        assert "class-without-points" in codes(notices) and not found.classes.any()
        best.append(found.point_scores[:, 0].max())
    assert best[0] > 1.3 * best[1]


def test_no_object_is_lost_or_doubled_at_a_seam(head, monkeypatch):
    monkeypatch.setattr("kernelscope.features.sift._LARGEST_TILE", 150)
    monkeypatch.setattr(search, "_TILE_CELLS", 1)
    monkeypatch.setattr(search, "_TILE_MARGIN", 0.7)
    pixels, (box,) = street(7, shape=(80, 100), objects=1)
    found = head.search(View(np.tile(pixels, (4, 4, 1))))
    corners = found.corners[found.scores >= 0.5]
    assert len(corners) == 16
    for row, column in np.ndindex(4, 4):
        assert overlaps(np.add(box, (100 * column, 80 * row) * 2), corners)[0].max() > 0.5


def test_suppression_keeps_any_number_of_separate_boxes():
    x, y = 20.0 * np.indices((60, 60)).reshape(2, -1)
    separate = np.column_stack([x, y, x + 10, y + 10, np.ones(len(x))])
    rivals = separate + np.array([1, 0, 1, 0, 0])
    assert suppress_overlaps(np.vstack([separate, rivals])) == pytest.approx(
        (separate + rivals) / 2
    )


def test_the_midpoint_gives_the_count_but_stays_above_clutter():
    scores = np.linspace(0.9, 0.3, 61)
    chosen = midpoint([HeldOut(scores[:30].tolist(), scores.tolist(), object_count=30)], images=5)
    assert (scores >= chosen).sum() == 30
    assert midpoint([HeldOut([0.3], [0.3, 0.03, 0.03, 0.03], object_count=3)], images=5) >= 0.05


def test_many_lessons_are_thinned_as_they_come():
    random = np.random.default_rng(0)
    images, _ = samples.describe([lesson(0)] * 6, 40.0, most_points=100, random=random)
    assert 100 <= sum(len(image.sample.folds) for image in images) <= 206
    assert all(image.sample.targets.any() for image in images)


@pytest.mark.parametrize(
    "damage", [{"midpoints": [0.1, 0.1]}, {"windows": [1.0]}, {"spacings": [None]}, {"width": 0}]
)
def test_a_damaged_head_is_refused(head, damage):
    metadata, arrays = head.stored()
    assert PartsHead.from_stored(metadata, arrays).summary() == head.summary()
    with pytest.raises(ValueError):
        PartsHead.from_stored(metadata | damage, arrays)
