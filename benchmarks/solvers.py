"""Adaptive tolerances and the preconditioner, on W + I over 100,000 clustered points in 3-D."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from common import row

import kernelscope as ks
from kernelscope.lab.points import generated
from kernelscope.numerics.krylov.steps import follow

POINTS = generated("clusters", 100_000, 3)
B = np.sin(6 * POINTS).sum(1) + 0.1 * np.random.default_rng(0).standard_normal(len(POINTS))


def solve(solver: Callable, tolerance: float, rank: int = 0, **options: Any) -> tuple[Any, float]:
    """To a true residual of 1e-6, set-up and the certifying product included."""
    started = time.perf_counter()
    system = ks.KernelOperator(
        POINTS, ks.Gaussian(0.05), "auto", tolerance, products=100
    ).plus_noise(1.0)
    preconditioner = system.preconditioner(rank) if rank else None
    step = follow(solver(system, B, preconditioner=preconditioner, **options))
    return step, time.perf_counter() - started


def adaptive_gmres(restart: int) -> None:
    def run(tolerance: float, sums: str) -> tuple[Any, float]:
        return solve(ks.gmres, tolerance, sums=sums, restart=restart)

    loosest = next(t for t in (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9) if run(t, "fixed")[0].converged)
    runs = [(run(loosest, "fixed"), run(1e-6, "adaptive")) for _ in range(3)]
    fixed, adaptive = np.median([[a[1], b[1]] for a, b in runs], axis=0)
    (fixed_step, _), (step, _) = runs[0]
    assert step.converged
    measured = (
        f"{adaptive:.1f} s ({step.iteration} steps) against {fixed:.1f} s ({fixed_step.iteration} "
        f"steps at {loosest:g}): {fixed / adaptive:.2f}×"
    )
    row(f"Adaptive GMRES({restart})", measured, "≥ 1.5×", fixed >= 1.5 * adaptive)


def preconditioned_cg() -> None:
    (plain, slow), (helped, fast) = solve(ks.cg, 1e-6), solve(ks.cg, 1e-6, rank=300)
    assert plain.converged and helped.converged
    measured = f"{helped.iteration} steps in {fast:.1f} s against {plain.iteration} in {slow:.1f} s"
    met = 3 * helped.iteration <= plain.iteration and fast < slow
    row("Preconditioned CG, rank 300", measured, "≤ a third, and less time", met)


if __name__ == "__main__":
    solve(ks.cg, 1e-2, rank=10, sums="adaptive", max_iterations=3)  # warm
    adaptive_gmres(100)
    adaptive_gmres(40)
    preconditioned_cg()
