"""Growing objects outwards, each pixel going to the nearest."""

import math

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, spans

_BAND_PIXELS = 1_000_000


def grow(labels: NDArray[np.integer], distance: int) -> NDArray[np.integer]:
    """Give each background pixel the nearest id within `distance` pixels."""
    height, width = labels.shape
    grown = np.empty(labels.shape, labels.dtype)

    def work(band: slice) -> None:
        top = max(band.start - distance, 0)
        nearest = np.array(labels[top : band.stop + distance], np.int64, order="C")
        gaps = np.where(nearest == 0, np.int32(distance + 1), np.int32(0))
        _nearest_in_columns(nearest, gaps)
        own = slice(band.start - top, band.stop - top)
        found = np.zeros_like(nearest[own])
        _nearest_in_rows(nearest[own], gaps[own], distance, found)
        grown[band] = found

    in_parallel(work, spans(height, max(_BAND_PIXELS // width, distance)))
    return grown


def grow_solids(
    labels: NDArray[np.integer], distance: int, steps: tuple[float, float, float]
) -> NDArray[np.integer]:
    """The same in a volume. `distance` is in pixel widths, whatever the `steps` along z, y, x."""
    from skimage.segmentation import expand_labels

    depth, height, width = labels.shape
    in_pixel_widths = np.divide(steps, steps[2])
    reach = math.ceil(distance / in_pixel_widths[1])
    grown = np.empty(labels.shape, labels.dtype)

    def work(band: slice) -> None:
        top = max(band.start - reach, 0)
        seeds = labels[:, top : band.stop + reach]
        found = expand_labels(seeds, distance, spacing=in_pixel_widths)
        grown[:, band] = found[:, band.start - top : band.stop - top]

    in_parallel(work, spans(height, max(_BAND_PIXELS // (depth * width), 4 * reach)))
    return grown


@compiled
def _nearest_in_columns(nearest: NDArray, gaps: NDArray) -> None:
    """Spread ids down and then up; `gaps` become how far each has come."""
    height, width = nearest.shape
    for step in (1, -1):
        y = 0 if step == 1 else height - 1
        for _ in range(height - 1):
            y += step
            for x in range(width):
                if gaps[y - step, x] + 1 < gaps[y, x]:
                    gaps[y, x] = gaps[y - step, x] + 1
                    nearest[y, x] = nearest[y - step, x]


@compiled
def _nearest_in_rows(nearest: NDArray, gaps: NDArray, distance: int, found: NDArray) -> None:
    """Look ever further to both sides, until no column can hold a nearer pixel."""
    height, width = nearest.shape
    for y in range(height):
        for x in range(width):
            least = distance * distance + 1
            offset = 0
            while offset * offset < least:
                for column in (x - offset, x + offset):
                    if 0 <= column < width:
                        squared = offset * offset + gaps[y, column] * gaps[y, column]
                        if squared < least:
                            least = squared
                            found[y, x] = nearest[y, column]
                offset += 1
