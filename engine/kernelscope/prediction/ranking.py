"""Ranking rows by their likeness to a few: diffusion over the neighbour graph, beside the cosine.

Diffusion (Zhou et al., 2003) follows a cluster around its bends, but misleads where there are no
clusters. So the two rankings are mixed by how clustered the graph is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.stats import rankdata
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from kernelscope.core import progress
from kernelscope.core.arrays import as_array
from kernelscope.core.notices import InputError, listed
from kernelscope.numerics.krylov.lanczos import lanczos
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import follow
from kernelscope.numerics.neighbours import nearest
from kernelscope.numerics.sums.points import as_points
from kernelscope.prediction.graph import edge_weights, normalised
from kernelscope.prediction.scaling import row_scaling

# Tuned on the tables and pictures of docs/benchmarks.md.
_NEIGHBOURS = 10
_DAMPING = 0.99
_EIGENVALUE = 4  # which one, from 0, tells how clustered the graph is
_CLUSTERED = (0.9, 0.98)  # over this range of it, the share of diffusion grows
_DIFFUSION_SHARES = (0.3, 0.9)
_FEW_COLUMNS = 10  # up to here, neighbours are found by distance and not by angle
_MANY_COLUMNS = 50  # with fewer, large eigenvalues come with most tables, and say nothing
_UNLIKE_WEIGHT = 0.7

_MOST_AXES = 128
_AXES_SAMPLE = 5000  # rows
_EIGENVECTORS = 12
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """All that does not depend on the query."""

    directions: NDArray[np.float32]  # of the rows from their mean, in at most `_MOST_AXES`
    weights: sparse.csr_array  # of the graph's edges
    eigenvectors: NDArray[np.float32]  # of the normalised graph, the smoothest first
    diffusion_share: float


def search_space(X: NDArray, look: NDArray[np.bool_] | None = None) -> SearchSpace:
    """`look` marks the columns that share one unit; by default that is judged by their spread."""
    if len(X) < 2:
        raise InputError("too-few-rows", "There is only one row, so none to compare it with.")
    with progress.stage("Neighbours"):
        scaling = row_scaling(X, look)
        rows = scaling.apply(X)
        # Measurements scaled by their range gave the better cosines.
        directions = _directions(rows if scaling.look.any() else _by_range(X))
        if X.shape[1] > _FEW_COLUMNS:
            rows = directions if scaling.look.any() else _directions(rows)
        neighbours = nearest(rows, min(_NEIGHBOURS, len(X) - 1))
        weights = edge_weights(*neighbours)
    with progress.stage("Clusters", "Lanczos on the neighbour graph"):
        count = min(_EIGENVECTORS, len(X))
        spectrum = follow(lanczos(normalised(weights), count, tolerance=3e-3, max_products=400))
    evidence: float = 0.0
    if X.shape[1] >= _MANY_COLUMNS and count > _EIGENVALUE:
        evidence = spectrum.values[_EIGENVALUE]
    return SearchSpace(
        directions=directions,
        weights=weights,
        eigenvectors=spectrum.vectors.astype(np.float32),
        diffusion_share=float(np.interp(evidence, _CLUSTERED, _DIFFUSION_SHARES)),
    )


def _by_range(X: NDArray) -> NDArray[np.float32]:
    sizes = np.maximum(X.max(0), -X.min(0))
    X = X / np.where(sizes > 0, sizes, 1)  # so that no sum or range overflows
    ranges = np.ptp(X, axis=0)
    return ((X - X.mean(0)) / np.where(ranges > 0, ranges, np.inf)).astype(np.float32)


def _directions(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Of unit length, and then on their leading axes if there are many columns."""
    directions = normalize(rows)
    if rows.shape[1] <= _MOST_AXES:
        return directions
    sample = directions[:: 1 + len(rows) // _AXES_SAMPLE]
    _, _, axes = randomized_svd(sample, _MOST_AXES, n_iter=2, random_state=0)
    return directions @ axes.T


def scores(space: SearchSpace, like: Sequence[int], unlike: Sequence[int] = ()) -> NDArray:
    """From 0 to 1: about the share of the rows that are less alike. Marked rows are the ends."""
    liked, unliked = _checked_rows(like, unlike, len(space.directions))
    count = len(space.directions)
    query = np.zeros(count)
    query[liked] = 1 / len(liked)
    query[unliked] = -_UNLIKE_WEIGHT / max(1, len(unliked))
    cosines = space.directions @ (query @ space.directions).astype(np.float32)
    with progress.stage("Diffusion"):
        progress.describe(f"CG on the graph of {count:,} rows", _TOLERANCE)
        system = sparse.eye_array(count) - _DAMPING * normalised(space.weights)
        diffused = follow(cg(system, query, tolerance=_TOLERANCE)).solution
    # Or rows with many neighbours would be like everything.
    diffused = diffused / np.sqrt(space.weights.sum(axis=1))
    share = space.diffusion_share
    mixed = (share * rankdata(diffused) + (1 - share) * rankdata(cosines)) / (count + 1)
    mixed[liked] = 1
    mixed[unliked] = 0
    return mixed


def _checked_rows(like: ArrayLike, unlike: ArrayLike, count: int) -> tuple[NDArray, NDArray]:
    checked = []
    for name, given in (("like", like), ("unlike", unlike)):
        rows = as_array(name, given, code="no-such-row").ravel()
        if len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= count):
            text = f"{name} must hold row numbers from 0 to {count - 1:,}, not {given!r}."
            raise InputError("no-such-row", text)
        checked.append(np.unique(rows).astype(np.intp))
    liked, unliked = checked
    if not len(liked):
        raise InputError("nothing-liked", "Pick at least one row for the others to be like.")
    if len(both := np.intersect1d(liked, unliked)):
        names = listed([str(row) for row in both.tolist()])
        raise InputError("like-and-unlike", f"Both like and unlike: {names}. Choose one.")
    return liked, unliked


def rank(X: ArrayLike, like: Sequence[int], unlike: Sequence[int] = ()) -> NDArray[np.float64]:
    """Score every row by its likeness to some rows.

    Likeness spreads over the graph of nearest neighbours, by a solve with CG, and is mixed with
    the cosine about the mean row. Columns in different units are first brought to a like spread.

    Parameters
    ----------
    X : array_like of shape (rows, features)
        Such as `describe` gives, or a table's features.
    like : sequence of int
        The rows to be like, counted from 0.
    unlike : sequence of int, optional
        Rows that the wanted ones are not like.

    Returns
    -------
    ndarray of shape (rows,)
        From 0 to 1; higher is more alike. Scores compare the rows of one search only.

    Raises
    ------
    InputError
        If `X` is not finite numbers, or a row is not one of its own.

    Examples
    --------
    >>> import kernelscope as ks
    >>> X = [[0, 0], [9, 8], [1, 0], [8, 9], [9, 9], [0, 2]]
    >>> sorted(ks.rank(X, like=[1]).argsort()[-3:].tolist())
    [1, 3, 4]
    """
    rows = as_points(X, "X")
    _checked_rows(like, unlike, len(rows))  # before the long part
    return scores(search_space(rows), like, unlike)
