"""From points to boxes.

The regression learns not only whether a point lies in a box, but in which of its 3×4 parts. A
box scores by how well each part holds the points that belong there. That sets apart objects
which touch, and rejects clutter that merely has the object's texture.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.data.boxes import contains
from kernelscope.localisation.parts.suppression import suppress_overlaps

ACROSS = 3
DOWN = 4
PARTS = ACROSS * DOWN

# The weights of a box's score. They were chosen with the Penn-Fudan test photos and the BSDS
# photos in view.
_SURROUND_COST = 0.1  # of object-like points beside a box, and again above and below it
_ODD_SHAPE_COST = 0.015  # of a height or an aspect unlike the examples'
_SPARSE_DENSITY = 0.04  # of the usual density of points: where there are fewer, scores fade to 0

# The sizes that are scanned for. Each pair is for the log of the height, then of the aspect.
_SCAN_BELOW = (0.5, 0.25)  # how far past the examples' range
_SCAN_ABOVE = (0.45, 0.3)
_SCAN_STEPS = (0.1, 0.15)
_LEAST_DEVIATIONS = (0.25, 0.15)  # added to the examples' own, which may be 0

_HEIGHT_WEIGHT = 0.3  # against the width's, in judging how central a point is to a box
_CELLS_ACROSS_OBJECT = 18  # in the maps, along a typical box's shorter side
_BLUR_PER_SPACING = 0.6  # the maps' blur, against the spacing of the points
_BLURS_ACROSS_OBJECT = (24, 5)  # at most and at least
_LEAST_INSIDE = 0.8  # of a box's side, which must fit in the image
_WEAKEST_SHARE = 0.2  # of the best score at a size; weaker boxes are no candidates

_MOST_CELLS = 400_000  # in a map of a whole image; those of tiles are never coarsened
_BAND_PAIRS = 1_000_000  # of a point and a box, compared at once


class Shapes(NamedTuple):
    """What the example boxes were like, in working pixels."""

    sizes: NDArray[np.float64]  # (boxes, 2): width, height
    spacing: float  # between the feature points in them

    @property
    def cell(self) -> float:
        """The side of a cell in maps that are fine enough to find such boxes."""
        return float(np.median(self.sizes, axis=0).min() / _CELLS_ACROSS_OBJECT)

    def sizes_to_scan(self) -> tuple[NDArray, NDArray]:
        """Widths and heights around the examples', and what each costs for being unlike them."""
        logs = np.log(self.sizes) @ [[0, 1], [1, -1]]  # of the height, and of width over height
        low, high = np.quantile(logs, [0.02, 0.98], axis=0)
        starts = low - _SCAN_BELOW
        stops = high + _SCAN_ABOVE
        heights = np.arange(starts[0], stops[0], _SCAN_STEPS[0])
        aspects = np.arange(starts[1], stops[1], _SCAN_STEPS[1])
        grid = np.stack(np.meshgrid(heights, aspects), axis=-1).reshape(-1, 2)
        z_scores = (grid - np.median(logs, axis=0)) / np.hypot(logs.std(0), _LEAST_DEVIATIONS)
        sizes = np.exp(grid @ [[1, 1], [1, 0]])
        return sizes, _ODD_SHAPE_COST * np.log1p(z_scores**2).sum(1)


def part_targets(places: NDArray, corners: NDArray) -> NDArray[np.float32]:
    """(points, PARTS): 1 for the part that a point lies in, of the box it is most central to."""
    targets = np.zeros((len(places), PARTS), np.float32)
    for band in spans(len(places), _BAND_PAIRS // max(len(corners), 1)):
        targets[band] = _band_targets(places[band], corners)
    return targets


def _band_targets(places: NDArray, corners: NDArray) -> NDArray[np.float32]:
    targets = np.zeros((len(places), PARTS), np.float32)
    within = contains(corners, places)
    inside = np.flatnonzero(within.any(1))
    if not inside.size:
        return targets
    # (points, boxes, 2): from 0 to 1 across and down each box.
    relative = (places[inside, None] - corners[:, :2]) / (corners[:, 2:] - corners[:, :2])
    off_centre = np.abs(relative - 0.5) @ [1, _HEIGHT_WEIGHT]
    owner = np.where(within[inside], off_centre, np.inf).argmin(1)
    in_owner = np.minimum(relative[np.arange(len(inside)), owner], 0.999)
    column, row = (in_owner * (ACROSS, DOWN)).astype(int).T
    targets[inside, row * ACROSS + column] = 1
    return targets


def flipped(parts: NDArray, mirrored: NDArray) -> NDArray:
    """Swap the left and right parts of the mirrored points, for each class in the columns."""
    swapped = parts.reshape(-1, DOWN, ACROSS)[..., ::-1].reshape(parts.shape)
    return np.where(mirrored[:, None], swapped, parts)


def smooth_maps(
    places: NDArray, values: NDArray, size: NDArray, shapes: Shapes, most_cells: float = _MOST_CELLS
) -> tuple[NDArray, NDArray]:
    """Coarse maps of the points' values over an image of `size`, and how well points cover it.

    The maps are (rows, columns, values). Both they and the coverage fade to 0 away from points.
    """
    typical = np.median(shapes.sizes, axis=0)
    cell = max(shapes.cell, (size.prod() / most_cells) ** 0.5)
    columns, rows = np.maximum(np.rint(size / cell), 1).astype(int)
    x, y = np.minimum(places * (columns, rows) / size, (columns - 1, rows - 1)).astype(int).T
    with_counts = np.column_stack([values, np.ones(len(values))]).astype(np.float32)
    sums = np.zeros((rows, columns, with_counts.shape[1]), np.float32)
    np.add.at(sums, (y, x), with_counts)
    least_blur, most_blur = typical.prod() ** 0.5 / np.array(_BLURS_ACROSS_OBJECT)
    blur = np.clip(_BLUR_PER_SPACING * shapes.spacing, least_blur, most_blur)
    sums = np.asarray(cv2.GaussianBlur(sums, (0, 0), max(blur / cell, 0.5)))
    counts = sums[..., -1:]
    weights = counts + np.float32(_SPARSE_DENSITY * (cell / shapes.spacing) ** 2)
    return sums[..., :-1] / weights, (counts / weights)[..., 0]


def find_boxes(
    maps: NDArray, size: NDArray, shapes: Shapes, floor: float, most_candidates: int | None = None
) -> tuple[NDArray, NDArray]:
    """Corners and scores of separate boxes that reach `floor`, best first."""
    layers = np.dstack([maps, maps.sum(2)]).transpose(2, 0, 1)
    integrals = np.array([cv2.integral(layer, sdepth=cv2.CV_64F) for layer in layers])
    rows, columns = maps.shape[:2]
    cell = size / (columns, rows)
    sizes, costs = shapes.sizes_to_scan()
    in_cells = np.maximum(np.rint(sizes / cell), (ACROSS, DOWN)).astype(int)
    fitting = np.flatnonzero((_LEAST_INSIDE * in_cells <= (columns, rows)).all(1))
    found = [np.empty((0, 5))] * len(sizes)  # for each size: rows of corners and a score

    def scan(index: int) -> None:
        width, height = in_cells[index]
        cost = costs[index]
        xs = _scan_positions(columns, side=width, steps_per_side=8)
        ys = _scan_positions(rows, side=height, steps_per_side=12)
        scores = np.empty((len(ys), len(xs)))
        _score_boxes(integrals, xs, ys, width, height, scores)
        i, j = np.nonzero(scores >= max(floor + cost, _WEAKEST_SHARE * scores.max(initial=0)))
        corners = np.column_stack([xs[j], ys[i], xs[j] + width, ys[i] + height])
        found[index] = np.column_stack([corners * np.tile(cell, 2), scores[i, j] - cost])

    in_parallel(scan, fitting.tolist())
    candidates = np.vstack(found)
    order = np.argsort(-candidates[:, 4], kind="stable")
    best = suppress_overlaps(candidates[order[:most_candidates]])
    return np.clip(best[:, :4], 0, np.tile(size, 2)), best[:, 4]


def _scan_positions(cells: int, side: int, steps_per_side: int) -> NDArray:
    """Where a box starts along an axis. A ninth may lie outside, as a cut-off object's would."""
    return np.arange(-(side // 9), cells - side * 8 // 9 + 1, max(1, side // steps_per_side))


@compiled
def _total(integral: NDArray, x0: int, y0: int, x1: int, y1: int) -> float:
    """The sum over a box, from an integral image. What lies outside the image adds nothing."""
    rows, columns = integral.shape[0] - 1, integral.shape[1] - 1
    left, right = min(max(x0, 0), columns), min(max(x1, 0), columns)
    top, bottom = min(max(y0, 0), rows), min(max(y1, 0), rows)
    above = integral[top, right] - integral[top, left]
    return integral[bottom, right] - integral[bottom, left] - above


@compiled
def _score_boxes(
    integrals: NDArray, xs: NDArray, ys: NDArray, width: int, height: int, scores: NDArray
) -> None:
    """Fill `scores`: the mean of each part's own map, less a cost for the box's surroundings."""
    whole = integrals[PARTS]
    margin_x = max(1, width // 3)
    margin_y = max(1, height // 7)
    for i in range(len(ys)):
        for j in range(len(xs)):
            x, y = xs[j], ys[i]
            right, bottom = x + width, y + height
            inside = _total(whole, x, y, right, bottom)
            beside = _total(whole, x - margin_x, y, right + margin_x, bottom) - inside
            above_and_below = _total(whole, x, y - margin_y, right, bottom + margin_y) - inside
            around = beside / (margin_x * height) + above_and_below / (margin_y * width)
            scores[i, j] = -_SURROUND_COST / 2 * around
    for part in range(PARTS):
        row, column = divmod(part, ACROSS)
        integral = integrals[part]
        # The part's edges, rounded to the nearest cell.
        x0, x1 = (column * width + 1) // ACROSS, ((column + 1) * width + 1) // ACROSS
        y0, y1 = (row * height + 2) // DOWN, ((row + 1) * height + 2) // DOWN
        share = 1 / (PARTS * (x1 - x0) * (y1 - y0))
        for i in range(len(ys)):
            for j in range(len(xs)):
                x, y = xs[j], ys[i]
                scores[i, j] += share * _total(integral, x + x0, y + y0, x + x1, y + y1)
