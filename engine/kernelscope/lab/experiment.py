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
from kernelscope.lab.settings import SOLVER, LabSettings
from kernelscope.numerics.krylov.arnoldi import arnoldi
from kernelscope.numerics.krylov.functions import apply_function
from kernelscope.numerics.krylov.lanczos import lanczos
from kernelscope.numerics.krylov.linear import Options, cg, gmres, minres
from kernelscope.numerics.krylov.steps import Step, traced
from kernelscope.numerics.sums import kernels
from kernelscope.numerics.sums.names import METHODS
from kernelscope.numerics.sums.operator import KernelOperator

_MOST_VALUES = 200_000_000
_CHECKED_ROWS, _CHECKED_COLUMNS = 200, 3


class Timing(NamedTuple):
    method: str
    points: int
    seconds: float  # set-up and one product
    scaled: bool  # from a sample of rows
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

    def noting(self, code: str, text: str) -> "ExperimentResults":
        return replace(self, notices=(*self.notices, Notice("warning", code, text)))


def run_experiment(
    settings: LabSettings, source: sources.Source | None = None
) -> Iterator[ExperimentResults]:
    """Yields all that is known after each measurement. Without `source`, points are generated."""
    if source is None and (values := settings.count * settings.dimensions) > _MOST_VALUES:
        text = f"That is {values:,} coordinates; the limit is {_MOST_VALUES:,}. Use fewer points."
        raise InputError("too-large", text)

    def draw(count: int) -> NDArray:
        if source:
            return source(count)
        return sources.generated(settings.points, count, settings.dimensions, settings.seed)

    findings, solved_on = (
        ExperimentResults(settings),
        draw(min(settings.solver_points, settings.count)),
    )
    most = len(source(settings.count)) if source else settings.count
    steps = max(3, math.ceil(2 * math.log10(most / 1000)))
    counts = [math.ceil(most / 10 ** (k / 2)) for k in range(steps, -1, -1)]
    for method in settings.methods:
        name = METHODS[method]
        try:
            with progress.stage("Sums") as summing:
                history: list[Timing] = []
                for count in counts:
                    points = draw(count)
                    if history and len(points) <= history[-1].points:
                        continue
                    summing.detail = f"{name} on {len(points):,} points"
                    excess = _expected_seconds(history, len(points)) / settings.time_limit
                    if excess > 1 and method != "direct":
                        text = f"{name} would pass the time limit at {len(points):,} points."
                        findings = findings.noting("time-limit", text + " Raise it under Advanced.")
                        break
                    history.append(_time_sum(points, method, settings, excess))
                    yield (findings := replace(findings, timings=(*findings.timings, history[-1])))
            if settings.solver != "none":
                solve, problem = _time_solve(solved_on, method, settings)
                findings = replace(findings, solves=(*findings.solves, solve))
                if problem:
                    findings = findings.noting("not-converged", f"{name}: {problem}")
        except InputError as error:
            findings = findings.noting(error.notice.code, f"{name}: {error}")
        yield findings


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
    options |= {"samples": settings.samples, "seed": settings.seed}
    return KernelOperator(points, _kernel(settings), method, settings.tolerance, **options)


def _expected_seconds(history: list[Timing], count: int) -> float:
    if len(history) < 2:
        return 0.0
    a, b = history[-2:]
    slope = math.log(b.seconds / a.seconds) / math.log(b.points / a.points)
    return b.seconds * (count / b.points) ** (2 if b.method == "direct" else np.clip(slope, 1, 2))


def _time_sum(points: NDArray, method: str, settings: LabSettings, excess: float) -> Timing:
    n, random = len(points), np.random.default_rng(settings.seed)
    weights, seconds = random.standard_normal(n), math.inf
    rows = min(n, max(256, int(n / excess / 4))) if excess > 1 else n
    targets = points if rows == n else points[random.choice(n, rows, replace=False)]
    for _ in range(2):  # the first run may compile
        started = time.perf_counter()
        operator = _operator(points, method, settings, targets=None if rows == n else targets)
        sums = operator @ weights
        seconds = min(seconds, time.perf_counter() - started)
    # Mixed weights let errors cancel. Weight on a single point is the guarantee's worst case.
    checked, singled = (
        random.integers(rows, size=_CHECKED_ROWS),
        random.integers(n, size=_CHECKED_COLUMNS),
    )
    error = (
        np.abs(sums[checked] - operator.exact_rows(checked, weights)).max() / np.abs(weights).sum()
    )
    columns = operator @ (np.arange(n)[:, None] == singled).astype(float)
    error = max(error, np.abs(columns - operator.kernel(targets, points[singled])).max())
    promised = settings.tolerance if operator.guaranteed else None
    relative = float(error / operator._largest_entry)
    return Timing(method, n, seconds * n / rows, rows < n, relative, promised, operator.description)


def _solver_steps(
    points: NDArray, operator: KernelOperator, settings: LabSettings
) -> Iterator[Step]:
    goal, count = settings.residual, min(8, len(points))
    noise = np.random.default_rng(settings.seed).standard_normal(len(points))
    signal = np.sin(6 * points).sum(1) + 0.1 * noise
    if settings.solver == "lanczos":
        return lanczos(operator.normalised(), count, tolerance=goal, seed=settings.seed)
    if settings.solver == "arnoldi":
        return arnoldi(operator.random_walk(), count, tolerance=goal, seed=settings.seed)
    if settings.solver == "function":
        return apply_function(
            lambda x: np.exp(10 * (x - 1)), operator.normalised(), signal, tolerance=goal
        )
    system = operator.plus_noise(settings.noise)
    options: Options = {"tolerance": goal, "sums": settings.sums, "estimate_every": 20}
    if settings.rank:
        options["preconditioner"] = system.preconditioner(settings.rank, settings.seed)
    solver: Any = {"cg": cg, "minres": minres, "gmres": gmres}[settings.solver]
    return solver(system, signal, **options)


def _time_solve(points: NDArray, method: str, settings: LabSettings) -> tuple[Solve, str]:
    trace = []
    with progress.stage("Solves") as solving:
        operator = _operator(points, method, settings, products=100)
        solver = SOLVER["solver"].options[settings.solver]  # type: ignore[union-attr]
        progress.describe(
            f"{solver} on {len(points):,} points; {operator.description}", settings.residual
        )
        for step, values in traced(_solver_steps(points, operator, settings)):
            trace.append((step.products, values))
            status, problem = str(step.status), step.message
            if status == "running" and solving.seconds > 5 * settings.time_limit:
                status, problem = (
                    "out of time",
                    f"{solver} met the time limit. Raise it under Advanced.",
                )
                break
    return Solve(method, len(points), solving.seconds, status, trace), problem
