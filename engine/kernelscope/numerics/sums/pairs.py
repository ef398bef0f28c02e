"""Exact sums over chosen blocks of pairs, in the cheapest precision that keeps the guarantee."""

import math

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel
from kernelscope.numerics.sums.kernels import Bell, Cusp, RadialKernel
from kernelscope.numerics.sums.lanes import VECTOR_BYTES
from kernelscope.numerics.sums.pair_loops import GROUP, add_pairs
from kernelscope.numerics.sums.plan import (
    UNIT32,
    Problem,
    balanced_parts,
    from_lanes,
    in_lanes,
    padded,
)


class PairSum:
    """In float32, coordinates are 31-bit integers. Their differences are exact, so accuracy
    does not fall with the distance from the origin as it would with float32 coordinates."""

    def __init__(self, problem: Problem, kernel: RadialKernel, tolerance: float) -> None:
        (self._low, high), d = problem.box, problem.dimensions
        self._form, self._dimensions = kernel._form, d
        self._step = max(float((high - self._low).max()), 1e-6 * kernel.width) / (2**31 - 2)
        # The form; the weights and four-term sums; the squared distance; the integer grid.
        error = (kernel._roundings + 5 + (d + 4) / math.e) * UNIT32
        error += math.sqrt(d) * self._step / kernel.width
        self.precision = np.dtype(np.float32 if error <= tolerance else np.float64)
        self._lanes = VECTOR_BYTES // self.precision.itemsize

    def pair_cost(self, columns: int) -> float:
        form = (
            0.17 if isinstance(self._form, Bell) else 0.3 if isinstance(self._form, Cusp) else 0.15
        )
        if self.precision == np.float32:
            return (form + 0.035 * (self._dimensions + columns)) * 1e-9
        return (3.6 * form + 0.065 * self._dimensions + 0.04 * columns) * 1e-9

    def prepare(self, sources: NDArray, targets: NDArray, blocks: NDArray) -> None:
        """A block is (target from, to, source from, to), starting at multiples of 16.

        Two blocks have the same targets or none in common, and are sorted by target.
        """
        if self.precision == np.float32:
            sources, targets = (
                np.rint((points - self._low) / self._step).astype(np.int32)
                for points in (sources, targets)
            )
            self._form = self._form._replace(rate=self._form.rate * self._step**2)
        self._count = len(targets)
        self._sources, self._targets = padded(sources, GROUP), in_lanes(targets, self._lanes)
        self._blocks = -(-blocks // (self._lanes, self._lanes, GROUP, GROUP)) * (1, 1, GROUP, GROUP)
        firsts = np.flatnonzero(np.diff(blocks[:, 0], prepend=-1))
        self._firsts = np.append(firsts, len(blocks))
        self._pairs = np.add.reduceat(block_sizes(blocks), firsts) if len(blocks) else firsts

    def __call__(self, weights: NDArray) -> NDArray:
        rounded = padded(weights.astype(self.precision), GROUP)
        out = np.zeros((len(self._targets), weights.shape[1], self._lanes))

        def add(part: slice) -> None:
            blocks = self._blocks[self._firsts[part.start] : self._firsts[part.stop]]
            scratch = np.zeros(out.shape[1:])
            add_pairs(self._targets, self._sources, rounded, self._form, blocks, scratch, out)

        in_parallel(add, balanced_parts(self._pairs, 0.01 / self.pair_cost(weights.shape[1])))
        return from_lanes(out, self._count)


def block_sizes(blocks: NDArray) -> NDArray:
    return (blocks[:, 1] - blocks[:, 0]) * (blocks[:, 3] - blocks[:, 2])


def joined_blocks(blocks: NDArray) -> NDArray:
    """Sorted by target, with runs of adjoining sources made one block."""
    if not len(blocks):
        return blocks
    blocks = blocks[np.argsort(blocks[:, 0] * (blocks[:, 3].max() + 1) + blocks[:, 2])]
    breaks = (blocks[1:, 0] != blocks[:-1, 0]) | (blocks[1:, 2] != blocks[:-1, 3])
    return np.column_stack(
        [blocks[np.append(True, breaks), :3], blocks[np.append(breaks, True), 3]]
    )
