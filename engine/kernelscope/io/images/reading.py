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
from kernelscope.io.images.decoded import Decoded
from kernelscope.io.images.photos import decode_photo
from kernelscope.io.paths import first_bytes

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OTHER_STARTS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")


def read_image(
    path: str | os.PathLike[str], page: int = 1, channels: Sequence[int | str] | None = None
) -> Image:
    """Read one page (from 1) of an image, upright and at its own bit depth.

    `channels` picks some by name or by number (from 1). Raises `InputError`.
    """
    path = Path(path)
    with progress.stage("Read") as reading:
        decoded = _decode(path, page)
        pixels, is_colour = decoded.pixels, decoded.is_colour
        names = decoded.channel_names or default_channel_names(pixels.shape[2], is_colour)
        picked = _pick(path.name, names, channels)
        if len(picked) < len(names):
            pixels, is_colour = pixels[..., picked], False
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
    """Width and height as `read_image` gives them, and EXIF's orientation. Quick for JPEG."""
    if first_bytes(path).startswith(_OTHER_STARTS[0]):
        with suppress(Exception), PIL.Image.open(path) as photo:  # the reader explains failures
            orientation = int(photo.getexif().get(PIL.ExifTags.Base.Orientation, 1))
            turned = orientation in (5, 6, 7, 8)
            return (
                photo.height,
                photo.width,
            ) if turned else photo.size, orientation if turned else 1
    height, width = _decode(path, 1).pixels.shape[:2]
    return (width, height), 1


def read_labels(path: str | os.PathLike[str]) -> NDArray[np.int32]:
    """Read a mask or label image as ids (H, W). A palette file gives its indices."""
    path = Path(path)
    decoded = _decode(path, 1)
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
        if error.notice.code != "not-labels" or not (decoded := _decode(path, 1)).is_colour:
            raise
        codes = decoded.pixels[..., :3].astype(np.int64) @ (1 << 32, 1 << 16, 1)
        # With transparency, black is a colour like any other.
        codes = codes if decoded.alpha is None else (codes + 1) * (decoded.alpha > 0)
        if len(colours := np.union1d(codes, 0)) > 17:
            raise
        return np.searchsorted(colours, codes).astype(np.int32)


def _decode(path: Path, page: int) -> Decoded:
    start = first_bytes(path)
    try:
        if start.startswith(_TIFF_STARTS):
            from kernelscope.io.images.tiff import decode_tiff

            return decode_tiff(path, page)
        return decode_photo(path, page)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders raise all sorts on damaged files
        unknown = isinstance(error, UnidentifiedImageError)
        if unknown and not start.startswith(_OTHER_STARTS):
            heic = start[4:10] in (b"ftyphe", b"ftypmi")
            kind = "a HEIC photo, which is not" if heic else "not"
            text = (
                f"{path.name} is {kind} an image that Kernelscope reads. "
                "Use JPEG, PNG, TIFF, WebP, BMP or GIF."
            )
            raise InputError("not-an-image", text) from error
        cause = "its header is incomplete" if unknown else str(error) or type(error).__name__
        text = f"{path.name} is damaged or truncated ({cause}). Copy or export it again."
        raise InputError("damaged", text) from error


def _pick(name: str, names: tuple[str, ...], wanted: Sequence[int | str] | None) -> list[int]:
    if wanted is None:
        return list(range(len(names)))
    known = {str(i + 1): i for i in range(len(names))}
    known = {label.casefold(): i for i, label in enumerate(names)} | known
    keys = [
        str(key).strip().casefold() for key in ([wanted] if isinstance(wanted, str) else wanted)
    ]
    missing = [key for key in keys if key not in known]
    if missing or not keys:
        offer = ", ".join(f"{i + 1} ({label})" for i, label in enumerate(names))
        problem = f"{name} has no channel '{missing[0]}'" if missing else "No channel was picked"
        raise InputError("no-such-channel", f"{problem}. Choose from: {offer}.")
    return sorted({known[key] for key in keys})
