"""What the solvers yield, and how a caller runs one to its end."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from kernelscope.core import progress
from kernelscope.core.notices import InputError

Status = Literal["running", "converged", "not converged", "breakdown"]
Builder = Callable[[], NDArray]


@dataclass(frozen=True, kw_only=True)
class Step:
    """Only the last step's status is other than "running"; `message` explains a failure."""

    products: int  # vectors multiplied so far
    residual: float
    status: Status = "running"
    message: str = ""
    gap_bound: float | None = None  # on |true residual - measured one|, where products are inexact
    _build: Builder = field(repr=False)

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    def _curves(self) -> dict[str, float | None]:
        return {"residual": self.residual}


@dataclass(frozen=True, kw_only=True)
class SolveStep(Step):
    """Of A x = b. Residuals and bounds are relative to |b|."""

    iteration: int
    true_residual: float | None = None  # from an accurate product: at restarts and at the end
    estimated_residual: float | None = None  # of the true one, from a sample of exact rows
    orthogonality_bound: float | None = None  # on |Vᵀ r|, for GMRES and MINRES
    sum_tolerance: float | None = None  # of the product in this step

    @property
    def solution(self) -> NDArray[np.float64]:
        """Built on request."""
        return self._build()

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
        return self._build()

    def _curves(self) -> dict[str, float | None]:
        return {f"eigenpair {i + 1}": value for i, value in enumerate(self.residuals)}


@dataclass(frozen=True, kw_only=True)
class FunctionStep(Step):
    """Of f(A) B. `residual` is the largest relative change of a column in this step."""

    @property
    def solution(self) -> NDArray[np.float64]:
        """Built on request."""
        return self._build()


class ConvergenceError(InputError):
    """A solver broke down or ran out of steps. `step` is its last one."""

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
    return deque(traced(steps), maxlen=1)[0][0]


def finish(steps: Iterable[S]) -> S:
    """Run a solver to its last step. Raises `ConvergenceError` unless that is an answer."""
    if not (step := follow(steps)).converged:
        error = ConvergenceError("not-converged", step.message)
        error.step = step
        raise error
    return step


def square_operator(operator: Any) -> LinearOperator:
    operator = aslinearoperator(operator)
    if operator.shape[0] != operator.shape[1] or np.dtype(operator.dtype).kind == "c":
        text = f"A solver needs a real square operator, not {operator.dtype} {operator.shape}."
        raise InputError("bad-operator", text)
    return operator


def checked_vectors(name: str, values: Any, rows: int, dimensions: tuple[int, ...]) -> NDArray:
    array = np.asarray(values)
    if array.ndim not in dimensions or len(array) != rows or array.dtype.kind not in "buif":
        kind = "a real vector" if dimensions == (1,) else "a real array"
        text = f"{name} must be {kind} of length {rows}, not {array.dtype} {array.shape}."
        raise InputError("bad-vector", text)
    if not np.isfinite(array).all():
        raise InputError("bad-vector", f"{name} holds NaN or infinity. Remove or fill them.")
    return array.astype(np.float64)


NOT_FINITE = "The operator gave NaN or infinity. Check its entries."


def ran_out(solver: str, residual: float, tolerance: float, advice: str) -> str:
    return f"{solver} stopped at a residual of {residual:.1e}, short of {tolerance:g}. {advice}"
