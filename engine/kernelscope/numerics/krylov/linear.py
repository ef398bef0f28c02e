"""CG, MINRES and restarted GMRES, with restarts, error control and a certified answer."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.settings import COUNT, SUM_CONTROL, TOLERANCE
from kernelscope.numerics.krylov.block import block_cg_cycle, stacked
from kernelscope.numerics.krylov.cycles import (
    Advance,
    Breakdown,
    cg_cycle,
    gmres_cycle,
    minres_cycle,
)
from kernelscope.numerics.krylov.inexact import Products, sharing_cores
from kernelscope.numerics.krylov.steps import (
    NOT_FINITE,
    SolveStep,
    checked_vectors,
    ran_out,
    square_operator,
)

_STALLED = 0.999  # a cycle that leaves more of the residual than this has made no progress
_DEPTH = 1e-4  # how far one adaptive cycle tries to lower the residual
# What each product may add to the gap, by the bound on |y_k|, as a share of the residual that
# is expected after the cycle. Not less, since that bound is about a hundred times too large.
_GAP_SHARE = 1.0
_LIKELY_SHARE = 0.2  # the errors of a cycle point many ways, so their sum overstates the gap


class Options(TypedDict, total=False):
    tolerance: float
    max_iterations: int
    preconditioner: Any
    start: ArrayLike | None
    sums: str
    estimate_every: int


def cg(operator: Any, b: ArrayLike, **options: Unpack[Options]) -> Iterator[SolveStep]:
    """Solve A x = b by conjugate gradients, for a symmetric positive definite A.

    The columns of a 2-D `b` are solved together, and the residual is that of them all.
    """
    if np.ndim(b) != 2:
        return sharing_cores(operator, _Solve("CG", cg_cycle, operator, b, **options).steps())
    operator = square_operator(operator)
    block = checked_vectors("b", b, operator.shape[0], (2,))
    if (preconditioner := options.get("preconditioner")) is not None:
        options["preconditioner"] = stacked(square_operator(preconditioner), block.shape[1])
    if (start := options.get("start")) is not None:
        options["start"] = np.ravel(start)
    cycle = functools.partial(block_cg_cycle, columns=block.shape[1])
    solve = _Solve("Block CG", cycle, stacked(operator, block.shape[1]), block.ravel(), **options)
    solve.shape = block.shape
    return sharing_cores(operator, solve.steps())


def minres(operator: Any, b: ArrayLike, **options: Unpack[Options]) -> Iterator[SolveStep]:
    """Solve A x = b by MINRES, for a symmetric A that may be indefinite."""
    return sharing_cores(operator, _Solve("MINRES", minres_cycle, operator, b, **options).steps())


def gmres(
    operator: Any, b: ArrayLike, *, restart: int = 100, **options: Unpack[Options]
) -> Iterator[SolveStep]:
    """Solve A x = b by GMRES, for any A. Holds `restart` vectors."""
    length = min(int(COUNT.checked("restart", restart)), square_operator(operator).shape[0])
    cycle = functools.partial(gmres_cycle, length=length)
    return sharing_cores(operator, _Solve("GMRES", cycle, operator, b, **options).steps())


class _Solve:
    """Works on b / |b|, so that residuals are relative and no scale can overflow."""

    def __init__(
        self,
        name: str,
        cycle: Callable[..., Iterator[Advance]],
        operator: Any,
        b: ArrayLike,
        *,
        tolerance: float = 1e-6,
        max_iterations: int = 5000,
        preconditioner: Any = None,
        start: ArrayLike | None = None,
        sums: str = "refined",
        estimate_every: int = 0,
    ) -> None:
        operator = square_operator(operator)
        right = checked_vectors("b", b, operator.shape[0], (1,))
        self._name, self._cycle, self._estimate_every = name, cycle, estimate_every
        self._tolerance = TOLERANCE.checked("tolerance", tolerance)
        self._most = COUNT.checked("max_iterations", max_iterations)
        self._sums = SUM_CONTROL.checked("sums", sums)
        self._products = Products(operator, sums == "adaptive")
        self._guaranteed = self._products.inexact and operator.guaranteed
        self._precondition = (
            square_operator(preconditioner).matvec if preconditioner is not None else np.asarray
        )
        self.shape = right.shape  # of the solution
        self._size = float(scipy.linalg.norm(right))
        self._b, self._x = right / (self._size or 1), np.zeros_like(right)
        if start is not None and self._size:
            self._x = checked_vectors("start", start, len(right), (1,)) / self._size
        self._iteration, self._allowed_gap, self._latest_residual = 0, 0.0, 1.0
        # Of |A⁻¹|: from the operator's noise if it has any, then from the corrections found.
        floor = getattr(operator, "smallest_eigenvalue", 0)
        self._gain = 1 / floor if floor > 0 else 1.0

    def _step(
        self, residual: float, correction: Callable[[], Any] = float, **fields: Any
    ) -> SolveStep:
        x, size = self._x, self._size
        return SolveStep(
            iteration=self._iteration,
            products=self._products.count,
            residual=residual,
            _build=lambda: ((x + correction()) * size).reshape(self.shape),
            **fields,
        )

    def steps(self) -> Iterator[SolveStep]:
        r = self._true_residual() if self._x.any() else self._b
        size = float(np.linalg.norm(r))
        step = self._step(size, true_residual=size)
        if size <= self._tolerance:
            yield replace(step, status="converged")
            return
        yield step
        reduction = _DEPTH
        while True:
            try:
                step = yield from self._one_cycle(r, max(size * reduction, self._tolerance))
            except Breakdown as breakdown:
                yield self._step(size, status="breakdown", message=str(breakdown))
                return
            believed = step.residual <= self._tolerance or self._iteration >= self._most
            if believed or not self._products.inexact:
                r = self._true_residual()
            else:
                # The next restart corrects this residual in turn, so it can be loose too.
                allowed = 0.1 * max(step.residual * reduction, self._tolerance)
                r = self._b - self._products.at_restart(self._x, allowed, self._sums != "fixed")
            before, size = size, float(np.linalg.norm(r))
            reduction = min(max(size / before, _DEPTH), 1.0)
            stalled = not size < _STALLED * before
            if not believed and self._products.inexact and (stalled or size <= self._tolerance):
                believed, r = True, self._true_residual()
                size = float(np.linalg.norm(r))
            step = replace(step, products=self._products.count)
            if believed or self._sums == "refined" or not self._products.inexact:
                step = replace(step, true_residual=size)
            if size <= self._tolerance:
                yield replace(step, status="converged")
                return
            if advice := self._reason_to_stop(step, stalled):
                message = ran_out(self._name, size, self._tolerance, advice)
                yield replace(step, status="not converged", message=message)
                return
            yield step

    def _reason_to_stop(self, step: SolveStep, stalled: bool) -> str:
        misled = self._products.inexact and step.residual <= self._tolerance
        if misled and (stalled or self._sums == "fixed"):
            return (
                "The sums are too loose for that. Tighten their tolerance, or make them adaptive."
            )
        if stalled:
            return "It makes no more progress. Use a preconditioner, or ask for less."
        return "Allow more iterations, or use a preconditioner." * (self._iteration >= self._most)

    def _true_residual(self) -> NDArray:
        return self._b - self._products.accurate(self._x, 0.1 * self._tolerance)

    def _multiply(self, vector: NDArray, weight: float) -> tuple[NDArray, NDArray]:
        """The paper's rule, |e_k| < ε / (t |y_k|): products loosen as the residual falls."""
        length = max(float(np.linalg.norm(vector)), 1e-300)
        weight = max(weight, self._latest_residual * self._gain / length)  # |y_k| <= |r| / σ_min
        image, bound, likely = self._products(vector, self._allowed_gap / max(weight, 1e-300))
        if not np.isfinite(image).all():
            raise Breakdown(NOT_FINITE)
        return image, np.array([bound, likely])

    def _one_cycle(self, r: NDArray, expected: float) -> Any:
        """Yields all steps but the last, which it returns, with the correction added."""
        opening = self._latest_residual = float(np.linalg.norm(r))
        self._allowed_gap = _GAP_SHARE * expected
        step = None
        for advance in self._cycle(self._multiply, self._precondition, r):
            if step:
                yield step
            self._iteration, self._latest_residual = self._iteration + 1, advance.residual
            bound, likely = advance.gaps.tolist()
            step = self._step(
                advance.residual, advance.build, sum_tolerance=self._products.tolerance
            )
            if self._guaranteed:
                loss = advance.norm and advance.norm * bound
                step = replace(step, gap_bound=bound, orthogonality_bound=loss)
            if (
                self._products.inexact
                and self._estimate_every
                and self._iteration % self._estimate_every == 0
            ):
                estimate = self._products.estimated_residual(self._b, self._x + advance.build())
                step = replace(step, estimated_residual=estimate)
            # Below the likely gap, the measured residual is fiction: restart from the true one.
            floor = max(0.9 * self._tolerance, _LIKELY_SHARE * likely)
            if advance.residual <= floor or self._iteration >= self._most:
                break
        correction = advance.build()
        self._x = self._x + correction
        self._gain = float(np.linalg.norm(correction)) / opening
        return step
