"""JPEG, PNG and the like through Pillow, and through imagecodecs where Pillow changes values."""

import io
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ExifTags, ImageCms

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import UNNAMED, Layout, Series
from kernelscope.data.image import check_size, default_channel_names
from kernelscope.data.objects import Area
from kernelscope.data.source import Decoded
from kernelscope.io.images.decoded import TRANSPOSED, upright
from kernelscope.io.libraries import failures_explained

# Not EPS and the like, for which Pillow would start another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "AVIF", "JPEG2000", "PPM")
_GREY_MODES = ("1", "L", "LA")
_DEEP_GREY_TYPES = {"I": "int32", "F": "float32", "I;16": "uint16", "I;16B": "uint16"}
_PNG_SIGNATURE_BYTES = 8
_PNG_CHECKSUM_BYTES = 4
_AVIF_HEADER_BYTES = 1 << 16
_DEEP_AVIF = re.compile(rb"av1C\x81.[\x40-\x7f\xc0-\xff]", re.DOTALL)  # its high_bitdepth flag
_SHADE_STEPS = {"L;2": 85, "L;4": 17}  # by which Pillow spreads a few grey values over 8 bits


class PhotoReader:
    """A photo is decoded whole. The last page of which an area was read is kept."""

    def __init__(self, path: Path, start: bytes) -> None:
        self.path = path
        self.notices: list[Notice] = []
        self._start = start
        self._kept: tuple[int, Decoded] | None = None
        with self._open() as photo:
            check_size(path.name, photo.height, photo.width)
            # A phone's JPEG can carry previews and depth maps as further frames.
            self.format = "JPEG" if photo.format == "MPO" else str(photo.format)
            pages = 1 if self.format == "JPEG" else getattr(photo, "n_frames", 1)
            self.orientation = self._orientation_of(photo)
            self._changes_values = _changes_values(path, photo)
            self._is_colour = photo.mode not in (*_GREY_MODES, *_DEEP_GREY_TYPES)
            dtype = _DEEP_GREY_TYPES.get(photo.mode, "uint8")
            width, height = photo.size[::-1] if self.orientation in TRANSPOSED else photo.size
        if self._changes_values:  # Pillow's header does not tell the true depth either
            first = self._decode(page=1)
            self._kept = 1, first
            self._is_colour = first.is_colour
            dtype = first.pixels.dtype.name
        series = Series(
            height=height,
            width=width,
            dtype=dtype,
            channel_names=default_channel_names(1, self._is_colour),
            is_colour=self._is_colour,
            page_axes=UNNAMED if pages > 1 else "",
            page_shape=(pages,) if pages > 1 else (),
        )
        self.layout = Layout((series,))

    def read(self, page: int, area: Area | None, level: int) -> Decoded:
        kept = self._kept
        decoded = kept[1] if kept and kept[0] == page else self._decode(page)
        self._kept = None if area is None else (page, decoded)
        if area is None:
            return decoded
        alpha = None if decoded.alpha is None else decoded.alpha[area.window]
        return Decoded(decoded.pixels[area.window].copy(), alpha=alpha)

    def _open(self) -> Any:
        """Not by `PIL.Image.open`, whose size limit is below ours and shared by all threads."""
        PIL.Image.preinit()
        for name in _FORMATS:
            if name not in PIL.Image.OPEN:
                PIL.Image.init()
            factory, accepts = PIL.Image.OPEN.get(name, (None, None))
            if factory and accepts and accepts(self._start) is True:
                try:
                    return factory(self.path, None)  # type: ignore[arg-type]
                except (SyntaxError, struct.error) as error:
                    if name not in ("BMP", "PPM"):  # text may start as those do
                        raise OSError("its header is incomplete") from error
        raise InputError(
            "not-an-image",
            f"{self.path.name} is not an image that Kernelscope reads. "
            "Use JPEG, PNG, TIFF, OME-Zarr or an instrument's own format.",
        )

    def _orientation_of(self, photo: Any) -> int:
        try:
            if photo.format == "PNG" and (late := _png_exif(self.path)):
                photo.info["exif"] = late
            # A PNG's own method would decode the pixels, to look behind them.
            return int(PIL.Image.Image.getexif(photo).get(ExifTags.Base.Orientation, 1))
        except Exception:  # the parser raises all sorts
            text = f"The EXIF data of {self.path.name} is damaged, so it may not be upright."
            self.notices.append(Notice("warning", "damaged-metadata", text))
            return 1

    def _decode(self, page: int) -> Decoded:
        with failures_explained(self.path), self._open() as photo:
            indices = None
            if self._changes_values:
                values = _stored_values(self.path, photo, page)
            else:
                step = _SHADE_STEPS.get(str(photo.tile[0].args)) if photo.tile else None
                if page > 1:
                    photo.seek(page - 1)
                values = _values(photo, is_colour=self._is_colour)
                if photo.mode == "P" or step:
                    indices = upright(np.asarray(photo) // (step or 1), self.orientation)
        values = upright(np.atleast_3d(values), self.orientation)
        has_alpha = values.shape[2] in (2, 4)
        return Decoded(
            values[..., :-1] if has_alpha else values,
            is_colour=values.shape[2] >= 3,
            alpha=values[..., -1] if has_alpha else None,
            indices=indices,
        )


def _png_exif(path: Path) -> bytes | None:
    with path.open("rb") as file:
        file.seek(_PNG_SIGNATURE_BYTES)
        while len(header := file.read(8)) == 8:
            length, kind = struct.unpack(">I4s", header)
            if kind == b"eXIf":
                return file.read(length)
            file.seek(length + _PNG_CHECKSUM_BYTES, io.SEEK_CUR)
    return None


def _changes_values(path: Path, photo: Any) -> bool:
    """Whether Pillow would silently cut the values to 8 bits, or rescale them."""
    match photo.format:
        case "JPEG2000":
            return photo.mode not in ("P", "PA", "CMYK")
        case "AVIF":
            with path.open("rb") as file:
                return bool(_DEEP_AVIF.search(file.read(_AVIF_HEADER_BYTES)))
        case "PPM":
            highest = _highest_netpbm_value(photo)
            return highest is not None and highest != 255
        case "PNG":
            return ";16" in str(photo.tile[0].args) and not photo.mode.startswith("I")
    return False


def _highest_netpbm_value(photo: Any) -> int | None:
    tile = photo.tile[0]
    is_rescaled = tile.codec_name.startswith("ppm") and isinstance(tile.args, tuple)
    return int(tile.args[-1]) if is_rescaled else None


def _stored_values(path: Path, photo: Any, page: int) -> NDArray:
    import imagecodecs

    content = path.read_bytes()
    match photo.format:
        case "PPM":
            return _netpbm_values(content, photo)
        case "JPEG2000":
            return np.asarray(imagecodecs.jpeg2k_decode(content))
        case "AVIF":
            return np.asarray(imagecodecs.avif_decode(content, index=page - 1))
    if photo.n_frames > 1:
        return np.asarray(imagecodecs.apng_decode(content, index=page - 1))
    return np.asarray(imagecodecs.png_decode(content))


def _netpbm_values(content: bytes, photo: Any) -> NDArray[np.uint16]:
    """In 16 bits even if they are few, so that their contrast comes from the data."""
    tile = photo.tile[0]
    shape = (photo.height, photo.width, len(photo.getbands()))
    body = content[tile.offset :]
    if tile.codec_name == "ppm_plain":
        values = np.array(re.sub(rb"#.*", b"", body).split(), np.uint16)
    else:
        values = np.frombuffer(body, ">u2" if tile.args[-1] > 255 else "u1")
    if len(values) < np.prod(shape):
        raise OSError("the file ends before its pixels do")
    return values[: np.prod(shape)].reshape(shape).astype(np.uint16)


def _values(photo: PIL.Image.Image, *, is_colour: bool) -> NDArray:
    if photo.mode.startswith("I") or photo.mode == "F":
        values = np.asarray(photo)
        transparent_value = photo.info.get("transparency")
        if transparent_value is None:
            return values
        return np.dstack([values, values != transparent_value])
    if photo.mode == "CMYK" and (profile := photo.info.get("icc_profile")):
        try:
            srgb = ImageCms.createProfile("sRGB")
            return np.asarray(
                ImageCms.profileToProfile(photo, io.BytesIO(profile), srgb, outputMode="RGB")
            )
        except ImageCms.PyCMSError:
            pass  # a damaged profile; the plain conversion below is near enough
    mode = "RGB" if is_colour else "L"
    if photo.has_transparency_data:
        mode += "A"
    return np.asarray(photo if photo.mode == mode else photo.convert(mode))
