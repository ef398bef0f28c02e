import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from references import distances, gaussian
from scipy.special import logsumexp

import kernelscope as ks
from kernelscope.core.progress import Stopped, Watcher
from kernelscope.lab.points import generated

UNIT = ks.Gaussian(1)


@pytest.mark.parametrize(
    ("d", "kernel", "expected"),
    [
        (2, ks.Gaussian(0.1), "fgt"),
        (6, ks.Gaussian(3), "ifgt"),
        (6, ks.Matern(0.002), "dual-tree"),
        (128, ks.Gaussian(2), "direct"),
    ],
)
def test_auto_says_what_it_chose_and_why(d, kernel, expected):
    operator = ks.KernelOperator(generated("clusters", 30_000, d), kernel)
    assert operator.method == expected == min(operator.estimates, key=operator.estimates.get)
    assert "direct" in operator.estimates


def test_auto_finds_a_pixel_grid():
    places = np.indices((150, 200)).reshape(2, -1).T / 40
    points = np.column_stack([np.random.default_rng(0).random((30_000, 3)) * 3, places])
    assert ks.KernelOperator(points, UNIT, tolerance=1e-4, products=20).method == "separable"


def test_nystrom_is_labelled_and_improves_with_samples():
    points, errors = generated("clusters", 3000, 2), []
    for samples in (20, 600):
        operator = ks.KernelOperator(points, ks.Gaussian(0.1), "nystrom", samples=samples)
        errors.append(np.abs(operator @ np.eye(3000, 9) - gaussian(points, points[:9], 0.1)).max())
    assert errors[0] > 1e-2 > errors[1] and "no error guarantee" in operator.description


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ks.KernelOperator(np.eye(20), UNIT, "fgt"), "up to 3 dimensions, not 20"),
        (lambda: ks.KernelOperator(np.eye(20), UNIT, "ifgt"), "up to 10 dimensions"),
        (lambda: ks.KernelOperator(np.eye(2), ks.Laplacian(1), "fgt"), "needs a Gaussian"),
        (lambda: ks.KernelOperator(np.eye(2), ks.Sigmoid(), "dual-tree"), "falls with distance"),
        (lambda: ks.KernelOperator(generated("uniform", 99, 3), UNIT, "separable"), "pixel grid"),
        (lambda: ks.KernelOperator([0, np.nan], UNIT), "NaN.*row 1"),
        (lambda: ks.KernelOperator([], UNIT), "shape"),
        (lambda: ks.KernelOperator(["a"], UNIT), "real numbers"),
        (lambda: ks.KernelOperator([0], UNIT, "fast"), "method must be one of auto"),
        (lambda: ks.KernelOperator([0], UNIT, tolerance=0), "tolerance must be"),
        (lambda: ks.KernelOperator([0], UNIT, targets=np.eye(2)), "2 dimensions"),
        (lambda: ks.KernelOperator([0], UNIT, targets=[1]).degrees, "one set of points"),
        (lambda: ks.KernelOperator([0], UNIT) @ [np.inf], "weights hold NaN"),
        (lambda: ks.Gaussian(0), "width must be"),
        (lambda: ks.Matern(1, 2), "nu must be"),
    ],
)
def test_errors_name_their_cause(make, words):
    with pytest.raises(ks.InputError, match=words):
        make()


def test_graph_operators_and_transposes_match_their_dense_twins():
    points = generated("clusters", 60, 2)
    operator, w = ks.KernelOperator(points, ks.Gaussian(0.2)), gaussian(points, points, 0.2)
    d = w.sum(1)
    for made, dense in (
        (operator.random_walk(), w / d[:, None]),
        (operator.laplacian(), np.diag(d) - w),
        (operator.normalised(), w / np.sqrt(np.outer(d, d))),
        (operator.plus_noise(0.3), w + 0.3 * np.eye(60)),
        (ks.KernelOperator(points, ks.Gaussian(0.2), targets=points[:7]), w[:7]),
    ):
        np.testing.assert_allclose(made @ np.eye(60), dense, atol=1e-12)
        np.testing.assert_allclose(made.T @ np.eye(len(dense)), dense.T, atol=1e-12)


@pytest.mark.parametrize("method", ["fgt", "ifgt", "dual-tree"])
def test_small_degrees_are_accurate_relative_to_their_size(method):
    random = np.random.default_rng(0)
    outliers, fringe = random.normal(0, 3, (30, 2)), random.normal((3.3, 0), 0.01, (600, 2))
    points = np.vstack([outliers, fringe, random.normal(0, 0.01, (20_000, 2))])
    operator = ks.KernelOperator(points, UNIT, method, 1e-2)
    exact = gaussian(points[:80], points, 1).sum(1)
    assert np.abs((operator @ np.ones(len(points)))[:80] / exact - 1).max() > 0.05
    np.testing.assert_allclose(operator.degrees[:80], exact, rtol=0.01)


@pytest.mark.parametrize(("n", "width"), [(2, 0.001), (500, 0.002), (500, 1.0)])
def test_logarithmic_graph_where_degrees_underflow(n, width):
    points = np.random.default_rng(0).random((n, 6))
    logs = -(distances(points, points) ** 2) / (2 * width**2) - np.diag(np.full(n, np.inf))
    degrees = logsumexp(logs, axis=1)
    operator = ks.LogAffinity(points, ks.Gaussian(width))
    np.testing.assert_allclose(operator.log_degrees, degrees, rtol=1e-10)
    expected = np.exp(logs - (degrees[:, None] + degrees) / 2)
    np.testing.assert_allclose(operator @ np.eye(n), expected, atol=1e-9)


def test_a_lone_point_has_no_edges():
    assert ks.LogAffinity([[1, 2]], UNIT) @ np.ones(1) == 0


def test_no_square_array_is_held_and_two_threads_may_multiply():
    points, weights = np.split(np.random.default_rng(0).random((6000, 4)), [3], axis=1)
    operator = ks.KernelOperator(points, ks.Gaussian(0.2), method="direct")
    with ThreadPoolExecutor(2) as pool:
        for sums in pool.map(operator.matmat, [weights] * 2):
            np.testing.assert_allclose(
                sums[:40], gaussian(points[:40], points, 0.2) @ weights, 1e-6
            )
    tracemalloc.start()
    ks.KernelOperator(points, ks.Gaussian(0.2), method="direct") @ weights
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 / 10


def test_a_long_sum_is_announced_and_can_be_stopped():
    heard = []
    with Watcher() as watcher, pytest.raises(Stopped):
        watcher.on_announcement = heard.append
        operator = ks.KernelOperator(np.arange(1e6), UNIT, method="direct")
        watcher.stop()
        operator @ np.ones(10**6)
    assert "Expect roughly" in heard[0].text
