"""Reading images and label images. The content decides the format, not the name."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.ExifTags
import PIL.Image
from numpy.typing import NDArray
from PIL import UnidentifiedImageError

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image, default_channel_names, find_valid
from kernelscope.io.images.decoded import TRANSPOSED, Decoded
from kernelscope.io.images.photos import decode_photo
from kernelscope.io.paths import first_bytes

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_START = b"\xff\xd8\xff"
_PHOTO_STARTS = (_JPEG_START, b"\x89PNG", b"GIF8")
_HEIC_BRANDS = (b"ftyphe", b"ftypmi")
_MOST_STROKE_COLOURS = 16  # besides the background


def read_image(
    path: str | os.PathLike[str], page: int = 1, channels: Sequence[int | str] | None = None
) -> Image:
    """Read one page of an image, upright and at its own bit depth.

    Parameters
    ----------
    path : str or path-like
        A file such as JPEG, PNG, TIFF (also OME and ImageJ), WebP, BMP or GIF. Its content decides
        the format, not its name.
    page : int, default 1
        Which page, counted from 1. The depths and times of a stack are its pages.
    channels : sequence of int or str, optional
        The channels to keep, by name or by number from 1. They stay in the file's order. By
        default all are kept.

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
    path = Path(path)
    with progress.stage("Read") as reading:
        decoded = decode(path, page)
        pixels = decoded.pixels
        is_colour = decoded.is_colour
        names = decoded.channel_names or default_channel_names(pixels.shape[2], is_colour)
        picked = _pick_channels(path.name, names, channels)
        if len(picked) < len(names):
            pixels = pixels[..., picked]
            is_colour = False
        valid, notices = find_valid(path.name, pixels, decoded.alpha)
        if decoded.pages > 1:
            notices.insert(0, Notice("info", "pages", f"Page {page} of {decoded.pages}."))
        reading.detail = f"{decoded.format}, {pixels.shape[1]:,} × {pixels.shape[0]:,}"
        return Image(
            pixels=np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")),
            channel_names=tuple(names[i] for i in picked),
            is_colour=is_colour,
            valid=None if valid is None else np.ascontiguousarray(valid),
            pixel_size=decoded.pixel_size,
            page=page,
            pages=decoded.pages,
            format=decoded.format,
            path=path,
            notices=(*decoded.notices, *notices),
            available_channels=names,
        )


def upright_size(path: Path) -> tuple[tuple[int, int], int]:
    """Width and height as `read_image` gives them, and a JPEG's EXIF orientation.

    The orientation is 1 unless it swaps the sides. A JPEG's pixels are not decoded.
    """
    if first_bytes(path).startswith(_JPEG_START):
        # After a failure, the full decoder below explains it.
        with suppress(Exception), PIL.Image.open(path) as photo:
            orientation = int(photo.getexif().get(PIL.ExifTags.Base.Orientation, 1))
            if orientation in TRANSPOSED:
                return (photo.height, photo.width), orientation
            return photo.size, 1
    height, width = decode(path, page=1).pixels.shape[:2]
    return (width, height), 1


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
    decoded = decode(path, page=1)
    if decoded.indices is not None:
        return decoded.indices.astype(np.int32)
    ids = decoded.pixels[..., 0]
    if (decoded.pixels != ids[..., None]).any() or (ids != np.rint(ids)).any():
        raise InputError(
            "not-labels",
            f"{path.name} holds colours or fractions, not label ids. "
            "Save it as a palette or grey image of whole numbers.",
        )
    return ids.astype(np.int32)


def read_strokes(path: Path) -> NDArray[np.int32]:
    """As `read_labels`, but strokes painted in a few colours are numbered from 1 by colour."""
    try:
        return read_labels(path)
    except InputError as error:
        if error.notice.code != "not-labels":
            raise
        decoded = decode(path, page=1)
        if not decoded.is_colour:
            raise
        # One number for each colour, with 16 bits to a channel; 0 is the background.
        codes = decoded.pixels[..., :3].astype(np.int64) @ (1 << 32, 1 << 16, 1)
        if decoded.alpha is not None:  # with transparency, black is a colour like any other
            codes = np.where(decoded.alpha > 0, codes + 1, 0)
        colours = np.union1d(codes, 0)
        if len(colours) - 1 > _MOST_STROKE_COLOURS:
            raise
        return np.searchsorted(colours, codes).astype(np.int32)


def decode(path: Path, page: int) -> Decoded:
    start = first_bytes(path)
    try:
        if start.startswith(_TIFF_STARTS):
            from kernelscope.io.images.tiff import decode_tiff

            return decode_tiff(path, page)
        return decode_photo(path, page)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders raise all sorts on damaged files
        raise _decoding_error(path.name, start, error) from error


def _decoding_error(name: str, start: bytes, error: Exception) -> InputError:
    if not isinstance(error, UnidentifiedImageError):
        cause = str(error) or type(error).__name__
    elif start.startswith(_PHOTO_STARTS):
        cause = "its header is incomplete"
    else:
        kind = "a HEIC photo, which is not" if start[4:10] in _HEIC_BRANDS else "not"
        text = (
            f"{name} is {kind} an image that Kernelscope reads. "
            "Use JPEG, PNG, TIFF, WebP, BMP or GIF."
        )
        return InputError("not-an-image", text)
    text = f"{name} is damaged or truncated ({cause}). Copy or export it again."
    return InputError("damaged", text)


def _pick_channels(
    name: str, channel_names: tuple[str, ...], wanted: Sequence[int | str] | None
) -> list[int]:
    """The indices of the wanted channels, in the file's order."""
    if wanted is None:
        return list(range(len(channel_names)))
    if isinstance(wanted, str):
        wanted = [wanted]
    by_name = {label.casefold(): i for i, label in enumerate(channel_names)}
    by_number = {str(i + 1): i for i in range(len(channel_names))}
    known = by_name | by_number
    keys = [str(key).strip().casefold() for key in wanted]
    missing = [key for key in keys if key not in known]
    if missing or not keys:
        offer = ", ".join(f"{i + 1} ({label})" for i, label in enumerate(channel_names))
        problem = f"{name} has no channel '{missing[0]}'" if missing else "No channel was picked"
        raise InputError("no-such-channel", f"{problem}. Choose from: {offer}.")
    return sorted({known[key] for key in keys})
