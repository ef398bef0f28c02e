"""Colour and texture of each pixel, at a working size."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

WORKING_PIXELS = 200_000
TEXTURE_SCALES = (0.6, 1.6)
TEXTURE_BINS = 13  # flat, or one of four directions at one of three strengths

_MOST_CHANNELS = 6  # more are reduced to this many principal components
_MOST_DEVIATION = 30  # of the strongest of those, on the scale of 0-100
_CHROMA_GAIN = 1.5
_SHRINK_BELOW_SCALE = 0.9  # an image only a little over the working size is left as it is
_TARGET_CONTRAST = 80  # the range of colour that a dim image is raised to
_MOST_GAIN = 4
_GRADIENT_LIMITS = (0.5, 1.4, 3.8)  # where each strength of texture starts, at a scale of 1
_ACTIVITY_WINDOW = 15  # pixels
_ACTIVITY_STEPS = 16  # to a unit of gradient, as OpenCV's wide median takes only 8-bit values
_COVARIANCE_SAMPLE = 20_000  # pixels
_CONTRAST_SAMPLE = 40_000

# From sRGB to CIE Lab, with the constants of those standards.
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
    small_width = min(pixels, max(1, round(width * scale)))
    small_height = min(pixels, max(1, round(height * scale)))

    def averaged(array: NDArray) -> NDArray:
        if scale >= _SHRINK_BELOW_SCALE:
            return array
        return cv2.resize(array, (small_width, small_height), interpolation=cv2.INTER_AREA)

    small = each_channel(averaged, levels)
    if valid is None:
        return small, np.ones(small.shape[:2], bool)
    coverage = averaged(valid.view(np.uint8) * np.uint8(255))
    if not coverage.any():  # the valid pixels are so few that averaging rounds them away
        ys, xs = np.nonzero(valid)
        cells = (ys * small_height // height, xs * small_width // width)
        coverage[cells] = 255
        small[cells] = levels[ys, xs]
    inside = coverage >= min(128, coverage.max())
    # Left-out pixels entered the averages as zeros.
    correction = 255 / np.maximum(coverage, 1)
    small = np.minimum(small * correction[..., None] + 0.5, 255).astype(np.uint8)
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
    colour = _working_colour(small, is_colour)
    gain = _contrast_gain(colour, inside)
    colour *= gain
    brightness = colour[..., 0] if is_colour else colour.sum(2) / colour.shape[2] ** 0.5
    textures = [_texture(brightness, scale) for scale in TEXTURE_SCALES]
    finest_gradient, _ = textures[0]
    return PixelFeatures(
        levels=small,
        valid=inside,
        is_colour=is_colour,
        colour=colour,
        smooth=_hybrid_median(colour),
        activity=_activity(finest_gradient),
        textons=np.dstack([bins for _, bins in textures]),
        gain=gain,
    )


def _working_colour(levels: NDArray[np.uint8], is_colour: bool) -> NDArray[np.float32]:
    """Lab with stronger chroma, one channel for grey RGB, or at most `_MOST_CHANNELS` others."""
    if not is_colour:
        colour = to_colour(levels, is_colour=False)
        return _principal_channels(colour) if colour.shape[2] > _MOST_CHANNELS else colour
    is_grey = (levels[..., :2] == levels[..., 1:]).all()
    if is_grey:
        return to_colour(levels[..., :1], is_colour=False)
    colour = to_colour(levels, is_colour=True)
    colour[..., 1:] *= _CHROMA_GAIN
    return colour


def _activity(gradient: NDArray) -> NDArray[np.float32]:
    """The median gradient nearby. A mean would take a clean edge for texture."""
    quantised = np.minimum(gradient * _ACTIVITY_STEPS, 255).astype(np.uint8)
    return cv2.medianBlur(quantised, _ACTIVITY_WINDOW) / np.float32(_ACTIVITY_STEPS)


def _hybrid_median(array: NDArray[np.float32]) -> NDArray[np.float32]:
    """The median of a pixel, of its + and of its ×. Unlike a square median, it keeps corners."""

    def median_of_three(a: NDArray, b: NDArray, c: NDArray) -> NDArray:
        return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))

    def median_with_centre(a: NDArray, b: NDArray, c: NDArray, d: NDArray) -> NDArray:
        # The least and the greatest of four values cannot be the median of five.
        one_middle = np.maximum(np.minimum(a, b), np.minimum(c, d))
        other_middle = np.minimum(np.maximum(a, b), np.maximum(c, d))
        return median_of_three(one_middle, other_middle, array)

    padded = np.pad(array, ((1, 1), (1, 1), (0, 0)), "edge")
    above, level, below = padded[:-2], padded[1:-1], padded[2:]
    plus = median_with_centre(above[:, 1:-1], below[:, 1:-1], level[:, :-2], level[:, 2:])
    cross = median_with_centre(above[:, :-2], below[:, 2:], above[:, 2:], below[:, :-2])
    return median_of_three(plus, cross, array)


def _principal_channels(colour: NDArray[np.float32]) -> NDArray[np.float32]:
    rows = colour.reshape(-1, colour.shape[2])
    sample = rows[:: 1 + len(rows) // _COVARIANCE_SAMPLE]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, ddof=0)))
    leading = axes[:, ::-1][:, :_MOST_CHANNELS]
    # Correlated bands add up; keep the strongest component within the range of one channel.
    scale = min(1.0, _MOST_DEVIATION / max(variances[-1], 1e-9) ** 0.5)
    return (colour @ (scale * leading).astype(np.float32)).copy()


def _contrast_gain(colour: NDArray[np.float32], valid: NDArray[np.bool_]) -> float:
    """The factor that amplifies a dim or hazy image. It is limited, since noise grows with it."""
    sample = colour[valid][:: 1 + valid.size // _CONTRAST_SAMPLE]
    high, low = np.quantile(sample, [0.998, 0.002], axis=0)
    contrast = float(np.linalg.norm(high - low))
    return float(np.clip(_TARGET_CONTRAST / max(contrast, 1e-6), 1, _MOST_GAIN))


def _texture(brightness: NDArray, scale: float) -> tuple[NDArray, NDArray[np.uint8]]:
    """The gradient's magnitude at a scale, and each pixel's bin of `TEXTURE_BINS`."""
    blurred = cv2.GaussianBlur(np.ascontiguousarray(brightness), (0, 0), scale)
    dx = cv2.Sobel(blurred, cv2.CV_32F, dx=1, dy=0, scale=1 / 8)
    dy = cv2.Sobel(blurred, cv2.CV_32F, dx=0, dy=1, scale=1 / 8)
    magnitude, angle = cv2.cartToPolar(dx, dy)
    # The nearest multiple of 45°; opposite directions are the same.
    direction = (angle * np.float32(4 / np.pi) + np.float32(0.5)).astype(np.uint8) & 3
    strength = sum((magnitude > limit / scale**0.5).view(np.uint8) for limit in _GRADIENT_LIMITS)
    bins = np.where(strength > 0, 4 * strength - 3 + direction, 0)
    return magnitude, bins.astype(np.uint8)
