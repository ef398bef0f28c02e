"""Which rows to label next, and which labels to look at again."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.prediction.covariance import Covariance, Places, prior_covariance
from kernelscope.prediction.fitting import Fit
from kernelscope.prediction.space import RowSpace

_CANDIDATES = 800  # unlabelled rows, among which the questions are chosen
_MOST_KNOWN = 800  # labelled rows that count as answered
_LEAST_DOUBT = 0.05  # even a confident region may hide a class
_SUSPECT_ODDS = 2.0  # by which another class must be more probable than the label


def questions(space: RowSpace, codes: NDArray, fit: Fit | None, count: int) -> NDArray[np.intp]:
    """The unlabelled rows most worth labelling, best first.

    Each in turn is the row whose label would remove most variance from the doubtful rows, given
    the labels and the questions before it. Without a fit, all rows are equally doubtful.
    """
    random = np.random.default_rng([space.seed, int(np.count_nonzero(codes >= 0))])
    unlabelled = np.flatnonzero(codes < 0)
    if not len(unlabelled):
        return unlabelled
    covariance = prior_covariance(columns=space.places.scaled.shape[1])
    doubts = np.ones(len(unlabelled))
    if fit is not None:
        covariance = fit.predictor.regression.covariance
        second, best = np.partition(fit.probabilities[unlabelled], -2, axis=1)[:, -2:].T
        doubts = _LEAST_DOUBT + 1 - (best - second)
    # A sample without replacement, in proportion to doubt. Each row of it stands for those that
    # were passed over.
    by_lot = np.argsort(random.exponential(size=len(doubts)) / doubts)
    drawn = by_lot[:_CANDIDATES]
    stakes = doubts[drawn]
    if len(drawn) < len(doubts):
        stakes = stakes / -np.expm1(-stakes * len(drawn) / doubts.sum())
    known = random.permutation(np.flatnonzero(codes >= 0))[:_MOST_KNOWN]
    with progress.stage("Questions"), serial_blas():
        posterior = _posterior(
            covariance, space.places.at(unlabelled[drawn]), space.places.at(known)
        )
        best_first = _most_informative(
            posterior, doubts[drawn], stakes=stakes, noise=covariance.noise, count=count
        )
    return unlabelled[np.concatenate([drawn[best_first], by_lot[_CANDIDATES:count]])]


def _posterior(covariance: Covariance, candidates: Places, known: Places) -> NDArray[np.float32]:
    """The covariance among the candidates, given labels at the known rows."""
    prior = covariance.between(candidates, candidates)
    if not len(known.scaled):
        return prior
    among_known = covariance.between(known, known) + covariance.noise * np.eye(len(known.scaled))
    factor = linalg.cholesky(among_known, lower=True)
    explained = linalg.solve_triangular(factor, covariance.between(known, candidates), lower=True)
    return (prior - explained.T @ explained).astype(np.float32)


def _most_informative(
    posterior: NDArray, doubts: NDArray, *, stakes: NDArray, noise: float, count: int
) -> list[int]:
    """Greedily. The variance removed from a row counts by its stake, and a choice by its doubt."""
    chosen: list[int] = []
    stakes = stakes.astype(np.float32)
    for _ in range(min(count, len(posterior))):
        progress.checkpoint()
        variances = posterior.diagonal() + np.float32(noise)
        gains = doubts * (np.square(posterior) @ stakes) / variances
        gains[chosen] = -np.inf
        best = int(gains.argmax())
        chosen.append(best)
        posterior -= np.outer(posterior[best], posterior[best] / variances[best])
    return chosen


def suspects(space: RowSpace, codes: NDArray, fit: Fit) -> NDArray[np.intp]:
    """The rows whose labels the other labels contradict, worst first."""
    labelled = np.flatnonzero(codes >= 0)
    given = codes[labelled]
    own = fit.left_out[np.arange(len(given)), given]
    ratios = own / fit.left_out.max(1)
    can_be_checked = np.bincount(given)[given] > 1
    doubted = np.flatnonzero(can_be_checked & (ratios < 1 / _SUSPECT_ODDS))
    return labelled[doubted[np.argsort(ratios[doubted], kind="stable")]]
