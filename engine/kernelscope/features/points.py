"""Feature points for locating objects, at the scale that a detector works at."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.image import Image
from kernelscope.data.tiles import tiles_of
from kernelscope.features.extractors import FOR_POINTS, SIFT, FeaturePoints
from kernelscope.features.levels import to_rgb
from kernelscope.features.sift import tile_side


class Framing(NamedTuple):
    """The scale at which a detector looks at images."""

    pixels: int  # larger images are reduced to this many
    object_size: float  # the root of a typical box's area, after that

    def scale(self, width: int, height: int) -> float:
        return min(1.0, math.sqrt(self.pixels / (width * height)))


def feature_points(image: Image, kind: str, framing: Framing) -> FeaturePoints:
    """The points of the extractor `kind`, placed in the image's own pixels.

    Points on transparent or NaN pixels are left out.
    """
    rgb = to_rgb(image)
    full_size = np.array([image.width, image.height])
    scale = framing.scale(image.width, image.height)
    working_size = np.maximum(np.rint(full_size * scale), 1).astype(int)
    if (working_size != full_size).any():
        reduced = cv2.resize(rgb, working_size.tolist(), interpolation=cv2.INTER_AREA)
        rgb = np.asarray(reduced, np.uint8)
    points = FOR_POINTS[kind].points(rgb, framing.object_size)
    places = np.clip(points.places * (full_size / working_size), 0, full_size - 1e-6)
    points = points._replace(places=places)
    if image.valid is None:
        return points
    x, y = places.astype(int).T
    return points.only(image.valid[y, x])


def whole_points(
    rgb: NDArray[np.uint8], valid: NDArray[np.bool_] | None, kind: str, object_size: float
) -> FeaturePoints:
    """The points of the extractor `kind`, but for those on pixels that are not `valid`."""
    points = FOR_POINTS[kind].points(rgb, object_size)
    size = np.array(rgb.shape[1::-1])
    points = points._replace(places=np.clip(points.places, 0, size - 1e-6))
    if valid is None:
        return points
    x, y = points.places.astype(int).T
    return points.only(valid[y, x])


def tiled_points(
    rgb: NDArray[np.uint8], valid: NDArray[np.bool_] | None, object_size: float
) -> Iterator[FeaturePoints]:
    """SIFT points, tile by tile. They are as dense in a large image as in a small one."""
    side = tile_side(object_size)
    margin = math.ceil(object_size)  # holds the window of a point at the core's edge
    if math.prod(rgb.shape[:2]) <= (side + 2 * margin) ** 2:
        side = max(rgb.shape)
    tiles = tiles_of(rgb.shape, side=side, margin=margin)
    for index, (core, area) in enumerate(tiles):
        progress.advance(index / len(tiles), "Tiles")
        own_valid = None if valid is None else valid[area.window]
        points = whole_points(rgb[area.window], own_valid, SIFT.id, object_size)
        places = points.places + area[:2]
        in_core = ((places >= core[:2]) & (places < core[2:])).all(1)
        yield points._replace(places=places).only(in_core)
