"""How far a map can be trusted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from kernelscope.core.native import in_parallel, serial_blas, spans
from kernelscope.numerics.neighbours import RESOLUTION

_PART_VALUES = 500_000  # distances held by a thread at a time
_MEDIAN_SAMPLE = 2000  # rows


class Quality(NamedTuple):
    trustworthiness: float  # 1 if the map's neighbours are all true ones; about 0.5 by chance
    recall: float  # the share of the true nearest neighbours that are nearest in the map


def quality(rows: NDArray, layout: NDArray, count: int = 10, sample: int = 1000) -> Quality:
    """Score the map by the `count` neighbours of `sample` rows, each ranked among all rows."""
    n = len(rows)
    k = max(1, min(count, (n - 1) // 2))
    chosen = np.random.default_rng(0).permutation(n)[:sample]
    ranks = _true_ranks(rows, chosen, _neighbours_in_map(layout, chosen, k))
    excess = np.maximum(ranks - k, 0).sum(1).mean()
    return Quality(
        trustworthiness=float(1 - 2 * excess / max(1, k * (2 * n - 3 * k - 1))),
        recall=float((ranks <= k).mean()),
    )


def _neighbours_in_map(layout: NDArray, chosen: NDArray, count: int) -> NDArray:
    _, neighbours = cKDTree(layout).query(layout[chosen], count + 1)
    # Where points coincide, the row itself need not come first.
    itself_last = np.argsort(neighbours == chosen[:, None], axis=1, kind="stable")
    return np.take_along_axis(neighbours, itself_last, axis=1)[:, :count]


def _true_ranks(rows: NDArray, chosen: NDArray, neighbours: NDArray) -> NDArray:
    """The rank of each neighbour, from 1, by its distance from the chosen row in `rows`."""
    centred = rows - np.median(rows[:: 1 + len(rows) // _MEDIAN_SAMPLE], axis=0)
    squared_norms = np.einsum("ij,ij->i", centred, centred)
    ranks = np.empty(neighbours.shape)

    def rank(part: slice) -> None:
        # Without the chosen row's own squared norm, which changes no rank.
        squared_distances = squared_norms - 2 * centred[chosen[part]] @ centred.T
        own_norms = squared_norms[chosen[part]]
        reaches = np.take_along_axis(squared_distances, neighbours[part], axis=1).min(1) + own_norms
        # Rounding would tie these rows' neighbours, and ties count in the map's favour.
        blurred = reaches < RESOLUTION * own_norms
        squared_distances[blurred] = cdist(rows[chosen[part][blurred]], rows, "sqeuclidean")
        squared_distances[np.arange(len(squared_distances)), chosen[part]] = np.inf
        to_neighbours = np.take_along_axis(squared_distances, neighbours[part], axis=1)
        for place, limits in enumerate(to_neighbours.T):
            ranks[part, place] = 1 + (squared_distances < limits[:, None]).sum(1)

    with serial_blas():
        in_parallel(rank, spans(len(chosen), max(8, _PART_VALUES // len(rows))))
    return ranks
