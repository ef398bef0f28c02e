"""Telling what a file holds."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.io.archive import stored_kind
from kernelscope.io.paths import IMAGE_SUFFIXES, PROJECT_SUFFIX, first_bytes

_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0|....ftyp|....jP  ",
    re.DOTALL,
)
_BOXES_KEY = re.compile(rb'"(shapes|images|annotations)"\s*:')
_YOLO_START = re.compile(rb"\s*$|\d+( (0?\.\d+|[01](\.0*)?)\b){4}")
_SAVED_KINDS = ("classes", "detector", "project")


def kind_of(path: Path) -> str:
    """Image, table, boxes, settings, or the kind of a saved model.

    By the content where that is clear, else by the name.
    """
    suffix = path.suffix.lower()
    with suppress(InputError):  # the reader will say what is wrong
        if _IMAGE_START.match(first_bytes(path)):
            return "image"
    if suffix == PROJECT_SUFFIX:
        return "project"
    if suffix == ".npz":
        return kind if (kind := stored_kind(path)) in _SAVED_KINDS else "metric"
    if suffix == ".json":
        with suppress(OSError), path.open("rb") as file:
            return "boxes" if _BOXES_KEY.search(file.read(1 << 20)) else "settings"
        return "settings"
    if suffix == ".txt" and any(os.path.exists(path.with_suffix(s)) for s in IMAGE_SUFFIXES):
        with suppress(OSError), path.open("rb") as file:
            if _YOLO_START.match(file.read(200)):
                return "boxes"
    return "image" if suffix in IMAGE_SUFFIXES else "boxes" if suffix == ".xml" else "table"
