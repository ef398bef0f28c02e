"""A metric that stresses what tells the painted classes apart."""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from kernelscope.metric_learning.factor import SubspaceFactor, class_means

_BETWEEN_RIDGE = 1e-4  # keeps the problem definite where a class has no spread of its own
_SHRINKAGE = 1.0
_OVERALL_SCALE = 0.85  # of every direction
_DISCRIMINANT_SCALE = 1.8  # of those that part the classes, on top of that


def discriminants(rows: NDArray, classes: NDArray, shrinkage: float) -> NDArray:
    """Columns: the directions that part the classes most, once IGML has whitened within them.

    Classes count alike, however much of each was painted.
    """
    means, sizes = class_means(rows, classes)
    residuals = (rows - means[classes]) / np.sqrt(sizes[classes] * len(sizes))[:, None]
    within = residuals.T @ residuals
    between = np.atleast_2d(np.cov(means.T, ddof=0))
    ridge = shrinkage * np.trace(within) + _BETWEEN_RIDGE * np.trace(between)
    ridge = ridge / len(within) + 1e-12
    _, axes = scipy.linalg.eigh(between, within + ridge * np.eye(len(within)))
    return axes[:, ::-1][:, : len(means) - 1]


def stroke_metric(rows: NDArray, classes: NDArray, weights: NDArray) -> SubspaceFactor:
    """The column `weights`, stretched along the discriminants, in EIGML's form.

    A few strokes are little evidence, so the other directions are weakened but not dropped.
    """
    _, indices = np.unique(classes, return_inverse=True)
    if indices.max(initial=0) == 0:  # a single class
        return SubspaceFactor.diagonal_only(weights)
    basis, _ = np.linalg.qr(discriminants(rows * weights, indices, shrinkage=_SHRINKAGE))
    stretch = _DISCRIMINANT_SCALE * np.eye(basis.shape[1])
    return SubspaceFactor(_OVERALL_SCALE * weights, basis, stretch)
