"""The metric paper's sweep of EIGML's basis, and its Table II on SIGML's rank."""

import warnings
from pathlib import Path

from common import parser, row, seconds
from sklearn.decomposition import PCA
from table_data import load, splits

import kernelscope as ks
from metrics.comparison import error, fitted_error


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
    data = parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    basis_sweep(data)
    rank_table(data)


if __name__ == "__main__":
    main()
