"""Strokes as plain JSON data, painted in order. The class 0 erases."""

import base64
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Stroke = Mapping[str, Any]  # "class", and either "points" and "size", or "box" and "bits"


def area_stroke(class_id: int, mask: NDArray[np.bool_]) -> Stroke:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    packed = zlib.compress(np.packbits(mask[y : y + height, x : x + width]).tobytes())
    box = [x, y, width, height]
    return {"class": class_id, "box": box, "bits": base64.b64encode(packed).decode()}


def rasterise(strokes: Iterable[Stroke], shape: tuple[int, ...]) -> NDArray[np.uint16]:
    canvas = np.zeros(shape[:2], np.uint16)
    for stroke in strokes:
        if "points" in stroke:
            points = np.floor(stroke["points"]).astype(np.int32)
            line, size = np.vstack([points[:1], points]), max(1, round(stroke["size"]) - 1)
            cv2.polylines(canvas, [line], False, stroke["class"], min(size, 30_000))
            continue
        x, y, width, height = stroke["box"]
        packed = zlib.decompressobj().decompress(base64.b64decode(stroke["bits"]), width * height)
        mask = np.unpackbits(np.frombuffer(packed, np.uint8), count=width * height)
        window = canvas[y : y + height, x : x + width]
        window[mask.reshape(height, width)[: len(window), : window.shape[1]] > 0] = stroke["class"]
    return canvas
