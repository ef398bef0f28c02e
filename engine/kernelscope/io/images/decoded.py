"""Turning decoded pixels upright."""

from numpy.typing import NDArray

from kernelscope.data.source import Decoded as Decoded
from kernelscope.data.source import check_page as check_page

# EXIF and TIFF orientation codes, by the steps that make the image upright, in their order.
TRANSPOSED = (5, 6, 7, 8)
FLIPPED_LEFT_RIGHT = (2, 3, 6, 7)
FLIPPED_UP_DOWN = (3, 4, 7, 8)


def upright(array: NDArray, orientation: int) -> NDArray:
    """Apply an EXIF or TIFF orientation code to an array whose first axes are rows, columns."""
    if orientation in TRANSPOSED:
        array = array.swapaxes(0, 1)
    if orientation in FLIPPED_LEFT_RIGHT:
        array = array[:, ::-1]
    if orientation in FLIPPED_UP_DOWN:
        array = array[::-1]
    return array
