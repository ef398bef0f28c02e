"""The kernel matrix as a SciPy LinearOperator."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.notices import InputError
from kernelscope.sums.direct import DirectSum, StoredMatrix
from kernelscope.sums.kernels import Gaussian

TIGHTEST_TOLERANCE = 1e-12


def as_points(points: ArrayLike, name: str = "points") -> NDArray[np.float64]:
    """A finite (count, dimensions) array; a plain list of numbers is 1-D points."""
    array = np.array(points, dtype=np.float64, order="C")
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or array.size == 0:
        raise InputError(
            "bad-points", f"The {name} must have shape (count, dimensions), not {array.shape}."
        )
    if not np.isfinite(array).all():
        bad = np.flatnonzero(~np.isfinite(array).all(1))
        raise InputError(
            "bad-points",
            f"The {name} hold NaN or infinity in {len(bad)} of {len(array)} rows, first in "
            f"row {bad[0]}. Remove or fill those rows.",
        )
    return array


class KernelOperator(LinearOperator):
    """The matrix k(targets[i], points[j]), multiplied without being formed."""

    def __init__(
        self, points: ArrayLike, kernel: Gaussian, method: str = "auto", tolerance: float = 1e-6
    ) -> None:
        self.points = as_points(points)
        self.kernel, self.tolerance, self.method = kernel, tolerance, "direct"
        n = len(self.points)
        super().__init__(np.float64, (n, n))
        self._plan = (
            StoredMatrix(self.points, self.points, kernel)
            if n * n <= StoredMatrix.LARGEST
            else DirectSum(self.points, self.points, kernel, tolerance)
        )
        self.description = self._plan.description

    def _matmat(self, weights: NDArray) -> NDArray:
        return self._plan(np.asarray(weights, np.float64))

    def _adjoint(self) -> "KernelOperator":
        return self
