"""The loops of the separable product, with lanes running over the colour factor's rank.

Six running sums at a time fill AVX2's registers. A run is (row, first pixel, end).
`starts` gives each pixel's offset in the flat `colour_factor`, and `columns` its row in
`column_factor`.
"""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.numerics.sums.lanes import filled, item, lane_count, load, prefetch, store

AT_ONCE = 6  # running sums; the loops are unrolled for this number
_PIXELS_AHEAD = 3  # whose colour_factor are prefetched


@compiled
def gather(
    colour_factor: NDArray,
    starts: NDArray,
    column_factor: NDArray,
    columns: NDArray,
    weights: NDArray,
    runs: NDArray,
    moments: NDArray,
) -> None:
    """moments[run, (weight column, x), :] = Σ weight · column_factor[column, x] · colour row."""
    terms = moments.shape[1]
    rank = colour_factor.shape[1]
    column_rank = column_factor.shape[1]
    for run in range(len(runs)):
        first = runs[run, 1]
        count = runs[run, 2] - first
        weighted = np.zeros((count, terms), colour_factor.dtype)
        for i in range(count):
            for lane in range(0, rank, lane_count(colour_factor)):
                prefetch(colour_factor, item(starts, first + i) + lane)
            for c in range(weights.shape[1]):
                weight = item(weights, (first + i) * weights.shape[1] + c)
                column = columns[first + i]
                for x in range(column_rank):
                    weighted[i, c * column_rank + x] = weight * item(
                        column_factor, column * column_rank + x
                    )
        for lane in range(0, rank, lane_count(colour_factor)):
            for term in range(0, terms, AT_ONCE):
                s0 = s1 = s2 = s3 = s4 = s5 = filled(colour_factor, 0)
                for i in range(count):
                    row = load(colour_factor, item(starts, first + i) + lane)
                    at = i * terms + term
                    s0 += row * item(weighted, at)
                    s1 += row * item(weighted, at + 1)
                    s2 += row * item(weighted, at + 2)
                    s3 += row * item(weighted, at + 3)
                    s4 += row * item(weighted, at + 4)
                    s5 += row * item(weighted, at + 5)
                at = (run * terms + term) * rank + lane
                store(moments, at, s0)
                store(moments, at + rank, s1)
                store(moments, at + 2 * rank, s2)
                store(moments, at + 3 * rank, s3)
                store(moments, at + 4 * rank, s4)
                store(moments, at + 5 * rank, s5)


@compiled
def scatter(
    colour_factor: NDArray,
    starts: NDArray,
    column_factor: NDArray,
    columns: NDArray,
    series: NDArray,
    runs: NDArray,
    out: NDArray,
) -> None:
    """out[pixel, c] = Σ column_factor[column, x] · series[run, (c, x), :] · colour row."""
    terms = series.shape[1]
    rank = colour_factor.shape[1]
    column_rank = column_factor.shape[1]
    lanes = lane_count(colour_factor)
    m = out.shape[1]
    dots = np.empty((terms, lanes), colour_factor.dtype)
    for run in range(len(runs)):
        for i in range(runs[run, 1], runs[run, 2]):
            start = item(starts, i)
            column_start = item(columns, i) * column_rank
            for lane in range(0, rank, lanes):
                prefetch(
                    colour_factor, item(starts, min(i + _PIXELS_AHEAD, len(starts) - 1)) + lane
                )
            for term in range(0, terms, AT_ONCE):
                s0 = s1 = s2 = s3 = s4 = s5 = filled(colour_factor, 0)
                for lane in range(0, rank, lanes):
                    row = load(colour_factor, start + lane)
                    at = (run * terms + term) * rank + lane
                    s0 += row * load(series, at)
                    s1 += row * load(series, at + rank)
                    s2 += row * load(series, at + 2 * rank)
                    s3 += row * load(series, at + 3 * rank)
                    s4 += row * load(series, at + 4 * rank)
                    s5 += row * load(series, at + 5 * rank)
                store(dots, term * lanes, s0)
                store(dots, (term + 1) * lanes, s1)
                store(dots, (term + 2) * lanes, s2)
                store(dots, (term + 3) * lanes, s3)
                store(dots, (term + 4) * lanes, s4)
                store(dots, (term + 5) * lanes, s5)
            for c in range(m):
                total = filled(colour_factor, 0)
                for x in range(column_rank):
                    dot = load(dots, (c * column_rank + x) * lanes)
                    total += dot * item(column_factor, column_start + x)
                store(dots, c * column_rank * lanes, total)
                value = 0.0
                for lane in range(lanes):
                    value += item(dots, c * column_rank * lanes + lane)
                out[i, c] = value
