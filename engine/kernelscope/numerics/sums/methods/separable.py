"""The Gaussian on a pixel grid, as a product of colour, row and column kernels.

Each has a low-rank factor whose entries are within a share of the tolerance and whose rows
are at most of unit length. So the errors of the three add up, and by Cauchy and Schwarz a
sum of n rounded terms errs by at most n roundings of the total weight.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.cholesky import PivotedCholesky
from kernelscope.numerics.sums.kernels import Kernel
from kernelscope.numerics.sums.methods.separable_loops import AT_ONCE, gather, scatter
from kernelscope.numerics.sums.plan import (
    NANOSECOND,
    UNIT32,
    Plan,
    Problem,
    ceil_divide,
    round_up,
    unsorted,
)

# Shares of the tolerance. The columns get more than the rows, since their rank is paid for at
# every pixel.
_COLOUR_SHARE = 0.4
_ROW_SHARE = 0.03
_COLUMN_SHARE = 0.27
_ROUNDING_SHARE = 0.3

_RUN = 384  # pixels of one row that are summed in the working precision
_RANK_MULTIPLE = 16  # the colour factor's rows are whole vectors of lanes
_MOST_ENTRIES = 300_000_000  # of one factor
_MOST_COEFFICIENTS = 100_000_000
_MOST_AXIS_RANK = 400
_MOST_COLUMNS = 8  # of weights, in one pass
_SAMPLED_COLOURS = 1000  # to estimate the colour factor's rank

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


def _distinct(rows: NDArray) -> tuple[NDArray, NDArray]:
    """The distinct rows, and each row's index among them."""
    if not rows.shape[1]:
        return np.zeros((1, 1)), np.zeros(len(rows), np.intp)
    # Sorting by one mix of the columns is far faster; a rare collision only leaves a repeat.
    order = np.argsort(rows @ np.random.default_rng(0).uniform(1, 2, rows.shape[1]))
    ordered = rows[order]
    is_first = np.append(True, (ordered[1:] != ordered[:-1]).any(1))
    index = np.empty(len(rows), np.intp)
    index[order] = np.cumsum(is_first) - 1
    return ordered[is_first], index


def _too_narrow() -> InputError:
    text = (
        "The separable method would need too much memory: the kernel is too narrow, or the "
        "tolerance too tight. Widen or loosen them, or use the method 'auto'."
    )
    return InputError("unsuitable-method", text)


def _factorise(points: NDArray, kernel: Kernel, goal: float, most_rank: int) -> PivotedCholesky:
    """A factor of the points' kernel matrix that has every entry within `goal`."""
    cholesky = PivotedCholesky(points, kernel)
    while cholesky.remaining.max() > goal:
        if cholesky.rank > most_rank:
            raise _too_narrow()
        cholesky.refine_worst(goal)
    if cholesky.remaining.min() < -goal:  # rounding errors exceed the goal
        raise _too_narrow()
    return cholesky


def _axis_factor(values: NDArray, kernel: Kernel, goal: float) -> NDArray:
    """The factor for the grid's rows or columns.

    It is made more accurate than needed, rotated to its principal axes, and then truncated,
    which saves a column or two.
    """
    tighter_goal = max(goal / 30, min(goal, 1e-13))
    cholesky = _factorise(values, kernel, goal=tighter_goal, most_rank=_MOST_AXIS_RANK)
    singular_vectors, singular_values, _ = np.linalg.svd(cholesky.factor(), full_matrices=False)
    factor = singular_vectors * singular_values
    # The residual diagonal after dropping the last 1, 2, … columns.
    residuals = cholesky.remaining[:, None] + np.square(factor[:, ::-1]).cumsum(1)
    droppable = int((residuals.max(0) <= goal).sum())
    return factor[:, : max(1, factor.shape[1] - droppable)]


def _estimate_rank(colours: NDArray, kernel: Kernel, goal: float) -> int:
    sample = colours[:: ceil_divide(len(colours), _SAMPLED_COLOURS)]
    sample_rank = _factorise(sample, kernel, goal=goal, most_rank=len(sample)).rank
    # A sample misses rare colours, the more so the nearer it comes to full rank.
    redundant_share = max(0.02, 1 - sample_rank / len(sample))
    return min(len(colours), int(sample_rank * 1.4 / redundant_share))


class _Pixels(NamedTuple):
    """Sources or targets, sorted by row."""

    order: NDArray
    starts: NDArray  # each pixel's offset in the flat colour factor
    columns: NDArray  # each pixel's row in the column factor
    runs: NDArray  # rows of (grid row, first pixel, end)


class SeparableSum(Plan):
    method = "separable"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        kernel = problem.require_gaussian("The separable method")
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
        self._colours, self._colour_index = _distinct(np.delete(points, axes, axis=1))
        rows, self._row_index = _distinct(points[:, [row_axis]])
        columns, self._column_index = _distinct(points[:, [column_axis]])
        self._row_factor = _axis_factor(rows, kernel, goal=_ROW_SHARE * tolerance)
        self._column_factor = _axis_factor(columns, kernel, goal=_COLUMN_SHARE * tolerance)
        self._column_rank = self._column_factor.shape[1]
        # An estimate, until `prepare` makes the factor.
        self._colour_rank = _estimate_rank(self._colours, kernel, goal=_COLOUR_SHARE * tolerance)
        entries = len(self._colours) * self._colour_rank
        if entries > 3 * _MOST_ENTRIES:
            raise _too_narrow()
        self.setup_cost = entries * (8 + 0.03 * self._colour_rank) * NANOSECOND
        self.description = "separable product"

    def product_cost(self, columns: int) -> float:
        pixels = len(self._problem.sources) + len(self._problem.targets)
        terms = self._column_rank * columns
        float32_cost = pixels * self._colour_rank * (0.12 + 0.022 * terms) * NANOSECOND
        return float32_cost if self._float32_suffices else 2 * float32_cost

    @property
    def _float32_suffices(self) -> bool:
        roundings = _RUN + self._colour_rank // _RANK_MULTIPLE + self._column_rank + 12
        return roundings * UNIT32 <= _ROUNDING_SHARE * self._tolerance

    def prepare(self) -> None:
        problem = self._problem
        most_rank = min(
            _MOST_ENTRIES // len(self._colours),
            _MOST_COEFFICIENTS // (len(self._row_factor) * self._column_rank),
        )
        goal = _COLOUR_SHARE * self._tolerance
        cholesky = _factorise(self._colours, problem.kernel, goal=goal, most_rank=most_rank)
        self._colour_rank = cholesky.rank
        precision = np.float32 if self._float32_suffices else np.float64
        self._colour_factor = cholesky.factor(precision, multiple=_RANK_MULTIPLE)
        self._column_factor = np.ascontiguousarray(self._column_factor, precision)
        self._sources = self._sorted_pixels(slice(len(problem.sources)))
        if problem.symmetric:
            self._targets = self._sources
        else:
            self._targets = self._sorted_pixels(slice(len(problem.sources), None))
        self.description = (
            f"separable product of ranks {self._colour_rank} × {self._row_factor.shape[1]} × "
            f"{self._column_rank} in {self._colour_factor.dtype}"
        )

    def _sorted_pixels(self, which: slice) -> _Pixels:
        colours = self._colour_index[which]
        rows = self._row_index[which]
        order = np.lexsort((colours, rows))  # like colours together: kinder to the cache
        row_starts = np.searchsorted(rows[order], np.arange(len(self._row_factor) + 1)).tolist()
        runs = [
            (row, start + run.start, start + run.stop)
            for row, (start, stop) in enumerate(itertools.pairwise(row_starts))
            for run in spans(stop - start, _RUN)
        ]
        return _Pixels(
            order=order,
            starts=colours[order] * self._colour_factor.shape[1],
            columns=self._column_index[which][order],
            runs=np.array(runs),
        )

    def __call__(self, weights: NDArray) -> NDArray:
        per_column = self._colour_rank * self._column_rank * len(self._row_factor)
        columns_at_once = min(_MOST_COLUMNS, _MOST_COEFFICIENTS // 4 // per_column)
        groups = spans(weights.shape[1], columns_at_once)
        return np.hstack([self._product(weights[:, group]) for group in groups])

    def _product(self, weights: NDArray) -> NDArray:
        return self._evaluate(self._core_tensor(weights), columns=weights.shape[1])

    def _run_shape(self, columns: int) -> tuple[int, int]:
        """The shape of one run's coefficients, padded as the loops need."""
        return round_up(columns * self._column_rank, AT_ONCE), self._colour_factor.shape[1]

    def _core_tensor(self, weights: NDArray) -> NDArray:
        """The weights contracted with all three factors: (row rank, flat run shape)."""
        pixels = self._sources
        ordered = weights[pixels.order].astype(self._colour_factor.dtype)
        shape = self._run_shape(weights.shape[1])
        parts = spans(len(pixels.runs), max(16, len(pixels.runs) // 16))
        totals: list = [None] * len(parts)  # added in order, whichever thread finishes first

        def add_up(index: int) -> None:
            runs = pixels.runs[parts[index]]
            moments = np.empty((len(runs), *shape), ordered.dtype)
            gather(
                self._colour_factor,
                pixels.starts,
                self._column_factor,
                pixels.columns,
                ordered,
                runs,
                moments,
            )
            totals[index] = self._row_factor[runs[:, 0]].T @ moments.reshape(len(runs), -1)

        in_parallel(add_up, range(len(parts)))
        return np.asarray(sum(totals))

    def _evaluate(self, core_tensor: NDArray, columns: int) -> NDArray:
        """Expand the core tensor by all three factors, at the targets."""
        pixels = self._targets
        shape = self._run_shape(columns)
        out = np.empty((len(pixels.order), columns))

        def evaluate_part(part: slice) -> None:
            runs = pixels.runs[part]
            series = (self._row_factor[runs[:, 0]] @ core_tensor).astype(self._colour_factor.dtype)
            scatter(
                self._colour_factor,
                pixels.starts,
                self._column_factor,
                pixels.columns,
                series.reshape(-1, *shape),
                runs,
                out,
            )

        in_parallel(evaluate_part, spans(len(pixels.runs), 32))
        return unsorted(out, pixels.order)
