"""Which files hold boxes: those that the user names, and those that lie around images."""

import functools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.io.annotations.box_formats import (
    CLASS_LIST,
    CSV_COLUMNS,
    Entry,
    read_entries,
    yolo_names,
)
from kernelscope.io.annotations.manifest import MANIFEST, Listed, read_manifest
from kernelscope.io.paths import IMAGE_FOLDERS, IMAGE_SUFFIXES, unreadable

_SUFFIXES = (".xml", ".json", ".txt")  # where an image has several, the first wins
_BOX_FOLDERS = ("labels", "Annotations", "annotations")


class _Reader:
    """Reads a folder's list of classes once for all of its files."""

    def __init__(self) -> None:
        self._names_near = functools.cache(yolo_names)

    def read(self, file: Path, *, required: bool) -> list[Entry]:
        """Unless `required`, a file that is about something else gives nothing."""
        suffix = file.suffix.lower()
        if suffix == ".zip":
            text = f"{file.name} is an archive. Unpack it, and name the folder that it gives."
            raise InputError("bad-boxes", text)
        folder = file.absolute().parent
        entries = read_entries(file, self._names_near(folder) if suffix == ".txt" else {})
        if entries is None and required:
            text = f"{file.name} holds no boxes as PASCAL VOC, COCO, YOLO or labelme writes them."
            if suffix == ".csv":
                text = f"{file.name} lacks one of the columns {', '.join(CSV_COLUMNS)}."
                raise InputError("bad-boxes", f"{text} Name a file of found objects.")
            raise InputError("bad-boxes", f"{text} Export them in one of those formats.")
        return [_as_listed(entry) for entry in entries or []]

    def read_all(
        self, files: Iterable[Path], notices: list[Notice], *, required: bool
    ) -> list[Entry]:
        entries = []
        for file in files:
            progress.checkpoint()
            try:
                entries += self.read(file, required=required)
            except InputError as error:
                if error.notice not in notices:
                    notices.append(error.notice)
        return entries


def _listing_of(file: Path) -> Listed | None:
    """In its folder's manifest, or in that of a folder above, out of which it has been moved."""
    own_folder, *above = file.absolute().parents[:3]
    if listed := read_manifest(own_folder).get(file.name):
        return listed
    for folder in above:
        with suppress(InputError):
            listed = read_manifest(folder).get(file.name)
            if listed and not os.path.exists(folder / file.name):
                return listed
    return None


def _as_listed(entry: Entry) -> Entry:
    """With what our export noted about its file."""
    listed = _listing_of(entry.source) if entry.own_file else None
    if listed is None:
        return entry
    entry = entry._replace(image=listed.image)
    try:
        if not listed.is_unchanged(entry.source.read_bytes()):
            return entry
    except OSError as error:
        raise unreadable(entry.source, error) from error
    complete = None if listed.complete is None else frozenset(listed.complete)
    return entry._replace(found=listed.found, complete=complete)


def read_box_file(file: Path) -> list[Entry]:
    return _Reader().read(file, required=True)


def named_entries(sources: Iterable[Path], notices: list[Notice]) -> list[Entry]:
    """Of files, and of the files in and below folders. Found boxes count too."""
    reader = _Reader()
    entries = []
    sources = list(dict.fromkeys(sources))
    for source in sources:
        stands_for_folder = is_part_of_export(source) and not _may_hold_boxes(source)
        if stands_for_folder and len(sources) > 1:  # the whole of an export was selected
            continue
        if stands_for_folder or source.is_dir():
            files = box_files_below(source.parent if stands_for_folder else source)
            entries += reader.read_all(files, notices, required=False)
        else:
            entries += reader.read_all([source], notices, required=True)
    return entries


def entries_around(
    folder: Path, stems: set[str], notices: list[Notice], *, whole: bool
) -> list[Entry]:
    """Drawn boxes alone: a detector's guesses are not annotations just for lying there."""
    files = _box_files(folder, stems, whole=whole)
    entries = _Reader().read_all(files, notices, required=False)
    return [entry for entry in entries if not entry.found]


def is_part_of_export(file: Path) -> bool:
    """Whether it is one of the files of our own YOLO or VOC export."""
    try:
        return file.name == MANIFEST or file.name in read_manifest(file.parent)
    except InputError:  # the reader will say what is wrong
        return file.suffix.lower() in _SUFFIXES


def box_files_below(folder: Path) -> Iterator[Path]:
    for place, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = filter(_may_hold_boxes, (Path(place, name) for name in sorted(names)))
        yield from sorted(files, key=_rank)


def _may_hold_boxes(file: Path) -> bool:
    if file.name.startswith(".") or file.name in (CLASS_LIST, MANIFEST):
        return False
    return file.suffix.lower() in _SUFFIXES


def _rank(file: Path) -> int:
    return _SUFFIXES.index(file.suffix.lower())


def _box_folders(folder: Path) -> list[Path]:
    found = [folder, *(folder / name for name in _BOX_FOLDERS)]
    if folder.name in IMAGE_FOLDERS:
        found += [folder.parent, *(folder.parent / name for name in _BOX_FOLDERS)]
    elif folder.parent.name in IMAGE_FOLDERS:  # images/train beside labels/train
        found += [folder.parent.parent / name / folder.name for name in _BOX_FOLDERS]
    return [each for each in found if os.path.isdir(each)]


def _box_files(folder: Path, stems: set[str], *, whole: bool) -> list[Path]:
    """The files that may annotate the images with these stems; if `whole`, any image."""
    files: list[Path] = []
    with suppress(OSError):
        files = [file for each in _box_folders(folder) for file in sorted(each.iterdir())]
        files += sorted(folder.parent.glob(f"annotations/instances_{folder.name}.json"))
    image_stems = {file.stem.casefold() for file in files if file.suffix.lower() in IMAGE_SUFFIXES}

    def wanted(file: Path) -> bool:
        suffix = file.suffix.lower()
        stem = file.stem.casefold()
        if not _may_hold_boxes(file):
            return False
        if stem in stems:
            return True
        if suffix == ".txt":
            return whole and file.parent.name == "labels"
        # A JSON file that is named after no image may be COCO, which covers many.
        return whole or (suffix == ".json" and stem not in image_stems)

    return sorted(filter(wanted, files), key=_rank)
