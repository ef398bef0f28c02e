"""Kernels: what is summed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from kernelscope.notices import InputError


@dataclass(frozen=True)
class Gaussian:
    """exp(-|x - y|^2 / (2 width^2))."""

    width: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.width) and self.width > 0):
            raise InputError(
                "bad-width", f"The kernel width must be a positive number, not {self.width}."
            )

    def __call__(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """The dense matrix of kernel values between the rows of `x` and of `y`."""
        values = cdist(x, y, "sqeuclidean")
        values *= -0.5 / self.width**2
        return np.exp(values, out=values)
