"""f(A) B for a symmetric A, by block Lanczos."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.settings import COUNT, TOLERANCE
from kernelscope.numerics.krylov.inexact import sharing_cores
from kernelscope.numerics.krylov.lanczos import orthonormalise
from kernelscope.numerics.krylov.steps import (
    NOT_FINITE,
    FunctionStep,
    checked_vectors,
    ran_out,
    square_operator,
)


def apply_function(
    function: Callable[[NDArray], NDArray],
    operator: Any,
    b: ArrayLike,
    *,
    tolerance: float = 1e-8,
    max_iterations: int = 100,
) -> Iterator[FunctionStep]:
    """f(A) B, where `function` maps an array of eigenvalues. Dependent columns are deflated.

    There is no residual to measure, so it stops when two steps in a row change no column by
    more than `tolerance`. It keeps a block of vectors for each iteration.
    """
    operator = square_operator(operator)
    block = checked_vectors("B", b, operator.shape[0], (1, 2))
    most = int(COUNT.checked("max_iterations", max_iterations))
    return sharing_cores(
        operator, _steps(function, operator, block, TOLERANCE.checked("tolerance", tolerance), most)
    )


class Projection(NamedTuple):
    """f(A) B ≈ basisᵀ rotation f(nodes) weights, and Bᵀ f(A) B ≈ weightsᵀ f(nodes) weights."""

    nodes: NDArray
    weights: NDArray
    rotation: NDArray
    basis: NDArray
    exact: bool  # the basis spans an invariant subspace


def projections(operator: Any, b: NDArray) -> Iterator[Projection]:
    """Block Lanczos from the columns of `b`, until it is exact or the operator gives NaN."""
    sizes = np.abs(b).max(0)
    sizes[sizes == 0] = 1
    basis, _, start = orthonormalise((b / sizes).T, np.empty((0, len(b))))
    start, projected, done = start * sizes, np.zeros((0, 0)), 0
    if not len(basis):
        yield Projection(np.empty(0), start, projected, basis, True)
    while done < len(basis):
        image = np.asarray(operator @ basis[done:].T).T
        if not np.isfinite(image).all():
            return
        fresh, along, _ = orthonormalise(image, basis)
        projected = np.pad(projected, (0, len(basis) - done))
        projected[:, done:], done = along, len(basis)
        nodes, rotation = np.linalg.eigh(projected, UPLO="U")
        yield Projection(nodes, rotation[: len(start)].T @ start, rotation, basis, not len(fresh))
        basis = np.vstack([basis, fresh])


def _steps(
    function: Callable, operator: Any, b: NDArray, tolerance: float, most: int
) -> Iterator[FunctionStep]:
    block = b.reshape(len(b), -1)
    answer, change, failure = block[:0], np.inf, NOT_FINITE
    step = FunctionStep(products=0, residual=change, _build=lambda: np.full(b.shape, np.nan))
    for iteration, found in enumerate(projections(operator, block), start=1):
        with np.errstate(all="ignore"):
            values = np.asarray(function(found.nodes), np.float64)
        if not np.isfinite(values).all():
            where = found.nodes[~np.isfinite(values)][0]
            failure = f"The function is not finite at the eigenvalue {where:.6g}."
            break
        before, answer = answer, found.rotation @ (values[:, None] * found.weights)
        scale = np.abs(answer).max(0, initial=np.finfo(float).tiny)
        moved = (answer - np.pad(before, ((0, len(answer) - len(before)), (0, 0)))) / scale
        lengths = np.maximum(np.linalg.norm(answer / scale, axis=0), 1)
        previous, change = change, float((np.linalg.norm(moved, axis=0) / lengths).max())

        def build(basis: NDArray = found.basis, mix: NDArray = answer) -> NDArray:
            return (basis.T @ mix).reshape(b.shape)

        step = FunctionStep(products=len(answer), residual=change * (not found.exact), _build=build)
        if found.exact or max(previous, change) <= tolerance:
            yield replace(step, status="converged")
            return
        if iteration == most:
            message = ran_out("Block Lanczos", change, tolerance, "Allow more iterations.")
            yield replace(step, status="not converged", message=message)
            return
        yield step
    yield replace(step, status="breakdown", message=failure)
