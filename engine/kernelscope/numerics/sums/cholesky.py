"""Low-rank factors of a kernel matrix, by pivoted Cholesky in blocks.

What remains after each block is positive semidefinite, so none of its entries exceeds the
largest of its diagonal. Pivots are picked among a few candidates, and then applied to all
points with matrix products, where the textbook method would make one slow pass per pivot.
"""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.numerics.sums.kernels import Kernel, RadialKernel
from kernelscope.numerics.sums.lanes import FLOAT64_LANES
from kernelscope.numerics.sums.pair_loops import evaluate_in_place
from kernelscope.numerics.sums.plan import padded
from kernelscope.numerics.sums.tiles import distance_factors

_BAND_ROWS = 1024
_BLOCK_DEPTH = 1e-3  # how far one block may lower the diagonal; deeper would amplify rounding
_GOAL_MARGIN = 0.7  # pivoting goes on down to this share of the goal
_MOST_CANDIDATES = 300  # for the pivots of one block


class PivotedCholesky:
    """K ≈ F Fᵀ, with `remaining` the diagonal of K - F Fᵀ."""

    def __init__(
        self, points: NDArray, kernel: Kernel, seed: int = 0, precision: type = np.float64
    ) -> None:
        self._points = points
        self._kernel = kernel
        self._precision = precision
        self.resolution = 1e-4 if precision is np.float32 else 1e-10  # relative to the diagonal
        self._random = np.random.default_rng(seed)
        self.blocks: list[NDArray] = []  # of columns of F
        self.pivots = np.empty(0, np.intp)  # F's rows at these points are lower triangular
        self.remaining: NDArray
        if isinstance(kernel, RadialKernel):
            self.remaining = np.ones(len(points))
        else:
            self.remaining = kernel.of_inner_products(np.einsum("ij,ij->i", points, points))

    @property
    def rank(self) -> int:
        return len(self.pivots)

    def factor(self) -> NDArray:
        return np.hstack(self.blocks)

    def refine_worst(self, goal: float) -> None:
        """Add pivots where the diagonal is largest: for a bound on every entry."""
        smallest_pivot = max(_GOAL_MARGIN * goal, _BLOCK_DEPTH * self.remaining.max())
        candidates = np.flatnonzero(self.remaining > smallest_pivot)
        if len(candidates) > _MOST_CANDIDATES:
            chances = self.remaining[candidates] / self.remaining[candidates].sum()
            drawn = self._random.choice(candidates, _MOST_CANDIDATES, replace=False, p=chances)
            candidates = np.union1d(drawn, self.remaining.argmax())
        self._add_block(candidates, smallest_pivot)

    def refine_at_random(self, count: int) -> None:
        """Add pivots drawn in proportion to the diagonal: for the leading eigenvalues."""
        chances = np.maximum(self.remaining, 0)
        drawn = np.unique(self._random.choice(len(chances), count, p=chances / chances.sum()))
        self._add_block(drawn, smallest_pivot=_BLOCK_DEPTH * self.remaining[drawn].max())

    def _add_block(self, candidates: NDArray, smallest_pivot: float) -> None:
        self.add_pivots(*self._choose_pivots(candidates, smallest_pivot))

    def add_pivots(self, pivots: NDArray, inverse: NDArray) -> None:
        """`inverse` is the inverse Cholesky factor of what remains among these points."""
        pivot_points = self._points[pivots]
        pivot_rows = [block[pivots] for block in self.blocks]
        new_block: NDArray = np.empty((len(self._points), len(pivots)), self._precision)

        def extend(rows: slice) -> None:
            tile = kernel_tile(self._points[rows], pivot_points, self._kernel, self._precision)
            for block, at_pivots in zip(self.blocks, pivot_rows, strict=True):
                tile -= block[rows] @ at_pivots.T
            np.matmul(tile, inverse.T, out=new_block[rows])
            self.remaining[rows] -= np.einsum("ij,ij->i", new_block[rows], new_block[rows])

        in_parallel(extend, spans(len(new_block), _BAND_ROWS))
        self.blocks.append(new_block)
        self.pivots = np.append(self.pivots, pivots)

    def _choose_pivots(self, candidates: NDArray, smallest_pivot: float) -> tuple[NDArray, NDArray]:
        """The pivots' point indices, and the inverse Cholesky factor of the residual among them."""
        points = self._points[candidates]
        factor_rows = (block[candidates] for block in self.blocks)
        explained = sum(rows @ rows.T.astype(float) for rows in factor_rows)
        residual = self._kernel(points, points) - explained
        lower, order, rank, _ = scipy.linalg.lapack.dpstrf(residual, tol=smallest_pivot, lower=1)
        pivots = candidates[order[:rank] - 1]  # LAPACK counts from 1
        inverse, _ = scipy.linalg.lapack.dtrtri(np.tril(lower[:rank, :rank]), lower=1)
        return pivots, inverse.astype(self._precision, copy=False)


def kernel_tile(
    points: NDArray, pivots: NDArray, kernel: Kernel, precision: type = np.float64
) -> NDArray:
    """`kernel(points, pivots)`, by compiled loops where the kernel is radial."""
    if not isinstance(kernel, RadialKernel):
        return kernel(points, pivots).astype(precision, copy=False)
    if precision is np.float32:
        centre = pivots.mean(0)
        left, _ = distance_factors(points - centre)
        _, right = distance_factors(pivots - centre)
        tile = left.astype(np.float32) @ right[: len(pivots)].astype(np.float32).T
    else:
        tile = scipy.spatial.distance.cdist(padded(points, FLOAT64_LANES), pivots, "sqeuclidean")
    evaluate_in_place(tile, kernel.form)
    return tile[: len(points)]
