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
)
from kernelscope.numerics.krylov.inexact import Inexact


class _Stacked(LinearOperator):
    """An operator on blocks, seen as one on their flattened entries."""

    def __init__(self, operator: Any, columns: int) -> None:
        super().__init__(np.float64, (operator.shape[0] * columns,) * 2)
        self._operator, self._columns = operator, columns

    def _matvec(self, vector: NDArray) -> NDArray:
        return np.ravel(self._operator @ vector.reshape(-1, self._columns))


class _InexactStacked(_Stacked):
    def __init__(self, operator: Any, columns: int) -> None:
        super().__init__(operator, columns)
        self.tolerance, self.guaranteed = operator.tolerance, operator.guaranteed
        self.smallest_eigenvalue = getattr(operator, "smallest_eigenvalue", 0)

    def at_tolerance(self, tolerance: float, certain: bool = False) -> "_InexactStacked":
        return _InexactStacked(self._operator.at_tolerance(tolerance, certain), self._columns)

    def error_per_tolerance(self, vector: NDArray) -> float:
        columns = vector.reshape(-1, self._columns).T
        return float(np.linalg.norm([self._operator.error_per_tolerance(c) for c in columns]))

    def exact_rows(self, rows: NDArray, vector: NDArray) -> NDArray:
        block, (row, column) = vector.reshape(-1, self._columns), np.divmod(rows, self._columns)
        exact = np.empty(len(rows))
        for index in np.unique(column):
            chosen = column == index
            exact[chosen] = self._operator.exact_rows(row[chosen], block[:, index])
        return exact


def stacked(operator: Any, columns: int) -> LinearOperator:
    return (_InexactStacked if isinstance(operator, Inexact) else _Stacked)(operator, columns)


def block_cg_cycle(
    multiply: Multiply, precondition: Precondition, r: NDArray, columns: int
) -> Iterator[Advance]:
    """All columns search one space, so they need fewer products than each would alone."""
    r = r.reshape(-1, columns)
    z, gaps, weight = np.zeros_like(r), np.zeros(2), 0.0
    directions = precondition(r.ravel()).reshape(r.shape)
    while True:
        sizes, axes = np.linalg.eigh(directions.T @ directions)
        kept = sizes > 1e-12 * sizes[-1]  # dependent directions are dropped, as zero columns
        if not kept.any():
            return
        directions = directions @ (axes * kept / np.sqrt(np.where(kept, sizes, 1)))
        image, errors = multiply(directions.ravel(), weight)
        image = image.reshape(r.shape)
        curvature = directions.T @ image + np.diag(~kept)
        if np.linalg.eigvalsh(curvature + curvature.T)[0] <= 0:
            raise Breakdown(INDEFINITE)
        lengths = np.linalg.solve(curvature, directions.T @ r)
        weight = float(np.linalg.norm(lengths, 2))
        z, r, gaps = z + directions @ lengths, r - image @ lengths, gaps + weight * errors
        yield Advance(float(np.linalg.norm(r)), z.flatten, gaps, None)
        fresh = precondition(r.ravel()).reshape(r.shape)
        directions = fresh - directions @ np.linalg.solve(curvature, image.T @ fresh)


def inverse_quadratics(
    multiply: Callable[[NDArray], NDArray],
    b: NDArray,
    residual: float,
    precondition: Callable[[NDArray], NDArray] = np.asarray,
    most: int = 1000,
) -> tuple[NDArray, float]:
    """bᵀA⁻¹b for each column of `b`, by a Lanczos run of its own, and the largest residual left.

    The values rise to the truth, and fall short by at most residual² / λ_min(A).
    """

    def dots(x: NDArray, y: NDArray) -> NDArray:
        return np.einsum("ij,ij->j", x, y)

    total, before = np.zeros(b.shape[1]), np.zeros_like(b)
    fresh, weight, pivot, left = b, np.ones(b.shape[1]), np.ones(b.shape[1]), np.inf
    for step in range(most):
        # With T = LDLᵀ, e₁ᵀT⁻¹e₁ gains one term a step, and the residual is `fresh` rescaled.
        left = float(np.sqrt(dots(fresh, fresh) * weight / pivot**2).max())
        progress.report(step, {"largest residual": left})
        if left <= residual:
            break
        v = precondition(fresh)
        beta = np.sqrt(np.maximum(dots(fresh, v), 0))
        scale = np.divide(1, beta, out=np.zeros_like(beta), where=beta > 1e-150)
        u, v = fresh * scale, v * scale
        image = multiply(v)
        alpha = dots(v, image)
        weight = weight * (beta / pivot) ** 2
        pivot = alpha - (beta**2 / pivot if step else 0)
        pivot[pivot <= 0] = np.inf  # this column's space is exhausted
        total += weight / pivot
        fresh, before = image - alpha * u - beta * before, u
    return total, left
