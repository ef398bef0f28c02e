"""Which of a TIFF's stored planes form a stack, and which are smaller copies of them."""

import itertools
import math
import re
from typing import Any

import tifffile

from kernelscope.io.images.tiff.tags import orientation_of

_MOST_UNNAMED_CHANNELS = 8
_SLIDE_EXTRAS = ("Thumbnail", "Label", "Macro", "Overview", "Map")
_SLIDE_KINDS = ("svs", "ndpi", "qpi", "bif", "philips", "scn")

Pyramid = list[Any]  # a `TiffPageSeries` for each level, the full size first


def pyramids_of(tiff: Any) -> list[Pyramid]:
    found = tiff.series
    if not found:
        raise OSError("it holds no image")
    is_page_by_page = len(found) > 1 and all(
        each.kind == "shaped" and each.shape == each.keyframe.shape for each in found
    )
    if is_page_by_page or found[0].kind in ("generic", "uniform"):
        return _runs_of_pages(tiff)
    full_size = [each for each in found if not _is_extra(each)] or found
    return [list(each.levels) for each in full_size]


def _is_extra(stack: Any) -> bool:
    return stack.keyframe.is_reduced or (stack.kind in _SLIDE_KINDS and stack.name in _SLIDE_EXTRAS)


def _runs_of_pages(tiff: Any) -> list[Pyramid]:
    """In the file's order. tifffile would sort pages by size, and give all the first one's tags."""
    tiff.pages.useframes = False
    pyramids: list[list[Any]] = []
    for stored in tiff.pages:
        page = stored.aspage()
        if page.is_reduced and pyramids:
            pyramids[-1].append(page)
        elif page.shape:
            pyramids.append([page, *(each.aspage() for each in page.pages or ())])
    runs = itertools.groupby(map(_shrinking, pyramids), key=lambda levels: [*map(_look, levels)])
    return [[_stacked(level) for level in zip(*run, strict=True)] for _, run in runs]


def _shrinking(pages: list[Any]) -> list[Any]:
    """The first page, and those that show the same at ever smaller sizes."""
    levels = pages[:1]
    for page in pages[1:]:
        last = levels[-1]
        is_alike = (page.axes, page.dtype, page.samplesperpixel) == (
            last.axes,
            last.dtype,
            last.samplesperpixel,
        )
        scale = page.imagewidth / last.imagewidth
        if is_alike and scale < 1 and abs(last.imagelength * scale - page.imagelength) <= 2:
            levels.append(page)
    return levels


def _look(page: Any) -> tuple[Any, ...]:
    """All that the pages of one stack have in common."""
    tags = [page.tags.valueof(name) for name in ("XResolution", "YResolution", "ResolutionUnit")]
    return page.shape, page.dtype, page.photometric, page.extrasamples, orientation_of(page), *tags


def _stacked(pages: tuple[Any, ...]) -> Any:
    first = pages[0]
    shape = (len(pages), *first.shape)
    return tifffile.TiffPageSeries(pages, shape, first.dtype, "I" + first.axes, kind="generic")


def axes_of(stack: Any) -> str:
    # Written without axis names, an array (H, W, 5) is stored as H pages of W × 5.
    is_unnamed = re.fullmatch("Q+YX", stack.axes)
    if is_unnamed and stack.shape[-1] <= _MOST_UNNAMED_CHANNELS < min(stack.shape[-3:-1]):
        return str(stack.axes[:-3] + "YXS")
    return str(stack.axes)


def plane_axes_start(stack: Any) -> int:
    """The axes before this one count the stored planes, and the others lie within a plane."""
    shape = stack.shape
    return next(i for i in range(len(shape) + 1) if math.prod(shape[i:]) <= stack.keyframe.size)
