"""t-SNE of the USPS digits beside umap-learn and openTSNE, and the ways to sum its repulsion."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openTSNE
from common import parser, row, seconds, timed
from numpy.typing import NDArray
from scipy.sparse import coo_array
from table_data import load

import kernelscope as ks
from kernelscope.embedding.grid import by_grid
from kernelscope.embedding.quality import quality
from kernelscope.embedding.repulsion import by_tree

PARTS = ("umap", "usps", "large")
TRUST_SAMPLE = 2500  # rows

# Replaces the rows in a file by their layout. Prints the seconds, and the peak memory in KiB.
TSNE_SCRIPT = """
import sys, time, numpy as np, kernelscope as ks
rows = np.load(sys.argv[1])
ks.TSNE().fit(rows[:2000])
started = time.perf_counter()
np.save(sys.argv[1], ks.TSNE().fit_transform(rows))
print(time.perf_counter() - started, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


class PeerRun(NamedTuple):
    seconds: float
    method: str
    layout: NDArray
    affinities: coo_array


def divergences(p: coo_array, layouts: list[NDArray]) -> list[float]:
    """KL(P ‖ Q) of each layout, with an exact Z."""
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
    taken = time.perf_counter() - started
    return PeerRun(taken, method, np.array(layout), coo_array(layout.affinities.P))


def trustworthiness(rows: NDArray, layout: NDArray) -> float:
    return quality(rows, layout, count=10, sample=TRUST_SAMPLE).trustworthiness


def against_open_tsne(rows: NDArray, methods: tuple[str, ...]) -> NDArray:
    """Compare with the quickest of openTSNE's `methods`, and return our layout."""
    layout, our_time, peak_gb = our_tsne(rows)
    peer = min((open_tsne(rows, method) for method in methods), key=lambda run: run.seconds)
    speedup = peer.seconds / our_time
    row(
        f"t-SNE of {len(rows):,} rows, against openTSNE",
        f"{our_time:.1f} s against {peer.seconds:.1f} s ({peer.method}): {speedup:.1f}×; "
        f"{peak_gb:.2f} GB",
    )
    our_trust = trustworthiness(rows, layout)
    peer_trust = trustworthiness(rows, peer.layout)
    row("Trustworthiness", f"{our_trust:.4f} against {peer_trust:.4f}")
    our_kl, peer_kl = divergences(peer.affinities, [layout, peer.layout])
    row("KL divergence", f"{our_kl:.3f} against {peer_kl:.3f}")
    return layout


def against_umap(rows: NDArray) -> None:
    """Medians of three turns each, after one that compiles. A seed would hold UMAP to one core."""
    import umap  # which takes seconds

    times: dict[type, list[float]] = {ks.TSNE: [], umap.UMAP: []}
    trusts: dict[type, list[float]] = {ks.TSNE: [], umap.UMAP: []}
    for method in times:
        method().fit(rows)
    for _ in range(3):
        for method in times:
            layout, taken = timed(method().fit_transform, rows)
            times[method].append(taken)
            trusts[method].append(trustworthiness(rows, layout))
    our_time, peer_time = map(statistics.median, times.values())
    our_trust, peer_trust = map(statistics.median, trusts.values())
    row(
        f"t-SNE of {len(rows):,} rows, against umap-learn",
        f"{our_time:.1f} s against {peer_time:.1f} s: {peer_time / our_time:.1f}×",
    )
    row("Trustworthiness", f"{our_trust:.4f} against {peer_trust:.4f}")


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


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    options = arguments.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        arguments.error(f"No part is called {unknown.pop()}. Choose among {', '.join(PARTS)}.")
    usps, _ = load(options.data, "usps")
    if "umap" in options.parts:
        against_umap(usps)
    if "usps" in options.parts:
        layout = against_open_tsne(usps, methods=("bh", "fft"))
        repulsions(layout)
    if "large" in options.parts:  # where Barnes-Hut is far behind
        against_open_tsne(shifted_digits(usps, 100_000), methods=("fft",))


if __name__ == "__main__":
    main()
