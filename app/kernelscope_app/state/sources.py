"""Knowing a project's sources again: where they are now, and whether they have changed.

A mark identifies a file. One that was read is marked by the digest of all its content, as read.
One that never was has no results, so a quick mark will do: its size and a hash of both ends.
Version 1 projects have only quick marks.

A folder's content is the names and contents of the images below it, and of the tables that
`objects` writes. So a project or an export can be saved in it, and it is still the same.
An image in parts, such as a Zarr store, a DICOM series or a set of OME-TIFFs, is known by them all.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from kernelscope.core import progress
from kernelscope.core.digests import digest, file_digest
from kernelscope.core.notices import InputError
from kernelscope.io.images.instruments.signatures import dicom_files
from kernelscope.io.images.parts import (
    ZARR_MARKS,
    content_digest,
    is_image_folder,
    is_zarr,
    partners_of,
)
from kernelscope.io.paths import COUNT_TABLE, OBJECT_TABLE, images_below
from kernelscope.workflows.rows.sources import holds_objects

_END_BYTES = 1 << 20
_FOLDER = "folder"  # in its mark, where a file's has its size
_PARTS = "-parts:"  # in the mark of an image in parts, between its size and its `content_digest`


def _members(folder: Path) -> dict[str, Path]:
    """By their paths below it."""
    try:
        files = images_below(folder, ignored_endings=(), is_left_out=lambda _subfolder: False)
    except InputError:  # its reader will say why
        files = []
    if holds_objects(folder):
        files += [folder / OBJECT_TABLE, folder / COUNT_TABLE]
    return {file.relative_to(folder).as_posix(): file for file in files}


def content_of(path: Path) -> str | None:
    """The digest of a file or a folder, or None if it cannot be read."""
    if is_image_folder(path) or partners_of(path):
        content = content_digest(path)
        return content and f"{_size_of(path)}{_PARTS}{content}"
    if not os.path.isdir(path):
        return file_digest(path)
    contents = {}
    for name, file in _members(path).items():
        progress.checkpoint()
        contents[name] = content_digest(file)
    return f"{_FOLDER}-xxh3:{digest(contents)}"


def as_content_digest(mark: str) -> str:
    """What a batch knows an image by, given its `content_of`."""
    return mark.rpartition(_PARTS)[2]


def _quick_folder_mark(folder: Path) -> str:
    if is_zarr(folder):  # its metadata, since it may have millions of chunks
        facts: object = [file_digest(folder / name) for name in ZARR_MARKS]
    elif is_image_folder(folder):
        facts = [(file.name, file.stat().st_size) for file in dicom_files(folder)]
    else:
        facts = sorted(_members(folder))
    return f"{_FOLDER}-{digest(facts)}"


def quick_mark(path: Path) -> str:
    """Empty if the file cannot be read."""
    try:
        if os.path.isdir(path):
            return _quick_folder_mark(path)
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = file.read(_END_BYTES)
            file.seek(max(len(start), size - _END_BYTES))
            return f"{size}-{hashlib.sha256(start + file.read()).hexdigest()[:32]}"
    except OSError:
        return ""


def is_quick(mark: str) -> bool:
    return ":" not in mark


def _size_of(path: Path) -> str:
    """As a mark starts."""
    return _FOLDER if path.is_dir() else str(path.stat().st_size)


def could_be(path: Path, mark: str) -> bool:
    """Whether there is a file for a file's mark, or a folder for a folder's."""
    return os.path.isdir(path) if mark.startswith(_FOLDER) else os.path.isfile(path)


def matches(path: Path, mark: str) -> bool:
    try:
        if _size_of(path) != mark.partition("-")[0]:
            return False
    except OSError:
        return False
    return mark == (quick_mark(path) if is_quick(mark) else content_of(path))


def _paths_below(folder: Path, folder_names: set[str]) -> Iterable[Path]:
    """The folder itself, its files and stores, and the subfolders with these names.

    All subfolders would be too slow.
    """
    for root, subfolders, names in os.walk(folder):
        progress.checkpoint()
        if is_zarr(Path(root)):
            subfolders.clear()
            yield Path(root)
            continue
        if Path(root) == folder or Path(root).name in folder_names:
            yield Path(root)
        yield from (Path(root, name) for name in names)


def search(missing: Mapping[Path, str], folder: Path) -> dict[Path, Path]:
    """The new place of each missing file that is in or below a folder, by its mark."""
    waiting: dict[str, list[Path]] = {}  # by size
    for old_path, mark in missing.items():
        waiting.setdefault(mark.partition("-")[0], []).append(old_path)
    found: dict[Path, Path] = {}
    with progress.stage("Searching", str(folder)):
        for path in _paths_below(folder, {old_path.name for old_path in missing}):
            with suppress(OSError):
                same_size = waiting.get(_size_of(path), [])
                # Of several with one content, the one with this name is meant.
                for old_path in sorted(same_size, key=lambda old: old.name != path.name):
                    if matches(path, missing[old_path]):
                        found[old_path] = path
                        same_size.remove(old_path)
                        break
            if len(found) == len(missing):
                break
    return found
