"""Turning decoded pixels upright."""

from numpy.typing import NDArray

from kernelscope.data.objects import Area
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


def stored_area(area: Area, orientation: int, height: int, width: int) -> Area:
    """Where an area of the upright image lies in the stored one, which has this size."""
    if orientation in TRANSPOSED:
        height, width = width, height
    x0, y0, x1, y1 = area
    if orientation in FLIPPED_LEFT_RIGHT:
        x0, x1 = width - x1, width - x0
    if orientation in FLIPPED_UP_DOWN:
        y0, y1 = height - y1, height - y0
    return Area(y0, x0, y1, x1) if orientation in TRANSPOSED else Area(x0, y0, x1, y1)
