"""The fast Gauss transform, for up to three dimensions.

Points fall into boxes. Between two boxes, the Gaussian is a product over the axes of double
Chebyshev series in the two points' places, which converge much faster than the original
Hermite and Taylor series. Since |T_a| <= 1, truncating one errs by at most the sum ε of the
dropped coefficients, and an entry of the matrix by at most (1 + ε)^d - 1.

Points in sparse surroundings are cheaper to sum pair by pair, and go to a dual tree.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn

from kernelscope.core.native import in_parallel, spans
from kernelscope.numerics.sums.methods import fgt_boxes as boxes
from kernelscope.numerics.sums.methods.dual_tree import DualTreeSum
from kernelscope.numerics.sums.methods.fgt_loops import evaluate, gather_moments, translate
from kernelscope.numerics.sums.pairs import PairSum
from kernelscope.numerics.sums.plan import UNIT64, Plan, Problem, balanced_parts
from kernelscope.numerics.sums.trees import Tree

_FINEST_SIDE = 0.5  # in kernel widths; the other sides are this times a power of two
_SIDES = 4
_EXACT_ORDER = 64
_MOST_COEFFICIENTS = 60_000_000  # held at once, for one sweep


@functools.cache
def _series(side: float, offset: int) -> tuple[NDArray, NDArray]:
    """Coefficients [source, target] between boxes `offset` apart, and the error at each order."""
    nodes = np.cos(np.pi * (np.arange(_EXACT_ORDER) + 0.5) / _EXACT_ORDER)
    gaps = side * (offset + (nodes - nodes[:, None]) / 2)
    coefficients = dctn(np.exp(-0.5 * gaps**2)) / _EXACT_ORDER**2
    coefficients[0] /= 2
    coefficients[:, 0] /= 2
    shell = np.maximum(*np.indices(gaps.shape)).ravel()
    dropped = np.bincount(shell, np.abs(coefficients).ravel())[::-1].cumsum()[::-1]
    return coefficients, dropped


def _translations(side: float, error: float) -> NDArray:
    """(2 reach + 1, order, order). Farther boxes are below `error` on that axis alone."""
    reach = math.ceil(math.sqrt(-2 * math.log(error)) / side)
    series = [_series(side, offset) for offset in range(-reach, reach + 1)]
    order = max(2, int((np.max([dropped for _, dropped in series], axis=0) > error).sum()))
    return np.array([coefficients[:order, :order] for coefficients, _ in series])


class _Layout(NamedTuple):
    """One choice of box size, with the boxes that are worth a series."""

    shift: int
    matrices: NDArray
    source_boxes: NDArray
    target_boxes: NDArray
    sweeps: list[boxes.Sweep]


class _Members(NamedTuple):
    order: NDArray  # the points in boxes, box by box
    starts: NDArray
    places: NDArray  # (dimensions, points), from -1 to 1 within the box
    others: NDArray


class FastGaussTransform(Plan):
    method = "fgt"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        self._width = problem.gaussian_width("The fast Gauss transform", 3)
        self._problem, self._tolerance, d = problem, tolerance, problem.dimensions
        self._pair_cost = PairSum(problem, problem.radial_kernel(""), tolerance).pair_cost(1)
        self._source_cells = self._cells(problem.sources)
        self._target_cells = (
            self._source_cells if problem.symmetric else self._cells(problem.targets)
        )
        sources = targets = _occupied(self._source_cells)
        if not problem.symmetric:
            targets = _occupied(self._target_cells)
        sources_with_cost = targets_with_cost = self._with_pair_costs(sources, targets)
        if not problem.symmetric:
            targets_with_cost = self._with_pair_costs(targets, sources)
        self._tree_cost = 2 * Tree.build_cost(problem.points, d)
        self._cost = targets_with_cost[2].sum() + self._tree_cost
        self._layout: _Layout | None = None
        for shift in range(_SIDES - 1, -1, -1):
            if not self._try_boxes(shift, sources_with_cost, targets_with_cost):
                break
        self.setup_cost = problem.points * (40 + 15 * d) * 1e-9
        self.description = "fast Gauss transform; points too sparse for series, so by dual trees"
        if self._layout:
            count, order = len(self._layout.source_boxes), self._layout.matrices.shape[1]
            self.description = f"fast Gauss transform of order {order} on {count:,} box" + "es" * (
                count > 1
            )

    @functools.cached_property
    def _origin(self) -> NDArray:
        sources = self._problem.sources
        low, high = self._problem.box
        compact = (high - low).max() < 100 * self._width  # then few boxes: waste none
        return low if compact else np.median(sources[:: 1 + len(sources) // 1000], axis=0)

    def _scaled(self, points: NDArray) -> NDArray:
        return np.ascontiguousarray((points - self._origin).T) / (_FINEST_SIDE * self._width)

    def _cells(self, points: NDArray) -> NDArray:
        """Keys of the finest boxes; -1 too far out for a key, or for an accurate place."""
        limit = min(2 ** (boxes.BITS - 1) - (boxes.MARGIN << _SIDES), self._tolerance / UNIT64 / 40)
        cells = np.floor(self._scaled(points))
        inside = (np.abs(cells) < limit).all(0)
        cells = np.clip(cells, -limit, limit).astype(np.int64) + 2 ** (boxes.BITS - 1)
        return np.where(inside, boxes.pack(cells), -1)

    def _with_pair_costs(self, own: tuple, other: tuple) -> tuple[NDArray, NDArray, NDArray]:
        """The finest boxes' keys and counts, and what their pairs would cost in a dual tree."""
        (keys, counts), d, shift = own, self._problem.dimensions, _SIDES - 1
        coarse, box = np.unique(boxes.coarse_keys(keys, d, shift), return_inverse=True)
        around = boxes.counts_around(*boxes.coarser(other[0], other[1], d, shift), coarse, d)
        # The kernel's reach, with a margin for the tree's nodes, against that of the count.
        reach = (math.sqrt(-2 * math.log(self._tolerance)) + 1) / (1.5 * _FINEST_SIDE * 2**shift)
        return keys, counts, counts * around[box] * min(1.3, reach**d) * self._pair_cost

    def _try_boxes(self, shift: int, sources: tuple, targets: tuple) -> bool:
        """Keep this box size if it is the cheapest yet, with series for all boxes or dense ones.

        Returns whether smaller boxes are worth a try.
        """
        d, problem = self._problem.dimensions, self._problem
        matrices = _translations(_FINEST_SIDE * 2**shift, 0.8 * self._tolerance / d)
        reach, order = len(matrices) // 2, matrices.shape[1]
        point_cost = (12 + order * d * 0.35 + order ** (d - 1) * 0.25 + order**d * 0.04) * 1e-9
        link_cost = (60 + order**2 * 0.3 + order ** (d + 1) * 0.055) * 1e-9
        box_cost = (500 + order**d * 2.5) * 1e-9
        whole_box_cost = d * len(matrices) * link_cost + (d + 2) * box_cost
        sides = []
        for keys, counts, costs in (sources,) if problem.symmetric else (sources, targets):
            coarse, box = np.unique(boxes.coarse_keys(keys, d, shift), return_inverse=True)
            sides.append((coarse, np.bincount(box, counts), np.bincount(box, costs)))
        sides = [sides[0], sides[-1]]
        for threshold in (-1.0, whole_box_cost / 2):
            dense = [costs > threshold for _, _, costs in sides]
            kept = [side[0][mask] for side, mask in zip(sides, dense, strict=True)]
            held = sum(side[1][mask].sum() for side, mask in zip(sides, dense, strict=True))
            sparse = sum(side[2][~mask].sum() for side, mask in zip(sides, dense, strict=True))
            sparse += self._tree_cost * (held < len(problem.sources) + len(problem.targets))
            count = len(kept[0]) + len(kept[1])
            at_least = sparse + held * point_cost + count * whole_box_cost / 4
            if not (len(kept[0]) and len(kept[1])) or at_least > self._cost:
                continue
            plan = boxes.sweeps(kept[0], kept[1], d, reach)
            cost = held * point_cost + (count + sum(sweep.size for sweep in plan)) * box_cost
            cost += sum(np.diff(sweep.ranges).sum() for sweep in plan) * link_cost
            largest = max(len(kept[0]), *(sweep.size for sweep in plan))
            if cost + sparse < self._cost and largest * order**d <= _MOST_COEFFICIENTS:
                self._cost = cost + sparse
                self._layout = _Layout(shift, matrices, kept[0], kept[1], plan)
        return bool(dense[0].any() and dense[1].any())

    def product_cost(self, columns: int) -> float:
        if self._layout is None:  # no better than the dual tree, which knows its cost exactly
            return 2 * self._cost * columns + 3 * self._tree_cost
        return self._cost * (0.3 + 0.7 * columns) + 0.002

    def _members(self, points: NDArray, cells: NDArray, keys: NDArray, shift: int) -> _Members:
        coarse = boxes.coarse_keys(cells, self._problem.dimensions, shift)
        box = np.minimum(np.searchsorted(keys, coarse), len(keys) - 1)
        box[(keys[box] != coarse) | (cells < 0)] = len(keys)
        order = np.argsort(box.astype(np.min_scalar_type(len(keys))), kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(box, minlength=len(keys) + 1)[:-1]))
        scaled = self._scaled(points.take(order[: starts[-1]], 0)) / 2**shift
        return _Members(
            order[: starts[-1]], starts, 2 * (scaled - np.floor(scaled)) - 1, order[starts[-1] :]
        )

    def prepare(self) -> None:
        problem, layout = self._problem, self._layout
        every = slice(None)
        parts: list[tuple] = [(every, every)]
        if layout:
            self._sources = self._targets = self._members(
                problem.sources, self._source_cells, layout.source_boxes, layout.shift
            )
            if not problem.symmetric:
                self._targets = self._members(
                    problem.targets, self._target_cells, layout.target_boxes, layout.shift
                )
            parts = [(self._sources.others, every), (self._sources.order, self._targets.others)]
        self._sparse = []
        for sources, targets in parts:
            if any(index is not every and not len(index) for index in (sources, targets)):
                continue
            rest = Problem(problem.sources[sources], problem.targets[targets], problem.kernel)
            tree = DualTreeSum(rest if layout else problem, self._tolerance)
            tree.prepare()
            self._sparse.append((sources, targets, tree))
        del self._source_cells, self._target_cells

    def __call__(self, weights: NDArray) -> NDArray:
        out = np.zeros((len(self._problem.targets), weights.shape[1]))
        if layout := self._layout:
            largest = max(sweep.size for sweep in layout.sweeps)
            size = largest * layout.matrices.shape[1] ** self._problem.dimensions
            for columns in spans(weights.shape[1], min(16, _MOST_COEFFICIENTS // 4 // size)):
                ordered = weights[:, columns].T.take(self._sources.order, 1)
                out[self._targets.order, columns] = self._by_series(ordered, layout).T
        for sources, targets, tree in self._sparse:
            out[targets] += tree(weights[sources])
        return out

    def _by_series(self, weights: NDArray, layout: _Layout) -> NDArray:
        sources, targets, order = self._sources, self._targets, layout.matrices.shape[1]
        size = order**self._problem.dimensions * len(weights)
        per_part = 2e8 / (size + 300)
        series = np.zeros((len(layout.source_boxes), size))

        def gather(part: slice) -> None:
            starts = sources.starts[part.start : part.stop + 1]
            gather_moments(sources.places, weights, starts, order, series[part])

        in_parallel(gather, balanced_parts(np.diff(sources.starts) + 20, per_part))
        for sweep in layout.sweeps:
            before, series = series, np.zeros((sweep.size, size))

            def move(
                part: slice, s: boxes.Sweep = sweep, a: NDArray = before, b: NDArray = series
            ) -> None:
                translate(
                    a, s.keys, s.wanted[part], s.ranges[part], s.rows[part], layout.matrices, b
                )

            in_parallel(move, balanced_parts(np.diff(sweep.ranges)[:, 0] * order, per_part))
        out = np.zeros((len(weights), len(targets.order)))

        def spread(part: slice) -> None:
            starts = targets.starts[part.start : part.stop + 1]
            evaluate(targets.places, series[part], starts, order, out)

        in_parallel(spread, balanced_parts(np.diff(targets.starts) + 20, per_part))
        return out


def _occupied(cells: NDArray) -> tuple[NDArray, NDArray]:
    return np.unique(cells[cells >= 0], return_counts=True)
