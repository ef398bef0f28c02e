"""Dual-tree recursion, for any kernel that falls with distance.

Where the kernel varies by less than twice the tolerance between two nodes, its middle value
stands for all their pairs. So every entry of the matrix is within the tolerance, which is the
guarantee for weights of any sign. The recursion runs breadth first, once, into a plan.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kernelscope.core import progress
from kernelscope.numerics.sums.pairs import (
    SMALL_BLOCK_OVERHEAD,
    SPARE_NODE_PAIRS,
    PairSum,
    block_sizes,
    joined_blocks,
)
from kernelscope.numerics.sums.plan import (
    COORDINATE_SETUP_COST,
    NANOSECOND,
    Plan,
    Problem,
    unsorted,
)
from kernelscope.numerics.sums.trees import Level, children, distance_bounds

_APPROXIMATION_SHARE = 0.9  # of the tolerance; the rest is left for rounding
_WORTH_SPLITTING = 40  # the cost of summing a pair of nodes, over the cost of bounding it


class _FarField(NamedTuple):
    """The pairs of nodes, from two levels, for which one kernel value stands."""

    targets: Level
    sources: Level
    values: csr_array  # (target nodes, source nodes)


def _node_blocks(targets: Level, sources: Level, pairs: NDArray) -> NDArray:
    """Each (target node, source node) as a block of points for `PairSum`."""
    target_nodes, source_nodes = pairs.T
    return np.column_stack(
        [
            targets.starts[target_nodes],
            targets.starts[target_nodes + 1],
            sources.starts[source_nodes],
            sources.starts[source_nodes + 1],
        ]
    )


class DualTreeSum(Plan):
    method = "dual-tree"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._kernel = problem.require_radial_kernel("A dual tree")
        self._problem = problem
        self._allowed_error = _APPROXIMATION_SHARE * tolerance
        self._near = PairSum(problem, self._kernel, tolerance)
        self._sources, self._targets = problem.trees
        self._far: list[_FarField] = []
        self._blocks = self._descend()
        self._near_pairs = int(block_sizes(self._blocks).sum())
        layout_cost = problem.point_count * problem.dimensions * COORDINATE_SETUP_COST
        self.setup_cost = layout_cost + len(self._blocks) * 1e-7
        self.description = (
            f"dual {self._sources.kind}s, {self._near_pairs / problem.pair_count:.1%} of pairs "
            f"summed in {self._near.precision}"
        )

    def _descend(self) -> NDArray:
        """Go down both trees, filling the far field. Returns the blocks to sum pair by pair."""
        pairs = np.zeros((1, 2), np.int64)  # (target node, source node): the two roots
        target_depth = 0
        source_depth = 0
        while True:
            targets = self._targets.levels[target_depth]
            sources = self._sources.levels[source_depth]
            pairs = self._prune(targets, sources, pairs)
            progress.checkpoint()
            can_split_targets = target_depth + 1 < len(self._targets.levels)
            can_split_sources = source_depth + 1 < len(self._sources.levels)
            can_split = can_split_targets or can_split_sources
            if not (can_split and self._worth_splitting(targets, sources, pairs)):
                return _node_blocks(targets, sources, pairs)
            targets_are_larger = targets.sizes[0] >= sources.sizes[0]
            if can_split_targets and (targets_are_larger or not can_split_sources):
                pairs = children(pairs, side=0)
                target_depth += 1
            else:
                pairs = children(pairs, side=1)
                source_depth += 1

    def _prune(self, targets: Level, sources: Level, pairs: NDArray) -> NDArray:
        """Drop negligible pairs of nodes, move flat ones to the far field, and return the rest."""
        with np.errstate(over="ignore"):
            nearest, farthest = distance_bounds(targets, sources, pairs)
            highest = self._kernel.of_squared_distances(nearest**2)
            lowest = self._kernel.of_squared_distances(farthest**2)
        flat = highest - lowest <= 2 * self._allowed_error
        far = flat & (highest > self._allowed_error)
        if far.any():
            middle_values = (highest + lowest)[far] / 2
            shape = (len(targets.radii), len(sources.radii))
            values = csr_array((middle_values, tuple(pairs[far].T)), shape)
            self._far.append(_FarField(targets, sources, values))
        return pairs[~flat]

    def _worth_splitting(self, targets: Level, sources: Level, pairs: NDArray) -> bool:
        """Whether another level costs little beside the pairs left, and fits in memory."""
        bounding_cost = (150 + 2 * self._problem.dimensions) * NANOSECOND
        summing_cost = targets.sizes[0] * sources.sizes[0] * self._near.pair_cost(columns=1)
        most_pairs = SPARE_NODE_PAIRS + self._problem.point_count
        return 0 < len(pairs) < most_pairs and summing_cost > _WORTH_SPLITTING * bounding_cost

    def product_cost(self, columns: int) -> float:
        near = SMALL_BLOCK_OVERHEAD * self._near_pairs * self._near.pair_cost(columns)
        far = sum(field.values.nnz for field in self._far) * 2e-9
        reordering = self._problem.point_count * (2 + len(self._far)) * 5e-9
        return near + (far + reordering) * columns

    def prepare(self) -> None:
        self._near.prepare(self._sources.points, self._targets.points, joined_blocks(self._blocks))
        del self._blocks

    def __call__(self, weights: NDArray) -> NDArray:
        ordered = weights[self._sources.order]
        out = self._near(ordered)
        if self._far:
            out = out + self._far_sums(ordered)
        return unsorted(out, self._targets.order)

    def _far_sums(self, weights: NDArray) -> NDArray:
        """The far field's share of the sums. Weights and sums are in the trees' orders."""
        columns = weights.shape[1]
        source_leaf_starts = self._sources.levels[-1].starts[:-1]
        leaf_weights = np.ascontiguousarray(np.add.reduceat(weights, source_leaf_starts).T)
        target_leaf_sizes = self._targets.levels[-1].sizes
        leaf_sums = np.zeros((len(target_leaf_sizes), columns))
        for targets, sources, values in self._far:
            node_weights = leaf_weights.reshape(columns, len(sources.radii), -1).sum(2)
            leaves_per_node = len(leaf_sums) // len(targets.radii)
            leaf_sums += np.repeat(values @ node_weights.T, leaves_per_node, axis=0)
        return np.repeat(leaf_sums, target_leaf_sizes, axis=0)
