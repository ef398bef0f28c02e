"""Upright RootSIFT over windows about as large as the object.

At SIFT's own size, a descriptor sees a corner that could belong to anything; this wide, it also
sees where on the object it lies.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

_MOST_KEYPOINTS = 20_000
_TILE_STEPS = 120  # of the fillers' grid
_LARGEST_TILE = 768  # pixels; OpenCV's pyramid takes 230 bytes for each
_SMALLEST_SIDE = 8  # of an image, or of an octave, that SIFT can work on
_FINEST_FILLER_STEP = 4.0  # pixels
_USUAL_KEYPOINT = 2.8  # the median size that OpenCV reports on photos
# OpenCV's pyramid has three layers to an octave, and starts at keypoints of this size.
_LAYERS = 3
_BASE_KEYPOINT = 3.2
_WINDOW_PER_KEYPOINT = 6  # a descriptor's window is this many keypoint sizes wide
_SIZE_EXPONENT = 0.3  # how far a keypoint's own size still scales its window
_REPEAT_WIDENING = 1.4

# A descriptor is 4 × 4 cells of 8 directions. A mirror reverses the columns and the directions.
_BINS = np.arange(4 * 4 * 8).reshape(4, 4, 8)
_MIRRORED_BINS = _BINS[:, ::-1, (4 - np.arange(8)) % 8].ravel()

_Detection = tuple[float, float, float]  # x, y, size


def sift_points(
    rgb: NDArray[np.uint8], object_size: float, windows: Sequence[float] = (1.0,)
) -> tuple[NDArray, NDArray, NDArray]:
    """Places (x, y), descriptors of unit length, and which of those are mirrored.

    A descriptor joins one histogram for each of the `windows`, which are in object sizes.
    """
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    sift = cv2.SIFT.create(_MOST_KEYPOINTS)
    detections: list[_Detection] = []
    if min(grey.shape) >= _SMALLEST_SIDE:
        detections = sorted((each.pt[0], each.pt[1], each.size) for each in sift.detect(grey))
    if not detections:
        return (
            np.empty((0, 2)),
            np.empty((0, len(windows) * _BINS.size), np.float32),
            np.empty(0, bool),
        )

    keypoint_size = object_size / _WINDOW_PER_KEYPOINT
    detections += _fillers(detections, grey.shape, step=keypoint_size)
    keypoints = [
        keypoint
        for window in windows
        for keypoint in _upright_keypoints(detections, grey.shape, keypoint_size * window)
    ]
    described, histograms = sift.compute(grey, keypoints)
    roots = np.sqrt(histograms / (len(windows) * np.maximum(histograms.sum(1, keepdims=True), 1)))
    descriptors = np.hstack(np.split(roots, len(windows)))
    # Neighbouring windows are much alike, so mirroring half of them adds variety at no cost.
    mirrored = np.arange(len(descriptors)) % 2 == 1
    descriptors[mirrored] = mirror(descriptors[mirrored])
    places = np.array([keypoint.pt for keypoint in described[: len(detections)]]) + 0.5
    textured = descriptors.any(1)
    return places[textured], descriptors[textured], mirrored[textured]


def mirror(descriptors: NDArray) -> NDArray:
    """What the same windows would give in the mirror image."""
    starts = np.arange(0, descriptors.shape[1], _BINS.size)
    return descriptors[:, np.add.outer(starts, _MIRRORED_BINS).ravel()]


def tile_side(object_size: float) -> int:
    """The core of a tile in which `_MOST_KEYPOINTS` does not thin out the points."""
    step = max(object_size / _WINDOW_PER_KEYPOINT, _FINEST_FILLER_STEP)
    return int(min(_TILE_STEPS * step, _LARGEST_TILE))


def _fillers(detections: list[_Detection], shape: tuple[int, ...], step: float) -> list[_Detection]:
    """Keypoints in the empty cells of a grid, since smooth objects have few of their own."""
    step = max(step, _FINEST_FILLER_STEP, math.sqrt(math.prod(shape) / _MOST_KEYPOINTS))
    size = shape[::-1]
    cells = np.maximum(np.rint(np.divide(size, step)), 1).astype(int)
    cell_size = size / cells
    columns, rows = np.minimum(np.array(detections)[:, :2] / cell_size, cells - 1).astype(int).T
    empty = np.ones(cells, bool)
    empty[columns, rows] = False
    centres = (np.argwhere(empty) + 0.5) * cell_size - 0.5
    return [(x, y, _USUAL_KEYPOINT) for x, y in centres.tolist()]


def _upright_keypoints(
    detections: list[_Detection], shape: tuple[int, ...], usual_size: float
) -> list[cv2.KeyPoint]:
    """The detections, enlarged to about `usual_size` and all with an angle of zero."""
    top_octave = max(0, int(math.log2(min(shape) / _SMALLEST_SIDE)))
    top_level = _LAYERS * top_octave + _LAYERS - 1
    keypoints = []
    repeats = 0
    for index, (x, y, own_size) in enumerate(detections):
        # OpenCV reports a place once for each of its directions. Upright, the repeats would be
        # identical, so each gets a wider window.
        is_repeat = index > 0 and detections[index - 1] == (x, y, own_size)
        repeats = repeats + 1 if is_repeat else 0
        size = usual_size * (own_size / _USUAL_KEYPOINT) ** _SIZE_EXPONENT
        size *= _REPEAT_WIDENING**repeats
        level = round(_LAYERS * math.log2(size / _BASE_KEYPOINT))
        octave, layer = divmod(min(max(0, level), top_level), _LAYERS)
        keypoints.append(cv2.KeyPoint(x, y, size, angle=0, response=0, octave=layer << 8 | octave))
    return keypoints
