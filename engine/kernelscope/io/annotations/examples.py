"""Finding the boxes that belong to images, wherever the usual layouts keep them."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.boxes import Box, Example
from kernelscope.io.annotations.box_formats import SHARES, Entry, read_entries, yolo_names
from kernelscope.io.images.reading import read_image, upright_size
from kernelscope.io.paths import IMAGE_FOLDERS, IMAGE_SUFFIXES, images_in

_SUFFIXES = (".xml", ".json", ".txt")  # where an image has several, the first wins
_BOX_FOLDERS = ("labels", "Annotations", "annotations")


def _box_folders(folder: Path) -> list[Path]:
    found = [folder, *(folder / name for name in _BOX_FOLDERS)]
    if folder.name in IMAGE_FOLDERS:
        found += [folder.parent, *(folder.parent / name for name in _BOX_FOLDERS)]
    elif folder.parent.name in IMAGE_FOLDERS:  # images/train beside labels/train
        found += [folder.parent.parent / name / folder.name for name in _BOX_FOLDERS]
    return [each for each in found if os.path.isdir(each)]


def _box_files(folder: Path, stems: set[str], whole: bool) -> list[Path]:
    """Those that may be about the images with these stems; if `whole`, about any image."""
    files: list[Path] = []
    with suppress(OSError):
        files = [file for each in _box_folders(folder) for file in sorted(each.iterdir())]
        files += sorted(folder.parent.glob(f"annotations/instances_{folder.name}.json"))
    others = {file.stem.casefold() for file in files if file.suffix.lower() in IMAGE_SUFFIXES}

    def wanted(file: Path) -> bool:
        suffix, stem = file.suffix.lower(), file.stem.casefold()
        if suffix not in _SUFFIXES or file.name.startswith(".") or file.name == "classes.txt":
            return False
        if stem in stems:
            return True
        if suffix == ".txt":
            return whole and file.parent.name == "labels"
        return whole or (suffix == ".json" and stem not in others)

    return sorted(filter(wanted, files), key=lambda file: _SUFFIXES.index(file.suffix.lower()))


def find_examples(
    images: Sequence[Path], sources: Sequence[Path] = (), whole: bool = False
) -> tuple[dict[Path, Example], list[Notice]]:
    """The annotated ones among `images`, from `sources` or else from the files around them.

    With `whole`, the images are all of their folders', so boxes without an image are reported.
    """
    groups: dict[Path, list[Path]] = defaultdict(list)
    for image in images:
        groups[Path() if sources else Path(os.path.abspath(image)).parent].append(image)
    examples: dict[Path, Example] = {}
    notices: list[Notice] = []
    for folder, members in groups.items():
        files = sources or _box_files(folder, {image.stem.casefold() for image in members}, whole)
        entries = _read_all(files, bool(sources), notices)
        matched = _match(entries, members, whole or bool(sources), notices)
        trimmed: dict[str, list[str]] = defaultdict(list)
        for image in filter(matched.__contains__, members):
            progress.checkpoint()
            try:
                examples[image] = _example(image, matched[image], trimmed)
            except InputError as error:
                notices.append(error.notice)
        for code, names in trimmed.items():
            text = _TRIMMED[code].format(listed(list(dict.fromkeys(names))), len(names))
            notices.append(Notice("warning", code, text))
    return examples, notices


def read_examples(
    *folders: Path, sources: Sequence[Path] = ()
) -> tuple[dict[Path, Example], list[Notice]]:
    """The annotated images of folders. Raises `InputError` if there are none."""
    for folder in folders:
        if not folder.exists():
            raise InputError("missing", f"{folder} does not exist. Check its name.")
    images = [image for folder in folders for image in images_in(folder)]
    examples, notices = find_examples(images, sources, all(map(Path.is_dir, folders)))
    if not any(example.boxes for example in examples.values()):
        text = (
            f"No image in {folder} has boxes. Put PASCAL VOC XML, COCO JSON, YOLO text or labelme "
            "JSON beside the images, or draw boxes in the Locate workspace."
        )
        raise InputError("no-boxes", " ".join([text, *(notice.text for notice in notices[:3])]))
    if left := [image.name for image in images if image not in examples]:
        text = f"Not used, having no annotation: {listed(left)}."
        notices.append(Notice("info", "not-annotated", text))
    return examples, notices


def read_box_file(
    file: Path, required: bool, names_near: Callable[[Path], dict[int, str]] = yolo_names
) -> list[Entry]:
    """Unless `required`, a file that is about something else gives nothing."""
    names = names_near(file.absolute().parent) if file.suffix.lower() == ".txt" else {}
    if (found := read_entries(file, names)) is None and required:
        text = f"{file.name} holds no boxes as PASCAL VOC, COCO, YOLO or labelme writes them."
        raise InputError("bad-boxes", f"{text} Export them in one of those formats.")
    return found or []


def _read_all(files: Iterable[Path], required: bool, notices: list[Notice]) -> list[Entry]:
    names_near, entries = functools.cache(yolo_names), []
    for file in files:
        progress.checkpoint()
        try:
            entries += read_box_file(file, required, names_near)
        except InputError as error:
            notices.append(error.notice)
    return entries


def _match(
    entries: Iterable[Entry], images: Sequence[Path], report: bool, notices: list[Notice]
) -> dict[Path, Entry]:
    """A shared stem counts most, since files are often renamed and their content is not."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    for image in images:
        for name in {image.name, image.stem}:
            by_name[name.casefold()].append(image)
    matched: dict[Path, Entry] = {}
    missing, twice = [], []
    for entry in sorted(entries, key=lambda entry: entry.source.stem.casefold() not in by_name):
        named = PureWindowsPath(entry.image)
        names = [entry.source.stem] * entry.own_file + [named.name, named.stem]
        found = next(filter(None, (by_name.get(name.casefold()) for name in names)), [])
        if not found:
            missing.append(f"{named.name or entry.source.stem} (in {entry.source.name})")
            continue

        def likeness(image: Path, entry: Entry = entry, named: PureWindowsPath = named) -> tuple:
            near = image.parent == entry.source.parent
            return image.name == named.name, image.parent.name == named.parent.name, near

        if matched.setdefault(image := max(found, key=likeness), entry) is not entry:
            twice.append(f"{image.name} (from {matched[image].source.name})")
    if missing and report:
        text = f"Boxes were left out because their image is missing: {listed(missing)}."
        notices.append(Notice("warning", "missing-image", text))
    if twice:
        text = f"Annotated more than once, so one annotation is used: {listed(twice)}."
        notices.append(Notice("info", "annotated-twice", text))
    return matched


_TRIMMED = {
    "box-clipped": "Boxes partly outside their image were clipped ({1:,}): {0}.",
    "box-dropped": "Boxes outside their image, or without area, were dropped ({1:,}): {0}.",
    "boxes-scaled": "Boxes drawn on another size of the image were scaled to it: {0}.",
    "boxes-turned": "Boxes drawn before the photo's EXIF rotation were turned with it: {0}.",
}


def _example(image: Path, entry: Entry, trimmed: dict[str, list[str]]) -> Example:
    (width, height), orientation = upright_size(image)
    boxes, (stated_width, stated_height) = entry.boxes, entry.size or (width, height)
    if orientation >= 5 and width != height and entry.size == (height, width):
        boxes = [_turned(box, orientation, width, height) for box in boxes]
        stated_width, stated_height = width, height
        trimmed["boxes-turned"].append(image.name)
    across, down = width / stated_width, height / stated_height
    if entry.size != SHARES and (across, down) != (1, 1):
        if abs(across / down - 1) > 0.02:
            raise InputError(
                "wrong-size",
                f"{entry.source.name} is about an image of {stated_width:g} × {stated_height:g}, "
                f"but {image.name} is {width} × {height}. Correct the size, or box it again.",
            )
        trimmed["boxes-scaled"].append(image.name)
    kept = []
    for box in boxes:
        corners = (round(v * by, 3) for v, by in zip(box[:4], (across, down) * 2, strict=True))
        scaled = Box(*corners, box.label, box.difficult)  # type: ignore[call-arg, arg-type]
        if (inside := scaled.within(width, height)) is None:
            trimmed["box-dropped"].append(image.name)
            continue
        if max(abs(a - b) for a, b in zip(inside[:4], scaled[:4], strict=True)) > 0.05:
            trimmed["box-clipped"].append(image.name)
        kept.append(inside)
    if boxes and not kept:  # it must not pass for an image without the object
        text = f"{image.name} is not used: its {counted(len(boxes), 'annotation')} lay outside it."
        raise InputError("box-dropped", f"{text} Check {entry.source.name}.")
    return Example(image.name, (width, height), kept, functools.partial(read_image, image))


def _turned(box: Box, orientation: int, width: int, height: int) -> Box:
    """From the stored frame to the upright one, for EXIF's orientations 5 to 8."""
    x0, x1 = (width - box.y1, width - box.y0) if orientation in (6, 7) else (box.y0, box.y1)
    y0, y1 = (height - box.x1, height - box.x0) if orientation in (7, 8) else (box.x0, box.x1)
    return Box(x0, y0, x1, y1, box.label, box.difficult)
