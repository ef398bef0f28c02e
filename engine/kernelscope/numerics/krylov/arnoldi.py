"""Eigenpairs of an operator that need not be symmetric."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.settings import COUNT, TOLERANCE
from kernelscope.numerics.krylov.cycles import orthogonalise
from kernelscope.numerics.krylov.inexact import error_bound, sharing_cores
from kernelscope.numerics.krylov.lanczos import checked_count, eigen_breakdown
from kernelscope.numerics.krylov.steps import EigenStep, Status, ran_out, square_operator


@dataclass(frozen=True, kw_only=True)
class ArnoldiStep(EigenStep):
    """After t products, A @ basis[:, :t] = basis @ hessenberg, with t + 1 columns in `basis`."""

    basis: NDArray[np.float64] = field(repr=False)
    hessenberg: NDArray[np.float64] = field(repr=False)


def arnoldi(
    operator: Any, count: int, *, tolerance: float = 1e-8, max_products: int = 300, seed: int = 0
) -> Iterator[EigenStep]:
    """The `count` eigenpairs of largest magnitude, which may be complex.

    It keeps a vector for each product, and may see a repeated eigenvalue only once.
    """
    operator = square_operator(operator)
    most = min(int(COUNT.checked("max_products", max_products)), operator.shape[0])
    count, tolerance = checked_count(count, operator), TOLERANCE.checked("tolerance", tolerance)
    return sharing_cores(
        operator, _steps(operator, count, tolerance, most, np.random.default_rng(seed))
    )


def _steps(
    operator: Any, count: int, tolerance: float, most: int, random: np.random.Generator
) -> Iterator[EigenStep]:
    n = operator.shape[0]
    basis, hessenberg, errors = np.zeros((most + 1, n)), np.zeros((most + 1, most)), []
    basis[0] = random.standard_normal(n)
    basis[0] /= np.linalg.norm(basis[0])
    for t in range(1, most + 1):
        image = np.array(operator @ basis[t - 1], np.float64)
        if not np.isfinite(image).all():
            yield eigen_breakdown(t, n)
            return
        errors.append(error_bound(operator, basis[t - 1]))
        hessenberg[:t, t - 1], left = orthogonalise(image, basis[:t])
        values, mixes = np.linalg.eig(hessenberg[:t, :t])
        order = np.argsort(-np.abs(values), kind="stable")[:count]
        values, mixes = values[order], mixes[:, order]
        if not values.imag.any():
            values, mixes = values.real, mixes.real
        if t < n and left > 1e-14 * np.abs(hessenberg).max():
            hessenberg[t, t - 1], basis[t] = left, image / left
        elif t < n:  # an invariant subspace: go on in a fresh direction
            fresh = random.standard_normal(n)
            left = orthogonalise(fresh, basis[:t])[1]
            basis[t] = fresh / left
        norm = max(np.abs(values[0]), np.finfo(float).tiny)
        residuals = np.abs(hessenberg[t, t - 1] * mixes[-1]) / norm
        status: Status = "not converged" if t == most else "running"
        status = "converged" if t >= count and residuals.max() <= tolerance else status
        failure = ran_out("Arnoldi", residuals.max(), tolerance, "Allow more products.")

        def build(rows: NDArray = basis[:t], mix: NDArray = mixes) -> NDArray:
            return rows.T @ mix

        yield ArnoldiStep(
            products=t,
            residual=float(residuals.max()),
            status=status,
            message=failure if status == "not converged" else "",
            gap_bound=None if errors[0] is None else float((errors @ np.abs(mixes)).max() / norm),
            values=values,
            residuals=residuals,
            basis=basis[: t + 1].T,
            hessenberg=hessenberg[: t + 1, :t],
            _build=build,
        )
        if status != "running":
            return
