"""From one class's maps over a whole image to its boxes. All lengths are in patches.

Patches near a centre vote for boxes. Their sizes lean towards the examples' mean, so each box is
then moved, side by side, to where its parts best match the maps of the parts.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kernelscope.localisation.centres.fitting import evidence_for, fit_to_parts, integral_of
from kernelscope.localisation.centres.suppression import SAME_IOU, separate
from kernelscope.localisation.centres.targets import (
    CENTRE,
    FIGURE,
    OFFSET,
    PRESENCE,
    SIZE,
)

# These were tuned on held-out training images of blood, cars, kangaroos and pedestrians.
_LEAST_VOTE = 0.05
_PRIOR_BOXES = 3  # the weight of `_PRIOR_VARIANCE` beside the examples' own
_PRIOR_VARIANCE = 0.2
_STRAY_COST = 0.06  # of a box that leaves its vote, over the variance of the examples' sizes

LARGE_SIDE = 10  # from here, a class's figure is told from the ground in its boxes
_FIGURE_BLUR = 0.6
_LEAST_FIGURE = 0.4
_TRIM_SHARE = 0.85  # of the way from a box to the bounds of its figure
# A box reaches out for limbs as far as the examples' sizes vary: pedestrians' 0.09, kangaroos' 0.4.
_REACH_VARIANCES = (0.12, 0.35)
_MOST_REACH = 0.4
_CLAIM_SHARE = 0.7  # of a box's score, from which another box keeps its patches

_CENTRE_POWER = 0.4  # the weight of the centre in a score, beside that of the parts
_SURROUND_COST = 0.05  # of object-like patches around a box
_ODD_SIZE_COST = 0.02
_LEAST_SIZE_SPREAD = 0.3  # in the logarithm of a side
_SMALL_POWER = 0.2  # a small box rests on few patches
_VOTE_SHARE = 0.8  # of its score, for a box that was not fitted

_RIVAL_IOU = 0.35
_NESTED_SHARE = 0.9  # boxes are also rivals if this much of the smaller lies in the larger
_RIVAL_SHARE = 0.5  # of its score, for a box that has a better rival
_DUPLICATE_IOU = 0.5


def usual_side(sizes: NDArray) -> float:
    return float(np.exp(np.median(np.log(sizes).mean(1))))


def decode(maps: NDArray, sizes: NDArray, floor: float) -> tuple[NDArray, NDArray]:
    """The corners and raw scores that reach `floor`, best first. `sizes` are the examples'."""
    votes, _ = separate(*_votes(maps, usual_side(sizes)), rival_iou=SAME_IOU)
    integral = integral_of(maps[..., PRESENCE])
    fitted = fit_to_parts(integral, votes, _STRAY_COST / _size_variance(sizes))
    corners = np.vstack([fitted, votes])
    is_large = usual_side(sizes) >= LARGE_SIDE
    if is_large:
        figure = maps[..., FIGURE].clip(0, 1)
        is_figure = cv2.GaussianBlur(figure, (0, 0), _FIGURE_BLUR) > _LEAST_FIGURE
        corners += _TRIM_SHARE * (_trimmed(corners, is_figure) - corners)
        integral = integral_of(maps[..., PRESENCE] * np.sqrt(figure)[..., None])
    scores = _scores(integral, corners, sizes)
    scores[len(fitted) :] *= _VOTE_SHARE
    kept = scores >= floor
    best, best_scores = separate(
        corners[kept], scores[kept], rival_iou=_RIVAL_IOU, nested_share=_NESTED_SHARE
    )
    if is_large:
        reach = np.interp(_size_variance(sizes), _REACH_VARIANCES, (0, _MOST_REACH))
        best = _extended(best, best_scores, is_figure, float(reach))
    # A rival may be an object that is partly hidden, so it stays in the list with a low score.
    corners = np.vstack([best, corners])
    scores = np.concatenate([best_scores, _RIVAL_SHARE * scores])
    kept = scores >= floor
    return separate(corners[kept], scores[kept], rival_iou=_DUPLICATE_IOU)


def _scores(integral: NDArray, corners: NDArray, sizes: NDArray) -> NDArray:
    parts, centre, surround = evidence_for(integral, corners).T
    parts = np.maximum(parts - _SURROUND_COST * surround, 0)
    scores = parts ** (1 - _CENTRE_POWER) * np.maximum(centre, 0) ** _CENTRE_POWER
    sides = np.sqrt((corners[:, 2:] - corners[:, :2]).prod(1))
    scores *= np.minimum(sides / usual_side(sizes), 1) ** _SMALL_POWER
    return scores * np.exp(-_ODD_SIZE_COST * _oddness(corners, sizes))


def _size_variance(sizes: NDArray) -> float:
    """Of the logarithms of the examples' sides. A few examples say little about it."""
    measured = len(sizes) * np.log(sizes).var(0).mean()
    return float((measured + _PRIOR_BOXES * _PRIOR_VARIANCE) / (len(sizes) + _PRIOR_BOXES))


def _trimmed(corners: NDArray, is_figure: NDArray) -> NDArray:
    """The bounds of the largest region of the figure within each box."""
    regions, _ = ndimage.label(is_figure)
    trimmed = corners.copy()
    for index, (x0, y0, x1, y1) in enumerate(np.rint(corners).astype(int)):
        inside = regions[y0:y1, x0:x1]
        if inside.any():
            trimmed[index] = _bounds(inside == _commonest(inside)) + np.tile([x0, y0], 2)
    return trimmed


def _extended(corners: NDArray, scores: NDArray, is_figure: NDArray, reach: float) -> NDArray:
    """Each box takes in the tail and limbs that stick out of it, up to `reach` of its side."""
    whole = np.rint(corners).astype(int)
    claims = np.zeros(is_figure.shape)
    for (x0, y0, x1, y1), score in zip(whole[::-1], scores[::-1], strict=True):
        claims[y0:y1, x0:x1] = score
    extended = corners.copy()
    for box, (x0, y0, x1, y1), score in zip(extended, whole, scores, strict=True):
        dx, dy = np.rint(reach * (box[2:] - box[:2])).astype(int)
        left = max(x0 - dx, 0)
        top = max(y0 - dy, 0)
        around = np.s_[top : y1 + dy, left : x1 + dx]
        own = np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
        is_free = claims[around] < _CLAIM_SHARE * score
        is_free[own] = True
        regions, _ = ndimage.label(is_figure[around] & is_free)
        if regions[own].any():
            bounds = _bounds(regions == _commonest(regions[own])) + np.tile([left, top], 2)
            box[:2] = np.minimum(box[:2], bounds[:2])
            box[2:] = np.maximum(box[2:], bounds[2:])
    return extended


def _commonest(regions: NDArray) -> int:
    return int(np.bincount(regions[regions > 0]).argmax())


def _bounds(mask: NDArray) -> NDArray:
    ys, xs = np.nonzero(mask)
    return np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])


def _votes(maps: NDArray, side: float) -> tuple[NDArray, NDArray]:
    ys, xs = np.nonzero(maps[..., CENTRE] > _LEAST_VOTE)
    values = maps[ys, xs].astype(float)
    sizes = np.maximum(side * np.exp(values[:, SIZE].clip(-3, 3)), 1)
    centres = np.column_stack([xs, ys]) + 0.5 + values[:, OFFSET].clip(-0.5, 0.5) * sizes
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return corners.clip(0, np.tile(maps.shape[1::-1], 2)), values[:, CENTRE]


def _oddness(corners: NDArray, sizes: NDArray) -> NDArray:
    """The squared distance of each box's size from the examples', in their deviations."""
    examples = np.log(sizes)
    offsets = np.log(corners[:, 2:] - corners[:, :2]) - np.median(examples, axis=0)
    return ((offsets / np.hypot(examples.std(0), _LEAST_SIZE_SPREAD)) ** 2).sum(1)
