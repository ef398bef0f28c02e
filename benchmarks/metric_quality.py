"""The metric paper's experiments: its 13 tables, the basis sweep, and its Table II."""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import parser, row, seconds
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from table_data import TRAINING_SIZES, Split, generated, load, splits

import kernelscope as ks
from kernelscope.core.native import serial_blas
from kernelscope.metric_learning.factor import DenseFactor
from kernelscope.metric_learning.neighbours import judge

Errors = dict[str, list[list[float]]]  # by method, then by table, then by split


def error(split: Split, transform: Callable[[NDArray], NDArray] | None = None) -> float:
    """1-NN error in percent, averaged over tied neighbours. Euclidean without `transform`."""
    rows, test_rows = split.rows, split.test_rows
    with serial_blas():
        if transform:
            rows, test_rows = transform(rows), transform(test_rows)
        verdicts = judge(rows, split.classes, test_rows, split.test_classes)
    return 100 * float(verdicts.wrong.mean())


def fitted_error(learner: Any, split: Split) -> float:
    with serial_blas():
        return error(split, learner.fit(split.rows, split.classes).transform)


def pinned_peer_errors(name: str, parts: list[Split]) -> list[float]:
    """The errors of one of metric-learn's methods, or NaN if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "splits.npz")
        target = Path(folder, "factors.npy")
        np.savez(
            source, rows=[part.rows for part in parts], classes=[part.classes for part in parts]
        )
        script = Path(__file__).with_name("metric_peers.py")
        run = subprocess.run(["uv", "run", "-q", "--script", script, name, source, target])
        if run.returncode != 0:
            return [np.nan] * len(parts)
        factors = np.load(target)
    return [
        error(part, DenseFactor(factor).apply) for part, factor in zip(parts, factors, strict=True)
    ]


def small_tables(data: Path, our_splits: int, slow_splits: int, pinned_splits: int) -> Errors:
    """Print each method's mean error on each table, and return the errors of all splits."""
    learners = {
        "Auto": (ks.AutoMetric, our_splits),
        "IGML": (ks.IGML, our_splits),
        "SIGML": (ks.SIGML, slow_splits),
        "NCA": (NeighborhoodComponentsAnalysis, slow_splits),
    }
    pinned_peers = ("LMNN", "ITML")
    errors: Errors = {name: [] for name in ("Euclidean", *learners, *pinned_peers)}
    print("| Table |", " | ".join(errors), "|")
    for table, size in TRAINING_SIZES.items():
        rows, classes = load(data, table)
        parts = list(splits(rows, classes, size=size, count=our_splits))
        errors["Euclidean"].append([error(part) for part in parts])
        for name, (learner_type, count) in learners.items():
            errors[name].append([fitted_error(learner_type(), part) for part in parts[:count]])
        for name in pinned_peers:
            errors[name].append(pinned_peer_errors(name, parts[:pinned_splits]))
        means = " | ".join(f"{np.mean(by_table[-1]):.1f}" for by_table in errors.values())
        print(f"| {table} | {means} |", flush=True)
    return errors


def auto_against_others(errors: Errors) -> None:
    """Each comparison is over the tables and splits on which the other method ran."""
    auto = np.array(errors["Auto"])
    for name in errors:
        if name == "Auto":
            continue
        other = np.array(errors[name])
        ran = np.isfinite(other[:, 0])
        table_count, split_count = other[ran].shape
        our_mean = auto[ran, :split_count].mean()
        other_mean = other[ran].mean()
        margin = 1 if name == "Euclidean" else 0
        row(
            f"AutoMetric and {name}",
            f"{our_mean:.2f} against {other_mean:.2f} ({table_count} tables, {split_count} splits)",
            target=f"over {margin} below",
            met=our_mean + margin < other_mean,
        )


def worst_table(errors: Errors, generated_splits: int) -> None:
    """Where AutoMetric loses most to Euclidean distance, on the small and on generated tables."""
    differences = np.array(errors["Auto"]) - np.array(errors["Euclidean"])
    losses = dict(zip(TRAINING_SIZES, differences.mean(1), strict=True))
    for kind in ("dense", "sparse", "correlated"):
        rows, classes = generated(kind, rows=1100, columns=90)
        parts = splits(rows, classes, size=100, count=generated_splits)
        by_split = [fitted_error(ks.AutoMetric(), part) - error(part) for part in parts]
        losses[f"{kind} 100 × 90"] = np.mean(by_split)
    worst = max(losses, key=lambda table: losses[table])
    row(
        "Worst table against Euclidean",
        f"{losses[worst]:+.2f} on {worst}",
        target="≤ +1",
        met=losses[worst] <= 1,
    )


def basis_sweep(data: Path) -> None:
    for table, size in (("usps", 7700), ("20newsgroups", 11370)):
        rows, classes = load(data, table)
        part = next(splits(rows, classes, size=size, count=1))
        plain = error(part)
        igml = fitted_error(ks.IGML(), part)
        for basis in (3, 5, 10, 20, 40):
            eigml = fitted_error(ks.EIGML(n_basis=basis), part)
            pca = fitted_error(PCA(n_components=basis), part)
            what = f"{table}, basis {basis}"
            measured = f"EIGML {eigml:.2f}, PCA {pca:.2f}, IGML {igml:.2f}, Euclidean {plain:.2f}"
            if table == "usps" and basis == 20:
                row(what, measured, target="lowest", met=eigml < min(pca, igml, plain))
            else:
                row(what, measured)


def rank_table(data: Path) -> None:
    for table in ("waveform", "twonorm"):
        rows, classes = load(data, table)
        part = next(splits(rows, classes, size=round(0.7 * len(rows)), count=1))
        cells = []
        for rank in (30, 50, 100, 200, 500, 1000, None):
            learner = ks.SIGML(sigma=1, sigma_d=10, rank=rank)
            taken = seconds(learner.fit, part.rows, part.classes)
            cells.append(f"{rank or 'full'}: {error(part, learner.transform):.1f} in {taken:.1f} s")
        row(f"SIGML by rank, {table}", "; ".join(cells))


def main() -> None:
    arguments = parser(__doc__)
    help_text = "for ours; for SIGML and NCA; for LMNN and ITML"
    arguments.add_argument("--splits", type=int, nargs=3, default=(100, 4, 1), help=help_text)
    arguments.add_argument("--small-only", action="store_true", help="skip the sweep and Table II")
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    our_splits, slow_splits, pinned_splits = options.splits
    errors = small_tables(options.data, our_splits, slow_splits, pinned_splits)
    auto_against_others(errors)
    worst_table(errors, generated_splits=slow_splits)
    if not options.small_only:
        basis_sweep(options.data)
        rank_table(options.data)


if __name__ == "__main__":
    main()
