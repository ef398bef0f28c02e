"""Exact sums over chosen blocks of pairs, in the cheapest precision that keeps the guarantee."""

import math

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel
from kernelscope.numerics.sums.kernels import Bell, Cusp, RadialKernel, Tail
from kernelscope.numerics.sums.lanes import VECTOR_BYTES
from kernelscope.numerics.sums.pair_loops import GROUP, add_pairs
from kernelscope.numerics.sums.plan import (
    NANOSECOND,
    PART_SECONDS,
    UNIT32,
    Problem,
    balanced_parts,
    ceil_divide,
    from_lanes,
    in_lanes,
    padded,
)

# Nanoseconds to evaluate each form once, in float32.
_FORM_NANOSECONDS: dict[type, float] = {Bell: 0.17, Cusp: 0.3, Tail: 0.15}
_GRID_STEPS = 2**31 - 2  # across the points' bounding box

# For the methods that find their blocks by trees.
SMALL_BLOCK_OVERHEAD = 1.05  # the cost of a pair, relative to the direct sum
SPARE_NODE_PAIRS = 100_000  # held in memory, besides one for each point


class PairSum:
    """Sums blocks of the kernel matrix pair by pair.

    In float32, coordinates are 31-bit integers. Their differences are exact, so accuracy does
    not fall with the distance from the origin as it would with float32 coordinates.
    """

    def __init__(self, problem: Problem, kernel: RadialKernel, tolerance: float) -> None:
        low, high = problem.bounding_box
        d = problem.dimensions
        self._form = kernel.form
        self._dimensions = d
        self._grid_origin = low
        self._grid_step = max(float((high - low).max()), 1e-6 * kernel.width) / _GRID_STEPS
        # Roundings come from the form, the weights and four-term sums, and the squared distance.
        rounding_error = (kernel.roundings + 5 + (d + 4) / math.e) * UNIT32
        grid_error = math.sqrt(d) * self._grid_step / kernel.width
        float32_suffices = rounding_error + grid_error <= tolerance
        self.precision = np.dtype(np.float32 if float32_suffices else np.float64)
        self._lanes = VECTOR_BYTES // self.precision.itemsize

    def pair_cost(self, columns: int) -> float:
        """Seconds for one pair of points."""
        form = _FORM_NANOSECONDS[type(self._form)]
        if self.precision == np.float32:
            return (form + 0.035 * (self._dimensions + columns)) * NANOSECOND
        return (3.6 * form + 0.065 * self._dimensions + 0.04 * columns) * NANOSECOND

    def prepare(self, sources: NDArray, targets: NDArray, blocks: NDArray) -> None:
        """A block is (target from, to, source from, to), starting at multiples of 16.

        Two blocks have the same targets or none in common, and are sorted by target.
        """
        if self.precision == np.float32:
            sources = self._on_grid(sources)
            targets = self._on_grid(targets)
            self._form = self._form._replace(rate=self._form.rate * self._grid_step**2)
        self._target_count = len(targets)
        self._sources = padded(sources, GROUP)
        self._targets = in_lanes(targets, self._lanes)
        # The loop counts targets in vectors, and takes sources in whole groups.
        self._blocks = ceil_divide(blocks, (self._lanes, self._lanes, GROUP, GROUP))
        self._blocks[:, 2:] *= GROUP
        # A run of blocks with the same targets must stay in one thread.
        run_starts = np.flatnonzero(np.diff(blocks[:, 0], prepend=-1))
        self._run_limits = np.append(run_starts, len(blocks))
        self._pairs_per_run = np.add.reduceat(block_sizes(blocks), run_starts)

    def _on_grid(self, points: NDArray) -> NDArray[np.int32]:
        return np.rint((points - self._grid_origin) / self._grid_step).astype(np.int32)

    def __call__(self, weights: NDArray) -> NDArray:
        columns = weights.shape[1]
        rounded = padded(weights.astype(self.precision), GROUP)
        out = np.zeros((len(self._targets), columns, self._lanes))

        def add(runs: slice) -> None:
            blocks = self._blocks[self._run_limits[runs.start] : self._run_limits[runs.stop]]
            scratch = np.zeros(out.shape[1:])
            add_pairs(self._targets, self._sources, rounded, self._form, blocks, scratch, out)

        pairs_per_part = PART_SECONDS / self.pair_cost(columns)
        in_parallel(add, balanced_parts(self._pairs_per_run, pairs_per_part))
        return from_lanes(out, self._target_count)


def block_sizes(blocks: NDArray) -> NDArray:
    """The number of pairs in each block."""
    return (blocks[:, 1] - blocks[:, 0]) * (blocks[:, 3] - blocks[:, 2])


def joined_blocks(blocks: NDArray) -> NDArray:
    """The blocks sorted by target, with runs of adjoining sources made one block."""
    if not len(blocks):
        return blocks
    target_then_source = blocks[:, 0] * (blocks[:, 3].max() + 1) + blocks[:, 2]
    blocks = blocks[np.argsort(target_then_source)]
    other_targets = blocks[1:, 0] != blocks[:-1, 0]
    sources_apart = blocks[1:, 2] != blocks[:-1, 3]
    breaks = other_targets | sources_apart
    is_first = np.append(True, breaks)
    is_last = np.append(breaks, True)
    return np.column_stack([blocks[is_first, :3], blocks[is_last, 3]])
