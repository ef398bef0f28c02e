"""What describes each pixel, band by band at full size."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from kernelscope.core.native import spans
from kernelscope.data.image import Image
from kernelscope.features.colour import each_channel
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.features.grids import principal_frame

# What is done with the slowly varying background. These names are stored in files.
AS_IT_IS = "as it is"
SUBTRACTED = "subtracted"
DIVIDED = "divided"
LIGHTINGS = (AS_IT_IS, SUBTRACTED, DIVIDED)

_ROUGHNESS_DETAIL = 1.5  # roughness is the size of what this blur removes,
_ROUGHNESS_WINDOW = 4.0  # averaged by this one
_HALO = 24  # rows beyond a band that those blurs need
_BAND_VALUES = 500_000
_LEAST_BAND_ROWS = 128
_VALUE_LIMITS = (-4, 5)  # in intensity ranges, so that a hot pixel is not blurred far and wide

# The background is a median over a coarse copy of the image.
_BACKGROUND_SIDE = 96  # cells
_BACKGROUND_CELL = 4  # samples on the side of a cell
_BACKGROUND_WINDOW = 11  # cells
_BACKGROUND_BLUR = 1.2
_DARKEST_BACKGROUND = 0.02  # as a divisor, in intensity ranges

_LEARNED_AXES = 12


class Planes:
    """An image's values in units of its intensity range, and its background.

    With a `frame`, also its learned `features` along those axes.
    """

    def __init__(self, image: Image, features: str, frame: NDArray | None) -> None:
        self._image = image
        self._low, high = image.intensity_range.T.astype(np.float32)
        self._span = high - self._low
        self.black = -self._low / self._span  # where a raw value of zero lies
        self._background = self._coarse_background()
        self._grid = np.empty((1, 1, 0), np.float32)
        if frame is not None:
            self._grid = (EXTRACTORS[features].dense(image) - frame[0]) @ frame[1:].T

    def _coarse_background(self) -> NDArray:
        longest_side = max(self._image.height, self._image.width)
        stride = max(1, longest_side // (_BACKGROUND_CELL * _BACKGROUND_SIDE))
        sample = self._values(np.s_[::stride, ::stride], fill=np.nan)
        typical = np.nanmedian(sample[::3, ::3], axis=(0, 1))
        sample = np.where(np.isnan(sample), typical, sample)
        height, width = sample.shape[:2]
        size = (max(1, width // _BACKGROUND_CELL), max(1, height // _BACKGROUND_CELL))
        cells = each_channel(lambda x: cv2.resize(x, size, interpolation=cv2.INTER_AREA), sample)
        window = (_BACKGROUND_WINDOW, _BACKGROUND_WINDOW, 1)
        median = median_filter(np.nan_to_num(cells), window, mode="nearest")
        return _blurred(median, _BACKGROUND_BLUR)

    def _values(self, where: tuple | slice, fill: NDArray | float) -> NDArray:
        """`fill` stands in for left-out pixels."""
        values = (self._image.pixels[where].astype(np.float32) - self._low) / self._span
        valid = self._image.valid
        if valid is not None:
            values[~valid[where]] = fill
        return np.clip(values, *_VALUE_LIMITS, out=values)

    def bands(self) -> list[slice]:
        rows = max(_LEAST_BAND_ROWS, _BAND_VALUES // self._image.pixels[0].size)
        return spans(self._image.height, rows)

    def background(self, rows: slice) -> NDArray:
        """The background of a band of rows, interpolated to full size."""
        return self._enlarged(self._background, rows)

    def _enlarged(self, cells: NDArray, rows: slice) -> NDArray:
        height, width = self._image.height, self._image.width
        across = _cell_weights(np.arange(width), width, cells.shape[1])
        down = _cell_weights(np.arange(rows.start, rows.stop), height, cells.shape[0])
        return np.tensordot(down, np.einsum("xj,ijc->ixc", across, cells), 1)

    def smoothed(
        self, rows: slice, smoothings: tuple[float, ...], *, texture: bool
    ) -> Iterator[NDArray]:
        """A plane for each smoothing, and then the local roughness if `texture` is asked for."""
        top = max(0, rows.start - _HALO)
        values = self._values(slice(top, rows.stop + _HALO), fill=self._background.mean((0, 1)))
        inner = slice(rows.start - top, rows.stop - top)
        for smoothing in smoothings:
            yield _blurred(values, smoothing)[inner]
        if texture:
            detail = np.abs(values - _blurred(values, _ROUGHNESS_DETAIL))
            yield _blurred(detail, _ROUGHNESS_WINDOW)[inner]

    def learned(self, y: NDArray, x: NDArray) -> NDArray:
        """The learned features at some pixels."""
        down = _cell_weights(y, self._image.height, self._grid.shape[0])
        across = _cell_weights(x, self._image.width, self._grid.shape[1])
        return np.einsum("pj,pjc->pc", across, np.tensordot(down, self._grid, 1))

    def learned_band(self, rows: slice) -> NDArray:
        return self._enlarged(self._grid, rows)


def evened(values: NDArray, background: NDArray, black: NDArray, lighting: str) -> NDArray:
    """The values with their background treated as `lighting` says."""
    if lighting == DIVIDED:
        return (values - background) / np.maximum(background - black, _DARKEST_BACKGROUND)
    if lighting == SUBTRACTED:
        return values - background
    return values


def learned_frame(image: Image, features: str) -> NDArray | None:
    """The mean and leading axes of the image's learned features, if this kind has any."""
    grid = EXTRACTORS[features].dense(image)
    if grid is None:
        return None
    return principal_frame(grid.reshape(-1, grid.shape[2]))[: 1 + _LEARNED_AXES]


def _blurred(array: NDArray, deviation: float) -> NDArray:
    if not deviation:
        return array
    return each_channel(lambda x: cv2.GaussianBlur(x, (0, 0), deviation), array)


def _cell_weights(pixels: NDArray, length: int, cells: int) -> NDArray:
    """The matrix that interpolates linearly at some pixels of an axis, between its cells."""
    step = cells / length
    positions = np.clip(pixels * step + step / 2 - 0.5, 0, cells - 1)
    return np.maximum(1 - np.abs(positions[:, None] - np.arange(cells)), 0).astype(np.float32)
