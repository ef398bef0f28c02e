"""Choosing among boxes that overlap."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled

SAME_IOU = 0.6  # such boxes are averaged


def separate(
    corners: NDArray, scores: NDArray, *, rival_iou: float, nested_share: float = np.inf
) -> tuple[NDArray, NDArray]:
    """Take the best box, averaged with its near copies, drop its rivals, and repeat."""
    from_top = np.argsort(corners[:, 1], kind="stable")
    corners = corners[from_top]
    scores = scores[from_top]
    # Only the boxes in a band of rows can meet a box, which keeps large images quick.
    tallest = np.max(corners[:, 3] - corners[:, 1], initial=0)
    bands = np.searchsorted(corners[:, 1], corners[:, [1, 3]] - (tallest, 0))
    order = np.argsort(-scores, kind="stable")
    averaged, is_kept = _suppress(corners, scores, order, bands, rival_iou, nested_share)
    kept = order[is_kept[order]]
    return averaged[kept], scores[kept]


@compiled
def _suppress(
    corners: NDArray,
    scores: NDArray,
    order: NDArray,
    bands: NDArray,
    rival_iou: float,
    nested_share: float,
) -> tuple[NDArray, NDArray]:
    averaged = np.zeros(corners.shape)
    is_kept = np.zeros(len(scores), np.bool_)
    is_gone = np.zeros(len(scores), np.bool_)
    for best in order:
        if is_gone[best]:
            continue
        is_kept[best] = True
        x0, y0, x1, y1 = corners[best]
        area = (x1 - x0) * (y1 - y0)
        total_weight = 0.0
        for other in range(bands[best, 0], bands[best, 1]):
            left, top, right, bottom = corners[other]
            across = min(x1, right) - max(x0, left)
            down = min(y1, bottom) - max(y0, top)
            if is_gone[other] or across <= 0 or down <= 0:
                continue
            shared = across * down
            other_area = (right - left) * (bottom - top)
            iou = shared / (area + other_area - shared)
            if iou > SAME_IOU:
                weight = scores[other] ** 2
                total_weight += weight
                for side in range(4):
                    averaged[best, side] += weight * corners[other, side]
            is_gone[other] = iou > rival_iou or shared > nested_share * min(area, other_area)
        for side in range(4):
            averaged[best, side] /= total_weight
    return averaged, is_kept
