"""Adaptive tolerances and the preconditioner, on W + I over 100,000 clustered points in 3-D."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from common import row

import kernelscope as ks
from kernelscope.lab.points import generated
from kernelscope.numerics.krylov.steps import follow

POINTS = generated("clusters", 100_000, 3)
B = np.sin(6 * POINTS).sum(1) + 0.1 * np.random.default_rng(0).standard_normal(len(POINTS))
FIXED_TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)


class Solve(NamedTuple):
    converged: bool
    steps: int
    seconds: float


def solve(solver: Callable, sum_tolerance: float, rank: int = 0, **options: Any) -> Solve:
    """Solve to a true residual of 1e-6. The time includes set-up and the certifying product."""
    started = time.perf_counter()
    system = ks.KernelOperator(
        POINTS, ks.Gaussian(0.05), method="auto", tolerance=sum_tolerance, products=100
    ).plus_noise(1.0)
    preconditioner = system.preconditioner(rank) if rank else None
    step = follow(solver(system, B, preconditioner=preconditioner, **options))
    return Solve(step.converged, step.iteration, time.perf_counter() - started)


def adaptive_gmres(restart: int) -> None:
    """Adaptive sums against the loosest fixed tolerance with which GMRES converges."""

    def run(sum_tolerance: float, sums: str) -> Solve:
        return solve(ks.gmres, sum_tolerance, sums=sums, restart=restart)

    loosest = next(tolerance for tolerance in FIXED_TOLERANCES if run(tolerance, "fixed").converged)
    fixed = []
    adaptive = []
    for _ in range(3):
        fixed.append(run(loosest, "fixed"))
        adaptive.append(run(1e-6, "adaptive"))
    assert adaptive[0].converged
    fixed_time = np.median([result.seconds for result in fixed])
    adaptive_time = np.median([result.seconds for result in adaptive])
    speedup = fixed_time / adaptive_time
    row(
        f"Adaptive GMRES({restart})",
        f"{adaptive_time:.1f} s ({adaptive[0].steps} steps) against "
        f"{fixed_time:.1f} s ({fixed[0].steps} steps at {loosest:g}): {speedup:.2f}×",
    )


def preconditioned_cg() -> None:
    plain = solve(ks.cg, sum_tolerance=1e-6)
    preconditioned = solve(ks.cg, sum_tolerance=1e-6, rank=300)
    assert plain.converged and preconditioned.converged
    row(
        "Preconditioned CG, rank 300",
        f"{preconditioned.steps} steps in {preconditioned.seconds:.1f} s "
        f"against {plain.steps} in {plain.seconds:.1f} s",
    )


if __name__ == "__main__":
    solve(ks.cg, sum_tolerance=1e-2, rank=10, sums="adaptive", max_iterations=3)  # to warm up
    adaptive_gmres(restart=100)
    adaptive_gmres(restart=40)
    preconditioned_cg()
