"""Reading images and label images. The content decides the format, not the name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError
from kernelscope.data.image import Image, check_size
from kernelscope.data.source import Decoded, check_page
from kernelscope.io.images.decoded import TRANSPOSED
from kernelscope.io.images.opening import open_image, reader_of
from kernelscope.io.images.photos import PhotoReader


def read_image(
    path: str | os.PathLike[str],
    page: int = 1,
    channels: Sequence[int | str] | None = None,
    axes: str | None = None,
) -> Image:
    """Read one page of an image, upright and at its own bit depth.

    Parameters
    ----------
    path : str or path-like
        A file such as JPEG, PNG, TIFF, CZI or DICOM, or a folder that is one image. Its content
        decides the format, not its name.
    page : int, default 1
        Which page, counted from 1. The depths and times of a stack are its pages.
    channels : sequence of int or str, optional
        The channels to keep, by name or by number from 1. They stay in the file's order. By
        default all are kept.
    axes : str, optional
        What the pages of a stack are, as for `open_image`.

    Returns
    -------
    Image
        The pixels, and what the file says about them.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large or not an image, or lacks that page or channel.

    Examples
    --------
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> PIL.Image.new("RGB", (60, 40), "orange").save("photo.png")
    >>> ks.read_image("photo.png").pixels.shape
    (40, 60, 3)
    >>> ks.read_image("photo.png", channels=["red", 3]).channel_names
    ('red', 'blue')
    """
    with progress.stage("Read") as reading:
        image = open_image(path, axes).read(page, channels=channels)
        reading.detail = f"{image.format}, {image.width:,} × {image.height:,}"
    return image


def upright_size(path: Path) -> tuple[tuple[int, int], int]:
    """Width and height as `read_image` gives them, and a JPEG's EXIF orientation.

    The orientation is 1 unless it swaps the sides.
    """
    reader = reader_of(path)
    first = reader.layout.series[0]
    is_jpeg = isinstance(reader, PhotoReader) and reader.format == "JPEG"
    orientation = getattr(reader, "orientation", 1) if is_jpeg else 1
    return (first.width, first.height), orientation if orientation in TRANSPOSED else 1


def read_labels(path: str | os.PathLike[str]) -> NDArray[np.int32]:
    """Read a mask or label image as ids.

    Parameters
    ----------
    path : str or path-like
        A grey image of whole numbers, or a palette image, which gives its indices. Of several
        pages, the first is read.

    Returns
    -------
    ndarray of int32, shape (height, width)
        The id of each pixel.

    Raises
    ------
    InputError
        If the file cannot be read, or holds colours or fractions.

    Examples
    --------
    >>> import numpy as np
    >>> import PIL.Image
    >>> import kernelscope as ks
    >>> PIL.Image.fromarray(np.array([[0, 1], [2, 2]], np.uint8)).save("mask.png")
    >>> ks.read_labels("mask.png").tolist()
    [[0, 1], [2, 2]]
    """
    path = Path(path)
    return label_ids(path, decode(path, page=1))


def label_ids(path: Path, decoded: Decoded) -> NDArray[np.int32]:
    if decoded.indices is not None:
        return decoded.indices.astype(np.int32)
    ids = decoded.pixels[..., 0]
    if (decoded.pixels != ids[..., None]).any() or (ids != np.rint(ids)).any():
        raise InputError(
            "not-labels",
            f"{path.name} holds colours or fractions, not label ids. "
            "Save it as a palette or grey image of whole numbers.",
        )
    if max(-float(ids.min()), float(ids.max())) > np.iinfo(np.int32).max:
        text = f"The ids in {path.name} do not fit in 32 bits. Number its objects from 1."
        raise InputError("not-labels", text)
    return ids.astype(np.int32)


def decode(path: Path, page: int) -> Decoded:
    """A page with its alpha and palette indices, which masks need."""
    reader = reader_of(path)
    layout = reader.layout
    check_page(path.name, page, layout.pages)
    series = layout.series_of(page)
    check_size(path.name, series.height, series.width, len(series.channel_names))
    decoded = reader.read(page, area=None, level=0)
    return replace(
        decoded,
        format=reader.format,
        pages=layout.pages,
        is_colour=series.is_colour,
        notices=[*reader.notices, *decoded.notices],
    )
