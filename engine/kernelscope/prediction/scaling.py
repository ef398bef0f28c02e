"""Puts columns of any units, and the columns of a look, on one scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class RowScaling(NamedTuple):
    """From raw rows to rows whose mean squared length is about 1."""

    centre: NDArray
    factors: NDArray

    def apply(self, X: NDArray) -> NDArray[np.float32]:
        return ((X - self.centre) * self.factors).astype(np.float32)


def row_scaling(X: NDArray, look: NDArray[np.bool_] | None) -> RowScaling:
    deviations = X.std(0, dtype=float)
    if look is not None and look.any():
        deviations[look] = np.sqrt(np.mean(deviations[look] ** 2))
    factors = 1 / np.where(deviations > 0, deviations, np.inf)
    return RowScaling(X.mean(0, dtype=float), factors / np.sqrt(X.shape[1]))
