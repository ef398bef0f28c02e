"""Laplacian eigenmaps, and the layouts that a descent starts from."""

from contextlib import nullcontext
from typing import Any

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


def principal_layout(rows: NDArray, dimensions: int) -> NDArray:
    layout = (rows - rows.mean(0)) @ principal_axes(rows, dimensions).T
    return np.pad(layout, ((0, 0), (0, dimensions - layout.shape[1])))


def eigenmaps(
    graph: csr_array, dimensions: int, seed: int, as_start: bool = False
) -> tuple[NDArray, list[Notice]]:
    """Solutions of (D - W) x = λ D x. Each piece of the graph is mapped alone, on a grid."""
    strong = graph.astype(np.float64)
    strong.data[strong.data < 1e-8] = 0
    strong.eliminate_zeros()
    count, piece = connected_components(strong, directed=False)
    sizes, layout, notices = np.bincount(piece), np.zeros((len(piece), dimensions)), []
    members = np.split(np.argsort(piece, kind="stable"), sizes.cumsum()[:-1])
    across = int(np.ceil(count**0.5))
    for place, index in enumerate(np.argsort(-sizes, kind="stable")):
        rows = members[index]
        with progress.unlisted() if place else nullcontext():
            own, failure = _one_piece(strong[rows][:, rows], dimensions, seed, as_start)
        layout[rows] = own / (np.abs(own).max() or 1) * (len(rows) / sizes.max()) ** 0.5
        layout[rows, :2] += 2.6 * np.array(divmod(place, across))[::-1][:dimensions]
        if failure and not as_start:
            notices.append(Notice("warning", "not-converged", f"The map may be off: {failure}"))
    if count > 1 and not as_start:
        text = f"The neighbour graph is in {count:,} pieces. Distances between them mean nothing."
        notices.append(Notice("warning", "graph-in-pieces", text))
    return layout - layout.mean(0), notices


def _one_piece(graph: csr_array, dimensions: int, seed: int, as_start: bool) -> tuple[NDArray, str]:
    n = graph.shape[0]
    if n < 2:
        return np.zeros((n, dimensions)), ""
    degrees, tolerance = graph.sum(1), 1e-5 if as_start else 1e-7
    count = min(n, 1 + (10 if as_start else dimensions))
    progress.describe(f"Block Lanczos on the neighbour graph of {counted(n, 'row')}", tolerance)
    laplacian = diags_array(degrees) - graph
    options: dict[str, Any] = {
        "which": "smallest",
        "mass": degrees,
        "block": 4,
        "max_products": 2000 if as_start else 20_000,
    }
    step = follow(lanczos(laplacian, count, tolerance=tolerance, seed=seed, **options))
    vectors = step.vectors[:, 1:]
    if as_start:  # longer directions have smaller eigenvalues
        kept = _independent(vectors, dimensions)
        vectors = vectors[:, kept] / np.sqrt(
            np.maximum(step.values[1:][kept], 1e-2 * step.values[-1])
        )
    return np.pad(vectors, ((0, 0), (0, dimensions - vectors.shape[1]))), step.message


def _independent(vectors: NDArray, count: int) -> list[int]:
    """Skips overtones: on a long strip, the second eigenvector is a function of the first."""
    kept, sample = [0], vectors[:: 1 + len(vectors) // 3000]
    for index in range(1, vectors.shape[1]):
        if len(kept) < count:
            near = cKDTree(sample[:, kept]).query(sample[:, kept], min(6, len(sample)))[1][:, 1:]
            missed = sample[:, index] - sample[near, index].mean(1)
            kept += [index] * bool(missed.std() > 0.5 * sample[:, index].std())
    return (kept + [i for i in range(vectors.shape[1]) if i not in kept])[:count]
