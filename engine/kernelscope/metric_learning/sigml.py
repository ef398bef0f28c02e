"""Scalable information geometry metric learning (Wang, Hu and Wang)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.core.settings import COUNT, Number
from kernelscope.metric_learning import diffusion
from kernelscope.metric_learning.base import MetricLearner, require_narrow, seed_of
from kernelscope.metric_learning.factor import DenseFactor, inverse_root, row_space
from kernelscope.metric_learning.neighbours import folds, judge, subsampled

GRID = (0.1, 1.0, 10.0)
_WIDTH = Number("", "", 1e-6, 1e6)
_TUNING_ROWS = 1200


class SIGML(MetricLearner):
    """A = (Xᵀ exp(σ_d²/2 · L) X)⁻¹, with L the normalised Laplacian of the same-class graph.

    Edges weigh exp(-|x - y|² / (2 σ²)). With `rank`, only that many of L's smallest eigenpairs
    count. A width left on "auto" is chosen from 0.1, 1 and 10 by cross-validation, which suits
    columns scaled to [-1, 1]. Fitted: `sigma_` and `sigma_d_`.
    """

    def __init__(
        self,
        sigma: float | str = "auto",
        sigma_d: float | str = "auto",
        rank: int | None = None,
        n_components: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.sigma = sigma
        self.sigma_d = sigma_d
        self.rank = rank
        self.n_components = n_components
        self.random_state = random_state

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> DenseFactor:
        require_narrow("SIGML", rows)
        sigmas, widths = (
            GRID if value == "auto" else (_WIDTH.checked(name, value),)
            for name, value in (("sigma", self.sigma), ("sigma_d", self.sigma_d))
        )
        needed = row_space(rows).shape[1]
        if self.rank is not None and COUNT.checked("rank", self.rank) < needed:
            text = f"The rank must be at least the {needed} independent columns, not {self.rank}."
            raise InputError("bad-setting", text)
        self.sigma_, self.sigma_d_ = sigmas[0], widths[0]
        if len(sigmas) * len(widths) > 1:
            with progress.stage("Choosing widths"):
                self.sigma_, self.sigma_d_ = self._tune(rows, classes, groups, sigmas, widths)
        with progress.stage("SIGML"):
            (factor,), failure = self._factors(rows, classes, self.sigma_, [self.sigma_d_], 1e-7)
        if failure:
            self.notices_.append(Notice("warning", "not-converged", f"{failure} Try a larger σ."))
        kind = "full rank" if self.rank is None else f"rank {min(self.rank, len(rows))}"
        self.description_ = f"SIGML at {kind}, σ = {self.sigma_:g}, σ_d = {self.sigma_d_:g}"
        return factor

    def _factors(
        self,
        rows: NDArray,
        classes: NDArray,
        sigma: float,
        widths: Sequence[float],
        tolerance: float,
    ) -> tuple[list[DenseFactor], str]:
        space = row_space(rows)
        if not space.size:  # a fold of zeros
            return [DenseFactor(np.eye(rows.shape[1]))] * len(widths), ""
        if self.rank is None or self.rank >= len(rows):
            found = diffusion.full_rank(rows, rows @ space, classes, sigma, widths, tolerance)
        else:
            seed = seed_of(self.random_state)
            found = diffusion.low_rank(rows, rows @ space, classes, sigma, int(self.rank), seed)
        return [DenseFactor(inverse_root(found.rows(w)) @ space.T) for w in widths], found.failure

    def _tune(
        self, rows: NDArray, classes: NDArray, groups: NDArray | None, sigmas: tuple, widths: tuple
    ) -> tuple[float, float]:
        random = np.random.default_rng(seed_of(self.random_state))
        errors = np.zeros((len(sigmas), len(widths)))
        for train, test in folds(classes, groups, 3, random):
            train, test = (
                subsampled(train, _TUNING_ROWS, random),
                subsampled(test, _TUNING_ROWS, random),
            )
            for i, sigma in enumerate(sigmas):
                with progress.unlisted():
                    factors, _ = self._factors(rows[train], classes[train], sigma, widths, 1e-2)
                for j, factor in enumerate(factors):
                    found = judge(
                        factor.apply(rows[train]),
                        classes[train],
                        factor.apply(rows[test]),
                        classes[test],
                    )
                    errors[i, j] += found.strangers.sum() + found.wrong.sum()
        best = np.unravel_index(errors.argmin(), errors.shape)
        return sigmas[best[0]], widths[best[1]]
