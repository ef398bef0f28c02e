"""Everything but TIFF, through Pillow."""

import io
import warnings
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ExifTags, ImageCms

from kernelscope.data.image import check_size
from kernelscope.io.images.decoded import Decoded, check_page, upright

# Not EPS and the like, for which Pillow would start another program.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "AVIF", "JPEG2000", "PPM")


def _open(path: Path) -> PIL.Image.Image:
    """Read the header. Our own size check replaces Pillow's lower one."""
    pillow_limit = PIL.Image.MAX_IMAGE_PIXELS
    PIL.Image.MAX_IMAGE_PIXELS = None
    try:
        return PIL.Image.open(path, formats=FORMATS)
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = pillow_limit


def decode_photo(path: Path, page: int) -> Decoded:
    # Pillow warns of odd metadata, which does not affect the pixels.
    with warnings.catch_warnings(action="ignore"), _open(path) as photo:
        check_size(path.name, photo.height, photo.width)
        # A phone's JPEG can carry previews and depth maps as further frames.
        kind = "JPEG" if photo.format == "MPO" else str(photo.format)
        pages = 1 if kind == "JPEG" else getattr(photo, "n_frames", 1)
        check_page(path.name, page, pages)
        if page > 1:
            photo.seek(page - 1)
        indices = None
        if _loses_depth(photo):
            values = _decode_full_depth(path, photo)
        else:
            values = _decode(photo)
            indices = np.asarray(photo) if photo.mode == "P" else None
        orientation = photo.getexif().get(ExifTags.Base.Orientation, 1)
    values = upright(np.atleast_3d(values), orientation)
    has_alpha = values.shape[2] in (2, 4)
    return Decoded(
        values[..., :-1] if has_alpha else values,
        format=kind,
        pages=pages,
        is_colour=values.shape[2] >= 3,
        alpha=values[..., -1] if has_alpha else None,
        indices=None if indices is None else upright(indices, orientation),
    )


def _loses_depth(photo: PIL.Image.Image) -> bool:
    """Whether Pillow would silently cut the values to 8 bits, or rescale them."""
    if photo.format == "JPEG2000":
        return photo.mode in ("RGB", "RGBA")
    decoder_args = [tile.args for tile in getattr(photo, "tile", [])]
    if photo.format == "PPM":
        max_values = [args[-1] for args in decoder_args if isinstance(args, tuple)]
        return any(isinstance(value, int) and value > 255 for value in max_values)
    return photo.format == "PNG" and ";16" in str(decoder_args) and not photo.mode.startswith("I")


def _decode_full_depth(path: Path, photo: PIL.Image.Image) -> NDArray:
    if photo.format == "PPM":
        import cv2

        values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if values is None:
            raise OSError("its pixels could not be decoded")
        return np.atleast_3d(values)[..., ::-1]  # OpenCV gives BGR
    import imagecodecs

    decode = imagecodecs.png_decode if photo.format == "PNG" else imagecodecs.jpeg2k_decode
    return np.asarray(decode(path.read_bytes()))


def _decode(photo: PIL.Image.Image) -> NDArray:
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
    mode = "L" if photo.mode in ("1", "L", "LA") else "RGB"
    if photo.has_transparency_data:
        mode += "A"
    return np.asarray(photo if photo.mode == mode else photo.convert(mode))
