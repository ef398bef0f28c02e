"""Puts columns of any units, and the columns of a look, on one scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, row_bands

# Farther from its median than the lesser of these, a measurement counts by its logarithm.
_KNEE_DEVIATIONS = 2.0
_KNEE_QUARTILE_RANGES = 3.0
_NORMAL_DEVIATION = 0.46  # of a Gaussian column, once its far values are drawn in
_SAMPLE = 2000  # rows, for quartiles
_CONSTANT = 1e-12  # a spread below this share of a column's size is rounding
_LEAST_KNEE = np.finfo(float).tiny  # whose inverse is finite
_FARTHEST = 1e6  # knees; keeps the squares of a wild row within float32

_LOOK_COLUMNS = 100  # a table with fewer is not taken for a look
_LOOK_COLUMN_SHARE = 0.25  # of the variance, which no column of a look exceeds
_LOOK_SPREADS = 30  # the most that its widely spread columns exceed its narrow ones


class RowScaling(NamedTuple):
    """From raw rows to rows of a length near 1. The look counts as much as all measurements.

    Columns are centred and scaled, their far values are drawn in, and they are centred and
    scaled again.
    """

    centre: NDArray[np.float64]
    factors: NDArray[np.float64]  # 0 for a constant column
    look: NDArray[np.bool_]
    second_centre: NDArray[np.float32]
    second_factors: NDArray[np.float32]

    def apply(self, X: NDArray) -> NDArray[np.float32]:
        scaled = _drawn_in(X, self.centre, self.factors, self.look)
        scaled -= self.second_centre
        scaled *= self.second_factors
        return scaled


def _drawn_in(X: NDArray, centre: NDArray, factors: NDArray, look: NDArray) -> NDArray[np.float32]:
    """By the inverse sinh of each measurement, and the root of the look's length."""
    drawn_in = np.empty(X.shape, np.float32)

    def draw_band(band: slice) -> None:
        with np.errstate(over="ignore"):
            rows = ((X[band] - centre) * factors).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        np.arcsinh(rows, out=drawn_in[band])
        if look.any():
            lengths = np.linalg.norm(rows * look, axis=1, keepdims=True)
            np.divide(rows, np.sqrt(lengths + _CONSTANT), out=drawn_in[band], where=look)

    in_parallel(draw_band, row_bands(*X.shape))
    return drawn_in


def row_scaling(X: NDArray, look: NDArray[np.bool_] | None) -> RowScaling:
    """Without `look`, a wide table is one look if its columns seem to share one unit."""
    centre, deviations = _moments(X)
    if look is None or not look.any():
        look = np.full(X.shape[1], _is_one_look(deviations))
    knees = np.full(X.shape[1], np.hypot.reduce(deviations[look], initial=0))
    if not look.all():
        some_rows = np.random.default_rng(0).permutation(len(X))[:_SAMPLE]
        sample = X[some_rows][:, ~look].astype(float)
        low, centre[~look], high = np.quantile(sample, [0.25, 0.5, 0.75], axis=0)
        with np.errstate(over="ignore"):
            robust = np.where(high > low, _KNEE_QUARTILE_RANGES * (high - low), np.inf)
            knees[~look] = np.minimum(_KNEE_DEVIATIONS * deviations[~look], robust)
    factors = np.divide(1, knees, out=np.zeros_like(knees), where=knees > _LEAST_KNEE)

    second_centre, deviations = _moments(_drawn_in(X, centre, factors, look))
    # A column that is mostly one value has shrunk, and stays so.
    second_factors = np.where(look, 1, 1 / np.maximum(deviations, _NORMAL_DEVIATION))
    blocks = [block for block in (look, ~look) if deviations[block].any()]
    for block in blocks:
        length = np.linalg.norm(deviations[block] * second_factors[block])
        second_factors[block] /= length * np.sqrt(len(blocks))
    return RowScaling(
        centre, factors, look, second_centre.astype(np.float32), second_factors.astype(np.float32)
    )


def _moments(X: NDArray) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean, and its standard deviation or 0 if that is mere rounding."""
    # In units of each column's size, so that no sum or square overflows.
    sizes = np.abs([X.max(0), X.min(0)], dtype=float).max(0)
    sizes[sizes == 0] = 1
    bands = row_bands(*X.shape)
    means = np.sum([(X[band] / sizes).sum(0) for band in bands], axis=0) / len(X)
    squares = np.zeros(X.shape[1])
    for band in bands:
        relative = X[band] / sizes - means
        squares += np.einsum("ij,ij->j", relative, relative)
    spreads = np.sqrt(squares / len(X))
    return means * sizes, np.where(spreads > _CONSTANT, spreads * sizes, 0)


def _is_one_look(deviations: NDArray) -> bool:
    if len(deviations) < _LOOK_COLUMNS or not deviations.any():
        return False
    variances = np.square(deviations / deviations.max())
    narrow, wide = np.quantile(deviations[deviations > 0], [0.1, 0.9])
    is_even = variances.max() < _LOOK_COLUMN_SHARE * variances.sum()
    return bool(is_even and wide < _LOOK_SPREADS * narrow)
