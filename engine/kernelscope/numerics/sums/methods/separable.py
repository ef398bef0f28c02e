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
from kernelscope.numerics.sums.plan import UNIT32, Plan, Problem, unsorted

_COLOUR_SHARE, _AXIS_SHARES, _ROUNDING_SHARE = 0.4, (0.03, 0.27), 0.3
_RUN = 384  # pixels of one row that are summed in the working precision
_MOST_ENTRIES = 300_000_000  # of one factor
_MOST_COEFFICIENTS = 100_000_000


def grid_axes(points: NDArray) -> tuple[int, int] | None:
    """The two columns that are row and column numbers: few values, and no pair repeated.

    The shorter axis comes second, since its lower rank is paid for at every pixel.
    """
    few = np.sort(points[:: 1 + len(points) // 2000], axis=0)
    if not 2 <= points.shape[1] <= 12 or (len(few) > 1 and np.diff(few, axis=0).all()):
        return None
    sample = points[np.unique(np.random.default_rng(0).integers(len(points), size=20_000))]
    ranks = [np.unique(column, return_inverse=True)[1] for column in sample.T]
    best, axes = 8 * len(points), None
    for a, b in itertools.combinations(range(len(ranks)), 2):
        cells = (int(ranks[a].max()) + 1) * (int(ranks[b].max()) + 1)
        keys = np.sort(ranks[a] * len(sample) + ranks[b]) if cells <= best else None
        if keys is not None and np.diff(keys).all():
            best, axes = cells, (a, b) if ranks[a].max() >= ranks[b].max() else (b, a)
    return axes


def _distinct(rows: NDArray) -> tuple[NDArray, NDArray]:
    """The distinct rows, and each row's index among them."""
    if not rows.shape[1]:
        return np.zeros((1, 1)), np.zeros(len(rows), np.intp)
    # Sorting by one mix of the columns is far faster; a rare collision only leaves a repeat.
    order = np.argsort(rows @ np.random.default_rng(0).uniform(1, 2, rows.shape[1]))
    ordered, index = rows[order], np.empty(len(rows), np.intp)
    fresh = np.append(True, (ordered[1:] != ordered[:-1]).any(1))
    index[order] = np.cumsum(fresh) - 1
    return ordered[fresh], index


def _too_narrow() -> InputError:
    text = (
        "The separable method would need too much memory: the kernel is too narrow, or the "
        "tolerance too tight. Widen or loosen them, or use the method 'auto'."
    )
    return InputError("unsuitable-method", text)


def _factorise(points: NDArray, kernel: Kernel, goal: float, most_rank: int) -> PivotedCholesky:
    cholesky = PivotedCholesky(points, kernel)
    while cholesky.remaining.max() > goal:
        if cholesky.rank > most_rank:
            raise _too_narrow()
        cholesky.refine_worst(goal)
    if cholesky.remaining.min() < -goal:  # rounding has won
        raise _too_narrow()
    return cholesky


def _axis_factor(values: NDArray, kernel: Kernel, goal: float) -> NDArray:
    """Turned to its principal axes, a factor needs a column or two fewer."""
    cholesky = _factorise(values, kernel, max(goal / 30, min(goal, 1e-13)), 400)
    turned, sizes, _ = np.linalg.svd(cholesky.factor(), full_matrices=False)
    factor = turned * sizes
    left = cholesky.remaining[:, None] + np.square(factor[:, ::-1]).cumsum(1)
    return factor[:, : max(1, factor.shape[1] - int((left.max(0) <= goal).sum()))]


class _Side(NamedTuple):
    """Sources or targets, sorted by row."""

    order: NDArray
    starts: NDArray  # of their rows in the colour factor
    columns: NDArray
    runs: NDArray  # a row, and where some of its points start and end


class SeparableSum(Plan):
    method = "separable"

    def __init__(self, problem: Problem, tolerance: float) -> None:
        problem.gaussian_width("The separable method")
        self._problem, self._tolerance = problem, tolerance
        sources, targets = problem.sources, problem.targets
        if (axes := grid_axes(sources if len(sources) >= len(targets) else targets)) is None:
            text = (
                "The separable method needs a pixel grid: two coordinates that are each point's "
                "row and column. Use the pixel graph, or the method 'auto'."
            )
            raise InputError("unsuitable-method", text)
        points = sources if problem.symmetric else np.vstack([sources, targets])
        parts = np.delete(points, axes, axis=1), points[:, [axes[0]]], points[:, [axes[1]]]
        self._values, self._indices = zip(*map(_distinct, parts), strict=True)
        self._factors = [
            _axis_factor(values, problem.kernel, share * tolerance)
            for values, share in zip(self._values[1:], _AXIS_SHARES, strict=True)
        ]
        colours = self._values[0]
        sample = colours[:: -(-len(colours) // 1000)]
        seen = _factorise(sample, problem.kernel, _COLOUR_SHARE * tolerance, len(sample)).rank
        # A sample misses rare colours, the more so the nearer it comes to full rank.
        self._rank = min(len(colours), int(seen * 1.4 / max(0.02, 1 - seen / len(sample))))
        if self._rank * len(colours) > 3 * _MOST_ENTRIES:
            raise _too_narrow()
        self.setup_cost = len(colours) * self._rank * (8 + 0.03 * self._rank) * 1e-9
        self.description = "separable product"

    def product_cost(self, columns: int) -> float:
        count = len(self._problem.sources) + len(self._problem.targets)
        width = self._factors[1].shape[1] * columns
        return count * self._rank * (0.12 + 0.022 * width) * (1e-9 if self._single else 2e-9)

    @property
    def _single(self) -> bool:
        chain = _RUN + self._rank // 16 + self._factors[1].shape[1] + 12
        return chain * UNIT32 <= _ROUNDING_SHARE * self._tolerance

    def prepare(self) -> None:
        problem, colours = self._problem, self._values[0]
        self._rows, across = self._factors
        most = min(
            _MOST_ENTRIES // len(colours),
            _MOST_COEFFICIENTS // (len(self._rows) * across.shape[1]),
        )
        cholesky = _factorise(colours, problem.kernel, _COLOUR_SHARE * self._tolerance, most)
        self._rank = cholesky.rank
        precision = np.float32 if self._single else np.float64
        self._colours, self._across = (
            cholesky.factor(precision, 16),
            np.ascontiguousarray(across, precision),
        )
        self._sources = self._targets = self._side(slice(len(problem.sources)))
        if not problem.symmetric:
            self._targets = self._side(slice(len(problem.sources), None))
        self.description = (
            f"separable product of ranks {self._rank} × {self._rows.shape[1]} × "
            f"{across.shape[1]} in {self._colours.dtype}"
        )

    def _side(self, which: slice) -> _Side:
        colours, rows, columns = (index[which] for index in self._indices)
        order = np.lexsort((colours, rows))  # like colours together: kinder to the cache
        limits = np.searchsorted(rows[order], np.arange(len(self._rows) + 1)).tolist()
        runs = [
            (row, start + run.start, start + run.stop)
            for row, (start, stop) in enumerate(itertools.pairwise(limits))
            for run in spans(stop - start, _RUN)
        ]
        return _Side(order, colours[order] * self._colours.shape[1], columns[order], np.array(runs))

    def __call__(self, weights: NDArray) -> NDArray:
        per_column = self._rank * self._across.shape[1] * len(self._rows)
        groups = spans(weights.shape[1], min(8, _MOST_COEFFICIENTS // 4 // per_column))
        return np.hstack([self._product(weights[:, group]) for group in groups])

    def _product(self, weights: NDArray) -> NDArray:
        sources, targets, m = self._sources, self._targets, weights.shape[1]
        ordered = weights[sources.order].astype(self._colours.dtype)
        shape = -(-m * self._across.shape[1] // AT_ONCE) * AT_ONCE, self._colours.shape[1]
        parts = spans(len(sources.runs), max(16, len(sources.runs) // 16))
        totals: list = [None] * len(parts)

        def add_up(part: int) -> None:
            runs = sources.runs[parts[part]]
            moments = np.empty((len(runs), *shape), ordered.dtype)
            gather(
                self._colours, sources.starts, self._across, sources.columns, ordered, runs, moments
            )
            totals[part] = self._rows[runs[:, 0]].T @ moments.reshape(len(runs), -1)

        in_parallel(add_up, range(len(parts)))
        total, out = sum(totals), np.empty((len(targets.order), m))

        def hand_out(part: slice) -> None:
            runs = targets.runs[part]
            series = (self._rows[runs[:, 0]] @ total).astype(ordered.dtype).reshape(-1, *shape)
            scatter(self._colours, targets.starts, self._across, targets.columns, series, runs, out)

        in_parallel(hand_out, spans(len(targets.runs), 32))
        return unsorted(out, targets.order)
