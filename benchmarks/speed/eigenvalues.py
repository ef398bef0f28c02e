"""The top eigenvalues of a photo's pixel graph, against Nyström's method."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.linalg
from common import bsds, parser, row, seconds
from fast_sums import UNIT, direct_seconds
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.features.colour import pixel_points

EIGENVALUES = 8
EIGENVALUE_TOLERANCE = 1e-4
REGULARISATION = 0.1
NYSTROM_SAMPLES = (400, 800, 1200, 1600, 2400, 3200, 4800, 6400)
MAX_ONE_SHOT_SAMPLES = 1600  # beyond that, the closed form's cubic cost loses

# The kernel's widths in colour and in space.
WIDE = (15, 0.15)
NARROW = (8, 0.05)


class Eigensolve(NamedTuple):
    values: NDArray
    products: int
    seconds: float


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
        mean_product(points, ours, name)
        if widths == WIDE:
            against_best_nystrom(points, ours, name)
        else:
            against_fixed_nystrom(points, ours, name)


def mean_product(points: NDArray, ours: Eigensolve, name: str) -> None:
    our_time = ours.seconds / ours.products
    # The solve multiplies two columns at a time, which is cheaper for the direct sum too.
    direct_time = direct_seconds(points, columns=2) / 2
    speedup = direct_time / our_time
    what = f"Mean product over a solve, {name}"
    measured = f"{our_time:.3f} s against {direct_time:.1f} s (scaled): {speedup:.0f}×"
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


def warm_up_eigensolver(data: Path) -> None:
    path, _ = next(bsds(data))
    top_eigenvalues(photo_points(path, widths=(30, 0.5)), "separable", tolerance=1e-2)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--photos", type=int, default=3)
    options = arguments.parse_args()
    warm_up_eigensolver(options.data)
    pixel_graphs(options.data, options.photos)


if __name__ == "__main__":
    main()
