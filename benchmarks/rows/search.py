"""Search by one row, beside the plain cosine on the same features."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import parser, row
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize
from table_data import TRAINING_SIZES, load

import kernelscope as ks
from kernelscope.prediction.ranking import scores, search_space

DRAWS = 10
QUERIES = 20  # in a draw


def picture_sets(data: Path) -> Iterator[tuple[str, NDArray, NDArray]]:
    for name in ("leukocytes", "solar"):
        paths = sorted((data / "sorted" / name).glob("*/*"))
        _, classes = np.unique([path.parent.name for path in paths], return_inverse=True)
        yield name, ks.describe([ks.read_image(path) for path in paths], "deep"), classes


def precisions(rows: NDArray, classes: NDArray) -> NDArray:
    """The mean average precision of our search, and of the cosine."""
    space = search_space(rows)
    unit_rows = normalize(rows)
    found = []
    for draw in range(DRAWS):
        for query in np.random.default_rng(draw).choice(len(rows), QUERIES, replace=False):
            others = np.arange(len(rows)) != query
            is_wanted = classes[others] == classes[query]
            rankings = (scores(space, like=[query]), unit_rows @ unit_rows[query])
            found.append([average_precision_score(is_wanted, each[others]) for each in rankings])
    return np.mean(found, axis=0)


def report(name: str, ours: float, cosine: float) -> None:
    measured = f"{ours:.3f} against {cosine:.3f}"
    row(name, measured)


def main() -> None:
    data = parser(__doc__).parse_args().data
    ours, cosine = precisions(*load(data, "usps"))
    report("USPS", ours, cosine)
    for name, rows, classes in picture_sets(data):
        report(name, *precisions(rows, classes))
    tables = {name: precisions(*load(data, name)) for name in TRAINING_SIZES}
    report("13 small tables, mean", *np.mean(list(tables.values()), axis=0))
    worst = min(tables, key=lambda name: tables[name][0] - tables[name][1])
    report(f"The worst of them, {worst}", *tables[worst])


if __name__ == "__main__":
    main()
