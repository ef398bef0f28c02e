"""Laplacian eigenmaps, and the layouts that a descent starts from."""

from contextlib import nullcontext

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from kernelscope.core import progress
from kernelscope.core.notices import Notice, counted
from kernelscope.metric_learning.factor import principal_axes
from kernelscope.numerics.krylov.lanczos import lanczos
from kernelscope.numerics.krylov.steps import follow

_WEAKEST_EDGE = 1e-8  # a lighter one does not join two pieces of the graph
_PIECE_SPACING = 2.6  # between the centres of pieces, which each lie within ±1
_START_CANDIDATES = 10  # eigenvectors among which a start layout's axes are chosen
_LEAST_EIGENVALUE_SHARE = 1e-2  # of the largest found; limits how far an axis is stretched

# For telling a new direction from a harmonic of those already chosen.
_HARMONIC_SAMPLE = 3000  # rows
_HARMONIC_NEIGHBOURS = 5
_UNEXPLAINED_SHARE = 0.5  # of a new direction's spread, at least


def principal_layout(rows: NDArray, dimensions: int) -> NDArray:
    layout = (rows - rows.mean(0)) @ principal_axes(rows, dimensions).T
    return np.pad(layout, ((0, 0), (0, dimensions - layout.shape[1])))


def eigenmaps(
    graph: csr_array, dimensions: int, seed: int, *, as_start: bool = False
) -> tuple[NDArray, list[Notice]]:
    """Solutions of (D - W) x = λ D x. Each piece of the graph is mapped alone, on a grid.

    `as_start` gives a looser solution that keeps a shape's proportions, and no notices.
    """
    strong = graph.astype(np.float64)
    strong.data[strong.data < _WEAKEST_EDGE] = 0
    strong.eliminate_zeros()
    piece_count, piece_of_row = connected_components(strong, directed=False)
    sizes = np.bincount(piece_of_row)
    members = np.split(np.argsort(piece_of_row, kind="stable"), sizes.cumsum()[:-1])
    grid_width = int(np.ceil(piece_count**0.5))

    layout = np.zeros((len(piece_of_row), dimensions))
    notices = []
    for place, piece in enumerate(np.argsort(-sizes, kind="stable")):
        rows = members[piece]
        is_largest = place == 0
        with nullcontext() if is_largest else progress.unlisted():
            axes, failure = _one_piece(strong[rows][:, rows], dimensions, seed, as_start=as_start)
        radius = (len(rows) / sizes.max()) ** 0.5
        layout[rows] = axes / (np.abs(axes).max() or 1) * radius
        grid_row, grid_column = divmod(place, grid_width)
        layout[rows, :2] += _PIECE_SPACING * np.array([grid_column, grid_row])[:dimensions]
        if failure and not as_start:
            notices.append(Notice("warning", "not-converged", f"The map may be off: {failure}"))
    if piece_count > 1 and not as_start:
        text = (
            f"The neighbour graph is in {piece_count:,} pieces. "
            "Distances between them mean nothing."
        )
        notices.append(Notice("warning", "graph-in-pieces", text))
    return layout - layout.mean(0), notices


def _one_piece(
    graph: csr_array, dimensions: int, seed: int, *, as_start: bool
) -> tuple[NDArray, str]:
    """The layout of a connected graph, and the solver's message if it failed."""
    n = graph.shape[0]
    if n < 2:
        return np.zeros((n, dimensions)), ""
    tolerance = 1e-5 if as_start else 1e-7
    wanted = _START_CANDIDATES if as_start else dimensions
    progress.describe(f"Block Lanczos on the neighbour graph of {counted(n, 'row')}", tolerance)
    degrees = graph.sum(1)
    steps = lanczos(
        diags_array(degrees) - graph,
        count=min(n, 1 + wanted),
        which="smallest",
        mass=degrees,
        tolerance=tolerance,
        block=4,
        max_products=2000 if as_start else 20_000,
        seed=seed,
    )
    step = follow(steps)
    vectors = step.vectors[:, 1:]  # the first is constant
    if as_start:  # longer directions have smaller eigenvalues
        kept = _without_harmonics(vectors, dimensions)
        values = np.maximum(step.values[1:][kept], _LEAST_EIGENVALUE_SHARE * step.values[-1])
        vectors = vectors[:, kept] / np.sqrt(values)
    return np.pad(vectors, ((0, 0), (0, dimensions - vectors.shape[1]))), step.message


def _without_harmonics(vectors: NDArray, count: int) -> list[int]:
    """`count` columns, preferring those that are not functions of earlier ones.

    On a long strip, for example, the second eigenvector is a function of the first.
    """
    sample = vectors[:: 1 + len(vectors) // _HARMONIC_SAMPLE]
    neighbours = min(1 + _HARMONIC_NEIGHBOURS, len(sample))  # with the row itself
    kept = [0]
    for index in range(1, vectors.shape[1]):
        if len(kept) >= count:
            break
        _, nearest = cKDTree(sample[:, kept]).query(sample[:, kept], neighbours)
        unexplained = sample[:, index] - sample[nearest[:, 1:], index].mean(1)
        if unexplained.std() > _UNEXPLAINED_SHARE * sample[:, index].std():
            kept.append(index)
    harmonics = [index for index in range(vectors.shape[1]) if index not in kept]
    return (kept + harmonics)[:count]
