"""The metric paper's experiments: its 13 tables, the basis sweep, and its Table II."""

import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import parser, row
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from table_data import TRAINING_SIZES, Split, generated, load, splits

import kernelscope as ks
from kernelscope.core.native import serial_blas
from kernelscope.metric_learning.factor import DenseFactor
from kernelscope.metric_learning.neighbours import judge


def error(split: Split, transform: Callable[[NDArray], NDArray] = np.asarray) -> float:
    """1-NN error in percent, averaged over tied neighbours."""
    rows, classes, queries, truth = split
    with serial_blas():
        return 100 * float(judge(transform(rows), classes, transform(queries), truth).wrong.mean())


def fitted_error(learner: Any, split: Split) -> float:
    with serial_blas():
        return error(split, learner.fit(*split[:2]).transform)


def pinned_peer(name: str, parts: list[Split]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "splits.npz"), Path(folder, "factors.npy")
        np.savez(source, rows=[part[0] for part in parts], classes=[part[1] for part in parts])
        script = Path(__file__).with_name("metric_peers.py")
        if subprocess.run(["uv", "run", "-q", "--script", script, name, source, target]).returncode:
            return [np.nan] * len(parts)
        return [error(p, DenseFactor(f).apply) for p, f in zip(parts, np.load(target), strict=True)]


def small_tables(data: Path, count: int, few: int, fewest: int) -> None:
    learners = {"IGML": ks.IGML(), "SIGML": ks.SIGML(), "NCA": NeighborhoodComponentsAnalysis()}
    results: dict[str, list] = {
        name: [] for name in ("Euclidean", "Auto", *learners, "LMNN", "ITML")
    }
    print("| Table |", " | ".join(results), "|")
    for table, size in TRAINING_SIZES.items():
        parts = list(splits(*load(data, table), size, count))
        results["Euclidean"].append([error(part) for part in parts])
        results["Auto"].append([fitted_error(ks.AutoMetric(), part) for part in parts])
        for name, learner in learners.items():
            chosen = parts if name == "IGML" else parts[:few]
            results[name].append([fitted_error(learner, part) for part in chosen])
        for name in ("LMNN", "ITML"):
            results[name].append(pinned_peer(name, parts[:fewest]))
        print(
            f"| {table} |",
            " | ".join(f"{np.mean(r[-1]):.1f}" for r in results.values()),
            "|",
            flush=True,
        )
    auto, plain = np.array(results.pop("Auto")), np.array(results["Euclidean"])
    for name, errors in results.items():
        theirs = np.array(errors)
        ran = np.isfinite(theirs[:, 0])
        ours, theirs = auto[ran, : theirs.shape[1]].mean(), theirs[ran]
        margin = 1 if name == "Euclidean" else 0
        measured = (
            f"{ours:.2f} against {theirs.mean():.2f} "
            f"({len(theirs)} tables, {theirs.shape[1]} splits)"
        )
        row(
            f"AutoMetric and {name}",
            measured,
            f"over {margin} below",
            ours + margin < theirs.mean(),
        )
    losses = dict(zip(TRAINING_SIZES, (auto - plain).mean(1), strict=True))
    for kind in ("dense", "sparse", "correlated"):
        parts = list(splits(*generated(kind, 1100, 90), 100, few))
        losses[f"{kind} 100 × 90"] = np.mean(
            [fitted_error(ks.AutoMetric(), p) - error(p) for p in parts]
        )
    worst = max(losses, key=losses.__getitem__)
    row(
        "Worst table against Euclidean",
        f"{losses[worst]:+.2f} on {worst}",
        "≤ +1",
        losses[worst] <= 1,
    )


def basis_sweep(data: Path) -> None:
    for table, size in (("usps", 7700), ("20newsgroups", 11370)):
        part = next(splits(*load(data, table), size, 1))
        plain, igml = error(part), fitted_error(ks.IGML(), part)
        for basis in (3, 5, 10, 20, 40):
            ours, pca = (fitted_error(make(basis), part) for make in (ks.EIGML, PCA))
            measured = f"EIGML {ours:.2f}, PCA {pca:.2f}, IGML {igml:.2f}, Euclidean {plain:.2f}"
            judged = table == "usps" and basis == 20
            row(
                f"{table}, basis {basis}",
                measured,
                *(("lowest", ours < min(pca, igml, plain)) if judged else ("", None)),
            )


def rank_table(data: Path) -> None:
    for table in ("waveform", "twonorm"):
        rows, classes = load(data, table)
        part, cells = next(splits(rows, classes, round(0.7 * len(rows)), 1)), []
        for rank in (30, 50, 100, 200, 500, 1000, None):
            started = time.perf_counter()
            learner = ks.SIGML(1, 10, rank).fit(*part[:2])
            taken = time.perf_counter() - started
            cells.append(f"{rank or 'full'}: {error(part, learner.transform):.1f} in {taken:.1f} s")
        row(f"SIGML by rank, {table}", "; ".join(cells))


if __name__ == "__main__":
    arguments = parser(__doc__)
    help_text = "for ours; for SIGML and NCA; for LMNN and ITML"
    arguments.add_argument("--splits", type=int, nargs=3, default=(100, 4, 1), help=help_text)
    arguments.add_argument("--small-only", action="store_true", help="skip the sweep and Table II")
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    small_tables(options.data, *options.splits)
    if not options.small_only:
        basis_sweep(options.data)
        rank_table(options.data)
