"""From predicted fields to objects, each with a doubt."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure, segmentation
from skimage.morphology import local_maxima, reconstruction

from kernelscope.core.native import compiled
from kernelscope.segmentation.objects.fields import DEPTH, INSIDE, VECTORS, vectors_of
from kernelscope.segmentation.objects.views import resized, resized_labels

SPLITTERS = ("vectors", "depth")

_MOST_STEPS = 200
_STEPS_BETWEEN_CHECKS = 4
_SETTLED = 0.05  # pixels; a point that moves less between checks has arrived
_LEAST_ARRIVALS = 5  # within 3 × 3 pixels, for those to be part of a centre
_LEAST_PIXELS = 12


class Assembly(NamedTuple):
    """How objects are put together. A taught model's examples choose these."""

    splitter: str = "vectors"  # or "depth", a watershed that suits long and bent objects
    threshold: float = 0.5  # of inside
    most_doubt: float = 0.4  # an object with more is dropped
    least_area: float = _LEAST_PIXELS  # and so is one with fewer zoomed pixels
    least_dip: float = 0.15  # in the depth, between two objects, for the watershed


class Objects(NamedTuple):
    labels: NDArray[np.int32]
    doubts: NDArray[np.float32]  # for each id, from 0
    areas: NDArray[np.intp]  # likewise

    def without(self, dropped: NDArray[np.bool_]) -> "Objects":
        """The others are numbered from 1 again."""
        kept = ~dropped
        kept[0] = True
        ids = np.where(kept, kept.cumsum() - 1, 0).astype(np.int32)
        return Objects(ids.take(self.labels), self.doubts[kept], self.areas[kept])

    def passing(self, assembly: Assembly) -> NDArray[np.bool_]:
        return (self.doubts <= assembly.most_doubt) & (self.areas >= assembly.least_area)


def candidates(fields: NDArray[np.float32], assembly: Assembly) -> Objects:
    """All objects, however doubtful."""
    inside = fields[INSIDE] > assembly.threshold
    if assembly.splitter == "vectors":
        labels = _by_vectors(fields[VECTORS], inside)
    else:
        labels = _by_depth(fields[DEPTH], inside, assembly.least_dip)
    labels = _whole(labels)
    areas = np.bincount(labels.ravel())
    if assembly.splitter == "vectors":
        # How far the predicted vectors are from those that the object's own shape would give.
        errors = np.square(vectors_of(labels) - fields[VECTORS]).sum(0)
    else:
        errors = 1 - fields[INSIDE]
    doubts = np.bincount(labels.ravel(), errors.ravel()) / np.maximum(areas, 1)
    doubts[0] = 0
    edges = (labels[0], labels[-1], labels[:, 0], labels[:, -1])
    edges_reached = sum(np.bincount(edge, minlength=len(areas)) > 0 for edge in edges)
    # What shows of a cut-off object says less about where its centre is.
    doubts = np.where(edges_reached, doubts / 2, doubts)
    found = Objects(labels, np.minimum(doubts, 1).astype(np.float32), areas)
    # What reaches three of the four edges is uneven light, not an object.
    return found.without((areas < _LEAST_PIXELS) | (edges_reached >= 3))


def _by_vectors(vectors: NDArray[np.float32], inside: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Pixels that the vectors lead to one place are one object."""
    ends = _follow(vectors, inside)
    arrivals = np.bincount(ends, minlength=inside.size).reshape(inside.shape).astype(np.float32)
    nearby = cv2.boxFilter(arrivals, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    _, centres = cv2.connectedComponents((nearby >= _LEAST_ARRIVALS).view(np.uint8), connectivity=4)
    labels = np.zeros(inside.shape, np.int32)
    labels[inside] = centres.ravel()[ends]
    return labels


@compiled
def _follow(vectors: NDArray[np.float32], inside: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each pixel inside, row after row, the flat index of the pixel where it ends."""
    height, width = inside.shape
    ends = np.empty(inside.sum(), np.intp)
    count = 0
    for row in range(height):
        for column in range(width):
            if not inside[row, column]:
                continue
            y = checked_y = float(row)
            x = checked_x = float(column)
            for step in range(1, _MOST_STEPS + 1):
                top = min(int(y), height - 2)
                left = min(int(x), width - 2)
                below = y - top
                beside = x - left
                step_y = step_x = 0.0
                for corner in range(4):
                    weight = below if corner // 2 else 1 - below
                    weight *= beside if corner % 2 else 1 - beside
                    step_y += weight * vectors[0, top + corner // 2, left + corner % 2]
                    step_x += weight * vectors[1, top + corner // 2, left + corner % 2]
                if not np.isfinite(step_y + step_x):  # NaN would pass the limits, as an index
                    break
                y = min(max(y + step_y, 0.0), height - 1.0)
                x = min(max(x + step_x, 0.0), width - 1.0)
                if step % _STEPS_BETWEEN_CHECKS == 0:
                    if abs(y - checked_y) + abs(x - checked_x) < _SETTLED:
                        break
                    checked_y = y
                    checked_x = x
            ends[count] = round(y) * width + round(x)
            count += 1
    return ends


def _by_depth(
    depths: NDArray[np.float32], inside: NDArray[np.bool_], least_dip: float
) -> NDArray[np.int32]:
    smooth = cv2.GaussianBlur(depths, (0, 0), 1.0) * inside
    levelled_peaks = reconstruction(smooth - least_dip, smooth)
    markers = measure.label(local_maxima(levelled_peaks) & inside)
    return segmentation.watershed(-smooth, markers, mask=inside).astype(np.int32)


def _whole(labels: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each object as its largest piece, without holes."""
    pieces = measure.label(labels, connectivity=1).astype(np.int32)
    areas = np.bincount(pieces.ravel())
    owners = np.zeros(len(areas), np.int32)
    owners[pieces] = labels
    largest = np.zeros(labels.max() + 1, np.intp)
    np.maximum.at(largest, owners, areas)
    owners[areas < largest[owners]] = 0
    labels = owners.take(pieces)

    # A hole is a patch of background that lies within one object's box, and touches no other.
    count, gaps, boxes, _ = cv2.connectedComponentsWithStats(
        (labels == 0).view(np.uint8), connectivity=4
    )
    height, width = labels.shape
    for gap, (x, y, columns, rows, _) in zip(range(1, count), boxes[1:].tolist(), strict=True):
        if x > 0 and y > 0 and x + columns < width and y + rows < height:
            window = (slice(y - 1, y + rows + 1), slice(x - 1, x + columns + 1))
            hole = gaps[window] == gap
            around = labels[window][ndimage.binary_dilation(hole) & ~hole]
            if around.min() == around.max():
                labels[window][hole] = around[0]
    return labels


def at_size(
    labels: NDArray[np.int32], inside: NDArray[np.float32], threshold: float, shape: tuple[int, ...]
) -> NDArray[np.int32]:
    """Zoomed back, with outlines that follow the interpolated probability and so are smooth."""
    if labels.shape == shape:
        return labels
    is_object = labels > 0
    neighbours = cv2.dilate(labels.astype(np.float32), np.ones((3, 3), np.uint8))
    widened = np.where(is_object, labels, neighbours.astype(np.int32))
    # Filled holes count as inside, and dropped objects as outside.
    agrees = is_object == (inside > threshold)
    probability = np.where(agrees, inside, is_object).astype(np.float32)
    return resized_labels(widened, shape) * (resized(probability, shape) > threshold)


def typical_diameter(areas: NDArray, weights: NDArray | None = None) -> float:
    """Of a disc with the median area. Larger objects count more, so that debris counts little."""
    diameters = 2 * np.sqrt(areas / np.pi)
    weights = diameters if weights is None else weights * diameters
    return float(np.quantile(diameters, 0.5, weights=weights, method="inverted_cdf"))
