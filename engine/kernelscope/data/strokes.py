"""Strokes, which are painted in order. The class 0 erases."""

import base64
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import digests

_WIDEST_LINE = 30_000  # OpenCV draws none wider than 32,767


@dataclass(frozen=True)
class Stroke:
    class_id: int

    @cached_property
    def digest(self) -> str:
        return digests.digest(self.to_json())

    def to_json(self) -> dict[str, Any]:
        raise NotImplementedError

    def draw(self, canvas: NDArray[np.uint16]) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class LineStroke(Stroke):
    size: float  # the brush's diameter
    points: tuple[tuple[float, float], ...]  # x, y

    def to_json(self) -> dict[str, Any]:
        return {"class": self.class_id, "size": self.size, "points": self.points}

    def draw(self, canvas: NDArray[np.uint16]) -> None:
        import cv2

        points = np.floor(self.points).astype(np.int32)
        line = np.vstack([points[:1], points])  # so that a single point leaves a dot
        thickness = min(max(1, round(self.size) - 1), _WIDEST_LINE)
        cv2.polylines(canvas, [line], isClosed=False, color=self.class_id, thickness=thickness)


@dataclass(frozen=True)
class AreaStroke(Stroke):
    box: tuple[int, ...]  # x, y, width, height
    bits: str  # the mask within the box: packed, deflated, in base 64

    @classmethod
    def from_mask(cls, class_id: int, mask: NDArray[np.bool_]) -> "AreaStroke":
        import cv2

        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        packed = np.packbits(mask[y : y + height, x : x + width]).tobytes()
        bits = base64.b64encode(zlib.compress(packed)).decode()
        return cls(class_id, box=(x, y, width, height), bits=bits)

    def to_json(self) -> dict[str, Any]:
        return {"class": self.class_id, "box": self.box, "bits": self.bits}

    def draw(self, canvas: NDArray[np.uint16]) -> None:
        x, y, width, height = self.box
        packed = zlib.decompressobj().decompress(base64.b64decode(self.bits), width * height)
        mask = np.unpackbits(np.frombuffer(packed, np.uint8), count=width * height)
        window = canvas[y : y + height, x : x + width]
        inside = mask.reshape(height, width)[: window.shape[0], : window.shape[1]]
        window[inside > 0] = self.class_id


def load_stroke(item: Stroke | Mapping[str, Any]) -> Stroke:
    if isinstance(item, Stroke):
        return item
    if "points" in item:
        points = tuple((x, y) for x, y in item["points"])
        return LineStroke(item["class"], size=item["size"], points=points)
    return AreaStroke(item["class"], box=tuple(item["box"]), bits=item["bits"])


def rasterise(strokes: Iterable[Stroke], shape: tuple[int, ...]) -> NDArray[np.uint16]:
    """Each pixel's class, or 0 where none is painted."""
    canvas = np.zeros(shape[:2], np.uint16)
    for stroke in strokes:
        stroke.draw(canvas)
    return canvas
