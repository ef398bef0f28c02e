"""An image prepared for the screen. Built on the compute thread; no Qt."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import row_bands, spans
from kernelscope.data.image import Image, PixelSize
from kernelscope.features.levels import to_rgb
from kernelscope.measurement.units import pixel_size_of
from kernelscope.render.channels import ChannelLook, default_looks

_THUMBNAIL = 96
_CHECKERBOARD_SQUARES = 80  # along the longer side
_NEAREST_BELOW_STEP = 0.25  # past a zoom of four, pixels are drawn as squares
_LEVEL_BIAS = 0.3  # added to log2 of the step, so that the smaller level is taken a little early
_SPARSE_FROM_STEP = 4  # from here, picking single values beats copying whole rows
_BAND_ROWS = 256  # an even number
_OPENCV_INTEGERS = (np.uint8, np.uint16, np.int16)


class Viewport(NamedTuple):
    """A grid of screen pixels over an image."""

    left: float
    top: float
    step: float  # image pixels per screen pixel
    width: int
    height: int

    def sample(self, array: NDArray, scale: NDArray | tuple[float, float] = (1, 1)) -> NDArray:
        """The nearest value for each screen pixel, of an array `scale` times the image's shape."""
        ys = ((self.top + (np.arange(self.height) + 0.5) * self.step) * scale[0]).astype(np.intp)
        xs = ((self.left + (np.arange(self.width) + 0.5) * self.step) * scale[1]).astype(np.intp)
        ys = ys.clip(0, array.shape[0] - 1)
        xs = xs.clip(0, array.shape[1] - 1)
        if self.step * scale[1] >= _SPARSE_FROM_STEP:
            return array[np.ix_(ys, xs)]
        return array[ys, xs[0] : xs[-1] + 1].take(xs - xs[0], 1)

    def interpolate(self, array: NDArray, scale: NDArray, dtype: type | None = None) -> NDArray:
        """The bilinear value for each screen pixel, of an array `scale` (x, y) times the image."""
        step = self.step * scale
        start = np.array([self.left, self.top]) * scale + step / 2 - 0.5
        # Cropped first: warpAffine takes no side over 32,767.
        x0, y0 = np.clip(start, 0, np.array(array.shape[1::-1]) - 1).astype(int)
        x1, y1 = (start + step * (self.width, self.height) + 3).astype(int)
        cropped = array[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
        screen_to_cropped = np.column_stack([np.diag(step), start - (x0, y0)])
        return cv2.warpAffine(
            np.asarray(cropped, dtype),
            screen_to_cropped,
            (self.width, self.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def resample(self, array: NDArray, scale: NDArray, dtype: type | None = None) -> NDArray:
        """As `interpolate`, but from close by each pixel is a square."""
        if self.step < _NEAREST_BELOW_STEP:
            return np.asarray(self.sample(array, scale[::-1]), dtype)
        return self.interpolate(array, scale, dtype)

    def level(self, levels: int) -> int:
        """Which of so many halving sizes suits it."""
        return int(np.clip(np.log2(self.step) + _LEVEL_BIAS, 0, levels - 1))


class Drawable(Protocol):
    """What a viewer shows. `image` has its channels, and its values or a sample of them."""

    image: Image
    pixel_size: PixelSize | None
    width: int
    height: int

    def render(self, view: Viewport, looks: Sequence[ChannelLook] = ()) -> NDArray[np.uint8]: ...


def _draw_checkerboard(rgb: NDArray, valid: NDArray) -> None:
    """Cover the pixels that are not valid with grey squares, in place."""
    height, width = valid.shape
    square = max(1, max(width, height) // _CHECKERBOARD_SQUARES)
    for rows in row_bands(height, width):
        y, x = np.ogrid[rows, :width]
        board = np.where((y // square + x // square) % 2, 150, 110).astype(np.uint8)
        np.copyto(rgb[rows], board[..., None], where=~valid[rows, :, None])


def _float_type(image: Image) -> type:
    """The smallest that holds the image's values."""
    return np.result_type(image.pixels.dtype, np.float32).type


def _halved(array: NDArray) -> NDArray:
    size = [(side + 1) // 2 for side in array.shape[1::-1]]
    return cv2.resize(array, size, interpolation=cv2.INTER_AREA)


def _raw_levels(image: Image, channel: int, count: int) -> list[NDArray]:
    """One channel's raw values at `count` halving sizes. The first is a view of the image."""
    plane = image.pixels[..., channel]
    levels = [plane]
    if count > 1:
        dtype = plane.dtype if plane.dtype in _OPENCV_INTEGERS else _float_type(image)
        black = image.intensity_range[channel, 0]
        bands = []
        for rows in spans(image.height, _BAND_ROWS):
            band = plane[rows]
            if image.valid is not None:  # a NaN would spread with each halving
                band = np.where(image.valid[rows], band, black)
            bands.append(_halved(band.astype(dtype)))
        levels.append(np.concatenate(bands))
    while len(levels) < count:
        levels.append(_halved(levels[-1]))
    return levels


def _tinted(values: NDArray[np.floating], look: ChannelLook) -> NDArray[np.uint8]:
    """RGBA for raw values."""
    shares = np.clip(values, look.black, look.white)
    shares -= look.black
    shares /= look.white - look.black
    brightness = cv2.convertScaleAbs(shares, alpha=255)
    ramp = np.rint(np.outer(np.arange(256) / 255, [*look.colour, 0])).astype(np.uint8)
    packed = ramp.view(np.uint32)[:, 0].take(brightness)
    return packed.view(np.uint8).reshape(*values.shape, 4)


def composite(
    values_of: Callable[[int], NDArray[np.floating]],
    looks: Sequence[ChannelLook],
    shape: tuple[int, int],
) -> NDArray[np.uint8]:
    """RGBA, as the sum of the shown channels. `values_of` gives one channel's raw values."""
    rgba = np.zeros((*shape, 4), np.uint8)
    rgba[..., 3] = 255
    for channel, look in enumerate(looks):
        if look.shown:
            cv2.add(rgba, _tinted(values_of(channel), look), rgba)
    return rgba


class Pyramid:
    """The image at halving sizes, so that drawing costs the same for any size.

    `levels` are RGB, as the image opens. Other looks are drawn from the raw values.
    """

    def __init__(self, image: Image) -> None:
        rgb = to_rgb(image)
        if image.valid is not None:
            _draw_checkerboard(rgb, image.valid)
        self.image = image
        self.pixel_size, _ = pixel_size_of(image)
        self.width = image.width
        self.height = image.height
        self.levels: list[NDArray] = [rgb]
        while max(self.levels[-1].shape[:2]) > 2 * _THUMBNAIL:
            self.levels.append(_halved(self.levels[-1]))
        self._default_looks = default_looks(image)
        channels = range(len(image.channel_names))
        is_unscaled = image.pixels.dtype == np.uint8 and (image.intensity_range == (0, 255)).all()
        if is_unscaled and (image.is_colour or len(channels) == 1):  # the RGB is the raw values
            self._raw = [[level[..., channel] for level in self.levels] for channel in channels]
        else:
            self._raw = [_raw_levels(image, channel, len(self.levels)) for channel in channels]
        self.thumbnail: NDArray = cv2.cvtColor(self.levels[-1], cv2.COLOR_RGB2RGBA)

    def render(self, view: Viewport, looks: Sequence[ChannelLook] = ()) -> NDArray[np.uint8]:
        """RGBA of shape (height, width, 4). `looks` has one for each channel, or none."""
        if not looks or tuple(looks) == self._default_looks:
            return np.asarray(cv2.cvtColor(self._resample(self.levels, view), cv2.COLOR_RGB2RGBA))
        rgba = composite(
            lambda channel: self._resample(self._raw[channel], view, _float_type(self.image)),
            looks,
            (view.height, view.width),
        )
        if self.image.valid is not None:
            left_out = ~view.sample(self.image.valid)
            cv2.copyTo(self.render(view), left_out.view(np.uint8), rgba)
        return rgba

    def _resample(
        self, levels: Sequence[NDArray], view: Viewport, dtype: type | None = None
    ) -> NDArray:
        level = levels[view.level(len(levels))]
        scale = np.array([level.shape[1] / self.width, level.shape[0] / self.height])
        return view.resample(level, scale, dtype)
