"""The normalised Gaussian graph without self-loops, for degrees that would underflow."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core.native import in_parallel, serial_blas, spans
from kernelscope.numerics.sums.kernels import LOG2_E, Bell, Gaussian
from kernelscope.numerics.sums.operator import as_points
from kernelscope.numerics.sums.pair_loops import evaluate_in_place
from kernelscope.numerics.sums.plan import Problem, padded
from kernelscope.numerics.sums.tiles import TILE, distance_factors, kernel_tiles, tile_sums

_HALVING = Bell(1.0)


class LogAffinity(LinearOperator):
    """D^-1/2 W D^-1/2 with a zero diagonal in W, by a direct sum that works in logarithms.

    Each entry is exp(-|x_i - x_j|^2 / (2 width^2) - log d_i / 2 - log d_j / 2), so neither
    weights nor degrees need to be representable. A lone point has no edges and a zero row.
    """

    def __init__(self, points: ArrayLike, kernel: Gaussian) -> None:
        array = as_points(points)
        width = Problem(array, array, kernel).gaussian_width("The logarithmic sum")
        super().__init__(np.float64, (len(array),) * 2)
        scaled = (array - array.mean(0)) * (math.sqrt(0.5 * LOG2_E) / width)
        with serial_blas():
            halvings = _log2_degrees(scaled) if len(array) > 1 else np.zeros(1)
        self.log_degrees = halvings / LOG2_E if len(array) > 1 else np.full(1, -np.inf)
        self._tiles = kernel_tiles(*distance_factors(scaled, halvings / 2), _HALVING)

    def _without_diagonal(self, rows: slice, columns: slice) -> NDArray:
        tile = self._tiles(rows, columns)
        if rows == columns:
            np.fill_diagonal(tile, 0)
        return tile

    def _matmat(self, vectors: NDArray) -> NDArray:
        weights = padded(np.asarray(vectors, np.float64), 16)
        with serial_blas():
            return tile_sums(self._without_diagonal, len(weights), weights, True)[: self.shape[0]]

    def dense(self) -> NDArray[np.float64]:
        n = self.shape[0]
        return self._without_diagonal(slice(n + -n % 16), slice(n + -n % 16))[:n, :n]

    def _adjoint(self) -> "LogAffinity":
        return self


def _log2_degrees(points: NDArray) -> NDArray:
    """log2 Σ_(j≠i) 2^-|x_i - x_j|^2, each row shifted by its nearest neighbour so far."""
    n, (left, right) = len(points), distance_factors(points)
    right[n:, -1] = 1e300  # padding is far from everything
    out = np.empty(len(left))

    def fill(rows: slice) -> None:
        nearest, total = np.full(rows.stop - rows.start, np.inf), 0.0
        for columns in spans(len(right), TILE):
            tile = left[rows] @ right[columns].T
            if rows == columns:
                np.fill_diagonal(tile, 1e300)
            before, nearest = nearest, np.minimum(nearest, tile.min(1))
            tile -= nearest[:, None]
            evaluate_in_place(tile, _HALVING)
            total = total * np.exp2(nearest - before) + tile.sum(1)
        out[rows] = np.log2(total) - nearest

    in_parallel(fill, spans(len(left), TILE))
    return out[:n]
