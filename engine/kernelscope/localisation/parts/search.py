"""The boxes of one class in an image of any size."""

import math

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.tiles import tiles_of
from kernelscope.localisation.parts.boxes import Shapes, find_boxes, smooth_maps
from kernelscope.localisation.parts.suppression import suppress_overlaps

_TILE_CELLS = 360  # along a tile's core
_TILE_MARGIN = 1.25  # in the longest side that is scanned for

# A weak box beside a strong one is often a half-hidden object, but alone it is mostly clutter. So
# scores fade in an image whose best raw score is below this. It was chosen on held-out Penn-Fudan
# training photos and the BSDS photos.
_CONVINCING = 0.17


def search_boxes(
    places: NDArray, parts: NDArray, size: NDArray, shapes: Shapes, floor: float
) -> tuple[NDArray, NDArray]:
    """As `find_boxes`, from the points' parts, in an image of any size."""
    longest = shapes.sizes_to_scan()[0].max()
    margin = math.ceil(_TILE_MARGIN * longest)
    side = max(math.ceil(_TILE_CELLS * shapes.cell), 2 * margin)
    tiles = tiles_of((int(size[1]), int(size[0])), side=side, margin=margin)
    # Two tiles place an object at their seam a little differently. So both keep it, and the
    # weaker box is dropped afterwards.
    slack = np.median(shapes.sizes, axis=0) / 4
    found = []
    for index, (core, area) in enumerate(tiles):
        progress.advance(index / len(tiles), "Tiles")
        origin, end = np.reshape(area, (2, 2))
        inside = ((places >= origin) & (places < end)).all(1)
        extent = (end - origin).astype(float)
        maps, _ = smooth_maps(places[inside] - origin, parts[inside], extent, shapes, math.inf)
        corners, scores = find_boxes(maps, extent, shapes, floor=floor)
        corners += np.tile(origin, 2)
        centres = (corners[:, :2] + corners[:, 2:]) / 2
        is_own = ((centres >= core[:2] - slack) & (centres <= core[2:] + slack)).all(1)
        found.append(np.column_stack([corners, scores])[is_own])
    best = found[0] if len(tiles) == 1 else suppress_overlaps(np.vstack(found))
    scores = best[:, 4] * min(1.0, best[:, 4].max(initial=0) / _CONVINCING)
    return best[scores >= floor, :4], scores[scores >= floor]
