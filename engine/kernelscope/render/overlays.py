"""Pictures of labels, the same on screen and in exported files."""

import colorsys
import functools
from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.segmentation.classes.model import SAFE_COLOURS, ClassStyle
from kernelscope.segmentation.settings import DEFAULT_OPACITY

_SIDE_PER_BORDER_PIXEL = 900  # borders thicken with the image, to stay visible when it is shrunk


def _from_hex(code: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(code[1:]))


@functools.lru_cache(maxsize=4)
def palette(count: int) -> NDArray[np.uint8]:
    """RGB for the ids 0 to `count`, with 0 black. An id's colour does not depend on `count`."""
    colours = [(0, 0, 0), *map(_from_hex, SAFE_COLOURS)]
    for i in range(len(colours), count + 1):
        # Irrational steps keep successive colours far apart.
        hue = i * 0.618034 % 1
        saturation = i * 0.754878 % 1
        value = i * 0.569840 % 1
        rgb = colorsys.hsv_to_rgb(hue, 0.45 + 0.5 * saturation, 0.6 + 0.4 * value)
        colours.append(tuple(round(255 * part) for part in rgb))
    return np.array(colours[: count + 1], np.uint8)


def class_palette(styles: Mapping[int, ClassStyle]) -> NDArray[np.uint8]:
    colours = palette(max([255, *styles])).copy()
    for class_id, style in styles.items():
        colours[class_id] = _from_hex(style.colour)
    return colours


def border_mask(labels: NDArray, thickness: int = 1) -> NDArray[np.uint8]:
    """1 on pixels whose right or lower neighbour has another label."""
    mask = np.zeros(labels.shape, bool)
    mask[:, :-1] = labels[:, :-1] != labels[:, 1:]
    mask[:-1] |= labels[:-1] != labels[1:]
    if thickness == 1:
        return mask.view(np.uint8)
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((thickness, thickness), np.uint8)))


def overlay(
    rgb: NDArray[np.uint8], labels: NDArray, colours: NDArray, opacity: float = DEFAULT_OPACITY
) -> NDArray[np.uint8]:
    """The image under its regions' colours, with white borders."""
    tints = colours[labels]
    picture = np.asarray(cv2.addWeighted(rgb, 1 - opacity, tints, opacity, 0), np.uint8)
    thickness = max(1, round(labels.size**0.5 / _SIDE_PER_BORDER_PIXEL))
    picture[border_mask(labels, thickness).view(bool)] = 255
    return picture
