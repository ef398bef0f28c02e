"""The direct sum: every pair, by the fastest loop that keeps the guarantee."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.numerics.sums.kernels import RadialKernel
from kernelscope.numerics.sums.pairs import PairSum
from kernelscope.numerics.sums.plan import Plan, Problem
from kernelscope.numerics.sums.tiles import TileSum


class LoopSum(Plan):
    """For few dimensions."""

    method = "direct"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._problem = problem
        self._pairs = PairSum(problem, problem.radial_kernel("The loop"), tolerance)
        self.description = f"direct sum in {self._pairs.precision}"
        self.setup_cost = problem.points * problem.dimensions * 1.5e-8

    def product_cost(self, columns: int) -> float:
        return self._problem.pairs * self._pairs.pair_cost(columns)

    def prepare(self) -> None:
        sources, targets = self._problem.sources, self._problem.targets
        rows = spans(len(targets), 64 if len(targets) > 512 else 16)
        blocks = np.array([(row.start, row.stop, 0, len(sources)) for row in rows])
        self._pairs.prepare(sources, targets, blocks)

    def __call__(self, weights: NDArray) -> NDArray:
        return self._pairs(weights)


class StoredMatrix(Plan):
    """A small matrix is kept, for a solver to multiply by many times. It needs no compiling."""

    method = "direct"
    description = "direct sum, stored in float64"

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.setup_cost = problem.pairs * (5 + 0.25 * problem.dimensions) * 1e-9

    @staticmethod
    def suits(problem: Problem, products: int) -> bool:
        return problem.pairs <= (2200**2 if products > 1 else 500**2) and problem.dimensions <= 32

    def product_cost(self, columns: int) -> float:
        return self._problem.pairs * (0.5 + 0.06 * columns) * 1e-9

    def prepare(self) -> None:
        sources, targets = self._problem.sources, self._problem.targets
        self._matrix = np.empty((len(targets), len(sources)))

        def fill(rows: slice) -> None:
            with np.errstate(over="ignore"):
                self._matrix[rows] = self._problem.kernel(targets[rows], sources)

        in_parallel(fill, spans(len(targets), 100_000 // len(sources)))

    def __call__(self, weights: NDArray) -> NDArray:
        return self._matrix @ weights


def direct_plans(problem: Problem, tolerance: float) -> list[Plan]:
    """The direct sums that keep the guarantee."""
    if not isinstance(problem.kernel, RadialKernel):
        return [TileSum(problem, tolerance)]
    if problem.dimensions <= 3 or not (tiles := TileSum(problem, tolerance)).accurate:
        return [LoopSum(problem, tolerance)]
    return [tiles] if problem.dimensions > 64 else [LoopSum(problem, tolerance), tiles]
