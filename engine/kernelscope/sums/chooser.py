"""From a method's name to its plan; `auto` takes the lowest estimated cost."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kernelscope.notices import InputError
from kernelscope.sums.direct import StoredMatrix, direct_plans
from kernelscope.sums.dual_tree import DualTreeSum
from kernelscope.sums.fgt import FastGaussTransform
from kernelscope.sums.ifgt import ImprovedFastGaussTransform
from kernelscope.sums.nystrom import NystromSum
from kernelscope.sums.plan import Plan, Problem
from kernelscope.sums.separable import SeparableSum
from kernelscope.sums.trees import Tree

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
    building = Tree.build_cost(problem.points, problem.dimensions)
    for name, make in _PLANS.items():
        looking = 0.002 + problem.points * 2e-7
        looking += building * (name in ("dual-tree", "ifgt") and "trees" not in vars(problem))
        if min(map(usage.cost, plans)) < 3 * looking:
            continue
        if name != "dual-tree" or _prunable(problem, tolerance):
            with suppress(InputError):
                plans.append(make(problem, tolerance))
    return sorted(plans, key=usage.cost)


def _prunable(problem: Problem, tolerance: float) -> bool:
    """Whether a sample of the matrix has many entries that trees could skip or average."""
    random = np.random.default_rng(0)
    x, y = (p[random.integers(len(p), size=100)] for p in (problem.targets, problem.sources))
    with np.errstate(over="ignore"):
        entries = problem.kernel(x, y)
    repeated = len(np.unique(entries[0])) < 60
    return bool(
        tolerance >= 1e-4
        or repeated
        or (entries < tolerance).mean() > 0.1
        or np.ptp(entries) < 100 * tolerance
    )


def first_prepared(plans: list[Plan]) -> Plan:
    """A plan may find only now that it needs too much memory; then the next one serves."""
    for plan in plans[:-1]:
        with suppress(InputError):
            plan.prepare()
            return plan
    plans[-1].prepare()
    return plans[-1]
