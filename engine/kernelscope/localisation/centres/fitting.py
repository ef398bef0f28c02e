"""How well boxes match the maps of the parts, and where they match best. Lengths are in patches."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.localisation.centres.targets import ACROSS, CENTRE, DOWN, PARTS, PRESENCE

# These two were tuned on held-out training images.
_AREA_POWER = 0.38  # a matched filter has 0.5; with 0, a box would shrink to its best patch
_WRONG_PART_COST = 0.05  # keeps a box from spreading over neighbours

_STEPS = (0.16, 0.08, 0.04, 0.02)  # by which a side moves, as a share of the box
_MOST_MOVES = 8  # for each step
_LEAST_SIDE = 0.5
_LEAST_MATCH = 1e-4
_FIRST_PART = PARTS.start
_IN_BOX = PRESENCE.stop  # the layer of the integral image that adds up the parts


def integral_of(presence: NDArray) -> NDArray[np.float64]:
    layers = np.dstack([presence, presence[..., PARTS].sum(2)]).clip(0)
    integral = np.pad(layers.astype(float), ((1, 0), (1, 0), (0, 0)))
    return integral.cumsum(0, out=integral).cumsum(1, out=integral)


@compiled
def _up_to(integral: NDArray, layer: int, x: float, y: float) -> float:
    """The sum of a layer above and to the left of a point, which may lie within a patch."""
    # Not by `max`, which would let NaN through to be an index.
    x = min(x, integral.shape[1] - 1.000001) if x > 0 else 0.0
    y = min(y, integral.shape[0] - 1.000001) if y > 0 else 0.0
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
def _merit(integral: NDArray, box: NDArray, vote: NDArray, stray_cost: float) -> float:
    area = 1.0
    stray = 0.0
    for axis in range(2):
        side = box[axis + 2] - box[axis]
        if side < _LEAST_SIDE:
            return -np.inf
        area *= side
        stray += np.log(side / (vote[axis + 2] - vote[axis])) ** 2
        stray += ((box[axis] + box[axis + 2] - vote[axis] - vote[axis + 2]) / side) ** 2
    in_box = _total(integral, _IN_BOX, box[0], box[1], box[2], box[3]) / area
    match = max(_part_match(integral, box) - _WRONG_PART_COST * in_box, _LEAST_MATCH)
    return np.log(match) + _AREA_POWER * np.log(area) - stray_cost * stray


@compiled
def fit_to_parts(integral: NDArray, votes: NDArray, stray_cost: float) -> NDArray:
    """Move each box's sides while that raises its merit."""
    corners = votes.copy()
    for box in corners:
        vote = box.copy()
        best = _merit(integral, box, vote, stray_cost)
        for step in _STEPS:
            for _ in range(_MOST_MOVES):
                before = best
                for move in range(8):
                    side = move // 2
                    axis = side % 2
                    shift = (step if move % 2 else -step) * (box[axis + 2] - box[axis])
                    old = box[side]
                    box[side] = min(max(old + shift, 0), integral.shape[1 - axis] - 1)
                    merit = _merit(integral, box, vote, stray_cost)
                    if merit > best:
                        best = merit
                    else:
                        box[side] = old
                if best == before:
                    break
    return corners


@compiled
def evidence_for(integral: NDArray, corners: NDArray) -> NDArray:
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
