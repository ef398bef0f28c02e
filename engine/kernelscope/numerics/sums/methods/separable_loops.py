"""The loops of the separable product, over one panel of the colour factor.

A panel's row is three vectors of lanes, so that six running sums fill AVX2's registers. A run is
(row, first pixel, end). `colours` gives each pixel's row in `panel`, and `columns` its row in
`column_factor`. A term is a pair of a column of weights and a column of `column_factor`.
"""

from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.numerics.sums.lanes import (
    filled,
    item,
    lane_count,
    lane_sum,
    load,
    prefetch,
    store,
)

PANEL_VECTORS = 3  # the loops are unrolled for this number
_PIXELS_AHEAD = 12  # whose row of the panel is prefetched


@compiled
def gather(
    panel: NDArray,
    colours: NDArray,
    column_factor: NDArray,
    columns: NDArray,
    weights: NDArray,
    runs: NDArray,
    moments: NDArray,
) -> None:
    """moments[run, (c, x), :] = Σ weights[pixel, c] · column_factor[column, x] · panel row."""
    terms = moments.shape[1]
    column_rank = column_factor.shape[1]
    weight_count = weights.shape[1]
    lanes = lane_count(panel)
    width = PANEL_VECTORS * lanes
    last = len(colours) - 1
    for run in range(len(runs)):
        first = runs[run, 1]
        end = runs[run, 2]
        for term_a in range(0, terms, 2):
            term_b = min(term_a + 1, terms - 1)  # an odd last term is summed twice
            c_a, x_a = divmod(term_a, column_rank)
            c_b, x_b = divmod(term_b, column_rank)
            a0 = a1 = a2 = b0 = b1 = b2 = filled(panel, 0)
            for i in range(first, end):
                if term_a < 2 * PANEL_VECTORS:  # each pass fetches a vector for the next run
                    ahead = item(colours, min(i + end - first, last)) * width
                    prefetch(panel, ahead + term_a // 2 * lanes)
                column = item(columns, i) * column_rank
                a = item(weights, i * weight_count + c_a) * item(column_factor, column + x_a)
                b = item(weights, i * weight_count + c_b) * item(column_factor, column + x_b)
                start = item(colours, i) * width
                row = load(panel, start)
                a0 += row * a
                b0 += row * b
                row = load(panel, start + lanes)
                a1 += row * a
                b1 += row * b
                row = load(panel, start + 2 * lanes)
                a2 += row * a
                b2 += row * b
            at = (run * terms + term_a) * width
            store(moments, at, a0)
            store(moments, at + lanes, a1)
            store(moments, at + 2 * lanes, a2)
            at = (run * terms + term_b) * width
            store(moments, at, b0)
            store(moments, at + lanes, b1)
            store(moments, at + 2 * lanes, b2)


@compiled
def scatter(
    panel: NDArray,
    colours: NDArray,
    column_factor: NDArray,
    columns: NDArray,
    series: NDArray,
    runs: NDArray,
    out: NDArray,
) -> None:
    """out[c, pixel] += Σ column_factor[column, x] · series[run, (c, x), :] · panel row.

    Two pixels go at a time, which halves the loads of `series`.
    """
    terms = series.shape[1]
    column_rank = column_factor.shape[1]
    lanes = lane_count(panel)
    width = PANEL_VECTORS * lanes
    last = len(colours) - 1
    for run in range(len(runs)):
        end = runs[run, 2]
        for i in range(runs[run, 1], end, 2):
            j = min(i + 1, end - 1)
            for pixel in (i, j):
                ahead = item(colours, min(pixel + _PIXELS_AHEAD, last)) * width
                for vector in range(PANEL_VECTORS):
                    prefetch(panel, ahead + vector * lanes)
            column_i = item(columns, i) * column_rank
            column_j = item(columns, j) * column_rank
            start_i = item(colours, i) * width
            start_j = item(colours, j) * width
            at = run * terms * width
            for c in range(len(out)):
                i0 = i1 = i2 = j0 = j1 = j2 = filled(panel, 0)
                for x in range(column_rank):
                    factor_i = item(column_factor, column_i + x)
                    factor_j = item(column_factor, column_j + x)
                    term = load(series, at)
                    i0 += term * factor_i
                    j0 += term * factor_j
                    term = load(series, at + lanes)
                    i1 += term * factor_i
                    j1 += term * factor_j
                    term = load(series, at + 2 * lanes)
                    i2 += term * factor_i
                    j2 += term * factor_j
                    at += width
                i0 *= load(panel, start_i)
                i0 += i1 * load(panel, start_i + lanes)
                i0 += i2 * load(panel, start_i + 2 * lanes)
                out[c, i] += lane_sum(i0)
                if j > i:
                    j0 *= load(panel, start_j)
                    j0 += j1 * load(panel, start_j + lanes)
                    j0 += j2 * load(panel, start_j + 2 * lanes)
                    out[c, j] += lane_sum(j0)
