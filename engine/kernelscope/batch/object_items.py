"""The items of a batch of objects: which files are images, and what belongs to each.

A window's batch goes: `micrographs_in`, `items_for`, then a `Batch` of an `ObjectsTask`, and at
its end `write_tables`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os.path import realpath
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kernelscope.batch.task import Item
from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.boxes import Box
from kernelscope.io import paths
from kernelscope.io.annotations import mask_names
from kernelscope.io.annotations.mask_layouts import MASK_FOLDERS
from kernelscope.io.annotations.masks import is_mask_file, mask_for
from kernelscope.workflows.objects import BatchSpec
from kernelscope.workflows.objects_corrections import CorrectedImage, assign
from kernelscope.workflows.objects_exports import OUTPUT_ENDINGS


class Micrograph(NamedTuple):
    path: Path
    name: PurePosixPath  # its path below the folder that was given


class Own(NamedTuple):
    """What an item holds for its image alone. A change to it redoes that image and no other."""

    name: str
    corrected: tuple[CorrectedImage, ...] = ()
    notices: tuple[Notice, ...] = ()  # an error among them is why the image cannot be done
    boxes: tuple[Box, ...] | None = None  # to outline


def is_result(path: Path) -> bool:
    """Whether its name says that it is a mask, or an export of ours."""
    return path.name.endswith(OUTPUT_ENDINGS) or is_mask_file(path)


def announce_passed_over(masks: Sequence[Path]) -> None:
    """Only their names say that they are no images, so the user should hear of them."""
    if masks:
        names = listed([path.name for path in masks], most=3)
        text = f"Named like masks, so not taken for images: {names}."
        progress.announce(Notice("info", "not-images", text))


def micrographs_in(
    path: Path, recursive: bool = False, masks: Path | None = None
) -> list[Micrograph]:
    """A file as it is, or a folder's images. Exports, masks and folders of masks are left out."""
    mask_folders = []

    def holds_masks(folder: Path) -> bool:
        is_named_so = folder.name.lower() in MASK_FOLDERS or folder.name.endswith(OUTPUT_ENDINGS)
        if is_named_so or (masks and realpath(folder) == realpath(masks)):
            mask_folders.append(folder)
            return True
        return False

    if not path.is_dir() or paths.is_image_folder(path):
        return [Micrograph(path, PurePosixPath(path.name))]
    if recursive:
        files = paths.images_below(path, OUTPUT_ENDINGS, is_left_out=holds_masks)
        top = path
    else:
        files = _files_in(path)
        top = files[0].parent  # which may be the subfolder "images"
    images = [file for file in files if not is_mask_file(file)]
    if not images:
        but = f", only masks such as {files[0].name}" if files else ""
        raise InputError("no-images", f"The folder {path} holds no images{but}. Choose another.")
    announce_passed_over([*mask_folders, *sorted(set(files).difference(images))])
    return [Micrograph(file, PurePosixPath(file.relative_to(top).as_posix())) for file in images]


def _files_in(folder: Path) -> list[Path]:
    try:
        return paths.images_in(folder, OUTPUT_ENDINGS)
    except InputError as error:
        if error.notice.code != "no-images":
            raise
        text = f"The folder {folder} holds no images. To search its subfolders, use --recursive."
        raise InputError("no-images", text) from error


def _stems(images: Sequence[Micrograph]) -> dict[Path, str]:
    """Outputs lie in the same subfolders as their images."""
    by_folder = defaultdict(list)
    for image in images:
        by_folder[str(image.name.parent).casefold()].append(image)
    stems = {}
    for neighbours in by_folder.values():
        distinct = paths.output_stems([image.path for image in neighbours])
        for image, stem in zip(neighbours, distinct, strict=True):
            stems[image.path] = str(image.name.parent / stem)
    return stems


def items_for(
    images: Sequence[Micrograph],
    spec: BatchSpec,
    masks: Path | None = None,
    boxes: Mapping[Path, tuple[Box, ...] | Notice] | None = None,
) -> tuple[list[Item], list[Notice]]:
    """With notices on the batch as a whole. `masks` is the folder with each image's labels.

    `boxes` has those to outline in an image, or why it has none.
    """
    stems = _stems(images)
    assigned = assign(spec.corrected_images, [image.path for image in images])
    items = []
    for image in images:
        stem = stems[image.path]
        notices = []
        if PurePosixPath(stem).name != paths.output_stems([image.path])[0]:
            text = f"Another input has the same name, so this one is written as {stem}."
            notices.append(Notice("info", "renamed", text))
        files: tuple[Path, ...] = ()
        if masks:
            try:
                files = (mask_for(image.path, masks, relative=Path(image.name)),)
            except InputError as error:
                notices.append(error.notice)
        corrected = tuple(assigned.by_input.get(image.path, ()))
        own_boxes = boxes.get(image.path) if boxes else None
        if isinstance(own_boxes, Notice):
            notices.append(own_boxes)
            own_boxes = ()
        own = Own(str(image.name), corrected, tuple(notices), boxes=own_boxes)
        items.append(Item(image.path, stem, files=files, own=own))
    return items, _on_unused_corrections(spec, assigned.unused)


def boxes_for(
    images: Sequence[Path], files: Sequence[Path]
) -> tuple[dict[Path, tuple[Box, ...] | Notice], list[Notice]]:
    """Each image's boxes in these files, or why it has none; and notices on the files."""
    from kernelscope.io.annotations.examples import find_examples

    examples, notices = find_examples(images, files)
    errors = [notice for notice in notices if notice.level == "error"]
    names = listed([file.name for file in files])
    if not examples:
        text = f"None of these images has boxes in {names}. Check that the file is theirs."
        raise InputError("no-boxes", " ".join(each.text for each in errors[:3]) or text)
    if not errors and all(file.suffix.lower() == ".csv" for file in files):
        # A table of detections has no row for an image in which nothing was found.
        text = f"{names} has no row for this image, so it is counted as empty."
        missing = Notice("warning", "no-boxes", text)
    else:
        missing = Notice("error", "no-boxes", f"There are no usable boxes for it in {names}.")
    boxes = {path: tuple(examples[path].boxes) if path in examples else missing for path in images}
    return boxes, notices


def masks_without_image(items: Sequence[Item], folder: Path) -> list[Notice]:
    """Those in the folders where the items' masks lie."""
    stems = {
        mask_names.folded(stem) for item in items for stem in mask_names.image_stems(item.path)
    }
    used = {mask for item in items for mask in item.files}
    image_folders = {realpath(item.path.parent) for item in items}
    unused = []
    for place in sorted({folder, *(mask.parent for mask in used)}):
        # Among images, only its name tells a mask.
        holds_only_masks = realpath(place) not in image_folders
        for file in sorted(place.iterdir()):
            if file in used or file.name.startswith(".") or mask_names.is_by_product(file):
                continue
            if (marked := mask_names.marked_stem(file)) is not None:
                named = {marked}
            elif holds_only_masks and mask_names.is_picture(file):
                named = mask_names.unmarked_stems(file)
            else:
                continue
            if stems.isdisjoint(map(mask_names.folded, named)):
                unused.append(file.name)
    if not unused:
        return []
    text = f"Masks with no image of their name are not used: {listed(unused)}."
    return [Notice("warning", "mask-without-image", text)]


def _on_unused_corrections(spec: BatchSpec, unused: Sequence[CorrectedImage]) -> list[Notice]:
    notices = []
    if spec.shared.corrections.corrections:
        text = (
            "The corrections in the settings name no image, so they were not applied. "
            "Copy Command Line in the window gives settings that tie them to their images."
        )
        notices.append(Notice("warning", "corrections-without-image", text))
    if unused:
        names = listed([str(each.path) for each in unused])
        text = f"Not among the inputs, so their corrections were not applied: {names}."
        notices.append(Notice("info", "corrections-unused", text))
    return notices
