"""How an image is exposed, so that classes painted on one image hold on a darker or brighter one.

Contrast is the height of an image's edges. Unlike the range of its values, that does not depend
on how many objects there are, or on how unevenly they are lit.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.filters import threshold_otsu

from kernelscope.data.image import Image

_MOST_VALUES = 2_000_000  # a larger image is judged by evenly spaced strips
_STRIP_ROWS = 64
_QUANTILE_SAMPLE = 100_000
_BLUR = 1.5  # a standard deviation, in pixels
_WINDOW = np.ones((9, 9), np.uint8)  # an edge's height is the range of values in this
_WIDE_WINDOW = np.ones((45, 45), np.uint8)
_LEAST_STEEPNESS = 0.4  # the height's share of the range in that; a slope of the light has less
_LEVEL_QUANTILES = (0.0005, 0.1, 0.5, 0.9, 0.9995)
_QUIET_QUANTILE = 0.1
_ROUNDING_HEIGHT = 0.3  # the least quiet height of whole numbers
_LEAST_EDGE = 4  # in quiet heights; noise stays below it
_LEAST_EDGE_PIXELS = 100
_EDGE_QUANTILE = 0.75  # followed the true contrast of outlined nuclei most closely
_BEARABLE_NOISE = 0.06  # the quiet height may be amplified up to this share of the contrast
_BURNT_OUT = 254  # of 8 bits
_DARK_FIELD = 0.25  # of the range of a colour image; a lower median is a dark background


class Exposure(NamedTuple):
    """In raw values, with an entry for each channel. Colour channels share the last two."""

    lowest: NDArray
    dark: NDArray
    middle: NDArray
    bright: NDArray
    highest: NDArray
    quiet: NDArray  # the height of edges where there is nothing to see
    contrast: NDArray  # the height of the real edges; 0 if there are none


def exposure_of(image: Image) -> Exposure:
    rows = _sampled_rows(image)
    valid = np.ones((len(rows), image.width), bool) if image.valid is None else image.valid[rows]
    # Nothing is measured near left-out pixels, or across the seam of two strips.
    whole = valid.copy()
    whole[1:][np.diff(rows) > 1] = False
    measurable = cv2.erode(whole.view(np.uint8), _WINDOW, iterations=2) > 0
    levels = []
    heights = []
    wide_heights = []
    for channel in range(image.pixels.shape[2]):
        raw = image.pixels[rows, :, channel].astype(np.float64)
        base = np.median(_thinned(raw[valid]))  # single precision would lose a small contrast
        plane = np.where(valid, raw - base, 0).astype(np.float32)
        blurred = cv2.GaussianBlur(cv2.medianBlur(plane, 3), (0, 0), _BLUR)  # no hot pixels
        values = blurred[measurable] if measurable.any() else plane[valid]
        levels.append(base + np.quantile(_thinned(values), _LEVEL_QUANTILES))
        heights.append(cv2.morphologyEx(blurred, cv2.MORPH_GRADIENT, _WINDOW)[measurable])
        wide_heights.append(cv2.morphologyEx(blurred, cv2.MORPH_GRADIENT, _WIDE_WINDOW)[measurable])
    if image.is_colour:  # one gain for all, which keeps the hues
        heights = [np.maximum.reduce(heights)]
        wide_heights = [np.maximum.reduce(wide_heights)]
    least_quiet = 0.0 if image.pixels.dtype.kind == "f" else _ROUNDING_HEIGHT
    edges = [
        _quiet_and_contrast(each, wide, least_quiet)
        for each, wide in zip(heights, wide_heights, strict=True)
    ]
    return Exposure._make(np.hstack([levels, np.broadcast_to(edges, (len(levels), 2))]).T)


def _sampled_rows(image: Image) -> NDArray:
    rows = np.arange(image.height) if image.valid is None else np.flatnonzero(image.valid.any(1))
    every = math.ceil(len(rows) * image.pixels[0].size / _MOST_VALUES)
    return rows[np.arange(len(rows)) // _STRIP_ROWS % every == 0]


def _thinned(values: NDArray) -> NDArray:
    return values[:: 1 + len(values) // _QUANTILE_SAMPLE]


def _quiet_and_contrast(
    heights: NDArray, wide_heights: NDArray, least_quiet: float
) -> tuple[float, float]:
    if not len(heights):
        return least_quiet, 0.0
    quiet = max(float(np.quantile(_thinned(heights), _QUIET_QUANTILE)), least_quiet)
    is_edge = (heights > _LEAST_EDGE * quiet) & (heights > _LEAST_STEEPNESS * wide_heights)
    if np.count_nonzero(is_edge) < _LEAST_EDGE_PIXELS:
        return quiet, 0.0
    edges = heights[heights >= max(_LEAST_EDGE * quiet, threshold_otsu(heights))]
    return quiet, float(np.quantile(edges, _EDGE_QUANTILE))


def matched_range(intensity_range: NDArray, painted: Exposure, image: Image) -> NDArray:
    """The range that shows `image` as `intensity_range` shows the painted one."""
    own = exposure_of(image)
    if image.is_colour and _is_lit(painted) and own.contrast.any() and own.highest.max() > 0:
        return intensity_range * _gain_of_lamp(painted, own, image)
    gain = _gain_of_contrast(painted, own)
    if image.is_colour:
        gain = np.full(3, gain.max())
    # The background is the commoner thing, so the median lies nearer to its end.
    is_dark_field = painted.middle - painted.lowest <= painted.highest - painted.middle
    painted_background = np.where(is_dark_field, painted.dark, painted.bright)
    own_background = np.where(is_dark_field, own.dark, own.bright)
    offset = own_background - gain * painted_background
    return intensity_range * gain[:, None] + offset[:, None]


def _is_lit(exposure: Exposure) -> bool:
    """As a photo or a stained section is, and fluorescence is not."""
    above_lowest = (exposure.middle - exposure.lowest).max()
    is_dark_field = above_lowest <= _DARK_FIELD * (exposure.highest - exposure.lowest).max()
    return bool(exposure.highest.max() > 0 and not is_dark_field)


def _gain_of_lamp(painted: Exposure, own: Exposure, image: Image) -> float:
    """From the highlights, since the edges of a lit image vary with its subject."""
    gain = own.highest.max() / painted.highest.max()
    if image.pixels.dtype != np.uint8 or own.highest.max() < _BURNT_OUT:
        return gain
    # The highlights are lost, so the gain is the most that all the other levels bear out.
    own_levels = np.concatenate([own.dark, own.middle, own.bright])
    painted_levels = np.concatenate([painted.dark, painted.middle, painted.bright])
    ratios = _ratio(own_levels, painted_levels)[own_levels < _BURNT_OUT]
    return max(gain, ratios.min()) if len(ratios) else gain


def _gain_of_contrast(painted: Exposure, own: Exposure) -> NDArray:
    """How much brighter the image is. One without edges is blank, and is never amplified."""
    by_edges = _ratio(own.contrast, painted.contrast)
    by_spread = _ratio(own.bright - own.dark, painted.bright - painted.dark)
    gain = np.where(painted.contrast > 0, by_edges, by_spread)
    bearable = np.maximum(painted.quiet, _BEARABLE_NOISE * painted.contrast)
    return np.maximum(gain, _ratio(own.quiet, bearable, otherwise=0))


def _ratio(above: NDArray, below: NDArray, otherwise: float = 1) -> NDArray:
    is_known = (above > 0) & (below > 0)
    return np.divide(above, below, out=np.full(len(above), float(otherwise)), where=is_known)
