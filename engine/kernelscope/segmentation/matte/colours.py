"""The foreground's own colour where it is mixed with the background's.

This is blur fusion, after Forte and Pitié: guess both colours from the pixels nearby, and correct
the guesses so that their mixture comes closer to the image. It runs from far to near.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, spans
from kernelscope.segmentation.matte.pieces import Piece, tiles

_TILE = 256
_PIXELS_AT_ONCE = 4_000_000  # bounds the memory, however many cores there are
_NEAR = 2  # the last pass's radius
_LEAST_WEIGHT = 1e-6


def with_foreground_colours(rgb: NDArray, alpha: NDArray, width: int) -> NDArray[np.uint8]:
    """RGBA. What is cut away is black, so that it cannot be found under the transparency."""
    rgba = np.dstack([rgb, alpha])
    rgba[alpha == 0] = 0
    radii = (2 * width, max(width // 2, _NEAR), _NEAR)
    margin = sum(radii)

    def unmix(tile: Piece) -> None:
        mixed = (alpha[tile.slices] > 0) & (alpha[tile.slices] < 255)
        if mixed.any():
            around = tile.grown(margin, alpha.shape)
            colours = _foreground(rgb[around.slices], alpha[around.slices], radii)
            rgba[tile.slices][mixed, :3] = np.rint(colours[tile.within(around)][mixed].clip(0, 255))

    side = max(_TILE, 2 * margin)
    all_tiles = list(tiles(alpha.shape, side))
    for group in spans(len(all_tiles), _PIXELS_AT_ONCE // (side + 2 * margin) ** 2):
        in_parallel(unmix, all_tiles[group])
    return rgba


def _foreground(rgb: NDArray, alpha: NDArray, radii: tuple[int, ...]) -> NDArray[np.float32]:
    image = rgb.astype(np.float32)
    cover: NDArray = cv2.merge([alpha.astype(np.float32) / 255] * 3)
    clear = 1 - cover
    # Nearly pure pixels tell the most about a colour.
    front_weights: NDArray = np.square(np.square(cover)) + _LEAST_WEIGHT
    back_weights: NDArray = np.square(np.square(clear)) + _LEAST_WEIGHT
    front = back = image
    for radius in radii:
        front = _local_mean(front, front_weights, radius)
        back = _local_mean(back, back_weights, radius)
        unexplained = image - cover * front - clear * back
        front += cover * unexplained
        back += clear * unexplained
        front_weights, back_weights = cover + _LEAST_WEIGHT, clear + _LEAST_WEIGHT
    return front


def _local_mean(colours: NDArray, weights: NDArray, radius: int) -> NDArray:
    box = (2 * radius + 1, 2 * radius + 1)
    return cv2.blur(colours * weights, box) / cv2.blur(weights, box)
