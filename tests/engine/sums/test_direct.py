import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelscope as ks
from kernelscope.progress import Stopped, Watcher
from kernelscope.sums.direct import DirectSum


def dense(x, y, width):
    return np.exp(-((x[:, None] - y) ** 2).sum(2) / (2 * width**2))


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(1, 300),
    d=st.integers(1, 20),
    columns=st.integers(1, 9),
    width=st.sampled_from([1e-3, 0.05, 1, 100]),
    offset=st.sampled_from([0, 1e6]),
    tolerance=st.sampled_from([1e-2, 1e-6, 1e-12]),
)
def test_error_stays_within_the_guarantee(seed, n, d, columns, width, offset, tolerance):
    random = np.random.default_rng(seed)
    sources = offset + random.random((n, d))
    targets = sources[random.integers(n, size=50)] + random.normal(0, width / d**0.5, (50, d))
    weights = random.standard_normal((n, columns)) * 10.0 ** random.integers(-60, 60, columns)
    sums = DirectSum(sources, targets, ks.Gaussian(width), tolerance)(weights)
    error = np.abs(sums - dense(targets, sources, width) @ weights).max(0)
    assert (error <= tolerance * np.abs(weights).sum(0)).all()


def test_many_equal_terms_do_not_pile_up_rounding():
    sums = DirectSum(np.zeros((200_000, 1)), np.ones((1, 1)), ks.Gaussian(3), 1e-6)
    assert "float32" in sums.description
    assert sums(np.full((200_000, 1), 0.1))[0, 0] == pytest.approx(2e4 * np.exp(-1 / 18), rel=1e-6)


def test_large_operator_holds_no_square_array_and_is_safe_from_two_threads():
    points, weights = np.split(np.random.default_rng(0).random((6000, 4)), [3], axis=1)
    operator = ks.KernelOperator(points, ks.Gaussian(0.2), method="direct")
    expected = dense(points[:40], points, 0.2) @ weights[:, 0]
    with ThreadPoolExecutor(2) as pool:
        for sums in pool.map(operator.matvec, [weights[:, 0]] * 2):
            np.testing.assert_allclose(sums[:40], expected, rtol=1e-6)
    tracemalloc.start()
    ks.KernelOperator(points, ks.Gaussian(0.2), method="direct") @ weights
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 / 10


def test_a_long_sum_can_be_stopped():
    operator = ks.KernelOperator(np.arange(20_000.0), ks.Gaussian(1), method="direct")
    with Watcher() as watcher, pytest.raises(Stopped):
        watcher.stop()
        operator @ np.ones(20_000)
