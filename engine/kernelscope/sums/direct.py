"""The direct sum: every pair, in the cheapest precision that keeps the guarantee."""

import math

import numpy as np
from numpy.typing import NDArray

from kernelscope.native import in_parallel, spans
from kernelscope.sums.kernels import Gaussian
from kernelscope.sums.lanes import VECTOR_BYTES
from kernelscope.sums.pair_loops import GROUP, add_pairs

_UNIT32 = 2.0**-24
_SOURCES_IN_CACHE = 8192
_PAIRS_PER_PART = 20_000_000


def _padded(rows: NDArray, multiple: int) -> NDArray:
    return np.pad(rows, ((0, -len(rows) % multiple), (0, 0)))


class DirectSum:
    """A plan for the sum over all pairs.

    In float32, coordinates are 31-bit integers: their differences are exact, so accuracy
    does not fall with the distance from the origin as it would with float32 coordinates.
    """

    def __init__(
        self, sources: NDArray, targets: NDArray, kernel: Gaussian, tolerance: float
    ) -> None:
        d = sources.shape[1]
        low = np.minimum(sources.min(0), targets.min(0))
        span = float((np.maximum(sources.max(0), targets.max(0)) - low).max())
        step = (span or kernel.width) / (2**31 - 2)
        # Polynomial, weights and four-term sums; the squared distance; the integer grid.
        error32 = (9 + (d + 4) / math.e) * _UNIT32 + math.sqrt(d / math.e) * step / kernel.width
        self._real = np.dtype(np.float32 if error32 <= tolerance else np.float64)
        self._rate = 0.5 * math.log2(math.e) / kernel.width**2
        if self._real == np.float32:
            sources = np.rint((sources - low) / step).astype(np.int32)
            targets = np.rint((targets - low) / step).astype(np.int32)
            self._rate *= step**2
        self._count = len(targets)
        self._lanes = VECTOR_BYTES // self._real.itemsize
        vectors = _padded(targets, self._lanes).reshape(-1, self._lanes, d)
        self._targets = np.ascontiguousarray(vectors.transpose(0, 2, 1))
        self._sources = np.ascontiguousarray(_padded(sources, GROUP))
        self.description = f"direct sum in {self._real}"

    def __call__(self, weights: NDArray) -> NDArray:
        # Unit-sized weights can neither overflow nor vanish in float32.
        scale = np.maximum(np.abs(weights).max(0), np.finfo(float).tiny)
        scaled = np.ascontiguousarray(_padded(weights / scale, GROUP), self._real)
        out = np.zeros((len(self._targets), len(scale), self._lanes))

        def add_part(part: slice) -> None:
            for tile in spans(len(scaled), _SOURCES_IN_CACHE):
                sums = np.zeros_like(out[part])
                add_pairs(self._targets[part], self._sources[tile], scaled[tile], self._rate, sums)
                out[part] += sums

        size = min(_PAIRS_PER_PART // (self._lanes * len(scaled)), -(-len(out) // 8))
        in_parallel(add_part, spans(len(out), size))
        return out.transpose(0, 2, 1).reshape(-1, len(scale))[: self._count] * scale


class StoredMatrix:
    """Small problems keep their matrix, since a solver multiplies by it many times."""

    LARGEST = 2200**2
    description = "direct sum, stored in float64"

    def __init__(self, sources: NDArray, targets: NDArray, kernel: Gaussian) -> None:
        self._matrix = np.empty((len(targets), len(sources)))

        def fill(rows: slice) -> None:
            self._matrix[rows] = kernel(targets[rows], sources)

        in_parallel(fill, spans(len(targets), 100_000 // len(sources)))

    def __call__(self, weights: NDArray) -> NDArray:
        return self._matrix @ weights
