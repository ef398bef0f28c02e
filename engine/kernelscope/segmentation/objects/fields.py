"""The four values at each pixel from which objects are put together, and their true values.

They are: inside an object or not; the depth within it, as a share of its deepest; and the y and
x of a unit vector that leads to its centre. The idea is that of Cellpose (Stringer et al., 2021).
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled

INSIDE, DEPTH, DOWN, RIGHT = range(4)
FIELDS = 4
VECTORS = slice(DOWN, RIGHT + 1)

_MOST_DIFFUSION_STEPS = 400  # heat reaches this many pixels from the centre


def fields_of(labels: NDArray[np.int32]) -> NDArray[np.float32]:
    """(FIELDS, height, width) for outlined objects, whose ids are few enough to index by."""
    fields = np.zeros((FIELDS, *labels.shape), np.float32)
    fields[INSIDE] = labels > 0
    fields[DEPTH] = _depths(labels)
    fields[VECTORS] = vectors_of(labels)
    return fields


def vectors_of(labels: NDArray[np.int32]) -> NDArray[np.float32]:
    """Unit vectors up the slope of heat that spreads from each centre, and so around bends."""
    return _vectors(np.ascontiguousarray(labels, np.int32), _MOST_DIFFUSION_STEPS)


def _depths(labels: NDArray[np.int32]) -> NDArray[np.float32]:
    around = np.pad(labels, 1, mode="edge")
    is_interior = labels > 0
    for neighbour in (around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]):
        is_interior &= neighbour == labels
    to_outline = cv2.distanceTransform(is_interior.view(np.uint8), cv2.DIST_L2, 5)
    depths = np.where(labels > 0, np.minimum(to_outline, sum(labels.shape)) + 1, 0)
    deepest = np.ones(labels.max() + 1, np.float32)
    np.maximum.at(deepest, labels.ravel(), depths.ravel())
    return (depths / deepest[labels]).astype(np.float32)


@compiled
def _vectors(labels: NDArray[np.int32], most_steps: int) -> NDArray[np.float32]:
    height, width = labels.shape
    count = labels.max() + 1
    boxes = np.zeros((count, 4), np.int64)  # top, left, bottom, right
    boxes[:, :2] = max(height, width)
    sums = np.zeros((count, 3))  # pixels, y, x
    for y in range(height):
        for x in range(width):
            label = labels[y, x]
            if label:
                boxes[label, 0] = min(boxes[label, 0], y)
                boxes[label, 1] = min(boxes[label, 1], x)
                boxes[label, 2] = max(boxes[label, 2], y + 1)
                boxes[label, 3] = max(boxes[label, 3], x + 1)
                sums[label, 0] += 1
                sums[label, 1] += y
                sums[label, 2] += x

    vectors = np.zeros((2, height, width), np.float32)
    for label in range(1, count):
        if sums[label, 0] == 0:
            continue
        top, left, bottom, right = boxes[label]
        rows = bottom - top
        columns = right - left
        # A margin of one pixel stays cold. The source is the pixel nearest to the centroid.
        shares = np.zeros((rows + 2, columns + 2))
        centre_y = sums[label, 1] / sums[label, 0]
        centre_x = sums[label, 2] / sums[label, 0]
        nearest = np.inf
        source_y = source_x = 0
        for y in range(rows):
            for x in range(columns):
                if labels[top + y, left + x] == label:
                    shares[y + 1, x + 1] = 1 / 9
                    squared_distance = (top + y - centre_y) ** 2 + (left + x - centre_x) ** 2
                    if squared_distance < nearest:
                        nearest = squared_distance
                        source_y = y + 1
                        source_x = x + 1

        heat = np.zeros_like(shares)
        row_sums = np.zeros_like(shares)
        for _ in range(min(rows + columns, most_steps)):
            heat[source_y, source_x] += 1
            for y in range(1, rows + 1):
                for x in range(columns):
                    row_sums[y, x + 1] = heat[y, x] + heat[y, x + 1] + heat[y, x + 2]
            for y in range(1, rows + 1):
                for x in range(columns + 2):
                    around = row_sums[y - 1, x] + row_sums[y, x] + row_sums[y + 1, x]
                    heat[y, x] = shares[y, x] * around

        for y in range(1, rows + 1):
            for x in range(1, columns + 1):
                slope_y = heat[y + 1, x] - heat[y - 1, x]
                slope_x = heat[y, x + 1] - heat[y, x - 1]
                length = np.hypot(slope_y, slope_x)
                if shares[y, x] and length > 0:
                    vectors[0, top + y - 1, left + x - 1] = slope_y / length
                    vectors[1, top + y - 1, left + x - 1] = slope_x / length
    return vectors
