"""A preconditioner for W + noise·I that flattens the leading eigenvalues."""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core.native import THREADS, in_parallel, serial_blas, spans
from kernelscope.numerics.sums.cholesky import PivotedCholesky

_BAND = 2048


class LowRankPreconditioner(LinearOperator):
    """(F Fᵀ + shift·I)⁻¹ · shift, for a randomly pivoted Cholesky factor F of W.

    The shift is the noise plus the mean of what the factor leaves out.
    """

    def __init__(self, cholesky: PivotedCholesky, rank: int, noise: float) -> None:
        super().__init__(np.float64, (len(cholesky.remaining),) * 2)
        negligible = cholesky.resolution * max(cholesky.remaining.max(), 0)
        with serial_blas():
            while cholesky.rank < rank and cholesky.remaining.max() > negligible:
                cholesky.refine_at_random(min(max(64, rank // 4), rank - cholesky.rank))
            self._blocks, self.rank = cholesky.blocks, cholesky.rank
            self._bands = spans(self.shape[0], _BAND)
            grams = np.zeros((THREADS, self.rank, self.rank))

            def add(part: int) -> None:
                for band in self._bands[part::THREADS]:
                    rows = np.hstack([block[band] for block in self._blocks])
                    grams[part] += rows.T @ rows

            in_parallel(add, range(THREADS if self.rank else 0))
            gram = grams.sum(0)
            shift = noise + max(cholesky.remaining.mean(), 0)
            shift = max(shift, 0.1 * cholesky.resolution * gram.diagonal().max(initial=1e-300))
            gram[np.diag_indices(self.rank)] += shift
            self._middle = scipy.linalg.cho_factor(gram) if self.rank else None

    def _matmat(self, vectors: NDArray) -> NDArray:
        out = np.array(vectors, np.float64)
        if self._middle is None:
            return out
        scale = np.abs(out).max(0, initial=1e-300)
        rounded = (out / scale).astype(self._blocks[0].dtype)
        shares = np.empty((len(self._bands), self.rank, out.shape[1]))

        def project(index: int) -> None:
            band = self._bands[index]
            shares[index] = np.vstack([block[band].T @ rounded[band] for block in self._blocks])

        def subtract(band: slice) -> None:
            for block, part in zip(self._blocks, parts, strict=True):
                out[band] -= block[band] @ part * scale

        with serial_blas():
            in_parallel(project, range(len(self._bands)))
            solved = scipy.linalg.cho_solve(self._middle, shares.sum(0), check_finite=False)
            limits = np.cumsum([block.shape[1] for block in self._blocks[:-1]], dtype=int)
            parts = np.split(solved.astype(rounded.dtype), limits)
            in_parallel(subtract, self._bands)
        return out

    def _adjoint(self) -> "LowRankPreconditioner":
        return self
