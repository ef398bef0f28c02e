"""One box for each object, out of many that overlap."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled

_RIVAL_IOU = 0.6  # boxes that overlap the best one more are averaged with it
_RIVAL_SOFTNESS = 0.1  # the share of its score by which a rival's vote falls to 1/e
_SEPARATE_IOU = 0.35
_SEPARATE_COVER = 0.7  # of the smaller box


def suppress_overlaps(candidates: NDArray) -> NDArray:
    """Take the best box, averaged with its near rivals, drop all that it overlaps, and repeat.

    Rows are four corners and a positive score. The result has the best first.
    """
    if not len(candidates):
        return candidates
    best_first = candidates[np.argsort(-candidates[:, 4], kind="stable")]
    # In order of their left edges, the boxes that can overlap any one box are a short run.
    by_left = np.argsort(best_first[:, 0], kind="stable")
    boxes = best_first[by_left]
    widest = (boxes[:, 2] - boxes[:, 0]).max()
    starts = np.searchsorted(boxes[:, 0], boxes[:, 0] - widest)
    stops = np.searchsorted(boxes[:, 0], boxes[:, 2], side="right")
    is_open = np.ones(len(boxes), bool)
    kept = np.zeros_like(boxes)
    count = _suppress(boxes, np.argsort(by_left), starts, stops, is_open, kept)
    return kept[:count].copy()


@compiled
def _suppress(
    boxes: NDArray, order: NDArray, starts: NDArray, stops: NDArray, is_open: NDArray, kept: NDArray
) -> int:
    """Fill the first rows of `kept`, and return their number."""
    count = 0
    for best in order:
        if not is_open[best]:
            continue
        x0, y0, x1, y1, score = boxes[best]
        area = (x1 - x0) * (y1 - y0)
        votes = 0.0
        for other in range(starts[best], stops[best]):
            if not is_open[other]:
                continue
            width = min(x1, boxes[other, 2]) - max(x0, boxes[other, 0])
            height = min(y1, boxes[other, 3]) - max(y0, boxes[other, 1])
            if width <= 0 or height <= 0:
                continue
            shared = width * height
            other_area = (boxes[other, 2] - boxes[other, 0]) * (boxes[other, 3] - boxes[other, 1])
            iou = shared / (area + other_area - shared)
            if iou > _RIVAL_IOU:
                vote = np.exp((boxes[other, 4] - score) / (_RIVAL_SOFTNESS * score))
                votes += vote
                for side in range(4):
                    kept[count, side] += vote * boxes[other, side]
            if iou >= _SEPARATE_IOU or shared / min(area, other_area) >= _SEPARATE_COVER:
                is_open[other] = False
        if votes > 0:  # a box without area has not even its own vote
            for side in range(4):
                kept[count, side] /= votes
            kept[count, 4] = score
            count += 1
    return count
