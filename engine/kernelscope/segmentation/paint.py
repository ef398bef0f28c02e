"""Pictures of labels, the same on screen and in exported files."""

import colorsys
import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.segmentation.settings import DEFAULT_OPACITY

# Okabe and Ito's colour-blind-safe colours, then some of Paul Tol's.
_SAFE = "56B4E9 E69F00 009E73 CC79A7 F0E442 0072B2 D55E00 AA4499 44AA99 999933 332288 882255"


@functools.lru_cache(maxsize=4)
def palette(count: int) -> NDArray[np.uint8]:
    """RGB for the ids 0 to `count`, with 0 black. An id's colour does not depend on `count`."""
    colours = [(0, 0, 0), *(tuple(bytes.fromhex(code)) for code in _SAFE.split())]
    for i in range(len(colours), count + 1):
        # Irrational steps keep successive colours far apart.
        hue, saturation, value = i * 0.618034 % 1, i * 0.754878 % 1, i * 0.569840 % 1
        rgb = colorsys.hsv_to_rgb(hue, 0.45 + 0.5 * saturation, 0.6 + 0.4 * value)
        colours.append(tuple(round(255 * part) for part in rgb))
    return np.array(colours[: count + 1], np.uint8)


def border_mask(labels: NDArray, thickness: int = 1) -> NDArray[np.uint8]:
    """1 on pixels whose right or lower neighbour has another label."""
    mask = np.zeros(labels.shape, bool)
    mask[:, :-1] = labels[:, :-1] != labels[:, 1:]
    mask[:-1] |= labels[:-1] != labels[1:]
    if thickness == 1:
        return mask.view(np.uint8)
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((thickness, thickness), np.uint8)))


def overlay(
    rgb: NDArray[np.uint8], labels: NDArray, opacity: float = DEFAULT_OPACITY
) -> NDArray[np.uint8]:
    """The image under its regions' colours, with white borders."""
    tints = palette(int(labels.max()))[labels]
    picture = np.asarray(cv2.addWeighted(rgb, 1 - opacity, tints, opacity, 0), np.uint8)
    picture[border_mask(labels, max(1, round(labels.size**0.5 / 900))).view(bool)] = 255
    return picture
