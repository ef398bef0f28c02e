"""t-SNE beside openTSNE, SNE's gradient and unrolling, and the choice of repulsion."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openTSNE
from common import parser, row, seconds
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.datasets import make_s_curve, make_swiss_roll
from table_data import load

import kernelscope as ks
from kernelscope.embedding.affinities import conditional
from kernelscope.embedding.grid import by_grid
from kernelscope.embedding.objectives import GaussianObjective
from kernelscope.embedding.quality import quality
from kernelscope.embedding.repulsion import by_tree
from kernelscope.numerics.neighbours import nearest

PERPLEXITY = 30
SNE_KERNEL = ks.Gaussian(0.5**0.5)  # exp(-d²)

# Replaces the rows in a file by their layout. Prints the seconds, and the peak memory in KiB.
TSNE_SCRIPT = """
import sys, time, numpy as np, kernelscope as ks
rows = np.load(sys.argv[1])
ks.TSNE(max_iter=30).fit(rows[:2000])
started = time.perf_counter()
np.save(sys.argv[1], ks.TSNE().fit_transform(rows))
print(time.perf_counter() - started, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


class PeerRun(NamedTuple):
    seconds: float
    method: str
    layout: NDArray


def divergences(rows: NDArray, layouts: list[NDArray]) -> list[float]:
    """KL(P ‖ Q) of each layout, with openTSNE's own P and an exact Z."""
    affinities = openTSNE.affinity.PerplexityBasedNN(rows, PERPLEXITY, n_jobs=-1, random_state=0)
    p = affinities.P.tocoo()
    values = []
    for y in layouts:
        kernel = ks.KernelOperator(y, ks.StudentT(1), method="direct", tolerance=1e-4)
        z = (kernel @ np.ones(len(y)) - 1).sum()
        q = 1 / (1 + np.square(y[p.row] - y[p.col]).sum(1)) / z
        values.append(float(p.data @ np.log(np.maximum(p.data, 1e-300) / q)))
    return values


def our_tsne(rows: NDArray) -> tuple[NDArray, float, float]:
    """The layout, the seconds and the peak memory in GB, from a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npy")
        np.save(path, rows)
        printed = subprocess.check_output([sys.executable, "-c", TSNE_SCRIPT, path])
        taken, peak_kib = map(float, printed.split())
        return np.load(path), taken, peak_kib * 1024 / 1e9


def open_tsne(rows: NDArray, method: str) -> PeerRun:
    started = time.perf_counter()
    layout = openTSNE.TSNE(negative_gradient_method=method, n_jobs=-1, random_state=0).fit(rows)
    return PeerRun(time.perf_counter() - started, method, np.array(layout))


def trustworthiness(rows: NDArray, layout: NDArray, sample: int) -> float:
    return quality(rows, layout, count=10, sample=sample).trustworthiness


def against_open_tsne(rows: NDArray, methods: tuple[str, ...], goal: int) -> NDArray:
    """Compare with the quickest of openTSNE's `methods`, and return our layout."""
    layout, our_time, peak_gb = our_tsne(rows)
    peer = min((open_tsne(rows, method) for method in methods), key=lambda run: run.seconds)
    speedup = peer.seconds / our_time
    row(
        f"t-SNE of {len(rows):,} rows",
        f"{our_time:.1f} s against {peer.seconds:.1f} s ({peer.method}): {speedup:.1f}×; "
        f"{peak_gb:.2f} GB",
    )
    our_trust = trustworthiness(rows, layout, sample=2500)
    peer_trust = trustworthiness(rows, peer.layout, sample=2500)
    row("Trustworthiness", f"{our_trust:.4f} against {peer_trust:.4f}")
    our_kl, peer_kl = divergences(rows, [layout, peer.layout])
    row("KL divergence", f"{our_kl:.3f} against {peer_kl:.3f}")
    return layout


def shifted_digits(digits: NDArray, count: int) -> NDArray:
    """Random 8×8 digits, each moved by up to half a pixel each way, with noise."""
    random = np.random.default_rng(0)
    images = digits[random.integers(len(digits), size=count)].reshape(-1, 8, 8)
    for axis in (1, 2):
        shift = random.uniform(-0.5, 0.5, (count, 1, 1))
        moved = np.where(shift > 0, np.roll(images, 1, axis), np.roll(images, -1, axis))
        images = images + np.abs(shift) * (moved - images)
    return images.reshape(count, 64) + random.normal(0, 5, (count, 64))


def repulsions(layout: NDArray) -> None:
    exact = by_tree(layout, angle=0)[:, 1:]
    weights = np.column_stack([np.ones(len(layout)), layout - layout.mean(0)])

    def by_dual_trees(y: NDArray) -> NDArray:
        squared_kernel = ks.KernelOperator(  # (1 + d²)⁻²
            y * 3**0.5, ks.StudentT(1, dof=3), method="dual-tree", tolerance=1e-6, columns=3
        )
        sums = squared_kernel @ weights
        return sums[:, :1] * weights - sums

    for name, method in (("grid", by_grid), ("Barnes–Hut", by_tree), ("dual trees", by_dual_trees)):
        error = np.linalg.norm(method(layout)[:, 1:] - exact) / np.linalg.norm(exact)
        milliseconds = 1000 * seconds(method, layout, repeats=5)
        row(f"Repulsion by {name}", f"{milliseconds:.1f} ms, error {error:.1e}")


def exact_sne_gradient(p: csr_array, y: NDArray, rows: NDArray) -> NDArray:
    kernel = ks.KernelOperator(y, SNE_KERNEL, method="direct", tolerance=1e-12)
    totals = kernel @ np.ones(len(y)) - 1
    w = SNE_KERNEL(y[rows], y)
    pull = (p + p.T)[rows].toarray() - w / totals[rows, None] - w / totals
    return 2 * (pull.sum(1)[:, None] * y[rows] - pull @ y)


def sne_gradient() -> None:
    points, angles = make_swiss_roll(50_000, random_state=0)
    neighbours, squared_distances = nearest(points, 3 * PERPLEXITY)
    p = conditional(neighbours, squared_distances, PERPLEXITY, len(points))
    unrolled = np.column_stack([angles**2 / 2, points[:, 1]]) * 2.2
    y = unrolled + np.random.default_rng(0).normal(0, 0.1, unrolled.shape)
    fast = GaussianObjective(p)
    direct = GaussianObjective(p, method="direct")
    exact = exact_sne_gradient(p, y, rows=np.arange(500))
    error = np.linalg.norm(fast(y).gradient[:500] - exact) / np.linalg.norm(exact)
    fast_time = seconds(lambda: fast(y, exaggeration=1, with_value=False), repeats=5)
    direct_time = seconds(lambda: direct(y, exaggeration=1, with_value=False))
    speedup = direct_time / fast_time
    row(
        "SNE's gradient, 50,000 points",
        f"{fast_time:.3f} s against {direct_time:.1f} s by our direct sum: {speedup:.0f}×, "
        f"error {error:.0e}",
    )


def sne_unrolling() -> None:
    for make in (make_s_curve, make_swiss_roll):
        points, _ = make(2000, random_state=0)
        trust = trustworthiness(points, ks.SNE().fit_transform(points), sample=2000)
        row(f"SNE, {make.__name__}", f"trustworthiness {trust:.4f}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=["sne", "usps", "large"])
    options = arguments.parse_args()
    usps, _ = load(options.data, "usps")
    if "sne" in options.parts:
        sne_gradient()
        sne_unrolling()
    if "usps" in options.parts:
        layout = against_open_tsne(usps, methods=("bh", "fft"), goal=4)
        repulsions(layout)
    if "large" in options.parts:  # where Barnes-Hut is far behind
        against_open_tsne(shifted_digits(usps, 100_000), methods=("fft",), goal=2)


if __name__ == "__main__":
    main()
