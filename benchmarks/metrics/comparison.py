"""The metric paper's comparison of learners on its 13 tables."""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import parser, row
from numpy.typing import NDArray
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from table_data import TRAINING_SIZES, Split, generated, load, splits

import kernelscope as ks
from kernelscope.core.native import serial_blas
from kernelscope.metric_learning.factor import DenseFactor
from kernelscope.metric_learning.neighbours import judge
from metrics.mcml import MCML

LEARNERS = {
    "Auto": ks.AutoMetric,
    "IGML": ks.IGML,
    "SIGML": ks.SIGML,
    "NCA": NeighborhoodComponentsAnalysis,
    "MCML": MCML,
}
PINNED_PEERS = ("LMNN", "ITML")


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
    """The errors of one of metric-learn's methods, with NaN for a split on which it fails."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "splits.npz")
        target = Path(folder, "factors.npy")
        np.savez(
            source, rows=[part.rows for part in parts], classes=[part.classes for part in parts]
        )
        script = Path(__file__).with_name("pinned_peers.py")
        subprocess.run(["uv", "run", "-q", "--script", script, name, source, target], check=True)
        factors = np.load(target)
    return [
        error(part, DenseFactor(factor).apply) if np.isfinite(factor).all() else np.nan
        for part, factor in zip(parts, factors, strict=True)
    ]


def with_error(by_split: NDArray, sign: str = "") -> str:
    """The mean and its standard error."""
    if np.isnan(by_split).any():
        return f"fails on {np.isnan(by_split).sum()}"
    standard_error = by_split.std(ddof=1) / len(by_split) ** 0.5
    return f"{by_split.mean():{sign}.1f} ± {standard_error:.1f}"


def errors_on(table: str, data: Path, split_count: int) -> NDArray:
    """By method and split."""
    warnings.simplefilter("ignore")
    rows, classes = load(data, table)
    parts = list(splits(rows, classes, size=TRAINING_SIZES[table], count=split_count))
    by_method = [[error(part) for part in parts]]
    for learner_type in LEARNERS.values():
        by_method.append([fitted_error(learner_type(), part) for part in parts])
    by_method += [pinned_peer_errors(name, parts) for name in PINNED_PEERS]
    return np.array(by_method)


def small_tables(data: Path, split_count: int) -> None:
    """Every method on the same splits of each table."""
    print("| Table | Euclidean |", " | ".join([*LEARNERS, *PINNED_PEERS]), "|")
    score = partial(errors_on, data=data, split_count=split_count)
    with ProcessPoolExecutor() as pool:
        by_table = list(pool.map(score, TRAINING_SIZES))
    for table, by_method in zip(TRAINING_SIZES, by_table, strict=True):
        print(f"| {table} |", " | ".join(map(with_error, by_method)), "|")

    errors = np.array(by_table)  # tables, methods, splits
    complete = errors[np.isfinite(errors).all(axis=(1, 2))]
    means = complete.mean(axis=0)
    print(f"| Mean of {len(complete)} tables |", " | ".join(map(with_error, means)), "|")
    differences = (with_error(each - means[0], sign="+") for each in means[1:])
    print("| Less Euclidean, split by split | |", " | ".join(differences), "|", flush=True)


def wide_tables(split_count: int) -> None:
    """With nearly as many columns as rows, a learner easily overfits."""
    for kind in ("dense", "sparse", "correlated"):
        rows, classes = generated(kind, rows=1100, columns=90)
        parts = splits(rows, classes, size=100, count=split_count)
        by_split = np.array([fitted_error(ks.AutoMetric(), part) - error(part) for part in parts])
        row(f"AutoMetric less Euclidean, {kind} 100 × 90", with_error(by_split, sign="+"))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=10, help="of each small table")
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    small_tables(options.data, options.splits)
    wide_tables(options.splits)


if __name__ == "__main__":
    main()
