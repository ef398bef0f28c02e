"""One photo laid over another through a generated alpha, so that the true matte is known."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

_FINER = 3  # hairs are drawn this many times larger, then averaged down


class Composite(NamedTuple):
    rgb: NDArray[np.uint8]
    alpha: NDArray[np.float32]
    foreground: NDArray


def _outline(size: tuple[int, int], random: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Points around a lobed shape, and the angle of each from its centre."""
    angles = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    lobes = np.zeros_like(angles)
    for count in range(2, 8):
        height = random.uniform(0, 0.2 / count)
        lobes += height * np.cos(count * angles + random.uniform(0, 2 * np.pi))
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.array(size) * (0.5 + 0.3 * (1 + lobes)[:, None] * directions), angles


def _alpha(kind: str, size: tuple[int, int], softness: int, random: np.random.Generator) -> NDArray:
    points, angles = _outline(size, random)
    canvas = np.zeros((_FINER * size[1], _FINER * size[0]), np.uint8)
    cv2.fillPoly(canvas, [(_FINER * points).astype(np.int32)], 255)
    if kind == "fur":
        for root in random.integers(len(points), size=2 * sum(size)):
            headings = angles[root] + random.normal(0, 0.4) + random.normal(0, 0.15, 6).cumsum()
            stride = random.uniform(0.3, 1) * softness / 6
            steps = stride * np.column_stack([np.cos(headings), np.sin(headings)])
            hair = points[root] + np.vstack([[0, 0], steps.cumsum(0)])
            cv2.polylines(canvas, [(_FINER * hair).astype(np.int32)], False, 255, 1, cv2.LINE_AA)
    alpha = cv2.resize(canvas, size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return cv2.GaussianBlur(alpha, (0, 0), softness / 3 if kind == "blur" else 0.5)


def composite(
    front: NDArray, back: NDArray, *, kind: str, size: tuple[int, int], softness: int, seed: int
) -> Composite:
    """`kind` is "blur" or "fur", which reaches `softness` pixels from the shape's outline."""
    random = np.random.default_rng(seed)
    alpha = _alpha(kind, size, softness, random)
    front = cv2.resize(front, size, interpolation=cv2.INTER_CUBIC)
    back = cv2.resize(back, size, interpolation=cv2.INTER_CUBIC)
    mixed = back + alpha[..., None] * (front.astype(np.float32) - back)
    mixed += random.standard_normal(mixed.shape, np.float32)  # a camera's noise, of one level
    return Composite(mixed.round().clip(0, 255).astype(np.uint8), alpha, foreground=front)
