"""Images that are more than one file: Zarr stores, DICOM series and sets of OME-TIFFs."""

import os
from collections.abc import Iterable
from pathlib import Path

from kernelscope.core.digests import digest, file_digest, folder_digest
from kernelscope.io.images.instruments.signatures import dicom_files, is_dicom_series

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray", ".zattrs")
_OME_TIFF_ENDINGS = (".ome.tif", ".ome.tiff", ".ome.btf", ".ome.tf2", ".ome.tf8")


def is_zarr(folder: Path) -> bool:
    return any(os.path.isfile(folder / mark) for mark in ZARR_MARKS)


def zarr_folder(path: Path) -> Path:
    """A file dialog cannot choose a folder, so a store's own metadata file stands for it."""
    return path.parent if path.name in ZARR_MARKS else path


def is_image_folder(path: Path) -> bool:
    """Whether it is one image, and not a collection of them."""
    return os.path.isdir(path) and (is_zarr(path) or is_dicom_series(path))


def is_companion(path: Path) -> bool:
    return path.name.lower().endswith(".companion.ome")


def partners_of(path: Path) -> tuple[Path, ...]:
    """The other files of an OME-TIFF in several, present or not."""
    if not path.name.lower().endswith(_OME_TIFF_ENDINGS) and not is_companion(path):
        return ()
    from kernelscope.io.images.tiff.ome import file_set
    from kernelscope.io.images.tiff.reader import LOG

    try:
        with LOG.collecting():
            return file_set(path).partners
    except Exception:  # opening the image will say what is wrong
        return ()


def once_each(images: Iterable[Path]) -> list[Path]:
    """Of an OME-TIFF in several files, only the first that is listed."""
    covered: set[Path] = set()
    kept = []
    for image in images:
        if image not in covered:
            kept.append(image)
            covered.update(partners_of(image))
    return kept


def content_digest(path: Path) -> str | None:
    """Of all the files of an image, or None if it cannot be read. Any other file has its own."""
    path = zarr_folder(path)
    if is_zarr(path):
        return folder_digest(path)
    if os.path.isdir(path):  # a project or a table that is saved among the slices is no part
        try:
            return digest([(file.name, file_digest(file)) for file in dicom_files(path)])
        except OSError:
            return None
    own = file_digest(path)
    partners = partners_of(path) if own else ()
    return digest([own, *map(file_digest, partners)]) if partners else own
