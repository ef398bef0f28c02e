"""All that a classifier needs of a table and that does not depend on labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.prediction.scaling import RowScaling, row_scaling


@dataclass(frozen=True)
class RowSpace:
    scaling: RowScaling
    rows: NDArray[np.float32]
    seed: int


def row_space(X: NDArray, *, look: NDArray[np.bool_] | None = None, seed: int = 0) -> RowSpace:
    """`X` is raw and finite. `look` marks the columns that describe a picture's look."""
    scaling = row_scaling(X, look)
    return RowSpace(scaling, scaling.apply(X), seed)
