"""Puts columns of any units, and the columns of a look, on one scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, row_bands

_KNEE = 2.0  # standard deviations, beyond which a measurement counts by its logarithm
_CONSTANT = 1e-12  # a spread below this share of a column's size is rounding
_FARTHEST = 1e6  # spreads; keeps the squares of a new row within float32
_LOOK_COLUMNS = 100  # a table with fewer is not taken for a look
_LOOK_COLUMN_SHARE = 0.25  # of the variance, which no column of a look exceeds
_LOOK_SPREADS = 30  # the most that its widely spread columns exceed its narrow ones


class RowScaling(NamedTuple):
    """From raw rows to rows of a length near 1. The look counts as much as all measurements."""

    centre: NDArray[np.float64]
    factors: NDArray[np.float64]  # 0 for a constant column
    look: NDArray[np.bool_]

    def apply(self, X: NDArray) -> NDArray[np.float32]:
        varies = self.factors > 0
        measurements = np.count_nonzero(varies & ~self.look)
        has_look = bool((varies & self.look).any())
        blocks = max(1, (measurements > 0) + has_look)
        scaled = np.empty(X.shape, np.float32)

        def scale_band(band: slice) -> None:
            standard = (X[band] - self.centre) * self.factors
            rows = standard.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
            scaled[band] = np.arcsinh(rows / _KNEE) * (_KNEE / np.sqrt(max(1, measurements)))
            if has_look:
                # Odd pictures are drawn in towards the others, but keep their order.
                look = rows[:, self.look]
                lengths = np.linalg.norm(look, axis=1, keepdims=True)
                scaled[band, self.look] = look / np.sqrt(np.where(lengths > 0, lengths, 1))
            scaled[band] /= np.sqrt(blocks)

        in_parallel(scale_band, row_bands(*X.shape))
        return scaled


def row_scaling(X: NDArray, look: NDArray[np.bool_] | None) -> RowScaling:
    """Without `look`, a wide table is one look if its columns seem to share one unit."""
    centre = X.mean(0, dtype=float)
    sizes = np.maximum(X.max(0), -X.min(0)).astype(float)
    sizes[sizes == 0] = 1
    squares = np.zeros(X.shape[1])
    for band in row_bands(*X.shape):  # relative to the size, so that no square overflows
        squares += np.square((X[band] - centre) / sizes).sum(0)
    spreads = np.sqrt(squares / len(X))
    deviations = np.where(spreads > _CONSTANT, spreads * sizes, 0)
    if look is None or not look.any():
        look = np.full(X.shape[1], _is_description(X, deviations))
    deviations[look] = np.hypot.reduce(deviations[look], initial=0)
    factors = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    return RowScaling(centre, factors, look)


def _is_description(X: NDArray, deviations: NDArray) -> bool:
    if X.shape[1] < _LOOK_COLUMNS or not deviations.any():
        return False
    variances = np.square(deviations / deviations.max())
    narrow, wide = np.quantile(deviations[deviations > 0], [0.1, 0.9])
    is_even = variances.max() < _LOOK_COLUMN_SHARE * variances.sum()
    return bool(is_even and wide < _LOOK_SPREADS * narrow)
