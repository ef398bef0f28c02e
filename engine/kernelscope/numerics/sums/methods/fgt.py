"""The fast Gauss transform, for up to three dimensions.

Points fall into boxes. Between two boxes, the Gaussian is a product over the axes of double
Chebyshev series in the two points' positions, which converge much faster than the original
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
from kernelscope.numerics.sums.plan import NANOSECOND, UNIT64, Plan, Problem, balanced_parts
from kernelscope.numerics.sums.trees import Tree

# A box is 2^shift of the finest boxes wide, for a shift below _SIZES. Those are called cells.
_CELL_SIDE = 0.5  # in kernel widths
_SIZES = 4
_EXACT_ORDER = 64  # of the series that the shorter ones are cut from
_TRUNCATION_SHARE = 0.8  # of the tolerance; the rest is left for rounding
_COMPACT_EXTENT = 100  # in kernel widths
_MOST_COEFFICIENTS = 60_000_000  # held at once, for one sweep
_MOST_COLUMNS = 16  # of weights, in one pass

# For cutting the work into parallel parts.
_OPERATIONS_PER_PART = 2e8
_POINT_OVERHEAD = 300  # in operations
_BOX_OVERHEAD = 20  # in points

_ALL = slice(None)


@functools.cache
def _series(side: float, offset: int) -> tuple[NDArray, NDArray]:
    """Coefficients [source, target] between boxes `offset` apart, and the error at each order."""
    nodes = np.cos(np.pi * (np.arange(_EXACT_ORDER) + 0.5) / _EXACT_ORDER)
    differences = side * (offset + (nodes - nodes[:, None]) / 2)
    coefficients = dctn(np.exp(-0.5 * differences**2)) / _EXACT_ORDER**2
    coefficients[0] /= 2
    coefficients[:, 0] /= 2
    degrees = np.maximum(*np.indices(coefficients.shape)).ravel()
    size_by_degree = np.bincount(degrees, np.abs(coefficients).ravel())
    truncation_errors = size_by_degree[::-1].cumsum()[::-1]
    return coefficients, truncation_errors


def _translations(side: float, error: float) -> NDArray:
    """The matrices that carry a series along one axis, shaped (2 reach + 1, order, order).

    Between boxes more than `reach` apart, the kernel is below `error` on that axis alone.
    """
    reach = math.ceil(math.sqrt(-2 * math.log(error)) / side)
    series = [_series(side, offset) for offset in range(-reach, reach + 1)]
    worst_errors = np.max([errors for _, errors in series], axis=0)
    order = max(2, int((worst_errors > error).sum()))
    return np.array([coefficients[:order, :order] for coefficients, _ in series])


class _Occupancy(NamedTuple):
    """The boxes of one size that hold sources, or those that hold targets."""

    keys: NDArray
    counts: NDArray  # of points
    pair_costs: NDArray  # seconds to sum those points by a dual tree

    def coarsened(self, dimensions: int, shift: int) -> "_Occupancy":
        keys, box = np.unique(boxes.coarse_keys(self.keys, dimensions, shift), return_inverse=True)
        return _Occupancy(keys, np.bincount(box, self.counts), np.bincount(box, self.pair_costs))


class _SeriesCosts(NamedTuple):
    """Seconds for each part of the work on series of one order."""

    point: float  # adding a point to a series, or evaluating a series at it
    link: float  # translating from one box to another
    box: float  # holding one box in one stage
    surrounded_box: float  # all stages and links of a box that has all its neighbours


def _series_costs(matrices: NDArray, d: int) -> _SeriesCosts:
    order = matrices.shape[1]
    point = (12 + order * d * 0.35 + order ** (d - 1) * 0.25 + order**d * 0.04) * NANOSECOND
    link = (60 + order**2 * 0.3 + order ** (d + 1) * 0.055) * NANOSECOND
    box = (500 + order**d * 2.5) * NANOSECOND
    surrounded_box = d * len(matrices) * link + (d + 2) * box
    return _SeriesCosts(point=point, link=link, box=box, surrounded_box=surrounded_box)


class _Layout(NamedTuple):
    """One choice of box size, with the boxes that are worth a series."""

    shift: int
    matrices: NDArray
    source_boxes: NDArray
    target_boxes: NDArray
    sweeps: list[boxes.Sweep]

    @property
    def order(self) -> int:
        return self.matrices.shape[1]


class _Members(NamedTuple):
    """Sources or targets, sorted into a layout's boxes."""

    indices: NDArray  # of the points in boxes, box by box
    starts: NDArray  # of each box in `indices`
    positions: NDArray  # (dimensions, points), from -1 to 1 within the box
    outside: NDArray  # the indices of the points in no box


class FastGaussTransform(Plan):
    method = "fgt"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        kernel = problem.require_gaussian("The fast Gauss transform", most_dimensions=3)
        self._problem = problem
        self._width = kernel.width
        self._tolerance = tolerance
        self._pair_cost = PairSum(problem, kernel, tolerance).pair_cost(columns=1)
        self._tree_cost = 2 * Tree.build_cost(problem.point_count, problem.dimensions)
        self._source_cells = self._cells(problem.sources)
        if problem.symmetric:
            self._target_cells = self._source_cells
        else:
            self._target_cells = self._cells(problem.targets)
        sources, targets = self._cell_occupancy()
        # With no layout, everything goes to a dual tree. A layout must be cheaper than that.
        self._layout: _Layout | None = None
        self._cost = targets.pair_costs.sum() + self._tree_cost
        self._choose_layout(sources, targets)
        self.setup_cost = problem.point_count * (40 + 15 * problem.dimensions) * NANOSECOND
        self.description = self._describe()

    def _describe(self) -> str:
        if self._layout is None:
            return "fast Gauss transform; points too sparse for series, so by dual trees"
        count = len(self._layout.source_boxes)
        noun = "boxes" if count > 1 else "box"
        return f"fast Gauss transform of order {self._layout.order} on {count:,} {noun}"

    @functools.cached_property
    def _origin(self) -> NDArray:
        low, high = self._problem.bounding_box
        if (high - low).max() < _COMPACT_EXTENT * self._width:
            return low  # few boxes cover the points, and starting at the corner wastes none
        sources = self._problem.sources
        return np.median(sources[:: 1 + len(sources) // 1000], axis=0)

    def _scaled(self, points: NDArray) -> NDArray:
        """As (dimensions, count), in cells from the origin."""
        return np.ascontiguousarray((points - self._origin).T) / (_CELL_SIDE * self._width)

    def _cells(self, points: NDArray) -> NDArray:
        """Each point's cell key; -1 if it is too far out for a key or an accurate position."""
        middle = 2 ** (boxes.BITS - 1)
        key_limit = middle - (boxes.MARGIN << _SIZES)
        accuracy_limit = self._tolerance / UNIT64 / 40
        limit = min(key_limit, accuracy_limit)
        cells = np.floor(self._scaled(points))
        inside = (np.abs(cells) < limit).all(0)
        cells = np.clip(cells, -limit, limit).astype(np.int64) + middle
        return np.where(inside, boxes.pack(cells), -1)

    def _cell_occupancy(self) -> tuple[_Occupancy, _Occupancy]:
        """The cells of the sources and the cells of the targets."""
        sources = _count_cells(self._source_cells)
        if self._problem.symmetric:
            both = self._with_pair_costs(sources, partners=sources)
            return both, both
        targets = _count_cells(self._target_cells)
        return (
            self._with_pair_costs(sources, partners=targets),
            self._with_pair_costs(targets, partners=sources),
        )

    def _with_pair_costs(
        self, cells: tuple[NDArray, NDArray], partners: tuple[NDArray, NDArray]
    ) -> _Occupancy:
        """Price the cells' pairs, by counting the partners in the largest boxes around them."""
        keys, counts = cells
        d = self._problem.dimensions
        shift = _SIZES - 1
        box_keys, box = np.unique(boxes.coarse_keys(keys, d, shift), return_inverse=True)
        partner_keys, partner_counts = boxes.coarser(*partners, d, shift)
        around = boxes.counts_around(partner_keys, partner_counts, box_keys, d)
        # In kernel widths, with a margin for the size of the tree's nodes.
        kernel_reach = math.sqrt(-2 * math.log(self._tolerance)) + 1
        counted_reach = 1.5 * _CELL_SIDE * 2**shift
        volume_ratio = min(1.3, (kernel_reach / counted_reach) ** d)
        return _Occupancy(keys, counts, counts * around[box] * volume_ratio * self._pair_cost)

    def _choose_layout(self, source_cells: _Occupancy, target_cells: _Occupancy) -> None:
        """Try box sizes from the largest down, with series for all boxes and for dense ones."""
        d = self._problem.dimensions
        axis_error = _TRUNCATION_SHARE * self._tolerance / d
        for shift in reversed(range(_SIZES)):
            matrices = _translations(_CELL_SIDE * 2**shift, axis_error)
            sources = source_cells.coarsened(d, shift)
            targets = sources if self._problem.symmetric else target_cells.coarsened(d, shift)
            dense = _series_costs(matrices, d).surrounded_box / 2
            for threshold in (-math.inf, dense):
                self._try_layout(sources, targets, matrices, shift=shift, threshold=threshold)
            if not ((sources.pair_costs > dense).any() and (targets.pair_costs > dense).any()):
                return  # smaller boxes would be sparser still

    def _try_layout(
        self,
        sources: _Occupancy,
        targets: _Occupancy,
        matrices: NDArray,
        *,
        shift: int,
        threshold: float,
    ) -> None:
        """Give a series to each box whose pairs cost over `threshold`; keep that if cheapest."""
        problem = self._problem
        d = problem.dimensions
        kept_sources = sources.pair_costs > threshold
        kept_targets = targets.pair_costs > threshold
        if not (kept_sources.any() and kept_targets.any()):
            return
        source_boxes = sources.keys[kept_sources]
        target_boxes = targets.keys[kept_targets]
        box_count = len(source_boxes) + len(target_boxes)
        boxed_points = sources.counts[kept_sources].sum() + targets.counts[kept_targets].sum()

        sparse_cost = sources.pair_costs[~kept_sources].sum()
        sparse_cost += targets.pair_costs[~kept_targets].sum()
        if boxed_points < len(problem.sources) + len(problem.targets):
            sparse_cost += self._tree_cost
        costs = _series_costs(matrices, d)
        point_cost = boxed_points * costs.point
        optimistic_cost = sparse_cost + point_cost + box_count * costs.surrounded_box / 4
        if optimistic_cost > self._cost:  # not worth planning the sweeps
            return

        sweeps = boxes.sweeps(source_boxes, target_boxes, d, reach=len(matrices) // 2)
        held_boxes = box_count + sum(sweep.size for sweep in sweeps)
        links = sum(np.diff(sweep.ranges).sum() for sweep in sweeps)
        cost = point_cost + held_boxes * costs.box + links * costs.link + sparse_cost
        most_boxes = max(len(source_boxes), *(sweep.size for sweep in sweeps))
        fits_in_memory = most_boxes * matrices.shape[1] ** d <= _MOST_COEFFICIENTS
        if cost < self._cost and fits_in_memory:
            self._cost = cost
            self._layout = _Layout(
                shift=shift,
                matrices=matrices,
                source_boxes=source_boxes,
                target_boxes=target_boxes,
                sweeps=sweeps,
            )

    def product_cost(self, columns: int) -> float:
        if self._layout is None:  # no better than the dual tree, which knows its cost exactly
            return 2 * self._cost * columns + 3 * self._tree_cost
        return self._cost * (0.3 + 0.7 * columns) + 0.002

    def prepare(self) -> None:
        # Source indices, target indices, and the tree that sums between them.
        self._sparse_parts: list[tuple[NDArray | slice, NDArray | slice, DualTreeSum]] = []
        if self._layout is None:
            self._sparse_parts.append((_ALL, _ALL, self._dual_tree(self._problem)))
        else:
            self._sort_into_boxes(self._layout)
            if len(self._sources.outside):
                self._add_sparse_part(self._sources.outside, _ALL)
            if len(self._targets.outside):
                self._add_sparse_part(self._sources.indices, self._targets.outside)
        del self._source_cells, self._target_cells

    def _sort_into_boxes(self, layout: _Layout) -> None:
        problem = self._problem
        self._sources = self._members(
            problem.sources, self._source_cells, keys=layout.source_boxes, shift=layout.shift
        )
        if problem.symmetric:
            self._targets = self._sources
        else:
            self._targets = self._members(
                problem.targets, self._target_cells, keys=layout.target_boxes, shift=layout.shift
            )

    def _members(self, points: NDArray, cells: NDArray, keys: NDArray, shift: int) -> _Members:
        point_keys = boxes.coarse_keys(cells, self._problem.dimensions, shift)
        no_box = len(keys)  # sorts last
        box = np.minimum(np.searchsorted(keys, point_keys), no_box - 1)
        box[(keys[box] != point_keys) | (cells < 0)] = no_box
        order = np.argsort(box.astype(np.min_scalar_type(no_box)), kind="stable")
        counts = np.bincount(box, minlength=no_box + 1)[:no_box]
        starts = np.append(0, np.cumsum(counts))
        indices = order[: starts[-1]]
        in_box_sides = self._scaled(points.take(indices, axis=0)) / 2**shift
        return _Members(
            indices=indices,
            starts=starts,
            positions=2 * (in_box_sides - np.floor(in_box_sides)) - 1,
            outside=order[starts[-1] :],
        )

    def _add_sparse_part(self, sources: NDArray, targets: NDArray | slice) -> None:
        problem = self._problem
        part = Problem(problem.sources[sources], problem.targets[targets], problem.kernel)
        self._sparse_parts.append((sources, targets, self._dual_tree(part)))

    def _dual_tree(self, problem: Problem) -> DualTreeSum:
        tree = DualTreeSum(problem, self._tolerance)
        tree.prepare()
        return tree

    def __call__(self, weights: NDArray) -> NDArray:
        out = np.zeros((len(self._problem.targets), weights.shape[1]))
        layout = self._layout
        if layout is not None:
            most_boxes = max(sweep.size for sweep in layout.sweeps)
            per_column = most_boxes * layout.order**self._problem.dimensions
            columns_at_once = min(_MOST_COLUMNS, _MOST_COEFFICIENTS // 4 // per_column)
            for columns in spans(weights.shape[1], columns_at_once):
                ordered = weights[:, columns].T.take(self._sources.indices, axis=1)
                out[self._targets.indices, columns] = self._sum_by_series(ordered, layout).T
        for sources, targets, tree in self._sparse_parts:
            out[targets] += tree(weights[sources])
        return out

    def _sum_by_series(self, weights: NDArray, layout: _Layout) -> NDArray:
        """From weights (columns, sources in boxes) to sums (columns, targets in boxes)."""
        sources = self._sources
        targets = self._targets
        coefficients_per_box = layout.order**self._problem.dimensions * len(weights)
        per_part = _OPERATIONS_PER_PART / (coefficients_per_box + _POINT_OVERHEAD)
        series = np.zeros((len(layout.source_boxes), coefficients_per_box))

        def gather_part(part: slice) -> None:
            starts = sources.starts[part.start : part.stop + 1]
            gather_moments(sources.positions, weights, starts, layout.order, series[part])

        in_parallel(gather_part, balanced_parts(np.diff(sources.starts) + _BOX_OVERHEAD, per_part))
        for sweep in layout.sweeps:
            series = _translated(series, sweep, layout.matrices, per_part=per_part)
        out = np.zeros((len(weights), len(targets.indices)))

        def evaluate_part(part: slice) -> None:
            starts = targets.starts[part.start : part.stop + 1]
            evaluate(targets.positions, series[part], starts, layout.order, out)

        parts = balanced_parts(np.diff(targets.starts) + _BOX_OVERHEAD, per_part)
        in_parallel(evaluate_part, parts)
        return out


def _translated(series: NDArray, sweep: boxes.Sweep, matrices: NDArray, per_part: float) -> NDArray:
    """The boxes' series after one sweep."""
    out = np.zeros((sweep.size, series.shape[1]))

    def translate_part(part: slice) -> None:
        wanted = sweep.wanted[part]
        translate(series, sweep.keys, wanted, sweep.ranges[part], sweep.rows[part], matrices, out)

    links = np.diff(sweep.ranges)[:, 0]
    in_parallel(translate_part, balanced_parts(links * matrices.shape[1], per_part))
    return out


def _count_cells(cells: NDArray) -> tuple[NDArray, NDArray]:
    """The distinct cell keys, and the number of points in each."""
    return np.unique(cells[cells >= 0], return_counts=True)
