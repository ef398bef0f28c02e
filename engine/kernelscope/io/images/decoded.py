"""What a decoder hands over, before channels are picked and invalid pixels are found."""

from dataclasses import dataclass, field

from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.image import PixelSize

# EXIF and TIFF orientation codes, by the steps that make the image upright, in their order.
TRANSPOSED = (5, 6, 7, 8)
FLIPPED_LEFT_RIGHT = (2, 3, 6, 7)
FLIPPED_UP_DOWN = (3, 4, 7, 8)


@dataclass
class Decoded:
    pixels: NDArray  # (height, width, channels)
    format: str
    pages: int
    is_colour: bool = False
    alpha: NDArray | None = None
    indices: NDArray | None = None  # the stored values, if a palette or an inversion shows them
    channel_names: tuple[str, ...] | None = None
    pixel_size: PixelSize | None = None
    notices: list[Notice] = field(default_factory=list)


def check_page(name: str, page: int, pages: int) -> None:
    if not 1 <= page <= pages:
        choice = "page 1" if pages == 1 else f"a page from 1 to {pages}"
        text = f"{name} has {counted(pages, 'page')}, so there is no page {page}. Choose {choice}."
        raise InputError("no-such-page", text)


def upright(array: NDArray, orientation: int) -> NDArray:
    """Apply an EXIF or TIFF orientation code to an array whose first axes are rows, columns."""
    if orientation in TRANSPOSED:
        array = array.swapaxes(0, 1)
    if orientation in FLIPPED_LEFT_RIGHT:
        array = array[:, ::-1]
    if orientation in FLIPPED_UP_DOWN:
        array = array[::-1]
    return array
