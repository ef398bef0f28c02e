"""Where objects are, and their shapes, by the definitions of scikit-image's `regionprops`."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.measurement.runs import Runs

_NO_PIXEL = 2**40  # stands for the first column of a row in which an object has no pixel
_OBJECTS_PER_PART = 5000


def centres(runs: Runs) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """x and y. The top left pixel spans (0, 0) to (1, 1)."""
    lengths = runs.stops - runs.starts
    areas = runs.areas()
    x = runs.sums(lengths * (runs.starts + runs.stops) / 2) / areas
    y = runs.sums(lengths * (runs.rows + 0.5)) / areas
    return x, y


def boxes(runs: Runs) -> NDArray[np.int64]:
    """x0, y0, x1 and y1, as (4, objects)."""
    corners = np.zeros((4, len(runs.ids)), np.int64)
    corners[:2] = max(runs.shape)
    np.minimum.at(corners[0], runs.owners, runs.starts)
    np.minimum.at(corners[1], runs.owners, runs.rows)
    np.maximum.at(corners[2], runs.owners, runs.stops)
    np.maximum.at(corners[3], runs.owners, runs.rows + 1)
    return corners


def axes(
    runs: Runs, x: NDArray, y: NDArray, pixel_width: float, pixel_height: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The major and minor axes of the ellipses that have the objects' second moments."""
    lengths = runs.stops - runs.starts
    areas = runs.areas()
    across = (runs.starts + runs.stops) / 2 - x[runs.owners]
    down = runs.rows + 0.5 - y[runs.owners]
    within_run = (lengths**2 - 1) / 12  # the variance of consecutive whole numbers
    xx = runs.sums(lengths * (across**2 + within_run)) / areas * pixel_width**2
    yy = runs.sums(lengths * down**2) / areas * pixel_height**2
    xy = runs.sums(lengths * across * down) / areas * pixel_width * pixel_height
    middle = (xx + yy) / 2
    half_gap = np.hypot((xx - yy) / 2, xy)
    return 4 * np.sqrt(middle + half_gap), 4 * np.sqrt(np.maximum(middle - half_gap, 0))


def perimeters(
    runs: Runs, labels: NDArray[np.integer], pixel_width: float, pixel_height: float
) -> NDArray[np.float64]:
    """The length of a line through the centres of each object's edge pixels."""
    height, width = runs.shape
    lengths = _step_lengths(pixel_width, pixel_height)
    totals = np.zeros(len(runs.ids))
    for band, in_band in runs.bands():
        top, bottom = max(band.start - 2, 0), min(band.stop + 2, height)
        padded = np.zeros((band.stop - band.start + 4, width + 4), labels.dtype)
        padded[top - band.start + 2 : bottom - band.start + 2, 2:-2] = labels[top:bottom]
        inner = padded[1:-1, 1:-1]
        is_edge = (inner != padded[:-2, 1:-1]) | (inner != padded[2:, 1:-1])
        is_edge |= (inner != padded[1:-1, :-2]) | (inner != padded[1:-1, 2:])
        _add_steps(inner.astype(np.int64), is_edge, *in_band, lengths, totals)
    return totals


def _step_lengths(pixel_width: float, pixel_height: float) -> NDArray[np.float64]:
    """An edge pixel's length, by how many edge pixels are beside, over or under, and diagonal.

    These are the weights of Benkrid and Crookes, which scikit-image has for square pixels only.
    """
    diagonal = np.hypot(pixel_width, pixel_height)
    lengths = np.zeros((3, 3, 5))
    lengths[0, 0, 2] = diagonal
    for beside, upright in np.ndindex(3, 3):
        count = beside + upright
        straight = (beside * pixel_width + upright * pixel_height) / max(count, 1)
        if count == 1:
            lengths[beside, upright, 1:3] = (straight + diagonal) / 2
            lengths[beside, upright, 3] = diagonal
        elif count in (2, 3):
            lengths[beside, upright, :3] = straight
    return lengths


@compiled
def _add_steps(
    labels: NDArray,
    is_edge: NDArray,
    owners: NDArray,
    rows: NDArray,
    starts: NDArray,
    stops: NDArray,
    lengths: NDArray,
    totals: NDArray,
) -> None:
    """`labels` and `is_edge` have a margin of one pixel."""
    for run in range(len(owners)):
        y = rows[run] + 1
        for x in range(starts[run] + 1, stops[run] + 1):
            if not is_edge[y, x]:
                continue
            own = labels[y, x]
            beside = upright = diagonal = 0
            for step in (-1, 1):
                beside += is_edge[y, x + step] & (labels[y, x + step] == own)
                upright += is_edge[y + step, x] & (labels[y + step, x] == own)
                diagonal += is_edge[y + step, x - 1] & (labels[y + step, x - 1] == own)
                diagonal += is_edge[y + step, x + 1] & (labels[y + step, x + 1] == own)
            totals[owners[run]] += lengths[beside, upright, diagonal]


def hulls(
    runs: Runs, tops: NDArray, bottoms: NDArray, pixel_width: float, pixel_height: float
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The number of pixels in each object's convex hull, and its greatest Feret diameter."""
    count = len(runs.ids)
    order = np.argsort(runs.owners, kind="stable")
    first_runs = np.searchsorted(runs.owners[order], np.arange(count + 1))
    rows = (runs.rows - tops[runs.owners])[order]
    starts, stops = runs.starts[order], runs.stops[order]
    heights = bottoms - tops
    areas = np.zeros(count, np.int64)
    diameters = np.zeros(count)

    def work(part: slice) -> None:
        _measure_hulls(
            first_runs[part.start : part.stop + 1],
            rows,
            starts,
            stops,
            heights[part],
            float(pixel_width),
            float(pixel_height),
            np.empty((2, heights[part].max()), np.int64),
            np.empty((2, 3 * heights[part].max(), 2), np.int64),
            areas[part],
            diameters[part],
        )

    in_parallel(work, spans(count, _OBJECTS_PER_PART))
    return areas, diameters


@compiled
def _measure_hulls(
    first_runs: NDArray,
    rows: NDArray,
    starts: NDArray,
    stops: NDArray,
    heights: NDArray,
    pixel_width: float,
    pixel_height: float,
    sides: NDArray,
    corners: NDArray,
    areas: NDArray,
    diameters: NDArray,
) -> None:
    """`sides` and `corners` are room to work in. The right side is mirrored, to be a left one."""
    left, right = sides[0], sides[1]
    left_corners, right_corners = corners[0], corners[1]
    for index in range(len(heights)):
        height = heights[index]
        for row in range(height):
            left[row] = right[row] = _NO_PIXEL
        for run in range(first_runs[index], first_runs[index + 1]):
            row = rows[run]
            if left[row] == _NO_PIXEL:
                left[row] = starts[run]
            right[row] = 1 - stops[run]
        _fill_hull(left, height, left_corners)
        _fill_hull(right, height, right_corners)
        for row in range(height):
            areas[index] += 1 - right[row] - left[row]
        # The diameter is that of the hull's pixels, which may reach a little past the hull.
        left_count = _left_hull(left, height, left_corners)
        right_count = _left_hull(right, height, right_corners)
        longest = 0.0
        for i in range(left_count):
            for j in range(right_count):
                across = (left_corners[i, 0] + right_corners[j, 0]) * pixel_width
                down = (left_corners[i, 1] - right_corners[j, 1]) * pixel_height
                longest = max(longest, across * across + down * down)
        diameters[index] = np.sqrt(longest) / 2


@compiled
def _left_hull(columns: NDArray, height: int, corners: NDArray) -> int:
    """Find the hull's left side from each row's first column, and count its corners.

    The hull is around the middles of the pixels' sides. Corners are (x, y) in half pixels from
    the centre of pixel (0, 0), so that all arithmetic is exact.
    """
    count = 0
    for row in range(height):
        if columns[row] == _NO_PIXEL:
            continue
        for step in range(-1, 2):
            x = 2 * columns[row] - (step == 0)
            y = 2 * row + step
            if count > 0 and corners[count - 1, 1] == y:  # shared with the row above
                if corners[count - 1, 0] <= x:
                    continue
                count -= 1
            while count > 1:
                x0, y0 = corners[count - 2, 0], corners[count - 2, 1]
                x1, y1 = corners[count - 1, 0], corners[count - 1, 1]
                if (x1 - x0) * (y - y0) < (x - x0) * (y1 - y0):
                    break
                count -= 1
            corners[count, 0] = x
            corners[count, 1] = y
            count += 1
    return count


@compiled
def _fill_hull(columns: NDArray, height: int, corners: NDArray) -> None:
    """Move each row's first column to that of the first pixel whose centre is in the hull."""
    _left_hull(columns, height, corners)
    corner = 0
    for row in range(height):
        while corners[corner + 1, 1] < 2 * row:
            corner += 1
        x0, y0 = corners[corner, 0], corners[corner, 1]
        x1, y1 = corners[corner + 1, 0], corners[corner + 1, 1]
        crossing = x0 * (y1 - y0) + (x1 - x0) * (2 * row - y0)
        columns[row] = -(-crossing // (2 * (y1 - y0)))  # rounded up
