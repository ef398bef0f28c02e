"""An image as it was read: raw values, and what the file says about them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.arrays import as_array
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import Layout

MAX_PIXELS = 250_000_000
MAX_VALUES = 4 * MAX_PIXELS
RGB = ("red", "green", "blue")

_RANGE_SAMPLE_PIXELS = 1e6  # a larger image is subsampled to find its intensity range
_RANGE_QUANTILES = (0.0005, 0.9995)
_PRINT_DPI = (72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400)


class PixelSize(NamedTuple):
    x: float
    y: float
    unit: str


def is_print_resolution(dpi: float) -> bool:
    """Cameras and editors fill in a print resolution that says nothing about the subject."""
    return any(math.isclose(dpi, print_dpi, rel_tol=0.015) for print_dpi in _PRINT_DPI)


@dataclass(frozen=True, eq=False)
class Image:
    """One page of an image, as `read_image` returns it.

    Attributes
    ----------
    pixels : ndarray of shape (height, width, channels)
        Raw values in the file's own type, upright, without alpha.
    channel_names : tuple of str
        A name for each channel of `pixels`.
    is_colour : bool
        Whether the channels are red, green and blue, as opposed to separate measurements.
    valid : ndarray of bool, shape (height, width), or None
        False where a pixel is transparent, NaN or infinite. None if no pixel is.
    pixel_size : tuple or None
        ``(x, y, unit)``, where the file states it.
    width, height : int
        In pixels.
    page, pages : int
        Which page this is, from 1, and how many the file has.
    format : str
        Such as "PNG" or "OME-TIFF".
    path : pathlib.Path or None
        The file that was read.
    notices : tuple of Notice
        What the user should know about how it was read.

    Examples
    --------
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> PIL.Image.new("RGB", (60, 40), "orange").save("photo.png")
    >>> image = ks.read_image("photo.png")
    >>> image.width, image.height, image.channel_names
    (60, 40, ('red', 'green', 'blue'))
    >>> image.pixels[0, 0].tolist()
    [255, 165, 0]
    """

    pixels: NDArray[Any]
    channel_names: tuple[str, ...]
    is_colour: bool = False
    valid: NDArray[np.bool_] | None = None
    pixel_size: PixelSize | None = None
    page: int = 1
    pages: int = 1
    format: str = "array"
    path: Path | None = None
    notices: tuple[Notice, ...] = ()
    available_channels: tuple[str, ...] = ()  # all that the file has, picked or not
    fixed_range: NDArray[np.float64] | None = None  # overrides `intensity_range`
    layout: Layout | None = None  # of the whole file

    @property
    def height(self) -> int:
        return self.pixels.shape[0]

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    @cached_property
    def intensity_range(self) -> NDArray[np.float64]:
        """Per channel, the raw values shown as black and as full brightness: (channels, 2)."""
        if self.fixed_range is not None:
            return self.fixed_range
        channels = self.pixels.shape[2]
        if self.pixels.dtype == np.uint8 and (self.is_colour or channels == 1):
            return np.tile([0.0, 255.0], (channels, 1))
        stride = max(1, int((self.height * self.width / _RANGE_SAMPLE_PIXELS) ** 0.5))
        sample = self.pixels[::stride, ::stride]
        if self.valid is not None:
            is_valid = self.valid[::stride, ::stride]
            sample = sample[is_valid] if is_valid.any() else self.pixels[self.valid]
        # Colour channels share one range, which keeps the hues.
        sample = sample.reshape(-1, 1 if self.is_colour else channels)
        ranges = np.array([_robust_range(column) for column in sample.T])
        return np.broadcast_to(ranges, (channels, 2))


def _robust_range(values: NDArray[Any]) -> tuple[float, float]:
    """The data's range without hot pixels, unless outliers are all that there is to see."""
    values = values.astype(np.float64)
    low, high = np.quantile(values, _RANGE_QUANTILES, method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    if low == high:
        margin = abs(low) or 1.0
        return low - margin, high + margin
    return low, high


def fits_whole(height: int, width: int, channels: int) -> bool:
    return height * width <= MAX_PIXELS and height * width * channels <= MAX_VALUES


def check_size(name: str, height: int, width: int, channels: int = 1) -> None:
    """Refuse an image past the limits; call it before decoding."""
    if height * width > MAX_PIXELS:
        raise InputError(
            "too-large",
            f"{name} is {width:,} × {height:,} pixels ({height * width / 1e6:,.0f} megapixels); "
            f"the limit is {MAX_PIXELS // 10**6} megapixels for what must be held whole. Crop it "
            "or scale it down. Batches of objects and of pixel classes take a larger TIFF or "
            "OME-Zarr in tiles.",
        )
    if height * width * channels > MAX_VALUES:
        raise InputError(
            "too-large",
            f"{name} has {channels:,} channels of {width:,} × {height:,} pixels; the limit is "
            f"{MAX_VALUES:,} values in all. Crop it or save fewer channels.",
        )
    if height * width * channels == 0:
        raise InputError("empty-image", f"{name} has no pixels. Choose another image.")


def find_valid(
    name: str, pixels: NDArray[Any], alpha: NDArray[Any] | None, *, may_be_empty: bool = False
) -> tuple[NDArray[np.bool_] | None, list[Notice]]:
    """The mask of usable pixels (None if all are), and notices on the others."""
    checks: list[tuple[NDArray, Literal["info", "warning"], str, str]] = []
    if alpha is not None:
        checks.append((alpha > 0, "info", "transparent", "transparent pixel"))
    if pixels.dtype.kind == "f":
        is_finite = np.asarray(np.isfinite(pixels).all(2))
        checks.append((is_finite, "warning", "not-finite", "NaN or infinite pixel"))
    valid = None
    notices = []
    for passed, level, code, noun in checks:
        if left_out := passed.size - int(np.count_nonzero(passed)):
            valid = passed if valid is None else valid & passed
            text = f"Left out, with label 0: {counted(left_out, noun)}."
            notices.append(Notice(level, code, text))
    if valid is not None and not may_be_empty and not valid.any():
        raise InputError(
            "empty-image",
            f"Every pixel of {name} is transparent, NaN or infinite. Choose another image.",
        )
    return valid, notices


def default_channel_names(channels: int, is_colour: bool) -> tuple[str, ...]:
    if is_colour:
        return RGB
    if channels == 1:
        return ("grey",)
    return tuple(f"channel {c + 1}" for c in range(channels))


def pick_channels(
    name: str, channel_names: tuple[str, ...], wanted: Sequence[int | str] | None
) -> list[int]:
    """The indices of the wanted channels, in the file's order."""
    if wanted is None:
        return list(range(len(channel_names)))
    if isinstance(wanted, str):
        wanted = [wanted]
    by_name = {label.casefold(): i for i, label in enumerate(channel_names)}
    by_number = {str(i + 1): i for i in range(len(channel_names))}
    known = by_name | by_number
    keys = [str(key).strip().casefold() for key in wanted]
    missing = [key for key in keys if key not in known]
    if missing or not keys:
        offer = ", ".join(f"{i + 1} ({label})" for i, label in enumerate(channel_names))
        problem = f"{name} has no channel '{missing[0]}'" if missing else "No channel was picked"
        raise InputError("no-such-channel", f"{problem}. Choose from: {offer}.")
    return sorted({known[key] for key in keys})


def _check_pixels(pixels: Any) -> None:
    """Of an `Image`, which a caller may have built."""
    pixels = as_array("The pixels", pixels)
    if pixels.ndim != 3 or not pixels.size or pixels.dtype.kind not in "buif":
        text = (
            "An Image holds real numbers with shape (height, width, channels), not "
            f"{pixels.dtype} {pixels.shape}. Give the array itself, or use read_image."
        )
        raise InputError("bad-array", text)


def as_image(source: Image | ArrayLike) -> Image:
    """Wrap an array: (H, W) is grey, (H, W, 3) RGB, uint8 (H, W, 4) RGBA, others channels."""
    if isinstance(source, Image):
        _check_pixels(source.pixels)
        return source
    pixels = as_array("The image", source)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif":
        raise InputError(
            "bad-array",
            "An image is an array of real numbers with shape (height, width) or (height, "
            f"width, channels), not {pixels.dtype} {pixels.shape}. For a file, use read_image.",
        )
    pixels = np.atleast_3d(pixels)
    looks_channels_first = pixels.shape[0] <= 5 and pixels.shape[2] > 16
    if looks_channels_first:
        raise InputError(
            "bad-array",
            f"The array has shape {pixels.shape}, but channels must come last. "
            "Use numpy.moveaxis(array, 0, -1).",
        )
    check_size("The array", *pixels.shape)
    alpha = None
    if pixels.dtype == np.uint8 and pixels.shape[2] == 4:
        alpha = pixels[..., 3]
        pixels = pixels[..., :3]
    elif pixels.dtype == np.bool_:
        pixels = pixels.astype(np.uint8) * 255
    valid, notices = find_valid("the array", pixels, alpha)
    is_colour = pixels.shape[2] == 3
    names = default_channel_names(pixels.shape[2], is_colour)
    return Image(pixels, names, is_colour=is_colour, valid=valid, notices=tuple(notices))
