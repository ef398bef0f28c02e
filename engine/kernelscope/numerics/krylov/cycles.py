"""The recurrences of CG, MINRES and GMRES, each for one cycle between restarts.

A cycle solves A z = r. `multiply(vector, weight)` gives the product and a bound on its error;
`weight` says how large the coefficient of that error in the residual gap is expected to be.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from kernelscope.numerics.krylov import basis_products as tall
from kernelscope.numerics.krylov.steps import Builder

Multiply = Callable[[NDArray, float], tuple[NDArray, NDArray]]
Precondition = Callable[[NDArray], NDArray]

_NEGLIGIBLE = 1e-14
INDEFINITE = (
    "The operator is not positive definite, which CG needs. Add noise, tighten the sums' "
    "tolerance, or use MINRES."
)


class Breakdown(Exception):
    """The recurrence cannot go on; the message says why."""


class Advance(NamedTuple):
    residual: float
    build: Builder  # the correction z so far
    gaps: NDArray  # Σ |y_k| |e_k|, for each measure of the errors e_k that `multiply` gives
    norm: float | None  # a bound on |H|; times the gap, it bounds the loss of orthogonality


def cg_cycle(multiply: Multiply, precondition: Precondition, r: NDArray) -> Iterator[Advance]:
    z, direction = np.zeros_like(r), precondition(r)
    energy, length, gaps = r @ direction, 0.0, np.zeros(2)
    while True:
        if energy <= 0:
            raise Breakdown("The preconditioner is not positive definite.")
        image, errors = multiply(direction, length)
        if (curvature := direction @ image) <= 0:
            raise Breakdown(INDEFINITE)
        length = energy / curvature
        z, r, gaps = z + length * direction, r - length * image, gaps + length * errors
        yield Advance(float(np.linalg.norm(r)), z.copy, gaps, None)
        preconditioned = precondition(r)
        previous, energy = energy, r @ preconditioned
        direction = preconditioned + (energy / previous) * direction


def minres_cycle(multiply: Multiply, precondition: Precondition, r: NDArray) -> Iterator[Advance]:
    """Lanczos in the preconditioner's inner product, with the tridiagonal's QR by rotations."""

    def norm(vector: NDArray, preconditioned: NDArray) -> float:
        if (square := vector @ preconditioned) < 0:
            raise Breakdown("The preconditioner is not positive definite.")
        return math.sqrt(square)

    v = precondition(r)
    rest = norm(r, v)
    u, v, u_before, beta = r / rest, v / rest, np.zeros_like(r), 0.0
    z, steps = np.zeros_like(r), [np.zeros_like(r)] * 2
    rotations = [(1.0, 0.0)] * 2
    triangle, right, errors, largest, weight = [], [], [], 0.0, 0.0
    while True:
        image, error = multiply(v, weight)
        alpha = v @ image
        fresh = image - alpha * u - beta * u_before
        preconditioned = precondition(fresh)
        following = norm(fresh, preconditioned)
        largest = max(largest, abs(alpha) + beta + following)
        (c2, s2), (c1, s1) = rotations
        above, middle = s2 * beta, c1 * c2 * beta + s1 * alpha
        c, s, diagonal = _rotation(c1 * alpha - s1 * c2 * beta, following, largest)
        rotations = [rotations[1], (c, s)]
        steps = [steps[1], (v - middle * steps[1] - above * steps[0]) / diagonal]
        z = z + (c * rest) * steps[1]
        triangle.append((above, middle, diagonal))
        right.append(c * rest)
        errors.append(error)
        r, rest = s * s * r - (c * rest / diagonal) * fresh, -s * rest
        y = scipy.linalg.solve_banded((0, 2), np.transpose(triangle), right, check_finite=False)
        yield Advance(float(np.linalg.norm(r)), z.copy, np.abs(y) @ errors, largest)
        if following <= _NEGLIGIBLE * largest:
            return
        weight = abs(rest) * float(np.linalg.norm(y) / np.linalg.norm(right) if any(right) else 0.0)
        u, v, u_before, beta = fresh / following, preconditioned / following, u, following


def gmres_cycle(
    multiply: Multiply, precondition: Precondition, r: NDArray, length: int
) -> Iterator[Advance]:
    """Arnoldi, preconditioned on the right, with the Hessenberg matrix's QR by rotations."""
    basis, triangle = np.empty((length + 1, len(r))), np.zeros((length, length))
    right, errors = np.zeros(length + 1), np.zeros((length, 2))
    right[0] = np.linalg.norm(r)
    basis[0] = r / right[0]
    rotations: list[tuple[float, float]] = []
    frobenius, weight = 0.0, 0.0
    for k in range(length):
        image, errors[k] = multiply(precondition(basis[k]), weight)
        along, following = orthogonalise(image, basis[: k + 1])
        frobenius = math.hypot(frobenius, np.linalg.norm(along), following)
        column = along.tolist()
        for i, (c, s) in enumerate(rotations):
            column[i], column[i + 1] = (
                c * column[i] + s * column[i + 1],
                c * column[i + 1] - s * column[i],
            )
        c, s, column[k] = _rotation(column[k], following, frobenius)
        rotations.append((c, s))
        triangle[: k + 1, k] = column
        right[k], right[k + 1] = c * right[k], -s * right[k]
        y = scipy.linalg.solve_triangular(
            triangle[: k + 1, : k + 1], right[: k + 1], check_finite=False
        )

        def build(y: NDArray = y) -> NDArray:
            return precondition(y @ basis[: len(y)])

        yield Advance(abs(right[k + 1]), build, np.abs(y) @ errors[: k + 1], frobenius)
        if following <= _NEGLIGIBLE * frobenius:
            return
        basis[k + 1] = image / following
        # |y_k| <= |r_(k-1)| / σ_min(H), and |y| / |R y| is a running estimate of 1 / σ_min.
        reached = np.linalg.norm(right[: k + 1])
        weight = abs(right[k + 1]) * float(np.linalg.norm(y) / reached) if reached else 0.0


def orthogonalise(vector: NDArray, basis: NDArray) -> tuple[NDArray, float]:
    """Remove the rows of `basis` from `vector` in place; gives their shares and what is left."""
    along, left = np.zeros(len(basis)), float(np.linalg.norm(vector))
    # The last two rows hold nearly all of a symmetric operator's image. With them out first,
    # one full pass is usually enough; another follows whenever a pass cancels much.
    for rows in (slice(-2, None), slice(None), slice(None)):
        shares = tall.project(basis[rows], vector)
        tall.subtract(vector, basis[rows], shares)
        along[rows] += shares
        before, left = left, float(np.linalg.norm(vector))
        if rows.start is None and left > 0.7 * before:
            break
    return along, left


def _rotation(a: float, b: float, scale: float) -> tuple[float, float, float]:
    if (size := math.hypot(a, b)) <= _NEGLIGIBLE * scale:
        raise Breakdown("The operator is singular, and the system has no solution. Add noise.")
    return a / size, b / size, size
