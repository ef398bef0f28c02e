"""Finding the boxes that belong to images, wherever the usual layouts keep them."""

import functools
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.boxes import Box, Example
from kernelscope.io.annotations.box_entries import NORMALISED, Entry
from kernelscope.io.annotations.box_files import entries_around, named_entries
from kernelscope.io.annotations.box_matching import match
from kernelscope.io.annotations.mask_names import folded
from kernelscope.io.images.decoded import FLIPPED_LEFT_RIGHT, FLIPPED_UP_DOWN, TRANSPOSED
from kernelscope.io.images.reading import read_image, upright_size
from kernelscope.io.paths import IMAGE_FOLDERS, images_in, natural_order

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
        stems = {folded(image.stem) for image in members}
        if sources:
            entries = named_entries(sources, notices)
        else:
            entries = entries_around(folder, stems, notices, whole=whole)
        matched = match(entries, members, notices, report_missing=whole or bool(sources))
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
    images = [image for folder in folders for image in _images_of(folder, ignored_endings)]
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
    used = list(dict.fromkeys(image.parent for image in examples))
    if len(used) > len(folders):
        text = f"Images of several subfolders are used: {listed(list(map(str, used)))}."
        notices.append(Notice("info", "subfolders", text))
    if unannotated := [image.name for image in images if image not in examples]:
        text = f"Not used, having no annotation: {listed(unannotated)}."
        notices.append(Notice("info", "not-annotated", text))
    return examples, notices


def _images_of(folder: Path, ignored_endings: tuple[str, ...]) -> list[Path]:
    """A data set's root has its images in a folder for each subset, perhaps below `images`."""
    try:
        return images_in(folder, ignored_endings)
    except InputError as error:
        if error.notice.code != "no-images":
            raise
        holders = [folder / name for name in IMAGE_FOLDERS if (folder / name).is_dir()]
        images: list[Path] = []
        for subset in sorted((holders or [folder])[0].iterdir(), key=natural_order):
            if subset.is_dir() and not subset.name.startswith("."):
                with suppress(InputError):
                    images += images_in(subset, ignored_endings)
        if not images:
            raise
        return images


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
