"""The fast sums against our direct sum, scikit-learn and Nyström, and their growth with N."""

import itertools
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.linalg
from common import bsds, parser, row, seconds
from numpy.typing import NDArray
from sklearn.neighbors import KernelDensity

import kernelscope as ks
from kernelscope.features.colour import pixel_points
from kernelscope.lab.points import generated

RANDOM = np.random.default_rng(0)
UNIT = ks.Gaussian(1.0)

TIMED_PAIRS = 3e9  # how many kernel values the direct sum's time is scaled from
EIGENVALUES = 8
EIGENVALUE_TOLERANCE = 1e-4
REGULARISATION = 0.1
NYSTROM_SAMPLES = (400, 800, 1200, 1600, 2400, 3200, 4800, 6400)
MAX_ONE_SHOT_SAMPLES = 1600  # beyond that, the closed form's cubic cost loses

# The kernel's widths in colour and in space. Only the wide kernel has goals.
WIDE = (15, 0.15)
NARROW = (8, 0.05)


class Eigensolve(NamedTuple):
    values: NDArray
    products: int
    seconds: float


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
    for dimensions, goal in ((2, 100), (3, 30)):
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


def photo_points(path: Path, widths: tuple[float, float]) -> NDArray:
    colour_width, space_width = widths
    pixels = ks.read_image(path).pixels
    valid = np.ones(pixels.shape[:2], bool)
    return pixel_points(
        pixels, valid, is_colour=True, colour_width=colour_width, space_width=space_width
    )


def top_eigenvalues(
    points: NDArray, method: str, tolerance: float = EIGENVALUE_TOLERANCE, samples: int = 1
) -> Eigensolve:
    """Solve the pixel graph, regularised as in Segment."""
    started = time.perf_counter()
    affinity = ks.KernelOperator(
        points, UNIT, method=method, tolerance=tolerance, products=20, columns=2, samples=samples
    )
    graph = affinity.normalised(REGULARISATION)
    # An eigenvalue's error is about the square of its residual, over the gap to the rest.
    step = ks.finish(ks.lanczos(graph, EIGENVALUES, tolerance=20 * tolerance))
    products = step.products + 1  # one more gave the degrees
    return Eigensolve(step.values, products, time.perf_counter() - started)


def one_shot_nystrom(points: NDArray, samples: int) -> NDArray:
    """The top eigenvalues by the closed form of Fowlkes and others, with no iteration."""
    landmarks = points[np.random.default_rng(0).choice(len(points), samples, replace=False)]
    values, vectors = np.linalg.eigh(UNIT(landmarks, landmarks))
    kept = values > 1e-8 * values[-1]
    inverse_root = vectors[:, kept] / np.sqrt(values[kept])
    across = ks.KernelOperator(landmarks, UNIT, method="direct", targets=points)
    landmark_degrees = across.T @ np.ones(len(points))
    degrees = np.maximum(across @ (inverse_root @ (inverse_root.T @ landmark_degrees)), 1)
    scale = (degrees + REGULARISATION * degrees.mean()) ** -0.5
    gram = np.zeros((samples, samples))
    for start in range(0, len(points), 4096):
        rows = slice(start, start + 4096)
        block = UNIT(points[rows], landmarks) * scale[rows, None]
        gram += block.T @ block
    rising = scipy.linalg.eigvalsh(inverse_root.T @ gram @ inverse_root)
    return rising[::-1][:EIGENVALUES]


def pixel_graphs(data: Path, photos: int) -> None:
    paths = [path for path, _ in bsds(data)][:: 50 // photos][:photos]
    cases = [(path, WIDE) for path in paths]
    cases.append((paths[0], NARROW))
    for path, widths in cases:
        points = photo_points(path, widths)
        name = f"{path.name}, widths {widths}"
        ours = top_eigenvalues(points, "auto")
        mean_product(points, ours, name, judged=widths == WIDE)
        if widths == WIDE:
            against_best_nystrom(points, ours, name)
        else:
            against_fixed_nystrom(points, ours, name)


def mean_product(points: NDArray, ours: Eigensolve, name: str, judged: bool) -> None:
    our_time = ours.seconds / ours.products
    # The solve multiplies two columns at a time, which is cheaper for the direct sum too.
    direct_time = direct_seconds(points, columns=2) / 2
    speedup = direct_time / our_time
    what = f"Mean product over a solve, {name}"
    measured = f"{our_time:.3f} s against {direct_time:.1f} s (scaled): {speedup:.0f}×"
    if judged:
        row(what, measured)
    else:
        row(what, measured)


def against_best_nystrom(points: NDArray, ours: Eigensolve, name: str) -> None:
    """Nyström gets the fewest samples that meet the tolerance, and the quicker of its two forms."""
    exact = top_eigenvalues(points, "separable", tolerance=1e-6).values
    our_error = np.abs(ours.values - exact).max()
    assert our_error <= EIGENVALUE_TOLERANCE
    for samples in NYSTROM_SAMPLES:
        peer = top_eigenvalues(points, "nystrom", samples=samples)
        peer_error = np.abs(peer.values - exact).max()
        if peer_error <= EIGENVALUE_TOLERANCE:
            break
    peer_time = peer.seconds
    if samples <= MAX_ONE_SHOT_SAMPLES:
        peer_time = min(peer_time, seconds(one_shot_nystrom, points, samples))
    speedup = peer_time / ours.seconds
    row(
        f"Top {EIGENVALUES} eigenvalues, {name}",
        f"{ours.seconds:.1f} s (error {our_error:.0e}) against {peer_time:.1f} s "
        f"({samples} samples, error {peer_error:.0e}): {speedup:.1f}×",
    )


def against_fixed_nystrom(points: NDArray, ours: Eigensolve, name: str) -> None:
    samples = 2400
    peer = top_eigenvalues(points, "nystrom", samples=samples)
    peer_error = np.abs(peer.values - ours.values).max()
    row(
        f"Top {EIGENVALUES} eigenvalues, {name}",
        f"{ours.seconds:.1f} s (taken as the reference) against {peer.seconds:.1f} s "
        f"({samples} samples, error {peer_error:.0e}): {peer.seconds / ours.seconds:.1f}×",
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


def warm_up_eigensolver(data: Path) -> None:
    path, _ = next(bsds(data))
    top_eigenvalues(photo_points(path, widths=(30, 0.5)), "separable", tolerance=1e-2)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--photos", type=int, default=3)
    options = arguments.parse_args()
    million_points()
    against_kernel_density()
    growth()
    warm_up_eigensolver(options.data)
    pixel_graphs(options.data, options.photos)


if __name__ == "__main__":
    main()
