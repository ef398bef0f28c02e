"""Low-rank factors of a kernel matrix, by pivoted Cholesky in blocks.

What remains after each block is positive semidefinite, so none of its entries exceeds the
largest of its diagonal. Pivots are picked among a few candidates, and then applied to all
points with matrix products, where the textbook method would make one slow pass per pivot.
"""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kernelscope.core.native import in_parallel, spans
from kernelscope.numerics.sums.kernels import Kernel, RadialKernel
from kernelscope.numerics.sums.pair_loops import evaluate_in_place
from kernelscope.numerics.sums.plan import padded
from kernelscope.numerics.sums.tiles import distance_factors

_ROWS = 1024
_ROUND_DEPTH = 1e-3  # how far one block may lower the diagonal; deeper would amplify rounding


class PivotedCholesky:
    """K ≈ F Fᵀ, with `remaining` the diagonal of K - F Fᵀ."""

    def __init__(
        self, points: NDArray, kernel: Kernel, seed: int = 0, precision: type = np.float64
    ) -> None:
        self._points, self._kernel = points, kernel
        self._precision = precision
        self.resolution = 1e-4 if precision is np.float32 else 1e-10  # of the diagonal
        self._random = np.random.default_rng(seed)
        self.blocks: list[NDArray] = []
        self.remaining = np.ones(len(points))
        if not isinstance(kernel, RadialKernel):
            self.remaining = kernel._at(np.einsum("ij,ij->i", points, points))

    @property
    def rank(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    def factor(self, precision: type = np.float64, multiple: int = 1) -> NDArray:
        """With columns of zeros up to a multiple."""
        zeros = np.zeros((len(self._points), -self.rank % multiple))
        return np.concatenate([*self.blocks, zeros], axis=1, dtype=precision)

    def refine_worst(self, goal: float, candidates: int = 700) -> None:
        """Add pivots where the diagonal is largest: for a bound on every entry."""
        floor = max(0.7 * goal, _ROUND_DEPTH * self.remaining.max())
        above = np.flatnonzero(self.remaining > floor)
        if len(above) > candidates:
            chances = self.remaining[above] / self.remaining[above].sum()
            drawn = self._random.choice(above, candidates, replace=False, p=chances)
            above = np.union1d(drawn, self.remaining.argmax())
        self._add(above, floor)

    def refine_at_random(self, count: int) -> None:
        """Add pivots drawn in proportion to the diagonal: for the leading eigenvalues."""
        chances = np.maximum(self.remaining, 0)
        drawn = np.unique(self._random.choice(len(chances), count, p=chances / chances.sum()))
        self._add(drawn, _ROUND_DEPTH * self.remaining[drawn].max())

    def _add(self, candidates: NDArray, floor: float) -> None:
        chosen = self._points[candidates]
        known = [block[candidates] for block in self.blocks]
        gram = self._kernel(chosen, chosen) - sum(r @ r.T.astype(float) for r in known)
        lower, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=floor, lower=1)
        pivots = order[:rank] - 1
        chosen, known = chosen[pivots], [rows[pivots] for rows in known]
        inverse = scipy.linalg.lapack.dtrtri(np.tril(lower[:rank, :rank]), lower=1)[0]
        inverse = inverse.astype(self._precision, copy=False)
        fresh: NDArray = np.empty((len(self._points), rank), self._precision)

        def extend(rows: slice) -> None:
            tile = self._columns(self._points[rows], chosen)
            for block, at_pivots in zip(self.blocks, known, strict=True):
                tile -= block[rows] @ at_pivots.T
            np.matmul(tile, inverse.T, out=fresh[rows])
            self.remaining[rows] -= np.einsum("ij,ij->i", fresh[rows], fresh[rows])

        in_parallel(extend, spans(len(fresh), _ROWS))
        self.blocks.append(fresh)

    def _columns(self, points: NDArray, pivots: NDArray) -> NDArray:
        if not isinstance(self._kernel, RadialKernel):
            return self._kernel(points, pivots).astype(self._precision, copy=False)
        if self._precision is np.float32:
            left, right = (distance_factors(x - pivots.mean(0)) for x in (points, pivots))
            tile = left[0].astype(np.float32) @ right[1][: len(pivots)].astype(np.float32).T
        else:
            tile = cdist(padded(points, 8), pivots, "sqeuclidean")
        evaluate_in_place(tile, self._kernel._form)
        return tile[: len(points)]
