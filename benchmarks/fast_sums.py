"""The fast sums against our direct sum, scikit-learn and Nyström, and their growth with N."""

import itertools
import time
import tracemalloc
from pathlib import Path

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


def clustered(count: int, dimensions: int) -> NDArray:
    """Twenty Gaussian clusters, in widths of 5% of the range."""
    return generated("clusters", count, dimensions) / 0.05


def one_sum(points: NDArray, weights: NDArray, method: str, tolerance: float = 1e-6) -> NDArray:
    return ks.KernelOperator(points, UNIT, method, tolerance) @ weights


def direct_seconds(points: NDArray, columns: int = 1) -> float:
    """Our fastest float32 direct sum, scaled from sampled rows."""
    rows = points[RANDOM.choice(len(points), int(3e9 / len(points)), replace=False)]
    operator = ks.KernelOperator(points, UNIT, "direct", 1e-3, targets=rows, columns=columns)
    assert "float32" in operator.description
    weights = RANDOM.standard_normal((len(points), columns))
    return seconds(operator.matmat, weights, repeats=3) * len(points) / len(rows)


def million_points() -> None:
    for dimensions, target in ((2, 100), (3, 30)):
        points, weights = clustered(10**6, dimensions), RANDOM.standard_normal(10**6)
        fast, direct = seconds(one_sum, points, weights, "auto", repeats=3), direct_seconds(points)
        measured = f"{fast:.2f} s against {direct:.0f} s (scaled): {direct / fast:.0f}×"
        row(
            f"1,000,000 points in {dimensions}-D", measured, f"≥ {target}×", direct >= target * fast
        )


def against_kernel_density() -> None:
    points, ones = clustered(100_000, 3), np.ones(100_000)
    sample, normaliser = points[:2000], len(points) * (2 * np.pi) ** 1.5
    exact = UNIT(sample[:200], points).sum(1)
    our_error = np.abs(one_sum(points, ones, "auto")[:200] - exact).max()
    fast = seconds(one_sum, points, ones, "auto", repeats=3)
    # The same promise: an absolute error of 1e-6 times the total weight.
    peer = KernelDensity(bandwidth=1.0, atol=1e-6 * len(points) / normaliser)
    slow = seconds(peer.fit, points) + seconds(peer.score_samples, sample) * len(points) / 2000
    its_error = np.abs(np.exp(peer.score_samples(sample[:200])) * normaliser - exact).max()
    measured = (
        f"{fast:.3f} s (error {our_error / len(points):.0e}) against {slow:.0f} s (scaled; error "
        f"{its_error / len(points):.0e}): {slow / fast:.0f}×"
    )
    row("100,000 points in 3-D, KernelDensity", measured, "≥ 20×", slow >= 20 * fast)


def photo_points(path: Path, colour: float, space: float) -> NDArray:
    pixels = ks.read_image(path).pixels
    return pixel_points(pixels, np.ones(pixels.shape[:2], bool), True, colour, space)


def top_eigenvalues(points: NDArray, method: str, tolerance: float, samples: int = 1) -> tuple:
    """Of the pixel graph as Segment regularises it. Also the products made and their time."""
    started = time.perf_counter()
    affinity = ks.KernelOperator(
        points, UNIT, method, tolerance, products=20, columns=2, samples=samples
    )
    # An eigenvalue's error is about the square of its residual, over the gap to the rest.
    step = ks.finish(ks.lanczos(affinity.normalised(0.1), 8, tolerance=20 * tolerance))
    return step.values, step.products + 1, time.perf_counter() - started


def one_shot_nystrom(points: NDArray, samples: int) -> tuple:
    """The closed form of Fowlkes and others, with no iteration."""
    started = time.perf_counter()
    chosen = points[np.random.default_rng(0).choice(len(points), samples, replace=False)]
    values, vectors = np.linalg.eigh(UNIT(chosen, chosen))
    root = vectors[:, values > 1e-8 * values[-1]] / np.sqrt(values[values > 1e-8 * values[-1]])
    across = ks.KernelOperator(chosen, UNIT, "direct", targets=points)
    degrees = np.maximum(across @ (root @ (root.T @ (across.T @ np.ones(len(points))))), 1)
    scale, gram = (degrees + 0.1 * degrees.mean()) ** -0.5, np.zeros((samples, samples))
    for start in range(0, len(points), 4096):
        block = UNIT(points[start : start + 4096], chosen) * scale[start : start + 4096, None]
        gram += block.T @ block
    top = scipy.linalg.eigvalsh(root.T @ gram @ root)[:-9:-1]
    return top, 0, time.perf_counter() - started


def pixel_graphs(data: Path, photos: int) -> None:
    paths = [path for path, _ in bsds(data)][:: 50 // photos][:photos]
    for widths in ((15, 0.15), (8, 0.05)):
        for path in paths if widths[0] == 15 else paths[:1]:
            points, name = photo_points(path, *widths), f"{path.name}, widths {widths}"
            values, products, ours = top_eigenvalues(points, "auto", 1e-4)
            # The solve multiplies two columns at a time, which is cheaper for the direct sum too.
            each, direct = ours / products, direct_seconds(points, 2) / 2
            measured = f"{each:.3f} s against {direct:.1f} s (scaled): {direct / each:.0f}×"
            verdict = ("≥ 30×", direct >= 30 * each) if widths[0] == 15 else ("", None)
            row(f"Mean product over a solve, {name}", measured, *verdict)
            against_nystrom(points, values, ours, name, widths[0] == 15)


def against_nystrom(points: NDArray, values: NDArray, ours: float, name: str, judged: bool) -> None:
    exact = top_eigenvalues(points, "separable", 1e-6)[0] if judged else values
    assert np.abs(values - exact).max() <= 1e-4
    for samples in (400, 800, 1200, 1600, 2400, 3200, 4800, 6400) if judged else (2400,):
        found, _, slow = top_eigenvalues(points, "nystrom", 1e-4, samples)
        if (error := np.abs(found - exact).max()) <= 1e-4:
            break
    if judged and samples <= 1600:  # beyond that, its cubic cost loses
        slow = min(slow, one_shot_nystrom(points, samples)[2])
    own = f"error {np.abs(values - exact).max():.0e}" if judged else "taken as the reference"
    measured = (
        f"{ours:.1f} s ({own}) against {slow:.1f} s "
        f"({samples} samples, error {error:.0e}): {slow / ours:.1f}×"
    )
    row(
        f"Top 8 eigenvalues, {name}",
        measured,
        *(("≥ 3×", slow >= 3 * ours) if judged else ("", None)),
    )


def growth() -> None:
    cases = ("fgt", 3, 0.05), ("ifgt", 3, 0.2), ("ifgt", 6, 1.0), ("ifgt", 6, 1.5)
    for (method, dimensions, width), kind in itertools.product(cases, ("clusters", "uniform")):
        figures = []
        for count in (100_000, 1_000_000):
            call = generated(kind, count, dimensions) / width, RANDOM.standard_normal(count), method
            taken = seconds(one_sum, *call, repeats=3 if count < 10**6 else 1)
            tracemalloc.start()
            one_sum(*call)
            figures.append((taken, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        slower, larger = np.divide(figures[1], figures[0])
        what = f"100,000 to 1,000,000 points, {kind}, {method} in {dimensions}-D, width {width}"
        measured = f"{slower:.1f}× the time, {larger:.1f}× the memory"
        row(what, measured, "≤ 13×, ≤ 11×", slower <= 13 and larger <= 11)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--photos", type=int, default=3)
    options = arguments.parse_args()
    million_points()
    against_kernel_density()
    growth()
    top_eigenvalues(photo_points(next(bsds(options.data))[0], 30, 0.5), "separable", 1e-2)  # warm
    pixel_graphs(options.data, options.photos)
