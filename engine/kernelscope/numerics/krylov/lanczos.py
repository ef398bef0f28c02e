"""Extreme eigenpairs of a symmetric operator, by thick-restart block Lanczos."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.notices import InputError
from kernelscope.core.settings import COUNT, TOLERANCE, Choice, Number
from kernelscope.numerics.krylov import basis_products as tall
from kernelscope.numerics.krylov.inexact import error_bound, sharing_cores
from kernelscope.numerics.krylov.steps import (
    NOT_FINITE,
    EigenStep,
    checked_vectors,
    ran_out,
    square_operator,
)

_ENDS = Choice("", "", {"largest": "", "smallest": ""})


def orthonormalise(block: NDArray, basis: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Split the rows of `block` as `along.T @ basis + coupling.T @ fresh`.

    Returns (fresh, along, coupling). Dependent rows are dropped, so `fresh` may be shorter.
    """
    rest = np.array(block, order="C")
    floor = 1e-13 * np.sqrt(np.einsum("ij,ij->i", rest, rest).max())
    along = tall.project(basis, rest.T)
    tall.subtract(rest.T, basis, along)
    q, r, order = scipy.linalg.qr(rest.T, True, mode="economic", pivoting=True, check_finite=False)
    rank = min(int((np.abs(r.diagonal()) > floor).sum()), block.shape[1] - len(basis))
    q, coupling = q[:, :rank], r[:rank, np.argsort(order)]
    # Twice is enough, when the second pass sees unit vectors. They stay so nearly orthonormal
    # that a Cholesky factor restores them.
    again = tall.project(basis, q)
    tall.subtract(q, basis, again)
    lower = np.linalg.cholesky(q.T @ q)
    return np.linalg.inv(lower) @ q.T, along + again @ coupling, lower.T @ coupling


def checked_count(count: int, operator: Any) -> int:
    return int(Number("", "", 1, operator.shape[0]).checked("The number of eigenpairs", count))


def eigen_breakdown(products: int, n: int) -> EigenStep:
    return EigenStep(
        products=products, residual=np.inf, status="breakdown", message=NOT_FINITE,
        values=np.empty(0), residuals=np.empty(0), _build=lambda: np.empty((n, 0)),
    )  # fmt: skip


def lanczos(
    operator: Any,
    count: int,
    *,
    which: str = "largest",
    mass: ArrayLike | None = None,
    tolerance: float = 1e-8,
    block: int = 2,
    max_products: int = 5000,
    seed: int = 0,
) -> Iterator[EigenStep]:
    """The `count` "largest" or "smallest" eigenpairs, repeated ones included.

    With `mass`, the positive diagonal of M, it solves A x = λ M x, and the vectors are
    orthonormal under M. `block` vectors are multiplied at a time.
    """
    operator = square_operator(operator)
    n, count = operator.shape[0], checked_count(count, operator)
    diagonal = np.ones(n) if mass is None else checked_vectors("mass", mass, n, (1,))
    if not (diagonal > 0).all():
        raise InputError("bad-vector", "Every entry of mass must be positive.")
    sign = 1 if _ENDS.checked("which", which) == "largest" else -1
    search = _Search(operator, count, sign, diagonal**-0.5, np.random.default_rng(seed))
    steps = search.steps(
        min(max(int(COUNT.checked("block", block)), 2), count),
        TOLERANCE.checked("tolerance", tolerance),
        int(COUNT.checked("max_products", max_products)),
    )
    return sharing_cores(operator, steps)


def _most_copies(values: NDArray, tolerance: float) -> int:
    """The size of the largest cluster. More copies of the last value would change nothing."""
    breaks = np.flatnonzero(np.abs(np.diff(values)) > 2 * tolerance * np.abs(values).max())
    return int(np.diff(breaks, prepend=-1).max(initial=0))


class _Search:
    """For the largest eigenpairs of sign · S A S, with S = diag(scale)."""

    def __init__(
        self, operator: Any, count: int, sign: int, scale: NDArray, random: np.random.Generator
    ) -> None:
        self._operator, self._count, self._sign = operator, count, sign
        self._scale, self._random, self._products = scale, random, 0

    def steps(self, block: int, tolerance: float, most: int) -> Iterator[EigenStep]:
        """A block of b vectors can see an eigenvalue at most b times. When it does see one that
        often, more copies may be hiding, and the search is repeated with a wider block."""
        while True:
            for step in self._ritz_steps(block):
                settled = len(step.values) == self._count and step.residual <= tolerance
                if settled and _most_copies(step.values, tolerance) < block:
                    step = replace(step, status="converged")
                elif self._products >= most and step.status == "running":
                    message = ran_out("Lanczos", step.residual, tolerance, "Allow more products.")
                    step = replace(step, status="not converged", message=message)
                yield step
                if step.status != "running":
                    return
                if settled:
                    break
            block = min(2 * block, self._count)

    def _ritz_steps(self, block: int) -> Iterator[EigenStep]:
        n, count, scale = len(self._scale), self._count, self._scale
        capacity = min(n, max(3 * count + 4 * block, 40))
        basis, projected = np.empty((capacity, n)), np.zeros((capacity, capacity))
        squared_errors = 0.0  # of all products so far; NaN if there is no guarantee
        size, norm, fresh = 0, np.finfo(float).tiny, np.empty((0, n))
        while True:
            start, size = size, min(size + block, n)
            known = start + len(fresh)
            basis[start:known] = fresh
            if known < size:  # at the start, and after an invariant subspace
                noise = self._random.standard_normal((size - known, n))
                basis[known:size] = orthonormalise(noise, basis[:known])[0]
            vectors = basis[start:size] * scale
            image = np.asarray(self._operator @ vectors.T).T * (self._sign * scale)
            self._products += size - start
            if not np.isfinite(image).all():
                yield eigen_breakdown(self._products, n)
                return
            bounds = np.array([error_bound(self._operator, vector) for vector in vectors], float)
            squared_errors += bounds @ bounds
            fresh, along, coupling = orthonormalise(image, basis[:size])
            projected[:size, start:size] = along
            values, rotation = np.linalg.eigh(projected[:size, :size], UPLO="U")
            values, rotation = values[::-1], rotation[:, ::-1]
            norm = max(norm, np.abs(values).max())
            residuals = np.linalg.norm(coupling @ rotation[start:size, :count], axis=0) / norm
            # Σ |s_k| |e_k| is at most this root; twice more for taking the projection as symmetric.
            gap = float(3 * np.sqrt(squared_errors) * scale.max()) / float(norm)

            def build(rows: NDArray = basis[:size], mix: NDArray = rotation[:, :count]) -> NDArray:
                return _with_fixed_signs(rows.T @ mix * scale[:, None])

            yield EigenStep(
                products=self._products,
                residual=float(residuals.max()),
                gap_bound=None if np.isnan(gap) else gap,
                values=self._sign * values[:count],
                residuals=residuals,
                _build=build,
            )
            if min(size + block, n) > capacity:
                keep = (count + capacity - block) // 2
                kept = rotation[:, :keep].T @ basis[:size]
                basis = np.empty_like(basis)  # earlier steps still refer to the old one
                basis[:keep], size = kept, keep
                projected[:keep, :keep] = np.diag(values[:keep])


def _with_fixed_signs(vectors: NDArray) -> NDArray:
    peaks = vectors[np.abs(vectors).argmax(0), np.arange(vectors.shape[1])]
    return vectors * np.where(peaks < 0, -1.0, 1.0)
