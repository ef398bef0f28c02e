"""The part of a mask file that belongs to a plane or a volume."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image
from kernelscope.data.volume import Volume

if TYPE_CHECKING:
    from kernelscope.io.annotations.masks import Mask


def mask_of(image: Image | Volume, path: Path, as_example: bool = False) -> Mask:
    if isinstance(image, Image):
        return _mask_of_plane(image, path)
    from kernelscope.io.annotations.mask_volumes import read_mask_volume

    return read_mask_volume(path, image, as_example=as_example)


def _mask_of_plane(image: Image, path: Path) -> Mask:
    """The same page of a stack of masks. A mask of one page serves every page of its image."""
    from kernelscope.io.annotations.masks import read_mask

    shape = (image.height, image.width)
    name = image.path.name if image.path else ""
    try:
        return read_mask(path, shape, image_name=name, page=image.page)
    except InputError as error:
        if error.notice.code != "no-such-page":
            raise
        mask = read_mask(path, shape, image_name=name)
        if any(notice.code == "mask-pages" for notice in mask.notices):
            raise
        return mask
