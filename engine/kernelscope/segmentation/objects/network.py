"""The bundled nucleus network, run by OpenCV. `fitting/` makes it."""

import functools
import threading
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area
from kernelscope.segmentation.objects.fields import FIELDS, INSIDE
from kernelscope.segmentation.objects.views import View

WEIGHTS = Path(__file__).with_name("nuclei.onnx")
WORKING_DIAMETER = 24.0  # pixels; images are zoomed so that their objects are about this wide

_lock = threading.Lock()  # a network holds its input and its layers


@functools.cache
def _network() -> cv2.dnn.Net:
    # From bytes, since OpenCV cannot open every path on Windows.
    return cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))


def fields(view: View, area: Area, zoom: float) -> NDArray[np.float32]:
    """(FIELDS, height, width) of the zoomed area, with inside as a probability."""
    planes = view.planes(area, zoom)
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
