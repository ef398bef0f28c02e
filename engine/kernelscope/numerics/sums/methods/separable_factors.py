"""The low-rank factors of the separable product: of the colours, and of the grid's axes."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.cholesky import PivotedCholesky, kernel_tile
from kernelscope.numerics.sums.kernels import Gaussian, Kernel
from kernelscope.numerics.sums.lanes import VECTOR_BYTES
from kernelscope.numerics.sums.methods.separable_loops import PANEL_VECTORS
from kernelscope.numerics.sums.plan import aligned_empty, ceil_divide, padded

_MOST_AXIS_RANK = 400
_SAMPLED_COLOURS = 1000  # to estimate the colour factor's rank
_COVER_CELL = 0.3  # in kernel widths; one colour of each cell may become a pivot
_COVER_MARGIN = 0.6  # those are fitted to this share of the goal, so that most others meet it
_TIGHTEST_FOR_COVER = 1e-7  # its one inverse for all pivots rounds by up to about 1e-10
_BAND_ROWS = 256
_PANELS_AT_ONCE = 3  # in one matrix product


class AxisFactor(NamedTuple):
    """A factor along its principal axes, so that it can be cut off at any rank."""

    factor: NDArray
    errors: NDArray  # errors[r] bounds the error of every entry at rank r

    def rank_for(self, goal: float) -> int:
        return int(np.clip((self.errors > goal).sum(), 1, self.factor.shape[1]))


class ColourFactor(NamedTuple):
    """A factor whose columns are stored in panels, the weightiest first."""

    rank: int
    panels: list[NDArray]  # each is (colours, width)
    shares: NDArray  # (panels, colours): the squared length of each panel's rows

    @property
    def remaining(self) -> NDArray:
        """The diagonal of what the factor leaves out."""
        return np.asarray(1 - self.shares.sum(0))


def distinct(rows: NDArray) -> tuple[NDArray, NDArray]:
    """The distinct rows, and each row's index among them."""
    if not rows.shape[1]:
        return np.zeros((1, 1)), np.zeros(len(rows), np.intp)
    # Sorting by one mix of the columns is far faster; a rare collision only leaves a repeat.
    order = np.argsort(rows @ np.random.default_rng(0).uniform(1, 2, rows.shape[1]))
    ordered = rows.take(order, axis=0)
    is_first = np.append(True, (ordered[1:] != ordered[:-1]).any(1))
    index = np.empty(len(rows), np.intp)
    index[order] = np.cumsum(is_first) - 1
    return ordered[is_first], index


def too_narrow() -> InputError:
    text = (
        "The separable method would need too much memory: the kernel is too narrow, or the "
        "tolerance too tight. Widen or loosen them, or use the method 'auto'."
    )
    return InputError("unsuitable-method", text)


def _factorise(points: NDArray, kernel: Kernel, goal: float, most_rank: int) -> PivotedCholesky:
    """A factor of the points' kernel matrix that has every entry within `goal`."""
    return _refined(PivotedCholesky(points, kernel), goal=goal, most_rank=most_rank)


def _refined(cholesky: PivotedCholesky, goal: float, most_rank: int) -> PivotedCholesky:
    while cholesky.remaining.max() > goal:
        if cholesky.rank > most_rank:
            raise too_narrow()
        cholesky.refine_worst(goal)
    if cholesky.remaining.min() < -goal:  # rounding errors exceed the goal
        raise too_narrow()
    return cholesky


def axis_factor(values: NDArray, kernel: Kernel, goal: float) -> AxisFactor:
    """The factor for the grid's rows or columns, more accurate than `goal` at its full rank."""
    tighter_goal = max(goal / 30, min(goal, 1e-13))
    cholesky = _factorise(values, kernel, goal=tighter_goal, most_rank=_MOST_AXIS_RANK)
    singular_vectors, singular_values, _ = np.linalg.svd(cholesky.factor(), full_matrices=False)
    factor = singular_vectors * singular_values
    # The residual diagonal after dropping the last 0, 1, 2, … columns.
    residuals = np.column_stack([cholesky.remaining, np.square(factor[:, ::-1])]).cumsum(1)
    return AxisFactor(factor, errors=residuals.max(0)[::-1])


def estimate_rank(colours: NDArray, kernel: Kernel, goal: float) -> int:
    sample = colours[:: ceil_divide(len(colours), _SAMPLED_COLOURS)]
    sample_rank = _factorise(sample, kernel, goal=goal, most_rank=len(sample)).rank
    # A sample misses rare colours, the more so the nearer it comes to full rank.
    redundant_share = max(0.02, 1 - sample_rank / len(sample))
    return min(len(colours), int(sample_rank * 1.4 / redundant_share))


def colour_factor(
    colours: NDArray, kernel: Gaussian, *, goal: float, most_rank: int, precision: type
) -> ColourFactor:
    """A factor that has every entry within `goal`."""
    if goal >= _TIGHTEST_FOR_COVER:
        return _from_cover(colours, kernel, goal=goal, most_rank=most_rank, precision=precision)
    cholesky = _factorise(colours, kernel, goal=goal, most_rank=most_rank)
    width = _panel_width(precision)
    panels = aligned_empty((ceil_divide(cholesky.rank, width), len(colours), width), precision)
    for band in spans(len(colours), _BAND_ROWS):
        columns = padded(np.vstack([block[band].T for block in cholesky.blocks]), width)
        panels[:, band] = columns.reshape(len(panels), width, -1).swapaxes(1, 2)
    shares = np.einsum("pij,pij->pi", panels, panels)
    return ColourFactor(rank=cholesky.rank, panels=list(panels), shares=shares)


def _panel_width(precision: type) -> int:
    return PANEL_VECTORS * VECTOR_BYTES // np.dtype(precision).itemsize


def _from_cover(
    colours: NDArray, kernel: Gaussian, *, goal: float, most_rank: int, precision: type
) -> ColourFactor:
    """Find the pivots among a few colours that cover the rest, which saves time and memory.

    Every colour is then checked, and those that fall short give further pivots.
    """
    cells, cell_of = distinct(np.floor(colours / (_COVER_CELL * kernel.width)))
    candidates = np.empty((len(cells), colours.shape[1]))
    candidates[cell_of] = colours
    cholesky = PivotedCholesky(candidates, kernel)
    factor = ColourFactor(rank=0, panels=[], shares=np.empty((0, len(colours))))
    while True:
        _refined(cholesky, goal=_COVER_MARGIN * goal, most_rank=most_rank)
        if cholesky.rank == factor.rank:  # the shortfall is one of rounding
            raise too_narrow()
        pivots = candidates[cholesky.pivots]
        lower = np.tril(np.hstack([block[cholesky.pivots] for block in cholesky.blocks]))
        inverse, _ = scipy.linalg.lapack.dtrtri(lower, lower=1)
        factor = _extended(factor, colours, kernel, pivots, inverse, precision)
        remaining = factor.remaining
        if remaining.min() < -goal:
            raise too_narrow()
        if remaining.max() <= goal:
            return factor
        candidates = np.vstack([pivots, colours[remaining > goal]])
        cholesky = PivotedCholesky(candidates, kernel)
        cholesky.add_pivots(np.arange(len(pivots)), inverse)


def _extended(
    factor: ColourFactor,
    colours: NDArray,
    kernel: Gaussian,
    pivots: NDArray,
    inverse: NDArray,
    precision: type,
) -> ColourFactor:
    """With columns for its new pivots. `inverse` is the inverse Cholesky factor among all."""
    width = _panel_width(precision)
    kept = factor.rank // width  # whole panels
    new_rows = padded(inverse[kept * width :], width)
    panels = aligned_empty((len(new_rows) // width, len(colours), width), precision)
    shares = np.empty(panels.shape[:2])

    def extend(band: slice) -> None:
        tile = kernel_tile(colours[band], pivots, kernel)
        for group in spans(len(panels), _PANELS_AT_ONCE):
            earlier = slice((kept + group.stop) * width)  # the inverse is triangular
            values = (
                tile[:, earlier] @ new_rows[group.start * width : group.stop * width, earlier].T
            )
            by_panel = values.reshape(len(tile), -1, width).swapaxes(0, 1)
            shares[group, band] = np.einsum("pij,pij->pi", by_panel, by_panel)
            panels[group, band] = by_panel

    in_parallel(extend, spans(len(colours), _BAND_ROWS))
    return ColourFactor(
        rank=len(pivots),
        panels=[*factor.panels[:kept], *panels],
        shares=np.vstack([factor.shares[:kept], shares]),
    )


def column_ranks(colours: ColourFactor, columns: AxisFactor, goal: float) -> list[int]:
    """For each panel a rank of the column factor, as low as keeps every entry within `goal`.

    What is left out is positive semidefinite, so its diagonal bounds it. A panel adds its share
    of the column factor's error to that diagonal, so light panels need few columns.
    """
    ranks = np.full(len(colours.shares), columns.factor.shape[1])
    diagonal = colours.remaining + columns.errors[-1]
    added_by_dropping = -np.diff(columns.errors)  # each column
    heaviest = colours.shares.max(1)
    open_panels = set(np.flatnonzero(ranks > 1).tolist())
    while open_panels:
        panel = min(open_panels, key=lambda p: heaviest[p] * added_by_dropping[ranks[p] - 1])
        raised = diagonal + colours.shares[panel] * added_by_dropping[ranks[panel] - 1]
        fits = raised.max() <= goal
        if fits:
            diagonal = raised
            ranks[panel] -= 1
        if not fits or ranks[panel] == 1:
            open_panels.remove(panel)
    return list(ranks.tolist())
