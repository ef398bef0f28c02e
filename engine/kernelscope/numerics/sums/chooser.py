"""From a method's name to its plan; `auto` takes the lowest estimated cost."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.methods.direct import StoredMatrix, direct_plans
from kernelscope.numerics.sums.methods.dual_tree import DualTreeSum
from kernelscope.numerics.sums.methods.fgt import FastGaussTransform
from kernelscope.numerics.sums.methods.ifgt import ImprovedFastGaussTransform
from kernelscope.numerics.sums.methods.nystrom import NystromSum
from kernelscope.numerics.sums.methods.separable import SeparableSum
from kernelscope.numerics.sums.plan import Plan, Problem
from kernelscope.numerics.sums.trees import Tree

_PLANS = {
    "fgt": FastGaussTransform,
    "separable": SeparableSum,
    "dual-tree": DualTreeSum,
    "ifgt": ImprovedFastGaussTransform,
}


@dataclass(frozen=True)
class Usage:
    """What the operator is expected to be used for, and how its baseline samples."""

    products: int = 1
    columns: int = 1
    samples: int = 1000
    seed: int = 0

    def cost(self, plan: Plan) -> float:
        return plan.setup_cost + self.products * plan.product_cost(self.columns)


def candidates(problem: Problem, method: str, tolerance: float, usage: Usage) -> list[Plan]:
    """Plans that are not yet prepared, cheapest first; only one unless the method is `auto`."""
    if method == "nystrom":
        return [NystromSum(problem, usage.samples, usage.seed)]
    if method in _PLANS:
        return [_PLANS[method](problem, tolerance)]
    if StoredMatrix.suits(problem, usage.products):
        return [StoredMatrix(problem)]
    plans = [min(direct_plans(problem, tolerance), key=usage.cost)]
    if method == "direct":
        return plans
    # Estimating costs time too. A method is looked at only where that is small beside the best.
    building, promising = Tree.build_cost(problem.points, problem.dimensions), None
    for name, make in _PLANS.items():
        looking = 0.002 + problem.points * 2e-7
        looking += building * (name in ("dual-tree", "ifgt") and "trees" not in vars(problem))
        best = min(plans, key=usage.cost)
        # On a grid, trees win only where the kernel is so narrow that the ranks run away.
        if usage.cost(best) > (15 if best.method == "separable" else 3) * looking:
            promising = promising or _promising(problem, tolerance)
            with suppress(InputError):
                plans += [make(problem, tolerance)] if name in promising else []
    return sorted(plans, key=usage.cost)


def _promising(problem: Problem, tolerance: float) -> set[str]:
    """The methods that a sample of the matrix does not rule out."""
    random = np.random.default_rng(0)
    x, y = (p[random.integers(len(p), size=150)] for p in (problem.targets, problem.sources))
    with np.errstate(over="ignore"):
        entries = problem.kernel(x, y)
    share, names = float((entries > tolerance).mean()), {"separable"}
    flat = np.ptp(entries) < 100 * tolerance or len(np.unique(entries[0])) < 90
    if share < 0.9 or flat or tolerance >= 1e-4:
        names.add("dual-tree")
    # A series pays only where it stands for many neighbours.
    neighbours = (share + 1e-4) * len(problem.sources)
    if neighbours > 20 * 4**problem.dimensions:
        names.add("fgt")
    if problem.dimensions > 3 and neighbours > 3000:
        names.add("ifgt")
    return names


def first_prepared(plans: list[Plan]) -> Plan:
    """A plan may find only now that it needs too much memory; then the next one serves."""
    for plan in plans[:-1]:
        with suppress(InputError):
            plan.prepare()
            return plan
    plans[-1].prepare()
    return plans[-1]
