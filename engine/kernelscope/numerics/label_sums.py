"""Sums over the pixels of each label."""

import numpy as np
from numpy.typing import NDArray


def sums_by_label(labels: NDArray, values: NDArray, count: int) -> NDArray[np.float64]:
    """Add up rows of `values` (..., columns) by their label: (count, columns)."""
    flat_labels = labels.ravel().astype(np.intp, copy=False)
    columns = values.reshape(labels.size, -1).T
    sums = [np.bincount(flat_labels, weights=column, minlength=count) for column in columns]
    return np.column_stack(sums)
