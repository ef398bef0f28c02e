"""Tables of pictures: a thousand columns of look, and perhaps a dozen labels."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import spans
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.preparation import Scaling
from kernelscope.data.tables.table import Table
from kernelscope.metric_learning.base import MetricLearner
from kernelscope.metric_learning.factor import DenseFactor, Factor, class_means, principal_axes

_LOOK_AXES = 100  # more changed no score of neighbours by a point
_AXES_ROWS = 5000  # about the most that are sampled to find them
_BAND_VALUES = 4_000_000

# Chosen among a few values, with 2 to 25 labels a class of digits, blood cells and solar cells.
_RIDGE = 0.3  # added to the scatter within classes, as a share of a row's total variance
_DISCRIMINANT_SHARE = 0.5  # of the variance in the learned space; plain distance keeps the rest


def look_columns(feature_names: list[str]) -> NDArray[np.bool_]:
    return np.array([look_of(name) is not None for name in feature_names], bool)


class Reduced(NamedTuple):
    """All rows, scaled: the measurements, and then the look's principal axes. No label enters."""

    scaling: Scaling
    projection: DenseFactor  # of the scaled features
    rows: NDArray[np.float64]


def mapped(values: NDArray, scaling: Scaling, factor: Factor) -> NDArray[np.float64]:
    """In bands, since a scaled copy of a wide table may not fit in memory."""
    bands = []
    for band in spans(len(values), max(1, _BAND_VALUES // values.shape[1])):
        bands.append(factor.apply(scaling.apply(values[band])))
        progress.checkpoint()
    return np.vstack(bands)


def reduced_rows(values: NDArray, scaling: Scaling, look: NDArray[np.bool_]) -> Reduced:
    with progress.stage("Principal axes", f"Of the look's {look.sum():,} columns"):
        sample = scaling.apply(values[:: 1 + len(values) // _AXES_ROWS])
        axes = principal_axes(sample[:, look], _LOOK_AXES)
        measured = np.flatnonzero(~look)
        components = np.zeros((len(measured) + len(axes), len(look)))
        components[np.arange(len(measured)), measured] = 1
        components[len(measured) :, look] = axes
        projection = DenseFactor(components)
        return Reduced(scaling, projection, mapped(values, scaling, projection))


def reduced(table: Table, scaling: str) -> Reduced | None:
    """None for a table without a look."""
    look = look_columns(table.feature_names)
    if not look.any():
        return None
    return reduced_rows(table.raw_features, table.scaling(scaling), look)


class StretchedDiscriminants(MetricLearner):
    """Plain distance, stretched along the directions of shrunk linear discriminant analysis.

    A few labels are too few to choose among metrics on held-out rows, so nothing is chosen. The
    ridge does not grow with the labels: with one a class, the directions join the classes' rows,
    and with many they are Fisher's. `covariance` is that of all rows, labelled or not.
    """

    def __init__(self, covariance: NDArray, n_components: int | None = None) -> None:
        self.covariance = covariance
        self.n_components = n_components

    def _learn(self, rows: NDArray, classes: NDArray, _groups: NDArray | None) -> Factor:
        self.description_ = "plain distance, stretched along shrunk discriminants"
        identity = np.eye(rows.shape[1])
        total_variance = np.trace(self.covariance)
        means, _ = class_means(rows, classes)
        residuals = rows - means[classes]
        within = residuals.T @ residuals + _RIDGE * total_variance * identity
        root = scipy.linalg.cholesky(within, lower=True)
        contrasts = scipy.linalg.solve_triangular(root, (means - means.mean(0)).T, lower=True)
        basis = scipy.linalg.orth(contrasts, rcond=1e-8)
        directions = scipy.linalg.solve_triangular(root.T, basis).T
        variance = np.trace(directions @ self.covariance @ directions.T)
        if variance <= 0:  # the classes have one mean
            return DenseFactor(identity)
        stretch = np.sqrt(_DISCRIMINANT_SHARE * total_variance / variance)
        plain = np.sqrt(1 - _DISCRIMINANT_SHARE) * identity
        return DenseFactor(np.vstack([stretch * directions, plain]))
