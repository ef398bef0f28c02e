"""Choosing a metric on held-out rows."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.metric_learning.account import EUCLIDEAN
from kernelscope.metric_learning.base import MetricLearner, seed_of
from kernelscope.metric_learning.candidates import WIDE, Family, families, plain_title
from kernelscope.metric_learning.factor import (
    DenseFactor,
    Factor,
    SubspaceFactor,
    keeping_spread,
    peak_signs,
)
from kernelscope.metric_learning.neighbours import folds, judge, subsampled

_FOLDS = 5
_BLENDED = 8  # the winner of a noisy contest is partly lucky; an average of the best is steadier
_CAUTION = 1.5  # standard errors by which a candidate must beat Euclidean distance

# The size of one fold. Its training rows are fewer in a wide table.
_MOST_CELLS = 4_000_000
_MOST_KNOWN = 3000
_FEWEST_KNOWN = 500
_MOST_QUERIES = 300

# A held-out row's loss.
_IMPURITY_WEIGHT = 0.7  # of the share of its five nearest neighbours that have another class
_ERROR_WEIGHT = 0.3  # of the error of its nearest neighbour


class AutoMetric(MetricLearner):
    """A metric chosen among many candidates by its neighbours on held-out rows.

    It tries IGML, EIGML, SIGML and local Fisher analysis with re-weighted axes, and plain column
    weights. It averages up to eight of those that clearly beat Euclidean distance, and keeps
    that if none does. Past 400 columns it takes the single best of EIGML and column weights.

    Parameters
    ----------
    n_components : int, optional
        Keep only this many principal axes of the learned space.
    random_state : int, RandomState or None, default 0
        Seeds the folds and the candidates.

    Attributes
    ----------
    components_ : ndarray of shape (dimensions, columns)
        L, with the metric A = LᵀL.
    choice_ : str
        The name of the best candidate, or "Euclidean distance".
    scores_ : dict of str to float
        For each candidate, the share of held-out rows' nearest neighbours that have another
        label. The very nearest counts most.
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
    >>> learner = ks.AutoMetric(n_components=2).fit(X, y)
    >>> learner.scores_[learner.choice_] <= learner.scores_["Euclidean distance"]
    True
    >>> learner.transform(X).shape
    (60, 2)
    """

    def __init__(self, n_components: int | None = None, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _learn(self, rows: NDArray, classes: NDArray, groups: NDArray | None) -> Factor:
        seed = seed_of(self.random_state)
        euclidean = SubspaceFactor.diagonal_only(np.ones(rows.shape[1]))
        with progress.stage("Trying candidates") as trying:
            losses, family_of = _held_out_losses(
                rows, classes, groups, euclidean=euclidean, seed=seed
            )
            trying.detail = f"{len(losses)} metrics on held-out folds"
        self.scores_ = {name: float(loss.mean()) for name, loss in losses.items()}

        winners = _clear_winners(losses, self.scores_)
        if not winners:
            self.choice_ = EUCLIDEAN
            self.description_ = f"{EUCLIDEAN}, which nothing clearly beat"
            return euclidean
        best = winners[:_BLENDED] if rows.shape[1] <= WIDE else winners[:1]
        with progress.stage("Final fit", plain_title(best[0])), progress.unlisted():
            centred = rows - rows.mean(0)
            refitted: dict[str, Factor] = {}
            for family in dict.fromkeys(family_of[name] for name in best):
                refitted.update(family(centred, classes, seed))
            self.choice_ = best[0]
            self.description_ = plain_title(best[0])
            if len(best) > 1:
                self.description_ += f"; averaged with the next {len(best) - 1} best"
            return _average([refitted.get(name, euclidean) for name in best], centred)


def _clear_winners(losses: dict[str, NDArray], scores: dict[str, float]) -> list[str]:
    """The candidates that clearly beat Euclidean distance, the best first."""
    gains = {name: scores[EUCLIDEAN] - score for name, score in scores.items()}
    standard_errors = {
        name: (loss - losses[EUCLIDEAN]).std() / np.sqrt(len(loss)) for name, loss in losses.items()
    }
    winners = [name for name in losses if gains[name] > _CAUTION * standard_errors[name] + 1e-9]
    # Among near equals, the one that departs less from Euclidean distance is the safer.
    return sorted(winners, key=lambda name: standard_errors[name] / 2 - gains[name])


def _average(factors: list[Factor], centred: NDArray) -> Factor:
    """The mean of the metrics, each scaled to leave the rows' total variance as it is."""
    scaled = [keeping_spread(factor, centred).times(len(factors) ** -0.5) for factor in factors]
    if len(scaled) == 1:
        return scaled[0]
    stacked = np.vstack([factor.columns() for factor in scaled])
    _, values, axes = np.linalg.svd(stacked, full_matrices=False)
    return DenseFactor((peak_signs(axes) * values)[:, None] * axes)


def _held_out_losses(
    rows: NDArray, classes: NDArray, groups: NDArray | None, *, euclidean: Factor, seed: int
) -> tuple[dict[str, NDArray], dict[str, Family]]:
    """The loss of each held-out row under each candidate, and the family that makes each.

    A candidate that some fold could not make gets no losses.
    """
    random = np.random.default_rng(seed)
    most_known = min(_MOST_KNOWN, max(_FEWEST_KNOWN, _MOST_CELLS // rows.shape[1]))
    family_of = {}
    by_fold: dict[str, list[NDArray]] = defaultdict(list)
    for train, test in folds(classes, groups, count=_FOLDS, random=random):
        train = subsampled(train, most_known, random)
        test = subsampled(test, _MOST_QUERIES, random)
        centre = rows[train].mean(0)
        known = rows[train] - centre
        queries = rows[test] - centre
        candidates = {EUCLIDEAN: euclidean}
        if known.any():  # identical rows give nothing to fit
            with progress.unlisted():
                for family in families(rows.shape[1]):
                    for name, factor in family(known, classes[train], seed):
                        candidates[name] = factor
                        family_of[name] = family
        for name, factor in candidates.items():
            verdicts = judge(
                known=factor.apply(known),
                classes=classes[train],
                queries=factor.apply(queries),
                truth=classes[test],
            )
            loss = _IMPURITY_WEIGHT * verdicts.impurity + _ERROR_WEIGHT * verdicts.wrong
            by_fold[name].append(loss)
    fold_count = len(by_fold[EUCLIDEAN])
    losses = {
        name: np.concatenate(parts) for name, parts in by_fold.items() if len(parts) == fold_count
    }
    return losses, family_of
