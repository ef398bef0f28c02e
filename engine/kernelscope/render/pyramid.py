"""An image prepared for the screen. Built on the compute thread; no Qt."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import row_bands
from kernelscope.data.image import Image
from kernelscope.features.levels import to_rgb

_THUMBNAIL = 96
_CHECKERBOARD_SQUARES = 80  # along the longer side
_NEAREST_BELOW_STEP = 0.25  # past a zoom of four, pixels are drawn as squares
_LEVEL_BIAS = 0.3  # added to log2 of the step, so that the smaller level is taken a little early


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
        return array.take(ys, 0, mode="clip").take(xs, 1, mode="clip")

    def interpolate(self, array: NDArray, scale: NDArray) -> NDArray:
        """The bilinear value for each screen pixel, of an array `scale` (x, y) times the image."""
        step = self.step * scale
        start = np.array([self.left, self.top]) * scale + step / 2 - 0.5
        # Cropped first: warpAffine takes no side over 32,767.
        x0, y0 = np.clip(start, 0, np.array(array.shape[1::-1]) - 1).astype(int)
        x1, y1 = (start + step * (self.width, self.height) + 3).astype(int)
        cropped = array[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
        screen_to_cropped = np.column_stack([np.diag(step), start - (x0, y0)])
        return cv2.warpAffine(
            cropped,
            screen_to_cropped,
            (self.width, self.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )


def _draw_checkerboard(rgb: NDArray, valid: NDArray) -> None:
    """Cover the pixels that are not valid with grey squares, in place."""
    height, width = valid.shape
    square = max(1, max(width, height) // _CHECKERBOARD_SQUARES)
    for rows in row_bands(height, width):
        y, x = np.ogrid[rows, :width]
        board = np.where((y // square + x // square) % 2, 150, 110).astype(np.uint8)
        np.copyto(rgb[rows], board[..., None], where=~valid[rows, :, None])


class Pyramid:
    """The image at halving sizes, so that drawing costs the same for any size."""

    def __init__(self, image: Image) -> None:
        rgb = to_rgb(image)
        if image.valid is not None:
            _draw_checkerboard(rgb, image.valid)
        self.width = image.width
        self.height = image.height
        self.levels: list[NDArray] = [rgb]
        while max(self.levels[-1].shape[:2]) > 2 * _THUMBNAIL:
            size = [(side + 1) // 2 for side in self.levels[-1].shape[1::-1]]
            self.levels.append(cv2.resize(self.levels[-1], size, interpolation=cv2.INTER_AREA))
        self.thumbnail: NDArray = cv2.cvtColor(self.levels[-1], cv2.COLOR_RGB2RGBA)

    def render(self, view: Viewport) -> NDArray[np.uint8]:
        """RGBA of shape (height, width, 4)."""
        if view.step < _NEAREST_BELOW_STEP:
            return np.asarray(cv2.cvtColor(view.sample(self.levels[0]), cv2.COLOR_RGB2RGBA))
        index = int(np.clip(np.log2(view.step) + _LEVEL_BIAS, 0, len(self.levels) - 1))
        level = self.levels[index]
        scale = np.array([level.shape[1] / self.width, level.shape[0] / self.height])
        rgb = view.interpolate(level, scale)
        return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA))
