"""Nearest neighbours by BLAS tiles: exact, or among nearby cells for very many rows."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans

from kernelscope.core import progress
from kernelscope.core.native import compiled, in_parallel, serial_blas, spans

_EXACT_ROWS, _CANDIDATES, _CELL_ROWS = 30_000, 15_000, 400
_TILE = 1024


def nearest(
    rows: NDArray, count: int, queries: NDArray | None = None, seed: int = 0
) -> tuple[NDArray, NDArray]:
    """Indices and squared distances, nearest first. Without `queries`, of each row's others."""
    own, wanted = queries is None, count + (queries is None)
    queries = rows if queries is None else queries
    found, gaps = np.empty((len(queries), wanted), np.int32), np.empty((len(queries), wanted))
    centre = np.median(rows[:: 1 + len(rows) // 2000], axis=0)
    if rows.shape[1] <= 6:
        progress.describe("Exact, by a kd-tree")
        tree = cKDTree(rows)

        def search(part: slice) -> None:
            found[part] = tree.query(queries[part], range(1, wanted + 1))[1]

        in_parallel(search, spans(len(queries), 2000))
    else:
        size = np.abs(rows - centre).max() or 1.0
        known, asked = (
            ((x - centre) / size).astype(_precision(rows, centre)) for x in (rows, queries)
        )
        _search_tiles(known, asked, found, seed)

    def measure(part: slice) -> None:
        _squared_gaps(rows, queries[part], found[part], gaps[part])

    in_parallel(measure, spans(len(queries), 2000))
    if own:  # the row itself goes last, and is dropped
        gaps[found == np.arange(len(rows))[:, None]] = np.inf
    order = np.argsort(gaps, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, order, 1), np.take_along_axis(gaps, order, 1)


def _precision(rows: NDArray, centre: NDArray) -> type:
    """Float32 cannot rank gaps that are tiny beside the distance from the centre."""
    sample = rows[:: 1 + len(rows) // 300] - centre
    near = np.partition(cdist(sample, sample, "sqeuclidean"), 1, axis=1)[:, 1]
    crowded = (near < 1e-4 * np.square(sample).sum(1)).mean() > 0.05
    return np.float64 if crowded else np.float32


def _search_tiles(known: NDArray, asked: NDArray, found: NDArray, seed: int) -> None:
    norms, everything = np.einsum("ij,ij->i", known, known), np.arange(len(known), dtype=np.int32)
    parts: list[tuple] = [
        (np.arange(part.start, part.stop), None) for part in spans(len(asked), 256)
    ]
    progress.describe("Exact, by BLAS tiles")
    if len(known) > _EXACT_ROWS and len(asked) > 1000:
        progress.describe(f"Among the {_CANDIDATES:,} rows of the nearest k-means cells")
        with warnings.catch_warnings(action="ignore"):
            cells = MiniBatchKMeans(
                len(known) // _CELL_ROWS,
                init="random",
                n_init=1,
                max_iter=5,
                batch_size=4096,
                random_state=seed,
            ).fit(known)
        centres, homes = cells.cluster_centers_, cells.predict(asked)
        sizes = np.bincount(cells.labels_, minlength=len(centres))
        members = np.split(
            np.argsort(cells.labels_, kind="stable").astype(np.int32), sizes.cumsum()[:-1]
        )
        parts = [(np.flatnonzero(homes == cell), cell) for cell in np.unique(homes)]

    def search(part: tuple) -> None:
        which, cell = part
        candidates = everything
        if cell is not None:
            order = np.argsort(np.square(centres - centres[cell]).sum(1))
            enough = np.searchsorted(sizes[order].cumsum(), max(_CANDIDATES, found.shape[1])) + 1
            candidates = np.concatenate([members[other] for other in order[:enough]])
        doubled = -2 * asked[which]
        heap, ids = (
            np.full((len(which), found.shape[1]), np.inf, known.dtype),
            np.zeros_like(found[which]),
        )
        for tile in spans(len(candidates), _TILE):
            chosen = candidates[tile]
            _keep_nearest(doubled @ known[chosen].T, norms[chosen], chosen, heap, ids)
        found[which] = ids

    with serial_blas():
        in_parallel(search, parts)


@compiled
def _keep_nearest(
    products: NDArray, norms: NDArray, names: NDArray, heap: NDArray, ids: NDArray
) -> None:
    """Each row of `heap` is a max-heap of the smallest gaps so far."""
    k = heap.shape[1]
    for i in range(len(products)):
        worst = heap[i, 0]
        for j in range(len(names)):
            gap = products[i, j] + norms[j]
            if gap < worst:
                place, child = 0, 1
                while child < k:
                    child += child + 1 < k and heap[i, child + 1] > heap[i, child]
                    if heap[i, child] <= gap:
                        break
                    heap[i, place], ids[i, place] = heap[i, child], ids[i, child]
                    place, child = child, 2 * child + 1
                heap[i, place], ids[i, place] = gap, names[j]
                worst = heap[i, 0]


@compiled
def _squared_gaps(rows: NDArray, queries: NDArray, found: NDArray, gaps: NDArray) -> None:
    for i in range(len(queries)):
        for j in range(found.shape[1]):
            other, total = np.uint32(found[i, j]), 0.0
            for k in range(rows.shape[1]):
                total += (queries[i, k] - rows[other, k]) ** 2
            gaps[i, j] = total
