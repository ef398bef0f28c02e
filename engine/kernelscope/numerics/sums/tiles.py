"""Sums over tiles of the matrix, each of which comes from one BLAS product."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.numerics.sums.kernels import Form, RadialKernel
from kernelscope.numerics.sums.pair_loops import evaluate_in_place
from kernelscope.numerics.sums.plan import UNIT32, UNIT64, Plan, Problem, padded

TILE = 384
TileMaker = Callable[[slice, slice], NDArray]


def tile_sums(make: TileMaker, targets: int, weights: NDArray, symmetric: bool) -> NDArray:
    """Add up make(rows, columns) @ weights[columns]. Symmetry halves the tiles."""
    out = np.zeros((targets, weights.shape[1]))
    rows, columns = spans(targets, TILE), spans(len(weights), TILE)
    if len(rows) >= 16 and not symmetric:

        def add_row(row: slice) -> None:
            for column in columns:
                out[row] += make(row, column) @ weights[column]

        in_parallel(add_row, rows)
        return out
    for index, row in enumerate(rows):
        wanted = columns[index:] if symmetric else columns
        terms = np.empty((len(wanted), *out[row].shape), weights.dtype)

        def add(k: int, row: slice = row, wanted: list = wanted, terms: NDArray = terms) -> None:
            tile = make(row, wanted[k])
            terms[k] = tile @ weights[wanted[k]]
            if symmetric and k:
                out[wanted[k]] += tile.T @ weights[row]

        in_parallel(add, range(len(wanted)))
        out[row] += terms.sum(0, dtype=np.float64)
    return out


def distance_factors(points: NDArray, extra: NDArray | float = 0.0) -> tuple[NDArray, NDArray]:
    """left[i] · right[j] = |x_i - x_j|^2 + extra_i + extra_j, in whole vectors of rows."""
    norms = np.einsum("ij,ij->i", points, points) + extra
    ones = np.ones(len(points))
    left, right = (
        np.column_stack([-2 * points, norms, ones]),
        np.column_stack([points, ones, norms]),
    )
    return padded(left, 16), padded(right, 16)


def kernel_tiles(left: NDArray, right: NDArray, form: Form) -> TileMaker:
    def make(rows: slice, columns: slice) -> NDArray:
        tile = left[rows] @ right[columns].T
        evaluate_in_place(tile, form)
        return tile

    return make


def _radius(points: NDArray, centre: NDArray) -> float:
    bands = (points[rows] - centre for rows in spans(len(points), 4096))
    return math.sqrt(max(np.einsum("ij,ij->i", band, band).max() for band in bands))


class TileSum(Plan):
    """For many dimensions, and for kernels of the inner product."""

    method = "direct"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._problem, kernel, d = problem, problem.kernel, problem.dimensions
        self._precision: np.dtype = np.dtype(np.float64)
        self.accurate = True
        if isinstance(kernel, RadialKernel):
            if "ball" not in problem.of_sources:
                centre = problem.sources.mean(0)
                problem.of_sources["ball"] = centre, _radius(problem.sources, centre)
            self._centre, radius = problem.of_sources["ball"]
            reach = radius + (
                radius if problem.symmetric else _radius(problem.targets, self._centre)
            )

            def error(unit: float) -> float:
                # |x|^2 + |y|^2 - 2 x·y cancels; a convex kernel suffers most at distance zero.
                cancelled = 1 - float(kernel._at(np.array((d + 6) * unit * reach**2)))
                return cancelled + (TILE + kernel._roundings + 4) * unit

            self.accurate = error(UNIT64) <= tolerance
            if error(UNIT32) <= tolerance:
                self._precision = np.dtype(np.float32)
        self.description = f"direct sum by BLAS tiles in {self._precision}"
        self.setup_cost = problem.points * d * 1.5e-8

    def product_cost(self, columns: int) -> float:
        problem, single = self._problem, self._precision == np.float32
        tiles = problem.pairs * (0.5 + TILE / 2 / len(problem.sources) if problem.symmetric else 1)
        each = 0.4 + 0.014 * problem.dimensions if single else 0.8 + 0.025 * problem.dimensions
        return (
            tiles * each + problem.pairs * (0.07 + 0.02 * columns) * (1 if single else 1.7)
        ) * 1e-9

    def prepare(self) -> None:
        problem, kernel = self._problem, self._problem.kernel
        if isinstance(kernel, RadialKernel):
            if self._precision not in problem.of_sources:
                problem.of_sources[self._precision] = self._factor(problem.sources, kernel.width, 1)
            form = kernel._form._replace(rate=kernel._form.rate * kernel.width**2)
            left = self._factor(problem.targets, kernel.width, 0)
            self._make = kernel_tiles(left, problem.of_sources[self._precision], form)
        else:
            targets, sources = padded(problem.targets, 16), padded(problem.sources, 16)
            self._make = lambda rows, columns: kernel(targets[rows], sources[columns])

    def _factor(self, points: NDArray, width: float, side: int) -> NDArray:
        """In bands, which keeps the temporary arrays small."""
        factor = np.empty((len(points) + -len(points) % 16, points.shape[1] + 2), self._precision)
        for rows in spans(len(factor), 4096):
            factor[rows] = distance_factors((points[rows] - self._centre) / width)[side]
        return factor

    def __call__(self, weights: NDArray) -> NDArray:
        count, rounded = len(self._problem.targets), padded(weights.astype(self._precision), 16)
        return tile_sums(self._make, count + -count % 16, rounded, self._problem.symmetric)[:count]
