"""Dual-tree recursion, for any kernel that falls with distance.

Where the kernel varies by less than twice the tolerance between two nodes, its middle value
stands for all their pairs. So every entry of the matrix is within the tolerance, which is the
guarantee for weights of any sign. The recursion runs breadth first, once, into a plan.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kernelscope.core import progress
from kernelscope.numerics.sums.pairs import PairSum, block_sizes, joined_blocks
from kernelscope.numerics.sums.plan import Plan, Problem, unsorted
from kernelscope.numerics.sums.trees import Level, children, distance_bounds


def node_blocks(targets: Level, sources: Level, pairs: NDArray) -> NDArray:
    t, s = pairs.T
    limits = targets.starts[t], targets.starts[t + 1], sources.starts[s], sources.starts[s + 1]
    return np.column_stack(limits)


class DualTreeSum(Plan):
    method = "dual-tree"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        kernel = problem.radial_kernel("A dual tree")
        self._problem, self._near = problem, PairSum(problem, kernel, tolerance)
        self._sources, self._targets = problem.trees
        self._far: list[tuple[Level, Level, csr_array]] = []
        pairs, t, s = np.zeros((1, 2), np.int64), 0, 0
        step_cost = (150 + 2 * problem.dimensions) * 1e-9
        while True:
            targets, sources = self._targets.levels[t], self._sources.levels[s]
            with np.errstate(over="ignore"):
                top, bottom = (kernel._at(r**2) for r in distance_bounds(targets, sources, pairs))
            settled = top - bottom <= 1.8 * tolerance
            if (far := settled & (top > 0.9 * tolerance)).any():
                shape = len(targets.radii), len(sources.radii)
                values = csr_array(((top + bottom)[far] / 2, tuple(pairs[far].T)), shape)
                self._far.append((targets, sources, values))
            pairs = pairs[~settled]
            progress.checkpoint()
            split_t, split_s = t + 1 < len(self._targets.levels), s + 1 < len(self._sources.levels)
            # Go on while another level costs little beside the pairs left, and fits in memory.
            block_cost = targets.sizes[0] * sources.sizes[0] * self._near.pair_cost(1)
            worthwhile = block_cost > 40 * step_cost and len(pairs) < 100_000 + problem.points
            if not (len(pairs) and worthwhile and (split_t or split_s)):
                break
            if split_t and (not split_s or targets.sizes[0] >= sources.sizes[0]):
                pairs, t = children(pairs, 0), t + 1
            else:
                pairs, s = children(pairs, 1), s + 1
        self._blocks = node_blocks(targets, sources, pairs)
        self._near_pairs = int(block_sizes(self._blocks).sum())
        self.setup_cost = problem.points * problem.dimensions * 1.5e-8 + len(pairs) * 1e-7
        self.description = (
            f"dual {self._sources.kind}s, {self._near_pairs / problem.pairs:.1%} of pairs "
            f"summed in {self._near.precision}"
        )

    def product_cost(self, columns: int) -> float:
        far = sum(values.nnz for _, _, values in self._far) * 2e-9
        moving = self._problem.points * (2 + len(self._far)) * 5e-9
        return 1.05 * self._near_pairs * self._near.pair_cost(columns) + (far + moving) * columns

    def prepare(self) -> None:
        self._near.prepare(self._sources.points, self._targets.points, joined_blocks(self._blocks))
        del self._blocks

    def __call__(self, weights: NDArray) -> NDArray:
        ordered = weights[self._sources.order]
        out = self._near(ordered)
        if self._far:
            leaves = self._sources.levels[-1].starts[:-1]
            totals = np.add.reduceat(ordered, leaves).T
            sizes = self._targets.levels[-1].sizes
            added = np.zeros((len(sizes), weights.shape[1]))
            for targets, sources, values in self._far:
                by_node = (
                    np.ascontiguousarray(totals).reshape(len(totals), len(sources.radii), -1).sum(2)
                )
                added += np.repeat(values @ by_node.T, len(sizes) // len(targets.radii), axis=0)
            out = out + np.repeat(added, sizes, axis=0)
        return unsorted(out, self._targets.order)
