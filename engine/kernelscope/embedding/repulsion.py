"""t-SNE's sums over all pairs: for each point, Σ w and Σ w² (y_i - y_j), with w = 1 / (1 + d²).

Both include j = i, which adds 1 to the first and nothing to the second.
"""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.embedding.grid import SPACING, bounds, by_grid
from kernelscope.embedding.map_lanes import LANES
from kernelscope.numerics.sums.lanes import add_into, filled, item, load
from kernelscope.numerics.sums.plan import from_lanes, in_lanes, unsorted
from kernelscope.numerics.sums.trees import Tree

_ANGLE = 0.6  # Barnes-Hut's: a node's radius over its distance

# The grid is used for more points than this, if it has fewer cells a point than that.
_FEWEST_GRID_POINTS = 1500
_MOST_CELLS_PER_POINT = 70


def repulsion(points: NDArray) -> tuple[NDArray, str]:
    """The sums, (points, 1 + dimensions), by the method that is faster here, and its name."""
    n, dimensions = points.shape
    if dimensions == 2 and n > _FEWEST_GRID_POINTS:
        _, extent = bounds(points)
        if np.prod(extent / SPACING + 8) < _MOST_CELLS_PER_POINT * n:
            return by_grid(points), "grid interpolation"
    return by_tree(points), "Barnes–Hut on a kd-tree"


def _kd_tree(points: NDArray) -> Tree:
    """In three dimensions, so that one compiled loop serves every map."""
    return Tree(np.pad(points, ((0, 0), (0, 3 - points.shape[1]))), balls=False)


def _nodes(tree: Tree, angle: float) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Each node's centre of mass, squared distance from which it is far, first point and mass.

    Node i has the children 2i + 1 and 2i + 2.
    """
    starts = np.concatenate([level.starts[:-1] for level in tree.levels])
    masses = np.concatenate([level.sizes for level in tree.levels])
    running_sums = np.vstack([np.zeros(3), tree.points.cumsum(0)])
    centres = (running_sums[starts + masses] - running_sums[starts]) / masses[:, None]
    radii = np.concatenate(
        [np.linalg.norm(level.high - level.low, axis=1) / 2 for level in tree.levels]
    )
    squared_reaches = (radii / max(angle, 1e-30)) ** 2
    return centres, squared_reaches, starts, masses


def by_tree(points: NDArray, targets: NDArray | None = None, angle: float = _ANGLE) -> NDArray:
    """A leaf of targets sees far nodes as centres of mass, and near ones point by point."""
    source_tree = _kd_tree(points)
    target_tree = source_tree if targets is None else _kd_tree(targets)
    nodes = _nodes(source_tree, angle)
    leaves = target_tree.levels[-1]
    lanes = in_lanes(target_tree.points.astype(np.float32), LANES)
    out = np.zeros((len(lanes), 4, LANES))

    def add(part: slice) -> None:
        listed = np.empty((len(points), 4), np.float32)
        stack = np.empty(128, np.int64)
        for leaf in range(part.start, part.stop):
            count = _interactions(
                leaves.low[leaf], leaves.high[leaf], source_tree.points, *nodes, stack, listed
            )
            first_vector = leaves.starts[leaf] // LANES
            end_vector = (leaves.starts[leaf + 1] + LANES - 1) // LANES
            vectors = slice(first_vector, end_vector)
            _add_listed(lanes[vectors], listed[:count], out[vectors])

    leaf_count = len(leaves.radii)
    in_parallel(add, spans(leaf_count, max(8, leaf_count // 16)))
    sums = from_lanes(out, len(target_tree.order))[:, : 1 + points.shape[1]]
    return unsorted(sums, target_tree.order)


@compiled
def _interactions(
    low: NDArray,
    high: NDArray,
    points: NDArray,
    centres: NDArray,
    squared_reaches: NDArray,
    starts: NDArray,
    masses: NDArray,
    stack: NDArray,
    listed: NDArray,
) -> int:
    """List (x, y, z, mass) of all that acts on a box, and give the length of the list."""
    stack[0] = 0
    depth = 1
    count = 0
    while depth:
        depth -= 1
        node = stack[depth]
        squared_distance = 0.0
        for k in range(3):
            squared_distance += max(low[k] - centres[node, k], centres[node, k] - high[k], 0.0) ** 2
        if squared_distance >= squared_reaches[node]:  # far: one mass
            for k in range(3):
                listed[count, k] = centres[node, k]
            listed[count, 3] = masses[node]
            count += 1
        elif 2 * node + 1 < len(masses):  # near: open it
            stack[depth] = 2 * node + 1
            stack[depth + 1] = 2 * node + 2
            depth += 2
        else:  # a near leaf: point by point
            for j in range(starts[node], starts[node] + masses[node]):
                for k in range(3):
                    listed[count, k] = points[j, k]
                listed[count, 3] = 1
                count += 1
    return count


@compiled
def _add_listed(targets: NDArray, listed: NDArray, out: NDArray) -> None:
    """Add the sums over the listed masses, for `LANES` targets at a time."""
    for vector in range(len(targets)):
        at = vector * 3 * LANES
        x, y, z = load(targets, at), load(targets, at + LANES), load(targets, at + 2 * LANES)
        total = fx = fy = fz = filled(listed, 0)
        for j in range(0, listed.size, 4):
            dx, dy, dz = x - item(listed, j), y - item(listed, j + 1), z - item(listed, j + 2)
            w = 1 / (dx * dx + 1 + dy * dy + dz * dz)
            weighted = w * item(listed, j + 3)
            push = weighted * w
            total = total + weighted
            fx = fx + push * dx
            fy = fy + push * dy
            fz = fz + push * dz
        at = vector * 4 * LANES
        add_into(out, at, total)
        add_into(out, at + LANES, fx)
        add_into(out, at + 2 * LANES, fy)
        add_into(out, at + 3 * LANES, fz)
