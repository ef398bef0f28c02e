"""Checks of the points that kernels are evaluated at, and of their weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core.arrays import LARGEST_VALUE, as_array, as_real
from kernelscope.core.notices import InputError


def as_points(points: ArrayLike, name: str = "points") -> NDArray[np.float64]:
    """A finite (count, dimensions) array; a plain list of numbers is 1-D points."""
    array = as_real(f"The {name}", points, code="bad-points").copy()
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.size == 0:
        raise InputError(
            "bad-points", f"The {name} must have shape (count, dimensions), not {array.shape}."
        )
    _require_finite(array, name)
    return array


def _require_finite(array: NDArray, name: str) -> None:
    if array.size and not -LARGEST_VALUE <= array.min() <= array.max() <= LARGEST_VALUE:
        bad_rows = np.flatnonzero(~(np.abs(array) <= LARGEST_VALUE).all(1))
        raise InputError(
            "bad-points",
            f"The {name} hold NaN, infinity or values past 1e100 in {len(bad_rows)} of "
            f"{len(array)} rows, first in row {bad_rows[0]}. Remove or fill those rows.",
        )


def as_pair(x: ArrayLike, y: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The arguments of a kernel, which may have no rows."""
    first = as_real("x", x, code="bad-points")
    second = as_real("y", y, code="bad-points")
    if first.ndim != 2 or first.shape[1:] != second.shape[1:]:
        text = (
            "x and y must have the shapes (m, dimensions) and (n, dimensions), not "
            f"{first.shape} and {second.shape}."
        )
        raise InputError("bad-points", text)
    _require_finite(first, "points of x")
    _require_finite(second, "points of y")
    return first, second


def as_targets(targets: ArrayLike, sources: NDArray) -> NDArray[np.float64]:
    array = as_points(targets, "targets")
    if array.shape[1] != sources.shape[1]:
        raise InputError(
            "bad-points",
            f"The targets have {array.shape[1]} dimensions and the points {sources.shape[1]}. "
            "Give both the same columns.",
        )
    return array


def _as_weights(weights: ArrayLike, count: int) -> NDArray:
    """Finite real or complex numbers: one for each of `count` points, in each column."""
    array = as_array("The weights", weights, code="bad-weights")
    if array.dtype.kind not in "fc":
        array = as_real("The weights", array, code="bad-weights")
    if array.ndim not in (1, 2) or len(array) != count:
        text = f"The weights must have shape ({count},) or ({count}, columns), not {array.shape}."
        raise InputError("bad-weights", text)
    if not np.isfinite(array).all():
        raise InputError("bad-weights", "The weights hold NaN or infinity. Remove or fill them.")
    return array


class CheckedOperator(LinearOperator):
    """Refuses unusable weights in `operator @ weights`."""

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, LinearOperator):
            other = _as_weights(other, self.shape[1])
        return super().__matmul__(other)
