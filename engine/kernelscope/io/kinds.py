"""Telling what a file holds."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.io.annotations.mask_names import is_mask_file
from kernelscope.io.archive import stored_kind
from kernelscope.io.paths import IMAGE_SUFFIXES, PROJECT_SUFFIX, first_bytes

_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0|....ftyp|....jP  ",
    re.DOTALL,
)
_BOXES_KEY = re.compile(rb'"(shapes|images|annotations)"\s*:')
# An empty file, or a class number and four fractions.
_YOLO_START = re.compile(rb"\s*$|\d+( (0?\.\d+|[01](\.0*)?)\b){4}")
_SAVED_KINDS = ("classes", "classifier", "detector", "objects", "project")


def kind_of(path: Path) -> str:
    """Image, table, boxes, masks (outlines, not pictures), settings, or the kind of a saved model.

    By the content where that is clear, else by the name.
    """
    suffix = path.suffix.lower()
    with suppress(InputError):  # the reader will say what is wrong
        if _IMAGE_START.match(first_bytes(path)):
            return "image"
    if suffix == PROJECT_SUFFIX:
        return "project"
    if suffix not in IMAGE_SUFFIXES and is_mask_file(path):
        return "masks"
    if suffix == ".npz":
        kind = stored_kind(path)
        return kind if kind in _SAVED_KINDS else "metric"
    if suffix == ".json":
        return "boxes" if _BOXES_KEY.search(_read_start(path, 1 << 20) or b"") else "settings"
    if suffix == ".xml" or (suffix == ".txt" and _is_yolo(path)):
        return "boxes"
    return "image" if suffix in IMAGE_SUFFIXES else "table"


def _is_yolo(path: Path) -> bool:
    """Whether a text file lies beside an image of its name, and starts as YOLO's do."""
    if not any(os.path.exists(path.with_suffix(suffix)) for suffix in IMAGE_SUFFIXES):
        return False
    start = _read_start(path, 200)
    return start is not None and bool(_YOLO_START.match(start))


def _read_start(path: Path, size: int) -> bytes | None:
    """None if the file cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return None
