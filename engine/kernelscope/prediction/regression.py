"""Gaussian-process regression on the classes: exact, or through a sample of many labelled rows."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import aslinearoperator

from kernelscope.core import progress
from kernelscope.core.native import in_parallel, serial_blas, spans
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import finish
from kernelscope.prediction.covariance import (
    Covariance,
    Places,
    by_evidence,
    column_relevance,
    targets_of,
)

MOST_POINTS = 1200  # with more labels, this many stand in for them as inducing points
_EVIDENCE_ROWS = 250
_RELEVANCE_ROWS = 5000
_TOLERANCE = 1e-5
_JITTER = 1e-3  # keeps the system definite when inducing points repeat
_BAND_VALUES = 65_536  # of a kernel, which stay in the cache
_LEAST_BAND_ROWS = 256
_GRAM_ROWS = 4096


class Regression(NamedTuple):
    """A row's score for each class is its covariance with `points`, times `weights`."""

    covariance: Covariance
    points: Places
    weights: NDArray[np.float32]  # (points, classes)

    def scores(self, places: Places) -> NDArray[np.float32]:
        scores = np.empty((len(places.scaled), self.weights.shape[1]), np.float32)

        def score_band(band: slice) -> None:
            scores[band] = self.covariance.between(places.at(band), self.points) @ self.weights

        with serial_blas():
            in_parallel(score_band, _bands(len(scores), len(self.weights)))
        return scores


def _bands(rows: int, points: int) -> list[slice]:
    return spans(rows, max(_LEAST_BAND_ROWS, _BAND_VALUES // points))


def even_sample(codes: NDArray, count: int, seed: int) -> NDArray[np.intp]:
    """At most `count` rows, in which a class's share goes by the root of its size."""
    sizes = np.bincount(codes)
    order = np.random.default_rng(seed).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    place_in_class = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    turns = place_in_class / np.sqrt(sizes[codes[order]])
    return np.sort(order[np.argsort(turns, kind="stable")[:count]])


class Problem:
    """The linear system of some labelled rows. `codes` must use every class up to its largest."""

    def __init__(self, places: Places, codes: NDArray, look: NDArray[np.bool_], seed: int) -> None:
        self._places = places
        self._targets = targets_of(codes, codes.max() + 1)
        sample = even_sample(codes, max(_RELEVANCE_ROWS, codes.max() + 1), seed)
        relevance = column_relevance(places.scaled[sample], codes[sample], look)
        sample = even_sample(codes, _EVIDENCE_ROWS, seed)
        self._covariance = by_evidence(places.at(sample), codes[sample], relevance)
        self._points = places.at(even_sample(codes, MOST_POINTS, seed))
        self._is_exact = len(codes) <= MOST_POINTS

        among_points = self._to_points(self._points)
        among_points = (among_points + among_points.T) / 2
        identity = np.eye(len(among_points))
        noise = self._covariance.noise
        if self._is_exact:
            self._matrix = among_points + noise * identity
            self._right = self._targets
            return
        self._matrix = noise * (among_points + _JITTER * identity)
        self._right = np.zeros((len(identity), self._targets.shape[1]))
        for band in spans(len(codes), _GRAM_ROWS):
            kernel = self._to_points(places.at(band))
            self._matrix += kernel.T @ kernel
            self._right += kernel.T @ self._targets[band]

    def _to_points(self, places: Places) -> NDArray[np.float64]:
        kernel = np.empty((len(places.scaled), len(self._points.scaled)))

        def fill_band(band: slice) -> None:
            kernel[band] = self._covariance.between(places.at(band), self._points)

        in_parallel(fill_band, _bands(*kernel.shape))
        return kernel

    @functools.cached_property
    def _inverse_factor(self) -> NDArray[np.float64]:
        """L⁻¹, where the matrix is L Lᵀ."""
        inverse, _ = linalg.lapack.dtrtri(linalg.cholesky(self._matrix, lower=True), lower=True)
        return inverse

    def solve(self) -> Regression:
        detail = f"Block CG on {len(self._targets):,} labels"
        preconditioner = None
        if not self._is_exact:  # normal equations square the condition number
            detail += f", through {MOST_POINTS:,} inducing points"
            factor = aslinearoperator(self._inverse_factor)
            preconditioner = factor.T @ factor
        progress.describe(detail, _TOLERANCE)
        steps = cg(self._matrix, self._right, tolerance=_TOLERANCE, preconditioner=preconditioner)
        weights = finish(steps).solution
        return Regression(self._covariance, self._points, weights.astype(np.float32))

    def left_out_scores(self, regression: Regression) -> NDArray[np.float64]:
        """Each labelled row's scores had its own label been left out, in closed form."""
        if self._is_exact:
            precisions = np.square(self._inverse_factor).sum(0)
            return self._targets - regression.weights / precisions[:, None]
        scores = np.empty_like(self._targets)
        for band in spans(len(scores), _GRAM_ROWS):
            kernel = self._to_points(self._places.at(band))
            residuals = self._targets[band] - kernel @ regression.weights
            whitened = linalg.blas.dtrmm(1.0, self._inverse_factor, kernel.T, lower=True)
            leverages = np.square(whitened).sum(0)
            scores[band] = self._targets[band] - residuals / (1 - leverages[:, None])
        return scores
