"""Examples cut into zoomed pieces, and dealt into folds."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area, Example, Patch
from kernelscope.data.tiles import Tile, tiles_of
from kernelscope.segmentation.objects.fields import fields_of
from kernelscope.segmentation.objects.learning.descriptors import Channels, Plane
from kernelscope.segmentation.objects.learning.regression import FOLDS, Outlined, deal_in_strips
from kernelscope.segmentation.objects.views import View, resized_labels, zoomed_shape

# In zoomed pixels.
_SIDE = 360
_MARGIN = 24
_CONTEXT = 64  # kept around what is known
_MOST_PIXELS = 1_500_000  # of all pieces


@dataclass(eq=False)
class Piece(Outlined):
    view: View
    channels: Channels
    area: Area
    zoom: float

    @cached_property
    def truth(self) -> Plane:
        return fields_of(self.labels)

    @cached_property
    def filters(self) -> Plane:
        return self.channels.filters(self.area, self.zoom)


def cut(
    examples: list[Example], views: list[View], zooms: list[float], most_pixels: int = _MOST_PIXELS
) -> list[Piece]:
    """Past `most_pixels`, each example gives an equal share, with the most objects first."""
    tiles = [_tiles(example, zoom) for example, zoom in zip(examples, zooms, strict=True)]
    channels = [Channels.beside(view) for view in views]
    pieces: list[Piece] = []
    pixels = 0
    for one_of_each in itertools.zip_longest(*tiles):
        for index, tile in enumerate(one_of_each):
            if tile is None or pixels >= most_pixels:
                continue
            shape = zoomed_shape(tile.area, zooms[index])
            in_core = np.zeros(tile.area.shape, bool)
            in_core[tile.core.within(tile.area).window] = True
            known = resized_labels(in_core & _known(examples[index], tile.area), shape)
            if not known.any():
                continue
            labels = resized_labels(examples[index].labels[tile.area.window], shape)
            ids, numbers = np.unique(labels, return_inverse=True)
            piece = Piece(
                example=index,
                view=views[index],
                channels=channels[index],
                area=tile.area,
                zoom=zooms[index],
                labels=(numbers + (ids[0] != 0)).astype(np.int32),
                in_core=resized_labels(in_core, shape),
                given=known,
                known=known,
                folds=np.full(shape[1], index % FOLDS),
            )
            pieces.append(piece)
            pixels += known.size
    deal_in_strips(pieces)
    return pieces


def _known(example: Example, area: Area) -> NDArray[np.bool_]:
    known = np.ones(area.shape, bool)
    for mask in (example.known, example.image.valid):
        if mask is not None:
            known &= mask[area.window]
    return known


def _tiles(example: Example, zoom: float) -> list[Tile]:
    """Those in which something is known, without the parts that are far from it."""
    shape = example.labels.shape
    scored = []
    for square, _ in tiles_of(shape, side=max(1, round(_SIDE / zoom)), margin=0):
        known = _known(example, square)
        if known.any():
            near = Patch.of(known).area.grown(round(_CONTEXT / zoom), square.shape)
            core = near.shifted(square.x0, square.y0)
            object_pixels = np.count_nonzero(example.labels[square.window][known])
            scored.append((object_pixels, Tile(core, core.grown(round(_MARGIN / zoom), shape))))
    return [tile for _, tile in sorted(scored, reverse=True)]
