"""Products with a few long vectors, the rows of a matrix, on all cores.

They are limited by memory bandwidth. They are split here because BLAS is held to one thread
while kernel sums run.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans

_WORTH_SHARING = 1_000_000  # entries
_BANDS = 4


def _bands(rows: NDArray) -> list[slice]:
    """The ranges of columns that are worked on in parallel."""
    length = rows.shape[1]
    if rows.size <= _WORTH_SHARING:
        return spans(length, length)
    return spans(length, math.ceil(length / _BANDS))


def project(rows: NDArray, vectors: NDArray) -> NDArray:
    """rows @ vectors."""
    bands = _bands(rows)
    partial_sums = np.empty((len(bands), len(rows), *vectors.shape[1:]))

    def multiply(index: int) -> None:
        band = bands[index]
        np.matmul(rows[:, band], vectors[band], out=partial_sums[index])

    in_parallel(multiply, range(len(bands)))
    return partial_sums.sum(0)


def subtract(vectors: NDArray, rows: NDArray, coefficients: NDArray) -> None:
    """vectors -= rows.T @ coefficients."""

    def update(band: slice) -> None:
        vectors[band] -= (coefficients.T @ rows[:, band]).T

    in_parallel(update, _bands(rows))
