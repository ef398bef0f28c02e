"""The bundled nucleus network, run by OpenCV. `fitting/` makes it."""

import functools
import threading
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.segmentation.objects.fields import FIELDS, INSIDE

WEIGHTS = Path(__file__).with_name("nuclei.onnx")
WORKING_DIAMETER = 20.0  # pixels; images are zoomed so that their objects are about this wide
LAYER_CHANNELS = 32

_STRIDE = 16  # of the coarsest level
_lock = threading.Lock()  # a network holds its input and its layers


class Output(NamedTuple):
    fields: NDArray[np.float32]  # (FIELDS, height, width), with inside as a probability
    layer: NDArray[np.float32]  # the last before those: (LAYER_CHANNELS, height / 2, width / 2)


@functools.cache
def _network() -> cv2.dnn.Net:
    # From bytes, since OpenCV cannot open every path on Windows.
    return cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))


def run(planes: NDArray[np.float32]) -> Output:
    """For planes from `levels.network_planes`, of any height and width."""
    height, width = planes.shape[1:]
    padded = np.pad(planes, ((0, 0), (0, -height % _STRIDE), (0, -width % _STRIDE)))
    padded[-1] = planes[-1, 0, 0]
    with _lock:
        network = _network()
        network.setInput(padded[None])
        blocks, layer = (output[0].copy() for output in network.forward(["fields", "layer"]))
    # Each place at half the size holds the fields of its 2 × 2 pixels.
    blocks = blocks.reshape(FIELDS, 2, 2, *blocks.shape[1:])
    fields = np.empty((FIELDS, *padded.shape[1:]), np.float32)
    for row, column in np.ndindex(2, 2):
        fields[:, row::2, column::2] = blocks[:, row, column]
    fields = np.ascontiguousarray(fields[:, :height, :width])
    fields[INSIDE] = 0.5 + 0.5 * np.tanh(0.5 * fields[INSIDE])  # the logistic function
    return Output(fields, layer[:, : (height + 1) // 2, : (width + 1) // 2])
