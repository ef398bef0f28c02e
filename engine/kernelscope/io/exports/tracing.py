"""From labels to outlines that run along the edges of pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kernelscope.core import progress
from kernelscope.core.native import compiled


class Traced(NamedTuple):
    id: int
    left: int
    top: int
    mask: NDArray[np.bool_]  # within its bounding box
    # For each piece its outer ring, then its holes. A ring is (n, 2) x, y, and ends as it starts.
    polygons: list[list[NDArray[np.int32]]]


def trace(labels: NDArray) -> Iterator[Traced]:
    """Each object in turn, by id.

    No ring touches itself, so the polygons are valid for QuPath and other geometry libraries.
    Pixels that meet only at a corner are therefore separate pieces.
    """
    for object_id, window in enumerate(ndimage.find_objects(labels), 1):
        if window is None:
            continue
        progress.checkpoint()
        mask = labels[window] == object_id
        top, left = window[0].start, window[1].start
        count, pieces = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
        points, rings = _rings(pieces, left, top)
        polygons: list[list[NDArray[np.int32]]] = [[] for _ in range(count - 1)]
        for piece, start, end in rings.tolist():
            polygons[piece - 1].append(points[start:end])
        yield Traced(object_id, left, top, mask, polygons)


@compiled
def _rings(pieces: NDArray, left: int, top: int) -> tuple[NDArray, NDArray]:
    """The corners of all rings, and each ring's piece, start and end among them.

    A ring is walked with its piece on the right. A piece's outer ring is met before its holes.
    """
    height, width = pieces.shape
    padded = np.zeros((height + 2, width + 2), np.int32)
    padded[1:-1, 1:-1] = pieces
    walked = np.zeros((height, width), np.bool_)  # the edge above each pixel
    points: list[tuple[int, int]] = []
    rings = []
    for row in range(height):
        for column in range(width):
            piece = pieces[row, column]
            if piece == 0 or walked[row, column] or padded[row, column + 1] == piece:
                continue
            start = len(points)
            x, y, dx, dy = column, row, 1, 0
            points.append((x + left, y + top))
            while True:
                if dx == 1:
                    walked[y, x] = True
                x += dx
                y += dy
                if x == column and y == row:
                    break
                ahead_left = padded[y + (1 + dy - dx) // 2, x + (1 + dx + dy) // 2]
                ahead_right = padded[y + (1 + dy + dx) // 2, x + (1 + dx - dy) // 2]
                if ahead_left == piece:
                    dx, dy = dy, -dx
                elif ahead_right != piece:
                    dx, dy = -dy, dx
                else:
                    continue
                points.append((x + left, y + top))
            points.append((x + left, y + top))
            rings.append((np.int64(piece), start, len(points)))
    return np.array(points, np.int32), np.array(rings)
