"""The Gaussian on a pixel grid, as a product of colour, row and column kernels.

Each has a low-rank factor whose entries are within a share of the tolerance and whose rows
are at most of unit length. So the errors of the three add up, and by Cauchy and Schwarz a
sum of n rounded terms errs by at most n roundings of the total weight. The colour factor is
cut into panels, and each is paired with only as much of the column factor as it needs.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.methods.separable_factors import (
    axis_factor,
    colour_factor,
    column_ranks,
    distinct,
    estimate_rank,
    too_narrow,
)
from kernelscope.numerics.sums.methods.separable_loops import gather, scatter
from kernelscope.numerics.sums.plan import (
    NANOSECOND,
    UNIT32,
    Plan,
    Problem,
    aligned_empty,
    ceil_divide,
)

# Shares of the tolerance. The columns also get what each colour leaves of its share.
_COLOUR_SHARE = 0.45
_ROW_SHARE = 0.03
_COLUMN_SHARE = 0.17
_ROUNDING_SHARE = 0.35

_RUN = 384  # pixels of one row that are summed in the working precision
_OTHER_ROUNDINGS = 20  # of the factors, the weights and the series, and across a panel's row
_MOST_ENTRIES = 300_000_000  # of one factor
_MOST_COEFFICIENTS = 100_000_000
_MOST_COLUMNS = 8  # of weights, in one pass
_PARTS = 8  # of a product, for the cores to share
_MOST_RUNS_IN_PART = 64  # they are summed in the working precision

# For recognising a grid.
_GRID_MOST_DIMENSIONS = 12
_GRID_MOST_CELLS_PER_POINT = 8
_GRID_QUICK_SAMPLE = 2000
_GRID_SAMPLE = 20_000


def grid_axes(points: NDArray) -> tuple[int, int] | None:
    """The two columns that are row and column numbers: few values, and no pair repeated.

    The shorter axis comes second, since its lower rank is paid for at every pixel.
    """
    if not 2 <= points.shape[1] <= _GRID_MOST_DIMENSIONS:
        return None
    quick_sample = np.sort(points[:: 1 + len(points) // _GRID_QUICK_SAMPLE], axis=0)
    no_value_repeats = len(quick_sample) > 1 and np.diff(quick_sample, axis=0).all()
    if no_value_repeats:
        return None
    sample = points[np.unique(np.random.default_rng(0).integers(len(points), size=_GRID_SAMPLE))]
    codes = [np.unique(column, return_inverse=True)[1] for column in sample.T]
    value_counts = [int(column.max()) + 1 for column in codes]
    fewest_cells = _GRID_MOST_CELLS_PER_POINT * len(points)
    axes = None
    for a, b in itertools.combinations(range(len(codes)), 2):
        cells = value_counts[a] * value_counts[b]
        if cells > fewest_cells:
            continue
        pair_codes = np.sort(codes[a] * len(sample) + codes[b])
        if np.diff(pair_codes).all():
            fewest_cells = cells
            axes = (a, b) if value_counts[a] >= value_counts[b] else (b, a)
    return axes


def _inverse(permutation: NDArray) -> NDArray:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


class _Pixels(NamedTuple):
    """Sources or targets, sorted by row."""

    order: NDArray
    places: NDArray  # the inverse of `order`
    colours: NDArray  # each pixel's row in the colour factor
    columns: NDArray  # each pixel's row in the column factor
    parts: list[NDArray]  # of runs, which are rows of (grid row, first pixel, end)


class _Panel(NamedTuple):
    colour_factor: NDArray
    column_factor: NDArray

    def empty_coefficients(self, runs: int, columns: int) -> NDArray:
        """Room for each run's moments or series, for so many columns of weights."""
        shape = runs, columns * self.column_factor.shape[1], self.colour_factor.shape[1]
        return aligned_empty(shape, self.colour_factor.dtype.type)


class SeparableSum(Plan):
    method = "separable"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        kernel = problem.require_gaussian("The separable method")
        self._kernel = kernel
        self._problem = problem
        self._tolerance = tolerance
        sources = problem.sources
        targets = problem.targets
        axes = grid_axes(sources if len(sources) >= len(targets) else targets)
        if axes is None:
            text = (
                "The separable method needs a pixel grid: two coordinates that are each point's "
                "row and column. Use the pixel graph, or the method 'auto'."
            )
            raise InputError("unsuitable-method", text)
        row_axis, column_axis = axes
        points = sources if problem.symmetric else np.vstack([sources, targets])
        self._colours, self._colour_index = distinct(np.delete(points, axes, axis=1))
        rows, self._row_index = distinct(points[:, [row_axis]])
        columns, self._column_index = distinct(points[:, [column_axis]])
        along_rows = axis_factor(rows, kernel, goal=_ROW_SHARE * tolerance)
        self._row_factor = along_rows.factor[:, : along_rows.rank_for(_ROW_SHARE * tolerance)]
        self._along_columns = axis_factor(columns, kernel, goal=_COLUMN_SHARE * tolerance)
        self._column_rank = self._along_columns.rank_for(_COLUMN_SHARE * tolerance)
        # An estimate, until `prepare` makes the factor.
        self._colour_rank = estimate_rank(self._colours, kernel, goal=_COLOUR_SHARE * tolerance)
        entries = len(self._colours) * self._colour_rank
        if entries > 3 * _MOST_ENTRIES:
            raise too_narrow()
        self.setup_cost = entries * (8 + 0.02 * self._colour_rank) * NANOSECOND
        self.description = "separable product"

    def product_cost(self, columns: int) -> float:
        pixels = len(self._problem.sources) + len(self._problem.targets)
        terms = self._column_rank * columns
        float32_cost = pixels * self._colour_rank * (0.06 + 0.012 * terms) * NANOSECOND
        return float32_cost if self._float32_suffices else 2 * float32_cost

    @property
    def _float32_suffices(self) -> bool:
        ranks = self._row_factor.shape[1] + self._along_columns.factor.shape[1]
        roundings = _RUN + _MOST_RUNS_IN_PART + ranks + _OTHER_ROUNDINGS
        return bool(roundings * UNIT32 <= _ROUNDING_SHARE * self._tolerance)

    def prepare(self) -> None:
        problem = self._problem
        self._number_colours_by_first_use()
        most_rank = min(
            _MOST_ENTRIES // len(self._colours),
            _MOST_COEFFICIENTS // (len(self._row_factor) * self._column_rank),
        )
        precision = np.float32 if self._float32_suffices else np.float64
        colours = colour_factor(
            self._colours,
            self._kernel,
            goal=_COLOUR_SHARE * self._tolerance,
            most_rank=most_rank,
            precision=precision,
        )
        self._colour_rank = colours.rank
        self._row_factor = self._row_factor.astype(precision)
        joint_goal = (_COLOUR_SHARE + _COLUMN_SHARE) * self._tolerance
        ranks = column_ranks(colours, self._along_columns, goal=joint_goal)
        self._panels = [
            _Panel(panel, np.ascontiguousarray(self._along_columns.factor[:, :rank], precision))
            for panel, rank in zip(colours.panels, ranks, strict=True)
        ]
        self._sources = self._sorted_pixels(slice(len(problem.sources)))
        if problem.symmetric:
            self._targets = self._sources
        else:
            self._targets = self._sorted_pixels(slice(len(problem.sources), None))
        self.description = (
            f"separable product of ranks {colours.rank} × {self._row_factor.shape[1]} × "
            f"{max(ranks)} in {np.dtype(precision)}"
        )

    def _number_colours_by_first_use(self) -> None:
        """A product then reads each panel from memory in order, and finds repeats in the cache."""
        first_rows = np.full(len(self._colours), len(self._row_factor))
        np.minimum.at(first_rows, self._colour_index, self._row_index)
        order = np.argsort(first_rows, kind="stable")
        self._colours = self._colours[order]
        self._colour_index = _inverse(order)[self._colour_index]

    def _sorted_pixels(self, which: slice) -> _Pixels:
        rows = self._row_index[which]
        order = np.argsort(rows, kind="stable")
        row_starts = np.searchsorted(rows[order], np.arange(len(self._row_factor) + 1)).tolist()
        runs = [
            (row, start + run.start, start + run.stop)
            for row, (start, stop) in enumerate(itertools.pairwise(row_starts))
            for run in spans(stop - start, _RUN)
        ]
        part_size = min(ceil_divide(len(runs), _PARTS), _MOST_RUNS_IN_PART)
        return _Pixels(
            order=order,
            places=_inverse(order),
            colours=self._colour_index[which][order],
            columns=self._column_index[which][order],
            parts=[np.array(runs[part]) for part in spans(len(runs), part_size)],
        )

    def __call__(self, weights: NDArray) -> NDArray:
        groups = spans(weights.shape[1], _MOST_COLUMNS)
        return np.vstack([self._product(weights[:, group]) for group in groups]).T

    def _product(self, weights: NDArray) -> NDArray:
        """A row for each column of weights: long rows are quicker for numpy and the solvers."""
        precision = self._panels[0].colour_factor.dtype
        ordered = weights.astype(precision).take(self._sources.order, axis=0)
        out = np.zeros((weights.shape[1], len(self._targets.order)))
        for panel in self._panels:  # one at a time, so that it stays in the cache
            self._add_expansion(panel, self._core_tensor(panel, ordered), out)
        return out.take(self._targets.places, axis=1)

    def _core_tensor(self, panel: _Panel, weights: NDArray) -> NDArray:
        """The sorted weights contracted with all three factors: (row rank, coefficients)."""
        pixels = self._sources
        totals: list = [None] * len(pixels.parts)  # added in order, whichever thread finishes first

        def add_up(index: int) -> None:
            runs = pixels.parts[index]
            moments = panel.empty_coefficients(len(runs), columns=weights.shape[1])
            gather(
                panel.colour_factor,
                pixels.colours,
                panel.column_factor,
                pixels.columns,
                weights,
                runs,
                moments,
            )
            totals[index] = self._row_factor[runs[:, 0]].T @ moments.reshape(len(runs), -1)

        in_parallel(add_up, range(len(pixels.parts)))
        return np.sum(totals, axis=0, dtype=np.float64).astype(weights.dtype)

    def _add_expansion(self, panel: _Panel, core_tensor: NDArray, out: NDArray) -> None:
        """Expand the core tensor by all three factors, at the sorted targets."""
        pixels = self._targets

        def expand(runs: NDArray) -> None:
            series = panel.empty_coefficients(len(runs), columns=len(out))
            np.matmul(self._row_factor[runs[:, 0]], core_tensor, out=series.reshape(len(runs), -1))
            scatter(
                panel.colour_factor,
                pixels.colours,
                panel.column_factor,
                pixels.columns,
                series,
                runs,
                out,
            )

        in_parallel(expand, pixels.parts)
