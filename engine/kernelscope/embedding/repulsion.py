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

# The grid is used for more points than this, if it has fewer cells a point than that.
_FEWEST_GRID_POINTS = 1500
_MOST_CELLS_PER_POINT = 30
# The grid of a small map is refined towards this many cells across, by so many halvings at most.
_FINE_CELLS = 100
_MOST_HALVINGS = 4
_SIDE_MULTIPLE = 16  # sides grow in these steps, so that the kernel's spectrum can be reused
_THREADED_CELLS = 20_000  # beyond this many, the FFTs use all cores
_PART_POINTS = 25_000  # read from the grid by a thread at a time


def repulsion(points: NDArray) -> tuple[NDArray, str]:
    """The sums, (points, 1 + dimensions), by the method that is faster here, and its name."""
    n, dimensions = points.shape
    cells = float(np.prod(np.ptp(points, axis=0) / _SPACING + 8))
    if dimensions == 2 and n > _FEWEST_GRID_POINTS and cells < _MOST_CELLS_PER_POINT * n:
        return by_grid(points), "grid interpolation"
    return by_tree(points), "Barnes–Hut on a kd-tree"


@functools.lru_cache(maxsize=2)
def _kernel_spectrum(shape: tuple[int, int], spacing: float) -> NDArray:
    """The spectrum of w on the periodic grid, with the blur of the two splines undone."""
    y, x = (np.minimum(np.arange(n), n - np.arange(n)) * spacing for n in shape)
    spectrum = scipy.fft.rfft2(1 / (1 + y[:, None] ** 2 + x**2)).real
    blur_y, blur_x = ((2 + np.cos(2 * np.pi * np.arange(n) / n)) / 3 for n in shape)
    blur = blur_y[:, None] * blur_x[: spectrum.shape[1]]
    return (spectrum / np.square(blur)).astype(np.float32)


def by_grid(points: NDArray) -> NDArray:
    """One convolution gives Σ w. The second sum is its slope, as ∇w = -2 w² (y_i - y_j)."""
    low = np.array([column.min() for column in points.T])
    extent = np.array([column.max() for column in points.T]) - low
    coarseness = _FINE_CELLS * _SPACING / max(extent.max(), 1e-9)
    halvings = int(np.clip(np.log2(coarseness), 0, _MOST_HALVINGS))
    spacing = _SPACING / 2**halvings
    # A spline covers four nodes, from the one before its point's cell.
    places = (points - low) / spacing + 1
    shape = [_SIDE_MULTIPLE * (int(side / spacing + 4) // _SIDE_MULTIPLE + 1) for side in extent]
    grid = np.zeros(shape, np.float32)
    _spread(places, grid)
    field = _convolved(grid, spacing)
    out = np.empty((len(points), 3))

    def read(part: slice) -> None:
        _read(places[part], field, -0.5 / spacing, out[part])

    in_parallel(read, spans(len(out), _PART_POINTS))
    return out


def _convolved(grid: NDArray, spacing: float) -> NDArray:
    """The grid convolved with w, padded so that nothing wraps around."""
    rows, columns = grid.shape
    padded_rows = scipy.fft.next_fast_len(2 * rows, real=True)
    padded_columns = scipy.fft.next_fast_len(2 * columns, real=True)
    workers = THREADS if grid.size > _THREADED_CELLS else 1
    # An axis at a time, since three quarters of the padded grid are zeros going in, and
    # unwanted coming out.
    spectrum = scipy.fft.rfft(grid, n=padded_columns, workers=workers)
    spectrum = scipy.fft.fft(spectrum, n=padded_rows, axis=0, workers=workers)
    spectrum *= _kernel_spectrum((padded_rows, padded_columns), spacing)
    spectrum = scipy.fft.ifft(spectrum, axis=0, overwrite_x=True, workers=workers)[:rows]
    return scipy.fft.irfft(spectrum, n=padded_columns, workers=workers)


@compiled
def _spline(t: float) -> tuple:
    """The cubic B-spline's four weights, and their slopes."""
    s = 1 - t
    weights = s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6
    slopes = -s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2
    return weights, slopes


@compiled
def _spread(places: NDArray, grid: NDArray) -> None:
    for i in range(len(places)):
        row, column = int(places[i, 0]), int(places[i, 1])
        down = _spline(places[i, 0] - row)[0]
        across = _spline(places[i, 1] - column)[0]
        for a in range(4):
            for b in range(4):
                grid[np.uint32(row - 1 + a), np.uint32(column - 1 + b)] += down[a] * across[b]


@compiled
def _read(places: NDArray, field: NDArray, scale: float, out: NDArray) -> None:
    """The field's value at each place, and its two slopes times `scale`."""
    for i in range(len(places)):
        row, column = int(places[i, 0]), int(places[i, 1])
        down, down_slope = _spline(places[i, 0] - row)
        across, across_slope = _spline(places[i, 1] - column)
        value = slope_down = slope_across = 0.0
        for a in range(4):
            row_value = row_slope = 0.0
            for b in range(4):
                node = field[np.uint32(row - 1 + a), np.uint32(column - 1 + b)]
                row_value += across[b] * node
                row_slope += across_slope[b] * node
            value += down[a] * row_value
            slope_down += down_slope[a] * row_value
            slope_across += down[a] * row_slope
        out[i, 0] = value
        out[i, 1] = scale * slope_down
        out[i, 2] = scale * slope_across


def _kd_tree(points: NDArray) -> Tree:
    """In three dimensions, so that one compiled loop serves every map."""
    return Tree(np.pad(points, ((0, 0), (0, 3 - points.shape[1]))), balls=False)


def _nodes(tree: Tree, angle: float) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Each node's centre of mass, squared distance from which it is far, first point and mass.

    Node i has the children 2i + 1 and 2i + 2.
    """
    starts = np.concatenate([level.starts[:-1] for level in tree.levels])
    masses = np.concatenate([level.sizes for level in tree.levels])
    running_sums = np.vstack([np.zeros(3), tree.points.cumsum(0)])
    centres = (running_sums[starts + masses] - running_sums[starts]) / masses[:, None]
    radii = np.concatenate(
        [np.linalg.norm(level.high - level.low, axis=1) / 2 for level in tree.levels]
    )
    squared_reaches = (radii / max(angle, 1e-30)) ** 2
    return centres, squared_reaches, starts, masses


def by_tree(points: NDArray, targets: NDArray | None = None, angle: float = _ANGLE) -> NDArray:
    """A leaf of targets sees far nodes as centres of mass, and near ones point by point."""
    source_tree = _kd_tree(points)
    target_tree = source_tree if targets is None else _kd_tree(targets)
    nodes = _nodes(source_tree, angle)
    leaves = target_tree.levels[-1]
    lanes = in_lanes(target_tree.points.astype(np.float32), _LANES)
    out = np.zeros((len(lanes), 4, _LANES))

    def add(part: slice) -> None:
        listed = np.empty((len(points), 4), np.float32)
        stack = np.empty(128, np.int64)
        for leaf in range(part.start, part.stop):
            count = _interactions(
                leaves.low[leaf], leaves.high[leaf], source_tree.points, *nodes, stack, listed
            )
            first_vector = leaves.starts[leaf] // _LANES
            end_vector = (leaves.starts[leaf + 1] + _LANES - 1) // _LANES
            vectors = slice(first_vector, end_vector)
            _add_listed(lanes[vectors], listed[:count], out[vectors])

    leaf_count = len(leaves.radii)
    in_parallel(add, spans(leaf_count, max(8, leaf_count // 16)))
    sums = from_lanes(out, len(target_tree.order))[:, : 1 + points.shape[1]]
    return unsorted(sums, target_tree.order)


@compiled
def _interactions(
    low: NDArray,
    high: NDArray,
    points: NDArray,
    centres: NDArray,
    squared_reaches: NDArray,
    starts: NDArray,
    masses: NDArray,
    stack: NDArray,
    listed: NDArray,
) -> int:
    """List (x, y, z, mass) of all that acts on a box, and give the length of the list."""
    stack[0] = 0
    depth = 1
    count = 0
    while depth:
        depth -= 1
        node = stack[depth]
        squared_distance = 0.0
        for k in range(3):
            squared_distance += max(low[k] - centres[node, k], centres[node, k] - high[k], 0.0) ** 2
        if squared_distance >= squared_reaches[node]:  # far: one mass
            for k in range(3):
                listed[count, k] = centres[node, k]
            listed[count, 3] = masses[node]
            count += 1
        elif 2 * node + 1 < len(masses):  # near: open it
            stack[depth] = 2 * node + 1
            stack[depth + 1] = 2 * node + 2
            depth += 2
        else:  # a near leaf: point by point
            for j in range(starts[node], starts[node] + masses[node]):
                for k in range(3):
                    listed[count, k] = points[j, k]
                listed[count, 3] = 1
                count += 1
    return count


@compiled
def _add_listed(targets: NDArray, listed: NDArray, out: NDArray) -> None:
    """Add the sums over the listed masses, for `_LANES` targets at a time."""
    for vector in range(len(targets)):
        at = vector * 3 * _LANES
        x, y, z = load(targets, at), load(targets, at + _LANES), load(targets, at + 2 * _LANES)
        total = fx = fy = fz = filled(listed, 0)
        for j in range(0, listed.size, 4):
            dx, dy, dz = x - item(listed, j), y - item(listed, j + 1), z - item(listed, j + 2)
            w = 1 / (dx * dx + 1 + dy * dy + dz * dz)
            weighted = w * item(listed, j + 3)
            push = weighted * w
            total = total + weighted
            fx = fx + push * dx
            fy = fy + push * dy
            fz = fz + push * dz
        at = vector * 4 * _LANES
        add_into(out, at, total)
        add_into(out, at + _LANES, fx)
        add_into(out, at + 2 * _LANES, fy)
        add_into(out, at + 3 * _LANES, fz)
