"""Operators made of a kernel matrix and diagonals."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core.notices import InputError
from kernelscope.core.settings import Number
from kernelscope.numerics.sums.cholesky import PivotedCholesky
from kernelscope.numerics.sums.preconditioner import LowRankPreconditioner

if TYPE_CHECKING:
    from kernelscope.numerics.sums.operator import KernelOperator

Diagonal = NDArray | float


class KernelSystem(LinearOperator):
    """diag(left) W diag(right) + diag(diagonal)."""

    def __init__(
        self,
        matrix: "KernelOperator",
        left: Diagonal = 1.0,
        right: Diagonal = 1.0,
        diagonal: Diagonal = 0.0,
    ) -> None:
        super().__init__(np.float64, matrix.shape)
        self._matrix, self._parts = matrix, (left, right, diagonal)
        self._left, self._right, self._diagonal = (
            np.broadcast_to(part, matrix.shape[:1]) for part in self._parts
        )
        self.tolerance, self.guaranteed = matrix.tolerance, matrix.guaranteed
        self.description = matrix.description
        # A lower bound where the kernel is positive definite; it steers adaptive solves.
        self.smallest_eigenvalue = 0.0 if np.ndim(diagonal) else float(diagonal)

    def _matmat(self, vectors: NDArray) -> NDArray:
        sums = self._matrix @ (self._right[:, None] * vectors)
        return self._left[:, None] * sums + self._diagonal[:, None] * vectors

    def _adjoint(self) -> "KernelSystem":
        left, right, diagonal = self._parts
        return KernelSystem(self._matrix, right, left, diagonal)

    _transpose = _adjoint

    def at_tolerance(self, tolerance: float, certain: bool = False) -> "KernelSystem":
        return KernelSystem(self._matrix.at_tolerance(tolerance, certain), *self._parts)

    def error_per_tolerance(self, vector: NDArray) -> float:
        spread = np.sqrt(np.square(self._left).sum())
        return float(spread) * self._matrix._entry_error(self._right * vector)

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray:
        sums = self._matrix.exact_rows(rows, self._right * vector)
        return self._left[rows] * sums + self._diagonal[rows] * vector[rows]

    def preconditioner(self, rank: int = 300, seed: int = 0) -> LowRankPreconditioner:
        """For W + noise·I: flattens its `rank` leading eigenvalues. Holds `rank` vectors.

        They are taken from a randomly pivoted Cholesky factor of W.
        """
        left, right, noise = self._parts
        if any(map(np.ndim, self._parts)) or left != right:
            raise InputError("bad-setting", "Only `plus_noise` systems have a preconditioner.")
        rank = int(Number("", "", 1, 10**5).checked("rank", rank))
        points, kernel = self._matrix._problem.sources, self._matrix.kernel
        # Float32 halves time and memory, where its rounding stays far below the noise.
        single = self.tolerance >= 1e-4 and noise >= 1e-6 * len(points) and points.shape[1] > 16
        cholesky = PivotedCholesky(points, kernel, seed, np.float32 if single else np.float64)
        return LowRankPreconditioner(cholesky, rank, float(noise))
