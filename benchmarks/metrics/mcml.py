"""Metric learning by collapsing classes (Globerson and Roweis, 2005), as a baseline.

Each row picks a neighbour with a probability that falls as exp(-distance²). The metric minimises
the Kullback–Leibler divergence of that from an even choice among the row's own class.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

_MOST_STEPS = 200


def loss_and_gradient(factor: NDArray, rows: NDArray, ideal: NDArray) -> tuple[float, NDArray]:
    """The divergence but for a constant, for the metric factorᵀ · factor."""
    mapped = rows @ factor.T
    logits = -cdist(mapped, mapped, "sqeuclidean")
    np.fill_diagonal(logits, -np.inf)
    logarithms = log_softmax(logits, axis=1)
    chosen = np.exp(logarithms)
    np.fill_diagonal(logarithms, 0)
    excess = ideal - chosen * ideal.sum(axis=1, keepdims=True)  # a lone row has no ideal
    weights = excess + excess.T
    laplacian = np.diag(weights.sum(axis=1)) - weights
    gradient = 2 * mapped.T @ laplacian @ rows
    return -float(np.vdot(ideal, logarithms)) / len(rows), gradient / len(rows)


def ideal_choices(classes: NDArray) -> NDArray:
    is_classmate = classes[:, None] == classes
    np.fill_diagonal(is_classmate, False)
    return is_classmate / np.maximum(is_classmate.sum(axis=1, keepdims=True), 1)


class MCML:
    """The loss is convex in the metric. A square factor reaches its minimum with no projection."""

    def fit(self, rows: NDArray, classes: NDArray) -> Self:
        start = np.eye(rows.shape[1])
        ideal = ideal_choices(classes)

        def objective(flat: NDArray) -> tuple[float, NDArray]:
            loss, gradient = loss_and_gradient(flat.reshape(start.shape), rows, ideal)
            return loss, gradient.ravel()

        options = {"maxiter": _MOST_STEPS}
        best = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        self.components_ = best.x.reshape(start.shape)
        return self

    def transform(self, rows: NDArray) -> NDArray:
        return rows @ self.components_.T
