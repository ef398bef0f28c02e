"""Sums over tiles of the matrix, each of which comes from one BLAS product."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.numerics.sums.kernels import Form, RadialKernel
from kernelscope.numerics.sums.pair_loops import evaluate_in_place
from kernelscope.numerics.sums.plan import (
    COORDINATE_SETUP_COST,
    NANOSECOND,
    UNIT32,
    UNIT64,
    Plan,
    Problem,
    padded,
    round_up,
)

TILE = 384  # rows and columns
ROW_MULTIPLE = 16  # rows are padded to this, so that a tile holds whole vectors of lanes
_BAND_ROWS = 4096  # handled at once, which keeps temporary arrays small
_ENOUGH_TILE_ROWS = 16  # to share whole rows of tiles among the cores
_LEFT = 0
_RIGHT = 1

TileMaker = Callable[[slice, slice], NDArray]


def tile_sums(
    make_tile: TileMaker, target_count: int, weights: NDArray, *, symmetric: bool
) -> NDArray:
    """Add up make_tile(rows, columns) @ weights[columns]. Symmetry halves the tiles."""
    out = np.zeros((target_count, weights.shape[1]))
    row_spans = spans(target_count, TILE)
    column_spans = spans(len(weights), TILE)

    def add_row_serially(rows: slice) -> None:
        for columns in column_spans:
            out[rows] += make_tile(rows, columns) @ weights[columns]

    def add_row_in_parallel(rows: slice, wanted: list[slice]) -> None:
        terms = np.empty((len(wanted), *out[rows].shape), weights.dtype)

        def add_tile(index: int) -> None:
            columns = wanted[index]
            tile = make_tile(rows, columns)
            terms[index] = tile @ weights[columns]
            if symmetric and index > 0:  # its mirror image below the diagonal
                out[columns] += tile.T @ weights[rows]

        in_parallel(add_tile, range(len(wanted)))
        out[rows] += terms.sum(0, dtype=np.float64)

    if len(row_spans) >= _ENOUGH_TILE_ROWS and not symmetric:
        in_parallel(add_row_serially, row_spans)
    else:
        for diagonal, rows in enumerate(row_spans):
            add_row_in_parallel(rows, column_spans[diagonal:] if symmetric else column_spans)
    return out


def distance_factors(points: NDArray, extra: NDArray | float = 0.0) -> tuple[NDArray, NDArray]:
    """left[i] · right[j] = |x_i - x_j|^2 + extra_i + extra_j, with rows padded by zeros."""
    squared_norms = np.einsum("ij,ij->i", points, points) + extra
    ones = np.ones(len(points))
    left = np.column_stack([-2 * points, squared_norms, ones])
    right = np.column_stack([points, ones, squared_norms])
    return padded(left, ROW_MULTIPLE), padded(right, ROW_MULTIPLE)


def kernel_tiles(left: NDArray, right: NDArray, form: Form) -> TileMaker:
    def make_tile(rows: slice, columns: slice) -> NDArray:
        tile = left[rows] @ right[columns].T
        evaluate_in_place(tile, form)
        return tile

    return make_tile


def _radius(points: NDArray, centre: NDArray) -> float:
    bands = (points[rows] - centre for rows in spans(len(points), _BAND_ROWS))
    return math.sqrt(max(np.einsum("ij,ij->i", band, band).max() for band in bands))


def _entry_error(kernel: RadialKernel, dimensions: int, reach: float, unit: float) -> float:
    """A bound on one entry's error, for |x| + |y| <= reach and the unit roundoff `unit`."""
    # |x|^2 + |y|^2 - 2 x·y cancels; a convex kernel suffers most at distance zero.
    squared_distance_error = (dimensions + 6) * unit * reach**2
    cancellation = 1 - float(kernel.of_squared_distances(np.array(squared_distance_error)))
    return cancellation + (TILE + kernel.roundings + 4) * unit


class TileSum(Plan):
    """The direct sum for many dimensions, and for kernels of the inner product.

    `accurate` says whether it keeps the guarantee.
    """

    method = "direct"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._problem = problem
        self._precision: np.dtype = np.dtype(np.float64)
        self.accurate = True
        kernel = problem.kernel
        if isinstance(kernel, RadialKernel):
            if "ball" not in problem.source_cache:
                centre = problem.sources.mean(0)
                problem.source_cache["ball"] = (centre, _radius(problem.sources, centre))
            self._centre, source_radius = problem.source_cache["ball"]
            if problem.symmetric:
                target_radius = source_radius
            else:
                target_radius = _radius(problem.targets, self._centre)
            reach = source_radius + target_radius
            self.accurate = _entry_error(kernel, problem.dimensions, reach, UNIT64) <= tolerance
            if _entry_error(kernel, problem.dimensions, reach, UNIT32) <= tolerance:
                self._precision = np.dtype(np.float32)
        self.description = f"direct sum by BLAS tiles in {self._precision}"
        self.setup_cost = problem.point_count * problem.dimensions * COORDINATE_SETUP_COST

    def product_cost(self, columns: int) -> float:
        problem = self._problem
        entries: float = problem.pair_count
        if problem.symmetric:  # the upper triangle, with whole tiles along the diagonal
            entries *= 0.5 + TILE / 2 / len(problem.sources)
        multiplying = problem.pair_count * (0.07 + 0.02 * columns)
        if self._precision == np.float32:
            evaluating = entries * (0.4 + 0.014 * problem.dimensions)
        else:
            evaluating = entries * (0.8 + 0.025 * problem.dimensions)
            multiplying *= 1.7
        return (evaluating + multiplying) * NANOSECOND

    def prepare(self) -> None:
        problem = self._problem
        kernel = problem.kernel
        if isinstance(kernel, RadialKernel):
            cache = problem.source_cache
            if self._precision not in cache:
                cache[self._precision] = self._factor(problem.sources, kernel.width, side=_RIGHT)
            left = self._factor(problem.targets, kernel.width, side=_LEFT)
            form = kernel.form._replace(rate=kernel.form.rate * kernel.width**2)
            self._make_tile = kernel_tiles(left, cache[self._precision], form)
        else:
            targets = padded(problem.targets, ROW_MULTIPLE)
            sources = padded(problem.sources, ROW_MULTIPLE)
            self._make_tile = lambda rows, columns: kernel(targets[rows], sources[columns])

    def _factor(self, points: NDArray, width: float, side: int) -> NDArray:
        """One of the two `distance_factors`, about the centre and in kernel widths."""
        shape = (round_up(len(points), ROW_MULTIPLE), points.shape[1] + 2)
        factor = np.empty(shape, self._precision)
        for rows in spans(len(factor), _BAND_ROWS):
            factor[rows] = distance_factors((points[rows] - self._centre) / width)[side]
        return factor

    def __call__(self, weights: NDArray) -> NDArray:
        count = len(self._problem.targets)
        padded_count = round_up(count, ROW_MULTIPLE)
        rounded = padded(weights.astype(self._precision), ROW_MULTIPLE)
        sums = tile_sums(self._make_tile, padded_count, rounded, symmetric=self._problem.symmetric)
        return sums[:count]
