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
from kernelscope.data.image import PixelSize, check_size
from kernelscope.io.images.decoded import Decoded, check_page, upright

_PRINT_DPI = (72, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400)
_PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_DECODED_AS_RGB = ((PHOTOMETRIC.YCBCR, COMPRESSION.JPEG), (PHOTOMETRIC.YCBCR, COMPRESSION.OJPEG))
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.PALETTE)


@contextmanager
def _complaints() -> Iterator[list[str]]:
    """tifffile logs damage and carries on; collect what it says on this thread."""
    heard: list[str] = []
    thread = threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            heard.append(record.getMessage())
        return record.thread != thread

    tifffile.logger().addFilter(collect)
    try:
        yield heard
    finally:
        tifffile.logger().removeFilter(collect)


def decode_tiff(path: Path, page: int) -> Decoded:
    with _complaints() as complaints, tifffile.TiffFile(path) as tiff:
        if not tiff.series:
            raise OSError("it holds no image")
        stacks = [s for s in tiff.series if not s.keyframe.is_reduced] or tiff.series
        counts = [math.prod(_page_shape(stack)) for stack in stacks]
        check_page(path.name, page, sum(counts))
        which = int(np.searchsorted(np.cumsum(counts), page))
        stack, first = stacks[which], stacks[which].keyframe
        values = _read_page(path.name, stack, page - 1 - sum(counts[:which]))
        values = upright(values, int(first.tags.valueof("Orientation", 1)))
        decoded = Decoded(values, "TIFF", sum(counts))
        scientific = tiff.is_ome or tiff.is_imagej
        if scientific:
            decoded.format = "OME-TIFF" if tiff.is_ome else "ImageJ TIFF"
        if values.shape[2] == first.samplesperpixel:
            _interpret_samples(path.name, decoded, first, scientific)
        names, decoded.pixel_size = _metadata(tiff, first, which)
        if not decoded.is_colour and len(set(names)) == decoded.pixels.shape[2] and all(names):
            decoded.channel_names = tuple(names)
    if complaints:
        text = f"{path.name} is partly damaged, so pages or metadata may be missing."
        decoded.notices.append(Notice("warning", "damaged-metadata", text))
    return decoded


def _axes(stack: Any) -> str:
    # Written without axis names, an array (H, W, 5) is stored as H pages of W × 5.
    unnamed = re.fullmatch("Q+YX", stack.axes) and stack.shape[-1] <= 8 < min(stack.shape[-3:-1])
    return stack.axes[:-3] + "YXS" if unnamed else str(stack.axes)


def _page_shape(stack: Any) -> list[int]:
    """The sizes of the axes, such as depth and time, that are offered as pages."""
    return [n for n, a in zip(stack.shape, _axes(stack), strict=True) if a not in "YXCS"]


def _read_page(name: str, stack: Any, index: int) -> NDArray:
    """One page as (height, width, channels), decoding no other."""
    axes, first = _axes(stack), stack.keyframe
    if "Y" not in axes or "X" not in axes or stack.dtype.kind not in "buif":
        text = f"{name} holds {stack.dtype} values with axes {axes}, not an image of real numbers."
        raise InputError("unsupported", text + " Save it as grey, RGB or channels.")
    height, width = stack.shape[axes.index("Y")], stack.shape[axes.index("X")]
    check_size(
        name, height, width, stack.size // max(1, height * width * math.prod(_page_shape(stack)))
    )
    check_size(name, first.imagelength, first.imagewidth, first.samplesperpixel * first.imagedepth)

    position = iter(np.unravel_index(index, _page_shape(stack)))
    wanted = tuple(slice(None) if axis in "YXCS" else int(next(position)) for axis in axes)
    outer = next(i for i in range(len(axes) + 1) if math.prod(stack.shape[i:]) <= first.size)
    planes = np.arange(math.prod(stack.shape[:outer])).reshape(stack.shape[:outer])[wanted[:outer]]
    values = np.stack([_read_plane(stack, int(plane)) for plane in np.ravel(planes)])
    values = values.reshape(np.shape(planes) + stack.shape[outer:])[(..., *wanted[outer:])]
    kept = [axis for axis in axes if axis in "YXCS"]
    values = np.moveaxis(values, (kept.index("Y"), kept.index("X")), (0, 1))
    return values.reshape(height, width, -1)


def _read_plane(stack: Any, index: int) -> NDArray:
    first, handle = stack.keyframe, stack.parent.filehandle
    if stack.is_truncated:  # ImageJ describes only the first plane of a large stack
        handle.seek(stack.dataoffset + index * first.nbytes)
        return np.asarray(handle.read_array(stack.parent.byteorder + first.dtype.char, first.size))
    plane = stack[index]
    if plane is None:
        raise OSError("a plane is missing, perhaps kept in another file")
    ends = map(sum, zip(plane.dataoffsets, plane.databytecounts, strict=True))
    if max(ends) > plane.parent.filehandle.size:
        raise OSError("the file ends before its pixels do")
    return np.asarray(plane.asarray())


def _interpret_samples(name: str, decoded: Decoded, first: Any, scientific: bool) -> None:
    """Turn stored samples into colours, channels and alpha."""
    values, meaning = decoded.pixels, first.photometric
    if values.dtype == np.bool_ and meaning != PHOTOMETRIC.PALETTE:
        values = values.astype(np.uint8) * 255
    marked = first.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    if marked and not scientific:
        if values.dtype == np.uint8 or _looks_like_alpha(values[..., -1]):
            values, decoded.alpha = values[..., :-1], values[..., -1]
        else:
            text = "The last channel is marked as alpha but holds data, so it is used as a channel."
            decoded.notices.append(Notice("info", "alpha-as-channel", text))
    if meaning == PHOTOMETRIC.PALETTE:
        decoded.indices = values[..., 0].astype(np.uint16)
        # In ImageJ a palette is only a way to display measurements.
        if not scientific:
            table = first.colormap.T >> (8 if first.colormap.max() > 255 else 0)
            values = table.astype(np.uint8)[decoded.indices]
    elif meaning == PHOTOMETRIC.MINISWHITE and values.dtype.kind == "u" and not scientific:
        values = (255 if first.bitspersample == 1 else 2**first.bitspersample - 1) - values
    elif meaning == PHOTOMETRIC.SEPARATED and values.shape[2] == 4 and values.dtype.kind == "u":
        white = np.iinfo(values.dtype).max
        left = (white - values).astype(np.float32)
        values = np.rint(left[..., :3] * left[..., 3:] / white).astype(values.dtype)
    elif meaning not in _PLAIN and (meaning, first.compression) not in _DECODED_AS_RGB:
        model = getattr(meaning, "name", meaning)
        text = f"{name} uses the colour model {model}. Save it as RGB, grey or channels."
        raise InputError("unsupported", text)
    decoded.pixels, decoded.is_colour = values, meaning in _COLOUR and values.shape[2] == 3


def _looks_like_alpha(plane: NDArray) -> bool:
    """Writers mark any fourth channel as alpha; a real one is mostly clear or opaque."""
    opaque = 1 if plane.dtype.kind == "f" else np.iinfo(plane.dtype).max
    return bool((plane == opaque).any() and ((plane == 0) | (plane == opaque)).mean() > 0.5)


def _metadata(tiff: Any, first: Any, which: int) -> tuple[list[str], PixelSize | None]:
    """Channel names and pixel size. Metadata that makes no sense is passed over."""
    try:
        names, size = _ome_metadata(tiff, which) if tiff.is_ome else ([], None)
        imagej = tiff.imagej_metadata or {}
        if imagej.get("channels", 1) == len(labels := imagej.get("Labels", [])):
            names = names or [str(label) for label in labels]
        size = size or _tagged_pixel_size(first, imagej.get("unit"))
    except (ValueError, TypeError, LookupError, SyntaxError, ZeroDivisionError):
        return [], None
    if size is None or not all(math.isfinite(side) and side > 0 for side in size[:2]):
        return names, None
    turned = int(first.tags.valueof("Orientation", 1)) >= 5
    return names, PixelSize(size.y, size.x, size.unit) if turned else size


def _ome_metadata(tiff: Any, which: int) -> tuple[list[str], PixelSize | None]:
    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    pixels = listed(tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"])[which]["Pixels"]
    names = [str(channel.get("Name", "")) for channel in listed(pixels.get("Channel") or [])]
    if "PhysicalSizeX" not in pixels:
        return names, None
    x, unit = float(pixels["PhysicalSizeX"]), pixels.get("PhysicalSizeXUnit", "µm")
    if "PhysicalSizeY" not in pixels:
        return names, PixelSize(x, x, unit)
    y, y_unit = float(pixels["PhysicalSizeY"]), pixels.get("PhysicalSizeYUnit", "µm")
    if y_unit != unit:
        metres = {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
        y *= metres[y_unit] / metres[unit]
    return names, PixelSize(x, y, unit)


def _tagged_pixel_size(first: Any, imagej_unit: str | None) -> PixelSize | None:
    if "XResolution" not in first.tags:
        return None
    x, y = first.resolution
    if imagej_unit and imagej_unit not in ("pixel", "pixels"):
        micron = imagej_unit.lower() in ("micron", "microns", "um", "\\u00b5m", "μm")
        return PixelSize(1 / x, 1 / y, "µm" if micron else imagej_unit)
    # Cameras and editors fill in a print resolution that says nothing about the subject.
    millimetres = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10.0}.get(first.resolutionunit)
    if millimetres is None or x <= 1:
        return None
    if any(math.isclose(x * 25.4 / millimetres, dpi, rel_tol=0.015) for dpi in _PRINT_DPI):
        return None
    scale, unit = (1000 * millimetres, "µm") if millimetres / x < 0.01 else (millimetres, "mm")
    return PixelSize(scale / x, scale / y, unit)
