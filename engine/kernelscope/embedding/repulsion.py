"""t-SNE's sums over all pairs: for each point, Σ w and Σ w² (y_i - y_j), with w = 1 / (1 + d²).

Both include j = i, which adds 1 to the first and nothing to the second.
"""

import functools

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from kernelscope.core.native import THREADS, compiled, in_parallel, spans
from kernelscope.numerics.sums.lanes import add_into, filled, item, load
from kernelscope.numerics.sums.plan import from_lanes, in_lanes, unsorted
from kernelscope.numerics.sums.trees import Tree

_SPACING = 0.45  # of the grid, for an error of 1 to 3%; see benchmarks/embedding.py
_ANGLE = 0.6  # Barnes-Hut's: a node's radius over its distance
_LANES = 16


def repulsion(points: NDArray) -> tuple[NDArray, str]:
    """(points, 1 + dimensions), by the method that is faster at this size, and its name."""
    cells = float(np.prod(np.ptp(points, axis=0) / _SPACING + 8))
    if points.shape[1] == 2 and len(points) > 1500 and cells < 30 * len(points):
        return by_grid(points), "grid interpolation"
    return by_tree(points), "Barnes–Hut on a kd-tree"


@functools.lru_cache(maxsize=2)
def _kernel_spectrum(shape: tuple[int, int], spacing: float) -> NDArray:
    """Of w on the periodic grid, with the blur of spreading and reading by splines undone."""
    y, x = (np.minimum(np.arange(n), n - np.arange(n)) * spacing for n in shape)
    spectrum = scipy.fft.rfft2(1 / (1 + y[:, None] ** 2 + x**2)).real
    rows, columns = ((2 + np.cos(2 * np.pi * np.arange(n) / n)) / 3 for n in shape)
    return (spectrum / np.square(rows[:, None] * columns[: spectrum.shape[1]])).astype(np.float32)


def by_grid(points: NDArray) -> NDArray:
    """One convolution gives Σ w. The second sum is its slope, as ∇w = -2 w² (y_i - y_j)."""
    low = np.array([column.min() for column in points.T])
    span = np.array([column.max() for column in points.T]) - low
    spacing = _SPACING / 2 ** int(np.clip(np.log2(100 * _SPACING / max(span.max(), 1e-9)), 0, 4))
    places = (points - low) / spacing + 1
    rows, columns = (16 * (int(side / spacing + 4) // 16 + 1) for side in span)
    shape = scipy.fft.next_fast_len(2 * rows, True), scipy.fft.next_fast_len(2 * columns, True)
    grid, workers = np.zeros((rows, columns), np.float32), THREADS if rows * columns > 20_000 else 1
    _spread(places, grid)
    # Three quarters of the padded grid are zeros going in, and unwanted coming out.
    spectrum = scipy.fft.fft(
        scipy.fft.rfft(grid, shape[1], workers=workers), shape[0], 0, workers=workers
    )
    spectrum *= _kernel_spectrum(shape, spacing)
    spectrum = scipy.fft.ifft(spectrum, axis=0, overwrite_x=True, workers=workers)[:rows]
    field, out = scipy.fft.irfft(spectrum, shape[1], workers=workers), np.empty((len(points), 3))
    in_parallel(
        lambda part: _read(places[part], field, -0.5 / spacing, out[part]), spans(len(out), 25_000)
    )
    return out


@compiled
def _spline(t: float) -> tuple:
    """The cubic B-spline's four weights, and their slopes."""
    s = 1 - t
    weights = s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6
    return weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@compiled
def _spread(places: NDArray, grid: NDArray) -> None:
    for i in range(len(places)):
        row, column = int(places[i, 0]), int(places[i, 1])
        down, across = _spline(places[i, 0] - row)[0], _spline(places[i, 1] - column)[0]
        for a in range(4):
            for b in range(4):
                grid[np.uint32(row - 1 + a), np.uint32(column - 1 + b)] += down[a] * across[b]


@compiled
def _read(places: NDArray, field: NDArray, scale: float, out: NDArray) -> None:
    for i in range(len(places)):
        row, column = int(places[i, 0]), int(places[i, 1])
        down, down_slope = _spline(places[i, 0] - row)
        across, across_slope = _spline(places[i, 1] - column)
        value = first = second = 0.0
        for a in range(4):
            level = slope = 0.0
            for b in range(4):
                node = field[np.uint32(row - 1 + a), np.uint32(column - 1 + b)]
                level, slope = level + across[b] * node, slope + across_slope[b] * node
            value, first, second = (
                value + down[a] * level,
                first + down_slope[a] * level,
                second + down[a] * slope,
            )
        out[i, 0], out[i, 1], out[i, 2] = value, scale * first, scale * second


def by_tree(points: NDArray, targets: NDArray | None = None, angle: float = _ANGLE) -> NDArray:
    """A leaf of targets sees far nodes as centres of mass, and near ones point by point."""
    d = points.shape[1]
    sources = Tree(np.pad(points, ((0, 0), (0, 3 - d))), False)
    tree = sources if targets is None else Tree(np.pad(targets, ((0, 0), (0, 3 - d))), False)
    # Node i has the children 2i + 1 and 2i + 2.
    starts = np.concatenate([level.starts[:-1] for level in sources.levels])
    masses = np.concatenate([level.sizes for level in sources.levels])
    running = np.vstack([np.zeros(3), sources.points.cumsum(0)])
    centres = (running[starts + masses] - running[starts]) / masses[:, None]
    radii = np.concatenate(
        [np.linalg.norm(level.high - level.low, axis=1) / 2 for level in sources.levels]
    )
    leaves, lanes = tree.levels[-1], in_lanes(tree.points.astype(np.float32), _LANES)
    out = np.zeros((len(lanes), 4, _LANES))
    nodes = centres, (radii / max(angle, 1e-30)) ** 2, starts, masses

    def add(part: slice) -> None:
        listed, stack = np.empty((len(points), 4), np.float32), np.empty(128, np.int64)
        for leaf in range(part.start, part.stop):
            count = _interactions(
                leaves.low[leaf], leaves.high[leaf], sources.points, *nodes, stack, listed
            )
            vectors = slice(leaves.starts[leaf] // _LANES, -(-leaves.starts[leaf + 1] // _LANES))
            _add_listed(lanes[vectors], listed[:count], out[vectors])

    in_parallel(add, spans(len(leaves.radii), max(8, len(leaves.radii) // 16)))
    return unsorted(from_lanes(out, len(tree.order))[:, : 1 + d], tree.order)


@compiled
def _interactions(
    low: NDArray,
    high: NDArray,
    points: NDArray,
    centres: NDArray,
    reaches: NDArray,
    starts: NDArray,
    masses: NDArray,
    stack: NDArray,
    listed: NDArray,
) -> int:
    """List (x, y, z, mass) of all that acts on a box, and give the length of the list."""
    stack[0], depth, count = 0, 1, 0
    while depth:
        depth -= 1
        node, gap = stack[depth], 0.0
        for k in range(3):
            gap += max(low[k] - centres[node, k], centres[node, k] - high[k], 0.0) ** 2
        if gap >= reaches[node]:
            for k in range(3):
                listed[count, k] = centres[node, k]
            listed[count, 3], count = masses[node], count + 1
        elif 2 * node + 1 < len(masses):
            stack[depth], stack[depth + 1], depth = 2 * node + 1, 2 * node + 2, depth + 2
        else:
            for j in range(starts[node], starts[node] + masses[node]):
                for k in range(3):
                    listed[count, k] = points[j, k]
                listed[count, 3], count = 1, count + 1
    return count


@compiled
def _add_listed(targets: NDArray, listed: NDArray, out: NDArray) -> None:
    for vector in range(len(targets)):
        at = vector * 3 * _LANES
        x, y, z = load(targets, at), load(targets, at + _LANES), load(targets, at + 2 * _LANES)
        total = fx = fy = fz = filled(listed, 0)
        for j in range(0, listed.size, 4):
            u, v, s = x - item(listed, j), y - item(listed, j + 1), z - item(listed, j + 2)
            w = 1 / (u * u + 1 + v * v + s * s)
            weighted = w * item(listed, j + 3)
            push = weighted * w
            total, fx, fy, fz = total + weighted, fx + push * u, fy + push * v, fz + push * s
        at = vector * 4 * _LANES
        add_into(out, at, total)
        add_into(out, at + _LANES, fx)
        add_into(out, at + 2 * _LANES, fy)
        add_into(out, at + 3 * _LANES, fz)
