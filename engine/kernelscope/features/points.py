"""Feature points for locating objects. A new kind is one more entry in `EXTRACTORS`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.features import dinov2 as deep
from kernelscope.features.levels import to_rgb

_MOST_KEYPOINTS = 20_000
_PATCHES_ACROSS = 5  # of a typical object
_USUAL_KEYPOINT = 2.8  # the median size that OpenCV reports on photos
_MIRRORED_BINS = np.arange(128).reshape(4, 4, 8)[:, ::-1, (4 - np.arange(8)) % 8].ravel()


class FeaturePoints(NamedTuple):
    places: NDArray[np.float64]  # (n, 2): x, y, where the top left pixel spans 0 to 1
    descriptors: NDArray[np.float32]  # (n, d), of unit length
    mirrored: NDArray[np.bool_]  # (n,): described as the mirror image would show it

    def only(self, kept: NDArray) -> "FeaturePoints":
        return FeaturePoints._make(array[kept] for array in self)


class Framing(NamedTuple):
    """The scale at which a detector looks at images."""

    pixels: int  # larger images are reduced to this many
    object_size: float  # the root of a typical box's area, after that

    def scale(self, width: int, height: int) -> float:
        return min(1.0, math.sqrt(self.pixels / (width * height)))


def _sift(rgb: NDArray, framing: Framing) -> FeaturePoints:
    """Upright RootSIFT over windows about as large as the object.

    At SIFT's own size, a descriptor sees a corner that could belong to anything; this wide, it
    also sees where on the object it lies.
    """
    grey, sift = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.SIFT.create(_MOST_KEYPOINTS)
    found = sorted((*k.pt, k.size) for k in sift.detect(grey)) if min(grey.shape) >= 8 else []
    found += _fillers(found, grey.shape, framing.object_size / 6) if found else []
    keypoints, repeats, top = [], 0, 3 * max(0, int(math.log2(min(grey.shape) / 8))) + 2
    for index, (x, y, size) in enumerate(found):
        # A place comes once for each of its directions. Upright, only a wider window is news.
        repeats = repeats + 1 if index and found[index - 1] == (x, y, size) else 0
        size = framing.object_size / 6 * (size / _USUAL_KEYPOINT) ** 0.3 * 1.4**repeats
        octave, layer = divmod(min(max(0, round(3 * math.log2(size / 3.2))), top), 3)
        keypoints.append(cv2.KeyPoint(x, y, size, 0, 0, layer << 8 | octave))
    if not keypoints:
        return FeaturePoints(np.empty((0, 2)), np.empty((0, 128), np.float32), np.empty(0, bool))
    described, counts = sift.compute(grey, keypoints)
    roots = np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1))
    # Neighbouring windows are much alike, so mirroring every other one doubles the variety free.
    mirrored = np.arange(len(roots)) % 2 == 1
    roots[mirrored] = roots[mirrored][:, _MIRRORED_BINS]
    points = FeaturePoints(np.array([k.pt for k in described]) + 0.5, roots, mirrored)
    return points.only(counts.sum(1) > 0)


def _fillers(found: list[tuple], shape: tuple[int, ...], step: float) -> list[tuple]:
    """Keypoints in the empty cells of a grid, since smooth objects have few of their own."""
    step = max(step, 4.0, math.sqrt(math.prod(shape) / _MOST_KEYPOINTS))
    cells = np.maximum(np.rint(np.divide(shape[::-1], step)), 1).astype(int)
    empty, sides = np.ones(cells, bool), shape[::-1] / cells
    empty[*np.minimum(np.array(found)[:, :2] / sides, cells - 1).astype(int).T] = False
    return [(x, y, _USUAL_KEYPOINT) for x, y in ((np.argwhere(empty) + 0.5) * sides - 0.5).tolist()]


def _deep(rgb: NDArray, framing: Framing) -> FeaturePoints:
    """A point for each patch. Small objects get a finer grid, up to a limit that time sets."""
    (height, width), usual = rgb.shape[:2], deep.PATCHES
    needed = height * width * (_PATCHES_ACROSS / framing.object_size) ** 2
    grid = deep.patch_features(rgb, int(np.clip(needed, usual, 4 * usual)))
    y, x = np.indices(grid.shape[:2]).reshape(2, -1) + 0.5
    places = np.column_stack([x * width / grid.shape[1], y * height / grid.shape[0]])
    return FeaturePoints(places, grid.reshape(len(places), -1), np.zeros(len(places), bool))


class Extractor(NamedTuple):
    extract: Callable[[NDArray, Framing], FeaturePoints]  # from reduced RGB
    dimensions: int
    clutter: float  # the box score that photos without the object seldom reach


EXTRACTORS = {"sift": Extractor(_sift, 128, 0.09), "deep": Extractor(_deep, 384, 0.03)}


def feature_points(image: Image, kind: str, framing: Framing) -> FeaturePoints:
    """With places in the image's own pixels, and none on transparent or NaN ones."""
    rgb, full = to_rgb(image), np.array([image.width, image.height])
    size = np.maximum(np.rint(full * framing.scale(image.width, image.height)), 1).astype(int)
    if (size != full).any():
        rgb = np.asarray(cv2.resize(rgb, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
    points = EXTRACTORS[kind].extract(rgb, framing)
    points = points._replace(places=np.clip(points.places * (full / size), 0, full - 1e-6))
    x, y = points.places.astype(int).T
    return points if image.valid is None else points.only(image.valid[y, x])
