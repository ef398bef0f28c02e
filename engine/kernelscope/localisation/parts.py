"""From points to boxes.

The regression learns not only whether a point lies in a box, but in which of its 3×4 parts. A
box scores by how well each part holds the points that belong there. That sets apart objects
which touch, and rejects clutter that merely has the object's texture.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel
from kernelscope.data.boxes import contains, overlaps

ACROSS, DOWN = 3, 4
PARTS = ACROSS * DOWN

_SURROUND = 0.1  # the cost of object-like points beside a box, and again above and below it
_ODD_SHAPE = 0.015  # the cost of a height or an aspect unlike the examples'
_DOUBT = 0.04  # of the usual density of points: where there are fewer, scores fade to zero
_MOST_CELLS, _MOST_CANDIDATES, _MOST_BOXES = 400_000, 200_000, 2000


class Shapes(NamedTuple):
    """What the example boxes were like, in working pixels."""

    sizes: NDArray[np.float64]  # (boxes, 2): width, height
    spacing: float  # between the feature points in them

    def tried(self) -> tuple[NDArray, NDArray]:
        """The sizes to scan for, and what each costs."""
        traits = np.log(self.sizes) @ [[0, 1], [1, -1]]  # height and aspect
        low, high = np.quantile(traits, [0.02, 0.98], axis=0)
        heights = np.arange(low[0] - 0.5, high[0] + 0.45, 0.1)
        aspects = np.arange(low[1] - 0.25, high[1] + 0.3, 0.15)
        grid = np.stack(np.meshgrid(heights, aspects), axis=-1).reshape(-1, 2)
        oddness = (grid - np.median(traits, 0)) / np.hypot(traits.std(0), [0.25, 0.15])
        return np.exp(grid @ [[1, 1], [1, 0]]), _ODD_SHAPE * np.log1p(oddness**2).sum(1)


def part_targets(places: NDArray, corners: NDArray) -> NDArray[np.float32]:
    """(points, PARTS): 1 for the part that a point lies in, of the box it is most central to."""
    targets = np.zeros((len(places), PARTS), np.float32)
    within = contains(corners, places)
    if (inside := np.flatnonzero(within.any(1))).size:
        shares = (places[inside, None] - corners[:, :2]) / (corners[:, 2:] - corners[:, :2])
        owner = np.where(within[inside], np.abs(shares - 0.5) @ [1, 0.3], np.inf).argmin(1)
        cells = np.minimum(shares[np.arange(len(inside)), owner], 0.999) * (ACROSS, DOWN)
        targets[inside, cells.astype(int) @ [1, ACROSS]] = 1
    return targets


def flipped(parts: NDArray, mirrored: NDArray) -> NDArray:
    """Swap the left and right parts of the mirrored points."""
    swapped = parts.reshape(-1, DOWN, ACROSS)[..., ::-1].reshape(-1, PARTS)
    return np.where(mirrored[:, None], swapped, parts)


def spread(places: NDArray, values: NDArray, size: NDArray, shapes: Shapes) -> tuple[NDArray, ...]:
    """Smooth maps of the points' values over an image of `size`, and how well points cover it."""
    typical = np.median(shapes.sizes, 0)
    cell = max(typical.min() / 18, (size.prod() / _MOST_CELLS) ** 0.5)
    columns, rows = np.maximum(np.rint(size / cell), 1).astype(int)
    x, y = np.minimum(places * (columns, rows) / size, (columns - 1, rows - 1)).astype(int).T
    sums = np.zeros((rows, columns, values.shape[1] + 1), np.float32)
    np.add.at(sums, (y, x), np.column_stack([values, np.ones(len(values))]).astype(np.float32))
    reach = np.clip(0.6 * shapes.spacing, *(typical.prod() ** 0.5 / np.array([24, 5])))
    sums = np.asarray(cv2.GaussianBlur(sums, (0, 0), max(reach / cell, 0.5)))
    weights = sums[..., -1:] + np.float32(_DOUBT * (cell / shapes.spacing) ** 2)
    return sums[..., :-1] / weights, (sums[..., -1:] / weights)[..., 0]


def find_boxes(maps: NDArray, size: NDArray, shapes: Shapes, floor: float) -> tuple[NDArray, ...]:
    """Corners and scores of separate boxes that reach `floor`, best first."""
    layers = np.dstack([maps, maps.sum(2)]).transpose(2, 0, 1)
    integrals = np.array([cv2.integral(layer, sdepth=cv2.CV_64F) for layer in layers])
    cell = size / maps.shape[1::-1]
    sizes, costs = shapes.tried()
    in_cells = np.maximum(np.rint(sizes / cell), (ACROSS, DOWN)).astype(int)
    fitting = np.flatnonzero((0.8 * in_cells <= maps.shape[1::-1]).all(1))
    found = [np.empty((0, 5))] * (len(fitting) + 1)

    def scan(place: int) -> None:
        (width, height), cost = in_cells[fitting[place]], costs[fitting[place]]
        # A box may hang a little over the image's edge, as a cut-off object's would.
        xs = np.arange(-(width // 9), maps.shape[1] - width * 8 // 9 + 1, max(1, width // 8))
        ys = np.arange(-(height // 9), maps.shape[0] - height * 8 // 9 + 1, max(1, height // 12))
        scores = np.empty((len(ys), len(xs)))
        _score_boxes(integrals, xs, ys, width, height, scores)
        i, j = np.nonzero(scores >= max(floor + cost, 0.2 * scores.max(initial=0)))
        corners = np.column_stack([xs[j], ys[i], xs[j] + width, ys[i] + height])
        found[place] = np.column_stack([corners * np.tile(cell, 2), scores[i, j] - cost])

    in_parallel(scan, range(len(fitting)))
    candidates = np.vstack(found)
    best = _separate(candidates[np.argsort(-candidates[:, 4], kind="stable")[:_MOST_CANDIDATES]])
    return np.clip(best[:, :4], 0, np.tile(size, 2)), best[:, 4]


def _separate(candidates: NDArray) -> NDArray:
    """Take the best box, averaged with its near rivals, drop all that it overlaps, and repeat."""
    kept: list[list[float]] = []
    while len(candidates) and len(kept) < _MOST_BOXES:
        score = candidates[0, 4]
        of_union, of_smaller = overlaps(candidates[0, :4], candidates[:, :4])
        rivals = candidates[of_union > 0.6]
        votes = np.exp((rivals[:, 4] - score) / (0.1 * score))
        kept.append([*(votes @ rivals[:, :4] / votes.sum()), score])
        candidates = candidates[(of_union < 0.35) & (of_smaller < 0.7)]
    return np.array(kept).reshape(-1, 5)


@compiled
def _total(integral: NDArray, x0: int, y0: int, x1: int, y1: int) -> float:
    rows, columns = integral.shape[0] - 1, integral.shape[1] - 1
    left, right = min(max(x0, 0), columns), min(max(x1, 0), columns)
    top, bottom = min(max(y0, 0), rows), min(max(y1, 0), rows)
    above = integral[top, right] - integral[top, left]
    return integral[bottom, right] - integral[bottom, left] - above


@compiled
def _score_boxes(
    integrals: NDArray, xs: NDArray, ys: NDArray, width: int, height: int, scores: NDArray
) -> None:
    whole, beside, above = integrals[PARTS], max(1, width // 3), max(1, height // 7)
    for i in range(len(ys)):
        for j in range(len(xs)):
            x, y, right, bottom = xs[j], ys[i], xs[j] + width, ys[i] + height
            inside = _total(whole, x, y, right, bottom)
            wide = _total(whole, x - beside, y, right + beside, bottom) - inside
            tall = _total(whole, x, y - above, right, bottom + above) - inside
            scores[i, j] = -_SURROUND / 2 * (wide / (beside * height) + tall / (above * width))
    for part in range(PARTS):
        row, column, integral = part // ACROSS, part % ACROSS, integrals[part]
        x0, x1 = (column * width + 1) // ACROSS, ((column + 1) * width + 1) // ACROSS
        y0, y1 = (row * height + 2) // DOWN, ((row + 1) * height + 2) // DOWN
        share = 1 / (PARTS * (x1 - x0) * (y1 - y0))
        for i in range(len(ys)):
            for j in range(len(xs)):
                x, y = xs[j], ys[i]
                scores[i, j] += share * _total(integral, x + x0, y + y0, x + x1, y + y1)
