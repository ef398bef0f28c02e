"""Scalable information geometry metric learning (Wang, Hu and Wang)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.checks import check_integer, check_number
from kernelscope.core.notices import InputError, Notice
from kernelscope.metric_learning import diffusion
from kernelscope.metric_learning.base import MetricLearner, require_narrow, seed_of
from kernelscope.metric_learning.factor import DenseFactor, inverse_root, row_space
from kernelscope.metric_learning.neighbours import folds, judge, subsampled

GRID = (0.1, 1.0, 10.0)
_TOLERANCE = 1e-7  # of the metric's relative change in a Lanczos step
_TUNING_TOLERANCE = 1e-2
_TUNING_FOLDS = 3
_TUNING_ROWS = 1200  # at most, on either side of a fold


def _widths_to_try(name: str, value: float | str) -> tuple[float, ...]:
    if value == "auto":
        return GRID
    return (check_number(name, value, low=1e-6, high=1e6),)


class SIGML(MetricLearner):
    """Scalable IGML, which learns from a graph that joins nearby rows of one class.

    A = (Xᵀ exp(σ_d²/2 · L) X)⁻¹, with L the graph's normalised Laplacian. It takes at most
    5,000 columns. A width left on "auto" is chosen from 0.1, 1 and 10 by cross-validation,
    which suits columns scaled to [-1, 1].

    Parameters
    ----------
    sigma : float or "auto", default "auto"
        σ. An edge weighs exp(-|x - y|² / (2 σ²)).
    sigma_d : float or "auto", default "auto"
        σ_d: how strongly directions that vary unevenly over the graph are penalised.
    rank : int, optional
        Use only this many of the Laplacian's smallest eigenpairs, and no fewer than there are
        independent columns. By default all count.
    n_components : int, optional
        Keep only this many principal axes of the learned space.
    random_state : int, RandomState or None, default 0
        Seeds the folds and the eigensolver.

    Attributes
    ----------
    components_ : ndarray of shape (dimensions, columns)
        L, with the metric A = LᵀL.
    sigma_, sigma_d_ : float
        The widths that were used.
    description_ : str
        What was learned, in a line.
    notices_ : list of Notice
        Lesser problems, such as a class of one row.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).uniform(-1, 1, (60, 4))
    >>> X[:, 0] = y + 0.05 * X[:, 0]  # only this column parts the classes
    >>> learner = ks.SIGML(sigma=1.0, sigma_d=2.0).fit(X, y)
    >>> learner.description_
    'SIGML at full rank, σ = 1, σ_d = 2'
    >>> learner.transform(X).shape
    (60, 4)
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
        sigmas = _widths_to_try("sigma", self.sigma)
        sigma_ds = _widths_to_try("sigma_d", self.sigma_d)
        needed = row_space(rows).shape[1]
        if self.rank is not None and check_integer("rank", self.rank) < needed:
            text = f"The rank must be at least the {needed} independent columns, not {self.rank}."
            raise InputError("bad-setting", text)

        self.sigma_ = sigmas[0]
        self.sigma_d_ = sigma_ds[0]
        if len(sigmas) > 1 or len(sigma_ds) > 1:
            with progress.stage("Choosing widths"):
                self.sigma_, self.sigma_d_ = self._tune(
                    rows, classes, groups, sigmas=sigmas, sigma_ds=sigma_ds
                )
        with progress.stage("SIGML"):
            (factor,), failure = self._factors(
                rows, classes, sigma=self.sigma_, sigma_ds=[self.sigma_d_], tolerance=_TOLERANCE
            )
        if failure:
            self.notices_.append(Notice("warning", "not-converged", f"{failure} Try a larger σ."))
        kind = "full rank" if self.rank is None else f"rank {min(self.rank, len(rows))}"
        self.description_ = f"SIGML at {kind}, σ = {self.sigma_:g}, σ_d = {self.sigma_d_:g}"
        return factor

    def _factors(
        self,
        rows: NDArray,
        classes: NDArray,
        *,
        sigma: float,
        sigma_ds: Sequence[float],
        tolerance: float,
    ) -> tuple[list[DenseFactor], str]:
        """The metric for each σ_d, from one solve, and the solver's message if it failed."""
        space = row_space(rows)
        if not space.size:  # a fold of zeros
            return [DenseFactor(np.eye(rows.shape[1]))] * len(sigma_ds), ""
        independent = rows @ space
        if self.rank is None or self.rank >= len(rows):
            scatter = diffusion.full_rank(
                rows, independent, classes, sigma=sigma, sigma_ds=sigma_ds, tolerance=tolerance
            )
        else:
            seed = seed_of(self.random_state)
            scatter = diffusion.low_rank(
                rows, independent, classes, sigma=sigma, rank=int(self.rank), seed=seed
            )
        roots = [inverse_root(scatter.rows(sigma_d)) for sigma_d in sigma_ds]
        return [DenseFactor(root @ space.T) for root in roots], scatter.failure

    def _tune(
        self,
        rows: NDArray,
        classes: NDArray,
        groups: NDArray | None,
        *,
        sigmas: Sequence[float],
        sigma_ds: Sequence[float],
    ) -> tuple[float, float]:
        """The σ and σ_d under which held-out rows have the fewest neighbours of another class."""
        random = np.random.default_rng(seed_of(self.random_state))
        errors = np.zeros((len(sigmas), len(sigma_ds)))
        for train, test in folds(classes, groups, count=_TUNING_FOLDS, random=random):
            train = subsampled(train, _TUNING_ROWS, random)
            test = subsampled(test, _TUNING_ROWS, random)
            for i, sigma in enumerate(sigmas):
                with progress.unlisted():
                    factors, _ = self._factors(
                        rows[train],
                        classes[train],
                        sigma=sigma,
                        sigma_ds=sigma_ds,
                        tolerance=_TUNING_TOLERANCE,
                    )
                for j, factor in enumerate(factors):
                    verdicts = judge(
                        known=factor.apply(rows[train]),
                        classes=classes[train],
                        queries=factor.apply(rows[test]),
                        truth=classes[test],
                    )
                    errors[i, j] += verdicts.impurity.sum() + verdicts.wrong.sum()
        best_sigma, best_sigma_d = np.unravel_index(errors.argmin(), errors.shape)
        return sigmas[int(best_sigma)], sigma_ds[int(best_sigma_d)]
