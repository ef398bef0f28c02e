"""The normalised Gaussian graph without self-loops, for degrees that would underflow."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.native import in_parallel, serial_blas, spans
from kernelscope.numerics.sums.kernels import LOG2_E, Bell, Gaussian
from kernelscope.numerics.sums.pair_loops import evaluate_in_place
from kernelscope.numerics.sums.plan import Problem, padded, round_up
from kernelscope.numerics.sums.points import CheckedOperator, as_points
from kernelscope.numerics.sums.tiles import (
    ROW_MULTIPLE,
    TILE,
    distance_factors,
    kernel_tiles,
    tile_sums,
)

_UNIT_BELL = Bell(rate=1.0)  # 2^-t
_FAR = 1e300  # a squared distance whose weight is zero


class LogAffinity(CheckedOperator):
    """D^-1/2 W D^-1/2 with a zero diagonal in W, by a direct sum that works in logarithms.

    Each entry is exp(-|x_i - x_j|^2 / (2 width^2) - log d_i / 2 - log d_j / 2), so neither
    weights nor degrees need to be representable. A lone point has no edges and a zero row.

    Parameters
    ----------
    points : array_like of shape (n, dimensions) or (n,)
        The nodes of the graph.
    kernel : Gaussian
        Gives the edge weights.

    Attributes
    ----------
    log_degrees : ndarray of shape (n,)
        The natural logarithm of each row sum of W.

    Raises
    ------
    InputError
        If the points are not finite numbers, or the kernel is not a Gaussian.

    Examples
    --------
    The one edge of this graph weighs exp(-5000), which is zero in float64.

    >>> import kernelscope as ks
    >>> graph = ks.LogAffinity([0.0, 100.0], ks.Gaussian(1.0))
    >>> graph.log_degrees.round().tolist()
    [-5000.0, -5000.0]
    >>> (graph @ [1.0, 2.0]).round(6).tolist()
    [2.0, 1.0]
    """

    def __init__(self, points: ArrayLike, kernel: Gaussian) -> None:
        array = as_points(points)
        width = Problem(array, array, kernel).require_gaussian("The logarithmic sum").width
        super().__init__(np.float64, (len(array), len(array)))
        # In these units, an edge weighs 2^-(squared distance).
        scaled = (array - array.mean(0)) * (math.sqrt(0.5 * LOG2_E) / width)
        if len(array) > 1:
            with serial_blas():
                log2_degrees = _log2_degrees(scaled)
            self.log_degrees = log2_degrees / LOG2_E
        else:
            log2_degrees = np.zeros(1)  # any finite value gives the zero row
            self.log_degrees = np.full(1, -np.inf)
        left, right = distance_factors(scaled, extra=log2_degrees / 2)
        self._tiles = kernel_tiles(left, right, _UNIT_BELL)

    def _without_diagonal(self, rows: slice, columns: slice) -> NDArray:
        tile = self._tiles(rows, columns)
        if rows == columns:
            np.fill_diagonal(tile, 0)
        return tile

    def _matmat(self, vectors: NDArray) -> NDArray:
        if np.iscomplexobj(vectors):
            return self._matmat(vectors.real) + 1j * self._matmat(vectors.imag)
        weights = padded(np.asarray(vectors, np.float64), ROW_MULTIPLE)
        with serial_blas():
            sums = tile_sums(self._without_diagonal, len(weights), weights, symmetric=True)
        return sums[: self.shape[0]]

    def dense(self) -> NDArray[np.float64]:
        n = self.shape[0]
        everything = slice(round_up(n, ROW_MULTIPLE))
        return self._without_diagonal(everything, everything)[:n, :n]

    def _adjoint(self) -> "LogAffinity":
        return self


def _log2_degrees(points: NDArray) -> NDArray:
    """log2 Σ_(j≠i) 2^-|x_i - x_j|^2, each row shifted by its nearest neighbour so far."""
    n = len(points)
    left, right = distance_factors(points)
    right[n:, -1] = _FAR  # padding is far from everything
    out = np.empty(len(left))

    def fill(rows: slice) -> None:
        nearest = np.full(rows.stop - rows.start, np.inf)
        total = 0.0
        for columns in spans(len(right), TILE):
            tile = left[rows] @ right[columns].T
            if rows == columns:
                np.fill_diagonal(tile, _FAR)
            previous_nearest = nearest
            nearest = np.minimum(nearest, tile.min(1))
            tile -= nearest[:, None]
            evaluate_in_place(tile, _UNIT_BELL)
            total = total * np.exp2(nearest - previous_nearest) + tile.sum(1)
        out[rows] = np.log2(total) - nearest

    in_parallel(fill, spans(len(left), TILE))
    return out[:n]
