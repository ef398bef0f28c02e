"""Small connected patches of like colour: SLIC, with fragments joined by likeness."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.numerics.label_sums import sums_by_label

_ROUNDS = 4
_COMPACTNESS = 7.0  # the colour difference that weighs as much as one grid step


def superpixels(colour: NDArray[np.float32], islands: NDArray[np.int32], count: int) -> NDArray:
    """Ids 0..n-1 for about `count` patches, none of which spans two islands."""
    height, width, channels = colour.shape
    step = max(1.0, (height * width / count) ** 0.5, max(height, width) / count)
    rows, columns = max(1, round(height / step)), max(1, round(width / step))
    cell_rows = (np.arange(height) * rows // height).astype(np.int32)
    cell_columns = (np.arange(width) * columns // width).astype(np.int32)
    labels = cell_rows[:, None] * np.int32(columns) + cell_columns
    points = np.empty((height, channels + 2, width), np.float32)
    points[:, :channels] = colour.transpose(0, 2, 1)
    points[:, -2] = np.arange(height)[:, None] * (_COMPACTNESS / step)
    points[:, -1] = np.arange(width) * (_COMPACTNESS / step)
    starts = np.searchsorted(cell_columns, np.arange(-1, columns + 2)).astype(np.uint32)
    for _ in range(_ROUNDS):
        sums = np.zeros((rows * columns, channels + 3))
        _add_members(points, labels, sums)
        sizes = sums[:, -1:]
        centres = np.where(sizes > 0, sums[:, :-1] / np.maximum(sizes, 1), 1e9).astype(np.float32)

        def assign(band: slice, centres: NDArray = centres) -> None:
            best = np.empty((2, width), np.float32)
            _assign(points[band], cell_rows[band], centres, starts, rows, best, labels[band])

        in_parallel(assign, spans(height, -(-height // 4)))
    pieces = _connected_pieces(labels + islands.astype(np.int64) * rows * columns)
    return _absorb_fragments(pieces, colour, islands, height * width / (rows * columns) / 4)


@compiled
def _add_members(points: NDArray, labels: NDArray, sums: NDArray) -> None:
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
    scratch: NDArray,
    labels: NDArray,
) -> None:
    """Give each pixel the nearest centre among those of the nine grid cells around it."""
    columns = len(starts) - 3
    for y in range(len(points)):
        for x in range(points.shape[2]):
            scratch[0, x] = 1e30
        for row in range(max(0, cell_rows[y] - 1), min(rows, cell_rows[y] + 2)):
            for column in range(columns):
                label = row * columns + column
                for x in range(starts[column], starts[column + 3]):
                    gap = np.float32(0)
                    for k in range(points.shape[1]):
                        difference = points[y, k, x] - centres[label, k]
                        gap += difference * difference
                    if gap < scratch[0, x]:
                        scratch[0, x], labels[y, x] = gap, label


def join(count: int, first: NDArray, second: NDArray) -> NDArray[np.int32]:
    """Group ids for `count` items, of which each pair (first[i], second[i]) belongs together."""
    links = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(links, directed=False)[1]


def _connected_pieces(labels: NDArray) -> NDArray[np.int32]:
    """Split every label into its connected pieces, by joining runs of pixels across rows."""
    opens = np.ones(labels.shape, bool)
    opens[:, 1:] = labels[:, 1:] != labels[:, :-1]
    runs = opens.cumsum(dtype=np.int32).reshape(labels.shape) - 1
    touch = (labels[1:] == labels[:-1]) & (opens[1:] | opens[:-1])
    return join(runs[-1, -1] + 1, runs[1:][touch], runs[:-1][touch])[runs]


def border_pixels(labels: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Flat indices of the two pixels on either side of every piece of border."""
    differs = np.zeros(labels.shape, bool)
    differs[:, :-1] = labels[:, :-1] != labels[:, 1:]
    left, upper = np.flatnonzero(differs), np.flatnonzero(labels[:-1] != labels[1:])
    return np.concatenate([left, upper]), np.concatenate([left + 1, upper + labels.shape[1]])


def _absorb_fragments(
    pieces: NDArray, colour: NDArray, islands: NDArray, smallest: float
) -> NDArray:
    """Join each small piece to its likest neighbour until none is small."""
    count = int(pieces.max()) + 1
    totals = np.column_stack([sums_by_label(pieces, colour, count), np.bincount(pieces.ravel())])
    near, far = border_pixels(pieces)
    together = islands.ravel()[near] == islands.ravel()[far]
    a, b = pieces.ravel()[near[together]], pieces.ravel()[far[together]]
    a, b = np.concatenate([a, b]), np.concatenate([b, a])
    owner: NDArray = np.arange(count)
    while True:
        needy = (totals[a, -1] < smallest) & (a != b)
        if not needy.any():
            return owner[pieces]
        a, b = a[needy], b[needy]
        means = (totals[:, :-1] / totals[:, -1:]).astype(np.float32)
        steps = means[a] - means[b]
        gaps = np.einsum("ij,ij->i", steps, steps)
        least, choice = np.full(len(totals), np.inf, np.float32), np.arange(len(totals))
        np.minimum.at(least, a, gaps)
        best = gaps == least[a]
        choice[a[best]] = b[best]
        group = join(len(totals), np.arange(len(totals)), choice)
        totals = sums_by_label(group, totals, int(group.max()) + 1)
        a, b, owner = group[a], group[b], group[owner]
