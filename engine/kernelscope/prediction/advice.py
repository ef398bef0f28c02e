"""Which rows to label next, and which labels to look at again."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.prediction.fitting import Fit
from kernelscope.prediction.held_out import held_out
from kernelscope.prediction.space import RowSpace


def questions(space: RowSpace, codes: NDArray, fit: Fit | None, count: int) -> NDArray[np.intp]:
    """The unlabelled rows most worth labelling, best first."""
    unlabelled = np.flatnonzero(codes < 0)
    if fit is None:
        return np.random.default_rng(space.seed).permutation(unlabelled)[:count]
    return unlabelled[np.argsort(fit.probabilities[unlabelled].max(1))[:count]]


def suspects(space: RowSpace, codes: NDArray, fit: Fit) -> NDArray[np.intp]:
    """The rows whose labels the other labels contradict, worst first."""
    scored = held_out(space, codes, None)
    if scored is None:
        return np.empty(0, np.intp)
    return np.flatnonzero((scored.predicted >= 0) & (scored.predicted != codes))
