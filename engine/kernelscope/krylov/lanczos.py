"""The largest eigenpairs of a symmetric operator, by thick-restart block Lanczos."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.notices import InputError


@dataclass(frozen=True)
class EigenStep:
    """The Ritz pairs after one block product, largest first."""

    products: int
    values: NDArray[np.float64]
    residuals: NDArray[np.float64]  # |A v - value v| / |A|, one for each pair
    converged: bool
    _build_vectors: Callable[[], NDArray[np.float64]]

    @property
    def vectors(self) -> NDArray[np.float64]:
        """Orthonormal Ritz vectors as columns, built on request."""
        return self._build_vectors()


def orthonormalise(block: NDArray, basis: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Split the rows of `block` as `along.T @ basis + coupling.T @ fresh`.

    Returns (fresh, along, coupling). Dependent rows are dropped, so `fresh` may be shorter.
    """
    floor = 1e-13 * np.linalg.norm(block, axis=1).max()
    along = basis @ block.T
    q, r, order = scipy.linalg.qr(
        (block - along.T @ basis).T, mode="economic", pivoting=True, check_finite=False
    )
    rank = min(int((np.abs(r.diagonal()) > floor).sum()), block.shape[1] - len(basis))
    fresh, coupling = q.T[:rank], r[:rank, np.argsort(order)]
    # Twice is enough, when the second pass sees unit vectors.
    again = basis @ fresh.T
    q, r = scipy.linalg.qr((fresh - again.T @ basis).T, mode="economic", check_finite=False)
    return q.T, along + again @ coupling, r @ coupling


def lanczos(
    operator: LinearOperator,
    count: int,
    *,
    tolerance: float = 1e-8,
    block: int = 2,
    max_products: int = 5000,
    seed: int = 0,
) -> Iterator[EigenStep]:
    """Yield ever better estimates of the `count` largest eigenpairs.

    A block of b vectors can see an eigenvalue at most b times. When it does see one that
    often, more copies may be hiding, and the search is repeated with a wider block.
    """
    n = operator.shape[0]
    if not 1 <= count <= n:
        raise InputError("bad-count", f"Ask for 1 to {n} eigenpairs, not {count}.")
    random = np.random.default_rng(seed)
    products, block = 0, min(max(block, 2), count)
    while True:
        for values, residuals, build, used in _ritz_steps(operator, count, block, random):
            products += used
            settled = len(values) == count and bool(residuals.max() <= tolerance)
            complete = settled and _most_copies(values, tolerance) < block
            yield EigenStep(products, values, residuals, complete, build)
            if complete or products >= max_products:
                return
            if settled:
                break
        block = min(2 * block, count)


def _most_copies(values: NDArray, tolerance: float) -> int:
    """The size of the largest cluster. More copies of the last value would change nothing."""
    breaks = np.flatnonzero(-np.diff(values) > 2 * tolerance * np.abs(values).max())
    return int(np.diff(breaks, prepend=-1).max(initial=0))


def _ritz_steps(
    operator: LinearOperator, count: int, block: int, random: np.random.Generator
) -> Iterator[tuple[NDArray, NDArray, Callable[[], NDArray], int]]:
    n = operator.shape[0]
    capacity = min(n, max(3 * count + 4 * block, 40))
    basis, projected = np.empty((capacity, n)), np.zeros((capacity, capacity))
    size, norm, fresh = 0, np.finfo(float).tiny, np.empty((0, n))
    while True:
        start = size
        size = min(start + block, n)
        known = start + len(fresh)
        basis[start:known] = fresh
        if known < size:  # at the start, and after an invariant subspace
            noise = random.standard_normal((size - known, n))
            basis[known:size] = orthonormalise(noise, basis[:known])[0]
        image = np.asarray(operator @ basis[start:size].T).T
        if not np.isfinite(image).all():
            raise InputError("not-finite", "The operator gave NaN or infinity. Check its entries.")
        fresh, along, coupling = orthonormalise(image, basis[:size])
        projected[:size, start:size] = along
        values, rotation = np.linalg.eigh(projected[:size, :size], UPLO="U")
        values, rotation = values[::-1], rotation[:, ::-1]
        norm = max(norm, np.abs(values).max())
        residuals = np.linalg.norm(coupling @ rotation[start:size, :count], axis=0) / norm

        def build(rows: NDArray = basis[:size], mix: NDArray = rotation[:, :count]) -> NDArray:
            return _with_fixed_signs(rows.T @ mix)

        yield values[:count], residuals, build, size - start
        if min(size + block, n) > capacity:
            keep = (count + capacity - block) // 2
            kept = rotation[:, :keep].T @ basis[:size]
            basis = np.empty_like(basis)  # earlier steps still refer to the old one
            basis[:keep], size = kept, keep
            projected[:keep, :keep] = np.diag(values[:keep])


def _with_fixed_signs(vectors: NDArray) -> NDArray:
    peaks = vectors[np.abs(vectors).argmax(0), np.arange(vectors.shape[1])]
    return vectors * np.where(peaks < 0, -1.0, 1.0)
