"""The loops of the separable product, with lanes running over the colour factor's rank.

Six running sums at a time fill AVX2's registers. A run is (row, first pixel, end).
"""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.numerics.sums.lanes import filled, item, lane_count, load, prefetch, store

AT_ONCE = 6


@compiled
def gather(
    colours: NDArray,
    starts: NDArray,
    across: NDArray,
    columns: NDArray,
    weights: NDArray,
    runs: NDArray,
    moments: NDArray,
) -> None:
    """moments[run, (weight column, x), :] = Σ weight · across[column, x] · colour row."""
    terms, rank, width = moments.shape[1], colours.shape[1], across.shape[1]
    for run in range(len(runs)):
        first, count = runs[run, 1], runs[run, 2] - runs[run, 1]
        spread = np.zeros((count, terms), colours.dtype)
        for i in range(count):
            for lane in range(0, rank, lane_count(colours)):
                prefetch(colours, item(starts, first + i) + lane)
            for c in range(weights.shape[1]):
                weight, place = (
                    item(weights, (first + i) * weights.shape[1] + c),
                    columns[first + i],
                )
                for x in range(width):
                    spread[i, c * width + x] = weight * item(across, place * width + x)
        for lane in range(0, rank, lane_count(colours)):
            for term in range(0, terms, AT_ONCE):
                s0 = s1 = s2 = s3 = s4 = s5 = filled(colours, 0)
                for i in range(count):
                    row, at = load(colours, item(starts, first + i) + lane), i * terms + term
                    s0 += row * item(spread, at)
                    s1 += row * item(spread, at + 1)
                    s2 += row * item(spread, at + 2)
                    s3 += row * item(spread, at + 3)
                    s4 += row * item(spread, at + 4)
                    s5 += row * item(spread, at + 5)
                at = (run * terms + term) * rank + lane
                store(moments, at, s0)
                store(moments, at + rank, s1)
                store(moments, at + 2 * rank, s2)
                store(moments, at + 3 * rank, s3)
                store(moments, at + 4 * rank, s4)
                store(moments, at + 5 * rank, s5)


@compiled
def scatter(
    colours: NDArray,
    starts: NDArray,
    across: NDArray,
    columns: NDArray,
    series: NDArray,
    runs: NDArray,
    out: NDArray,
) -> None:
    """out[pixel, c] = Σ across[column, x] · series[run, (c, x), :] · the pixel's colour row."""
    terms, rank, width = series.shape[1], colours.shape[1], across.shape[1]
    lanes, m = lane_count(colours), out.shape[1]
    dots = np.empty((terms, lanes), colours.dtype)
    for run in range(len(runs)):
        for i in range(runs[run, 1], runs[run, 2]):
            start, place = item(starts, i), item(columns, i) * width
            for lane in range(0, rank, lanes):
                prefetch(colours, item(starts, min(i + 3, len(starts) - 1)) + lane)
            for term in range(0, terms, AT_ONCE):
                s0 = s1 = s2 = s3 = s4 = s5 = filled(colours, 0)
                for lane in range(0, rank, lanes):
                    row, at = load(colours, start + lane), (run * terms + term) * rank + lane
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
                total = filled(colours, 0)
                for x in range(width):
                    total += load(dots, (c * width + x) * lanes) * item(across, place + x)
                store(dots, c * width * lanes, total)
                value = 0.0
                for lane in range(lanes):
                    value += item(dots, c * width * lanes + lane)
                out[i, c] = value
