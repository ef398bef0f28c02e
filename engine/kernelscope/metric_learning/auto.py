"""Choosing a metric on held-out rows."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.metric_learning.base import MetricLearner, seed_of
from kernelscope.metric_learning.candidates import WIDE, Family, families
from kernelscope.metric_learning.factor import DenseFactor, Factor, SubspaceFactor, keeping_spread
from kernelscope.metric_learning.neighbours import folds, judge, subsampled

EUCLIDEAN = "Euclidean distance"
_FOLDS = 5
_BLENDED = 8  # the winner of a noisy contest is partly lucky; an average of the best is steadier
_CAUTION = 1.5  # standard errors by which a candidate must beat Euclidean distance
_MOST_CELLS, _MOST_KNOWN, _MOST_QUERIES = 4_000_000, 3000, 300  # in one fold


class AutoMetric(MetricLearner):
    """Tries IGML, EIGML, SIGML and local Fisher analysis with re-weighted axes, and plain column
    weights, on held-out folds. Averages the best of those that clearly beat Euclidean distance,
    and keeps that if none does.

    Fitted: `choice_`, and `scores_`, which gives for each candidate the share of held-out rows'
    nearest neighbours that have another label.
    """

    def __init__(self, n_components: int | None = None, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> Factor:
        seed, plain = (
            seed_of(self.random_state),
            SubspaceFactor.diagonal_only(np.ones(rows.shape[1])),
        )
        with progress.stage("Trying candidates") as trying:
            losses, makers = _held_out_losses(rows, classes, groups, plain, seed)
            trying.detail = f"{len(losses)} metrics on held-out folds"
        self.scores_ = {name: float(loss.mean()) for name, loss in losses.items()}

        errors = {n: (x - losses[EUCLIDEAN]).std() / np.sqrt(len(x)) for n, x in losses.items()}
        gains = {name: self.scores_[EUCLIDEAN] - score for name, score in self.scores_.items()}
        clear = [name for name in losses if gains[name] > _CAUTION * errors[name] + 1e-9]
        # Among near equals, the one that departs less from Euclidean distance is the safer.
        clear.sort(key=lambda name: errors[name] / 2 - gains[name])
        if not clear:
            self.choice_, self.description_ = EUCLIDEAN, f"{EUCLIDEAN}, which nothing clearly beat"
            return plain
        with progress.stage("Final fit", clear[0]), progress.unlisted():
            centred, best = rows - rows.mean(0), clear[: _BLENDED if rows.shape[1] <= WIDE else 1]
            made: dict[str, Factor] = {}
            for family in dict.fromkeys(makers[name] for name in best):
                made.update(family(centred, classes, seed))
            self.choice_ = self.description_ = best[0]
            if len(best) > 1:
                self.description_ += f"; averaged with the next {len(best) - 1} best"
            return _average([made.get(name, plain) for name in best], centred)


def _average(factors: list[Factor], centred: NDArray) -> Factor:
    """The mean of the metrics, each scaled to leave the rows' total variance as it is."""
    scaled = [keeping_spread(factor, centred).times(len(factors) ** -0.5) for factor in factors]
    if len(scaled) == 1:
        return scaled[0]
    _, values, axes = np.linalg.svd(np.vstack([f.columns() for f in scaled]), full_matrices=False)
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])
    return DenseFactor((signs * values)[:, None] * axes)


def _held_out_losses(
    rows: NDArray, classes: NDArray, groups: NDArray | None, plain: Factor, seed: int
) -> tuple[dict[str, NDArray], dict[str, Family]]:
    random, makers = np.random.default_rng(seed), {}
    parts: dict[str, list[NDArray]] = defaultdict(list)
    for train, test in folds(classes, groups, _FOLDS, random):
        train = subsampled(train, min(_MOST_KNOWN, max(500, _MOST_CELLS // rows.shape[1])), random)
        test = subsampled(test, _MOST_QUERIES, random)
        centre = rows[train].mean(0)
        known, queries, tried = rows[train] - centre, rows[test] - centre, {EUCLIDEAN: plain}
        for family in families(rows.shape[1]) if known.any() else ():
            with progress.unlisted():
                for name, factor in family(known, classes[train], seed):
                    tried[name], makers[name] = factor, family
        for name, factor in tried.items():
            found = judge(factor.apply(known), classes[train], factor.apply(queries), classes[test])
            parts[name].append(0.7 * found.strangers + 0.3 * found.wrong)
    complete = len(parts[EUCLIDEAN])
    return {name: np.concatenate(p) for name, p in parts.items() if len(p) == complete}, makers
