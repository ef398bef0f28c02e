"""The bundled nucleus network, run by OpenCV. `fitting/` makes it."""

import functools
import threading
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area
from kernelscope.segmentation.objects.fields import FIELDS, INSIDE, VECTORS
from kernelscope.segmentation.objects.views import View, resized

WEIGHTS = Path(__file__).with_name("nuclei.onnx")
WORKING_DIAMETER = 24.0  # pixels; images are zoomed so that their objects are about this wide

_UNSURE = 0.05  # mean of p (1 − p), weighted by the probability p of being inside
_CLOSER = 1.4  # the zoom of a second look, against the first

_lock = threading.Lock()  # a network holds its input and its layers


@functools.cache
def _network() -> cv2.dnn.Net:
    # From bytes, since OpenCV cannot open every path on Windows.
    return cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))


def release() -> None:
    """Free the buffers of its layers, which take hundreds of megabytes after a large tile."""
    _network.cache_clear()


def fields(view: View, area: Area, zoom: float) -> NDArray[np.float32]:
    """(FIELDS, height, width) of the zoomed area, with inside as a probability."""
    return _forward(view.planes(area, zoom))


def careful_fields(view: View, area: Area, zoom: float) -> NDArray[np.float32]:
    """As `fields`. Where those are unsure, as in dense tissue, the mean with a second look."""
    first = fields(view, area, zoom)
    inside = first[INSIDE]
    if np.sum(inside * inside * (1 - inside)) <= _UNSURE * inside.sum():
        return first
    upside_down = view.planes(area, zoom * _CLOSER)[:, ::-1, ::-1]
    second = _forward(np.ascontiguousarray(upside_down))[:, ::-1, ::-1]
    second[VECTORS] *= -1
    first += np.stack([resized(plane, inside.shape) for plane in second])
    first /= 2
    return first


def _forward(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    with _lock:
        network = _network()
        network.setInput(planes[None])
        blocks = network.forward("fields")[0].copy()
    # Each place at half the size holds the fields of its 2 × 2 pixels.
    blocks = blocks.reshape(FIELDS, 2, 2, *blocks.shape[1:])
    values = np.empty((FIELDS, *planes.shape[1:]), np.float32)
    for row, column in np.ndindex(2, 2):
        values[:, row::2, column::2] = blocks[:, row, column]
    values[INSIDE] = 0.5 + 0.5 * np.tanh(0.5 * values[INSIDE])  # the logistic function
    return values
