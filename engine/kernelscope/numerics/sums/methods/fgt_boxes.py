"""The sparse grid of the fast Gauss transform: boxes as sorted integer keys."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BITS = 20  # of a key, for each axis
MARGIN = 64  # boxes kept free at either end, so that a neighbour's key never carries


def pack(cells: NDArray) -> NDArray[np.int64]:
    """From (dimensions, count) box coordinates to keys, with the first axis lowest."""
    keys = cells[0]
    for axis in range(1, len(cells)):
        keys = keys + (cells[axis] << (BITS * axis))
    return keys


def unpack(keys: NDArray, dimensions: int) -> NDArray[np.int64]:
    return np.array([(keys >> (BITS * axis)) & (2**BITS - 1) for axis in range(dimensions)])


def _rotated(keys: NDArray, dimensions: int, turns: int) -> NDArray:
    """The keys packed again, with axis number `turns` lowest."""
    return pack(np.roll(unpack(keys, dimensions), -turns, axis=0))


def _widened(keys: NDArray, reach: int) -> NDArray:
    """All keys within `reach` of the sorted `keys` along the lowest axis, sorted."""
    window = 2 * reach + 1
    # Each key adds the part of its window that the previous key's does not cover.
    added = np.minimum(np.diff(keys, prepend=keys[0] - window), window)
    ends = np.cumsum(added)
    return np.repeat(keys + reach - ends + 1, added) + np.arange(ends[-1])


def _ranges(keys: NDArray, wanted: NDArray, reach: int) -> NDArray:
    """For each wanted key, the start and stop of the sorted `keys` within `reach` of it."""
    return np.searchsorted(keys, wanted[:, None] + (-reach, reach + 1))


class Sweep(NamedTuple):
    """One axis of the translation, from the boxes `keys` to the boxes `wanted`."""

    keys: NDArray
    wanted: NDArray
    ranges: NDArray  # of `keys`, within reach of each wanted box
    rows: NDArray  # where each result goes, so that the next sweep finds its keys sorted
    size: int  # the number of rows


def sweeps(sources: NDArray, targets: NDArray, dimensions: int, reach: int) -> list[Sweep]:
    """One sweep for each axis, from the source boxes to the target boxes.

    The Gaussian is a product over the axes, so each sweep links only boxes in line on one axis.
    """
    plan = []
    keys = sources
    targets_by_last_axis = _rotated(targets, dimensions, turns=-1)
    for axis in range(dimensions - 1):
        wanted = _widened(keys, reach)
        next_keys = _rotated(wanted, dimensions, turns=1)
        if axis == dimensions - 2:  # keep only those in line with a target
            targets_in_reach = _ranges(np.sort(targets_by_last_axis), next_keys, reach)
            useful = np.diff(targets_in_reach)[:, 0] > 0
            useful[0] = True  # never empty
            wanted = wanted[useful]
            next_keys = next_keys[useful]
        order = np.argsort(next_keys)
        plan.append(_sweep(keys, wanted, rows=np.argsort(order), reach=reach))
        keys = next_keys[order]
    plan.append(_sweep(keys, targets_by_last_axis, rows=np.arange(len(targets)), reach=reach))
    return plan


def _sweep(keys: NDArray, wanted: NDArray, rows: NDArray, reach: int) -> Sweep:
    """A sweep that skips the wanted boxes that no key reaches."""
    ranges = _ranges(keys, wanted, reach)
    reached = ranges[:, 1] > ranges[:, 0]
    return Sweep(
        keys=keys,
        wanted=wanted[reached],
        ranges=ranges[reached],
        rows=rows[reached],
        size=len(rows),
    )


def counts_around(keys: NDArray, counts: NDArray, wanted: NDArray, dimensions: int) -> NDArray:
    """For each wanted box, the total of `counts` in it and in the boxes that touch it."""
    cumulative = np.append(0, np.cumsum(counts))
    totals = np.zeros(len(wanted))
    for offsets in itertools.product((-1, 0, 1), repeat=dimensions - 1):
        line = wanted + sum(offset << (BITS * k) for k, offset in enumerate(offsets, start=1))
        starts = np.searchsorted(keys, line - 1)
        stops = np.searchsorted(keys, line + 2)
        totals += cumulative[stops] - cumulative[starts]
    return totals


def coarse_keys(keys: NDArray, dimensions: int, shift: int) -> NDArray:
    """The keys of the boxes 2^shift times as wide."""
    # The mask clears the bits that each axis shifts into the one below.
    mask = pack(np.full((dimensions, 1), 2 ** (BITS - shift) - 1))
    return (keys >> shift) & mask


def coarser(keys: NDArray, values: NDArray, dimensions: int, shift: int) -> tuple[NDArray, NDArray]:
    """The `coarse_keys`, sorted and distinct, with the total of `values` in each."""
    coarse, box = np.unique(coarse_keys(keys, dimensions, shift), return_inverse=True)
    return coarse, np.bincount(box, values)
