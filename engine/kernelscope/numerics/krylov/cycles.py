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

from kernelscope.numerics.krylov import basis_products
from kernelscope.numerics.krylov.steps import Builder

Multiply = Callable[[NDArray, float], tuple[NDArray, NDArray]]
Precondition = Callable[[NDArray], NDArray]

_NEGLIGIBLE = 1e-14  # relative to the norm of the projected matrix
_LITTLE_CANCELLED = 0.7  # a Gram-Schmidt pass that leaves this share of the norm is the last
_INDEFINITE_PRECONDITIONER = "The preconditioner is not positive definite."
INDEFINITE = (
    "The operator is not positive definite, which CG needs. Add noise, tighten the sums' "
    "tolerance, or use MINRES."
)


class Breakdown(Exception):
    """The recurrence cannot go on; the message says why."""


class Advance(NamedTuple):
    """The state of a cycle after one iteration."""

    residual: float
    build: Builder  # the correction z so far
    gaps: NDArray  # Σ |y_k| |e_k|, for each measure of the errors e_k that `multiply` gives
    norm: float | None  # a bound on |H|; times the gap, it bounds the loss of orthogonality


def no_preconditioner(vectors: NDArray) -> NDArray:
    return vectors


def cg_cycle(multiply: Multiply, precondition: Precondition, r: NDArray) -> Iterator[Advance]:
    z = np.zeros_like(r)
    direction = precondition(r)
    rho = r @ direction
    step_length = 0.0
    gaps = np.zeros(2)
    while True:
        if rho <= 0:
            raise Breakdown(_INDEFINITE_PRECONDITIONER)
        image, errors = multiply(direction, step_length)
        curvature = direction @ image
        if curvature <= 0:
            raise Breakdown(INDEFINITE)
        step_length = rho / curvature
        z = z + step_length * direction
        r = r - step_length * image
        gaps = gaps + step_length * errors
        yield Advance(residual=float(np.linalg.norm(r)), build=z.copy, gaps=gaps, norm=None)

        preconditioned = precondition(r)
        previous_rho = rho
        rho = r @ preconditioned
        direction = preconditioned + (rho / previous_rho) * direction


def _preconditioned_norm(vector: NDArray, preconditioned: NDArray) -> float:
    square = vector @ preconditioned
    if square < 0:
        raise Breakdown(_INDEFINITE_PRECONDITIONER)
    return math.sqrt(square)


def minres_cycle(multiply: Multiply, precondition: Precondition, r: NDArray) -> Iterator[Advance]:
    """Lanczos in the preconditioner's inner product, with the tridiagonal's QR by rotations."""
    # u is the Lanczos vector and v its preconditioned twin. |phi| is the residual's norm in the
    # preconditioner's inner product.
    v = precondition(r)
    phi = _preconditioned_norm(r, v)
    u = r / phi
    v = v / phi
    previous_u = np.zeros_like(r)
    beta = 0.0

    z = np.zeros_like(r)
    directions = [np.zeros_like(r)] * 2  # the last two, older first
    rotations = [(1.0, 0.0)] * 2  # likewise, as (cosine, sine)
    triangle = []  # the three bands of R, a column at a time
    right_side = []
    errors = []
    matrix_norm = 0.0
    weight = 0.0
    while True:
        image, error = multiply(v, weight)
        errors.append(error)
        alpha = v @ image
        next_u = image - alpha * u - beta * previous_u
        next_v = precondition(next_u)
        next_beta = _preconditioned_norm(next_u, next_v)
        matrix_norm = max(matrix_norm, abs(alpha) + beta + next_beta)

        # Rotate the tridiagonal's new column into R.
        (c2, s2), (c1, s1) = rotations
        above = s2 * beta
        middle = c1 * c2 * beta + s1 * alpha
        c, s, diagonal = _givens_rotation(c1 * alpha - s1 * c2 * beta, next_beta, matrix_norm)
        rotations = [rotations[1], (c, s)]
        triangle.append((above, middle, diagonal))
        right_side.append(c * phi)

        direction = (v - middle * directions[1] - above * directions[0]) / diagonal
        directions = [directions[1], direction]
        z = z + (c * phi) * direction
        r = s * s * r - (c * phi / diagonal) * next_u
        phi = -s * phi
        y = scipy.linalg.solve_banded(
            (0, 2), np.transpose(triangle), right_side, check_finite=False
        )
        gaps = np.abs(y) @ errors
        yield Advance(residual=float(np.linalg.norm(r)), build=z.copy, gaps=gaps, norm=matrix_norm)
        if next_beta <= _NEGLIGIBLE * matrix_norm:
            return

        weight = 0.0
        if any(right_side):
            weight = abs(phi) * float(np.linalg.norm(y) / np.linalg.norm(right_side))
        previous_u = u
        u = next_u / next_beta
        v = next_v / next_beta
        beta = next_beta


def gmres_cycle(
    multiply: Multiply, precondition: Precondition, r: NDArray, length: int
) -> Iterator[Advance]:
    """Arnoldi, preconditioned on the right, with the Hessenberg matrix's QR by rotations."""
    basis = np.empty((length + 1, len(r)))
    triangle = np.zeros((length, length))
    right_side = np.zeros(length + 1)
    errors = np.zeros((length, 2))
    right_side[0] = np.linalg.norm(r)
    basis[0] = r / right_side[0]
    rotations: list[tuple[float, float]] = []
    frobenius = 0.0
    weight = 0.0
    for k in range(length):
        image, errors[k] = multiply(precondition(basis[k]), weight)
        coefficients, subdiagonal = orthogonalise(image, basis[: k + 1])
        frobenius = math.hypot(frobenius, np.linalg.norm(coefficients), subdiagonal)

        # Rotate the Hessenberg matrix's new column into R.
        column = coefficients.tolist()
        for i, (c, s) in enumerate(rotations):
            upper = column[i]
            lower = column[i + 1]
            column[i] = c * upper + s * lower
            column[i + 1] = c * lower - s * upper
        c, s, column[k] = _givens_rotation(column[k], subdiagonal, frobenius)
        rotations.append((c, s))
        triangle[: k + 1, k] = column
        right_side[k + 1] = -s * right_side[k]
        right_side[k] = c * right_side[k]

        y = scipy.linalg.solve_triangular(
            triangle[: k + 1, : k + 1], right_side[: k + 1], check_finite=False
        )

        def build(y: NDArray = y) -> NDArray:
            return precondition(y @ basis[: len(y)])

        residual = abs(right_side[k + 1])
        gaps = np.abs(y) @ errors[: k + 1]
        yield Advance(residual=residual, build=build, gaps=gaps, norm=frobenius)
        if subdiagonal <= _NEGLIGIBLE * frobenius:
            return

        basis[k + 1] = image / subdiagonal
        # |y_k| <= |r_(k-1)| / σ_min(H), and |y| / |R y| is a running estimate of 1 / σ_min.
        reached = np.linalg.norm(right_side[: k + 1])
        weight = residual * float(np.linalg.norm(y) / reached) if reached else 0.0


def orthogonalise(vector: NDArray, basis: NDArray) -> tuple[NDArray, float]:
    """Make `vector` orthogonal to the rows of `basis`, in place.

    Returns its coefficients along those rows, and the norm of what is left.
    """
    coefficients = np.zeros(len(basis))

    def remove(rows: slice) -> float:
        found = basis_products.project(basis[rows], vector)
        basis_products.subtract(vector, basis[rows], found)
        coefficients[rows] += found
        return float(np.linalg.norm(vector))

    # The last two rows hold nearly all of a symmetric operator's image. With them out first,
    # one full pass is usually enough; another follows whenever a pass cancels much.
    norm_before = remove(slice(-2, None))
    norm = remove(slice(None))
    if norm > _LITTLE_CANCELLED * norm_before:
        return coefficients, norm
    norm = remove(slice(None))
    return coefficients, norm


def _givens_rotation(a: float, b: float, scale: float) -> tuple[float, float, float]:
    """The cosine and sine that turn (a, b) into (length, 0), and that length."""
    length = math.hypot(a, b)
    if length <= _NEGLIGIBLE * scale:
        raise Breakdown("The operator is singular, and the system has no solution. Add noise.")
    return a / length, b / length, length
