"""A metric that stresses what tells the painted classes apart."""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from kernelscope.metric_learning.factor import SubspaceFactor, class_means


def discriminants(rows: NDArray, classes: NDArray, shrinkage: float) -> NDArray:
    """Columns: the directions that part the classes most, once IGML has whitened within them.

    Classes count alike, however much of each was painted.
    """
    means, sizes = class_means(rows, classes)
    residuals = (rows - means[classes]) / np.sqrt(sizes[classes] * len(sizes))[:, None]
    within, between = residuals.T @ residuals, np.atleast_2d(np.cov(means.T, ddof=0))
    ridge = (shrinkage * np.trace(within) + 1e-4 * np.trace(between)) / len(within) + 1e-12
    axes = scipy.linalg.eigh(between, within + ridge * np.eye(len(within)))[1]
    return axes[:, ::-1][:, : len(means) - 1]


def stroke_metric(rows: NDArray, classes: NDArray, weights: NDArray) -> SubspaceFactor:
    """In EIGML's form. A few strokes are little evidence, so the rest is kept, only weaker."""
    present = np.unique(classes, return_inverse=True)[1]
    if present.max(initial=0) == 0:
        return SubspaceFactor.diagonal_only(weights)
    basis = np.linalg.qr(discriminants(rows * weights, present, 1.0))[0]
    return SubspaceFactor(0.85 * weights, basis, 1.8 * np.eye(basis.shape[1]))
