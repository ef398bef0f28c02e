"""Finding the boxes that belong to images, wherever the usual layouts keep them."""

import functools
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.boxes import Box, Example
from kernelscope.io.annotations.box_files import entries_around, named_entries
from kernelscope.io.annotations.box_formats import NORMALISED, Entry
from kernelscope.io.images.decoded import FLIPPED_LEFT_RIGHT, FLIPPED_UP_DOWN, TRANSPOSED
from kernelscope.io.images.reading import read_image, upright_size
from kernelscope.io.paths import images_in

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


def find_examples(
    images: Sequence[Path], sources: Sequence[Path] = (), whole: bool = False
) -> tuple[dict[Path, Example], list[Notice]]:
    """The annotated ones among `images`, from `sources` or else from the files around them.

    `sources` are files or folders, and only they may hold a detector's boxes.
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
        if sources:
            entries = named_entries(sources, notices)
        else:
            entries = entries_around(folder, stems, notices, whole=whole)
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
        if guessed := [image.name for image, entry in matched.items() if entry.found]:
            text = f"The boxes of {listed(guessed)} were found by a detector, mistakes included."
            notices.append(Notice("info", "found-boxes", text))
    return examples, notices


def read_examples(
    *folders: Path, sources: Sequence[Path] = (), ignored_endings: tuple[str, ...] = ()
) -> tuple[dict[Path, Example], list[Notice]]:
    """The annotated images of folders. Raises `InputError` if there are none."""
    for folder in (*folders, *sources):
        if not folder.exists():
            raise InputError("missing", f"{folder} does not exist. Check its name.")
    images = [image for folder in folders for image in images_in(folder, ignored_endings)]
    whole = all(folder.is_dir() for folder in folders)
    examples, notices = find_examples(images, sources, whole=whole)
    if not any(example.boxes for example in examples.values()):
        text = (
            f"No image in {folders[-1]} has boxes. Put PASCAL VOC XML, COCO JSON, YOLO text or "
            "labelme JSON beside the images, or draw boxes in the Locate workspace. "
            "Boxes that a detector found are read only from a file or folder that you name."
        )
        if sources:
            names = listed([source.name for source in sources])
            text = f"No image in {folders[-1]} has boxes in {names}."
        raise InputError("no-boxes", " ".join([text, *(notice.text for notice in notices[:3])]))
    if unannotated := [image.name for image in images if image not in examples]:
        text = f"Not used, having no annotation: {listed(unannotated)}."
        notices.append(Notice("info", "not-annotated", text))
    return examples, notices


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
    claims: list[tuple[Path, Entry]] = []
    missing = []
    for entry in entries:
        if claimed := _find_image(entry, by_name):
            claims.append((claimed, entry))
        else:
            name = PureWindowsPath(entry.image).name or entry.source.stem
            missing.append(f"{name} (in {entry.source.name})")

    def strength(claim: tuple[Path, Entry]) -> tuple[bool, bool, int]:
        image, entry = claim
        shares_stem = entry.source.stem.casefold() == image.stem.casefold()
        # The name in the file tells apart images of one name in different folders.
        shared = _shared_ending(image, entry.image)
        return not entry.found, shares_stem, shared if shared > 1 else 0

    matched: dict[Path, Entry] = {}
    repeated = []
    for image, entry in sorted(claims, key=strength, reverse=True):
        if image in matched:
            repeated.append(f"{image.name} (from {matched[image].source.name})")
        else:
            matched[image] = entry
    if missing and report_missing:
        text = f"Boxes were left out because their image is missing: {listed(missing)}."
        notices.append(Notice("warning", "missing-image", text))
    if repeated:
        text = f"Annotated more than once, so one annotation is used: {listed(repeated)}."
        notices.append(Notice("info", "annotated-twice", text))
    return matched


def _shared_ending(image: Path, stated: str) -> int:
    """How many parts at the end of the two paths are the same."""
    own_parts = reversed(Path(os.path.abspath(image)).parts)
    pairs = zip(own_parts, reversed(PureWindowsPath(stated).parts), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _find_image(entry: Entry, by_name: dict[str, list[Path]]) -> Path | None:
    stated = PureWindowsPath(entry.image)  # it splits at either kind of slash

    def likeness(image: Path) -> tuple[int, bool, bool, int]:
        shared = _shared_ending(image, entry.image)
        same_folder_name = image.parent.name == stated.parent.name
        beside_annotation = image.parent == entry.source.parent
        # Of 1.png and a/1.png, the bare name means the first.
        depth = len(Path(os.path.abspath(image)).parts)
        return shared, same_folder_name, beside_annotation, -depth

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
    return Example(image.name, size=(width, height), boxes=kept, read=read, complete=entry.complete)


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
