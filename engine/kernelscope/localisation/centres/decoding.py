"""From one class's maps over a whole image to its boxes. All lengths are in patches.

Patches near a centre vote for boxes. Their sizes lean towards the examples' mean, so each box is
then moved, side by side, to where its parts best match the maps of the parts.
"""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.localisation.centres.targets import (
    ACROSS,
    CENTRE,
    DOWN,
    OFFSET,
    PARTS,
    PRESENCE,
    SIZE,
)

# These were tuned on held-out training images of blood, cars, kangaroos and pedestrians.
_LEAST_VOTE = 0.07
_SAME_IOU = 0.6  # such boxes are averaged
_RIVAL_IOU = 0.35  # of such boxes, only the best is kept
_NESTED_SHARE = 0.9  # and likewise if this much of the smaller lies in the larger
_AREA_POWER = 0.35  # a matched filter has 0.5; with 0, a box would shrink to its best patch
_STRAY_COST = 0.3  # of a box that leaves its vote
_CENTRE_POWER = 0.4  # the weight of the centre in a score, beside that of the parts
_SURROUND_COST = 0.05  # of object-like patches around a box
_ODD_SIZE_COST = 0.02
_LEAST_SIZE_SPREAD = 0.3  # in the logarithm of a side

_STEPS = (0.16, 0.08, 0.04, 0.02)  # by which a side moves, as a share of the box
_MOST_MOVES = 8  # for each step
_LEAST_SIDE = 0.5
_TINY = 1e-4
_FIRST_PART = PARTS.start
_IN_BOX = PRESENCE.stop  # the layer of the integral image that adds up the parts


def usual_side(sizes: NDArray) -> float:
    return float(np.exp(np.median(np.log(sizes).mean(1))))


def decode(maps: NDArray, sizes: NDArray, floor: float) -> tuple[NDArray, NDArray]:
    """The corners and raw scores that reach `floor`, best first. `sizes` are the examples'."""
    corners, weights = _votes(maps, usual_side(sizes))
    corners, _ = _separate(corners, weights, rival_iou=_SAME_IOU, nested_share=np.inf)
    layers = np.dstack([maps[..., PRESENCE], maps[..., PARTS].sum(2)]).clip(0)
    integral = np.pad(layers.astype(float), ((1, 0), (1, 0), (0, 0)))
    integral.cumsum(0, out=integral).cumsum(1, out=integral)
    _fit_to_parts(integral, corners)
    parts, centre, surround = _evidence(integral, corners).T
    parts = np.maximum(parts - _SURROUND_COST * surround, _TINY)
    scores = parts ** (1 - _CENTRE_POWER) * np.maximum(centre, _TINY) ** _CENTRE_POWER
    scores *= np.exp(-_ODD_SIZE_COST * _oddness(corners, sizes))
    kept = scores >= floor
    return _separate(corners[kept], scores[kept], rival_iou=_RIVAL_IOU, nested_share=_NESTED_SHARE)


def _votes(maps: NDArray, side: float) -> tuple[NDArray, NDArray]:
    ys, xs = np.nonzero(maps[..., CENTRE] > _LEAST_VOTE)
    values = maps[ys, xs].astype(float)
    sizes = np.maximum(side * np.exp(values[:, SIZE].clip(-3, 3)), 2 * _LEAST_SIDE)
    centres = np.column_stack([xs, ys]) + 0.5 + values[:, OFFSET].clip(-0.5, 0.5) * sizes
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return corners.clip(0, np.tile(maps.shape[1::-1], 2)), values[:, CENTRE]


def _oddness(corners: NDArray, sizes: NDArray) -> NDArray:
    """The squared distance of each box's size from the examples', in their deviations."""
    examples = np.log(sizes)
    offsets = np.log(corners[:, 2:] - corners[:, :2]) - np.median(examples, axis=0)
    return ((offsets / np.hypot(examples.std(0), _LEAST_SIZE_SPREAD)) ** 2).sum(1)


def _separate(
    corners: NDArray, scores: NDArray, *, rival_iou: float, nested_share: float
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
            if iou > _SAME_IOU:
                weight = scores[other] ** 2
                total_weight += weight
                for side in range(4):
                    averaged[best, side] += weight * corners[other, side]
            is_gone[other] = iou > rival_iou or shared > nested_share * min(area, other_area)
        for side in range(4):
            averaged[best, side] /= total_weight
    return averaged, is_kept


@compiled
def _up_to(integral: NDArray, layer: int, x: float, y: float) -> float:
    """The sum of a layer above and to the left of a point, which may lie within a patch."""
    x = min(max(x, 0.0), integral.shape[1] - 1.000001)
    y = min(max(y, 0.0), integral.shape[0] - 1.000001)
    row = int(y)
    column = int(x)
    right = x - column
    above = (1 - right) * integral[row, column, layer] + right * integral[row, column + 1, layer]
    below = (1 - right) * integral[row + 1, column, layer]
    below += right * integral[row + 1, column + 1, layer]
    return above + (y - row) * (below - above)


@compiled
def _total(integral: NDArray, layer: int, x0: float, y0: float, x1: float, y1: float) -> float:
    above = _up_to(integral, layer, x1, y0) - _up_to(integral, layer, x0, y0)
    return _up_to(integral, layer, x1, y1) - _up_to(integral, layer, x0, y1) - above


@compiled
def _part_match(integral: NDArray, box: NDArray) -> float:
    """The mean, over a box, of the map of the part that belongs at each place."""
    width = (box[2] - box[0]) / ACROSS
    height = (box[3] - box[1]) / DOWN
    total = 0.0
    for part in range(ACROSS * DOWN):
        x = box[0] + part % ACROSS * width
        y = box[1] + part // ACROSS * height
        total += _total(integral, _FIRST_PART + part, x, y, x + width, y + height)
    return total / (ACROSS * DOWN * width * height)


@compiled
def _merit(integral: NDArray, box: NDArray, vote: NDArray) -> float:
    area = 1.0
    stray = 0.0
    for axis in range(2):
        side = box[axis + 2] - box[axis]
        if side < _LEAST_SIDE:
            return -np.inf
        area *= side
        stray += np.log(side / (vote[axis + 2] - vote[axis])) ** 2
        stray += ((box[axis] + box[axis + 2] - vote[axis] - vote[axis + 2]) / side) ** 2
    match = max(_part_match(integral, box), _TINY)
    return np.log(match) + _AREA_POWER * np.log(area) - _STRAY_COST * stray


@compiled
def _fit_to_parts(integral: NDArray, corners: NDArray) -> None:
    """Move each box's sides, in place, while that raises its merit."""
    for box in corners:
        vote = box.copy()
        best = _merit(integral, box, vote)
        for step in _STEPS:
            for _ in range(_MOST_MOVES):
                before = best
                for move in range(8):
                    side = move // 2
                    axis = side % 2
                    shift = (step if move % 2 else -step) * (box[axis + 2] - box[axis])
                    old = box[side]
                    box[side] = min(max(old + shift, 0), integral.shape[1 - axis] - 1)
                    merit = _merit(integral, box, vote)
                    if merit > best:
                        best = merit
                    else:
                        box[side] = old
                if best == before:
                    break


@compiled
def _evidence(integral: NDArray, corners: NDArray) -> NDArray:
    """For each box: the match of its parts, its middle's nearness to a centre, and its surround."""
    evidence = np.empty((len(corners), 3))
    for index in range(len(corners)):
        x0, y0, x1, y1 = corners[index]
        area = (x1 - x0) * (y1 - y0)
        dx = (x1 - x0) / 4
        dy = (y1 - y0) / 4
        inside = _total(integral, _IN_BOX, x0, y0, x1, y1)
        beside = _total(integral, _IN_BOX, x0 - dx, y0, x1 + dx, y1) - inside
        above_and_below = _total(integral, _IN_BOX, x0, y0 - dy, x1, y1 + dy) - inside
        middle = _total(integral, CENTRE, x0 + dx, y0 + dy, x1 - dx, y1 - dy)
        evidence[index, 0] = _part_match(integral, corners[index])
        evidence[index, 1] = middle / (area / 4)
        evidence[index, 2] = (beside + above_and_below) / area
    return evidence
