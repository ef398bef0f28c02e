"""Small connected patches of similar colour: SLIC, with fragments joined to their neighbours."""

import functools
import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.numerics.label_sums import sums_by_label

_ROUNDS = 4
_COMPACTNESS = 7.0  # the colour difference that weighs as much as one grid step
_BANDS = 4  # of rows, which are assigned in parallel
_FRAGMENT_SHARE = 0.25  # of a grid cell; smaller pieces are absorbed
_FAR_AWAY = 1e9  # where the centre of an empty cluster is put


def superpixels(colour: NDArray[np.float32], islands: NDArray[np.int32], count: int) -> NDArray:
    """Ids 0..n-1 for about `count` patches, none of which spans two islands."""
    height, width = colour.shape[:2]
    step = max(1.0, (height * width / count) ** 0.5, max(height, width) / count)
    rows = max(1, round(height / step))
    columns = max(1, round(width / step))
    clusters = _slic(colour, step, rows, columns)
    pieces = _connected_pieces(clusters + islands.astype(np.int64) * rows * columns)
    cell_area = height * width / (rows * columns)
    return _absorb_fragments(pieces, colour, islands, smallest=_FRAGMENT_SHARE * cell_area)


def _slic(colour: NDArray[np.float32], step: float, rows: int, columns: int) -> NDArray[np.int32]:
    """k-means over colour and place, with a cluster for each cell of a grid."""
    height, width, channels = colour.shape
    cell_rows = (np.arange(height) * rows // height).astype(np.int32)
    cell_columns = (np.arange(width) * columns // width).astype(np.int32)
    labels = cell_rows[:, None] * np.int32(columns) + cell_columns
    points = np.empty((height, channels + 2, width), np.float32)  # the channels, then y and x
    points[:, :channels] = colour.transpose(0, 2, 1)
    points[:, -2] = np.arange(height)[:, None] * (_COMPACTNESS / step)
    points[:, -1] = np.arange(width) * (_COMPACTNESS / step)
    # Where each column of cells starts, with an empty column on either side.
    starts = np.searchsorted(cell_columns, np.arange(-1, columns + 2)).astype(np.uint32)

    def assign(centres: NDArray, band: slice) -> None:
        least = np.empty(width, np.float32)
        _assign(points[band], cell_rows[band], centres, starts, rows, least, labels[band])

    bands = spans(height, math.ceil(height / _BANDS))
    for _ in range(_ROUNDS):
        sums = np.zeros((rows * columns, points.shape[1] + 1))
        _add_members(points, labels, sums)
        sizes = sums[:, -1:]
        centres = np.where(sizes > 0, sums[:, :-1] / np.maximum(sizes, 1), _FAR_AWAY)
        in_parallel(functools.partial(assign, centres.astype(np.float32)), bands)
    return labels


@compiled
def _add_members(points: NDArray, labels: NDArray, sums: NDArray) -> None:
    """Add each point to its cluster's row of `sums`, whose last column counts the points."""
    for y in range(points.shape[0]):
        for x in range(points.shape[2]):
            label = labels[y, x]
            for k in range(points.shape[1]):
                sums[label, k] += points[y, k, x]
            sums[label, points.shape[1]] += 1


@compiled
def _assign(
    points: NDArray,
    cell_rows: NDArray,
    centres: NDArray,
    starts: NDArray,
    rows: int,
    least: NDArray,
    labels: NDArray,
) -> None:
    """Give each pixel the nearest centre among those of the nine grid cells around it.

    `least` is scratch space for the smallest squared distance of each pixel in a row.
    """
    columns = len(starts) - 3
    for y in range(len(points)):
        for x in range(points.shape[2]):
            least[x] = 1e30
        for row in range(max(0, cell_rows[y] - 1), min(rows, cell_rows[y] + 2)):
            for column in range(columns):
                label = row * columns + column
                for x in range(starts[column], starts[column + 3]):
                    squared_distance = np.float32(0)
                    for k in range(points.shape[1]):
                        difference = points[y, k, x] - centres[label, k]
                        squared_distance += difference * difference
                    if squared_distance < least[x]:
                        least[x] = squared_distance
                        labels[y, x] = label


def join(count: int, first: NDArray, second: NDArray) -> NDArray[np.int32]:
    """Group ids for `count` items, of which each pair (first[i], second[i]) belongs together."""
    links = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(links, directed=False)[1]


def _connected_pieces(labels: NDArray) -> NDArray[np.int32]:
    """Split every label into its connected pieces, by joining runs of pixels across rows."""
    starts_run = np.ones(labels.shape, bool)
    starts_run[:, 1:] = labels[:, 1:] != labels[:, :-1]
    runs = starts_run.cumsum(dtype=np.int32).reshape(labels.shape) - 1
    touch = (labels[1:] == labels[:-1]) & (starts_run[1:] | starts_run[:-1])
    return join(runs[-1, -1] + 1, runs[1:][touch], runs[:-1][touch])[runs]


def border_pixels(labels: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Flat indices of the two pixels on either side of every piece of border."""
    differs = np.zeros(labels.shape, bool)
    differs[:, :-1] = labels[:, :-1] != labels[:, 1:]
    left = np.flatnonzero(differs)
    upper = np.flatnonzero(labels[:-1] != labels[1:])
    return np.concatenate([left, upper]), np.concatenate([left + 1, upper + labels.shape[1]])


def _absorb_fragments(
    pieces: NDArray, colour: NDArray, islands: NDArray, smallest: float
) -> NDArray:
    """Join each small piece to the neighbour nearest in colour, until none is small."""
    count = int(pieces.max()) + 1
    # For each piece: the sums of its colours, then its area.
    totals = np.column_stack([sums_by_label(pieces, colour, count), np.bincount(pieces.ravel())])
    near, far = border_pixels(pieces)
    same_island = islands.ravel()[near] == islands.ravel()[far]
    first = pieces.ravel()[near[same_island]]
    second = pieces.ravel()[far[same_island]]
    piece = np.concatenate([first, second])
    neighbour = np.concatenate([second, first])
    owner: NDArray = np.arange(count)
    while True:
        is_fragment = (totals[piece, -1] < smallest) & (piece != neighbour)
        if not is_fragment.any():
            return owner[pieces]
        piece = piece[is_fragment]
        neighbour = neighbour[is_fragment]
        group = join(len(totals), np.arange(len(totals)), _nearest(totals, piece, neighbour))
        totals = sums_by_label(group, totals, int(group.max()) + 1)
        piece = group[piece]
        neighbour = group[neighbour]
        owner = group[owner]


def _nearest(totals: NDArray, piece: NDArray, neighbour: NDArray) -> NDArray:
    """For each piece, the listed neighbour nearest in mean colour; itself if none is listed."""
    means = (totals[:, :-1] / totals[:, -1:]).astype(np.float32)
    differences = means[piece] - means[neighbour]
    squared_distances = np.einsum("ij,ij->i", differences, differences)
    least = np.full(len(totals), np.inf, np.float32)
    np.minimum.at(least, piece, squared_distances)
    is_best = squared_distances == least[piece]
    nearest = np.arange(len(totals))
    nearest[piece[is_best]] = neighbour[is_best]
    return nearest
