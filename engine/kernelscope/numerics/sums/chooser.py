"""From a method's name to its plan; `auto` takes the lowest estimated cost."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kernelscope.core.notices import InputError
from kernelscope.numerics.sums.methods.direct import StoredMatrix, direct_plans
from kernelscope.numerics.sums.methods.nystrom import NystromSum
from kernelscope.numerics.sums.plan import Plan, Problem
from kernelscope.numerics.sums.trees import Tree

# Estimating a method's cost takes time too. It is done only where the best plan so far costs
# this many times as much. On a grid, trees win only where the kernel is so narrow that the
# separable product's ranks run away, so the ratio is higher there.
_WORTH_ESTIMATING = 3
_WORTH_ESTIMATING_ON_GRID = 15

# What a sample of the matrix must show for a method to be estimated at all.
# benchmarks/chooser.py compares the resulting choices with the fastest method.
_SAMPLED_POINTS = 150  # of the sources, and of the targets
_TREE_DENSITY_LIMIT = 0.9  # the share of entries above the tolerance
_TREE_FLAT_RANGE = 100  # in tolerances
_TREE_DISTINCT_LIMIT = 90  # entries in a sampled row; fewer suggest repeated points
_TREE_LOOSE_TOLERANCE = 1e-4
_FGT_NEIGHBOURS = 20  # times 4^dimensions
_IFGT_NEIGHBOURS = 3000


@dataclass(frozen=True)
class Usage:
    """What the operator is expected to be used for, and how its baseline samples."""

    products: int = 1
    columns: int = 1
    samples: int = 1000
    seed: int = 0

    def cost(self, plan: Plan) -> float:
        return plan.setup_cost + self.products * plan.product_cost(self.columns)


def _fast_methods() -> dict[str, Callable[[Problem, float], Plan]]:
    """They are slow to import, and small problems never need them."""
    from kernelscope.numerics.sums.methods.dual_tree import DualTreeSum
    from kernelscope.numerics.sums.methods.fgt import FastGaussTransform
    from kernelscope.numerics.sums.methods.ifgt import ImprovedFastGaussTransform
    from kernelscope.numerics.sums.methods.separable import SeparableSum

    return {
        "fgt": FastGaussTransform,
        "separable": SeparableSum,
        "dual-tree": DualTreeSum,
        "ifgt": ImprovedFastGaussTransform,
    }


def candidates(problem: Problem, method: str, tolerance: float, usage: Usage) -> list[Plan]:
    """Plans that are not yet prepared, cheapest first; only one unless the method is `auto`."""
    if method == "nystrom":
        return [NystromSum(problem, usage.samples, usage.seed)]
    if method not in ("auto", "direct"):
        return [_fast_methods()[method](problem, tolerance)]
    if StoredMatrix.suits(problem, usage.products):
        return [StoredMatrix(problem)]
    plans = [min(direct_plans(problem, tolerance), key=usage.cost)]
    if method == "direct":
        return plans
    tree_cost = Tree.build_cost(problem.point_count, problem.dimensions)
    promising = None
    for name, make_plan in _fast_methods().items():
        estimating_cost = 0.002 + problem.point_count * 2e-7
        if name in ("dual-tree", "ifgt") and not problem.has_trees:
            estimating_cost += tree_cost
        best = min(plans, key=usage.cost)
        ratio = _WORTH_ESTIMATING_ON_GRID if best.method == "separable" else _WORTH_ESTIMATING
        if usage.cost(best) <= ratio * estimating_cost:
            continue
        if promising is None:
            promising = _promising_methods(problem, tolerance)
        if name in promising:
            with suppress(InputError):  # the method does not serve this problem
                plans.append(make_plan(problem, tolerance))
    return sorted(plans, key=usage.cost)


def _promising_methods(problem: Problem, tolerance: float) -> set[str]:
    """The methods that a sample of the matrix does not rule out."""
    random = np.random.default_rng(0)
    targets = problem.targets[random.integers(len(problem.targets), size=_SAMPLED_POINTS)]
    sources = problem.sources[random.integers(len(problem.sources), size=_SAMPLED_POINTS)]
    with np.errstate(over="ignore"):
        entries = problem.kernel(targets, sources)
    density = float((entries > tolerance).mean())
    names = {"separable"}
    if (
        density < _TREE_DENSITY_LIMIT
        or np.ptp(entries) < _TREE_FLAT_RANGE * tolerance
        or len(np.unique(entries[0])) < _TREE_DISTINCT_LIMIT
        or tolerance >= _TREE_LOOSE_TOLERANCE
    ):
        names.add("dual-tree")
    # A series pays only where it stands for many neighbours. The sample can miss a low density.
    neighbours = (density + 1e-4) * len(problem.sources)
    if neighbours > _FGT_NEIGHBOURS * 4**problem.dimensions:
        names.add("fgt")
    if problem.dimensions > 3 and neighbours > _IFGT_NEIGHBOURS:
        names.add("ifgt")
    return names


def first_prepared(plans: list[Plan]) -> Plan:
    """Prepare plans in order, and return the first that does not need too much memory."""
    for plan in plans[:-1]:
        with suppress(InputError):
            plan.prepare()
            return plan
    plans[-1].prepare()
    return plans[-1]
