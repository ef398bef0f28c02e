"""Products with a few long vectors, the rows of a matrix, on all cores.

Memory bounds them, and BLAS is held to one thread while kernel sums run.
"""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans

_WORTH_SHARING = 1_000_000  # entries


def _bands(rows: NDArray) -> list[slice]:
    return spans(
        rows.shape[1], -(-rows.shape[1] // 4) if rows.size > _WORTH_SHARING else rows.shape[1]
    )


def project(rows: NDArray, vectors: NDArray) -> NDArray:
    """rows @ vectors."""
    bands = _bands(rows)
    shares = np.empty((len(bands), len(rows), *vectors.shape[1:]))
    in_parallel(
        lambda i: np.matmul(rows[:, bands[i]], vectors[bands[i]], out=shares[i]), range(len(bands))
    )
    return shares.sum(0)


def subtract(vectors: NDArray, rows: NDArray, shares: NDArray) -> None:
    """vectors -= rows.T @ shares."""

    def update(band: slice) -> None:
        vectors[band] -= (shares.T @ rows[:, band]).T

    in_parallel(update, _bands(rows))
