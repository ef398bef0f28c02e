"""Checks of the arrays that callers hand in. Each gives an ndarray, or raises `InputError`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError

LARGEST_VALUE = 1e100  # of a coordinate or a parameter; its square is still finite


def refuse_masked(name: str, values: Any, *, code: str) -> None:
    """NumPy would hand over what lies under the mask."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(code, f"{name} has masked values. Leave them out, or use .filled().")


def as_array(name: str, values: Any, *, code: str = "bad-array") -> NDArray:
    """Of any type and shape, which the caller checks."""
    refuse_masked(name, values, code=code)
    if hasattr(values, "toarray"):
        raise InputError(code, f"{name} cannot be a sparse matrix. Convert it with .toarray().")
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        text = f"{name} must be an array, with rows of one length. NumPy says: {error}"
        raise InputError(code, text) from error


def as_real(name: str, values: Any, *, code: str = "bad-array") -> NDArray[np.float64]:
    """In C order, and copied only if need be. It may hold NaN and infinity."""
    array = as_array(name, values, code=code)
    text = f"{name} must be an array of real numbers, not of {array.dtype}."
    if array.dtype.kind not in "buifO":
        raise InputError(code, text)
    try:
        return array.astype(np.float64, order="C", copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(code, text) from error
