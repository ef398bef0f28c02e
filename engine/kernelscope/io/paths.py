"""From the paths that a user gives to image files, and on to names for their outputs."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kernelscope.core.notices import InputError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"),
    *(".avif", ".jp2", ".pgm", ".ppm"),
)
IMAGE_FOLDERS = ("images", "JPEGImages")  # where YOLO and PASCAL VOC data sets keep them
PROJECT_SUFFIX = ".kscope"
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".gz"),
    *(".xlsx", ".npy", ".parquet"),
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
        raise InputError("missing", f"{path} does not exist. Check its name.") from error
    except OSError as error:
        raise unreadable(path, error) from error
    if not start:
        raise InputError("empty", f"{path.name} is empty (0 bytes). Copy or export it again.")
    return start


def _is_image(file: Path, ignored_endings: tuple[str, ...]) -> bool:
    if file.name.startswith(".") or file.name.endswith(ignored_endings):
        return False
    # HEIC is listed so that the reader refuses it by name.
    return file.suffix.lower() in (*IMAGE_SUFFIXES, ".heic") and not file.is_dir()


def images_in(path: Path, ignored_endings: tuple[str, ...] = ()) -> list[Path]:
    """A file as it is, or a folder's images in natural order, without hidden files."""
    try:
        if not path.is_dir():
            return [path]
        image_folders = [path / name for name in IMAGE_FOLDERS if (path / name).is_dir()]
        found = [file for file in path.iterdir() if _is_image(file, ignored_endings)]
    except OSError as error:
        raise unreadable(path, error) from error
    if not found and image_folders:
        return images_in(image_folders[0], ignored_endings)
    if not found:
        text = f"The folder {path} holds no images. Subfolders are not searched; choose one."
        raise InputError("no-images", text)
    return sorted(found, key=natural_order)


def images_below(
    folder: Path, ignored_endings: tuple[str, ...], is_left_out: Callable[[Path], bool]
) -> list[Path]:
    """A folder's images, and then those of each subfolder that is neither hidden nor left out."""
    seen: set[Path] = set()  # a link may lead back

    def walk(place: Path) -> Iterator[Path]:
        seen.add(place.resolve())
        try:
            entries = sorted(place.iterdir(), key=natural_order)
            subfolders = [entry for entry in entries if entry.is_dir()]
        except OSError as error:
            raise unreadable(place, error) from error
        yield from (entry for entry in entries if _is_image(entry, ignored_endings))
        for subfolder in subfolders:
            is_hidden = subfolder.name.startswith(".")
            if not (is_hidden or subfolder.resolve() in seen or is_left_out(subfolder)):
                yield from walk(subfolder)

    return list(walk(folder))


def natural_order(file: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.name)


def output_stems(paths: Sequence[Path]) -> list[str]:
    """A different stem for each path, even where the file system ignores case."""
    reserved = {path.stem.casefold() for path in paths}
    used = set()
    stems = []
    for path in paths:
        stem = path.stem
        if stem.casefold() in used:
            numbered = (f"{path.stem}-{n}" for n in itertools.count(2))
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
        if os.path.isfile(candidate):
            return candidate
    text = f"{image} is no longer there. Move it back, or make the results again where it is now."
    raise InputError("image-moved", text)


def is_image_folder(path: Path) -> bool:
    return False
