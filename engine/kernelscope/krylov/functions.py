"""f(A) B for a symmetric A, by block Lanczos."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.krylov.inexact import sharing_cores
from kernelscope.krylov.lanczos import orthonormalise
from kernelscope.krylov.steps import (
    NOT_FINITE,
    FunctionStep,
    Status,
    checked_vectors,
    ran_out,
    square_operator,
)
from kernelscope.settings import COUNT, TOLERANCE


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


def _steps(
    function: Callable, operator: Any, b: NDArray, tolerance: float, most: int
) -> Iterator[FunctionStep]:
    rows = b.reshape(len(b), -1).T
    sizes = np.abs(rows).max(1)
    sizes[sizes == 0] = 1
    basis, _, start = orthonormalise(rows / sizes[:, None], np.empty((0, len(b))))
    start, projected, done = start * sizes, np.zeros((0, 0)), 0
    nodes, weights, answer, change = np.empty(0), start[:0], start[:0], np.inf

    def step(status: Status, message: str = "") -> FunctionStep:
        def build(vectors: NDArray = basis, mix: NDArray = answer) -> NDArray:
            return (vectors[: len(mix)].T @ mix).reshape(b.shape)

        return FunctionStep(
            products=done, residual=change, status=status, message=message, _build=build,
            _nodes=nodes, _weights=weights,
        )  # fmt: skip

    if not len(basis):
        change = 0.0
        yield step("converged")
        return
    for iteration in range(1, most + 1):
        image = np.asarray(operator @ basis[done:].T).T
        if not np.isfinite(image).all():
            yield step("breakdown", NOT_FINITE)
            return
        fresh, along, _ = orthonormalise(image, basis)
        projected = np.pad(projected, (0, len(basis) - done))
        projected[:, done:], done = along, len(basis)
        nodes, rotation = np.linalg.eigh(projected, UPLO="U")
        with np.errstate(all="ignore"):
            values = np.asarray(function(nodes), np.float64)
        if not np.isfinite(values).all():
            where = nodes[~np.isfinite(values)][0]
            yield step("breakdown", f"The function is not finite at the eigenvalue {where:.6g}.")
            return
        weights = rotation[: len(start)].T @ start
        before, answer = answer, rotation @ (values[:, None] * weights)
        scale = np.maximum(np.abs(answer).max(0), np.finfo(float).tiny)
        moved = (answer - np.pad(before, ((0, done - len(before)), (0, 0)))) / scale
        lengths = np.maximum(np.linalg.norm(answer / scale, axis=0), 1)
        previous, change = change, float((np.linalg.norm(moved, axis=0) / lengths).max())
        if not len(fresh) or max(previous, change) <= tolerance:
            change *= bool(len(fresh))  # an invariant subspace makes the answer exact
            yield step("converged")
            return
        if iteration < most:
            yield step("running")
        basis = np.vstack([basis, fresh])
    yield step(
        "not converged", ran_out("Block Lanczos", change, tolerance, "Allow more iterations.")
    )
