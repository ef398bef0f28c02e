"""f(A) B for a symmetric A, by block Lanczos."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.checks import check_integer, check_tolerance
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
    """Compute f(A) B for a symmetric A, by block Lanczos.

    It keeps a block of vectors for each iteration. Dependent columns are deflated.

    Parameters
    ----------
    function : callable
        f, which maps an array of eigenvalues to an array of the same shape.
    operator : LinearOperator, array or sparse matrix
        A, of shape (n, n).
    b : array_like of shape (n,) or (n, columns)
        B.
    tolerance : float, default 1e-8
        There is no residual to measure, so it stops when two steps in a row change no column
        by more than this share.
    max_iterations : int, default 100
        The limit on products with a block.

    Yields
    ------
    FunctionStep
        One for each iteration, with `solution` (of the shape of `b`), `products`, `residual`
        (the change in that step), `converged` and `message`. `status` is "running" until the
        last.

    Raises
    ------
    InputError
        At the call, for an unusable operator, block or setting.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> steps = ks.apply_function(np.sqrt, np.diag([1.0, 4.0, 9.0]), np.ones(3))
    >>> ks.finish(steps).solution.round(6).tolist()
    [1.0, 2.0, 3.0]
    """
    operator = square_operator(operator)
    block = checked_vectors("B", b, operator.shape[0], dimensions=(1, 2))
    steps = _steps(
        function,
        operator,
        block,
        max_iterations=check_integer("max_iterations", max_iterations),
        tolerance=check_tolerance(tolerance),
    )
    return sharing_cores(operator, steps)


class Projection(NamedTuple):
    """f(A) B ≈ basisᵀ rotation f(nodes) weights, and Bᵀ f(A) B ≈ weightsᵀ f(nodes) weights."""

    nodes: NDArray
    weights: NDArray
    rotation: NDArray
    basis: NDArray
    exact: bool  # the basis spans an invariant subspace


def projections(operator: Any, b: NDArray) -> Iterator[Projection]:
    """Block Lanczos from the columns of `b`, until it is exact or the operator gives NaN."""
    scales = np.abs(b).max(0)
    scales[scales == 0] = 1
    basis, _, start = orthonormalise((b / scales).T, np.empty((0, len(b))))
    start = start * scales  # the coordinates of `b` in the first block
    projected = np.zeros((0, 0))
    if not len(basis):  # `b` is zero
        yield Projection(
            nodes=np.empty(0), weights=start, rotation=projected, basis=basis, exact=True
        )
    multiplied = 0
    while multiplied < len(basis):
        image = np.asarray(operator @ basis[multiplied:].T).T
        if not np.isfinite(image).all():
            return
        new_rows, coefficients, _ = orthonormalise(image, basis)
        projected = np.pad(projected, (0, len(basis) - multiplied))
        projected[:, multiplied:] = coefficients
        multiplied = len(basis)
        nodes, rotation = np.linalg.eigh(projected, UPLO="U")
        yield Projection(
            nodes=nodes,
            weights=rotation[: len(start)].T @ start,
            rotation=rotation,
            basis=basis,
            exact=len(new_rows) == 0,
        )
        basis = np.vstack([basis, new_rows])


def _largest_change(before: NDArray, after: NDArray) -> float:
    """The largest relative change of a column. `after` has more rows, as the basis has grown."""
    scale = np.abs(after).max(0, initial=np.finfo(float).tiny)
    padded = np.pad(before, ((0, len(after) - len(before)), (0, 0)))
    changes = np.linalg.norm((after - padded) / scale, axis=0)
    lengths = np.maximum(np.linalg.norm(after / scale, axis=0), 1)
    return float((changes / lengths).max())


def _steps(
    function: Callable, operator: Any, b: NDArray, *, tolerance: float, max_iterations: int
) -> Iterator[FunctionStep]:
    block = b.reshape(len(b), -1)
    coordinates = block[:0]  # of the answer, in the basis
    change = np.inf
    failure = NOT_FINITE
    step = FunctionStep(products=0, residual=change, build=lambda: np.full(b.shape, np.nan))
    for iteration, projection in enumerate(projections(operator, block), start=1):
        with np.errstate(all="ignore"):
            values = np.asarray(function(projection.nodes), np.float64)
        if not np.isfinite(values).all():
            eigenvalue = projection.nodes[~np.isfinite(values)][0]
            failure = f"The function is not finite at the eigenvalue {eigenvalue:.6g}."
            break
        previous_coordinates = coordinates
        previous_change = change
        coordinates = projection.rotation @ (values[:, None] * projection.weights)
        change = _largest_change(previous_coordinates, coordinates)

        def build(basis: NDArray = projection.basis, coordinates: NDArray = coordinates) -> NDArray:
            return (basis.T @ coordinates).reshape(b.shape)

        # An exact answer has no residual, but the NaN of an overflow must still show.
        residual = 0.0 * change if projection.exact else change
        step = FunctionStep(products=len(coordinates), residual=residual, build=build)
        if projection.exact or max(previous_change, change) <= tolerance:
            yield replace(step, status="converged")
            return
        if iteration == max_iterations:
            message = ran_out("Block Lanczos", change, tolerance, advice="Allow more iterations.")
            yield replace(step, status="not converged", message=message)
            return
        yield step
    yield replace(step, status="breakdown", message=failure)
