"""Nearest neighbours by BLAS tiles: exact, or among nearby cells for very many rows."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans

from kernelscope.core import progress
from kernelscope.core.native import compiled, in_parallel, serial_blas, spans
from kernelscope.numerics.rows import require_moderate

_KD_TREE_COLUMNS = 6  # up to this many, a kd-tree is used
_EXACT_ROWS = 30_000  # up to this many, every row is a candidate
_EXACT_QUERIES = 1000  # likewise
_CANDIDATES = 15_000  # rows searched for each query otherwise
_CELL_ROWS = 400  # in an average k-means cell
_TILE_QUERIES = 128
_TILE_ROWS = 16_384
_PART_QUERIES = 2000  # handed to a thread at a time
_MEDIAN_SAMPLE = 2000  # rows
_CROWDING_SAMPLE = 300  # rows
_FLOAT32_RANGE = 1e12  # of the farthest value over a typical one, for squares that float32 holds

# Inner products cannot rank squared distances below this share of a row's squared norm.
RESOLUTION = 1e-12


def nearest(
    rows: NDArray, count: int, queries: NDArray | None = None, seed: int = 0
) -> tuple[NDArray, NDArray]:
    """Indices and squared distances of each query's `count` nearest rows, nearest first.

    Without `queries`, the rows are the queries, and none is its own neighbour.
    """
    among_themselves = queries is None
    wanted = count + 1 if among_themselves else count
    if queries is None:
        queries = rows
    # A kd-tree marks a neighbour that it cannot find by an index past the last row.
    if wanted > len(rows):
        raise ValueError(f"{len(rows)} rows cannot give {count} neighbours.")
    require_moderate(rows)
    if not among_themselves:
        require_moderate(queries)

    if rows.shape[1] <= _KD_TREE_COLUMNS:
        progress.describe("Exact, by a kd-tree")
        indices, squared_distances = _by_kd_tree(rows, queries, wanted)
    else:
        indices, squared_distances = _by_inner_products(rows, queries, wanted, seed)
    if among_themselves:  # the row itself goes last, and is dropped
        squared_distances[indices == np.arange(len(rows))[:, None]] = np.inf
    order = np.argsort(squared_distances, axis=1, kind="stable")[:, :count]
    return (
        np.take_along_axis(indices, order, axis=1),
        np.take_along_axis(squared_distances, order, axis=1),
    )


def _by_kd_tree(rows: NDArray, queries: NDArray, count: int) -> tuple[NDArray, NDArray]:
    tree = cKDTree(rows)
    ranks = range(1, count + 1)
    indices = np.empty((len(queries), count), np.int32)

    def search(part: slice) -> None:
        _, indices[part] = tree.query(queries[part], k=ranks)

    in_parallel(search, spans(len(queries), _PART_QUERIES))
    return indices, _measured(rows, queries, indices)


def _by_inner_products(
    rows: NDArray, queries: NDArray, count: int, seed: int
) -> tuple[NDArray, NDArray]:
    centre = np.median(rows[:: 1 + len(rows) // _MEDIAN_SAMPLE], axis=0)
    indices = np.empty((len(queries), count), np.int32)
    _search_tiles(*_normalised(rows, queries, centre), indices=indices, seed=seed)
    squared_distances = _measured(rows, queries, indices)

    reaches = squared_distances.max(1)
    squared_norms = cdist(queries, centre[None], "sqeuclidean")[:, 0]
    blurred = (reaches > 0) & (reaches < RESOLUTION * squared_norms)
    if blurred.any():
        indices[blurred], squared_distances[blurred] = _by_kd_tree(rows, queries[blurred], count)
    return indices, squared_distances


def _measured(rows: NDArray, queries: NDArray, indices: NDArray) -> NDArray:
    squared_distances = np.empty(indices.shape)

    def measure(part: slice) -> None:
        _measure(rows, queries[part], indices[part], squared_distances[part])

    in_parallel(measure, spans(len(queries), _PART_QUERIES))
    return squared_distances


def _normalised(rows: NDArray, queries: NDArray, centre: NDArray) -> tuple[NDArray, NDArray]:
    """Both centred and scaled alike, in the cheapest type that can rank their distances."""
    scale = float(np.abs(rows - centre).max()) or 1.0
    farthest = max(scale, float(np.abs(queries - centre).max()))
    sample = rows[:: 1 + len(rows) // _CROWDING_SAMPLE] - centre
    typical = float(np.median(np.abs(sample).max(1)))
    if farthest > _FLOAT32_RANGE * typical > 0 or _is_crowded(sample):
        return np.subtract(rows, centre, dtype=float), np.subtract(queries, centre, dtype=float)
    return (
        ((rows - centre) / scale).astype(np.float32),
        ((queries - centre) / scale).astype(np.float32),
    )


def _is_crowded(sample: NDArray) -> bool:
    """Float32 cannot rank distances that are tiny beside the distance from the centre."""
    to_nearest = np.partition(cdist(sample, sample, "sqeuclidean"), 1, axis=1)[:, 1]
    to_centre = np.square(sample).sum(1)
    crowded_share = (to_nearest < 1e-4 * to_centre).mean()
    return bool(crowded_share > 0.05)


class _Cells:
    """The rows, divided by k-means."""

    def __init__(self, rows: NDArray, seed: int) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._model = MiniBatchKMeans(
                len(rows) // _CELL_ROWS,
                init="random",
                n_init=1,
                max_iter=5,
                batch_size=4096,
                random_state=seed,
            ).fit(rows)
        self._centres = self._model.cluster_centers_
        self._sizes = np.bincount(self._model.labels_, minlength=len(self._centres))
        by_cell = np.argsort(self._model.labels_, kind="stable").astype(np.int32)
        self._members = np.split(by_cell, self._sizes.cumsum()[:-1])

    def cell_of(self, queries: NDArray) -> NDArray:
        return self._model.predict(queries)

    def rows_around(self, cell: int, at_least: int) -> NDArray:
        """The rows of the cells nearest to this one."""
        order = np.argsort(np.square(self._centres - self._centres[cell]).sum(1))
        enough = np.searchsorted(self._sizes[order].cumsum(), at_least) + 1
        return np.concatenate([self._members[other] for other in order[:enough]])


def _search_tiles(rows: NDArray, queries: NDArray, *, indices: NDArray, seed: int) -> None:
    """Fill `indices` with each query's nearest rows, in no order."""
    wanted = indices.shape[1]
    # With a last column of |r|² and of 1, a product is |q - r|² - |q|², which ranks as distance.
    extended_rows = np.column_stack([rows, np.einsum("ij,ij->i", rows, rows)])

    def search(which: slice | NDArray, candidates: NDArray) -> NDArray:
        doubled = -2 * queries[which]
        extended = np.column_stack([doubled, np.ones(len(doubled), doubled.dtype)])
        return _least_products(extended, candidates, wanted)

    if len(rows) <= _EXACT_ROWS or len(queries) <= _EXACT_QUERIES:
        progress.describe("Exact, by BLAS tiles")

        def search_all_rows(part: slice) -> None:
            indices[part] = search(part, extended_rows)

        with serial_blas():
            in_parallel(search_all_rows, spans(len(queries), _TILE_QUERIES))
        return

    progress.describe(f"Among the {_CANDIDATES:,} rows of the nearest k-means cells")
    cells = _Cells(rows, seed)
    query_cells = cells.cell_of(queries)
    queries_in = {cell: np.flatnonzero(query_cells == cell) for cell in np.unique(query_cells)}

    def search_around(cell: int) -> None:
        around = cells.rows_around(cell, at_least=max(_CANDIDATES, wanted))
        candidates = extended_rows[around]
        for part in spans(len(queries_in[cell]), _TILE_QUERIES):
            which = queries_in[cell][part]
            indices[which] = around[search(which, candidates)]

    with serial_blas():
        in_parallel(search_around, queries_in)


def _least_products(queries: NDArray, rows: NDArray, count: int) -> NDArray:
    """For each query, the `count` rows with which it has the least inner products, in no order."""
    found = []
    products = []
    for tile in spans(len(rows), _TILE_ROWS):
        tile_products = queries @ rows[tile].T
        columns = _shortlist(tile_products, count)
        found.append(columns + tile.start)
        products.append(_picked(tile_products, columns))
    least = np.argpartition(np.hstack(products), count - 1, axis=1)[:, :count]
    return _picked(np.hstack(found), least)


def _shortlist(values: NDArray, count: int) -> NDArray:
    """For each row, some columns among which are its `count` least values.

    The columns are dealt into groups. Those values lie in the `count` groups with the least
    minima, and minima are far quicker to find than ranks.
    """
    height, width = values.shape
    group_size = int((width / count) ** 0.5)
    if group_size < 2:
        return np.broadcast_to(np.arange(width), values.shape)
    groups = width // group_size
    dealt = groups * group_size
    minima = values[:, :dealt].reshape(height, group_size, groups).min(axis=1)
    best = np.argpartition(minima, count - 1, axis=1)[:, :count]
    members = best[:, None] + np.arange(0, dealt, groups)[:, None]
    left_over = np.broadcast_to(np.arange(dealt, width), (height, width - dealt))
    return np.hstack([members.reshape(height, -1), left_over])


def _picked(values: NDArray, columns: NDArray) -> NDArray:
    """`take_along_axis` along rows, by flat indices, which is several times faster."""
    return values.take(columns + np.arange(0, values.size, values.shape[1])[:, None])


@compiled
def _measure(rows: NDArray, queries: NDArray, indices: NDArray, squared_distances: NDArray) -> None:
    """From coordinate differences, which do not cancel as the search's inner products do."""
    # Four neighbours at a time, since one sum alone would mostly wait for memory and for itself.
    last = indices.shape[1] - 1
    for i in range(len(queries)):
        for first in range(0, last + 1, 4):
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a, b = np.uint32(indices[i, first]), np.uint32(indices[i, second])
            c, d = np.uint32(indices[i, third]), np.uint32(indices[i, fourth])
            to_a = to_b = to_c = to_d = 0.0
            for k in range(rows.shape[1]):
                to_a += (queries[i, k] - rows[a, k]) ** 2
                to_b += (queries[i, k] - rows[b, k]) ** 2
                to_c += (queries[i, k] - rows[c, k]) ** 2
                to_d += (queries[i, k] - rows[d, k]) ** 2
            squared_distances[i, first], squared_distances[i, second] = to_a, to_b
            squared_distances[i, third], squared_distances[i, fourth] = to_c, to_d
