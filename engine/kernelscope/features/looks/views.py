"""The small square picture that stands for a whole image, or for a part of one."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area

# Sides in pixels, all whole numbers of DINOv2's patches. Time grows with their square.
PICTURE_SIDE = 168
PART_SIDE = 84

_CONTEXT = 0.15  # on each side of a part, as a share of its length
_LEAST_CONTEXT = 2  # pixels
_SURROUNDINGS_CONTRAST = 0.5  # what is left of it outside a part's outline
_CENTRE_WIDTH = 0.2  # the deviation of a picture's focus, as a share of its side
_AVERAGE_BELOW_ZOOM = 0.8  # cubic interpolation would alias a picture that shrinks more


class View(NamedTuple):
    """All that a description is computed from."""

    rgb: NDArray[np.uint8]  # (side, side, 3)
    focus: NDArray[np.float32]  # (side, side), from 0 to 1: where the subject is


def picture_view(rgb: NDArray[np.uint8]) -> View:
    """All of the picture, squeezed to a square. Its subject is taken to be near the centre."""
    offsets = (np.arange(PICTURE_SIDE) + 0.5) / PICTURE_SIDE - 0.5
    bell = np.exp(-0.5 * (offsets / _CENTRE_WIDTH) ** 2).astype(np.float32)
    return View(resized(rgb, PICTURE_SIDE), focus=np.outer(bell, bell))


def surroundings(area: Area, shape: tuple[int, ...]) -> Area:
    """The pixels that a part's view is made of: a square about it, as far as the image goes."""
    square = _square_about(area)
    return square.grown(0, shape)


def part_view(rgb: NDArray[np.uint8], area: Area, mask: NDArray[np.bool_]) -> View:
    """The part in its own proportions, with its surroundings faded so that it stands out."""
    square = _square_about(area)
    seen = surroundings(area, rgb.shape)
    focus = _placed(mask.astype(np.uint8) * np.uint8(255), area, square)
    pixels = rgb[seen.window]
    is_around = _placed(mask, area, seen) == 0
    background = np.median(pixels[is_around] if is_around.any() else pixels.reshape(-1, 3), axis=0)
    crop = _placed(pixels, seen, square, fill=background)

    focus = resized(focus, PART_SIDE) / np.float32(255)
    contrast = _SURROUNDINGS_CONTRAST + (1 - _SURROUNDINGS_CONTRAST) * focus[..., None]
    faded = background + contrast * (resized(crop, PART_SIDE) - background)
    return View(np.rint(faded).astype(np.uint8), focus)


def resized(pixels: NDArray, side: int) -> NDArray:
    """Each axis is averaged if it shrinks, and interpolated otherwise."""
    for size in ((side, pixels.shape[0]), (side, side)):
        zoom = size[0] * size[1] / (pixels.shape[0] * pixels.shape[1])
        method = cv2.INTER_AREA if zoom < _AVERAGE_BELOW_ZOOM else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, size, interpolation=method)
    return pixels


def _square_about(area: Area) -> Area:
    height, width = area.shape
    length = max(height, width)
    side = length + 2 * max(_LEAST_CONTEXT, round(_CONTEXT * length))
    x0 = area.x0 - (side - width) // 2
    y0 = area.y0 - (side - height) // 2
    return Area(x0, y0, x0 + side, y0 + side)


def _placed(pixels: NDArray, area: Area, frame: Area, fill: NDArray | int = 0) -> NDArray:
    """An array over `frame` that has the pixels at `area`, which lies within it."""
    framed = np.full((*frame.shape, *pixels.shape[2:]), fill, pixels.dtype)
    top = area.y0 - frame.y0
    left = area.x0 - frame.x0
    framed[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return framed
