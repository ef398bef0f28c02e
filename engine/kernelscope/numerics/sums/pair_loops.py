"""The vectorised loops that evaluate kernels pair by pair, in float32 or float64.

Lanes run over targets while sources pass four at a time. Nothing is summed across lanes,
so rounding is the same on every processor: four terms in the working precision, the rest
in float64.
"""

from typing import Any

from numba.extending import overload
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.numerics.sums.kernels import Bell, Cusp, Form, Tail
from kernelscope.numerics.sums.lanes import (
    add_into,
    as_real,
    clamped,
    filled,
    half_to_the,
    item,
    lane_count,
    load,
    square_root,
    store,
)

GROUP = 4  # sources at a time; `add_pairs` is unrolled for this number
_SOURCES_IN_CACHE = 2048


def _evaluate(form: Any, squared: Any) -> Any:
    """The kernel at lanes of squared distances; compiled code only."""


def _bell(form: Any, squared: Any) -> Any:
    return half_to_the(squared * form.rate)


def _cusp(form: Any, squared: Any) -> Any:
    s = square_root(clamped(squared * form.rate, 0, 1e6))
    return ((s * form.quadratic + form.linear) * s + 1) * half_to_the(s)


def _tail(form: Any, squared: Any) -> Any:
    inverse = 1 / (squared * form.rate + 1)
    value = inverse * square_root(inverse) if form.halves % 2 else inverse
    for _ in range(form.halves // 2 - 1):
        value *= inverse
    return value


@overload(_evaluate, jit_options={"forceinline": True})
def _pick_form(form: Any, squared: Any) -> Any:
    return {Bell: _bell, Cusp: _cusp, Tail: _tail}[form.instance_class]


@compiled
def add_pairs(
    targets: NDArray,
    sources: NDArray,
    weights: NDArray,
    form: Form,
    blocks: NDArray,
    sums: NDArray,
    out: NDArray,
) -> None:
    """Add kernel times weight to `out`, for each block (vector from, to, source from, to).

    `targets` is (vectors, dimensions, lanes), `sources` (count, dimensions), `weights` (count,
    columns) and `out` (vectors, columns, lanes). Source limits are multiples of GROUP.
    `sums` is zeroed scratch space for one vector of `out`.
    """
    lanes = lane_count(targets)
    d = sources.shape[1]
    m = weights.shape[1]
    for block in range(len(blocks)):
        for start in range(blocks[block, 2], blocks[block, 3], _SOURCES_IN_CACHE):
            stop = min(start + _SOURCES_IN_CACHE, blocks[block, 3])
            for vector in range(blocks[block, 0], blocks[block, 1]):
                for j in range(start, stop, GROUP):
                    squared0 = squared1 = squared2 = squared3 = filled(weights, 0)
                    for k in range(d):
                        x = load(targets, (vector * d + k) * lanes)
                        at = j * d + k
                        u0 = as_real(x - item(sources, at))
                        u1 = as_real(x - item(sources, at + d))
                        u2 = as_real(x - item(sources, at + 2 * d))
                        u3 = as_real(x - item(sources, at + 3 * d))
                        squared0 += u0 * u0
                        squared1 += u1 * u1
                        squared2 += u2 * u2
                        squared3 += u3 * u3
                    k0 = _evaluate(form, squared0)
                    k1 = _evaluate(form, squared1)
                    k2 = _evaluate(form, squared2)
                    k3 = _evaluate(form, squared3)
                    for c in range(m):
                        at = j * m + c
                        terms = k0 * item(weights, at) + k1 * item(weights, at + m)
                        terms += k2 * item(weights, at + 2 * m)
                        terms += k3 * item(weights, at + 3 * m)
                        add_into(sums, c * lanes, terms)
                for at in range(0, m * lanes, lane_count(sums)):
                    add_into(out, vector * m * lanes + at, load(sums, at))
                    store(sums, at, filled(sums, 0))


@compiled
def evaluate_in_place(tile: NDArray, form: Form) -> None:
    """From squared distances to kernel values. The tile holds a whole number of vectors."""
    for at in range(0, tile.size, lane_count(tile)):
        store(tile, at, _evaluate(form, clamped(load(tile, at), 0, 1e300)))
