"""The loops of the fast Gauss transform. Each reduces its work to small BLAS products.

`scratch` is flat space that a helper shapes into its result. Unsigned indices spare numba's
test for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled

_CHUNK = 96  # points in one BLAS product


@compiled
def _chebyshev(positions: NDArray, start: int, count: int, order: int, scratch: NDArray) -> NDArray:
    """T_0 … T_(order - 1) of each coordinate of some points: (dimensions, order, count)."""
    basis = scratch[: len(positions) * order * count].reshape(len(positions), order, count)
    for k in range(len(positions)):
        for i in range(count):
            basis[k, 0, i] = 1.0
            basis[k, 1, i] = positions[k, np.uint64(start + i)]
        for a in range(2, order):
            for i in range(count):
                basis[k, a, i] = 2 * basis[k, 1, i] * basis[k, a - 1, i] - basis[k, a - 2, i]
    return basis


@compiled
def _outer(first: NDArray, second: NDArray, scratch: NDArray) -> NDArray:
    """Every row of `first` times every row of `second`."""
    rows, count = second.shape
    out = scratch[: len(first) * rows * count].reshape(len(first) * rows, count)
    for a in range(len(first)):
        for b in range(rows):
            row = np.uint64(a * rows + b)
            for i in range(count):
                out[row, i] = first[a, i] * second[b, i]
    return out


@compiled
def _all_but_one_axis(basis: NDArray, first: int, scratch: NDArray) -> NDArray:
    """The tensor product of the bases of all axes but one, starting at axis `first`."""
    if len(basis) == 3:
        return _outer(basis[first], basis[first + 1], scratch)
    if len(basis) == 2:
        return basis[first]
    return basis[0, :1]  # T_0 is a row of ones


@compiled
def gather_moments(
    positions: NDArray, weights: NDArray, starts: NDArray, order: int, moments: NDArray
) -> None:
    """moments[box] = Σ T(x) ⊗ T(y) ⊗ T(z) ⊗ weights, over points starts[box]:starts[box + 1]."""
    d = len(positions)
    m = len(weights)
    scratch = np.empty((4, max(3, order, m) * order * _CHUNK))
    term = np.empty((order ** (d - 1), order * m))
    flat = term.reshape(term.size)
    for box in range(len(starts) - 1):
        for start in range(starts[box], starts[box + 1], _CHUNK):
            count = min(_CHUNK, starts[box + 1] - start)
            basis = _chebyshev(positions, start, count, order, scratch[0])
            chunk = scratch[3, : m * count].reshape(m, count)
            for c in range(m):
                for i in range(count):
                    chunk[c, i] = weights[c, np.uint64(start + i)]
            weighted = _outer(basis[d - 1], chunk, scratch[2])
            np.dot(_all_but_one_axis(basis, 0, scratch[1]), weighted.T, term)
            for at in range(len(flat)):
                moments[box, at] += flat[at]


@compiled
def translate(
    moments: NDArray,
    keys: NDArray,
    wanted: NDArray,
    ranges: NDArray,
    rows: NDArray,
    matrices: NDArray,
    out: NDArray,
) -> None:
    """Contract the leading axis of each wanted box's neighbours, and append the result's axis.

    Boxes ranges[box] of `moments` lie in line with wanted[box]; keys differ by their offsets.
    """
    order = matrices.shape[1]
    reach = len(matrices) // 2
    rest = moments.shape[1] // order
    stack = np.empty((len(matrices) * order, order))
    for box in range(len(wanted)):
        first = ranges[box, 0]
        count = ranges[box, 1] - first
        for j in range(count):
            offset = reach + wanted[box] - keys[first + j]
            for b in range(order):
                for a in range(order):
                    stack[j * order + b, a] = matrices[offset, b, a]
        line = moments[first : first + count].reshape(count * order, rest)
        np.dot(line.T, stack[: count * order], out[rows[box]].reshape(rest, order))


@compiled
def evaluate(
    positions: NDArray, series: NDArray, starts: NDArray, order: int, out: NDArray
) -> None:
    """out[c, i] = the series of point i's box, laid out (columns, x, y, z), at that point."""
    m = len(out)
    scratch = np.empty((3, max(3, order, m) * order * _CHUNK))
    for box in range(len(starts) - 1):
        for start in range(starts[box], starts[box + 1], _CHUNK):
            count = min(_CHUNK, starts[box + 1] - start)
            basis = _chebyshev(positions, start, count, order, scratch[0])
            others = _all_but_one_axis(basis, 1, scratch[1])
            partial = scratch[2, : m * order * count].reshape(m * order, count)
            np.dot(series[box].reshape(m * order, len(others)), others, partial)
            for c in range(m):
                for a in range(order):
                    for i in range(count):
                        out[c, np.uint64(start + i)] += partial[c * order + a, i] * basis[0, a, i]
