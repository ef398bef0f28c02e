"""What is predicted for each patch and class. All lengths are in patches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ACROSS = 3
DOWN = 4

# The outputs of one class.
CENTRE = 0  # how near the patch is to a box's centre
PARTS = slice(1, 1 + ACROSS * DOWN)  # the share of the patch in each part of a box
FIGURE = PARTS.stop  # whether it shows the object itself, and not the ground in its box
PRESENCE = slice(0, FIGURE + 1)  # these are learned from all patches, the rest only in boxes
OFFSET = slice(PRESENCE.stop, PRESENCE.stop + 2)  # to the centre, as a share of the box
SIZE = slice(OFFSET.stop, OFFSET.stop + 2)  # the logarithm of width and height, over the usual
GEOMETRY = slice(OFFSET.start, SIZE.stop)
OUTPUTS = SIZE.stop

_CENTRE_SPREAD = 0.25  # of a box's side
_LEAST_SPREAD = 0.6
_FIGURE_ROUNDS = 6
_FIGURE_SHARPNESS = 3


class Targets(NamedTuple):
    values: NDArray[np.float32]  # (patches, OUTPUTS)
    in_box: NDArray[np.bool_]


def targets_at(places: NDArray, corners: NDArray, usual_side: float) -> Targets:
    """For the boxes of one class. A patch belongs to the box that it is most central to.

    `FIGURE` is left at zero, since it takes the features: see `figure_of`.
    """
    values = np.zeros((len(places), OUTPUTS), np.float32)
    reaches = (corners[:, :2] < places.max(0) + 1) & (corners[:, 2:] > places.min(0) - 1)
    corners = corners[reaches.all(1)]
    if not len(corners):
        return Targets(values, np.zeros(len(places), bool))
    sizes = np.maximum(corners[:, 2:] - corners[:, :2], 0.1)
    offsets = (corners[:, :2] + corners[:, 2:]) / 2 - places[:, None]
    spreads = np.maximum(_CENTRE_SPREAD * sizes, _LEAST_SPREAD)
    nearness = np.exp(-0.5 * ((offsets / spreads) ** 2).sum(2))
    touches = (np.abs(offsets) < sizes / 2 + 0.5).all(2)
    owner = (nearness + touches).argmax(1)
    offset = offsets[np.arange(len(places)), owner]
    size = sizes[owner]
    across = _shares(offset[:, 0], size[:, 0], ACROSS)
    down = _shares(offset[:, 1], size[:, 1], DOWN)
    values[:, CENTRE] = nearness.max(1)
    values[:, PARTS] = (down[:, :, None] * across[:, None]).reshape(len(places), -1)
    values[:, OFFSET] = offset / size
    values[:, SIZE] = np.log(size / usual_side)
    return Targets(values, in_box=(np.abs(offset) <= np.maximum(size / 2, 0.5)).all(1))


def figure_of(features: NDArray[np.float32], in_box: NDArray, is_known: NDArray) -> NDArray:
    """From 0 to 1. Two-means clustering, in which only patches in boxes may be the figure."""
    figure = in_box.astype(np.float32)
    for _ in range(_FIGURE_ROUNDS):
        ground = is_known - figure
        if not figure.any() or not ground.any():
            break
        figure_mean = figure @ features / figure.sum()
        ground_mean = ground @ features / ground.sum()
        axis = figure_mean - ground_mean
        along = (features @ axis - (figure_mean + ground_mean) / 2 @ axis) / max(axis @ axis, 1e-9)
        figure = in_box * np.clip(0.5 + _FIGURE_SHARPNESS * along, 0, 1)
    return figure


def _shares(offsets: NDArray, sides: NDArray, parts: int) -> NDArray:
    """Along one axis, how much of each patch lies in each part of its box."""
    edges = offsets[:, None] + sides[:, None] * np.linspace(-0.5, 0.5, parts + 1)
    return np.diff(np.clip(edges, -0.5, 0.5), axis=1)
