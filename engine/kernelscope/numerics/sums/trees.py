"""Balanced kd-trees and ball trees, stored level by level."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, spans

ALIGNMENT = 16  # nodes start at multiples of this, so they are whole vectors of lanes
_SMALLEST_LEAF = 48


class Level(NamedTuple):
    """Node i holds the points starts[i]:starts[i + 1], all within `radii` of its box.

    A kd-tree's radii are zero, and a ball tree's boxes are points.
    """

    starts: NDArray[np.int64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    radii: NDArray[np.float64]

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts)


class Tree:
    """`points` is the input in `order`. Node i of a level has the children 2i and 2i + 1."""

    def __init__(self, points: NDArray[np.float64], balls: bool, deepest: int = 64) -> None:
        n, d = points.shape
        depth = min(deepest, max(0, (n // _SMALLEST_LEAF).bit_length() - 1))
        units = -(-n // ALIGNMENT)
        leaves = np.minimum(np.arange(2**depth + 1) * units // 2**depth * ALIGNMENT, n)
        self.kind = "ball tree" if balls else "kd-tree"
        self.order, self.points, keys = np.arange(n), points.copy(), np.empty(n)
        self.levels = []
        for height in range(depth, -1, -1):
            count = 2 ** (depth - height)
            starts = leaves[:: 2**height].copy()
            middles = leaves[2 ** (height - 1) :: 2**height].copy() if height else starts[:0]
            level = Level(starts, np.empty((count, d)), np.empty((count, d)), np.zeros(count))

            def grow(nodes: slice, level: Level = level, middles: NDArray = middles) -> None:
                _bound(self.points, *level, balls, keys, nodes.start, nodes.stop)
                if len(middles):
                    _split(
                        self.points,
                        self.order,
                        keys,
                        level.starts,
                        middles,
                        nodes.start,
                        nodes.stop,
                    )

            in_parallel(grow, spans(count, count // 4 if n * d > 50_000 else count))
            self.levels.append(level)

    @staticmethod
    def build_cost(count: int, dimensions: int) -> float:
        return 1e-3 + count * max(1, np.log2(count / _SMALLEST_LEAF)) * (12 + 2 * dimensions) * 1e-9


@compiled
def _bound(
    points: NDArray,
    starts: NDArray,
    low: NDArray,
    high: NDArray,
    radii: NDArray,
    balls: bool,
    keys: NDArray,
    first: int,
    last: int,
) -> None:
    """Fit each node's box or ball, and key its points along its longest direction."""
    d = points.shape[1]
    for node in range(first, last):
        start, stop = np.uint64(starts[node]), np.uint64(starts[node + 1])
        for k in range(d):
            low[node, k] = high[node, k] = points[start, k]
        if not balls:
            for i in range(start, stop):
                for k in range(d):
                    low[node, k] = min(low[node, k], points[i, k])
                    high[node, k] = max(high[node, k], points[i, k])
            widest = 0
            for k in range(d):
                if high[node, k] - low[node, k] > high[node, widest] - low[node, widest]:
                    widest = k
            for i in range(start, stop):
                keys[i] = points[i, widest]
            continue
        for i in range(start, stop):
            for k in range(d):
                high[node, k] += (points[i, k] - points[start, k]) / (stop - start)
        farthest = start
        for i in range(start, stop):
            gap = 0.0
            for k in range(d):
                gap += (points[i, k] - high[node, k]) ** 2
            if gap > radii[node]:
                radii[node], farthest = gap, np.uint64(i)
        radii[node] = np.sqrt(radii[node]) * (1 + 1e-13)
        for k in range(d):
            low[node, k] = high[node, k]
        for i in range(start, stop):
            along = 0.0
            for k in range(d):
                along += (points[i, k] - low[node, k]) * (points[farthest, k] - low[node, k])
            keys[i] = along


@compiled
def _split(
    points: NDArray,
    order: NDArray,
    keys: NDArray,
    starts: NDArray,
    middles: NDArray,
    first: int,
    last: int,
) -> None:
    """Quickselect: no key before a node's middle is larger than one after it."""
    state = 1
    for node in range(first, last):
        left, right = starts[node], starts[node + 1] - 1
        while left < right:
            state = state * 48271 % 2147483647
            pivot, i, j = keys[left + state % (right - left + 1)], left, right
            while i <= j:
                while keys[i] < pivot:
                    i += 1
                while keys[j] > pivot:
                    j -= 1
                if i <= j:
                    keys[i], keys[j] = keys[j], keys[i]
                    order[i], order[j] = order[j], order[i]
                    for k in range(points.shape[1]):
                        points[i, k], points[j, k] = points[j, k], points[i, k]
                    i, j = i + 1, j - 1
            if j < middles[node]:
                left = i
            if middles[node] < i:
                right = j


def distance_bounds(a: Level, b: Level, pairs: NDArray) -> tuple[NDArray, NDArray]:
    """The least and greatest distance between the points of each (node of a, node of b)."""
    least, most = np.empty(len(pairs)), np.empty(len(pairs))

    def fill(part: slice) -> None:
        _box_gaps(a.low, a.high, b.low, b.high, pairs[part], least[part], most[part])

    in_parallel(fill, spans(len(pairs), 500_000 // a.low.shape[1]))
    radii = a.radii[pairs[:, 0]] + b.radii[pairs[:, 1]]
    return np.maximum(least * (1 - 1e-13) - radii, 0), most * (1 + 1e-13) + radii


@compiled
def _box_gaps(
    low_a: NDArray,
    high_a: NDArray,
    low_b: NDArray,
    high_b: NDArray,
    pairs: NDArray,
    least: NDArray,
    most: NDArray,
) -> None:
    for pair in range(len(pairs)):
        a, b, near, far = pairs[pair, 0], pairs[pair, 1], 0.0, 0.0
        for k in range(low_a.shape[1]):
            above, below = low_a[a, k] - high_b[b, k], low_b[b, k] - high_a[a, k]
            near += max(above, below, 0.0) ** 2
            far += min(above, below) ** 2
        least[pair], most[pair] = np.sqrt(near), np.sqrt(far)


def children(pairs: NDArray, side: int) -> NDArray:
    """Each pair of nodes as two pairs, with the node on one side replaced by its children."""
    split = np.repeat(pairs, 2, axis=0)
    split[:, side] *= 2
    split[1::2, side] += 1
    return split
