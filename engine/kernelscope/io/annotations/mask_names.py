"""What a file's name says: whether it is a mask, and of which image."""

import os
import re
import unicodedata
import zipfile
from contextlib import suppress
from pathlib import Path

from kernelscope.io.paths import IMAGE_SUFFIXES

# Images are named so too, so these endings mark a mask only where there is an image for it.
_POSSIBLE_MASK = re.compile(r"(.+?)[._-](mask|labels?|Simple Segmentation|Object Identities)", re.I)
_POSSIBLE_BY_PRODUCT = re.compile(r"(.+?)(_outlines|_cp|_dP|_cellprob)", re.I)

_LABEL_IMAGE = re.compile(r"(.+?)(_cp_masks|[._-]masks|\.objects|\.labels)", re.I)
_OUTLINES = re.compile(r"(.*?)((^|[._ -])(rois|roiset)|\.objects|\.outlines)?", re.I)
_CELLPOSE_SESSION = re.compile(r"(.+)_seg\.npy", re.I)
_BY_PRODUCT = re.compile(
    r".+(_cp_output|_cp_outlines|_flows(_\d)?)(_cp_masks)?"  # Cellpose's
    r"|.+(_outlines|_dP)_cp_masks"
    r"|.+\.(overlay|cutout|matte|strokes|grown\.labels)",  # ours
    re.I,
)
_IMAGE_ENDING = re.compile(r"_img$", re.I)
_FIRST_OF_TWO_SUFFIXES = re.compile(r"\.(ome|nii)$", re.I)
_STORE_SUFFIX = ".zarr"
_PICTURE_SUFFIXES = (*IMAGE_SUFFIXES, _STORE_SUFFIX)
_OUTLINE_SUFFIXES = (".zip", ".roi", ".geojson")


def folded(name: str) -> str:
    """Equal for names that differ only in case, or in how their accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()


def is_mask_file(path: Path) -> bool:
    """Whether a file is a mask, or a picture saved with one such as Cellpose's flows.

    Neither is an image to find objects in.
    """
    return is_by_product(path) or marked_stem(path) is not None


def is_picture(path: Path) -> bool:
    return path.name.lower().endswith(_PICTURE_SUFFIXES)


def is_store(path: Path) -> bool:
    """A folder that is one picture."""
    return path.suffix.lower() == _STORE_SUFFIX


def _bare_stem(path: Path) -> str:
    """Without a suffix of two parts, such as .ome.zarr or .nii.gz."""
    return _FIRST_OF_TWO_SUFFIXES.sub("", path.stem)


def is_by_product(path: Path) -> bool:
    if not is_picture(path):
        return False
    if _BY_PRODUCT.fullmatch(path.stem):
        return True
    possible = _POSSIBLE_BY_PRODUCT.fullmatch(path.stem)
    return possible is not None and _has_image(path.parent, possible[1])


def marked_stem(path: Path) -> str | None:
    """The stem of the image that a mask is named after; None if its name marks it as no mask.

    It is empty for `RoiSet.zip`, which names no image.
    """
    if session := _CELLPOSE_SESSION.fullmatch(path.name):
        return session[1]
    if path.suffix.lower() in _OUTLINE_SUFFIXES and (outlines := _OUTLINES.fullmatch(path.stem)):
        is_other_archive = path.suffix.lower() == ".zip" and not outlines[2] and _lacks_rois(path)
        return None if is_other_archive else outlines[1]
    if not is_picture(path):
        return None
    if label_image := _LABEL_IMAGE.fullmatch(_bare_stem(path)):
        return label_image[1]
    possible = _POSSIBLE_MASK.fullmatch(_bare_stem(path))
    if possible and _has_image(path.parent, possible[1]):
        return possible[1]
    return None


def unmarked_stems(path: Path) -> set[str]:
    """The stems of the images that a picture in a folder of masks may be named after."""
    possible = _POSSIBLE_MASK.fullmatch(_bare_stem(path))
    stems = {path.stem, _bare_stem(path)}
    return stems | {possible[1]} if possible else stems


def image_stems(path: Path) -> set[str]:
    """What a mask may call this image. QuPath keeps the suffix, and Cellpose drops `_img`."""
    return {path.name, path.stem, _bare_stem(path), _IMAGE_ENDING.sub("", _bare_stem(path))}


def _has_image(folder: Path, stem: str) -> bool:
    suffixes = [*_PICTURE_SUFFIXES, *map(str.upper, _PICTURE_SUFFIXES)]
    names = (stem + ending + suffix for ending in ("", "_img", ".ome") for suffix in suffixes)
    return any(os.path.exists(folder / name) for name in names)


def _lacks_rois(path: Path) -> bool:
    # A damaged archive counts as a mask, so that its reader names it.
    with suppress(OSError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        return bool(names) and not any(name.lower().endswith(".roi") for name in names)
    return False
