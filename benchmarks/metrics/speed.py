"""Time and memory of the metric learners and of reading tables."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, peak_memory, row, seconds, timed
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from table_data import generated, load, splits

import kernelscope as ks
from kernelscope.metric_learning.diffusion import low_rank

SIGML_SCRIPT = """
import sys, numpy as np, kernelscope as ks
stored = np.load(sys.argv[1])
ks.SIGML(sigma=1, sigma_d=10).fit(stored["rows"], stored["classes"])
"""


def dense_sigml(rows: NDArray, classes: NDArray) -> NDArray:
    """SIGML's matrix A at σ = 1 and σ_d = 10.

    It takes one `eigh` for each class, which is quicker than one for all.
    """
    columns = rows.shape[1]
    scatter = np.zeros((columns, columns))
    for label in np.unique(classes):
        members = rows[classes == label]
        w = np.exp(-cdist(members, members, "sqeuclidean") / 2) - np.eye(len(members))
        values, vectors = np.linalg.eigh(w / np.sqrt(np.outer(w.sum(1), w.sum(1))))
        projections = vectors.T @ members
        scatter += projections.T * np.exp(50 * (1 - values)) @ projections  # 50 is σ_d² / 2
    return np.linalg.inv(scatter)


def against_nca(rows: NDArray, classes: NDArray) -> None:
    our_time = seconds(ks.AutoMetric().fit, rows, classes, repeats=3)
    peer_time = seconds(NeighborhoodComponentsAnalysis().fit, rows, classes)
    speedup = peer_time / our_time
    row("AutoMetric and NCA", f"{our_time:.2f} s against {peer_time:.1f} s: {speedup:.0f}×")


def against_dense_sigml(rows: NDArray, classes: NDArray) -> None:
    learner = ks.SIGML(sigma=1, sigma_d=10)
    our_time = seconds(learner.fit, rows, classes, repeats=5)
    exact, peer_time = timed(dense_sigml, rows, classes)
    matrix = learner.components_.T @ learner.components_
    error = np.linalg.norm(matrix - exact) / np.linalg.norm(exact)
    speedup = peer_time / our_time
    row(
        "SIGML-F and dense eigh",
        f"{our_time:.2f} s against {peer_time:.1f} s: {speedup:.0f}×, A equal to {error:.0e}",
    )


def low_rank_solvers(rows: NDArray, classes: NDArray) -> None:
    for rank in (30, 100, 200):
        solve = partial(low_rank, rows, rows, classes, sigma=1, rank=rank, seed=0)
        lanczos_time = seconds(partial(solve, dense=False))
        dense_time = seconds(partial(solve, dense=True))
        row(f"SIGML-L, rank {rank}", f"Lanczos {lanczos_time:.1f} s, dense {dense_time:.1f} s")


def long_table(rows: NDArray, classes: NDArray, folder: Path) -> None:
    """SIGML's memory on ten noisy copies of the rows."""
    copies = np.tile(rows, (10, 1))
    copies += np.random.default_rng(0).normal(0, 0.05, copies.shape)
    path = folder / "rows.npz"
    np.savez(path, rows=copies, classes=np.tile(classes, 10))
    peak_gb = peak_memory(SIGML_SCRIPT, path)
    what = f"SIGML-F on {len(copies):,} rows, whole process"
    row(what, f"{peak_gb:.2f} GB")


def on_twonorm(data: Path, folder: Path) -> None:
    rows, classes = load(data, "twonorm")
    split = next(splits(rows, classes, size=5180, count=1))
    against_nca(split.rows, split.classes)
    against_dense_sigml(split.rows, split.classes)
    low_rank_solvers(split.rows, split.classes)
    long_table(split.rows, split.classes, folder)


def wide_table() -> None:
    rows, classes = generated("dense", rows=2000, columns=20_000)
    tracemalloc.start()
    taken = seconds(ks.EIGML().fit, rows, classes)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    memory_ratio = 1 + peak_bytes / rows.nbytes
    row("EIGML on 2,000 × 20,000, the table included", f"{memory_ratio:.1f}× in {taken:.1f} s")


def write_million_rows(path: Path) -> None:
    rows, classes = generated("dense", rows=50_000, columns=19)
    frame = pd.DataFrame(rows.round(5)).add_prefix("x").assign(label=classes)
    header, body = frame.to_csv(index=False).split("\n", 1)
    path.write_text(header + "\n" + body * 20)


def read_features(path: Path) -> NDArray:
    return ks.read_table(path).features


def reading(folder: Path) -> None:
    path = folder / "long.csv"
    write_million_rows(path)
    readers = (ks.read_table, read_features, pd.read_csv)
    rounds = [[seconds(reader, path) for reader in readers] for _ in range(5)]
    table_time, features_time, peer_time = np.median(rounds, axis=0)
    our_times = {"Reading 1,000,000 × 20": table_time, "With the feature matrix": features_time}
    for what, our_time in our_times.items():
        ratio = our_time / peer_time
        measured = f"{our_time:.2f} s against {peer_time:.2f} s: {ratio:.2f}×"
        row(what, measured)


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        reading(Path(scratch))
        on_twonorm(data, Path(scratch))
        wide_table()


if __name__ == "__main__":
    main(parser(__doc__).parse_args().data)
