"""The Nyström approximation: the baseline, with no guarantee."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.numerics.sums.methods.direct import direct_plans
from kernelscope.numerics.sums.plan import Plan, Problem

_SMALLEST_EIGENVALUE = 1e-8  # of the largest; below it, the inverse would amplify rounding
_FACTOR_TOLERANCE = 1e-6  # of the sums to and from the sample


def _cheapest_direct_sum(problem: Problem) -> Plan:
    plans = direct_plans(problem, _FACTOR_TOLERANCE)
    return min(plans, key=lambda plan: plan.product_cost(columns=1))


class NystromSum(Plan):
    """K(targets, sources) ≈ K(targets, S) K(S, S)⁺ K(S, sources), for a random sample S."""

    method = "nystrom"
    guaranteed = False

    def __init__(self, problem: Problem, samples: int, seed: int) -> None:
        sources = problem.sources
        count = min(samples, len(sources))
        drawn = np.random.default_rng(seed).choice(len(sources), count, replace=False)
        self._kernel = problem.kernel
        self._sample = sources[drawn]
        self._to_sample = _cheapest_direct_sum(Problem(sources, self._sample, self._kernel))
        self._to_targets = _cheapest_direct_sum(
            Problem(self._sample, problem.targets, self._kernel)
        )
        self.setup_cost = count**3 * 2e-10  # the eigendecomposition
        self.description = f"Nyström with {count:,} samples"

    def product_cost(self, columns: int) -> float:
        return self._to_sample.product_cost(columns) + self._to_targets.product_cost(columns)

    def prepare(self) -> None:
        self._to_sample.prepare()
        self._to_targets.prepare()
        eigenvalues, eigenvectors = np.linalg.eigh(self._kernel(self._sample, self._sample))
        kept = np.abs(eigenvalues) > _SMALLEST_EIGENVALUE * np.abs(eigenvalues).max()
        self._eigenvalues = eigenvalues[kept, None]
        self._eigenvectors = eigenvectors[:, kept]

    def __call__(self, weights: NDArray) -> NDArray:
        coefficients = self._eigenvectors.T @ self._to_sample(weights) / self._eigenvalues
        return self._to_targets(self._eigenvectors @ coefficients)
