"""A preconditioner for W + noise·I that flattens the leading eigenvalues."""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core.native import THREADS, in_parallel, serial_blas, spans
from kernelscope.numerics.sums.cholesky import PivotedCholesky

_BAND_ROWS = 2048
_FEWEST_PIVOTS_PER_BLOCK = 64
_TINY = 1e-300  # stands in for a zero that would be divided by


class LowRankPreconditioner(LinearOperator):
    """(F Fᵀ + shift·I)⁻¹ · shift, for a randomly pivoted Cholesky factor F of W.

    The shift is the noise plus the mean of what the factor leaves out. By the Woodbury
    identity, the operator equals I - F (Fᵀ F + shift·I)⁻¹ Fᵀ, which is how it is applied.
    """

    def __init__(self, cholesky: PivotedCholesky, rank: int, noise: float) -> None:
        n = len(cholesky.remaining)
        super().__init__(np.float64, (n, n))
        self._bands = spans(n, _BAND_ROWS)
        with serial_blas():
            _refine_to_rank(cholesky, rank)
            self._blocks = cholesky.blocks
            self.rank = cholesky.rank
            self._factored_gram = None
            if self.rank:
                gram = self._gram()
                rounding = 0.1 * cholesky.resolution * gram.diagonal().max(initial=_TINY)
                shift = noise + max(cholesky.remaining.mean(), 0)
                gram[np.diag_indices(self.rank)] += max(shift, rounding)
                self._factored_gram = scipy.linalg.cho_factor(gram)

    def _gram(self) -> NDArray:
        """Fᵀ F."""
        per_thread = np.zeros((THREADS, self.rank, self.rank))

        def add(thread: int) -> None:
            for band in self._bands[thread::THREADS]:
                rows = np.hstack([block[band] for block in self._blocks])
                per_thread[thread] += rows.T @ rows

        in_parallel(add, range(THREADS))
        return per_thread.sum(0)

    def _project(self, vectors: NDArray) -> NDArray:
        """Fᵀ @ vectors."""
        per_band = np.empty((len(self._bands), self.rank, vectors.shape[1]))

        def fill(index: int) -> None:
            band = self._bands[index]
            per_band[index] = np.vstack([block[band].T @ vectors[band] for block in self._blocks])

        in_parallel(fill, range(len(self._bands)))
        return per_band.sum(0)

    def _matmat(self, vectors: NDArray) -> NDArray:
        out = np.array(vectors, np.float64)
        if self._factored_gram is None:
            return out
        precision = self._blocks[0].dtype
        # Unit-sized vectors can neither overflow nor vanish in float32.
        scale = np.abs(out).max(0, initial=_TINY)
        with serial_blas():
            projected = self._project((out / scale).astype(precision))
            solved = scipy.linalg.cho_solve(self._factored_gram, projected, check_finite=False)
            block_ends = np.cumsum([block.shape[1] for block in self._blocks[:-1]], dtype=int)
            per_block = np.split(solved.astype(precision), block_ends)

            def subtract(band: slice) -> None:
                for block, coefficients in zip(self._blocks, per_block, strict=True):
                    out[band] -= block[band] @ coefficients * scale

            in_parallel(subtract, self._bands)
        return out

    def _adjoint(self) -> "LowRankPreconditioner":
        return self


def _refine_to_rank(cholesky: PivotedCholesky, rank: int) -> None:
    """Add blocks of pivots up to `rank`, or until only rounding is left."""
    negligible = cholesky.resolution * max(cholesky.remaining.max(), 0)
    per_block = max(_FEWEST_PIVOTS_PER_BLOCK, rank // 4)
    while cholesky.rank < rank and cholesky.remaining.max() > negligible:
        cholesky.refine_at_random(min(per_block, rank - cholesky.rank))
