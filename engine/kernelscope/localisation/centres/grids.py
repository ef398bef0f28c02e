"""The grid of patches over an image, and its tiles."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area
from kernelscope.data.tiles import Tile, tiles_of
from kernelscope.features.dinov2 import whole_patch_features
from kernelscope.features.dinov2_network import PATCH

# A patch's features depend on all of its tile, so training and search are tiled alike.
_MOST_UNTILED_PATCHES = 1700
_TILE_SIDE = 34
_TILE_MARGIN = 3

# Pitches come in steps, so that a corrected box rarely calls for new features.
PITCHES = (2.5, 3.5, 5.0, 7.0, 10.0, 14.0, 20.0, 28.0)
_PITCH_PER_ROOT_SIDE = 1.2  # 7 pixels for a car of 30, and 10 for a cell of 70
_MOST_PITCH = 14  # coarser patches do not part large things that touch
_MOST_SIDE_RATIO = 7  # of the classes that share a pitch


class Grid(NamedTuple):
    size: tuple[int, int]  # the image's width and height
    shape: tuple[int, int]  # rows and columns of patches

    @classmethod
    def over(cls, size: tuple[int, int], pitch: float) -> Self:
        width, height = size
        return cls(size, (max(1, round(height / pitch)), max(1, round(width / pitch))))

    @property
    def cell(self) -> NDArray[np.float64]:
        """A patch's width and height in pixels."""
        return np.divide(self.size, self.shape[::-1])

    def tiles(self) -> list[Tile]:
        rows, columns = self.shape
        is_small = rows * columns <= _MOST_UNTILED_PATCHES
        return tiles_of(self.shape, max(self.shape) if is_small else _TILE_SIDE, _TILE_MARGIN)

    def pixels(self, rgb: NDArray[np.uint8], area: Area) -> NDArray[np.uint8]:
        """An area of patches, at the size that the network takes."""
        x0, y0, x1, y1 = np.rint(np.multiply(area, np.tile(self.cell, 2))).astype(int)
        rows, columns = area.shape
        interpolation = cv2.INTER_AREA if self.cell.min() > PATCH else cv2.INTER_CUBIC
        crop = np.ascontiguousarray(rgb[y0:y1, x0:x1])
        resized = cv2.resize(crop, (columns * PATCH, rows * PATCH), interpolation=interpolation)
        return np.asarray(resized, np.uint8)

    def features(self, rgb: NDArray[np.uint8], area: Area) -> NDArray[np.float16]:
        return features_of(self.pixels(rgb, area))

    def validity(self, valid: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
        """Whether the pixel at each patch's centre is valid."""
        if valid is None:
            return np.ones(self.shape, bool)
        rows, columns = self.shape
        xs = ((np.arange(columns) + 0.5) * self.cell[0]).astype(int)
        ys = ((np.arange(rows) + 0.5) * self.cell[1]).astype(int)
        return valid[np.ix_(ys, xs)]


def pitches_for(sides: dict[int, float]) -> dict[float, list[int]]:
    """The classes to look for at each pitch, the finest first, given their usual sides."""
    groups: list[list[int]] = []
    for index in sorted(sides, key=sides.__getitem__):
        if groups and sides[index] <= _MOST_SIDE_RATIO * sides[groups[-1][0]]:
            groups[-1].append(index)
        else:
            groups.append([index])
    levels: dict[float, list[int]] = {}
    for group in groups:
        middle_side = (sides[group[0]] * sides[group[-1]]) ** 0.5
        ideal = min(_PITCH_PER_ROOT_SIDE * middle_side**0.5, _MOST_PITCH)
        pitch = PITCHES[np.abs(np.log(np.divide(PITCHES, ideal))).argmin()]
        levels.setdefault(pitch, []).extend(group)
    return levels


def features_of(pixels: NDArray[np.uint8], *, is_mirrored: bool = False) -> NDArray[np.float16]:
    return whole_patch_features(np.ascontiguousarray(pixels[:, ::-1]) if is_mirrored else pixels)


def core_of(values: NDArray, tile: Tile, *, is_mirrored: bool = False) -> NDArray:
    """A row for each patch of a tile's core, in the order of the image itself."""
    core, area = tile
    if is_mirrored:
        values = values[:, ::-1]
    values = values[core.y0 - area.y0 : core.y1 - area.y0, core.x0 - area.x0 : core.x1 - area.x0]
    return values.reshape(-1, values.shape[2])


def centres_of(area: Area) -> NDArray[np.float64]:
    """(patches, 2): x and y of each patch's centre, in patches, row by row."""
    ys, xs = np.mgrid[area.window]
    return np.column_stack([xs.ravel(), ys.ravel()]) + 0.5
