"""The pull of each point's neighbours, summed over the edges of a sparse graph."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kernelscope.core.native import compiled, in_parallel, spans
from kernelscope.embedding.map_lanes import LANES, binary_parts, lane_sum, load_pairs
from kernelscope.numerics.sums.lanes import filled, load, prefetch

ENERGY = 3  # the column of the sums that follows the force

_FEWEST_PART_ROWS = 2000  # handed to a thread at a time
_MOST_PARTS = 16
_READ_AHEAD = 512  # edges; a large graph streams from main memory at every step
_LOG_2 = math.log(2)


class Attraction:
    """For each point, the force Σ p w (y_i - y_j) in three columns, then the energy -Σ p log w.

    With `heavy_tail`, w is t-SNE's 1 / (1 + d²). Otherwise it is SNE's exp(-d²), which does not
    appear in the force.
    """

    def __init__(self, graph: csr_array, *, heavy_tail: bool) -> None:
        self._heavy_tail = heavy_tail
        # Edges without weight fill each row up to whole vectors.
        degrees = np.diff(graph.indptr)
        filling = -degrees % LANES
        self._starts = np.concatenate([[0], np.cumsum(degrees + filling, dtype=np.int64)])
        is_edge = np.tile([True, False], len(degrees)).repeat(np.c_[degrees, filling].ravel())
        self._neighbours = np.zeros(len(is_edge), np.uint32)
        self._neighbours[is_edge] = graph.indices
        self._probabilities = np.zeros(len(is_edge), np.float32)
        self._probabilities[is_edge] = graph.data

    def __call__(
        self,
        points: NDArray,
        others: NDArray | None = None,
        *,
        with_energy: bool,
        meanwhile: Callable[[], object] | None = None,
    ) -> NDArray[np.float32]:
        """The graph's rows are `points`, and its columns `others`, or else the same points.

        `meanwhile` is other work, which one thread does before it joins the rest.
        """
        targets = _in_pairs(points)
        sources = targets if others is None else _in_pairs(others)
        depths = sources[1] if len(sources) == 2 else None  # None compiles a loop without them
        out = np.empty((len(points), 4), np.float32)

        def add(part: slice) -> None:
            _attract(
                self._starts,
                self._neighbours,
                self._probabilities,
                targets,
                sources[0],
                depths,
                (part.start, part.stop),
                self._heavy_tail,
                with_energy,
                out,
            )

        parts = spans(len(points), max(_FEWEST_PART_ROWS, len(points) // _MOST_PARTS))
        tasks: list[Callable[[], object]] = [functools.partial(add, part) for part in parts]
        if meanwhile and len(parts) == 1:  # too little work to wake a thread for
            meanwhile()
        elif meanwhile:
            tasks.insert(0, meanwhile)
        in_parallel(lambda task: task(), tasks)
        return out


def _in_pairs(points: NDArray) -> NDArray[np.float32]:
    """(1 or 2, points, 2): each point's (x, y), and in three dimensions its (z, 0)."""
    count, dimensions = points.shape
    if dimensions == 2:
        return np.ascontiguousarray(points, np.float32)[None]
    pairs = np.zeros(((dimensions + 1) // 2, count, 2), np.float32)
    for axis in range(dimensions):
        pairs[axis // 2, :, axis % 2] = points[:, axis]
    return pairs


@compiled
def _log(lanes: Any) -> Any:
    """To within 2e-6, by the series of log m = 2 artanh((m - 1) / (m + 1))."""
    mantissa, exponent = binary_parts(lanes)
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    return exponent * _LOG_2 + s * (2 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7 + s2 * (2 / 9)))))


@compiled
def _attract(
    starts: NDArray,
    neighbours: NDArray,
    probabilities: NDArray,
    targets: NDArray,
    plane: NDArray,
    depths: NDArray | None,
    rows: tuple[int, int],
    heavy_tail: bool,
    with_energy: bool,
    out: NDArray,
) -> None:
    zeros = filled(probabilities, 0)
    for i in range(*rows):
        x, y, z = targets[0, i, 0], targets[0, i, 1], targets[-1, i, 0]
        fx = fy = fz = energy = zeros
        for edge in range(starts[i], starts[i + 1], LANES):
            prefetch(neighbours, edge + _READ_AHEAD)
            prefetch(probabilities, edge + _READ_AHEAD)
            other_x, other_y = load_pairs(plane, neighbours, edge)
            dx = x - other_x
            dy = y - other_y
            dz = zeros if depths is None else z - load_pairs(depths, neighbours, edge)[0]
            squared_distance = dx * dx + dy * dy + dz * dz
            p = load(probabilities, edge)
            pull = p / (1 + squared_distance) if heavy_tail else p
            fx = fx + pull * dx
            fy = fy + pull * dy
            fz = fz + pull * dz
            if with_energy:
                minus_log_w = _log(1 + squared_distance) if heavy_tail else squared_distance
                energy = energy + p * minus_log_w
        out[i, 0] = lane_sum(fx)
        out[i, 1] = lane_sum(fy)
        out[i, 2] = lane_sum(fz)
        out[i, ENERGY] = lane_sum(energy)
