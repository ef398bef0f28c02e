"""Telling what a file holds."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.io.annotations.box_files import (
    FOUND_COMMENT,
    box_files_below,
    exported_archive_comment,
    is_part_of_export,
)
from kernelscope.io.annotations.box_formats import VOC_FOUND, csv_delimiter
from kernelscope.io.annotations.coco import COCO_FOUND
from kernelscope.io.annotations.manifest import read_manifest
from kernelscope.io.annotations.mask_names import is_mask_file
from kernelscope.io.annotations.yolo import CLASS_LIST
from kernelscope.io.archive import stored_kind
from kernelscope.io.images.instruments.signatures import format_of
from kernelscope.io.images.parts import is_companion, is_image_folder, zarr_folder
from kernelscope.io.paths import (
    IMAGE_SUFFIXES,
    PROJECT_SUFFIX,
    first_bytes,
    has_image_name,
    images_in,
)
from kernelscope.io.text import decode_text

_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0|....ftyp|....jP  ",
    re.DOTALL,
)
_BOXES_KEY = re.compile(rb'"(shapes|images|annotations)"\s*:')
# An empty file, or a class number and four fractions.
_YOLO_START = re.compile(rb"\s*$|\d+( (0?\.\d+|[01](\.0*)?)\b){4}")
_MARK_WITHIN = 8192  # bytes from the start of a file
_SAVED_KINDS = ("classes", "classifier", "detector", "objects", "project")


def kind_of(path: Path) -> str:
    """Image, table, boxes, masks (outlines, not pictures), settings, or the kind of a saved model.

    By the content where that is clear, else by the name.
    """
    suffix = path.suffix.lower()
    if is_image_folder(zarr_folder(path)) or is_companion(path):
        return "image"
    with suppress(InputError):  # the reader will say what is wrong
        if _IMAGE_START.match(first_bytes(path)) or format_of(path):
            return "image"
    if suffix == PROJECT_SUFFIX:
        return "project"
    if is_part_of_export(path):
        return "boxes"
    if suffix == ".zip" and exported_archive_comment(path) is not None:
        return "boxes"
    if suffix not in IMAGE_SUFFIXES and is_mask_file(path):
        return "masks"
    if suffix == ".npz":
        kind = stored_kind(path)
        return kind if kind in _SAVED_KINDS else "metric"
    if suffix == ".json":
        return "boxes" if _BOXES_KEY.search(_read_start(path, 1 << 20) or b"") else "settings"
    if suffix == ".xml" or (suffix == ".txt" and _is_yolo(path)):
        return "boxes"
    return "image" if has_image_name(path) else "table"


def are_detections(path: Path) -> bool:
    """Whether it is a file of boxes that our detector found, or a folder of such files alone.

    To `kind_of`, a CSV of them is a table, which is what every workspace but Locate wants.
    """
    if path.is_dir():
        first = next(box_files_below(path), None) if holds_only_boxes(path) else None
        return first is not None and are_detections(first)
    with suppress(InputError):
        if listed := read_manifest(path.parent).get(path.name):
            return listed.found
    start = decode_text(_read_start(path, _MARK_WITHIN) or b"")
    match path.suffix.lower():
        case ".json":
            return f'"{COCO_FOUND}"' in start
        case ".zip":
            return exported_archive_comment(path) == FOUND_COMMENT
        case ".xml":
            return f">{VOC_FOUND}<" in start
    return csv_delimiter(start) is not None


def holds_only_boxes(folder: Path) -> bool:
    """Whether it is a folder of YOLO or VOC files, as our exports are, and has no images."""
    if not folder.is_dir():
        return False
    with suppress(InputError):
        images_in(folder)
        return False
    first = next(box_files_below(folder), None)
    if first is None:
        return False
    return is_part_of_export(first) or (first.parent / CLASS_LIST).exists()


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
