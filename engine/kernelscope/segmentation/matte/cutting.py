"""An image and a hard mask, to a soft cut-out."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.image import Image
from kernelscope.features.levels import to_rgb
from kernelscope.segmentation.matte.alpha import solve_alpha
from kernelscope.segmentation.matte.band import band_around, usual_width
from kernelscope.segmentation.matte.colours import with_foreground_colours
from kernelscope.segmentation.matte.pieces import Piece


class Matte(NamedTuple):
    rgba: NDArray[np.uint8]
    box: Piece | None  # around all that is not clear, if anything is
    width: int  # of the band, on each side of the border

    def picture(self, crop: bool) -> NDArray[np.uint8]:
        return self.rgba[self.box.slices] if crop and self.box else self.rgba


def find_matte(image: Image, mask: NDArray[np.bool_], width: int | None) -> Matte:
    width = width or usual_width(mask.shape)
    with progress.stage("Border"):
        rgb = to_rgb(image)
        if image.valid is not None:
            mask = mask & image.valid
        band = band_around(mask, width)
        if image.valid is not None:
            band &= image.valid
    alpha = solve_alpha(rgb, mask, band, width)
    with progress.stage("Foreground colours"):
        rgba = with_foreground_colours(rgb, alpha, width)
    left, top, columns, rows = cv2.boundingRect(alpha)
    box = Piece(top, left, bottom=top + rows, right=left + columns) if rows else None
    return Matte(rgba, box=box, width=width)
