"""The sparse grid of the fast Gauss transform: boxes as sorted integer keys."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BITS = 20  # of a key, for each axis
MARGIN = 64  # boxes kept free at either end, so that a neighbour's key never carries


def pack(cells: NDArray) -> NDArray[np.int64]:
    """From (dimensions, count) box coordinates to keys, with the first axis lowest."""
    return sum((cells[k] << (BITS * k) for k in range(1, len(cells))), cells[0])


def unpack(keys: NDArray, dimensions: int) -> NDArray[np.int64]:
    return np.array([keys >> (BITS * k) & (2**BITS - 1) for k in range(dimensions)])


def _next_axis_lowest(keys: NDArray, dimensions: int, turns: int = 1) -> NDArray:
    return pack(np.roll(unpack(keys, dimensions), -turns, axis=0))


def _widened(keys: NDArray, reach: int) -> NDArray:
    """All keys within `reach` of the sorted `keys` along the lowest axis, sorted."""
    fresh = np.minimum(np.diff(keys, prepend=keys[0] - 2 * reach - 1), 2 * reach + 1)
    ends = np.cumsum(fresh)
    return np.repeat(keys + reach - ends + 1, fresh) + np.arange(ends[-1])


def _ranges(keys: NDArray, wanted: NDArray, reach: int) -> NDArray:
    return np.searchsorted(keys, wanted[:, None] + (-reach, reach + 1))


class Sweep(NamedTuple):
    """One axis of the translation, from the boxes `keys` to the boxes `wanted`."""

    keys: NDArray
    wanted: NDArray
    ranges: NDArray  # of `keys`, within reach of each wanted box
    rows: NDArray  # where each result goes, so that the next sweep finds its keys sorted
    size: int  # the number of rows


def sweeps(sources: NDArray, targets: NDArray, dimensions: int, reach: int) -> list[Sweep]:
    """The Gaussian separates, so boxes need talk only to those in line with them."""
    plan, keys = [], sources
    for axis in range(dimensions):
        if axis < dimensions - 1:
            wanted = _widened(keys, reach)
            following = _next_axis_lowest(wanted, dimensions)
            if axis == dimensions - 2:  # keep only those in line with a target
                last = np.sort(_next_axis_lowest(targets, dimensions, -1))
                useful = np.diff(_ranges(last, following, reach))[:, 0] > 0
                useful[0] = True  # never empty
                wanted, following = wanted[useful], following[useful]
            order = np.argsort(following)
            rows, following = np.argsort(order), following[order]
        else:
            wanted, rows = _next_axis_lowest(targets, dimensions, -1), np.arange(len(targets))
            following = targets
        ranges = _ranges(keys, wanted, reach)
        reached = ranges[:, 1] > ranges[:, 0]
        plan.append(Sweep(keys, wanted[reached], ranges[reached], rows[reached], len(rows)))
        keys = following
    return plan


def counts_around(keys: NDArray, counts: NDArray, wanted: NDArray, dimensions: int) -> NDArray:
    """For each wanted box, the total of `counts` in it and in the boxes that touch it."""
    running, totals = np.append(0, np.cumsum(counts)), np.zeros(len(wanted))
    for offsets in itertools.product((-1, 0, 1), repeat=dimensions - 1):
        line = wanted + sum(offset << (BITS * k) for k, offset in enumerate(offsets, start=1))
        totals += (
            running[np.searchsorted(keys, line + 2)] - running[np.searchsorted(keys, line - 1)]
        )
    return totals


def coarse_keys(keys: NDArray, dimensions: int, shift: int) -> NDArray:
    """The keys of the boxes 2^shift times as wide."""
    return keys >> shift & pack(np.full((dimensions, 1), 2 ** (BITS - shift) - 1))


def coarser(keys: NDArray, values: NDArray, dimensions: int, shift: int) -> tuple[NDArray, NDArray]:
    """Those keys, sorted and distinct, with the total of `values` in each."""
    coarse, box = np.unique(coarse_keys(keys, dimensions, shift), return_inverse=True)
    return coarse, np.bincount(box, values)
