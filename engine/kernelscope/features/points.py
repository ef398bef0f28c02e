"""Feature points for locating objects, in an image that is already zoomed."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.tiles import tiles_of
from kernelscope.features.extractors import FOR_POINTS, FeaturePoints
from kernelscope.features.sift import sift_points, tile_side

_REACH = 0.625  # of a descriptor from its point, in the width of its window


def whole_points(
    rgb: NDArray[np.uint8], valid: NDArray[np.bool_] | None, kind: str, object_size: float
) -> FeaturePoints:
    """The points of the extractor `kind`, but for those on pixels that are not `valid`."""
    return _on_valid_pixels(FOR_POINTS[kind].points(rgb, object_size), rgb.shape, valid)


def tiled_points(
    rgb: NDArray[np.uint8],
    valid: NDArray[np.bool_] | None,
    object_size: float,
    windows: Sequence[float],
) -> Iterator[FeaturePoints]:
    """SIFT points, tile by tile. They are as dense in a large image as in a small one."""
    side = tile_side(object_size)
    margin = math.ceil(_REACH * max(windows) * object_size)
    if math.prod(rgb.shape[:2]) <= (side + 2 * margin) ** 2:
        side = max(rgb.shape)
    tiles = tiles_of(rgb.shape, side=side, margin=margin)
    for index, (core, area) in enumerate(tiles):
        progress.advance(index / len(tiles), "Tiles")
        points = FeaturePoints(*sift_points(rgb[area.window], object_size, windows))
        points = _on_valid_pixels(
            points._replace(places=points.places + area[:2]), rgb.shape, valid
        )
        in_core: NDArray = np.all((points.places >= core[:2]) & (points.places < core[2:]), axis=1)
        yield points.only(in_core)


def _on_valid_pixels(
    points: FeaturePoints, shape: tuple[int, ...], valid: NDArray[np.bool_] | None
) -> FeaturePoints:
    points = points._replace(places=np.clip(points.places, 0, np.array(shape[1::-1]) - 1e-6))
    if valid is None:
        return points
    x, y = points.places.astype(int).T
    return points.only(valid[y, x])
