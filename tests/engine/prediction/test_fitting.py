"""The classifier's numerics against dense references, and its advice."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from kernelscope.core.notices import InputError
from kernelscope.core.progress import Watcher
from kernelscope.prediction import regression
from kernelscope.prediction.advice import questions, suspects
from kernelscope.prediction.covariance import Covariance
from kernelscope.prediction.fitting import fit
from kernelscope.prediction.held_out import held_out
from kernelscope.prediction.predictor import Predictor
from kernelscope.prediction.space import row_space

NAMES = list("abc")


@pytest.fixture(scope="module")
def blobs():
    X, classes = make_blobs(240, centers=8 * np.eye(3, 5), random_state=0)
    return X, classes, row_space(X)


def first(classes, count):
    return np.where(np.arange(len(classes)) < count, classes, -1)


def test_the_covariance_follows_its_formula(blobs):
    places = blobs[2].places.at(slice(30))
    relevance = np.linspace(0.5, 2, 5, dtype=np.float32)

    def local(rows):
        return (1 + np.sqrt(cdist(rows, rows, "sqeuclidean") + 1e-3) / 4) ** -4

    scaled, diffused = places
    expected = local(scaled) + 2 * scaled @ scaled.T + 3 * local(diffused)
    expected += 4 * diffused @ diffused.T + 5 * local(scaled * relevance)
    found = Covariance(np.arange(1.0, 7), relevance).between(places, places)
    assert np.allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("most_points", [100, 25], ids=["exact", "inducing"])
def test_scores_and_left_out_scores_match_dense_solves(blobs, monkeypatch, most_points):
    monkeypatch.setattr(regression, "MOST_POINTS", most_points)
    _, classes, space = blobs
    places = space.places.at(slice(40))
    problem = regression.Problem(places, classes[:40], space.scaling.look, seed=0)
    solved = problem.solve()
    to_points = solved.covariance.between(places, solved.points).astype(float)
    among_points = solved.covariance.between(solved.points, solved.points).astype(float)
    kernel = to_points
    if most_points < 40:
        kernel = to_points @ np.linalg.solve(among_points + 1e-3 * np.eye(25), to_points.T)
    targets = np.eye(3)[classes[:40]] - 1 / 3

    def dense(used):
        noisy = kernel[used][:, used] + solved.covariance.noise * np.eye(len(used))
        return kernel[:, used] @ np.linalg.solve(noisy, targets[used])

    assert np.allclose(solved.scores(places), dense(np.arange(40)), atol=1e-3)
    left_out = [dense(np.delete(np.arange(40), row))[row] for row in range(40)]
    assert np.allclose(problem.left_out_scores(solved), left_out, atol=1e-3)


def test_both_solves_show_their_residuals(blobs):
    X, classes, _ = blobs
    with Watcher() as watcher:
        fit(row_space(X), first(classes, 20), NAMES)
    assert [stage.name for stage in watcher.stages] == ["Diffusion", "Prediction"]
    for stage in watcher.stages:
        assert min(curve[-1][1] for curve in stage.curves.values()) <= stage.tolerance


def test_a_look_counts_as_one_block():
    random = np.random.default_rng(0)
    X = np.hstack([random.normal(0, 1000, (200, 3)), random.normal(0, 0.01, (200, 300))])
    scaled = row_space(X, look=np.arange(303) >= 3).places.scaled
    assert scaled[:, :3].var(0).sum() == pytest.approx(scaled[:, 3:].var(0).sum(), rel=0.25)


def test_a_wide_table_of_measurements_is_not_taken_for_a_look():
    random = np.random.default_rng(0)
    units = np.repeat([1e-3, 1, 1e3], 50)
    assert not row_space(random.normal(size=(50, 150)) * units).scaling.look.any()
    assert row_space(random.normal(size=(50, 150)) * random.uniform(1, 3, 150)).scaling.look.all()


def test_a_predictor_survives_as_arrays_and_skips_a_class_without_labels(blobs):
    X, classes, space = blobs
    fitted = fit(space, np.where(classes == 1, -1, first(classes, 30)), NAMES)
    arrays = fitted.predictor.to_arrays()
    assert np.allclose(Predictor.from_arrays(arrays).probabilities(X), fitted.probabilities)
    assert not fitted.probabilities[:, 1].any()
    for name, array in arrays.items():
        with pytest.raises(InputError, match="damaged"):
            Predictor.from_arrays(arrays | {name: array[:-1]})


def test_confidence_is_high_only_where_labels_can_be_predicted(blobs):
    _, classes, space = blobs
    shuffled = np.random.default_rng(0).permutation(classes)
    assert np.median(fit(space, first(classes, 40), NAMES).probabilities.max(1)) > 0.9
    assert fit(space, first(shuffled, 40), NAMES).probabilities[40:].max() < 0.7


def test_the_first_questions_visit_every_cluster(blobs):
    _, classes, space = blobs
    assert set(classes[questions(space, first(classes, 0), None, 3)]) == {0, 1, 2}


def test_questions_find_a_cluster_without_labels(blobs):
    _, classes, space = blobs
    codes = np.where(classes == 2, -1, first(classes, 30))
    assert classes[questions(space, codes, fit(space, codes, NAMES), 1)].tolist() == [2]


@pytest.mark.parametrize("labels", [30, 237, 240])
def test_questions_are_distinct_unlabelled_rows(blobs, labels):
    _, classes, space = blobs
    codes = first(classes, labels)
    asked = questions(space, codes, fit(space, codes, NAMES), 1000)
    assert sorted(asked) == list(range(labels, 240))


def test_wrong_labels_are_suspected(blobs):
    _, classes, space = blobs
    codes = first(classes, 60)
    codes[[4, 31]] = (codes[[4, 31]] + 1) % 3
    assert sorted(suspects(space, codes, fit(space, codes, NAMES))) == [4, 31]


def test_holding_out_groups_exposes_what_rows_would_hide():
    X, groups = make_blobs(240, n_features=30, centers=24, random_state=0)
    codes = groups % 2  # nothing but the group tells the class
    space = row_space(X)
    by_rows, by_groups = held_out(space, codes, None), held_out(space, codes, groups)
    assert (by_rows.by_groups, by_groups.by_groups) == (False, True)
    assert by_rows.accuracy > 0.95 > 0.75 > by_groups.accuracy
    assert by_groups.confusion.sum(1).tolist() == [120, 120]
    assert by_groups.accuracy == (by_groups.predicted == codes).mean()


def test_rows_are_held_out_if_a_class_lies_in_one_group(blobs):
    _, classes, space = blobs
    scored = held_out(space, first(classes, 30), groups=classes)
    assert (scored.by_groups, scored.rows, scored.balanced_accuracy) == (False, 30, 1)


def test_a_lone_label_is_not_scored(blobs):
    space = blobs[2]
    codes = np.full(240, -1)
    codes[:5] = [0, 0, 1, 1, 2]
    assert (held_out(space, codes, None).predicted >= 0).sum() == 4
    codes[0] = -1
    assert held_out(space, codes, None) is None
