"""The raw score that is reported as one half, from the boxes found in held-out images."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.localisation.settings import LOWEST_SCORE

USUAL_MIDPOINT = 0.2
LEAST_MIDPOINT = 0.08
_MOST_MIDPOINT = 0.6
_SOFTNESS = 0.12  # of the count, in the logarithm of the raw score
_PRIOR_OBJECTS = 2.0  # the pull towards the usual midpoint, for a factor of e


def midpoint_for(raw_scores: NDArray, objects: int) -> float:
    """Where as many boxes pass as there are objects. Few objects move it only a little."""
    tried = np.geomspace(LEAST_MIDPOINT, _MOST_MIDPOINT, 200)
    passing = 1 / (1 + (tried[:, None] / raw_scores) ** (1 / _SOFTNESS))
    excess = passing.sum(1) - objects - _PRIOR_OBJECTS * np.log(tried / USUAL_MIDPOINT)
    return float(tried[np.abs(excess).argmin()])


def calibrated(raw_scores: NDArray, midpoint: float) -> NDArray[np.float64]:
    return raw_scores**2 / (raw_scores**2 + midpoint**2)


def lowest_raw_score(midpoint: float) -> float:
    return midpoint * (LOWEST_SCORE / (1 - LOWEST_SCORE)) ** 0.5
