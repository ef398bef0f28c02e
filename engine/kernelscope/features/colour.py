"""Colour and texture of each pixel, at a working size."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

WORKING_PIXELS = 200_000
TEXTURE_SCALES = (0.6, 1.6)
TEXTURE_BINS = 13  # flat, or one of four directions at one of three strengths

_MOST_CHANNELS = 6
_CHROMA_GAIN = 1.5
_SRGB = np.arange(256) / 255
_LINEAR = np.where(_SRGB > 0.04045, ((_SRGB + 0.055) / 1.055) ** 2.4, _SRGB / 12.92)
_TO_RELATIVE_XYZ = np.array(
    [[0.43395, 0.37621, 0.18984], [0.21267, 0.71516, 0.07217], [0.01776, 0.10948, 0.87276]]
)
_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)


@dataclass(frozen=True)
class PixelFeatures:
    levels: NDArray[np.uint8]  # (h, w, channels), left-out pixels filled from their neighbours
    valid: NDArray[np.bool_]  # (h, w)
    is_colour: bool
    colour: NDArray[np.float32]  # (h, w, c): Lab, or channels on a like scale of 0-100
    smooth: NDArray[np.float32]  # the same, median-filtered
    activity: NDArray[np.float32]  # (h, w): the typical gradient nearby
    textons: NDArray[np.uint8]  # (h, w, scales): a texture bin at each scale
    gain: float  # by which the contrast was raised


def each_channel(function: Callable[[NDArray], NDArray], array: NDArray) -> NDArray:
    """Apply an OpenCV filter, most of which take only 1, 3 or 4 channels."""
    if array.shape[2] in (1, 3, 4):
        return np.atleast_3d(function(array))
    return np.dstack([function(np.ascontiguousarray(plane)) for plane in array.transpose(2, 0, 1)])


def reduce_levels(
    levels: NDArray[np.uint8], valid: NDArray[np.bool_] | None, pixels: int
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Shrink to about `pixels` by averaging valid pixels, and fill the others."""
    height, width = levels.shape[:2]
    scale = (pixels / (height * width)) ** 0.5
    shrink = scale < 0.9
    size = (min(pixels, max(1, round(width * scale))), min(pixels, max(1, round(height * scale))))

    def averaged(array: NDArray) -> NDArray:
        return cv2.resize(array, size, interpolation=cv2.INTER_AREA) if shrink else array

    small = each_channel(averaged, levels)
    if valid is None:
        return small, np.ones(small.shape[:2], bool)
    share = averaged(valid.view(np.uint8) * np.uint8(255))
    if not share.any():  # a few specks in a large void
        ys, xs = np.nonzero(valid)
        cells = ys * size[1] // height, xs * size[0] // width
        share[cells], small[cells] = 255, levels[ys, xs]
    inside = share >= min(128, share.max())
    small = np.minimum(small * (255 / np.maximum(share, 1))[..., None] + 0.5, 255).astype(np.uint8)
    return small[nearest_where(inside)], inside


def nearest_where(mask: NDArray[np.bool_]) -> tuple[NDArray, ...]:
    """For each pixel, the indices of the nearest pixel of the mask."""
    from scipy.ndimage import distance_transform_edt

    return tuple(distance_transform_edt(~mask, return_distances=False, return_indices=True))


def to_colour(levels: NDArray[np.uint8], is_colour: bool) -> NDArray[np.float32]:
    """CIE Lab for colour; other channels on the same scale of 0-100."""
    if not is_colour:
        return levels * np.float32(100 / 255)
    # OpenCV's own conversion spends 0.1 s building tables on first use, and is coarser.
    xyz = cv2.transform(cv2.LUT(levels, _LINEAR.astype(np.float32)), _TO_RELATIVE_XYZ)
    curved = np.where(xyz > 0.008856, cv2.pow(xyz, 1 / 3), 7.787 * xyz + 16 / 116)
    return np.asarray(cv2.transform(curved - np.float32(16 / 116), _TO_LAB), np.float32)


def pixel_points(
    levels: NDArray[np.uint8],
    valid: NDArray[np.bool_],
    is_colour: bool,
    colour_width: float,
    space_width: float,
) -> NDArray[np.float64]:
    """A row for each valid pixel: colour, then row and column, each over its width."""
    colour = to_colour(levels, is_colour)
    if colour.shape[2] > _MOST_CHANNELS:
        colour = _principal_channels(colour)
    places = np.argwhere(valid) / (np.hypot(*valid.shape) * space_width)
    return np.column_stack([colour[valid] / colour_width, places])


def pixel_features(
    levels: NDArray[np.uint8], valid: NDArray[np.bool_] | None, is_colour: bool
) -> PixelFeatures:
    small, inside = reduce_levels(levels, valid, WORKING_PIXELS)
    grey = is_colour and bool((small[..., :2] == small[..., 1:]).all())
    colour = to_colour(small[..., :1] if grey else small, is_colour and not grey)
    if is_colour and not grey:
        colour[..., 1:] *= _CHROMA_GAIN
    elif colour.shape[2] > _MOST_CHANNELS:
        colour = _principal_channels(colour)
    colour *= (gain := _contrast_gain(colour, inside))
    smooth = _hybrid_median(colour)
    brightness = colour[..., 0] if is_colour else colour.sum(2) / colour.shape[2] ** 0.5
    strengths, textons = zip(*(_texture(brightness, s) for s in TEXTURE_SCALES), strict=True)
    # A median, so that a clean edge does not pass for texture.
    activity = cv2.medianBlur(np.minimum(strengths[0] * 16, 255).astype(np.uint8), 15)
    return PixelFeatures(
        small,
        inside,
        is_colour,
        colour,
        smooth,
        activity / np.float32(16),
        np.dstack(textons),
        gain,
    )


def _hybrid_median(array: NDArray[np.float32]) -> NDArray[np.float32]:
    """The median of a pixel, of its + and of its ×. Unlike a square median, it keeps corners."""

    def of_three(a: NDArray, b: NDArray, c: NDArray) -> NDArray:
        return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))

    def with_centre(a: NDArray, b: NDArray, c: NDArray, d: NDArray) -> NDArray:
        second = np.maximum(np.minimum(a, b), np.minimum(c, d))
        return of_three(second, np.minimum(np.maximum(a, b), np.maximum(c, d)), array)

    p = np.pad(array, ((1, 1), (1, 1), (0, 0)), "edge")
    plus = with_centre(p[:-2, 1:-1], p[2:, 1:-1], p[1:-1, :-2], p[1:-1, 2:])
    return of_three(plus, with_centre(p[:-2, :-2], p[2:, 2:], p[:-2, 2:], p[2:, :-2]), array)


def _principal_channels(colour: NDArray[np.float32]) -> NDArray[np.float32]:
    rows = colour.reshape(-1, colour.shape[2])
    variances, axes = np.linalg.eigh(
        np.atleast_2d(np.cov(rows[:: 1 + len(rows) // 20_000].T, ddof=0))
    )
    # Correlated bands add up; keep the strongest component within the range of one channel.
    scale = min(1.0, 30 / max(variances[-1], 1e-9) ** 0.5)
    return (colour @ (scale * axes[:, : -_MOST_CHANNELS - 1 : -1]).astype(np.float32)).copy()


def _contrast_gain(colour: NDArray[np.float32], valid: NDArray[np.bool_]) -> float:
    """Dim and hazy images are amplified, up to a point where noise would be."""
    sample = colour[valid][:: 1 + valid.size // 40_000]
    spread = np.linalg.norm(np.subtract(*np.quantile(sample, [0.998, 0.002], axis=0)))
    return float(np.clip(80 / max(float(spread), 1e-6), 1, 4))


def _texture(brightness: NDArray, scale: float) -> tuple[NDArray, NDArray[np.uint8]]:
    blurred = cv2.GaussianBlur(np.ascontiguousarray(brightness), (0, 0), scale)
    dx = cv2.Sobel(blurred, cv2.CV_32F, 1, 0, scale=1 / 8)
    dy = cv2.Sobel(blurred, cv2.CV_32F, 0, 1, scale=1 / 8)
    strength, angle = cv2.cartToPolar(dx, dy)
    direction = (angle * np.float32(4 / np.pi) + np.float32(0.5)).astype(np.uint8) & 3
    level = sum((strength > limit / scale**0.5).view(np.uint8) for limit in (0.5, 1.4, 3.8))
    return strength, np.where(level > 0, 4 * level - 3 + direction, 0).astype(np.uint8)
