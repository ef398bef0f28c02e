"""Moves each row towards its neighbours' neighbours, so that rows of one cluster draw together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from kernelscope.core import progress
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import follow
from kernelscope.numerics.neighbours import nearest
from kernelscope.prediction.graph import edge_weights, normalised

_REACH = 0.95  # the share of a row's place that comes from its neighbours
_NEIGHBOURS = 8
_ANCHORS = (3000, 8000)  # the least and the most
_SEARCH_PAIRS = 3e8  # of a row and an anchor: a larger table gets fewer anchors
_MOST_AXES = 32
_AXES_SAMPLE = 2000  # rows
_TOLERANCE = 1e-2


class Diffusion(NamedTuple):
    """The graph joins a sample of the rows, its anchors. Any row is placed by the nearest ones."""

    axes: NDArray[np.float32]  # (columns, axes), along which neighbours are sought
    anchors: NDArray[np.float16]  # (anchors, axes)
    diffused: NDArray[np.float16]  # the anchors after diffusion, with a mean squared length of 1

    def apply(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        if len(self.anchors) == 1:
            return np.zeros((len(rows), self.axes.shape[1]), np.float32)
        count = min(_NEIGHBOURS, len(self.anchors))
        anchors = self.anchors.astype(np.float32)
        with progress.unlisted():
            neighbours, squared_distances = nearest(anchors, count, queries=rows @ self.axes)
        widths = squared_distances.mean(1, keepdims=True)
        weights = np.exp(-squared_distances / np.where(widths > 0, widths, 1))
        weights /= weights.sum(1, keepdims=True)
        starts = np.arange(len(rows) + 1) * count
        entries = (weights.ravel().astype(np.float32), neighbours.ravel(), starts)
        means = sparse.csr_array(entries, shape=(len(rows), len(anchors)))
        return means @ self.diffused.astype(np.float32)


def diffusion(rows: NDArray[np.float32], seed: int) -> Diffusion:
    """Solve (I - reach · D⁻¹W) F = rows on the graph of nearest neighbours."""
    count = int(np.clip(_SEARCH_PAIRS / len(rows), *_ANCHORS))
    sample = rows[np.random.default_rng(seed).permutation(len(rows))[:count]]
    axes = _principal_axes(sample[:_AXES_SAMPLE], seed)
    # Copies of a row would be each other's only neighbours.
    anchors = np.unique((sample @ axes).astype(np.float16), axis=0)
    if len(anchors) == 1:
        return Diffusion(axes, anchors, np.zeros_like(anchors))
    places = anchors.astype(np.float32)
    with progress.unlisted():
        weights = edge_weights(*nearest(places, min(_NEIGHBOURS, len(places) - 1)))
    # Scaled by the roots of the degrees, the system is symmetric.
    roots = np.sqrt(weights.sum(axis=1))[:, None]
    system = sparse.eye_array(len(places)) - _REACH * normalised(weights)
    progress.describe(f"Block CG on the graph of {len(places):,} rows", _TOLERANCE)
    diffused = follow(cg(system, places * roots, tolerance=_TOLERANCE)).solution / roots
    diffused -= diffused.mean(0)
    diffused /= np.sqrt(diffused.var(0).sum()) or 1
    return Diffusion(axes, anchors, diffused.astype(np.float16))


def _principal_axes(rows: NDArray[np.float32], seed: int) -> NDArray[np.float32]:
    if rows.shape[1] <= _MOST_AXES:
        return np.eye(rows.shape[1], dtype=np.float32)
    _, _, axes = randomized_svd(rows, min(_MOST_AXES, len(rows)), n_iter=2, random_state=seed)
    return np.ascontiguousarray(axes.T)
