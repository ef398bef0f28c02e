"""Cutting out: what painted classes keep, and its soft matte."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.arrays import as_array
from kernelscope.core.notices import InputError
from kernelscope.data.image import Image, as_image
from kernelscope.segmentation.settings import MatteSettings
from kernelscope.workflows.steps import step

if TYPE_CHECKING:
    from kernelscope.segmentation.matte.cutting import Matte
    from kernelscope.segmentation.result import ClassMap


def kept_pixels(classes: ClassMap, objects: NDArray | None) -> NDArray[np.bool_]:
    """The counted objects, or else all classes but the first."""
    if objects is not None:
        return objects > 0
    return classes.labels > min(classes.classes.styles)


@step("matte")
def matte_of_classes(
    image: Image, classes: ClassMap, objects: NDArray | None, width: int | None
) -> Matte:
    from kernelscope.segmentation.matte.cutting import find_matte

    return find_matte(image, kept_pixels(classes, objects), width)


def cut_out(
    image: Image | ArrayLike,
    mask: ArrayLike,
    *,
    matte_width: int | None = None,
    crop_matte: bool = False,
) -> NDArray[np.uint8]:
    """Cut a mask's pixels out of an image, with a soft edge and no fringe of the background.

    Parameters
    ----------
    image : Image or array_like
        As `segment` takes it.
    mask : array_like of bool, (H, W)
        True on what is kept. Its border may be off by up to `matte_width`.
    matte_width : int, optional
        How far the soft edge may reach on each side of the border, from 1 to 100 pixels. By
        default it follows the image's size.
    crop_matte : bool, default False
        Leave out the clear rows and columns around the cut-out.

    Returns
    -------
    ndarray of uint8, shape (height, width, 4)
        RGBA, not premultiplied.

    Raises
    ------
    InputError
        If the image, the mask or a setting cannot be used.

    Examples
    --------
    >>> import kernelscope as ks, numpy as np
    >>> ramp = np.tile(np.uint8([0] * 8 + [50, 100, 150] + [200] * 8), (9, 1))
    >>> ks.cut_out(ramp, ramp > 100)[4, 7:12, 3].tolist()
    [0, 64, 128, 191, 255]
    """
    from kernelscope.segmentation.matte.cutting import find_matte

    settings = MatteSettings().with_values({"matte_width": matte_width, "crop_matte": crop_matte})
    image = as_image(image)
    matte = find_matte(image, _checked_mask(mask, image), settings.matte_width)
    return matte.picture(crop=settings.crop_matte)


def _checked_mask(mask: ArrayLike, image: Image) -> NDArray[np.bool_]:
    array = as_array("The mask", mask)
    if array.shape != image.pixels.shape[:2]:
        text = f"The mask has shape {array.shape}, but the image needs {image.pixels.shape[:2]}."
        raise InputError("wrong-size", text)
    if array.dtype != np.bool_:
        text = f"The mask must hold True or False, not {array.dtype}. Give, say, labels == 2."
        raise InputError("bad-array", text)
    return np.ascontiguousarray(array)
