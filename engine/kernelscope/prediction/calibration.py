"""From the Gaussian process's scores to probabilities that can be taken at their word."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

# Before any label, the factor from scores to logits is log-normal.
_SHARPNESS = 3.3  # its median, for each unit of log(classes)
_SHARPNESS_SPREAD = 0.6
_CAUTION = 0.3  # the quantile of its posterior that is taken
_MOST_SCORES = 30_000
_BALANCE = 0.5  # 0 trusts the labels' shares of the classes, and 1 takes all to be equally common
_GUESSES = 2  # labels' worth of pure chance


class Calibration(NamedTuple):
    sharpness: NDArray[np.float64]  # one value
    offsets: NDArray[np.float64]  # for each class

    def logits(self, scores: NDArray) -> NDArray[np.float64]:
        return self.sharpness * _bounded(scores) + self.offsets


def calibration(left_out: NDArray, given: NDArray, rows: int) -> Calibration:
    """From the labelled rows' left-out scores and classes, in a table of this many rows."""
    sharpness = _sharpness(_bounded(left_out), given)
    return Calibration(np.array([sharpness]), _class_offsets(given, rows))


def _bounded(scores: NDArray) -> NDArray:
    """Scores that spread wider than the targets are extrapolation, and no surer for it."""
    return scores / np.maximum(np.ptp(scores, axis=1, keepdims=True), 1)


def _sharpness(left_out: NDArray, given: NDArray) -> float:
    """The factor from scores to logits, by how well the labels are predicted when left out.

    It is a low quantile of its posterior, since a few labels may all be right by luck.
    """
    # Without its only label, a class cannot be predicted.
    rows = np.flatnonzero(np.bincount(given)[given] > 1)
    rows = rows[:: 1 + len(rows) * left_out.shape[1] // _MOST_SCORES]
    scores = left_out[rows] - left_out[rows].max(1, keepdims=True)
    own = scores[np.arange(len(rows)), given[rows]].sum()
    logs = np.linspace(-3, 2, 101)
    factors = _SHARPNESS * np.log(left_out.shape[1]) * np.exp(logs)
    likelihoods = [f * own - np.log(np.exp(f * scores).sum(1)).sum() for f in factors]
    posterior = softmax(likelihoods - 0.5 * np.square(logs / _SHARPNESS_SPREAD))
    return float(np.interp(_CAUTION, posterior.cumsum() - posterior / 2, factors))


def _class_offsets(given: NDArray, rows: int) -> NDArray[np.float64]:
    """Logits that favour the classes with few labels.

    One lasso may label hundreds of rows, so labels tell how common a class is only as they come
    to cover the table.
    """
    unlabelled_share = 1 - len(given) / rows
    return -_BALANCE * unlabelled_share * np.log(np.bincount(given))


def probabilities_of(logits: NDArray, labels: int) -> NDArray[np.float64]:
    """As in Laplace's rule of succession, a few labels cannot make anything certain."""
    chance = _GUESSES / (labels + _GUESSES)
    probabilities = softmax(logits.astype(float, copy=False), axis=1)
    probabilities *= 1 - chance
    probabilities += chance / logits.shape[1]
    return probabilities
