"""Extreme eigenpairs of a symmetric operator, by thick-restart block Lanczos."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.checks import check_choice, check_integer, check_tolerance
from kernelscope.core.notices import InputError
from kernelscope.numerics.krylov import basis_products
from kernelscope.numerics.krylov.inexact import error_bound, sharing_cores
from kernelscope.numerics.krylov.steps import (
    NOT_FINITE,
    EigenStep,
    checked_vectors,
    ran_out,
    square_operator,
)

_DEPENDENT = 1e-13  # a row with less than this share of the longest left over is dropped
_SMALLEST_CAPACITY = 40  # basis vectors held before a restart


def orthonormalise(block: NDArray, basis: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Split the rows of `block` as `coefficients.T @ basis + coupling.T @ new_rows`.

    Returns (new_rows, coefficients, coupling). The new rows are orthonormal, and orthogonal to
    `basis`. Dependent rows are dropped, so they may be fewer than those of `block`.
    """
    remainder = np.array(block, order="C")
    floor = _DEPENDENT * np.sqrt(np.einsum("ij,ij->i", remainder, remainder).max())
    coefficients = basis_products.project(basis, remainder.T)
    basis_products.subtract(remainder.T, basis, coefficients)
    q, r, order = scipy.linalg.qr(
        remainder.T, overwrite_a=True, mode="economic", pivoting=True, check_finite=False
    )
    independent = int((np.abs(r.diagonal()) > floor).sum())
    rank = min(independent, block.shape[1] - len(basis))
    q = q[:, :rank]
    coupling = r[:rank, np.argsort(order)]

    # Twice is enough, when the second pass sees unit vectors. They stay so nearly orthonormal
    # that a Cholesky factor restores them.
    second_pass = basis_products.project(basis, q)
    basis_products.subtract(q, basis, second_pass)
    lower = np.linalg.cholesky(q.T @ q)
    new_rows = np.linalg.inv(lower) @ q.T
    return new_rows, coefficients + second_pass @ coupling, lower.T @ coupling


def checked_count(count: int, operator: Any) -> int:
    return check_integer("The number of eigenpairs", count, high=operator.shape[0])


def eigen_breakdown(products: int, n: int) -> EigenStep:
    """The last step of a search whose operator gave NaN or infinity."""
    return EigenStep(
        products=products,
        residual=np.inf,
        status="breakdown",
        message=NOT_FINITE,
        values=np.empty(0),
        residuals=np.empty(0),
        build=lambda: np.empty((n, 0)),
    )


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
    """Find extreme eigenpairs of a symmetric operator, by thick-restart block Lanczos.

    Every copy of a repeated eigenvalue is found.

    Parameters
    ----------
    operator : LinearOperator, array or sparse matrix
        A symmetric matrix A of shape (n, n).
    count : int
        How many eigenpairs to find, from 1 to n.
    which : {"largest", "smallest"}, default "largest"
        The end of the spectrum, by value and not by magnitude.
    mass : array_like of shape (n,), optional
        The positive diagonal of M. With it, the problem is A x = λ M x, and the vectors are
        orthonormal under M.
    tolerance : float, default 1e-8
        The residual |A v - λ v| / |A| that every pair must reach.
    block : int, default 2
        How many vectors are multiplied at a time: at least 2, but no more than `count`. It
        grows where an eigenvalue may have more copies than that.
    max_products : int, default 5000
        It gives up once this many vectors have been multiplied.
    seed : int, default 0
        Seeds the start vectors.

    Yields
    ------
    EigenStep
        One for each block, with `values` (the most extreme first), `vectors` (as columns),
        `residuals`, `products`, `residual`, `gap_bound`, `converged` and `message`. `status`
        is "running" until the last.

    Raises
    ------
    InputError
        At the call, for an unusable operator, mass or setting.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> matrix = np.diag(np.arange(1.0, 51.0))
    >>> step = ks.finish(ks.lanczos(matrix, 3, which="smallest"))
    >>> step.values.round(6).tolist(), step.vectors.shape
    ([1.0, 2.0, 3.0], (50, 3))
    """
    operator = square_operator(operator)
    n = operator.shape[0]
    count = checked_count(count, operator)
    diagonal = np.ones(n) if mass is None else checked_vectors("mass", mass, n, dimensions=(1,))
    if not (diagonal > 0).all():
        raise InputError("bad-vector", "Every entry of mass must be positive.")
    check_choice("which", which, ("largest", "smallest"))
    search = _Search(
        operator,
        count,
        sign=1 if which == "largest" else -1,
        scale=diagonal**-0.5,
        random=np.random.default_rng(seed),
    )
    block = max(check_integer("block", block), 2)
    steps = search.steps(
        block=min(block, count),
        tolerance=check_tolerance(tolerance),
        max_products=check_integer("max_products", max_products),
    )
    return sharing_cores(operator, steps)


def _largest_multiplicity(values: NDArray, tolerance: float) -> int:
    """The size of the largest cluster of equal values.

    The last cluster is not counted: more copies of the last value would change nothing.
    """
    breaks = np.flatnonzero(np.abs(np.diff(values)) > 2 * tolerance * np.abs(values).max())
    return int(np.diff(breaks, prepend=-1).max(initial=0))


class _Search:
    """The search for the largest eigenpairs of sign · S A S, with S = diag(scale)."""

    def __init__(
        self, operator: Any, count: int, *, sign: int, scale: NDArray, random: np.random.Generator
    ) -> None:
        self._operator = operator
        self._count = count
        self._sign = sign
        self._scale = scale
        self._random = random
        self._products = 0

    def steps(self, *, block: int, tolerance: float, max_products: int) -> Iterator[EigenStep]:
        """Search until the pairs have converged and no copy of an eigenvalue can be missing.

        A block of b vectors can see an eigenvalue at most b times. When it does see one that
        often, there may be more copies, and the search is repeated with a wider block.
        """
        while True:
            for step in self._ritz_steps(block):
                settled = len(step.values) == self._count and step.residual <= tolerance
                if settled and _largest_multiplicity(step.values, tolerance) < block:
                    step = replace(step, status="converged")
                elif self._products >= max_products and step.status == "running":
                    advice = "Allow more products."
                    message = ran_out("Lanczos", step.residual, tolerance, advice=advice)
                    step = replace(step, status="not converged", message=message)
                yield step
                if step.status != "running":
                    return
                if settled:
                    break
            block = min(2 * block, self._count)

    def _ritz_steps(self, block: int) -> Iterator[EigenStep]:
        """The Ritz pairs after each block of products, without end."""
        count = self._count
        scale = self._scale
        n = len(scale)
        capacity = min(n, max(3 * count + 4 * block, _SMALLEST_CAPACITY))
        basis = np.empty((capacity, n))
        projected = np.zeros((capacity, capacity))
        size = 0  # of the basis in use
        new_rows = np.empty((0, n))
        norm = np.finfo(float).tiny
        squared_errors = 0.0  # of all products so far; NaN if there is no guarantee
        while True:
            start = size
            size = min(size + block, n)
            self._extend(basis[:size], start, new_rows)
            vectors = basis[start:size] * scale
            image = np.asarray(self._operator @ vectors.T).T * (self._sign * scale)
            self._products += size - start
            if not np.isfinite(image).all():
                yield eigen_breakdown(self._products, n)
                return
            bounds = np.array([error_bound(self._operator, vector) for vector in vectors], float)
            squared_errors += bounds @ bounds

            new_rows, coefficients, coupling = orthonormalise(image, basis[:size])
            projected[:size, start:size] = coefficients
            values, rotation = np.linalg.eigh(projected[:size, :size], UPLO="U")
            values = values[::-1]
            rotation = rotation[:, ::-1]
            norm = max(norm, np.abs(values).max())
            residuals = np.linalg.norm(coupling @ rotation[start:size, :count], axis=0) / norm
            # Σ |s_k| |e_k| is at most this root; twice more for taking the projection as symmetric.
            gap = float(3 * np.sqrt(squared_errors) * scale.max()) / float(norm)
            yield EigenStep(
                products=self._products,
                residual=float(residuals.max()),
                gap_bound=None if np.isnan(gap) else gap,
                values=self._sign * values[:count],
                residuals=residuals,
                build=functools.partial(_ritz_vectors, basis[:size], rotation[:, :count], scale),
            )

            if min(size + block, n) > capacity:  # restart from the leading Ritz vectors
                keep = (count + capacity - block) // 2
                kept = rotation[:, :keep].T @ basis[:size]
                basis = np.empty_like(basis)  # earlier steps still refer to the old one
                basis[:keep] = kept
                projected[:keep, :keep] = np.diag(values[:keep])
                size = keep

    def _extend(self, basis: NDArray, start: int, new_rows: NDArray) -> None:
        """Fill `basis` from row `start` with `new_rows`, and random ones if those are too few."""
        filled = start + len(new_rows)
        basis[start:filled] = new_rows
        if filled < len(basis):  # at the start, and after an invariant subspace
            noise = self._random.standard_normal(basis[filled:].shape)
            basis[filled:], _, _ = orthonormalise(noise, basis[:filled])


def _ritz_vectors(basis: NDArray, coordinates: NDArray, scale: NDArray) -> NDArray:
    """As columns, each with its largest entry positive so that signs are repeatable."""
    vectors = basis.T @ coordinates * scale[:, None]
    peaks = vectors[np.abs(vectors).argmax(0), np.arange(vectors.shape[1])]
    return vectors * np.where(peaks < 0, -1.0, 1.0)
