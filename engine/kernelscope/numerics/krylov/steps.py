"""What the solvers yield, and how a caller runs one to its end."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from kernelscope.core import progress
from kernelscope.core.arrays import LARGEST_VALUE, as_array
from kernelscope.core.notices import InputError

Status = Literal["running", "converged", "not converged", "breakdown"]
Builder = Callable[[], NDArray]

NOT_FINITE = "The operator gave NaN or infinity. Check its entries."
_LARGEST_ENTRY = 1e300  # of a vector whose length is finite


@dataclass(frozen=True, kw_only=True)
class Step:
    """Only the last step's status is other than "running"; `message` explains a failure."""

    products: int  # vectors multiplied so far
    residual: float
    status: Status = "running"
    message: str = ""
    gap_bound: float | None = None  # on |true residual - measured one|, where products are inexact
    build: Builder = field(repr=False)  # forms the solution or vectors, which few steps need

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    def _curves(self) -> dict[str, float | None]:
        return {"residual": self.residual}


@dataclass(frozen=True, kw_only=True)
class SolveStep(Step):
    """A step in solving A x = b. Residuals and bounds are relative to |b|."""

    iteration: int
    true_residual: float | None = None  # from an accurate product: at restarts and at the end
    estimated_residual: float | None = None  # of the true one, from a sample of exact rows
    orthogonality_bound: float | None = None  # on |Vᵀ r|, for GMRES and MINRES
    sum_tolerance: float | None = None  # of the product in this step

    @property
    def solution(self) -> NDArray[np.float64]:
        """Built on request."""
        return self.build()

    def _curves(self) -> dict[str, float | None]:
        return {
            "measured residual": self.residual,
            "true residual": self.true_residual,
            "true, estimated": self.estimated_residual,
            "bound on the gap": self.gap_bound,
            "sum tolerance": self.sum_tolerance,
        }


@dataclass(frozen=True, kw_only=True)
class EigenStep(Step):
    """Ritz pairs, the most wanted first. `residual` is the largest of `residuals`."""

    values: NDArray
    residuals: NDArray[np.float64]  # |A v - value v| / |A|

    @property
    def vectors(self) -> NDArray:
        """As columns, built on request."""
        return self.build()

    def _curves(self) -> dict[str, float | None]:
        return {f"eigenpair {i + 1}": value for i, value in enumerate(self.residuals)}


@dataclass(frozen=True, kw_only=True)
class FunctionStep(Step):
    """A step towards f(A) B. `residual` is the largest relative change of a column in it."""

    @property
    def solution(self) -> NDArray[np.float64]:
        """Built on request."""
        return self.build()


class ConvergenceError(InputError):
    """A solver broke down or ran out of steps.

    Parameters
    ----------
    code : str
        The code of the error's `notice`, "not-converged".
    text : str
        Why the solver stopped, and what to try.

    Attributes
    ----------
    step : Step
        The solver's last step, where `finish` raised the error.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> indefinite = np.diag([1.0, -1.0])
    >>> try:
    ...     ks.finish(ks.cg(indefinite, [1, 1]))
    ... except ks.ConvergenceError as error:
    ...     print(error.step.status)
    breakdown
    """

    step: Step


S = TypeVar("S", bound=Step)


def traced(steps: Iterable[S]) -> Iterator[tuple[S, dict[str, float]]]:
    """Each step with its curves' values, which are also shown to whoever watches."""
    for step in steps:
        curves = {name: value for name, value in step._curves().items() if value is not None}
        progress.report(step.products, curves)
        yield step, curves


def follow(steps: Iterable[S]) -> S:
    """Run a solver to its last step, whose status the caller checks."""
    last_step, _ = deque(traced(steps), maxlen=1)[0]
    return last_step


def finish(steps: Iterable[S]) -> S:
    """Run a solver to its end, and require that it converged.

    Parameters
    ----------
    steps : iterable of Step
        What `cg`, `minres`, `gmres`, `lanczos`, `arnoldi` or `apply_function` returns.

    Returns
    -------
    Step
        The last step, which holds the answer.

    Raises
    ------
    ConvergenceError
        If the solver broke down or did not converge. Its `step` is the last one.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> step = ks.finish(ks.cg(np.diag([2.0, 4.0]), [2, 2]))
    >>> step.status, step.solution.round(6).tolist()
    ('converged', [1.0, 0.5])
    """
    step = follow(steps)
    if not step.converged:
        error = ConvergenceError("not-converged", step.message)
        error.step = step
        raise error
    return step


def _checked_matrix(matrix: Any) -> Any:
    if not issparse(matrix):
        matrix = as_array("The matrix", matrix, code="bad-operator")
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "buif":
        text = f"A solver needs a real square operator, not {matrix.dtype} {matrix.shape}."
        raise InputError("bad-operator", text)
    return matrix


def require_moderate_entries(solver: str, operator: Any) -> None:
    """For solvers that square the size of a product. Only a stored matrix can be checked."""
    if issparse(operator):
        entries = operator.tocsr().data
    elif hasattr(operator, "matvec"):
        return
    else:
        entries = np.asarray(operator)
    largest = max(-float(entries.min(initial=0)), float(entries.max(initial=0)))
    if 0 < largest < 1 / LARGEST_VALUE or LARGEST_VALUE < largest < np.inf:
        text = (
            f"The matrix's largest entry is {largest:.2g} in size; {solver} needs it between "
            "1e-100 and 1e100. Divide the matrix by that entry."
        )
        raise InputError("out-of-range", text)


def square_operator(operator: Any) -> LinearOperator:
    if not hasattr(operator, "matvec"):
        operator = _checked_matrix(operator)
    operator = aslinearoperator(operator)
    if operator.shape[0] != operator.shape[1] or np.dtype(operator.dtype).kind == "c":
        text = f"A solver needs a real square operator, not {operator.dtype} {operator.shape}."
        raise InputError("bad-operator", text)
    return operator


def checked_vectors(name: str, values: Any, rows: int, dimensions: tuple[int, ...]) -> NDArray:
    """A finite float64 copy of `values`. `dimensions` lists the numbers of axes allowed."""
    array = as_array(name, values, code="bad-vector")
    if array.ndim not in dimensions or len(array) != rows or array.dtype.kind not in "buif":
        kind = "a real vector" if dimensions == (1,) else "a real array"
        text = f"{name} must be {kind} of length {rows}, not {array.dtype} {array.shape}."
        raise InputError("bad-vector", text)
    if not np.isfinite(array).all():
        raise InputError("bad-vector", f"{name} holds NaN or infinity. Remove or fill them.")
    array = array.astype(np.float64)
    if np.abs(array).max(initial=0) > _LARGEST_ENTRY:
        raise InputError("bad-vector", f"{name} holds values past 1e300. Scale it down.")
    return array


def ran_out(solver: str, residual: float, tolerance: float, advice: str) -> str:
    """The message of a solver that stopped short of its tolerance."""
    return f"{solver} stopped at a residual of {residual:.1e}, short of {tolerance:g}. {advice}"
