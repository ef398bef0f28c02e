# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "metric-learn==0.7.0", "pylmnn==1.6.4", "scikit-learn==1.5.2", "scipy==1.10.1", "six"
# ]
# ///
"""Fit LMNN or ITML to the splits in one file, and write their factors to another.

Their libraries need an old scikit-learn and SciPy, so this runs in an environment of its own.
"""

import sys
import warnings
from unittest.mock import Mock

import numpy as np
from metric_learn import ITML, Constraints
from numpy.typing import NDArray


def lmnn(rows: NDArray, classes: NDArray) -> NDArray:
    """By PyLMNN's L-BFGS; metric-learn's gradient descent takes minutes for a split."""
    sys.modules["pylmnn.bayesopt"] = Mock()  # its tuner needs a package that is not kept up
    from pylmnn import LargeMarginNearestNeighbor

    return LargeMarginNearestNeighbor(random_state=0).fit(rows, classes).components_


def itml(rows: NDArray, classes: NDArray) -> NDArray:
    """As `ITML_Supervised`, but without pairs of equal rows, on which that divides by zero."""
    count = 20 * len(np.unique(classes)) ** 2
    a, b, c, d = Constraints(classes).positive_negative_pairs(count, random_state=0)
    pairs = rows[np.column_stack([np.concatenate([a, c]), np.concatenate([b, d])])]
    are_alike = np.repeat([1, -1], [len(a), len(c)])
    differ = (pairs[:, 0] != pairs[:, 1]).any(axis=1)
    return ITML(random_state=0).fit(pairs[differ], are_alike[differ]).components_


def main(name: str, source: str, target: str) -> None:
    warnings.simplefilter("ignore")
    fit = {"LMNN": lmnn, "ITML": itml}[name]
    factors = []
    with np.load(source) as stored:
        for rows, classes in zip(stored["rows"], stored["classes"], strict=True):
            try:
                factors.append(fit(rows, classes))
            except ValueError as error:
                print(f"{name}: {error}", file=sys.stderr)
                factors.append(np.full((rows.shape[1],) * 2, np.nan))
    np.save(target, factors)


if __name__ == "__main__":
    main(*sys.argv[1:])
