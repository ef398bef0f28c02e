"""Balanced kd-trees and ball trees, stored level by level."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, spans

ALIGNMENT = 16  # nodes start at multiples of this, so they are whole vectors of lanes
FULL_DEPTH = 64  # more than any tree reaches
_SMALLEST_LEAF = 48
_COORDINATES_WORTH_SHARING = 50_000  # a smaller tree is built on one core
_COORDINATES_PER_PART = 500_000
_ROUNDING_MARGIN = 1e-13  # relative; keeps radii and distance bounds on the safe side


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

    def __init__(self, points: NDArray[np.float64], balls: bool, deepest: int = FULL_DEPTH) -> None:
        n = len(points)
        depth = min(deepest, max(0, (n // _SMALLEST_LEAF).bit_length() - 1))
        vectors = math.ceil(n / ALIGNMENT)
        leaf_starts = np.minimum(np.arange(2**depth + 1) * vectors // 2**depth * ALIGNMENT, n)
        self.kind = "ball tree" if balls else "kd-tree"
        self.order = np.arange(n)
        self.points = points.copy()
        self.levels: list[Level] = []
        keys = np.empty(n)
        for height in range(depth, -1, -1):
            starts = leaf_starts[:: 2**height].copy()
            middles = leaf_starts[2 ** (height - 1) :: 2**height].copy() if height else None
            self.levels.append(self._build_level(starts, middles, keys, balls=balls))

    def _build_level(
        self, starts: NDArray, middles: NDArray | None, keys: NDArray, *, balls: bool
    ) -> Level:
        """Bound each node, then partition its points at its middle. Leaves have no middles."""
        count = len(starts) - 1
        low = np.empty((count, self.points.shape[1]))
        high = np.empty_like(low)
        radii = np.zeros(count)

        def build(nodes: slice) -> None:
            _bound(self.points, starts, low, high, radii, balls, keys, nodes.start, nodes.stop)
            if middles is not None:
                _split(self.points, self.order, keys, starts, middles, nodes.start, nodes.stop)

        nodes_per_part = count // 4 if self.points.size > _COORDINATES_WORTH_SHARING else count
        in_parallel(build, spans(count, nodes_per_part))
        return Level(starts=starts, low=low, high=high, radii=radii)

    @staticmethod
    def build_cost(count: int, dimensions: int) -> float:
        """Seconds, on the same machine as the costs of a `Plan`."""
        depth = max(1, np.log2(count / _SMALLEST_LEAF))
        return 1e-3 + count * depth * (12 + 2 * dimensions) * 1e-9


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
        # Unsigned indices spare numba's test for negative ones.
        start = np.uint64(starts[node])
        stop = np.uint64(starts[node + 1])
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
        # A ball lies about the mean of its points, and is keyed towards the farthest of them.
        for i in range(start, stop):
            for k in range(d):
                high[node, k] += (points[i, k] - points[start, k]) / (stop - start)
        farthest = start
        for i in range(start, stop):
            squared_distance = 0.0
            for k in range(d):
                squared_distance += (points[i, k] - high[node, k]) ** 2
            if squared_distance > radii[node]:
                radii[node] = squared_distance
                farthest = np.uint64(i)
        radii[node] = np.sqrt(radii[node]) * (1 + _ROUNDING_MARGIN)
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
        left = starts[node]
        right = starts[node + 1] - 1
        while left < right:
            state = state * 48271 % 2147483647  # the MINSTD generator
            pivot = keys[left + state % (right - left + 1)]
            i = left
            j = right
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
                    i += 1
                    j -= 1
            if j < middles[node]:
                left = i
            if middles[node] < i:
                right = j


def distance_bounds(a: Level, b: Level, pairs: NDArray) -> tuple[NDArray, NDArray]:
    """The least and greatest distance between the points of each (node of a, node of b)."""
    least = np.empty(len(pairs))
    most = np.empty(len(pairs))

    def fill(part: slice) -> None:
        _box_distances(a.low, a.high, b.low, b.high, pairs[part], least[part], most[part])

    in_parallel(fill, spans(len(pairs), _COORDINATES_PER_PART // a.low.shape[1]))
    radii = a.radii[pairs[:, 0]] + b.radii[pairs[:, 1]]
    lower_bounds = np.maximum(least * (1 - _ROUNDING_MARGIN) - radii, 0)
    upper_bounds = most * (1 + _ROUNDING_MARGIN) + radii
    return lower_bounds, upper_bounds


@compiled
def _box_distances(
    low_a: NDArray,
    high_a: NDArray,
    low_b: NDArray,
    high_b: NDArray,
    pairs: NDArray,
    least: NDArray,
    most: NDArray,
) -> None:
    for pair in range(len(pairs)):
        a = pairs[pair, 0]
        b = pairs[pair, 1]
        least_squared = 0.0
        most_squared = 0.0
        for k in range(low_a.shape[1]):
            above = low_a[a, k] - high_b[b, k]
            below = low_b[b, k] - high_a[a, k]
            least_squared += max(above, below, 0.0) ** 2
            most_squared += min(above, below) ** 2
        least[pair] = np.sqrt(least_squared)
        most[pair] = np.sqrt(most_squared)


def children(pairs: NDArray, side: int) -> NDArray:
    """Each pair of nodes as two pairs, with the node on one side replaced by its children."""
    split = np.repeat(pairs, 2, axis=0)
    split[:, side] *= 2
    split[1::2, side] += 1
    return split
