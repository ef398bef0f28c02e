"""Objects' outlines over an image, the same on screen, in exported files and in thumbnails."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import row_bands

Colour = tuple[int, int, int]
OBJECT_COLOUR = (255, 225, 40)
GROWN_COLOUR = (120, 200, 255)
SPOT_COLOUR = (255, 70, 70)
THUMBNAIL_SIDE = 192

_SPOT_RADIUS = 3  # pixels
_THUMBNAIL_OVERSAMPLING = 2  # outlines are drawn larger and shrunk, so they leave the objects seen


def outline_mask(labels: NDArray, thickness: int = 1) -> NDArray[np.bool_]:
    """The pixels of each object that lie beside another label.

    An outline is inside its object, so two objects that touch each keep their own.
    """
    edges = np.zeros(labels.shape, bool)
    across = labels[:, :-1] != labels[:, 1:]
    down = labels[:-1] != labels[1:]
    edges[:, :-1] = across
    edges[:, 1:] |= across
    edges[:-1] |= down
    edges[1:] |= down
    if thickness > 1:
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * thickness - 1,) * 2)
        edges = cv2.dilate(edges.view(np.uint8), disc).view(bool)
    return edges & (labels != 0)


def rim_mask(labels: NDArray, edges: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The background beside the outlines. Darkened, it makes them show on a bright image."""
    near = cv2.dilate(edges.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return near & (labels == 0)


def draw_outlines(
    rgb: NDArray[np.uint8],
    labels: NDArray,
    *,
    grown: NDArray | None = None,
    spots: NDArray | None = None,
) -> NDArray[np.uint8]:
    """A copy of `rgb` with the objects outlined, their grown cells too, and spots (x, y) ringed."""
    picture = np.array(rgb, order="C")
    if grown is not None:
        _draw_in_bands(picture, grown, GROWN_COLOUR)
    _draw_in_bands(picture, labels, OBJECT_COLOUR)
    if spots is not None:
        for x, y in spots.astype(int).tolist():
            cv2.circle(picture, (x, y), _SPOT_RADIUS, SPOT_COLOUR)
    return picture


def _draw_in_bands(picture: NDArray[np.uint8], labels: NDArray, colour: Colour) -> None:
    for rows in row_bands(*labels.shape):
        top = max(rows.start - 1, 0)
        edges = outline_mask(labels[top : rows.stop + 1])
        band = picture[rows]
        band[edges[rows.start - top :][: len(band)]] = colour


def outline_thumbnail(
    rgb: NDArray[np.uint8], labels: NDArray, side: int = THUMBNAIL_SIDE
) -> NDArray[np.uint8]:
    """RGB with `side` pixels along its longer side. `rgb` may be a shrunk copy of the image."""
    height, width = labels.shape
    scale = side / max(height, width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    columns, rows = (_THUMBNAIL_OVERSAMPLING * length for length in size)
    ys = ((np.arange(rows) + 0.5) * height / rows).astype(np.intp)
    xs = ((np.arange(columns) + 0.5) * width / columns).astype(np.intp)
    shrunk = np.asarray(cv2.resize(rgb, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)
    sampled = labels[np.ix_(ys, xs)]
    edges = outline_mask(sampled)
    shrunk[rim_mask(sampled, edges)] //= 3
    shrunk[edges] = OBJECT_COLOUR
    return np.asarray(cv2.resize(shrunk, size, interpolation=cv2.INTER_AREA), np.uint8)
