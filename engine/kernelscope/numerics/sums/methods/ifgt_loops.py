"""The loops of the improved fast Gauss transform, with lanes running over points."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.numerics.sums.kernels import LOG2_E
from kernelscope.numerics.sums.lanes import (
    VECTOR_BYTES,
    add_into,
    filled,
    half_to_the,
    item,
    load,
    store,
)

LANES = VECTOR_BYTES // 8


@compiled
def fit_radii(points: NDArray, starts: NDArray, centres: NDArray, radii: NDArray) -> None:
    for node in range(len(radii)):
        most = 0.0
        for i in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            gap = 0.0
            for k in range(points.shape[1]):
                gap += (points[i, k] - centres[node, k]) ** 2
            most = max(most, gap)
        radii[node] = np.sqrt(most)


@compiled
def _aligned(count: int) -> NDArray:
    """Scratch space whose vectors do not straddle cache lines."""
    room = np.empty((count + 1) * LANES)
    skip = np.int64((VECTOR_BYTES - room.ctypes.data % VECTOR_BYTES) // 8)
    return room[skip : skip + count * LANES]


@compiled
def add_moments(
    points: NDArray, weights: NDArray, centre: NDArray, scale: float, recipe: NDArray, sums: NDArray
) -> None:
    """sums[column, α, lane] += weight · exp(-|u|^2 / 2) · u^α."""
    d, m, terms = len(centre), len(sums), sums.shape[1]
    offsets, powers = _aligned(d), _aligned(terms)
    for vector in range(len(points)):
        gap = filled(offsets, 0)
        for k in range(d):
            u = (load(points, (vector * d + k) * LANES) - centre[k]) * scale
            store(offsets, k * LANES, u)
            gap += u * u
        bell = half_to_the(gap * (0.5 * LOG2_E))
        for c in range(m):
            first = bell * load(weights, (vector * m + c) * LANES)
            store(powers, 0, first)
            add_into(sums, c * terms * LANES, first)
            for t in range(1, terms):
                power = load(powers, item(recipe, 2 * t)) * load(offsets, item(recipe, 2 * t + 1))
                store(powers, t * LANES, power)
                add_into(sums, (c * terms + t) * LANES, power)


@compiled
def add_series(
    points: NDArray,
    visits: NDArray,
    centres: NDArray,
    scale: float,
    recipe: NDArray,
    starts: NDArray,
    coefficients: NDArray,
    out: NDArray,
) -> None:
    """For each visit (vector from, to, cluster), add the cluster's series to those targets."""
    d, m = centres.shape[1], len(coefficients)
    offsets, powers = _aligned(d), _aligned(len(recipe))
    for visit in range(len(visits)):
        cluster = visits[visit, 2]
        start, terms = starts[cluster], starts[cluster + 1] - starts[cluster]
        for vector in range(visits[visit, 0], visits[visit, 1]):
            gap = filled(offsets, 0)
            for k in range(d):
                v = (load(points, (vector * d + k) * LANES) - centres[cluster, k]) * scale
                store(offsets, k * LANES, v)
                gap += v * v
            bell = half_to_the(gap * (0.5 * LOG2_E))
            store(powers, 0, bell)
            # Two running totals, so that each addition need not wait for the last.
            total, other = bell * item(coefficients, start), filled(offsets, 0)
            for t in range(1, terms):
                power = load(powers, item(recipe, 2 * t)) * load(offsets, item(recipe, 2 * t + 1))
                store(powers, t * LANES, power)
                total, other = other + power * item(coefficients, start + t), total
            add_into(out, vector * m * LANES, total + other)
            for c in range(1, m):
                at, total, other = c * coefficients.shape[1] + start, filled(out, 0), filled(out, 0)
                for t in range(terms):
                    total, other = (
                        other + load(powers, t * LANES) * item(coefficients, at + t),
                        total,
                    )
                add_into(out, (vector * m + c) * LANES, total + other)
