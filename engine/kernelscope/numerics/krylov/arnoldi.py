"""Eigenpairs of an operator that need not be symmetric."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.checks import check_integer, check_tolerance
from kernelscope.numerics.krylov.cycles import orthogonalise
from kernelscope.numerics.krylov.inexact import error_bound, sharing_cores
from kernelscope.numerics.krylov.lanczos import checked_count, eigen_breakdown
from kernelscope.numerics.krylov.steps import (
    EigenStep,
    Status,
    ran_out,
    require_moderate_entries,
    square_operator,
)

_NEGLIGIBLE = 1e-14  # relative to the largest entry of the Hessenberg matrix


@dataclass(frozen=True, kw_only=True)
class ArnoldiStep(EigenStep):
    """After t products, A @ basis[:, :t] = basis @ hessenberg, with t + 1 columns in `basis`."""

    basis: NDArray[np.float64] = field(repr=False)
    hessenberg: NDArray[np.float64] = field(repr=False)


def arnoldi(
    operator: Any, count: int, *, tolerance: float = 1e-8, max_products: int = 300, seed: int = 0
) -> Iterator[EigenStep]:
    """Find the eigenpairs of largest magnitude, which may be complex, by Arnoldi's method.

    It keeps a vector for each product, and may see a repeated eigenvalue only once.

    Parameters
    ----------
    operator : LinearOperator, array or sparse matrix
        A real matrix A of shape (n, n). It need not be symmetric.
    count : int
        How many eigenpairs to find, from 1 to n.
    tolerance : float, default 1e-8
        The residual |A v - λ v| / |A| that every pair must reach.
    max_products : int, default 300
        The limit on products with A. There are no restarts.
    seed : int, default 0
        Seeds the start vector.

    Yields
    ------
    ArnoldiStep
        One for each product, with `values`, `vectors` (as columns), `residuals`, `basis`,
        `hessenberg`, `products`, `residual`, `gap_bound`, `converged` and `message`. `status`
        is "running" until the last.

    Raises
    ------
    InputError
        At the call, for an unusable operator or setting.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> triangular = np.array([[3.0, 1, 0], [0, -2, 1], [0, 0, 1]])
    >>> ks.finish(ks.arnoldi(triangular, 2)).values.round(6).tolist()
    [3.0, -2.0]
    """
    given = operator
    operator = square_operator(given)
    require_moderate_entries("Arnoldi", given)
    max_products = min(check_integer("max_products", max_products), operator.shape[0])
    steps = _steps(
        operator,
        count=checked_count(count, operator),
        tolerance=check_tolerance(tolerance),
        max_products=max_products,
        random=np.random.default_rng(seed),
    )
    return sharing_cores(operator, steps)


def _leading_eigenpairs(matrix: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Those of largest magnitude, in real arrays unless one of them is complex."""
    values, vectors = np.linalg.eig(matrix)
    order = np.argsort(-np.abs(values), kind="stable")[:count]
    values = values[order]
    vectors = vectors[:, order]
    if values.imag.any():
        return values, vectors
    return values.real, vectors.real


def _steps(
    operator: Any, *, count: int, tolerance: float, max_products: int, random: np.random.Generator
) -> Iterator[EigenStep]:
    n = operator.shape[0]
    basis = np.zeros((max_products + 1, n))
    hessenberg = np.zeros((max_products + 1, max_products))
    error_bounds = []
    basis[0] = random.standard_normal(n)
    basis[0] /= np.linalg.norm(basis[0])
    for t in range(1, max_products + 1):
        image = np.array(operator @ basis[t - 1], np.float64)
        if not np.isfinite(image).all():
            yield eigen_breakdown(t, n)
            return
        error_bounds.append(error_bound(operator, basis[t - 1]))
        hessenberg[:t, t - 1], subdiagonal = orthogonalise(image, basis[:t])
        if t < n and subdiagonal > _NEGLIGIBLE * np.abs(hessenberg).max():
            hessenberg[t, t - 1] = subdiagonal
            basis[t] = image / subdiagonal
        elif t < n:  # an invariant subspace: go on in a random direction
            direction = random.standard_normal(n)
            _, length = orthogonalise(direction, basis[:t])
            basis[t] = direction / length

        values, coordinates = _leading_eigenpairs(hessenberg[:t, :t], count)
        norm = max(np.abs(values[0]), np.finfo(float).tiny)
        residuals = np.abs(hessenberg[t, t - 1] * coordinates[-1]) / norm
        residual = float(residuals.max())
        gap_bound = None
        if error_bounds[0] is not None:
            gap_bound = float((error_bounds @ np.abs(coordinates)).max() / norm)

        status: Status = "running"
        message = ""
        if t >= count and residual <= tolerance:
            status = "converged"
        elif t == max_products:
            status = "not converged"
            message = ran_out("Arnoldi", residual, tolerance, advice="Allow more products.")

        def build(rows: NDArray = basis[:t], coordinates: NDArray = coordinates) -> NDArray:
            return rows.T @ coordinates

        yield ArnoldiStep(
            products=t,
            residual=residual,
            status=status,
            message=message,
            gap_bound=gap_bound,
            values=values,
            residuals=residuals,
            basis=basis[: t + 1].T,
            hessenberg=hessenberg[: t + 1, :t],
            build=build,
        )
        if status != "running":
            return
