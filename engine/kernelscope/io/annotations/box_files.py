"""Which files hold boxes: those that the user names, and those that lie around images."""

import functools
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.io.annotations.box_entries import Entry
from kernelscope.io.annotations.box_formats import CSV_COLUMNS, LARGEST_FILE, read_entries
from kernelscope.io.annotations.box_matching import BOX_FOLDERS, box_folders, subset_of
from kernelscope.io.annotations.manifest import MANIFEST, Listed, read_manifest
from kernelscope.io.annotations.mask_names import folded
from kernelscope.io.annotations.yolo import CLASS_LIST, LIST_SUFFIXES, Legend, legend_near
from kernelscope.io.paths import IMAGE_FOLDERS, IMAGE_SUFFIXES, unreadable

FOUND_COMMENT = b"Kernelscope detections"  # of an archive that we export

_SUFFIXES = (".xml", ".json", ".txt")  # where an image has several, the first wins
_BAD_ARCHIVE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


class _Reader:
    """Reads a folder's list of classes once for all of its files."""

    def __init__(self, notices: list[Notice]) -> None:
        self._notices = notices
        self._legend_near = functools.cache(legend_near)

    def read(self, file: Path, *, required: bool) -> list[Entry]:
        """Unless `required`, a file that is about something else gives nothing."""
        suffix = file.suffix.lower()
        if suffix == ".zip":
            return self._read_archive(file)
        legend = self._legend_near(file.absolute().parent) if suffix == ".txt" else Legend()
        content = read_entries(file, legend)
        if content is None:
            if required:
                raise _holds_no_boxes(file)
            return []
        if legend.unreadable:
            text = f"{legend.unreadable} is damaged, so its classes and key points are not used."
            self._note(Notice("warning", "bad-class-list", text))
        entries = content.usable
        if content.faults:
            text = f"{file.name} is used without its bad entries ({content.listed_faults})."
            if lost := len(content.entries) - len(entries):
                text += f" That leaves {counted(lost, 'image')} without an annotation."
            self._note(Notice("error" if lost else "warning", "bad-entries", text))
        return [_as_listed(entry) for entry in entries]

    def read_all(self, files: Iterable[Path], *, required: bool) -> list[Entry]:
        entries = []
        for file in files:
            progress.checkpoint()
            try:
                entries += self.read(file, required=required)
            except InputError as error:
                self._note(error.notice)
        return entries

    def _note(self, notice: Notice) -> None:
        if notice not in self._notices:
            self._notices.append(notice)

    def _read_archive(self, file: Path) -> list[Entry]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "in", "archive")  # lists are looked for two folders up
            _unpack(file, folder)
            entries = self.read_all(box_files_below(folder), required=False)
        if not entries:
            raise _holds_no_boxes(file)
        return [each._replace(source=file / each.source.relative_to(folder)) for each in entries]


def _holds_no_boxes(file: Path) -> InputError:
    if file.suffix.lower() == ".csv":
        text = f"{file.name} lacks one of the columns {', '.join(CSV_COLUMNS)}."
        return InputError("bad-boxes", f"{text} Name a file of found objects.")
    text = f"{file.name} holds no boxes as PASCAL VOC, COCO, YOLO or labelme writes them."
    return InputError("bad-boxes", f"{text} Export them in one of those formats.")


def _unpack(file: Path, folder: Path) -> None:
    """Its boxes and lists of classes. zipfile keeps every member within the folder."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = [
                member
                for member in archive.infolist()
                if PurePosixPath(member.filename).suffix.lower() in (*_SUFFIXES, *LIST_SUFFIXES)
            ]
            if sum(member.file_size for member in members) > LARGEST_FILE:
                raise ValueError(f"it unpacks to over {LARGEST_FILE // 10**9} GB")
            for member in members:
                progress.checkpoint()
                archive.extract(member, folder)
    except _BAD_ARCHIVE as error:
        text = f"{file.name} cannot be unpacked ({error}). Copy or export it again."
        raise InputError("bad-boxes", text) from error


def exported_archive_comment(file: Path) -> bytes | None:
    """None unless it is a zipped YOLO or VOC export of ours."""
    with suppress(*_BAD_ARCHIVE), zipfile.ZipFile(file) as archive:
        if MANIFEST in archive.namelist():
            return archive.comment
    return None


def _listing_of(file: Path) -> Listed | None:
    """In its folder's manifest, or in that of a folder above, out of which it has been moved."""
    own_folder, *above = file.absolute().parents[:3]
    if listing := read_manifest(own_folder).get(file.name):
        return listing
    for folder in above:
        with suppress(InputError):
            listing = read_manifest(folder).get(file.name)
            if listing and not os.path.exists(folder / file.name):
                return listing
    return None


def _as_listed(entry: Entry) -> Entry:
    """With what our export noted about its file."""
    listing = _listing_of(entry.source) if entry.own_file else None
    if listing is None:
        return entry
    entry = entry._replace(image=listing.image)
    try:
        if not listing.is_unchanged(entry.source.read_bytes()):
            return entry
    except OSError as error:
        raise unreadable(entry.source, error) from error
    complete = None if listing.complete is None else frozenset(listing.complete)
    return entry._replace(found=listing.found, complete=complete)


def read_box_file(file: Path, notices: list[Notice] | None = None) -> list[Entry]:
    return _Reader([] if notices is None else notices).read(file, required=True)


def named_entries(sources: Iterable[Path], notices: list[Notice]) -> list[Entry]:
    """Of files, and of the files in and below folders. Found boxes count too."""
    reader = _Reader(notices)
    entries = []
    sources = list(dict.fromkeys(sources))
    for source in sources:
        stands_for_folder = is_part_of_export(source) and not _may_hold_boxes(source)
        if stands_for_folder and len(sources) > 1:  # the whole of an export was selected
            continue
        if stands_for_folder or source.is_dir():
            files = box_files_below(source.parent if stands_for_folder else source)
            entries += reader.read_all(files, required=False)
        else:
            entries += reader.read_all([source], required=True)
    return entries


def entries_around(
    folder: Path, stems: set[str], notices: list[Notice], *, whole: bool
) -> list[Entry]:
    """Drawn boxes alone: a detector's guesses are not annotations just for lying there."""
    files = _box_files(folder, stems, whole=whole)
    entries = _Reader(notices).read_all(files, required=False)
    for file in _files_above(folder):
        if file not in files:
            entries += _entries_from_above(file, folder, notices)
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


def _files_above(folder: Path) -> list[Path]:
    """JSON files of a data set in which this folder of images may be one of several."""
    subset = folder.parent if folder.name in IMAGE_FOLDERS else folder  # as in train/images
    root = subset.parent.parent if subset.parent.name in IMAGE_FOLDERS else subset.parent
    places = [root, *(root / name for name in BOX_FOLDERS)]
    files = dict.fromkeys(file for place in places for file in sorted(place.glob("*.json")))

    def is_for_another(file: Path) -> bool:
        name = subset_of(file)
        if any(os.path.exists(file.with_suffix(suffix)) for suffix in (".jpg", ".png")):
            return True  # labelme's, of an image that lies there
        return name != subset.name and os.path.isdir(subset.parent / name)

    return [file for file in files if _may_hold_boxes(file) and not is_for_another(file)]


def _entries_from_above(file: Path, folder: Path, notices: list[Notice]) -> list[Entry]:
    """Those that are about this folder. A file that has none is no concern of the user's."""
    subset = folder.parent if folder.name in IMAGE_FOLDERS else folder
    is_named_for_it = subset_of(file) == subset.name
    is_in_data_set = subset.parent.name in IMAGE_FOLDERS

    def is_about_folder(entry: Entry) -> bool:
        *folders, name = PureWindowsPath(entry.image).parts or [""]
        if is_named_for_it or folded(subset.name) in map(folded, folders[-2:]):
            return True
        return is_in_data_set and not folders and os.path.isfile(folder / name)

    own_notices: list[Notice] = []
    entries = _Reader(own_notices).read_all([file], required=False)
    entries = [entry for entry in entries if not entry.own_file and is_about_folder(entry)]
    if entries or is_named_for_it or is_in_data_set:
        notices += [notice for notice in own_notices if notice not in notices]
    return entries


def _box_files(folder: Path, stems: set[str], *, whole: bool) -> list[Path]:
    """The files that may annotate the images with these stems; if `whole`, any image."""
    files: list[Path] = []
    with suppress(OSError):
        places = filter(os.path.isdir, box_folders(folder))
        files = [file for place in places for file in sorted(place.iterdir())]
    image_stems = {folded(file.stem) for file in files if file.suffix.lower() in IMAGE_SUFFIXES}

    def wanted(file: Path) -> bool:
        suffix = file.suffix.lower()
        stem = folded(file.stem)
        if not _may_hold_boxes(file):
            return False
        if stem in stems:
            return True
        if suffix == ".txt":
            return whole and file.parent.name == "labels"
        # A JSON file that is named after no image may be COCO, which covers many.
        return whole or (suffix == ".json" and stem not in image_stems)

    return sorted(filter(wanted, files), key=_rank)
