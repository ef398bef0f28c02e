"""All that a classifier needs of a table and that does not depend on labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.prediction.covariance import Places
from kernelscope.prediction.diffusion import Diffusion, diffusion
from kernelscope.prediction.scaling import RowScaling, row_scaling


@dataclass(frozen=True, eq=False)
class RowSpace:
    scaling: RowScaling
    diffusion: Diffusion
    places: Places
    seed: int


def row_space(X: NDArray, *, look: NDArray[np.bool_] | None = None, seed: int = 0) -> RowSpace:
    """`X` is raw and finite. `look` marks the columns that describe a picture's look."""
    with progress.stage("Diffusion"), serial_blas():
        scaling = row_scaling(X, look)
        scaled = scaling.apply(X)
        graph = diffusion(scaled, seed)
        return RowSpace(scaling, graph, Places(scaled, graph.apply(scaled)), seed)
