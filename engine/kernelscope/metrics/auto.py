"""Choosing a metric on held-out rows."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope import progress
from kernelscope.metrics.base import MetricLearner, seed_of
from kernelscope.metrics.candidates import Family, families
from kernelscope.metrics.factor import Factor, SubspaceFactor
from kernelscope.metrics.neighbours import folds, judge, thinned

EUCLIDEAN = "Euclidean distance"
_FOLDS = 5
_CAUTION = 1.5  # standard errors by which a candidate must beat Euclidean distance
_MOST_CELLS, _MOST_KNOWN, _MOST_QUERIES = 4_000_000, 3000, 300  # in one fold


class AutoMetric(MetricLearner):
    """Tries IGML, EIGML, SIGML and local Fisher analysis with re-weighted axes, and plain column
    weights, on held-out folds. Keeps Euclidean distance unless one clearly beats it.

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
        self.choice_ = max(
            clear, key=lambda name: gains[name] - errors[name] / 2, default=EUCLIDEAN
        )
        self.description_ = self.choice_ + ", which nothing clearly beat" * (not clear)
        if not clear:
            return plain
        with progress.stage("Final fit", self.choice_):
            centred = rows - rows.mean(0)
            factor = dict(makers[self.choice_](centred, classes, seed)).get(self.choice_, plain)
            sample = centred[:: 1 + centred.size // _MOST_CELLS]
            return factor.times(
                float(np.linalg.norm(sample) / (np.linalg.norm(factor.apply(sample)) or 1))
            )


def _held_out_losses(
    rows: NDArray, classes: NDArray, groups: NDArray | None, plain: Factor, seed: int
) -> tuple[dict[str, NDArray], dict[str, Family]]:
    random, makers = np.random.default_rng(seed), {}
    parts: dict[str, list[NDArray]] = defaultdict(list)
    for train, test in folds(classes, groups, _FOLDS, random):
        train = thinned(train, min(_MOST_KNOWN, max(500, _MOST_CELLS // rows.shape[1])), random)
        test = thinned(test, _MOST_QUERIES, random)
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
