"""The bundled network for nuclei in volumes, run by OpenCV. `fitting/` makes it."""

import functools
import threading
from pathlib import Path

import cv2
import numpy as np
from scipy import special

from kernelscope.core import progress
from kernelscope.segmentation.objects.volumes.fields import FIELDS, INSIDE, VECTORS, Grid

WEIGHTS = Path(__file__).with_name("nuclei.onnx")

# The axes to mirror for each look. In the first two, and in all four, each is mirrored in half.
_MIRRORS = ((), (0, 1, 2), (1,), (0, 2))

_lock = threading.Lock()  # a network holds its input and its layers


@functools.cache
def _network() -> cv2.dnn.Net:
    # From bytes, since OpenCV cannot open every path on Windows.
    return cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))


def fields(values: Grid, looks: int = 2) -> Grid:
    """(FIELDS, depth, height, width), as the mean over mirrored looks. Inside is a probability."""
    total = np.zeros((FIELDS, *values.shape), np.float32)
    for axes in _MIRRORS[:looks]:
        progress.checkpoint()
        seen = _forward(np.ascontiguousarray(np.flip(values, axes)))
        for axis in axes:
            seen[VECTORS][axis] *= -1
        total += np.flip(seen, tuple(axis + 1 for axis in axes))
    total /= looks
    total[INSIDE] = special.expit(total[INSIDE])
    return total


def _forward(values: Grid) -> Grid:
    with _lock:
        network = _network()
        network.setInput(values[None, None])
        blocks = network.forward("fields")[0].copy()
    # Each place at half the size holds the fields of its 2 × 2 × 2 voxels.
    blocks = blocks.reshape(FIELDS, 2, 2, 2, *blocks.shape[1:])
    return blocks.transpose(0, 4, 1, 5, 2, 6, 3).reshape(FIELDS, *values.shape)
