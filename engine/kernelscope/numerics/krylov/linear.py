"""CG, MINRES and restarted GMRES, with restarts, error control and a certified answer."""

import functools
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.arrays import as_array
from kernelscope.core.checks import check_choice, check_integer, check_tolerance
from kernelscope.numerics.krylov.block import block_cg_cycle, stacked
from kernelscope.numerics.krylov.cycles import (
    Advance,
    Breakdown,
    Precondition,
    cg_cycle,
    gmres_cycle,
    minres_cycle,
    no_preconditioner,
)
from kernelscope.numerics.krylov.inexact import Products, sharing_cores
from kernelscope.numerics.krylov.steps import (
    NOT_FINITE,
    SolveStep,
    checked_vectors,
    ran_out,
    require_moderate_entries,
    square_operator,
)

_SUM_CONTROLS = ("fixed", "refined", "adaptive")
_STALLED = 0.999  # a cycle that leaves more of the residual than this has made no progress
_CYCLE_REDUCTION = 1e-4  # how far one adaptive cycle tries to lower the residual
_CYCLE_GOAL = 0.9  # share of the tolerance at which a cycle ends, leaving room for the gap
_RESIDUAL_ERROR = 0.1  # share of its goal by which a recomputed residual may err
# What each product may add to the gap, by the bound on |y_k|, as a share of the residual that
# is expected after the cycle. Not less, since that bound is about a hundred times too large.
_GAP_SHARE = 1.0
_LIKELY_SHARE = 0.2  # the errors of a cycle point many ways, so their sum overstates the gap


class Options(TypedDict, total=False):
    """The keywords that `cg`, `minres` and `gmres` share."""

    tolerance: float
    max_iterations: int
    preconditioner: Any
    start: ArrayLike | None
    sums: str
    estimate_every: int


def cg(operator: Any, b: ArrayLike, **options: Unpack[Options]) -> Iterator[SolveStep]:
    """Solve A x = b by conjugate gradients, for a symmetric positive definite A.

    Parameters
    ----------
    operator : LinearOperator, array or sparse matrix
        A, of shape (n, n).
    b : array_like of shape (n,) or (n, columns)
        Several columns are solved together by block CG, and the residual is that of them all.
    tolerance : float, default 1e-6
        The relative residual |b - A x| / |b| to reach.
    max_iterations : int, default 5000
        The limit on iterations, counted across restarts.
    preconditioner : LinearOperator, array or sparse matrix, optional
        A symmetric positive definite approximation of A⁻¹.
    start : array_like, optional
        A first guess, of the shape of `b`. Zero by default.
    sums : {"refined", "fixed", "adaptive"}, default "refined"
        How the error of a kernel operator's products is controlled. "fixed" makes them all
        at the operator's tolerance and checks the answer at the end. "refined" also restarts
        from an accurate residual. "adaptive" loosens the products as the residual falls.
    estimate_every : int, default 0
        With a kernel operator, fill in `estimated_residual` from a sample of exact rows once
        in this many iterations. 0 means never.

    Yields
    ------
    SolveStep
        One for the start and one for each iteration, with `solution`, `iteration`, `products`,
        `residual`, `true_residual`, `estimated_residual`, `gap_bound`, `orthogonality_bound`,
        `sum_tolerance`, `converged` and `message`. `status` is "running" until the last.

    Raises
    ------
    InputError
        At the call, for an unusable operator, vector or setting.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> matrix = np.array([[4.0, 1.0], [1.0, 3.0]])
    >>> step = ks.finish(ks.cg(matrix, [6, 7], tolerance=1e-10))
    >>> step.solution.round(6).tolist()
    [1.0, 2.0]
    """
    if as_array("b", b, code="bad-vector").ndim == 2:
        return _block_cg(operator, b, options)
    solve = _Solve("CG", cg_cycle, operator, b, **options)
    return sharing_cores(operator, solve.steps())


def _block_cg(operator: Any, b: ArrayLike, options: Options) -> Iterator[SolveStep]:
    """Solve for all columns as one flattened system."""
    operator = square_operator(operator)
    block = checked_vectors("b", b, operator.shape[0], dimensions=(2,))
    columns = block.shape[1]
    preconditioner = options.get("preconditioner")
    if preconditioner is not None:
        options["preconditioner"] = stacked(square_operator(preconditioner), columns)
    start = options.get("start")
    if start is not None:
        options["start"] = as_array("start", start, code="bad-vector").ravel()
    cycle = functools.partial(block_cg_cycle, columns=columns)
    solve = _Solve("Block CG", cycle, stacked(operator, columns), b=block.ravel(), **options)
    solve.solution_shape = block.shape
    return sharing_cores(operator, solve.steps())


def minres(operator: Any, b: ArrayLike, **options: Unpack[Options]) -> Iterator[SolveStep]:
    """Solve A x = b by MINRES, for a symmetric A that may be indefinite.

    Parameters
    ----------
    operator : LinearOperator, array or sparse matrix
        A, of shape (n, n).
    b : array_like of shape (n,)
        The right-hand side.
    tolerance : float, default 1e-6
        The relative residual |b - A x| / |b| to reach.
    max_iterations : int, default 5000
        The limit on iterations, counted across restarts.
    preconditioner : LinearOperator, array or sparse matrix, optional
        A symmetric positive definite approximation of A⁻¹.
    start : array_like, optional
        A first guess, of the shape of `b`. Zero by default.
    sums : {"refined", "fixed", "adaptive"}, default "refined"
        How the error of a kernel operator's products is controlled. "fixed" makes them all
        at the operator's tolerance and checks the answer at the end. "refined" also restarts
        from an accurate residual. "adaptive" loosens the products as the residual falls.
    estimate_every : int, default 0
        With a kernel operator, fill in `estimated_residual` from a sample of exact rows once
        in this many iterations. 0 means never.

    Yields
    ------
    SolveStep
        One for the start and one for each iteration, with `solution`, `iteration`, `products`,
        `residual`, `true_residual`, `estimated_residual`, `gap_bound`, `orthogonality_bound`,
        `sum_tolerance`, `converged` and `message`. `status` is "running" until the last.

    Raises
    ------
    InputError
        At the call, for an unusable operator, vector or setting.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> indefinite = np.diag([2.0, -1.0])
    >>> ks.finish(ks.minres(indefinite, [2, 3])).solution.round(6).tolist()
    [1.0, -3.0]
    """
    solve = _Solve("MINRES", minres_cycle, operator, b, **options)
    return sharing_cores(operator, solve.steps())


def gmres(
    operator: Any, b: ArrayLike, *, restart: int = 100, **options: Unpack[Options]
) -> Iterator[SolveStep]:
    """Solve A x = b by restarted GMRES, for any real square A.

    Parameters
    ----------
    operator : LinearOperator, array or sparse matrix
        A, of shape (n, n).
    b : array_like of shape (n,)
        The right-hand side.
    restart : int, default 100
        The iterations between restarts. It holds a vector for each.
    tolerance : float, default 1e-6
        The relative residual |b - A x| / |b| to reach.
    max_iterations : int, default 5000
        The limit on iterations, counted across restarts.
    preconditioner : LinearOperator, array or sparse matrix, optional
        An approximation of A⁻¹, applied on the right.
    start : array_like, optional
        A first guess, of the shape of `b`. Zero by default.
    sums : {"refined", "fixed", "adaptive"}, default "refined"
        How the error of a kernel operator's products is controlled. "fixed" makes them all
        at the operator's tolerance and checks the answer at the end. "refined" also restarts
        from an accurate residual. "adaptive" loosens the products as the residual falls.
    estimate_every : int, default 0
        With a kernel operator, fill in `estimated_residual` from a sample of exact rows once
        in this many iterations. 0 means never.

    Yields
    ------
    SolveStep
        One for the start and one for each iteration, with `solution`, `iteration`, `products`,
        `residual`, `true_residual`, `estimated_residual`, `gap_bound`, `orthogonality_bound`,
        `sum_tolerance`, `converged` and `message`. `status` is "running" until the last.

    Raises
    ------
    InputError
        At the call, for an unusable operator, vector or setting.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> matrix = np.array([[1.0, 2.0], [0.0, 1.0]])
    >>> steps = list(ks.gmres(matrix, [5, 2]))
    >>> [step.status for step in steps]
    ['running', 'running', 'converged']
    >>> steps[-1].solution.round(6).tolist()
    [1.0, 2.0]
    """
    length = min(check_integer("restart", restart), square_operator(operator).shape[0])
    cycle = functools.partial(gmres_cycle, length=length)
    solve = _Solve("GMRES", cycle, operator, b, **options)
    return sharing_cores(operator, solve.steps())


def _no_correction() -> float:
    return 0.0


class _Solve:
    """One solve: runs a recurrence in cycles, and restarts each from a recomputed residual.

    It works on b / |b|, so that residuals are relative and no scale can overflow.
    """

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
        given = operator
        operator = square_operator(given)
        if name != "CG":
            require_moderate_entries(name, given)
        b = checked_vectors("b", b, operator.shape[0], dimensions=(1,))
        self._name = name
        self._cycle = cycle
        self._estimate_every = estimate_every
        self._tolerance = check_tolerance(tolerance)
        self._max_iterations = check_integer("max_iterations", max_iterations)
        self._sums = check_choice("sums", sums, _SUM_CONTROLS)
        self._products = Products(operator, adaptive=sums == "adaptive")
        self._guaranteed = self._products.inexact and operator.guaranteed
        self._precondition: Precondition = no_preconditioner
        if preconditioner is not None:
            self._precondition = square_operator(preconditioner).matvec

        self.solution_shape = b.shape
        self._b_norm = float(scipy.linalg.norm(b))
        self._b = b / (self._b_norm or 1)
        self._x = np.zeros_like(b)
        if start is not None and self._b_norm:
            self._x = checked_vectors("start", start, len(b), dimensions=(1,)) / self._b_norm

        self._iteration = 0
        self._allowed_gap = 0.0
        self._latest_residual = 1.0
        # An estimate of |A⁻¹|: from the operator's noise if any, then from the corrections found.
        smallest_eigenvalue = getattr(operator, "smallest_eigenvalue", 0)
        self._inverse_norm = 1 / smallest_eigenvalue if smallest_eigenvalue > 0 else 1.0

    @property
    def _out_of_iterations(self) -> bool:
        return self._iteration >= self._max_iterations

    def _step(
        self, residual: float, correction: Callable[[], Any] = _no_correction, **fields: Any
    ) -> SolveStep:
        x = self._x  # as it is now: the solution may be built after later restarts

        def build() -> NDArray:
            return ((x + correction()) * self._b_norm).reshape(self.solution_shape)

        return SolveStep(
            iteration=self._iteration,
            products=self._products.count,
            residual=residual,
            build=build,
            **fields,
        )

    def steps(self) -> Iterator[SolveStep]:
        r = self._true_residual() if self._x.any() else self._b
        r_norm = float(np.linalg.norm(r))
        step = self._step(r_norm, true_residual=r_norm)
        if r_norm <= self._tolerance:
            yield replace(step, status="converged")
            return
        yield step

        reduction = _CYCLE_REDUCTION  # expected of the next cycle
        while True:
            try:
                step = yield from self._one_cycle(r, max(r_norm * reduction, self._tolerance))
            except Breakdown as breakdown:
                yield self._step(r_norm, status="breakdown", message=str(breakdown))
                return

            may_end = step.residual <= self._tolerance or self._out_of_iterations
            certified = may_end or not self._products.inexact
            if certified:
                r = self._true_residual()
            else:
                r = self._restart_residual(expected=step.residual * reduction)
            previous_norm = r_norm
            r_norm = float(np.linalg.norm(r))
            reduction = min(max(r_norm / previous_norm, _CYCLE_REDUCTION), 1.0)
            stalled = not r_norm < _STALLED * previous_norm  # true of NaN too
            if not certified and (stalled or r_norm <= self._tolerance):
                # The solve may end here, which only an accurate product can decide.
                certified = True
                r = self._true_residual()
                r_norm = float(np.linalg.norm(r))

            step = replace(step, products=self._products.count)
            if certified or self._sums == "refined":
                step = replace(step, true_residual=r_norm)
            step = self._with_status(step, r_norm, stalled=stalled)
            yield step
            if step.status != "running":
                return

    def _with_status(self, step: SolveStep, r_norm: float, *, stalled: bool) -> SolveStep:
        """The last step of a cycle, marked as the end of the solve if it is."""
        if r_norm <= self._tolerance:
            return replace(step, status="converged")
        falsely_converged = self._products.inexact and step.residual <= self._tolerance
        if falsely_converged and (stalled or self._sums == "fixed"):
            advice = (
                "The sums are too loose for that. Tighten their tolerance, or make them adaptive."
            )
        elif stalled:
            advice = "It makes no more progress. Use a preconditioner, or ask for less."
        elif self._out_of_iterations:
            advice = "Allow more iterations, or use a preconditioner."
        else:
            return step
        message = ran_out(self._name, r_norm, self._tolerance, advice=advice)
        return replace(step, status="not converged", message=message)

    def _true_residual(self) -> NDArray:
        return self._b - self._products.accurate(self._x, _RESIDUAL_ERROR * self._tolerance)

    def _restart_residual(self, expected: float) -> NDArray:
        """The next restart corrects this residual in turn, so its product can be loose too."""
        allowed = _RESIDUAL_ERROR * max(expected, self._tolerance)
        return self._b - self._products.at_restart(self._x, allowed, refine=self._sums != "fixed")

    def _multiply(self, vector: NDArray, weight: float) -> tuple[NDArray, NDArray]:
        """Multiply under the rule |e_k| < ε / (t |y_k|): products loosen as the residual falls."""
        length = max(float(np.linalg.norm(vector)), 1e-300)
        # |y_k| <= |r| / σ_min
        weight = max(weight, self._latest_residual * self._inverse_norm / length)
        image, bound, likely = self._products(vector, self._allowed_gap / max(weight, 1e-300))
        if not np.isfinite(image).all():
            raise Breakdown(NOT_FINITE)
        return image, np.array([bound, likely])

    def _one_cycle(self, r: NDArray, expected: float) -> Generator[SolveStep, None, SolveStep]:
        """Run a cycle and add its correction to x. Yields each step but the last, its result."""
        opening_residual = float(np.linalg.norm(r))
        self._latest_residual = opening_residual
        self._allowed_gap = _GAP_SHARE * expected
        step = None
        for advance in self._cycle(self._multiply, self._precondition, r):
            if step is not None:
                yield step
            self._iteration += 1
            self._latest_residual = advance.residual
            gap_bound, likely_gap = advance.gaps.tolist()
            step = self._step_of(advance, gap_bound)
            # Below the likely gap the measured residual says nothing: restart from the true one.
            floor = max(_CYCLE_GOAL * self._tolerance, _LIKELY_SHARE * likely_gap)
            if advance.residual <= floor or self._out_of_iterations:
                break
        correction = advance.build()
        self._x = self._x + correction
        self._inverse_norm = float(np.linalg.norm(correction)) / opening_residual
        assert step is not None
        return step

    def _step_of(self, advance: Advance, gap_bound: float) -> SolveStep:
        """An iteration's step, with the bounds and the estimate that inexact products allow."""
        step = self._step(advance.residual, advance.build, sum_tolerance=self._products.tolerance)
        if self._guaranteed:
            loss = None if advance.norm is None else advance.norm * gap_bound
            step = replace(step, gap_bound=gap_bound, orthogonality_bound=loss)
        estimating = self._products.inexact and self._estimate_every
        if estimating and self._iteration % self._estimate_every == 0:
            estimate = self._products.estimated_residual(self._b, self._x + advance.build())
            step = replace(step, estimated_residual=estimate)
        return step
