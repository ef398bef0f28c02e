"""Time and error of each method over a range of sizes, and a solver's residuals on each."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.lab import points as sources
from kernelscope.lab.settings import SOLVERS, LabSettings
from kernelscope.numerics.krylov.arnoldi import arnoldi
from kernelscope.numerics.krylov.functions import apply_function
from kernelscope.numerics.krylov.lanczos import lanczos
from kernelscope.numerics.krylov.linear import Options, cg, gmres, minres
from kernelscope.numerics.krylov.steps import Step, traced
from kernelscope.numerics.sums import kernels
from kernelscope.numerics.sums.names import METHODS
from kernelscope.numerics.sums.operator import KernelOperator

_MOST_VALUES = 200_000_000
_CHECKED_ROWS = 200
_CHECKED_COLUMNS = 3
_FEWEST_SAMPLED_ROWS = 256
_EIGENPAIRS = 8
_SOLVE_TIME_FACTOR = 5  # a solve may take this many times the limit for one sum


class Timing(NamedTuple):
    method: str
    points: int
    seconds: float  # set-up and one product
    scaled: bool  # whether the time was scaled up from a sample of rows
    error: float
    promised: float | None
    description: str


class Solve(NamedTuple):
    method: str
    points: int
    seconds: float
    status: str
    trace: list[tuple[int, dict[str, float]]]  # products so far, and the curves' values


@dataclass(frozen=True)
class ExperimentResults:
    settings: LabSettings
    timings: tuple[Timing, ...] = ()
    solves: tuple[Solve, ...] = ()
    notices: tuple[Notice, ...] = ()

    def with_warning(self, code: str, text: str) -> "ExperimentResults":
        return replace(self, notices=(*self.notices, Notice("warning", code, text)))


def run_experiment(
    settings: LabSettings, source: sources.Source | None = None
) -> Iterator[ExperimentResults]:
    """Yields all that is known after each measurement. Without `source`, points are generated."""
    values = settings.count * settings.dimensions
    if source is None and values > _MOST_VALUES:
        text = f"That is {values:,} coordinates; the limit is {_MOST_VALUES:,}. Use fewer points."
        raise InputError("too-large", text)

    def draw(count: int) -> NDArray:
        if source:
            return source(count)
        return sources.generated(settings.points, count, settings.dimensions, settings.seed)

    results = ExperimentResults(settings)
    solver_points = draw(min(settings.solver_points, settings.count))
    counts = _point_counts(len(source(settings.count)) if source else settings.count)
    for method in settings.methods:
        name = METHODS[method]
        try:
            with progress.stage("Sums") as summing:
                history: list[Timing] = []
                for count in counts:
                    points = draw(count)
                    if history and len(points) <= history[-1].points:
                        continue  # the source has no more points
                    summing.detail = f"{name} on {len(points):,} points"
                    overrun = _expected_seconds(history, len(points)) / settings.time_limit
                    if overrun > 1 and method != "direct":
                        text = (
                            f"{name} would pass the time limit at {len(points):,} points. "
                            "Raise it under Advanced."
                        )
                        results = results.with_warning("time-limit", text)
                        break
                    timing = _time_sum(points, method, settings, overrun=overrun)
                    history.append(timing)
                    results = replace(results, timings=(*results.timings, timing))
                    yield results
            if settings.solver != "none":
                solve, problem = _time_solve(solver_points, method, settings)
                results = replace(results, solves=(*results.solves, solve))
                if problem:
                    results = results.with_warning("not-converged", f"{name}: {problem}")
        except InputError as error:
            results = results.with_warning(error.notice.code, f"{name}: {error}")
        yield results


def _point_counts(most: int) -> list[int]:
    """Half a decade apart, from about 1,000 up to `most`; at least four of them."""
    steps = max(3, math.ceil(2 * math.log10(most / 1000)))
    return [math.ceil(most / 10 ** (k / 2)) for k in range(steps, -1, -1)]


def _kernel(settings: LabSettings) -> kernels.Kernel:
    radial = {
        "gaussian": kernels.Gaussian,
        "laplacian": kernels.Laplacian,
        "matern": kernels.Matern,
        "student-t": kernels.StudentT,
    }
    if settings.kernel in radial:
        return radial[settings.kernel](settings.width)
    return kernels.Polynomial() if settings.kernel == "polynomial" else kernels.Sigmoid()


def _operator(
    points: NDArray, method: str, settings: LabSettings, **options: Any
) -> KernelOperator:
    return KernelOperator(
        points,
        _kernel(settings),
        method=method,
        tolerance=settings.tolerance,
        samples=settings.samples,
        seed=settings.seed,
        **options,
    )


def _expected_seconds(history: list[Timing], count: int) -> float:
    """The time for `count` points, by a power law through the last two timings."""
    if len(history) < 2:
        return 0.0
    previous, last = history[-2:]
    slope = math.log(last.seconds / previous.seconds) / math.log(last.points / previous.points)
    exponent = 2 if last.method == "direct" else np.clip(slope, 1, 2)
    return last.seconds * (count / last.points) ** exponent


def _time_sum(points: NDArray, method: str, settings: LabSettings, *, overrun: float) -> Timing:
    """`overrun` is the expected time over the limit. Above 1, only a sample of rows is summed."""
    count = len(points)
    random = np.random.default_rng(settings.seed)
    weights = random.standard_normal(count)
    rows = count
    if overrun > 1:  # enough for a quarter of the time limit
        rows = min(count, max(_FEWEST_SAMPLED_ROWS, int(count / overrun / 4)))
    is_sampled = rows < count
    targets = points[random.choice(count, rows, replace=False)] if is_sampled else points
    seconds = math.inf
    for _ in range(2):  # the first run may compile
        started = time.perf_counter()
        operator = _operator(points, method, settings, targets=targets if is_sampled else None)
        sums = operator @ weights
        seconds = min(seconds, time.perf_counter() - started)

    checked_rows = random.integers(rows, size=_CHECKED_ROWS)
    exact_sums = operator.exact_rows(checked_rows, weights)
    sum_error = np.abs(sums[checked_rows] - exact_sums).max() / np.abs(weights).sum()
    # Mixed weights let errors cancel. Weight on a single point is the guarantee's worst case.
    checked_columns = random.integers(count, size=_CHECKED_COLUMNS)
    unit_weights = (np.arange(count)[:, None] == checked_columns).astype(float)
    columns = operator @ unit_weights
    entry_error = np.abs(columns - operator.kernel(targets, points[checked_columns])).max()
    return Timing(
        method=method,
        points=count,
        seconds=seconds * count / rows,
        scaled=is_sampled,
        error=float(max(sum_error, entry_error) / operator.largest_entry),
        promised=settings.tolerance if operator.guaranteed else None,
        description=operator.description,
    )


def _heat_kernel(eigenvalues: NDArray) -> NDArray:
    """exp(-10 L) for the graph's normalised Laplacian L = I - A, from the eigenvalues of A."""
    return np.exp(10 * (eigenvalues - 1))


def _solver_steps(
    points: NDArray, operator: KernelOperator, settings: LabSettings
) -> Iterator[Step]:
    tolerance = settings.residual
    eigenpairs = min(_EIGENPAIRS, len(points))
    if settings.solver == "lanczos":
        return lanczos(operator.normalised(), eigenpairs, tolerance=tolerance, seed=settings.seed)
    if settings.solver == "arnoldi":
        return arnoldi(operator.random_walk(), eigenpairs, tolerance=tolerance, seed=settings.seed)
    noise = np.random.default_rng(settings.seed).standard_normal(len(points))
    signal = np.sin(6 * points).sum(1) + 0.1 * noise
    if settings.solver == "function":
        return apply_function(_heat_kernel, operator.normalised(), signal, tolerance=tolerance)
    system = operator.plus_noise(settings.noise)
    options: Options = {"tolerance": tolerance, "sums": settings.sums, "estimate_every": 20}
    if settings.rank:
        options["preconditioner"] = system.preconditioner(settings.rank, settings.seed)
    solver: Any = {"cg": cg, "minres": minres, "gmres": gmres}[settings.solver]
    return solver(system, signal, **options)


def _time_solve(points: NDArray, method: str, settings: LabSettings) -> tuple[Solve, str]:
    """The solve, and why it fell short, if it did."""
    trace = []
    with progress.stage("Solves") as solving:
        operator = _operator(points, method, settings, products=100)
        solver = SOLVERS[settings.solver]
        detail = f"{solver} on {len(points):,} points; {operator.description}"
        progress.describe(detail, tolerance=settings.residual)
        for step, values in traced(_solver_steps(points, operator, settings)):
            trace.append((step.products, values))
            status = str(step.status)
            problem = step.message
            if status == "running" and solving.seconds > _SOLVE_TIME_FACTOR * settings.time_limit:
                status = "out of time"
                problem = f"{solver} met the time limit. Raise it under Advanced."
                break
    solve = Solve(method, points=len(points), seconds=solving.seconds, status=status, trace=trace)
    return solve, problem
