"""How well labels are predicted when they are hidden from the classifier."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.prediction.fitting import fit
from kernelscope.prediction.space import RowSpace


class HeldOut(NamedTuple):
    accuracy: float
    balanced_accuracy: float
    confusion: NDArray  # true class × predicted class
    rows: int
    by_groups: bool
    predicted: NDArray  # for each row of the table; -1 if it was not scored


def held_out(space: RowSpace, codes: NDArray, groups: NDArray | None) -> HeldOut | None:
    labelled = np.flatnonzero(codes >= 0)
    count = codes.max() + 1
    predicted = np.full(len(codes), -1)
    for fold in range(5):
        hidden = labelled[np.argsort(codes[labelled])][fold::5]
        rest = codes.copy()
        rest[hidden] = -1
        if len(np.unique(rest[rest >= 0])) > 1:
            predicted[hidden] = fit(space, rest, [""] * count).probabilities[hidden].argmax(1)
    scored = predicted >= 0
    if not scored.any():
        return None
    confusion = np.zeros((count, count), int)
    np.add.at(confusion, (codes[scored], predicted[scored]), 1)
    sizes = confusion.sum(1)
    recalls = confusion.diagonal()[sizes > 0] / sizes[sizes > 0]
    accuracy = float(confusion.trace() / sizes.sum())
    return HeldOut(accuracy, float(recalls.mean()), confusion, int(sizes.sum()), False, predicted)
