"""The parts of a large image or volume from which its levels and its objects' size are taken.

They are the same whether it is held whole or read in tiles, so both give the same objects.
"""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.data.tiles import LEAST_TILED, Block, blocks_of
from kernelscope.data.volume import Volume

Picture = TypeVar("Picture", bound=Image | Volume)

CELL_SIDE = 256  # of the squares whose contrast is compared; tiles must not cut them

_STRIDE = 4  # between the pixels that a cell's contrast is taken from
_PLANE_SAMPLE = (1, 512, 512)
_PLANE_SAMPLES_ACROSS = 4
_VOLUME_SAMPLE = (64, 384, 384)
_VOLUME_SAMPLES_ACROSS = 2


class Cell(NamedTuple):
    contrast: float  # -1 if none of its pixels is valid
    middle: tuple[int, ...]  # z, y and x


def _planes(picture: Image | Volume) -> NDArray:
    return picture.voxels if isinstance(picture, Volume) else picture.pixels[None]


def is_large(picture: Image | Volume) -> bool:
    return math.prod(_planes(picture).shape[:3]) >= LEAST_TILED


def busiest_cell(picture: Image | Volume, corner: tuple[int, ...] = (0, 0, 0)) -> Cell:
    """For a tile, `corner` is where its first voxel lies."""
    planes = _planes(picture)
    valid = None if picture.valid is None else picture.valid.reshape(planes.shape[:3])
    cells = []
    for block in blocks_of(planes.shape[:3], (1, CELL_SIDE, CELL_SIDE)):
        where = np.s_[block.z0, block.y0 : block.y1 : _STRIDE, block.x0 : block.x1 : _STRIDE]
        values = planes[where] if valid is None else planes[where][valid[where]]
        contrast = float(values.mean(-1, dtype=np.float64).std()) if values.size else -1.0
        middle = np.add(block.start, block.stop) // 2 + corner
        cells.append(Cell(contrast, tuple(middle.tolist())))
    return max(cells)


def sample_blocks(shape: tuple[int, ...], busiest: Cell) -> list[Block]:
    """Evenly spread, and first one around the `busiest` cell, in case the others are empty."""
    is_volume = shape[0] > 1
    sides = np.minimum(_VOLUME_SAMPLE if is_volume else _PLANE_SAMPLE, shape)
    across = _VOLUME_SAMPLES_ACROSS if is_volume else _PLANE_SAMPLES_ACROSS
    counts = np.minimum(across, shape // sides)
    middles = ((np.arange(n) + 0.5) * side / n for n, side in zip(counts, shape, strict=True))
    places = list(itertools.product(*middles))
    if (counts * sides < shape).any():
        places.insert(0, busiest.middle)
    starts = np.clip(np.subtract(places, sides / 2).astype(int), 0, shape - sides)
    return [Block.between(start, start + sides) for start in starts]


def has_valid_pixels(picture: Image | Volume) -> bool:
    return picture.valid is None or bool(picture.valid.any())


def samples_of(picture: Picture) -> list[Picture]:
    """A small one is its own only sample."""
    if not is_large(picture):
        return [picture]
    blocks = sample_blocks(_planes(picture).shape[:3], busiest_cell(picture))
    parts = [_cut(picture, block) for block in blocks]
    return [cast(Picture, part) for part in parts if has_valid_pixels(part)]


def _cut(picture: Image | Volume, block: Block) -> Image | Volume:
    if isinstance(picture, Volume):
        box = (slice(block.z0, block.z1), *block.area.window)
        valid = None if picture.valid is None else picture.valid[box]
        return replace(picture, voxels=picture.voxels[box], valid=valid)
    window = block.area.window
    valid = None if picture.valid is None else picture.valid[window]
    return replace(picture, pixels=picture.pixels[window], valid=valid)


def one_below_another(images: list[Image]) -> Image:
    width = min(each.width for each in images)
    pixels = np.concatenate([each.pixels[:, :width] for each in images])
    masks = [
        np.ones((each.height, width), bool) if each.valid is None else each.valid[:, :width]
        for each in images
    ]
    valid = np.concatenate(masks)
    return replace(images[0], pixels=pixels, valid=None if valid.all() else valid)
