"""Operators made of a kernel matrix and diagonals."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.checks import check_integer
from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.cholesky import PivotedCholesky
from kernelscope.numerics.sums.kernels import Kernel
from kernelscope.numerics.sums.points import CheckedOperator
from kernelscope.numerics.sums.preconditioner import LowRankPreconditioner

Diagonal = NDArray | float

# A float32 preconditioner halves time and memory. It serves where its rounding stays far below
# the noise.
_FLOAT32_TIGHTEST_TOLERANCE = 1e-4
_FLOAT32_LEAST_NOISE_PER_POINT = 1e-6
_FLOAT32_FEWEST_DIMENSIONS = 17


class KernelMatrix(Protocol):
    """What a system needs of its matrix. `KernelOperator` provides it."""

    shape: tuple[int, int]
    kernel: Kernel
    tolerance: float
    description: str

    @property
    def points(self) -> NDArray: ...

    @property
    def guaranteed(self) -> bool: ...

    def __matmul__(self, vectors: NDArray) -> NDArray: ...

    def at_tolerance(self, tolerance: float, certain: bool = False) -> "KernelMatrix": ...

    def entry_error_per_tolerance(self, vector: NDArray) -> float: ...

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray: ...


class KernelSystem(CheckedOperator):
    """diag(left) W diag(right) + diag(diagonal)."""

    def __init__(
        self,
        matrix: KernelMatrix,
        left: Diagonal = 1.0,
        right: Diagonal = 1.0,
        diagonal: Diagonal = 0.0,
    ) -> None:
        super().__init__(np.float64, matrix.shape)
        self._matrix = matrix
        self._as_given = (left, right, diagonal)  # scalars stay scalars
        self._left = np.broadcast_to(left, matrix.shape[:1])
        self._right = np.broadcast_to(right, matrix.shape[:1])
        self._diagonal = np.broadcast_to(diagonal, matrix.shape[:1])
        self.tolerance = matrix.tolerance
        self.guaranteed = matrix.guaranteed
        self.description = matrix.description
        # A lower bound where the kernel is positive definite; it steers adaptive solves.
        self.smallest_eigenvalue = 0.0 if np.ndim(diagonal) else float(diagonal)

    def _matmat(self, vectors: NDArray) -> NDArray:
        sums = self._matrix @ (self._right[:, None] * vectors)
        return self._left[:, None] * sums + self._diagonal[:, None] * vectors

    def _adjoint(self) -> "KernelSystem":
        left, right, diagonal = self._as_given
        return KernelSystem(self._matrix, left=right, right=left, diagonal=diagonal)

    _transpose = _adjoint

    def at_tolerance(self, tolerance: float, certain: bool = False) -> "KernelSystem":
        matrix = self._matrix.at_tolerance(tolerance, certain=certain)
        return KernelSystem(matrix, *self._as_given)

    def error_per_tolerance(self, vector: NDArray) -> float:
        left_norm = np.sqrt(np.square(self._left).sum())
        return float(left_norm) * self._matrix.entry_error_per_tolerance(self._right * vector)

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray:
        sums = self._matrix.exact_rows(rows, self._right * vector)
        return self._left[rows] * sums + self._diagonal[rows] * vector[rows]

    def preconditioner(self, rank: int = 300, seed: int = 0) -> LowRankPreconditioner:
        """A preconditioner for W + noise·I, from a randomly pivoted Cholesky factor of W.

        Parameters
        ----------
        rank : int, default 300
            How many leading eigenvalues to flatten. It holds this many vectors.
        seed : int, default 0
            Seeds the choice of pivots.

        Returns
        -------
        LinearOperator
            For a solver's `preconditioner`.

        Raises
        ------
        InputError
            If the system did not come from `plus_noise`.
        """
        left, right, noise = self._as_given
        all_scalars = all(np.ndim(part) == 0 for part in self._as_given)
        if not all_scalars or left != right:
            raise InputError("bad-setting", "Only `plus_noise` systems have a preconditioner.")
        rank = check_integer("rank", rank, high=10**5)
        points = self._matrix.points
        float32_suffices = (
            self.tolerance >= _FLOAT32_TIGHTEST_TOLERANCE
            and noise >= _FLOAT32_LEAST_NOISE_PER_POINT * len(points)
            and points.shape[1] >= _FLOAT32_FEWEST_DIMENSIONS
        )
        precision = np.float32 if float32_suffices else np.float64
        cholesky = PivotedCholesky(points, self._matrix.kernel, seed=seed, precision=precision)
        return LowRankPreconditioner(cholesky, rank, noise=float(noise))
