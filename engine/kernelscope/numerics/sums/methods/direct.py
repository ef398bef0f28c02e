"""The direct sum: every pair, by the fastest loop that keeps the guarantee."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.numerics.sums.kernels import RadialKernel
from kernelscope.numerics.sums.pairs import PairSum
from kernelscope.numerics.sums.plan import COORDINATE_SETUP_COST, NANOSECOND, Plan, Problem
from kernelscope.numerics.sums.tiles import TileSum

# The loop serves up to the first number of dimensions, and tiles beyond the second. Between
# them, the estimated costs decide.
_LOOP_ONLY_DIMENSIONS = 3
_LOOP_MOST_DIMENSIONS = 64

_STORED_ENTRIES_FOR_ONE_PRODUCT = 500**2
_STORED_ENTRIES_FOR_MANY_PRODUCTS = 2200**2
_STORED_MOST_DIMENSIONS = 32
_ENTRIES_PER_PART = 100_000


class LoopSum(Plan):
    """The direct sum for few dimensions, by a compiled loop."""

    method = "direct"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._problem = problem
        self._pairs = PairSum(problem, problem.require_radial_kernel("The loop"), tolerance)
        self.description = f"direct sum in {self._pairs.precision}"
        self.setup_cost = problem.point_count * problem.dimensions * COORDINATE_SETUP_COST

    def product_cost(self, columns: int) -> float:
        return self._problem.pair_count * self._pairs.pair_cost(columns)

    def prepare(self) -> None:
        sources = self._problem.sources
        targets = self._problem.targets
        targets_per_block = 64 if len(targets) > 512 else 16  # enough blocks to share out
        bands = spans(len(targets), targets_per_block)
        blocks = np.array([(band.start, band.stop, 0, len(sources)) for band in bands])
        self._pairs.prepare(sources, targets, blocks)

    def __call__(self, weights: NDArray) -> NDArray:
        return self._pairs(weights)


@compiled
def _add_squared_distances(targets: NDArray, by_coordinate: NDArray, out: NDArray) -> None:
    """As SciPy's `cdist`, whose import would take a tenth of a whole `segment` command."""
    for row in range(len(targets)):
        for axis in range(len(by_coordinate)):
            for column in range(by_coordinate.shape[1]):
                difference = targets[row, axis] - by_coordinate[axis, column]
                out[row, column] += difference * difference


class StoredMatrix(Plan):
    """A small matrix is kept, for a solver to multiply by many times."""

    method = "direct"
    description = "direct sum, stored in float64"

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.setup_cost = problem.pair_count * (5 + 0.25 * problem.dimensions) * NANOSECOND

    @staticmethod
    def suits(problem: Problem, products: int) -> bool:
        if problem.dimensions > _STORED_MOST_DIMENSIONS:
            return False
        if products > 1:
            return problem.pair_count <= _STORED_ENTRIES_FOR_MANY_PRODUCTS
        return problem.pair_count <= _STORED_ENTRIES_FOR_ONE_PRODUCT

    def product_cost(self, columns: int) -> float:
        return self._problem.pair_count * (0.5 + 0.06 * columns) * NANOSECOND

    def prepare(self) -> None:
        kernel = self._problem.kernel
        sources = self._problem.sources
        targets = np.array(self._problem.targets, order="C")
        by_coordinate = np.array(sources.T, order="C")
        self._matrix = np.zeros((len(targets), len(sources)))

        def fill(rows: slice) -> None:
            with np.errstate(over="ignore"):
                if isinstance(kernel, RadialKernel):
                    _add_squared_distances(targets[rows], by_coordinate, self._matrix[rows])
                    self._matrix[rows] = kernel.of_squared_distances(self._matrix[rows])
                else:
                    self._matrix[rows] = kernel(targets[rows], sources)

        in_parallel(fill, spans(len(targets), _ENTRIES_PER_PART // len(sources)))

    def __call__(self, weights: NDArray) -> NDArray:
        return self._matrix @ weights


def direct_plans(problem: Problem, tolerance: float) -> list[Plan]:
    """The direct sums that keep the guarantee."""
    if not isinstance(problem.kernel, RadialKernel):
        return [TileSum(problem, tolerance)]
    if problem.dimensions <= _LOOP_ONLY_DIMENSIONS:
        return [LoopSum(problem, tolerance)]
    tiles = TileSum(problem, tolerance)
    if not tiles.accurate:
        return [LoopSum(problem, tolerance)]
    if problem.dimensions > _LOOP_MOST_DIMENSIONS:
        return [tiles]
    return [LoopSum(problem, tolerance), tiles]
