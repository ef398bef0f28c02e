"""A look from colour and texture alone. It needs no model."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.features.colour import to_colour
from kernelscope.features.looks.views import View, resized

_SIDE = 84
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_SCALES = (0.7, 1.4, 2.8, 5.6)  # of the blurs, in pixels
_RINGS = 8
_LAB_UNITS = np.array([60, 40, 40], np.float32)
_NOISE = 0.1  # of lightness: weaker texture is not told apart

WIDTH = 2 * len(_QUANTILES) * (3 + 3 * len(_SCALES)) + 4 * _RINGS


def colour_looks(views: Sequence[View]) -> NDArray[np.float32]:
    return np.array([colour_look(view) for view in views], np.float32).reshape(-1, WIDTH)


def colour_look(view: View) -> NDArray[np.float64]:
    lab = to_colour(resized(view.rgb, _SIDE), is_colour=True)
    focus = resized(view.focus, _SIDE).clip(1e-6, 1).ravel()
    maps = np.stack([*(lab / _LAB_UNITS).transpose(2, 0, 1), *_textures(lab[..., 0])])
    maps = maps.reshape(len(maps), -1)
    blocks = []
    for values in maps:
        order = np.argsort(values)
        for weights in (focus[order], np.ones(len(order))):
            total = np.cumsum(weights)
            blocks.append(values[order[np.searchsorted(total, _QUANTILES * total[-1])]])
    y, x = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
    ring = np.minimum(np.hypot(y, x) * 2 * _RINGS / _SIDE, _RINGS - 1).astype(int).ravel()
    blocks += [np.bincount(ring, values) / np.bincount(ring) for values in maps[:4]]
    return np.concatenate(blocks) / 3


def _textures(lightness: NDArray) -> list[NDArray]:
    maps = []
    for scale in _SCALES:
        blurred = cv2.GaussianBlur(np.ascontiguousarray(lightness), (0, 0), scale)
        dx, dy, dxx, dyy, dxy = (
            cv2.Sobel(blurred, cv2.CV_32F, *order) * (scale ** sum(order) / 4)
            for order in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        for response in (np.hypot(dx, dy), dxx + dyy, np.hypot(dxx - dyy, 2 * dxy)):
            maps.append(np.arcsinh(response / _NOISE) / 6)
    return maps
