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
from kernelscope.io.annotations.box_formats import NORMALISED, Entry, read_entries, yolo_names
from kernelscope.io.images.decoded import FLIPPED_LEFT_RIGHT, FLIPPED_UP_DOWN, TRANSPOSED
from kernelscope.io.images.reading import read_image, upright_size
from kernelscope.io.paths import IMAGE_FOLDERS, IMAGE_SUFFIXES, images_in

_SUFFIXES = (".xml", ".json", ".txt")  # where an image has several, the first wins
_BOX_FOLDERS = ("labels", "Annotations", "annotations")
_ASPECT_TOLERANCE = 0.02  # a stated size within this of the image's shape is a resized copy
_UNREPORTED_CLIP = 0.05  # pixels; clipping by less is put down to rounding
_ADJUSTMENT_TEXTS = {
    "box-clipped": "Boxes partly outside their image were clipped ({count:,}): {images}.",
    "box-dropped": (
        "Boxes outside their image, or without area, were dropped ({count:,}): {images}."
    ),
    "boxes-scaled": "Boxes drawn on another size of the image were scaled to it: {images}.",
    "boxes-turned": "Boxes drawn before the photo's EXIF rotation were turned with it: {images}.",
}

# For each notice code, an image's name for every time that it was adjusted so.
_Adjustments = defaultdict[str, list[str]]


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
        if suffix not in _SUFFIXES or file.name.startswith(".") or file.name == "classes.txt":
            return False
        if stem in stems:
            return True
        if suffix == ".txt":
            return whole and file.parent.name == "labels"
        # A JSON file that is named after no image may be COCO, which covers many.
        return whole or (suffix == ".json" and stem not in image_stems)

    return sorted(filter(wanted, files), key=lambda file: _SUFFIXES.index(file.suffix.lower()))


def find_examples(
    images: Sequence[Path], sources: Sequence[Path] = (), whole: bool = False
) -> tuple[dict[Path, Example], list[Notice]]:
    """The annotated ones among `images`, from `sources` or else from the files around them.

    `whole` says that `images` are all that their folders hold. Boxes without an image are then
    reported.
    """
    groups: dict[Path, list[Path]] = defaultdict(list)
    for image in images:
        # Given sources serve all images at once; otherwise each folder is searched.
        folder = Path() if sources else Path(os.path.abspath(image)).parent
        groups[folder].append(image)
    examples: dict[Path, Example] = {}
    notices: list[Notice] = []
    for folder, members in groups.items():
        stems = {image.stem.casefold() for image in members}
        files = sources or _box_files(folder, stems, whole=whole)
        entries = _read_all(files, notices, required=bool(sources))
        matched = _match(entries, members, notices, report_missing=whole or bool(sources))
        adjustments: _Adjustments = defaultdict(list)
        for image in members:
            if image not in matched:
                continue
            progress.checkpoint()
            try:
                examples[image] = _example(image, matched[image], adjustments)
            except InputError as error:
                notices.append(error.notice)
        for code, names in adjustments.items():
            distinct_names = list(dict.fromkeys(names))
            text = _ADJUSTMENT_TEXTS[code].format(images=listed(distinct_names), count=len(names))
            notices.append(Notice("warning", code, text))
    return examples, notices


def read_examples(
    *folders: Path, sources: Sequence[Path] = (), ignored_endings: tuple[str, ...] = ()
) -> tuple[dict[Path, Example], list[Notice]]:
    """The annotated images of folders. Raises `InputError` if there are none."""
    for folder in folders:
        if not folder.exists():
            raise InputError("missing", f"{folder} does not exist. Check its name.")
    images = [image for folder in folders for image in images_in(folder, ignored_endings)]
    whole = all(folder.is_dir() for folder in folders)
    examples, notices = find_examples(images, sources, whole=whole)
    if not any(example.boxes for example in examples.values()):
        text = (
            f"No image in {folders[-1]} has boxes. Put PASCAL VOC XML, COCO JSON, YOLO text or "
            "labelme JSON beside the images, or draw boxes in the Locate workspace."
        )
        raise InputError("no-boxes", " ".join([text, *(notice.text for notice in notices[:3])]))
    if unannotated := [image.name for image in images if image not in examples]:
        text = f"Not used, having no annotation: {listed(unannotated)}."
        notices.append(Notice("info", "not-annotated", text))
    return examples, notices


def read_box_file(
    file: Path, required: bool, names_near: Callable[[Path], dict[int, str]] = yolo_names
) -> list[Entry]:
    """Unless `required`, a file that is about something else gives nothing."""
    names = names_near(file.absolute().parent) if file.suffix.lower() == ".txt" else {}
    entries = read_entries(file, names)
    if entries is None and required:
        text = f"{file.name} holds no boxes as PASCAL VOC, COCO, YOLO or labelme writes them."
        raise InputError("bad-boxes", f"{text} Export them in one of those formats.")
    return entries or []


def _read_all(files: Iterable[Path], notices: list[Notice], *, required: bool) -> list[Entry]:
    names_near = functools.cache(yolo_names)
    entries = []
    for file in files:
        progress.checkpoint()
        try:
            entries += read_box_file(file, required=required, names_near=names_near)
        except InputError as error:
            notices.append(error.notice)
    return entries


def _match(
    entries: Iterable[Entry], images: Sequence[Path], notices: list[Notice], *, report_missing: bool
) -> dict[Path, Entry]:
    """The entry for each image that has one.

    A stem shared with the annotation's file counts for more than the name written inside it,
    since files are often renamed without their content being changed.
    """
    by_name: dict[str, list[Path]] = defaultdict(list)
    for image in images:
        for name in {image.name, image.stem}:
            by_name[name.casefold()].append(image)
    matched: dict[Path, Entry] = {}
    missing = []
    repeated = []
    shared_stems_first = sorted(
        entries, key=lambda each: each.source.stem.casefold() not in by_name
    )
    for entry in shared_stems_first:
        found = _find_image(entry, by_name)
        if found is None:
            name = PureWindowsPath(entry.image).name or entry.source.stem
            missing.append(f"{name} (in {entry.source.name})")
        elif found in matched:
            repeated.append(f"{found.name} (from {matched[found].source.name})")
        else:
            matched[found] = entry
    if missing and report_missing:
        text = f"Boxes were left out because their image is missing: {listed(missing)}."
        notices.append(Notice("warning", "missing-image", text))
    if repeated:
        text = f"Annotated more than once, so one annotation is used: {listed(repeated)}."
        notices.append(Notice("info", "annotated-twice", text))
    return matched


def _find_image(entry: Entry, by_name: dict[str, list[Path]]) -> Path | None:
    stated = PureWindowsPath(entry.image)  # it splits at either kind of slash

    def likeness(image: Path) -> tuple[bool, bool, bool]:
        same_name = image.name == stated.name
        same_folder_name = image.parent.name == stated.parent.name
        beside_annotation = image.parent == entry.source.parent
        return same_name, same_folder_name, beside_annotation

    names = [stated.name, stated.stem]
    if entry.own_file:
        names.insert(0, entry.source.stem)
    for name in names:
        if candidates := by_name.get(name.casefold()):
            return max(candidates, key=likeness)
    return None


def _example(image: Path, entry: Entry, adjustments: _Adjustments) -> Example:
    """The entry's boxes in the pixels of the upright image."""
    (width, height), orientation = upright_size(image)
    boxes = entry.boxes
    stated_width, stated_height = entry.size or (width, height)
    if orientation in TRANSPOSED and width != height and entry.size == (height, width):
        boxes = [_turned(box, orientation, width, height) for box in boxes]
        stated_width, stated_height = width, height
        adjustments["boxes-turned"].append(image.name)
    x_scale = width / stated_width
    y_scale = height / stated_height
    if entry.size != NORMALISED and (x_scale, y_scale) != (1, 1):
        if abs(x_scale / y_scale - 1) > _ASPECT_TOLERANCE:
            raise InputError(
                "wrong-size",
                f"{entry.source.name} is about an image of {stated_width:g} × {stated_height:g}, "
                f"but {image.name} is {width} × {height}. Correct the size, or box it again.",
            )
        adjustments["boxes-scaled"].append(image.name)
    kept = []
    for box in boxes:
        scaled = _scaled(box, x_scale, y_scale)
        clipped = scaled.within(width, height)
        if clipped is None:
            adjustments["box-dropped"].append(image.name)
            continue
        shifts = [abs(new - old) for new, old in zip(clipped[:4], scaled[:4], strict=True)]
        if max(shifts) > _UNREPORTED_CLIP:
            adjustments["box-clipped"].append(image.name)
        kept.append(clipped)
    if boxes and not kept:  # it must not pass for an image without the object
        text = f"{image.name} is not used: its {counted(len(boxes), 'annotation')} lay outside it."
        raise InputError("box-dropped", f"{text} Check {entry.source.name}.")
    read = functools.partial(read_image, image)
    return Example(image.name, size=(width, height), boxes=kept, read=read)


def _scaled(box: Box, x_scale: float, y_scale: float) -> Box:
    return box._replace(
        x0=round(box.x0 * x_scale, 3),
        y0=round(box.y0 * y_scale, 3),
        x1=round(box.x1 * x_scale, 3),
        y1=round(box.y1 * y_scale, 3),
    )


def _turned(box: Box, orientation: int, width: int, height: int) -> Box:
    """From the stored frame to the upright one, for an orientation that swaps the sides."""
    box = box._replace(x0=box.y0, y0=box.x0, x1=box.y1, y1=box.x1)
    if orientation in FLIPPED_LEFT_RIGHT:
        box = box._replace(x0=width - box.x1, x1=width - box.x0)
    if orientation in FLIPPED_UP_DOWN:
        box = box._replace(y0=height - box.y1, y1=height - box.y0)
    return box
