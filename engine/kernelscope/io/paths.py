"""From the paths that a user gives to image files, and on to names for their outputs."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.io.images.addresses import refuse_remote
from kernelscope.io.images.instruments.signatures import format_of
from kernelscope.io.images.parts import is_image_folder as is_image_folder
from kernelscope.io.images.parts import once_each, zarr_folder

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"),
    *(".avif", ".jp2", ".pgm", ".ppm", ".heic", ".heif"),
    *(".btf", ".tf2", ".tf8", ".svs", ".ndpi", ".scn", ".qptiff", ".bif", ".lsm", ".stk"),
    *(".czi", ".nd2", ".lif"),
    *(".dcm", ".dicom", ".ima", ".nii", ".nii.gz", ".mrc", ".mrcs", ".map", ".map.gz"),
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"),
)
IMAGE_FOLDERS = ("images", "JPEGImages")  # where YOLO and PASCAL VOC data sets keep them
PROJECT_SUFFIX = ".kscope"
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".gz"),
    *(".xlsx", ".npy", ".parquet", ".h5ad", ".fcs", ".lmd", ".arff"),
)
# What `objects` leaves in its folder.
OBJECT_TABLE = "all-objects.csv"
COUNT_TABLE = "counts.csv"


def unreadable(path: Path, error: OSError) -> InputError:
    text = f"{path} cannot be opened ({error.strerror}). Check its name and permissions."
    return InputError("unreadable", text)


def first_bytes(path: Path) -> bytes:
    """The start of a file, or an `InputError` that says why there is none."""
    try:
        if path.is_dir():
            raise InputError("folder", f"{path} is a folder. Choose a file in it.")
        with path.open("rb") as file:
            start = file.read(16)
    except FileNotFoundError as error:
        refuse_remote(str(path))
        raise InputError("missing", f"{path} does not exist. Check its name.") from error
    except OSError as error:
        raise unreadable(path, error) from error
    if not start:
        raise InputError("empty", f"{path.name} is empty (0 bytes). Copy or export it again.")
    return start


def has_image_name(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def _is_image(entry: Path, ignored_endings: tuple[str, ...]) -> bool:
    if entry.name.startswith(".") or entry.name.endswith(ignored_endings):
        return False
    if entry.is_dir():
        return is_image_folder(entry)
    # Scanners name their files by a number, or by an id that is full of dots.
    is_bare = not entry.suffix.strip(".0123456789") and entry.name.upper() != "DICOMDIR"
    return has_image_name(entry) or (is_bare and entry.is_file() and format_of(entry) == "Dicom")


def images_in(path: Path, ignored_endings: tuple[str, ...] = ()) -> list[Path]:
    """One image as it is, or a folder's images in natural order, without hidden files."""
    try:
        if not path.is_dir() or is_image_folder(path):
            return [zarr_folder(path)]
        image_folders = [path / name for name in IMAGE_FOLDERS if (path / name).is_dir()]
        found = [file for file in path.iterdir() if _is_image(file, ignored_endings)]
    except OSError as error:
        raise unreadable(path, error) from error
    if not found and image_folders:
        return _images_of_data_set(image_folders[0], ignored_endings)
    if not found:
        text = f"The folder {path} holds no images. Subfolders are not searched; choose one."
        raise InputError("no-images", text)
    return once_each(sorted(found, key=natural_order))


def _images_of_data_set(folder: Path, ignored_endings: tuple[str, ...]) -> list[Path]:
    """CVAT puts them one level further down, in images/default."""
    visible = [entry for entry in folder.glob("*") if not entry.name.startswith(".")]
    is_one_subfolder = len(visible) == 1 and visible[0].is_dir()
    return images_in(visible[0] if is_one_subfolder else folder, ignored_endings)


def images_below(
    folder: Path, ignored_endings: tuple[str, ...], is_left_out: Callable[[Path], bool]
) -> list[Path]:
    """A folder's images, and then those of each subfolder that is neither hidden nor left out."""
    seen: set[Path] = set()  # a link may lead back

    def walk(place: Path) -> Iterator[Path]:
        seen.add(place.resolve())
        try:
            entries = sorted(place.iterdir(), key=natural_order)
            images = [entry for entry in entries if _is_image(entry, ignored_endings)]
            subfolders = [each for each in entries if each.is_dir() and not is_image_folder(each)]
        except OSError as error:
            raise unreadable(place, error) from error
        yield from once_each(images)
        for subfolder in subfolders:
            is_hidden = subfolder.name.startswith(".")
            if not (is_hidden or subfolder.resolve() in seen or is_left_out(subfolder)):
                yield from walk(subfolder)

    return [folder] if is_image_folder(folder) else list(walk(folder))


def natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.name)


def _stem(path: Path) -> str:
    if os.path.isdir(path) and path.suffix.lower() != ".zarr":
        return Path(os.path.abspath(path)).name  # a series may be named by an id with dots, or "."
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _is_stem_of_a_page(stem: str, stems: set[str]) -> bool:
    """Whether the outputs for a part of another input may have it."""
    of_a_page = re.fullmatch(r"(.+)\.(page|series)-\d+", stem)
    return of_a_page is not None and of_a_page[1] in stems


def output_stems(paths: Sequence[Path]) -> list[str]:
    """A different stem for each path, even where the file system ignores case."""
    own_stems = list(map(_stem, paths))
    reserved = {stem.casefold() for stem in own_stems}
    used = set(filter(partial(_is_stem_of_a_page, stems=reserved), reserved))
    stems = []
    for own in own_stems:
        stem = own
        if stem.casefold() in used:
            numbered = (f"{own}-{n}" for n in itertools.count(2))
            stem = next(name for name in numbered if name.casefold() not in reserved)
            reserved.add(stem.casefold())
        used.add(stem.casefold())
        stems.append(stem)
    return stems


def find_again(image: Path, near: Path) -> Path:
    """An image that a result in the folder `near` names. The two may have been moved together."""
    folder = near.absolute()
    endings = [Path(*image.parts[start:]) for start in range(bool(image.anchor), len(image.parts))]
    nearby = (place / ending for ending in endings for place in (folder, *folder.parents[:2]))
    for candidate in itertools.chain([image], nearby):
        if os.path.isfile(candidate) or is_image_folder(candidate):
            return candidate
    text = f"{image} is no longer there. Move it back, or make the results again where it is now."
    raise InputError("image-moved", text)
