"""Time and memory of the metric learners and of reading tables."""

import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from common import PEAK_MEMORY, parser, row, seconds
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from table_data import generated, load, splits

import kernelscope as ks
from kernelscope.metric_learning.diffusion import low_rank

PEAK = """
import sys, numpy as np, kernelscope as ks
stored = np.load(sys.argv[1])
ks.SIGML(1, 10).fit(stored["rows"], stored["classes"])
"""


def dense_sigml(rows: NDArray, classes: NDArray) -> NDArray:
    """σ = 1 and σ_d = 10, with one `eigh` for each class, which is quicker than one for all."""
    scatter = np.zeros((rows.shape[1],) * 2)
    for members in (rows[classes == c] for c in np.unique(classes)):
        w = np.exp(-cdist(members, members, "sqeuclidean") / 2) - np.eye(len(members))
        values, vectors = np.linalg.eigh(w / np.sqrt(np.outer(w.sum(1), w.sum(1))))
        along = vectors.T @ members
        scatter += along.T * np.exp(50 * (1 - values)) @ along
    return np.linalg.inv(scatter)


def on_twonorm(data: Path, folder: Path) -> None:
    rows, classes, *_ = next(splits(*load(data, "twonorm"), 5180, 1))
    ours = seconds(ks.AutoMetric().fit, rows, classes, repeats=3)
    peer = seconds(NeighborhoodComponentsAnalysis().fit, rows, classes)
    row(
        "AutoMetric and NCA",
        f"{ours:.2f} s against {peer:.1f} s: {peer / ours:.0f}×",
        "≥ 10×",
        peer >= 10 * ours,
    )

    learner, found = ks.SIGML(1, 10), []
    ours = seconds(learner.fit, rows, classes, repeats=5)
    peer = seconds(lambda: found.append(dense_sigml(rows, classes)))
    gap = np.linalg.norm(learner.components_.T @ learner.components_ - found[0]) / np.linalg.norm(
        found[0]
    )
    measured = f"{ours:.2f} s against {peer:.1f} s: {peer / ours:.0f}×, A equal to {gap:.0e}"
    row("SIGML-F and dense eigh", measured, "≥ 15×, 1e-4", peer >= 15 * ours and gap <= 1e-4)

    for rank in (30, 100, 200):
        times = [
            seconds(low_rank, rows, rows, classes, 1, rank, 0, dense) for dense in (False, True)
        ]
        row(f"SIGML-L, rank {rank}", "Lanczos {:.1f} s, dense {:.1f} s".format(*times))

    more = np.tile(rows, (10, 1)) + np.random.default_rng(0).normal(0, 0.05, (51_800, 20))
    np.savez(folder / "rows.npz", rows=more, classes=np.tile(classes, 10))
    peak = float(
        subprocess.check_output([sys.executable, "-c", PEAK + PEAK_MEMORY, folder / "rows.npz"])
    )
    row("SIGML-F on 51,800 rows, whole process", f"{peak:.2f} GB", "≤ 1 GB", peak <= 1)


def wide_table() -> None:
    rows, classes = generated("dense", 2000, 20_000)
    tracemalloc.start()
    taken = seconds(ks.EIGML().fit, rows, classes)
    share = 1 + tracemalloc.get_traced_memory()[1] / rows.nbytes
    tracemalloc.stop()
    row(
        "EIGML on 2,000 × 20,000, the table included",
        f"{share:.1f}× in {taken:.1f} s",
        "≤ 3×",
        share <= 3,
    )


def reading(folder: Path) -> None:
    rows, classes = generated("dense", 50_000, 19)
    head, body = (
        pd.DataFrame(rows.round(5))
        .add_prefix("x")
        .assign(label=classes)
        .to_csv(index=False)
        .split("\n", 1)
    )
    (path := folder / "long.csv").write_text(head + "\n" + body * 20)
    readers = ks.read_table, lambda file: ks.read_table(file).features, pd.read_csv
    read, stacked, peer = np.median([[seconds(r, path) for r in readers] for _ in range(5)], axis=0)
    for what, ours in (("Reading 1,000,000 × 20", read), ("With the feature matrix", stacked)):
        row(
            what, f"{ours:.2f} s against {peer:.2f} s: {ours / peer:.2f}×", "≤ 2×", ours <= 2 * peer
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        reading(Path(scratch))
        on_twonorm(parser(__doc__).parse_args().data, Path(scratch))
        wide_table()
