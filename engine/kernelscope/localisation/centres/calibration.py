"""The raw score that is reported as one half, from the boxes found in held-out images."""

import numpy as np
from numpy.typing import NDArray

from kernelscope.localisation.settings import LOWEST_SCORE

USUAL_MIDPOINT = 0.16
LEAST_MIDPOINT = 0.07
_MOST_MIDPOINT = 0.4
_SOFTNESS = 0.12  # of the count, in the logarithm of the raw score
# Hidden objects are never found, and clutter should not make up their count. So the midpoint is
# pulled towards a share of what objects score. The pull is in objects, for a factor of e.
_SHARE_OF_TYPICAL = 0.55
_PULL = 1.0
_PULL_PER_OBJECT = 0.1
_PRIOR_OBJECTS = 2  # the weight of the usual midpoint beside the objects' own


def midpoint_for(raw_scores: NDArray, objects: int) -> float:
    """About where as many boxes pass as there are objects."""
    best = np.sort(raw_scores)[::-1][:objects]
    if not len(best):
        return USUAL_MIDPOINT
    expected = np.average(
        [_SHARE_OF_TYPICAL * np.median(best), USUAL_MIDPOINT], weights=[len(best), _PRIOR_OBJECTS]
    )
    tried = np.geomspace(LEAST_MIDPOINT, _MOST_MIDPOINT, 200)
    passing = 1 / (1 + (tried[:, None] / raw_scores) ** (1 / _SOFTNESS))
    pull = (_PULL + _PULL_PER_OBJECT * objects) * np.log(tried / expected)
    return float(tried[np.abs(passing.sum(1) - objects - pull).argmin()])


def calibrated(raw_scores: NDArray, midpoint: float) -> NDArray[np.float64]:
    """The odds fall slowly below the midpoint, so that the list keeps faint objects."""
    ratios = raw_scores / midpoint
    odds = np.where(ratios < 1, ratios, ratios**3)
    return odds / (1 + odds)


def lowest_raw_score(midpoint: float) -> float:
    return midpoint * LOWEST_SCORE / (1 - LOWEST_SCORE)
