"""The fast sums against our direct sum and scikit-learn, and their growth with N."""

import itertools
import tracemalloc

import numpy as np
from common import parser, row, seconds
from numpy.typing import NDArray
from sklearn.neighbors import KernelDensity

import kernelscope as ks
from kernelscope.lab.points import generated

RANDOM = np.random.default_rng(0)
UNIT = ks.Gaussian(1.0)

TIMED_PAIRS = 3e9  # how many kernel values the direct sum's time is scaled from


def clustered(count: int, dimensions: int) -> NDArray:
    """Twenty Gaussian clusters, in widths of 5% of the range."""
    return generated("clusters", count, dimensions) / 0.05


def one_sum(points: NDArray, weights: NDArray, method: str, tolerance: float = 1e-6) -> NDArray:
    return ks.KernelOperator(points, UNIT, method=method, tolerance=tolerance) @ weights


def direct_seconds(points: NDArray, columns: int = 1) -> float:
    """Our fastest float32 direct sum, scaled from sampled rows."""
    rows = points[RANDOM.choice(len(points), int(TIMED_PAIRS / len(points)), replace=False)]
    operator = ks.KernelOperator(
        points, UNIT, method="direct", tolerance=1e-3, targets=rows, columns=columns
    )
    assert "float32" in operator.description
    weights = RANDOM.standard_normal((len(points), columns))
    return seconds(operator.matmat, weights, repeats=3) * len(points) / len(rows)


def million_points() -> None:
    for dimensions in (2, 3):
        points = clustered(10**6, dimensions)
        weights = RANDOM.standard_normal(10**6)
        fast_time = seconds(one_sum, points, weights, "auto", repeats=3)
        direct_time = direct_seconds(points)
        speedup = direct_time / fast_time
        row(
            f"1,000,000 points in {dimensions}-D",
            f"{fast_time:.2f} s against {direct_time:.0f} s (scaled): {speedup:.0f}×",
        )


def against_kernel_density() -> None:
    count = 100_000
    points = clustered(count, dimensions=3)
    ones = np.ones(count)
    timed_rows = points[:2000]
    checked_rows = points[:200]
    exact = UNIT(checked_rows, points).sum(1)
    our_sums = one_sum(points, ones, "auto")[: len(checked_rows)]
    our_error = np.abs(our_sums - exact).max() / count
    our_time = seconds(one_sum, points, ones, "auto", repeats=3)

    normaliser = count * (2 * np.pi) ** 1.5  # turns a density into a sum
    # The same promise: an absolute error of 1e-6 times the total weight.
    peer = KernelDensity(bandwidth=1.0, atol=1e-6 * count / normaliser)
    peer_time = seconds(peer.fit, points)
    peer_time += seconds(peer.score_samples, timed_rows) * count / len(timed_rows)
    peer_sums = np.exp(peer.score_samples(checked_rows)) * normaliser
    peer_error = np.abs(peer_sums - exact).max() / count

    speedup = peer_time / our_time
    row(
        "100,000 points in 3-D, KernelDensity",
        f"{our_time:.3f} s (error {our_error:.0e}) against "
        f"{peer_time:.0f} s (scaled; error {peer_error:.0e}): {speedup:.0f}×",
    )


def time_and_memory(points: NDArray, method: str, repeats: int) -> tuple[float, int]:
    """The seconds and the peak bytes of one sum. Tracing is slow, so it gets a run of its own."""
    weights = RANDOM.standard_normal(len(points))
    taken = seconds(one_sum, points, weights, method, repeats=repeats)
    tracemalloc.start()
    one_sum(points, weights, method)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return taken, peak_bytes


def growth() -> None:
    cases = ("fgt", 3, 0.05), ("ifgt", 3, 0.2), ("ifgt", 6, 1.0), ("ifgt", 6, 1.5)
    for (method, dimensions, width), kind in itertools.product(cases, ("clusters", "uniform")):
        small = time_and_memory(generated(kind, 100_000, dimensions) / width, method, repeats=3)
        large = time_and_memory(generated(kind, 1_000_000, dimensions) / width, method, repeats=1)
        time_ratio, memory_ratio = np.divide(large, small)
        row(
            f"100,000 to 1,000,000 points, {kind}, {method} in {dimensions}-D, width {width}",
            f"{time_ratio:.1f}× the time, {memory_ratio:.1f}× the memory",
        )


if __name__ == "__main__":
    parser(__doc__).parse_args()
    million_points()
    against_kernel_density()
    growth()
