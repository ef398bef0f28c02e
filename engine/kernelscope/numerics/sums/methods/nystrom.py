"""The Nyström approximation: the baseline, with no guarantee."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.numerics.sums.methods.direct import direct_plans
from kernelscope.numerics.sums.plan import Plan, Problem

_SMALLEST_EIGENVALUE = 1e-8  # of the largest; below it, the inverse would amplify rounding


class NystromSum(Plan):
    """K(targets, sources) ≈ K(targets, S) K(S, S)⁺ K(S, sources), for a random sample S."""

    method = "nystrom"
    guaranteed = False

    def __init__(self, problem: Problem, samples: int, seed: int) -> None:
        sources, self._kernel = problem.sources, problem.kernel
        drawn = np.random.default_rng(seed).choice(len(sources), min(samples, len(sources)), False)
        self._sample = sources[drawn]
        self._inward, self._outward = (
            min(direct_plans(part, 1e-6), key=lambda plan: plan.product_cost(1))
            for part in (
                Problem(sources, self._sample, self._kernel),
                Problem(self._sample, problem.targets, self._kernel),
            )
        )
        self.setup_cost = len(drawn) ** 3 * 2e-10
        self.description = f"Nyström with {len(drawn):,} samples"

    def product_cost(self, columns: int) -> float:
        return self._inward.product_cost(columns) + self._outward.product_cost(columns)

    def prepare(self) -> None:
        self._inward.prepare()
        self._outward.prepare()
        values, vectors = np.linalg.eigh(self._kernel(self._sample, self._sample))
        kept = np.abs(values) > _SMALLEST_EIGENVALUE * np.abs(values).max()
        self._values, self._vectors = values[kept, None], vectors[:, kept]

    def __call__(self, weights: NDArray) -> NDArray:
        return self._outward(
            self._vectors @ (self._vectors.T @ self._inward(weights) / self._values)
        )
