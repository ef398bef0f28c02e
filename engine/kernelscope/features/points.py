"""Feature points for locating objects, at the scale that a detector works at."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from kernelscope.data.image import Image
from kernelscope.features.extractors import FOR_POINTS, FeaturePoints
from kernelscope.features.levels import to_rgb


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
