"""How many objects each one touches, and how far off the nearest is."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from kernelscope.measurement.runs import Runs, spread


def touching(runs: Runs) -> NDArray[np.int64]:
    """How many other objects share a side or a corner of a pixel with each object."""
    count = len(runs.ids)
    stride = runs.shape[1] + 1  # the spare column keeps one row's end from the next one's start
    starts = runs.rows * stride + runs.starts
    stops = runs.rows * stride + runs.stops
    left = np.flatnonzero(stops[:-1] == starts[1:])
    upper, lower = spread(
        np.searchsorted(stops, starts + stride, side="left"),
        np.searchsorted(starts, stops + stride, side="right"),
    )
    first = runs.owners[np.concatenate([left, upper])]
    second = runs.owners[np.concatenate([left + 1, lower])]
    differ = first != second
    first, second = first[differ], second[differ]
    pairs = np.unique(np.concatenate([first * count + second, second * count + first]))
    return np.bincount(pairs // max(count, 1), minlength=count)


def nearest_distances(*coordinates: NDArray) -> NDArray[np.float64]:
    """From each centre to the nearest other; NaN for an object that is alone."""
    points = np.column_stack(coordinates)
    if len(points) < 2:
        return np.full(len(points), np.nan)
    distances, _ = KDTree(points).query(points, k=2)
    return distances[:, 1]
