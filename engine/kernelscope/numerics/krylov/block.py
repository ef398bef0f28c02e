"""Many right sides at once: block CG, and Lanczos quadrature."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core import progress
from kernelscope.numerics.krylov.cycles import (
    INDEFINITE,
    Advance,
    Breakdown,
    Multiply,
    Precondition,
    no_preconditioner,
)
from kernelscope.numerics.krylov.inexact import Inexact

_DEPENDENT = 1e-12  # share of the Gram matrix's largest eigenvalue below which a direction goes


class _Stacked(LinearOperator):
    """An operator on blocks, seen as one on their flattened entries."""

    def __init__(self, operator: Any, columns: int) -> None:
        size = operator.shape[0] * columns
        super().__init__(np.float64, (size, size))
        self._operator = operator
        self._columns = columns

    def _matvec(self, vector: NDArray) -> NDArray:
        return np.ravel(self._operator @ vector.reshape(-1, self._columns))


class _InexactStacked(_Stacked):
    def __init__(self, operator: Any, columns: int) -> None:
        super().__init__(operator, columns)
        self.tolerance = operator.tolerance
        self.guaranteed = operator.guaranteed
        self.smallest_eigenvalue = getattr(operator, "smallest_eigenvalue", 0)

    def at_tolerance(self, tolerance: float, certain: bool = False) -> "_InexactStacked":
        operator = self._operator.at_tolerance(tolerance, certain=certain)
        return _InexactStacked(operator, self._columns)

    def error_per_tolerance(self, vector: NDArray) -> float:
        columns = vector.reshape(-1, self._columns).T
        return float(np.linalg.norm([self._operator.error_per_tolerance(c) for c in columns]))

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray:
        block = vector.reshape(-1, self._columns)
        row, column = np.divmod(rows, self._columns)
        exact = np.empty(len(rows))
        for index in np.unique(column):
            chosen = column == index
            exact[chosen] = self._operator.exact_rows(row[chosen], block[:, index])
        return exact


def stacked(operator: Any, columns: int) -> LinearOperator:
    if isinstance(operator, Inexact):
        return _InexactStacked(operator, columns)
    return _Stacked(operator, columns)


def block_cg_cycle(
    multiply: Multiply, precondition: Precondition, r: NDArray, columns: int
) -> Iterator[Advance]:
    """Block CG. All columns search one space, so they need fewer products than each alone."""
    r = r.reshape(-1, columns)
    z = np.zeros_like(r)
    gaps = np.zeros(2)
    weight = 0.0
    directions = precondition(r.ravel()).reshape(r.shape)
    while True:
        # Orthonormalise the directions. The mask turns dependent ones into zero columns.
        squared_norms, axes = np.linalg.eigh(directions.T @ directions)
        kept = squared_norms > _DEPENDENT * squared_norms[-1]
        if not kept.any():
            return
        directions = directions @ (axes * kept / np.sqrt(np.where(kept, squared_norms, 1)))

        image, errors = multiply(directions.ravel(), weight)
        image = image.reshape(r.shape)
        curvature = directions.T @ image + np.diag(~kept)  # invertible despite zero columns
        if np.linalg.eigvalsh(curvature + curvature.T)[0] <= 0:
            raise Breakdown(INDEFINITE)
        step_lengths = np.linalg.solve(curvature, directions.T @ r)
        weight = float(np.linalg.norm(step_lengths, 2))
        z = z + directions @ step_lengths
        r = r - image @ step_lengths
        gaps = gaps + weight * errors
        yield Advance(residual=float(np.linalg.norm(r)), build=z.flatten, gaps=gaps, norm=None)

        preconditioned = precondition(r.ravel()).reshape(r.shape)
        overlaps = np.linalg.solve(curvature, image.T @ preconditioned)
        directions = preconditioned - directions @ overlaps


def _column_dots(x: NDArray, y: NDArray) -> NDArray:
    return np.einsum("ij,ij->j", x, y)


def inverse_quadratics(
    multiply: Callable[[NDArray], NDArray],
    b: NDArray,
    *,
    tolerance: float,
    precondition: Precondition = no_preconditioner,
    max_iterations: int = 1000,
) -> tuple[NDArray, float]:
    """bᵀA⁻¹b for each column of `b`, by a Lanczos run of its own, and the largest residual left.

    `tolerance` is the absolute residual to reach. The values rise to the truth, and fall short
    by at most residual² / λ_min(A).
    """
    columns = b.shape[1]
    total = np.zeros(columns)
    weight = np.ones(columns)
    pivot = np.ones(columns)
    previous_u = np.zeros_like(b)
    next_u = b
    residual = np.inf
    for step in range(max_iterations):
        # With T = LDLᵀ, e₁ᵀT⁻¹e₁ gains one term a step, and the residual is `next_u` rescaled.
        residual = float(np.sqrt(_column_dots(next_u, next_u) * weight / pivot**2).max())
        progress.report(step, {"largest residual": residual})
        if residual <= tolerance:
            break
        v = precondition(next_u)
        beta = np.sqrt(np.maximum(_column_dots(next_u, v), 0))
        scale = np.divide(1, beta, out=np.zeros_like(beta), where=beta > 1e-150)
        u = next_u * scale
        v = v * scale
        image = multiply(v)
        alpha = _column_dots(v, image)
        weight = weight * (beta / pivot) ** 2
        pivot = alpha - beta**2 / pivot if step else alpha.copy()
        pivot[pivot <= 0] = np.inf  # this column's space is exhausted
        total += weight / pivot
        next_u = image - alpha * u - beta * previous_u
        previous_u = u
    return total, residual
