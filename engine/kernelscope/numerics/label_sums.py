"""Sums over the pixels of each label."""

import numpy as np
from numpy.typing import NDArray


def sums_by_label(labels: NDArray, values: NDArray, count: int) -> NDArray[np.float64]:
    """Add up rows of `values` (..., columns) by their label: (count, columns)."""
    flat, columns = labels.ravel().astype(np.intp, copy=False), values.reshape(labels.size, -1).T
    return np.column_stack([np.bincount(flat, column, count) for column in columns])
