"""A folder of pictures as a table, with the names of its subfolders as labels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.image import Image
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.io.annotations.mask_layouts import MASK_FOLDERS
from kernelscope.io.annotations.mask_names import is_mask_file
from kernelscope.io.images.opening import content_digest
from kernelscope.io.paths import images_below
from kernelscope.workflows.segment_exports import OUTPUT_ENDINGS

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

_SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")
_NO_CLASS = ("unlabelled", "unlabeled", "unsorted")


def _holds_masks(folder: Path) -> bool:
    name = folder.name.lower()
    if name not in MASK_FOLDERS:
        return folder.name.endswith(OUTPUT_ENDINGS)
    opposite = re.compile(rf"(no|non|not|without)[ _-]?{name}", re.IGNORECASE)
    is_a_class = any(opposite.fullmatch(other.name) for other in folder.parent.iterdir())
    return not is_a_class


def pictures_in(folder: Path) -> tuple[list[Path], list[Notice]]:
    """With those of its subfolders. Masks, our own exports and hidden files are no pictures."""
    masks = []

    def is_left_out(subfolder: Path) -> bool:
        if holds_masks := _holds_masks(subfolder):
            masks.append(subfolder)
        return holds_masks

    pictures: list[Path] = []
    for file in images_below(folder, OUTPUT_ENDINGS, is_left_out):
        (masks if is_mask_file(file) else pictures).append(file)
    names = listed([mask.relative_to(folder).as_posix() for mask in masks], most=3)
    if not pictures:
        but = f", only masks such as {names}" if masks else ""
        text = f"The folder {folder} and its subfolders hold no pictures{but}. Choose another."
        raise InputError("no-images", text)
    if not masks:
        return pictures, []
    text = f"Named like masks, so not taken for pictures: {names}. Rename any that are pictures."
    return pictures, [Notice("info", "not-images", text)]


def labels_of(names: Sequence[str]) -> list[str]:
    """Each picture's topmost subfolder. Splits such as `train`, and a wrapper, are passed over."""
    folders = [name.split("/")[:-1] for name in names]
    while True:
        tops = {parts[0] for parts in folders if parts}
        is_nested = all(len(parts) != 1 for parts in folders)
        are_splits = all(top.lower() in _SPLITS for top in tops)
        if not tops or not (are_splits or (len(tops) == 1 and is_nested)):
            break
        folders = [parts[1:] for parts in folders]
    return [parts[0] if parts and parts[0].lower() not in _NO_CLASS else "" for parts in folders]


def _read(path: Path) -> Image:
    from kernelscope.io.images.reading import read_image

    with progress.unlisted():
        return read_image(path)


def table_of_pictures(folder: Path, describe: str | None) -> Table:
    """A picture has no measurements: its size tells of the camera or the crop, not of the class."""
    from kernelscope.data.tables import pictures
    from kernelscope.data.tables.column import text_column
    from kernelscope.features.looks.describing import chosen_kind, describe_sources

    with progress.stage("List") as listing:
        files, notices = pictures_in(folder)
        listing.detail = counted(len(files), "picture")
        # A file that cannot be hashed is in no cache, so its reader gets to say what is wrong.
        sources = [
            (content_digest(file) or f"unread {file}", partial(_read, file)) for file in files
        ]
    kind, on_kind = chosen_kind(describe)
    planes = []
    looks = []
    failures = []
    for file, look in zip(files, describe_sources(sources, kind), strict=True):
        plane = Plane(file, page=1, name=file.relative_to(folder).as_posix())
        if isinstance(look, Notice):
            failures.append((plane, look))
        else:
            planes.append(plane)
            looks.append(look[None])
    if not planes:
        text = f"No picture in {folder} can be read. {failures[0][1].text}"
        raise InputError("no-images", text)

    origins = Origins(tuple(planes), plane_of_row=np.arange(len(planes)))
    names = [plane.name for plane in planes]
    labels = labels_of(names)
    folders = [pictures.folder_of(name) for name in names]
    by_role = [("id", [text_column(pictures.ID, names)])]
    if any(labels):
        by_role.append(("label", [text_column(pictures.LABEL, labels)]))
    if folders != labels:
        by_role.append(("ignored", [text_column(pictures.FOLDER, folders)]))
    by_role.append(("ignored", pictures.origin_columns(origins)))
    by_role.append(("feature", pictures.look_columns(kind, looks)))
    notices = [*pictures.left_out_notices(failures), *notices, *on_kind]
    return pictures.assembled(folder, by_role, origins, "folder of pictures", notices)
