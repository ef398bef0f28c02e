"""t-SNE beside openTSNE, SNE's gradient and unrolling, and the choice of repulsion."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import openTSNE
from common import parser, row, seconds
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.datasets import make_s_curve, make_swiss_roll
from table_data import load

import kernelscope as ks
from kernelscope.embedding.affinities import conditional
from kernelscope.embedding.objectives import GaussianObjective
from kernelscope.embedding.quality import quality
from kernelscope.embedding.repulsion import by_grid, by_tree
from kernelscope.numerics.neighbours import nearest

ALONE = """
import sys, time, numpy as np, kernelscope as ks
rows = np.load(sys.argv[1])
ks.TSNE(max_iter=30).fit(rows[:2000])
started = time.perf_counter()
np.save(sys.argv[1], ks.TSNE().fit_transform(rows))
print(time.perf_counter() - started, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def divergence(rows: NDArray, layouts: list[NDArray]) -> list[float]:
    """KL(P ‖ Q) of each layout, with openTSNE's own P and an exact Z."""
    p = openTSNE.affinity.PerplexityBasedNN(rows, 30, n_jobs=-1, random_state=0).P.tocoo()
    values = []
    for y in layouts:
        total = (ks.KernelOperator(y, ks.StudentT(1), "direct", 1e-4) @ np.ones(len(y)) - 1).sum()
        q = 1 / (1 + np.square(y[p.row] - y[p.col]).sum(1)) / total
        values.append(float(p.data @ np.log(np.maximum(p.data, 1e-300) / q)))
    return values


def against_open_tsne(rows: NDArray, methods: tuple[str, ...], target: int) -> NDArray:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), rows)
        ours, peak = map(
            float, subprocess.check_output([sys.executable, "-c", ALONE, path]).split()
        )
        layout = np.load(path)
    runs = []
    for method in methods:
        started = time.perf_counter()
        found = openTSNE.TSNE(negative_gradient_method=method, n_jobs=-1, random_state=0).fit(rows)
        runs.append((time.perf_counter() - started, method, np.array(found)))
    peer, method, theirs = min(runs)
    name, trust = (
        f"t-SNE of {len(rows):,} rows",
        [quality(rows, y, 10, 2500)[0] for y in (layout, theirs)],
    )
    measured = (
        f"{ours:.1f} s against {peer:.1f} s ({method}): {peer / ours:.1f}×; "
        f"{peak * 1024 / 1e9:.2f} GB"
    )
    row(name, measured, f"≥ {target}×; ≤ 1.5 GB", peer >= target * ours and peak * 1024 <= 1.5e9)
    row(
        "Trustworthiness",
        "{:.4f} against {:.4f}".format(*trust),
        "within 0.002",
        trust[0] >= trust[1] - 0.002,
    )
    kl = divergence(rows, [layout, theirs])
    row("KL divergence", "{:.3f} against {:.3f}".format(*kl), "within 2%", kl[0] <= 1.02 * kl[1])
    return layout


def shifted_digits(digits: NDArray, count: int) -> NDArray:
    """Each moved by up to half a pixel each way, with noise."""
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
        sums = (
            ks.KernelOperator(y * 3**0.5, ks.StudentT(1, 3), "dual-tree", 1e-6, columns=3) @ weights
        )
        return sums[:, :1] * weights - sums

    for name, method in (("grid", by_grid), ("Barnes–Hut", by_tree), ("dual trees", by_dual_trees)):
        error = np.linalg.norm(method(layout)[:, 1:] - exact) / np.linalg.norm(exact)
        row(
            f"Repulsion by {name}",
            f"{1000 * seconds(method, layout, repeats=5):.1f} ms, error {error:.1e}",
        )


def exact_sne_gradient(p: csr_array, y: NDArray, rows: NDArray, totals: NDArray) -> NDArray:
    w = ks.Gaussian(0.5**0.5)(y[rows], y)
    pull = (p + p.T)[rows].toarray() - w / totals[rows, None] - w / totals
    return 2 * (pull.sum(1)[:, None] * y[rows] - pull @ y)


def sne() -> None:
    points, along = make_swiss_roll(50_000, random_state=0)
    p = conditional(*nearest(points, 90), 30, len(points))
    y = np.column_stack([along**2 / 2, points[:, 1]]) * 2.2 + np.random.default_rng(0).normal(
        0, 0.1, (50_000, 2)
    )
    fast, direct = GaussianObjective(p), GaussianObjective(p, "direct")
    totals = ks.KernelOperator(y, ks.Gaussian(0.5**0.5), "direct", 1e-12) @ np.ones(len(y)) - 1
    exact = exact_sne_gradient(p, y, np.arange(500), totals)
    error = np.linalg.norm(fast(y).gradient[:500] - exact) / np.linalg.norm(exact)
    ours, slow = seconds(fast, y, 1, False, repeats=5), seconds(direct, y, 1, False)
    measured = (
        f"{ours:.3f} s against {slow:.1f} s by our direct sum: {slow / ours:.0f}×, "
        f"error {error:.0e}"
    )
    row(
        "SNE's gradient, 50,000 points",
        measured,
        "≥ 20×, ≤ 1e-3",
        slow >= 20 * ours and error <= 1e-3,
    )
    for make in (make_s_curve, make_swiss_roll):
        points = make(2000, random_state=0)[0]
        trust = quality(points, ks.SNE().fit_transform(points), 10, 2000)[0]
        row(f"SNE, {make.__name__}", f"trustworthiness {trust:.4f}", "≥ 0.99", trust >= 0.99)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=["sne", "usps", "large"])
    options = arguments.parse_args()
    usps = load(options.data, "usps")[0]
    if "sne" in options.parts:
        sne()
    if "usps" in options.parts:
        repulsions(against_open_tsne(usps, ("bh", "fft"), 4))
    if "large" in options.parts:  # where Barnes-Hut is far behind
        against_open_tsne(shifted_digits(usps, 100_000), ("fft",), 2)
