"""Finding the masks that belong to images, wherever the usual layouts keep them."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.io.annotations import mask_names
from kernelscope.io.annotations.mask_names import folded
from kernelscope.io.paths import natural_order, unreadable

_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "raw")
MASK_FOLDERS = ("masks", "mask", "labels", "truth", "ground_truth", "gt", "rois", "annotations")
_TRAINING_FOLDERS = ("train", "training")
# What one run of a tool saves, in several forms. The first is the most exact.
_CELLPOSE_FORMS = ("_masks.tif", "_masks.tiff", "_masks.png", "_seg.npy", "_rois.zip")
_OWN_FORMS = (
    *(".objects.tif", ".objects.ome.zarr", ".rois.zip", ".objects.geojson"),
    *(".labels.tif", ".labels.ome.zarr", ".labels.png"),
)
_PROBLEMS = (
    Notice("warning", "mask-without-image", "Masks with no image of their name are not used: {}."),
    Notice("warning", "several-masks", "Not used, having several masks: {}. Keep one for each."),
    Notice(
        "warning",
        "several-images",
        "Masks that fit several images are not used: {}. Give each image a name of its own.",
    ),
    Notice("info", "other-masks", "Passed over, since their images have a better mask: {}."),
    Notice("info", "not-annotated", "Not used, having no mask: {}."),
)


class Pairing(NamedTuple):
    pairs: list[tuple[Path, Path]]  # image, mask
    notices: list[Notice]


class _Index:
    """Files, by the stems under which images and masks refer to each other."""

    def __init__(self, stems: dict[Path, set[str]]) -> None:
        self.stems = stems
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file, own_stems in stems.items():
            for stem in own_stems:
                self._files[folded(stem)].append(file)

    def find(self, stems: set[str]) -> list[Path]:
        """Files that spell a stem exactly so, or else those that differ in case."""
        found = {file for stem in stems for file in self._files.get(folded(stem), [])}
        exact = [file for file in found if self.stems[file] & stems]
        return sorted(exact or found)


class _Listing(NamedTuple):
    marked: _Index  # the files whose names say that they are masks
    images: _Index  # the other pictures
    unmarked: _Index  # the same pictures, were they masks

    def masks(self, stems: set[str]) -> list[Path]:
        """Where this is a folder of masks."""
        return self.marked.find(stems) or self.unmarked.find(stems)


def pair_masks(folder: Path, recursive: bool = False) -> Pairing:
    """The images in or around a folder that have one mask each. No mask is read.

    Raises `InputError` if there are none.
    """
    if not os.path.exists(folder):
        raise InputError("missing", f"{folder} does not exist. Check its name.")
    if not os.path.isdir(folder):
        text = f"{folder} is a file. Choose the folder that holds the images and their masks."
        raise InputError("not-a-folder", text)
    folder = Path(os.path.abspath(folder))  # the names above it are part of some layouts
    layouts = _layouts(_tree(folder) if recursive else [folder])
    notices = []
    if not any(_listing(images).images.stems for images in layouts):
        holders = [folder, *_subfolders(folder, _IMAGE_FOLDERS)]
        training = [each for holder in holders for each in _subfolders(holder, _TRAINING_FOLDERS)]
        if training:
            layouts = _layouts(training[:1])
            text = f"Only the subfolder {training[0]} is used."
            notices.append(Notice("info", "training-folder", text))
    pairs = []
    problems: dict[str, list[str]] = defaultdict(list)
    for image_folder, mask_folders in layouts.items():
        progress.checkpoint()
        pairs += _pair(image_folder, mask_folders, problems, shown_from=folder)
    for notice in _PROBLEMS:
        if names := problems[notice.code]:
            notices.append(notice._replace(text=notice.text.format(listed(names))))
    if not pairs:
        text = (
            f"No image in {folder} has a mask. Put <name>.masks.png, <name>_masks.tif, ImageJ "
            "ROIs as <name>.zip or <name>.geojson beside each image, or use the folders "
            "images and masks."
        )
        causes = [notice.text for notice in notices if notice.level == "warning"]
        raise InputError("no-masks", " ".join([text, *causes]))
    return Pairing(pairs, notices)


def mask_for(image_path: Path, folder: Path, relative: Path | None = None) -> Path:
    """The image's mask in `folder`. Raises `InputError` if there is none, or a choice.

    `relative` is the image's path within a tree of images, whose subfolders `folder` may mirror.
    A file in place of `folder` is the mask itself.
    """
    if os.path.isfile(folder):
        return folder
    if not os.path.exists(folder):
        raise InputError("missing", f"{folder} does not exist. Check its name.")
    masks: list[Path] = []
    for place in _places(image_path, folder, relative or Path(image_path.name)):
        if masks := _best(_masks_around(place, image_path)):
            break
    if not masks:
        text = (
            f"{image_path.name} has no mask in {folder}. Name it {image_path.stem}.masks.png, "
            f"{image_path.stem}_masks.tif, {image_path.stem}.zip or {image_path.stem}.geojson."
        )
        raise InputError("no-mask", text)
    if len(masks) > 1:
        names = listed([os.path.relpath(mask, folder) for mask in masks])
        text = f"{image_path.name} has several masks in {folder}: {names}. Keep one."
        raise InputError("several-masks", text)
    rivals = _listing(image_path.parent).images.find(_stems_of(masks[0]))
    images = {image.name for image in (image_path, *rivals)}
    if len(images) > 1:
        text = (
            f"{masks[0].name} fits several images: {listed(sorted(images))}. "
            "Give each image a name of its own."
        )
        raise InputError("several-images", text)
    return masks[0]


def _places(image: Path, folder: Path, relative: Path) -> Iterator[Path]:
    """Where in `folder` an image's mask may be, the likeliest place first."""
    mirrors = [folder / relative.parent]
    if folded(relative.parent.name) in _IMAGE_FOLDERS:
        mirrors.append(folder / relative.parent.parent)
    yield from filter(os.path.isdir, mirrors)
    # One flat folder serves a tree, but only for names that the tree holds once.
    if relative.parent.parts and not _holds_pairs(folder):
        root = Path(os.path.abspath(image)).parents[len(relative.parent.parts)]
        others = [each for each in _tree(root) if each == root or not each.samefile(folder)]
        if sum(len(_listing(each).images.find({image.stem})) for each in others) == 1:
            yield folder


def _layouts(folders: Iterable[Path]) -> dict[Path, list[Path]]:
    """The folders of images that these stand for, each with its folders of masks."""
    layouts: dict[Path, list[Path]] = defaultdict(list)
    for folder in folders:
        for images, mask_folders in _layouts_at(folder):
            layouts[images] += [each for each in mask_folders if each not in layouts[images]]
    return layouts


def _layouts_at(folder: Path) -> list[tuple[Path, list[Path]]]:
    mask_folders = _subfolders(folder, MASK_FOLDERS)
    if image_folders := _subfolders(folder, _IMAGE_FOLDERS):
        if _listing(folder).images.stems and folded(image_folders[0].name) != "images":
            return [(folder, mask_folders)]  # a folder "raw" beside the images that were outlined
        return [(folder, []), (image_folders[0], mask_folders)]
    name = folded(folder.name)
    if name in _IMAGE_FOLDERS:
        return [(folder, _subfolders(folder.parent, MASK_FOLDERS) + mask_folders)]
    if name in MASK_FOLDERS and not _holds_pairs(folder):
        images = _subfolders(folder.parent, _IMAGE_FOLDERS) or [folder.parent]
        return [(images[0], [folder])]
    # images/train beside masks/train
    if folded(folder.parent.name) in _IMAGE_FOLDERS:
        return [(folder, _cousins(folder, MASK_FOLDERS) + mask_folders)]
    if folded(folder.parent.name) in MASK_FOLDERS and (images := _cousins(folder, _IMAGE_FOLDERS)):
        return [(images[0], [folder])]
    return [(folder, mask_folders)]


def _cousins(folder: Path, parent_names: Iterable[str]) -> list[Path]:
    """Folders of the same name within those beside its parent."""
    parents = _subfolders(folder.parent.parent, parent_names)
    return [parent / folder.name for parent in parents if os.path.isdir(parent / folder.name)]


def _holds_pairs(folder: Path) -> bool:
    listing = _listing(folder)
    return any(listing.images.find(stems) for stems in listing.marked.stems.values())


def _pair(
    image_folder: Path,
    mask_folders: Sequence[Path],
    problems: dict[str, list[str]],
    shown_from: Path,
) -> list[tuple[Path, Path]]:
    """Adds the names of the files that it leaves out to `problems`, by notice code."""

    def shown(file: Path) -> str:
        return Path(os.path.relpath(file, shown_from)).as_posix()

    listings = {place: _listing(place) for place in (image_folder, *mask_folders)}
    images = listings[image_folder].images
    unclaimed = {mask for listing in listings.values() for mask in listing.marked.stems}
    unclaimed.update(mask for place in mask_folders for mask in listings[place].unmarked.stems)
    pairs = []
    for image, stems in images.stems.items():
        found = listings[image_folder].marked.find(stems)
        for place in mask_folders:
            found += listings[place].masks(stems)
        if not found and len(images.stems) == 1:
            found = [mask for listing in listings.values() for mask in listing.marked.find({""})]
        unclaimed.difference_update(found)
        masks = _best(found)
        if not masks:
            problems["not-annotated"].append(shown(image))
        elif len(masks) > 1:
            problems["several-masks"].append(f"{shown(image)} ({', '.join(map(shown, masks))})")
        elif len(rivals := {image, *images.find(_stems_of(masks[0]))}) > 1:
            entry = f"{shown(masks[0])} ({', '.join(sorted(map(shown, rivals)))})"
            if entry not in problems["several-images"]:
                problems["several-images"].append(entry)
        else:
            pairs.append((image, masks[0]))
            problems["other-masks"] += [shown(mask) for mask in found if mask != masks[0]]
    problems["mask-without-image"] += map(shown, sorted(unclaimed, key=natural_order))
    return pairs


def _masks_around(folder: Path, image: Path) -> list[Path]:
    """In a folder that was given as that of the masks, or in its usual subfolders."""

    def lies_in(place: Path) -> bool:
        return os.path.realpath(place) == os.path.realpath(image.parent)

    listing = _listing(folder)
    stems = mask_names.image_stems(image)
    found = listing.marked.find(stems)
    for place in _subfolders(folder, MASK_FOLDERS):
        if not lies_in(place):
            found += _listing(place).masks(stems)
    if not found and not lies_in(folder):
        found = listing.unmarked.find(stems)
    if not found and len(_listing(image.parent).images.stems) == 1:
        found = listing.marked.find({""})
    return found


def _stems_of(mask: Path) -> set[str]:
    marked = mask_names.marked_stem(mask)
    return mask_names.unmarked_stems(mask) if marked is None else {marked}


def _best(masks: list[Path]) -> list[Path]:
    """Without our own results where there is another mask, and without other forms of one mask."""
    masks = [mask for mask in masks if not mask.name.endswith(_OWN_FORMS)] or masks
    if len({mask.parent for mask in masks}) > 1:
        return masks
    for forms in (_OWN_FORMS, _CELLPOSE_FORMS):
        by_form = [[mask for mask in masks if mask.name.endswith(form)] for form in forms]
        found = [alike[0] for alike in by_form if alike]
        label_images = sum(map(mask_names.is_picture, found))
        if len(found) == len(masks) and (forms is _OWN_FORMS or label_images <= 1):
            return found[:1]
    return masks


def _names(folder: Path) -> tuple[str, ...]:
    try:
        return tuple(os.listdir(folder))
    except OSError as error:
        raise unreadable(folder, error) from error


def _subfolders(folder: Path, wanted: Iterable[str]) -> list[Path]:
    names = {name.lower(): name for name in _names(folder)}
    found = [folder / names[name] for name in wanted if name in names]
    return list(filter(os.path.isdir, found))


def _tree(folder: Path) -> Iterator[Path]:
    """A folder and those below it, but for hidden ones."""
    for parent, subfolders, _ in os.walk(folder):
        visible = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        subfolders[:] = sorted(name for name in visible if not mask_names.is_store(Path(name)))
        yield Path(parent)


def _listing(folder: Path) -> _Listing:
    return _sorted_out(folder, _names(folder))


@functools.lru_cache(maxsize=8)  # a batch asks about the same folders for each of its images
def _sorted_out(folder: Path, names: tuple[str, ...]) -> _Listing:
    files = [folder / name for name in names if not name.startswith(".")]
    marked = {}
    pictures = []
    for file in sorted(files, key=natural_order):
        is_folder = os.path.isdir(file) and not mask_names.is_store(file)
        if is_folder or mask_names.is_by_product(file):
            continue
        stem = mask_names.marked_stem(file)
        if stem is not None:
            marked[file] = {stem}
        elif mask_names.is_picture(file):
            pictures.append(file)
    return _Listing(
        marked=_Index(marked),
        images=_Index({file: mask_names.image_stems(file) for file in pictures}),
        unmarked=_Index({file: mask_names.unmarked_stems(file) for file in pictures}),
    )
