"""The small square picture that stands for a whole image, or for a part of one."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.data.objects import Area
from kernelscope.features.levels import to_rgb

# In pixels. Larger views took longer, and sorted cells and solar panels no better.
PICTURE_SIDE = 112
PART_SIDE = 84
EXPOSURES = 6  # the number of channels whose raw brightness is kept

_CONTEXT = 0.15  # on each side of a part, as a share of its length
_LEAST_CONTEXT = 2  # pixels
_SURROUNDINGS_CONTRAST = 0.5  # what is left of it outside a part's outline
_AVERAGE_BELOW_ZOOM = 0.8  # cubic interpolation would alias a picture that shrinks more
_MOST_STOPS = 20


class View(NamedTuple):
    """All that a description is computed from."""

    rgb: NDArray[np.uint8]  # (side, side, 3)
    exposures: NDArray[np.float32]  # (EXPOSURES,): what scaling to 8 bits took away, in stops
    cover: NDArray[np.uint8] | None = None  # (side, side): 255 on a part. None for a whole picture


def picture_view(image: Image) -> View:
    """All of the picture, squeezed to a square."""
    return View(resized(to_rgb(image), PICTURE_SIDE), _exposures(image))


def part_view(rgb: NDArray[np.uint8], area: Area, mask: NDArray[np.bool_]) -> View:
    """The part in its own proportions, with its surroundings faded so that it stands out."""
    if not mask.any():
        mask = np.ones(area.shape, bool)
    height, width = area.shape
    # Wide enough for the view at any angle.
    reach = math.ceil(_with_context(math.hypot(height, width)) / 2)
    seen = area.grown(reach, rgb.shape)
    if 0 in seen.shape:  # the image has shrunk since the part was found
        rgb = np.zeros((1, 1, 3), np.uint8)
        seen = Area(0, 0, 1, 1)
    to_image = _frame(area, mask)
    crop = _sampled(rgb[seen.window], seen, to_image)
    in_image = _sampled(np.full(seen.shape, 255, np.uint8), seen, to_image) / np.float32(255)
    cover = _sampled(mask.astype(np.uint8) * np.uint8(255), area, to_image)

    is_seen = in_image == in_image.max()
    is_around = is_seen & (cover == 0)
    background = np.median(crop[is_around if is_around.any() else is_seen], axis=0)
    # Beyond the image the crop is black, and `in_image` is 0.
    relief = crop - in_image[..., None] * background
    contrast = _SURROUNDINGS_CONTRAST + (1 - _SURROUNDINGS_CONTRAST) * cover / np.float32(255)
    faded = np.rint(background + contrast[..., None] * relief).clip(0, 255).astype(np.uint8)
    # A part's raw brightness is among its measurements. Its image's would only tell images apart.
    return View(faded, exposures=np.zeros(EXPOSURES, np.float32), cover=cover)


def resized(pixels: NDArray, side: int) -> NDArray:
    """Each axis is averaged if it shrinks, and interpolated otherwise."""
    for size in ((side, pixels.shape[0]), (side, side)):
        zoom = size[0] * size[1] / (pixels.shape[0] * pixels.shape[1])
        method = cv2.INTER_AREA if zoom < _AVERAGE_BELOW_ZOOM else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, size, interpolation=method)
    return pixels


def centre_weights(side: int, width: float) -> NDArray[np.float32]:
    """A Gaussian over a square, flattened, with a sum of 1. `width` is a share of the side."""
    offsets = (np.arange(side) + 0.5) / side - 0.5
    bell = np.exp(-0.5 * (offsets / width) ** 2)
    return (np.outer(bell, bell).ravel() / bell.sum() ** 2).astype(np.float32)


def cover_weights(cover: NDArray[np.uint8], side: int) -> NDArray[np.float32]:
    """A part's share of each cell of a coarser square, flattened, with a sum of 1."""
    shares = cv2.resize(cover.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    weights = shares.ravel() + np.float32(1e-6)  # a thin part may round away to nothing
    return weights / weights.sum()


def _exposures(image: Image) -> NDArray[np.float32]:
    """Without these, a dim and a bright 16-bit picture would look the same."""
    dtype = image.pixels.dtype
    full_scale = np.iinfo(dtype).max if dtype.kind in "iu" else 1.0
    brightest = np.abs(image.intensity_range).max(1) / full_scale
    stops = np.log2(brightest.clip(2.0**-_MOST_STOPS, 2.0**_MOST_STOPS))
    return np.resize(stops, EXPOSURES).astype(np.float32)


def _with_context(length: float) -> float:
    return length + 2 * max(_LEAST_CONTEXT, _CONTEXT * length)


def _frame(area: Area, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The affine map, (2, 3), from the view's x and y to the image's.

    An outlined part is turned to lie along x, or else cells would be sorted by their direction.
    A box stays upright.
    """
    angle = 0.0
    if not mask.all():
        moments = cv2.moments(mask.astype(np.uint8), binaryImage=True)
        angle = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    axes = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    outline = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 2) @ axes
    low, high = outline.min(0), outline.max(0)
    centre = axes @ (low + high) / 2 + (area.x0, area.y0)
    steps = axes * _with_context((high - low).max() + 1) / PART_SIDE
    return np.column_stack([steps, centre - steps.sum(1) * (PART_SIDE - 1) / 2])


def _sampled(pixels: NDArray[np.uint8], area: Area, to_image: NDArray) -> NDArray[np.uint8]:
    """The view of pixels that lie at `area` of the image. It is 0 beyond them."""
    to_pixels = to_image.copy()
    to_pixels[:, 2] -= (area.x0, area.y0)
    zoom = 1 / math.hypot(*to_image[:, 0])
    if zoom < _AVERAGE_BELOW_ZOOM:
        size = np.array(pixels.shape[1::-1])
        smaller = np.ceil(size * zoom).astype(int)
        pixels = np.asarray(cv2.resize(pixels, smaller.tolist(), interpolation=cv2.INTER_AREA))
        # Resizing scales about the corner of the first pixel, not about its centre.
        to_pixels[:, 2] += 0.5
        to_pixels *= (smaller / size)[:, None]
        to_pixels[:, 2] -= 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, to_pixels, (PART_SIDE, PART_SIDE), flags=flags))
