"""Groups of rows that the neighbour graph holds together, each with its typical rows."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from kernelscope.core import progress
from kernelscope.prediction.ranking import SearchSpace

_TYPICAL_ROWS = 12
_FITTED_ROWS = 5000
_RESOLUTION = 0.5  # at 1, modularity also halves a plain ball of rows


class Groups(NamedTuple):
    of_row: NDArray[np.intp]  # 0 is the largest
    typical: list[NDArray[np.intp]]  # for each group, the rows nearest its middle, nearest first


def find_groups(space: SearchSpace, seed: int = 0) -> Groups:
    """Spectral clustering into each number of groups, of which modularity picks one."""
    rows, most = space.eigenvectors.shape
    best = np.zeros(rows, np.intp)
    best_score = -np.inf
    with progress.stage("Groups", "k-means on the graph's eigenvectors"):
        for count in range(2, min(most, rows // 2) + 1):
            progress.advance(count / most, "Numbers of groups")
            of_row = _clustered(space.eigenvectors[:, :count], seed)
            score = modularity(space.weights, of_row)
            if score > best_score:
                best, best_score = of_row, score
    _, best, sizes = np.unique(best, return_inverse=True, return_counts=True)
    of_row = np.argsort(np.argsort(-sizes, kind="stable"))[best]
    members = (np.flatnonzero(of_row == group) for group in range(len(sizes)))
    return Groups(of_row, typical=[_typical(space.directions, each) for each in members])


def _clustered(eigenvectors: NDArray, seed: int) -> NDArray[np.intp]:
    points = normalize(eigenvectors)
    sample = points[np.random.default_rng(seed).permutation(len(points))[:_FITTED_ROWS]]
    with warnings.catch_warnings(action="ignore"):  # of duplicate rows
        means = KMeans(points.shape[1], n_init=3, random_state=seed).fit(sample)
    return means.predict(points).astype(np.intp)


def modularity(weights: sparse.csr_array, of_row: NDArray[np.intp]) -> float:
    """The share of the weight within groups, less a part of what chance would put there."""
    edges = weights.tocoo()
    total = edges.data.sum()
    within = edges.data[of_row[edges.row] == of_row[edges.col]].sum()
    volumes = np.bincount(of_row[edges.row], edges.data)
    return float(within / total - _RESOLUTION * np.square(volumes / total).sum())


def _typical(directions: NDArray, members: NDArray[np.intp]) -> NDArray[np.intp]:
    own = directions[members]
    distances = np.square(own - own.mean(0)).sum(1)
    return members[np.argsort(distances, kind="stable")[:_TYPICAL_ROWS]]
