"""From a method's name to its plan; `auto` takes the lowest estimated cost."""

from contextlib import suppress
from dataclasses import dataclass

from kernelscope.notices import InputError
from kernelscope.sums.direct import direct_plans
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
    plans = [min(direct_plans(problem, tolerance), key=usage.cost)]
    if method == "direct":
        return plans
    # Estimating costs time too. A method is looked at only where that is small beside the best.
    building = Tree.build_cost(problem.points, problem.dimensions)
    looking = {"fgt": 0.002, "separable": 0.06, "dual-tree": building, "ifgt": building + 0.004}
    for name, make in _PLANS.items():
        if min(map(usage.cost, plans)) > 3 * looking[name]:
            with suppress(InputError):
                plans.append(make(problem, tolerance))
    return sorted(plans, key=usage.cost)


def first_prepared(plans: list[Plan]) -> Plan:
    """A plan may find only now that it needs too much memory; then the next one serves."""
    for plan in plans[:-1]:
        with suppress(InputError):
            plan.prepare()
            return plan
    plans[-1].prepare()
    return plans[-1]
