"""The loops of the improved fast Gauss transform, with lanes running over points.

Each monomial is an earlier one times one variable. Row t of `monomials` holds the offsets of
those two vectors, in `powers` and in `offsets`.
"""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.numerics.sums.kernels import LOG2_E
from kernelscope.numerics.sums.lanes import (
    FLOAT64_LANES,
    VECTOR_BYTES,
    add_into,
    filled,
    half_to_the,
    item,
    load,
    store,
)

LANES = FLOAT64_LANES


@compiled
def fit_radii(points: NDArray, starts: NDArray, centres: NDArray, radii: NDArray) -> None:
    """Fill `radii` with the distance from each node's centre to its farthest point."""
    for node in range(len(radii)):
        largest = 0.0
        for i in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            squared_distance = 0.0
            for k in range(points.shape[1]):
                squared_distance += (points[i, k] - centres[node, k]) ** 2
            largest = max(largest, squared_distance)
        radii[node] = np.sqrt(largest)


@compiled
def _aligned(count: int) -> NDArray:
    """Scratch space whose vectors do not straddle cache lines."""
    scratch = np.empty((count + 1) * LANES)
    skip = np.int64((VECTOR_BYTES - scratch.ctypes.data % VECTOR_BYTES) // 8)
    return scratch[skip : skip + count * LANES]


@compiled
def add_moments(
    points: NDArray,
    weights: NDArray,
    centre: NDArray,
    scale: float,
    monomials: NDArray,
    sums: NDArray,
) -> None:
    """sums[column, α, lane] += weight · exp(-|u|^2 / 2) · u^α."""
    d = len(centre)
    m = len(sums)
    terms = sums.shape[1]
    offsets = _aligned(d)
    powers = _aligned(terms)
    for vector in range(len(points)):
        squared_distance = filled(offsets, 0)
        for k in range(d):
            u = (load(points, (vector * d + k) * LANES) - centre[k]) * scale
            store(offsets, k * LANES, u)
            squared_distance += u * u
        bell = half_to_the(squared_distance * (0.5 * LOG2_E))
        for c in range(m):
            first = bell * load(weights, (vector * m + c) * LANES)
            store(powers, 0, first)
            add_into(sums, c * terms * LANES, first)
            for t in range(1, terms):
                parent = load(powers, item(monomials, 2 * t))
                power = parent * load(offsets, item(monomials, 2 * t + 1))
                store(powers, t * LANES, power)
                add_into(sums, (c * terms + t) * LANES, power)


@compiled
def add_series(
    points: NDArray,
    visits: NDArray,
    centres: NDArray,
    scale: float,
    monomials: NDArray,
    starts: NDArray,
    coefficients: NDArray,
    out: NDArray,
) -> None:
    """For each visit (vector from, to, cluster), add the cluster's series to those targets."""
    d = centres.shape[1]
    m = len(coefficients)
    offsets = _aligned(d)
    powers = _aligned(len(monomials))
    for visit in range(len(visits)):
        cluster = visits[visit, 2]
        start = starts[cluster]
        terms = starts[cluster + 1] - start
        for vector in range(visits[visit, 0], visits[visit, 1]):
            squared_distance = filled(offsets, 0)
            for k in range(d):
                v = (load(points, (vector * d + k) * LANES) - centres[cluster, k]) * scale
                store(offsets, k * LANES, v)
                squared_distance += v * v
            bell = half_to_the(squared_distance * (0.5 * LOG2_E))
            store(powers, 0, bell)
            # Two running totals take turns, so that each addition need not wait for the last.
            total = bell * item(coefficients, start)
            other = filled(offsets, 0)
            for t in range(1, terms):
                parent = load(powers, item(monomials, 2 * t))
                power = parent * load(offsets, item(monomials, 2 * t + 1))
                store(powers, t * LANES, power)
                other += power * item(coefficients, start + t)
                total, other = other, total
            add_into(out, vector * m * LANES, total + other)
            for c in range(1, m):
                at = c * coefficients.shape[1] + start
                total = filled(out, 0)
                other = filled(out, 0)
                for t in range(terms):
                    other += load(powers, t * LANES) * item(coefficients, at + t)
                    total, other = other, total
                add_into(out, (vector * m + c) * LANES, total + other)
