"""How well labels are predicted when they are hidden from the classifier."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.prediction.fitting import learn
from kernelscope.prediction.regression import MOST_POINTS
from kernelscope.prediction.space import RowSpace

_FOLDS = 5
_FOLDS_FOR_MANY_LABELS = 3
_MOST_TRAINING_ROWS = 7000  # of a fold; more would take long, and add little


class HeldOut(NamedTuple):
    accuracy: float
    balanced_accuracy: float
    confusion: NDArray  # true class × predicted class, up to the last class that has a label
    rows: int
    by_groups: bool
    predicted: NDArray  # for each row of the table; -1 if it was not scored


def held_out(space: RowSpace, codes: NDArray, groups: NDArray | None) -> HeldOut | None:
    """Cross-validation, in which all that is learned from labels is learned anew in each fold.

    Whole groups are held out, unless a class has all its labels in one. A class with a single
    label is not scored. None if fewer than two classes can be.
    """
    labelled = np.flatnonzero(codes >= 0)
    given = codes[labelled]
    sizes = np.bincount(given)
    if np.count_nonzero(sizes > 1) < 2:
        return None
    is_scored = sizes[given] > 1
    count = _FOLDS if len(labelled) <= MOST_POINTS else _FOLDS_FOR_MANY_LABELS
    random = np.random.default_rng(space.seed)
    folds = None
    if groups is not None:
        folds = _group_folds(given, np.asarray(groups)[labelled], count)
    by_groups = folds is not None
    if folds is None:
        folds = _row_folds(given, count, random)

    predicted = np.full(len(codes), -1)
    with progress.stage("Held-out accuracy"), serial_blas():
        used = np.unique(folds[is_scored])
        for done, fold in enumerate(used):
            progress.advance(done / len(used), "Folds")
            training = random.permutation(labelled[folds != fold])[:_MOST_TRAINING_ROWS]
            hidden = labelled[(folds == fold) & is_scored]
            with progress.unlisted():
                predicted[hidden] = _predict(space, codes, training=training, hidden=hidden)
    return _summary(codes, predicted, by_groups=by_groups)


def _predict(space: RowSpace, codes: NDArray, *, training: NDArray, hidden: NDArray) -> NDArray:
    given = codes[training]
    if (given == given[0]).all():
        return np.full(len(hidden), given[0])
    predictor, _ = learn(space, training, given, classes=codes.max() + 1)
    return predictor.at(space.places.at(hidden)).argmax(1)


def _row_folds(given: NDArray, count: int, random: np.random.Generator) -> NDArray:
    """Each class is dealt out over the folds."""
    folds = np.empty(len(given), np.intp)
    folds[np.lexsort((random.random(len(given)), given))] = np.arange(len(given)) % count
    return folds


def _group_folds(given: NDArray, groups: NDArray, count: int) -> NDArray | None:
    """Each group, largest first, joins the fold that has least of its classes."""
    group_of, _ = pd.factorize(groups, use_na_sentinel=False)
    members = np.zeros((group_of.max() + 1, given.max() + 1))
    np.add.at(members, (group_of, given), 1)
    sizes = members.sum(0)
    if (np.count_nonzero(members, axis=0)[sizes > 1] < 2).any():
        return None
    shares = members / np.maximum(sizes, 1)
    in_folds = np.zeros((count, len(sizes)))
    fold_of = np.empty(len(shares), np.intp)
    for group in np.argsort(-shares.sum(1), kind="stable"):
        fold_of[group] = np.argmin(in_folds @ shares[group])
        in_folds[fold_of[group]] += shares[group]
    return fold_of[group_of]


def _summary(codes: NDArray, predicted: NDArray, *, by_groups: bool) -> HeldOut:
    is_scored = predicted >= 0
    confusion = np.zeros((codes.max() + 1, codes.max() + 1), int)
    np.add.at(confusion, (codes[is_scored], predicted[is_scored]), 1)
    sizes = confusion.sum(1)
    recalls = confusion.diagonal()[sizes > 0] / sizes[sizes > 0]
    return HeldOut(
        accuracy=float(confusion.trace() / sizes.sum()),
        balanced_accuracy=float(recalls.mean()),
        confusion=confusion,
        rows=int(sizes.sum()),
        by_groups=by_groups,
        predicted=predicted,
    )
