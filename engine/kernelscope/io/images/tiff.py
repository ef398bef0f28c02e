"""TIFF, with the axes, channel names and pixel size of ImageJ and OME files."""

import logging
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import PixelSize, check_size, is_print_resolution
from kernelscope.io.images.decoded import TRANSPOSED, Decoded, check_page, upright

_PAGE_AXES = "YXCS"  # what one page holds: rows, columns, channels and samples
_MOST_UNNAMED_CHANNELS = 8
_METRES = {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
_MICRON_SPELLINGS = ("micron", "microns", "um", "\\u00b5m", "μm")
_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_DECODED_AS_RGB = ((PHOTOMETRIC.YCBCR, COMPRESSION.JPEG), (PHOTOMETRIC.YCBCR, COMPRESSION.OJPEG))
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.PALETTE)


@contextmanager
def _logged_errors() -> Iterator[list[str]]:
    """tifffile logs damage and carries on. Collect this thread's errors, and silence its log."""
    messages: list[str] = []
    thread = threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            messages.append(record.getMessage())
        return record.thread != thread

    tifffile.logger().addFilter(collect)
    try:
        yield messages
    finally:
        tifffile.logger().removeFilter(collect)


def decode_tiff(path: Path, page: int) -> Decoded:
    with _logged_errors() as errors, tifffile.TiffFile(path) as tiff:
        if not tiff.series:
            raise OSError("it holds no image")
        stacks = [each for each in tiff.series if not each.keyframe.is_reduced] or tiff.series
        page_counts = [math.prod(_page_shape(stack)) for stack in stacks]
        check_page(path.name, page, sum(page_counts))
        stack_index = int(np.searchsorted(np.cumsum(page_counts), page))
        stack = stacks[stack_index]
        keyframe = stack.keyframe
        values = _read_page(path.name, stack, index=page - 1 - sum(page_counts[:stack_index]))
        values = upright(values, _orientation(keyframe))
        decoded = Decoded(values, format="TIFF", pages=sum(page_counts))
        scientific = tiff.is_ome or tiff.is_imagej
        if scientific:
            decoded.format = "OME-TIFF" if tiff.is_ome else "ImageJ TIFF"
        if values.shape[2] == keyframe.samplesperpixel:
            _interpret_samples(path.name, decoded, keyframe, scientific=scientific)
        names, decoded.pixel_size = _metadata(tiff, keyframe, stack_index)
        if not decoded.is_colour and len(set(names)) == decoded.pixels.shape[2] and all(names):
            decoded.channel_names = tuple(names)
    if errors:
        text = f"{path.name} is partly damaged, so pages or metadata may be missing."
        decoded.notices.append(Notice("warning", "damaged-metadata", text))
    return decoded


def _orientation(keyframe: Any) -> int:
    return int(keyframe.tags.valueof("Orientation", 1))


def _axes(stack: Any) -> str:
    # Written without axis names, an array (H, W, 5) is stored as H pages of W × 5.
    is_unnamed = re.fullmatch("Q+YX", stack.axes)
    if is_unnamed and stack.shape[-1] <= _MOST_UNNAMED_CHANNELS < min(stack.shape[-3:-1]):
        return str(stack.axes[:-3] + "YXS")
    return str(stack.axes)


def _page_shape(stack: Any) -> list[int]:
    """The sizes of the axes, such as depth and time, that are offered as pages."""
    sizes = zip(stack.shape, _axes(stack), strict=True)
    return [size for size, axis in sizes if axis not in _PAGE_AXES]


def _read_page(name: str, stack: Any, index: int) -> NDArray:
    """One page as (height, width, channels), decoding no other."""
    axes = _axes(stack)
    keyframe = stack.keyframe
    if "Y" not in axes or "X" not in axes or stack.dtype.kind not in "buif":
        text = f"{name} holds {stack.dtype} values with axes {axes}, not an image of real numbers."
        raise InputError("unsupported", text + " Save it as grey, RGB or channels.")
    height = stack.shape[axes.index("Y")]
    width = stack.shape[axes.index("X")]
    page_shape = _page_shape(stack)
    check_size(name, height, width, stack.size // max(1, height * width * math.prod(page_shape)))
    # A stored plane is decoded whole, and it may hold more than one page.
    plane_channels = keyframe.samplesperpixel * keyframe.imagedepth
    check_size(name, keyframe.imagelength, keyframe.imagewidth, plane_channels)

    position = iter(np.unravel_index(index, page_shape))
    selection = tuple(slice(None) if axis in _PAGE_AXES else int(next(position)) for axis in axes)
    values = _read_selection(stack, selection)
    kept_axes = [axis for axis in axes if axis in _PAGE_AXES]
    values = np.moveaxis(values, (kept_axes.index("Y"), kept_axes.index("X")), (0, 1))
    return values.reshape(height, width, -1)


def _read_selection(stack: Any, selection: tuple[slice | int, ...]) -> NDArray:
    """The same as `stack.asarray()[selection]`, from only the stored planes that it needs."""
    shape = stack.shape
    # The axes before `split` count the stored planes, and the others lie within a plane.
    split = next(i for i in range(len(shape) + 1) if math.prod(shape[i:]) <= stack.keyframe.size)
    all_planes = np.arange(math.prod(shape[:split])).reshape(shape[:split])
    planes = all_planes[selection[:split]]
    values = np.stack([_read_plane(stack, int(plane)) for plane in np.ravel(planes)])
    values = values.reshape(np.shape(planes) + shape[split:])
    return values[(..., *selection[split:])]


def _read_plane(stack: Any, index: int) -> NDArray:
    if stack.is_truncated:  # ImageJ describes only the first plane of a large stack
        keyframe = stack.keyframe
        handle = stack.parent.filehandle
        handle.seek(stack.dataoffset + index * keyframe.nbytes)
        dtype = stack.parent.byteorder + keyframe.dtype.char
        return np.asarray(handle.read_array(dtype, keyframe.size))
    plane = stack[index]
    if plane is None:
        raise OSError("a plane is missing, perhaps kept in another file")
    segments = zip(plane.dataoffsets, plane.databytecounts, strict=True)
    if max(offset + length for offset, length in segments) > plane.parent.filehandle.size:
        raise OSError("the file ends before its pixels do")
    return np.asarray(plane.asarray())


def _interpret_samples(name: str, decoded: Decoded, keyframe: Any, *, scientific: bool) -> None:
    """Turn stored samples into colours, channels and alpha, in place."""
    values = decoded.pixels
    photometric = keyframe.photometric
    if values.dtype == np.bool_ and photometric != PHOTOMETRIC.PALETTE:
        values = values.astype(np.uint8) * 255
    marks_alpha = keyframe.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    if marks_alpha and not scientific:
        if values.dtype == np.uint8 or _looks_like_alpha(values[..., -1]):
            decoded.alpha = values[..., -1]
            values = values[..., :-1]
        else:
            text = "The last channel is marked as alpha but holds data, so it is used as a channel."
            decoded.notices.append(Notice("info", "alpha-as-channel", text))
    is_unsigned = values.dtype.kind == "u"
    if photometric == PHOTOMETRIC.PALETTE:
        decoded.indices = values[..., 0].astype(np.uint16)
        # In ImageJ a palette is only a way to display measurements.
        if not scientific:
            values = _palette(keyframe)[decoded.indices]
    elif photometric == PHOTOMETRIC.MINISWHITE and is_unsigned and not scientific:
        white = 255 if keyframe.bitspersample == 1 else 2**keyframe.bitspersample - 1
        decoded.indices = values[..., 0]
        values = white - values
    elif photometric == PHOTOMETRIC.SEPARATED and values.shape[2] == 4 and is_unsigned:
        values = _cmyk_to_rgb(values)
    elif photometric not in _PLAIN and (photometric, keyframe.compression) not in _DECODED_AS_RGB:
        model = getattr(photometric, "name", photometric)
        text = f"{name} uses the colour model {model}. Save it as RGB, grey or channels."
        raise InputError("unsupported", text)
    decoded.pixels = values
    decoded.is_colour = photometric in _COLOUR and values.shape[2] == 3


def _palette(keyframe: Any) -> NDArray[np.uint8]:
    """(entries, 3). The standard has 16 bits to a channel, but some writers store 8."""
    colours = keyframe.colormap.T
    if colours.max() > 255:
        colours = colours >> 8
    return colours.astype(np.uint8)


def _cmyk_to_rgb(inks: NDArray) -> NDArray:
    white = np.iinfo(inks.dtype).max
    inverted = (white - inks).astype(np.float32)
    return np.rint(inverted[..., :3] * inverted[..., 3:] / white).astype(inks.dtype)


def _looks_like_alpha(plane: NDArray) -> bool:
    """Writers mark any fourth channel as alpha; a real one is mostly clear or opaque."""
    opaque = 1 if plane.dtype.kind == "f" else np.iinfo(plane.dtype).max
    return bool((plane == opaque).any() and ((plane == 0) | (plane == opaque)).mean() > 0.5)


def _metadata(tiff: Any, keyframe: Any, stack_index: int) -> tuple[list[str], PixelSize | None]:
    """Channel names and pixel size. Metadata that makes no sense is passed over."""
    names: list[str] = []
    size = None
    try:
        if tiff.is_ome:
            names, size = _ome_metadata(tiff, stack_index)
        imagej = tiff.imagej_metadata or {}
        labels = imagej.get("Labels", [])
        if imagej.get("channels", 1) == len(labels):
            names = names or [str(label) for label in labels]
        size = size or _tagged_pixel_size(keyframe, imagej.get("unit"))
    except (ValueError, TypeError, LookupError, SyntaxError, ZeroDivisionError):
        return [], None
    if size is None or not all(math.isfinite(side) and side > 0 for side in (size.x, size.y)):
        return names, None
    if _orientation(keyframe) >= min(TRANSPOSED):
        size = PixelSize(size.y, size.x, size.unit)
    return names, size


def _as_list(value: Any) -> list[Any]:
    """xml2dict gives a list only for an element that is repeated."""
    return value if isinstance(value, list) else [value]


def _ome_metadata(tiff: Any, stack_index: int) -> tuple[list[str], PixelSize | None]:
    images = _as_list(tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"])
    pixels = images[stack_index]["Pixels"]
    names = [str(channel.get("Name", "")) for channel in _as_list(pixels.get("Channel") or [])]
    if "PhysicalSizeX" not in pixels:
        return names, None
    x = float(pixels["PhysicalSizeX"])
    unit = pixels.get("PhysicalSizeXUnit", "µm")
    if "PhysicalSizeY" not in pixels:
        return names, PixelSize(x, x, unit)
    y = float(pixels["PhysicalSizeY"])
    y_unit = pixels.get("PhysicalSizeYUnit", "µm")
    if y_unit != unit:
        y *= _METRES[y_unit] / _METRES[unit]
    return names, PixelSize(x, y, unit)


def _tagged_pixel_size(keyframe: Any, imagej_unit: str | None) -> PixelSize | None:
    if "XResolution" not in keyframe.tags:
        return None
    x, y = keyframe.resolution  # in pixels per unit
    if imagej_unit and imagej_unit not in ("pixel", "pixels"):
        unit = "µm" if imagej_unit.lower() in _MICRON_SPELLINGS else imagej_unit
        return PixelSize(1 / x, 1 / y, unit)
    millimetres = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10.0}.get(keyframe.resolutionunit)
    if millimetres is None or x <= 1:
        return None
    if is_print_resolution(dpi=x * 25.4 / millimetres):
        return None
    if millimetres / x < 0.01:
        microns = 1000 * millimetres
        return PixelSize(microns / x, microns / y, "µm")
    return PixelSize(millimetres / x, millimetres / y, "mm")
