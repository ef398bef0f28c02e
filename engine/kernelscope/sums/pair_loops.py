"""The vectorised loop of the direct sum, in float32 or float64.

Lanes run over targets while sources pass four at a time. Nothing is summed across lanes,
so rounding is the same on every processor: four terms in the working precision, the rest
in float64.
"""

from numpy.typing import NDArray

from kernelscope.native import compiled
from kernelscope.sums.lanes import add_into, as_real, filled, half_to_the, item, lane_count, load

GROUP = 4


@compiled
def add_pairs(
    targets: NDArray, sources: NDArray, weights: NDArray, rate: float, out: NDArray
) -> None:
    """Add weight * 2^(-rate * squared distance) over all sources to each target's sums.

    `targets` is (vectors, dimensions, lanes), `out` (vectors, columns, lanes), `sources`
    (count, dimensions) and `weights` (count, columns), with count a multiple of GROUP.
    """
    lanes, d, m = lane_count(targets), sources.shape[1], weights.shape[1]
    for vector in range(len(targets)):
        for j in range(0, len(sources), GROUP):
            g0 = g1 = g2 = g3 = filled(weights, 0)
            for k in range(d):
                x, at = load(targets, (vector * d + k) * lanes), j * d + k
                u0 = as_real(x - item(sources, at))
                u1 = as_real(x - item(sources, at + d))
                u2 = as_real(x - item(sources, at + 2 * d))
                u3 = as_real(x - item(sources, at + 3 * d))
                g0, g1, g2, g3 = g0 + u0 * u0, g1 + u1 * u1, g2 + u2 * u2, g3 + u3 * u3
            k0, k1 = half_to_the(g0 * rate), half_to_the(g1 * rate)
            k2, k3 = half_to_the(g2 * rate), half_to_the(g3 * rate)
            for c in range(m):
                at = j * m + c
                terms = k0 * item(weights, at) + k1 * item(weights, at + m)
                terms += k2 * item(weights, at + 2 * m)
                terms += k3 * item(weights, at + 3 * m)
                add_into(out, (vector * m + c) * lanes, terms)
