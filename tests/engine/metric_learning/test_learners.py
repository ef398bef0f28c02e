import functools
import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from references import distances
from scenes import codes
from scipy.special import logsumexp
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import check_estimator

import kernelscope as ks
from kernelscope.core.progress import Watcher
from kernelscope.metric_learning import diffusion
from kernelscope.metric_learning.candidates import plain_title
from kernelscope.metric_learning.neighbours import folds, judge

LEARNERS = pytest.mark.parametrize("make", [ks.IGML, ks.EIGML, ks.SIGML, ks.AutoMetric])


def blobs(n=90, d=4, classes=3, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(n) % classes
    return random.normal(0, 0.3, (n, d)) + random.uniform(-0.5, 0.5, (classes, d))[y], y


def metric_of(learner):
    return learner.components_.T @ learner.components_


def assert_same(a, b, tolerance):
    assert np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b)


def dense_igml(x, y, smoothing=1.0):
    return np.linalg.inv(x.T @ np.linalg.inv((y[:, None] == y) + smoothing * np.eye(len(y))) @ x)


def dense_laplacian(x, y, sigma):
    linked = (y[:, None] == y) & ~np.eye(len(y), dtype=bool)
    logs = np.where(linked, -(distances(x, x) ** 2) / (2 * sigma**2), -np.inf)
    degrees = logsumexp(logs, axis=1)
    return np.eye(len(y)) - np.exp(logs - (degrees[:, None] + degrees) / 2)


def dense_sigml(x, y, sigma, sigma_d, rank=None):
    values, vectors = (part[..., :rank] for part in np.linalg.eigh(dense_laplacian(x, y, sigma)))
    return np.linalg.inv(x.T @ vectors * np.exp(sigma_d**2 / 2 * values) @ vectors.T @ x)


@LEARNERS
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_estimator_checks(make):
    check_estimator(make())


@given(seed=st.integers(0, 10**6), smoothing=st.sampled_from([0.1, 1, 30]))
def test_igml_matches_its_formula(seed, smoothing):
    x, y = blobs(seed=seed)
    assert_same(metric_of(ks.IGML(smoothing).fit(x, y)), dense_igml(x, y, smoothing), 1e-10)


@pytest.mark.parametrize("normalise", [True, False])
@pytest.mark.parametrize("size", [2, 3, 7])
def test_eigml_matches_its_formula(normalise, size):
    x, y = blobs(d=12)
    learner = ks.EIGML(size, normalise=normalise).fit(x, y)
    u = learner.basis_
    s = dense_igml(x @ u, y)
    s /= np.linalg.eigvalsh(s)[0] if normalise else 1
    assert_same(u.T @ u, np.eye(size), 1e-12)
    assert_same(metric_of(learner), np.eye(12) + u @ (s - np.eye(size)) @ u.T, 1e-9)
    assert_same(learner.transform(x), x @ learner.components_.T, 1e-12)


@pytest.mark.parametrize("sigma", [0.02, 0.1, 1, 10])
@pytest.mark.parametrize("sigma_d", [0.1, 1, 10])
def test_full_rank_sigml_matches_its_formula_and_reports_residuals(sigma, sigma_d):
    x, y = blobs(600)
    with Watcher() as watcher:
        learner = ks.SIGML(sigma, sigma_d).fit(x, y)
    assert_same(metric_of(learner), dense_sigml(x, y, sigma, sigma_d), 1e-5)
    products, change = watcher.stages[-1].curves["change of A"][-1]
    assert change <= 1e-7 and products < 600


@pytest.mark.parametrize("dense", [True, False])
def test_low_rank_sigml_matches_its_formula(dense, monkeypatch):
    x, y = blobs(450)
    monkeypatch.setattr(diffusion, "low_rank", functools.partial(diffusion.low_rank, dense=dense))
    assert_same(metric_of(ks.SIGML(0.5, 3, rank=25).fit(x, y)), dense_sigml(x, y, 0.5, 3, 25), 1e-5)


def test_sigml_chooses_its_widths_from_the_grid():
    learner = ks.SIGML().fit(*blobs())
    assert {learner.sigma_, learner.sigma_d_} <= {0.1, 1, 10}
    assert_same(metric_of(learner), dense_sigml(*blobs(), learner.sigma_, learner.sigma_d_), 1e-5)


@pytest.mark.parametrize("make", [ks.IGML, ks.EIGML, ks.AutoMetric])
def test_units_change_no_neighbour(make):
    x, y = blobs(d=30)
    a, b = (distances(*[make().fit_transform(x * scale, y)] * 2) for scale in (1, 1000))
    np.testing.assert_array_equal(a.argsort(1)[:, :4], b.argsort(1)[:, :4])


@LEARNERS
@pytest.mark.parametrize(
    "case", ["constant and copied", "wide", "duplicates", "lone row", "one column"]
)
def test_awkward_tables_give_a_finite_metric(make, case):
    x, y = blobs(30, 80 if case == "wide" else 4)
    if case == "constant and copied":
        x = np.column_stack([x, x[:, 0], np.ones(30), np.zeros(30)])
    elif case == "duplicates":
        x = np.tile(x[:6], (20, 1))
        y = np.tile(y[:6], 20)
    elif case == "lone row":
        y[0] = 9
    elif case == "one column":
        x = x[:, :1]
    learner = make().fit(x, y)
    mapped = learner.transform(x)
    assert np.isfinite(mapped).all()
    assert np.ptp(mapped, axis=0).any()
    assert learner.components_.shape[1] == x.shape[1]
    assert codes(learner.notices_) == (["one-row-class"] if case == "lone row" else [])


@LEARNERS
def test_unusable_labels_are_refused_and_missing_ones_left_out(make):
    x, y = blobs()
    for rows, labels, words in (
        (x, 0 * y, "1 class"),
        (x, x[:, 0], "continuous"),
        (0 * x, y, "identical"),
    ):
        with pytest.raises(ks.InputError, match=words):
            make().fit(rows, labels)
    partial = make().fit(x, [*y[:60], *[None] * 30])
    assert_same(metric_of(partial), metric_of(make().fit(x[:60], y[:60])), 1e-9)


@pytest.mark.parametrize("make", [ks.EIGML, ks.AutoMetric])
def test_no_square_matrix_of_a_wide_table(make):
    x, y = blobs(60, 6000)
    make().fit(*blobs())
    tracemalloc.start()
    assert make().fit(x, y).transform(x).shape == x.shape
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 6


def test_auto_finds_the_direction_that_parts_the_classes():
    random = np.random.default_rng(0)
    y = np.arange(600) % 2
    x = random.standard_normal((600, 12)) * np.r_[0.1, np.ones(11)]
    x[:, 0] += 0.5 * y
    x = x @ scipy.linalg.qr(random.standard_normal((12, 12)))[0]
    learner = ks.AutoMetric(n_components=3).fit(x[:300], y[:300])
    errors = [
        judge(z[:300], y[:300], z[300:], y[300:]).wrong.mean() for z in (x, learner.transform(x))
    ]
    assert errors[0] > 0.25 and errors[1] < 0.04
    assert learner.components_.shape == (3, 12) and learner.choice_ in learner.scores_


def test_auto_keeps_euclidean_distance_when_nothing_beats_it():
    x, y = blobs()
    learner = ks.AutoMetric().fit(x + 50 * y[:, None], y)
    assert learner.choice_ == "Euclidean distance"
    np.testing.assert_array_equal(learner.components_, np.eye(4))


def test_tied_neighbours_count_equally():
    known = np.array([[0.0], [0], [0], [1], [1], [1], [1]])
    classes = np.array([0, 1, 1, 0, 0, 0, 1])
    found = judge(known, classes, np.zeros((1, 1)), np.zeros(1, int))
    assert (found.wrong[0], found.impurity[0]) == pytest.approx((2 / 3, (2 + 2 / 4) / 5))


def test_a_group_stays_on_one_side():
    groups = np.arange(70) // 7
    held_out = []
    for train, test in folds(np.arange(70) % 2, groups, 5, np.random.default_rng(0)):
        assert not set(groups[train]) & set(groups[test])
        held_out += test.tolist()
    assert sorted(held_out) == list(range(70))


def test_candidates_keep_their_released_titles_beside_a_plain_description():
    rows, classes = load_wine(return_X_y=True)
    learner = ks.AutoMetric().fit(rows, classes)
    assert "columns weighted by their separation^0.5" in learner.scores_
    assert not any("^" in plain_title(title) for title in learner.scores_)
