"""Area, centre, box and mean raw values of labelled regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from kernelscope.core import progress
from kernelscope.core.native import row_bands
from kernelscope.data.image import Image
from kernelscope.numerics.label_sums import sums_by_label


@dataclass(frozen=True)
class Measurements:
    """A row for each region. The top left pixel spans (0, 0) to (1, 1)."""

    ids: NDArray[np.int64]
    areas: NDArray[np.int64]
    centres: NDArray[np.float64]  # x, y
    boxes: NDArray[np.int64]  # x0, y0, x1, y1
    means: NDArray[np.float64]  # a column for each channel


def measure(image: Image, labels: NDArray[np.integer]) -> Measurements:
    """Measure each id above 0 that occurs in `labels`."""
    count = int(labels.max()) + 1
    # For each id: its pixels, the sums of their x and y, and the sum of each channel.
    totals = np.zeros((count, 3 + image.pixels.shape[2]))
    for rows in row_bands(image.height, image.pixels[0].size):
        y, x = np.mgrid[rows, : image.width] + 0.5
        columns = np.dstack([np.ones_like(x), x, y, image.pixels[rows]])
        totals += sums_by_label(labels[rows], columns, count)
        progress.checkpoint()
    ids = np.flatnonzero(totals[1:, 0]) + 1
    means = totals[ids, 1:] / totals[ids, :1]
    from scipy.ndimage import find_objects  # slow to import, and most exports measure nothing

    windows = [window for window in find_objects(labels) if window is not None]
    boxes = [(x.start, y.start, x.stop, y.stop) for y, x in windows]
    return Measurements(
        ids=ids,
        areas=totals[ids, 0].astype(np.int64),
        centres=means[:, :2],
        boxes=np.array(boxes, int).reshape(-1, 4),
        means=means[:, 2:],
    )


def agreement(first: NDArray, second: NDArray, areas: NDArray) -> float:
    """The share of the area that two labellings of the same patches put in matching regions."""
    joint = coo_array((areas, (first, second))).tocsr()
    return float(min(joint.max(axis=0).sum(), joint.max(axis=1).sum()) / areas.sum())
