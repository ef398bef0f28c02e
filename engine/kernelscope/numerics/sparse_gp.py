"""Gaussian-process regression through inducing points, for many rows and far more predictions.

With K the kernel between rows and inducing points, and C that among the inducing points, the
weights solve (KᵀK + noise·C) w = Kᵀy. Both sides are sums over the rows, so a fit that leaves
out one fold costs only one more solve.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import LinearOperator
from scipy.spatial import distance

from kernelscope.core import progress
from kernelscope.core.native import in_parallel, serial_blas, spans
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import follow

TOLERANCE = 1e-5
_JITTER = 1e-3  # keeps C definite when inducing points repeat
_BAND_ROWS = 512  # their kernel values stay in the cache
_GRAM_ROWS = 2048
_MOST_ITERATIONS = 200


class SparseRegressor(NamedTuple):
    """The kernel is exp(-d² / 2), on rows that are standardised by `centre` and `scale`."""

    centre: NDArray[np.float32]
    scale: NDArray[np.float32]
    points: NDArray[np.float32]  # (inducing points, columns), standardised
    weights: NDArray[np.float32]  # (inducing points, outputs)

    def kernel(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        rows = (rows - self.centre) * self.scale
        exponents = rows @ self.points.T
        exponents -= 0.5 * np.einsum("ij,ij->i", self.points, self.points)
        exponents -= 0.5 * np.einsum("ij,ij->i", rows, rows)[:, None]
        # Far rows would give subnormal numbers, which are slow.
        return np.exp(np.clip(exponents, -30, 0, out=exponents), out=exponents)

    def predict(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        predicted = np.empty((len(rows), self.weights.shape[1]), np.float32)

        def predict_band(band: slice) -> None:
            predicted[band] = self.kernel(rows[band]) @ self.weights

        with serial_blas():
            in_parallel(predict_band, spans(len(rows), _BAND_ROWS))
        return predicted


def fit_with_folds(
    rows: NDArray[np.float32],
    values: NDArray[np.float32],
    folds: NDArray[np.integer],
    *,
    column_weights: NDArray,
    inducing: int,
    noise: float,
    random: np.random.Generator,
) -> tuple[SparseRegressor, dict[int, SparseRegressor]]:
    """The fit to all rows, and for each fold the fit to the others.

    A column of weight w and one standard deviation adds w² to the squared distance.
    """
    centre = rows.mean(0)
    deviations = rows.std(0)
    scale = np.divide(
        column_weights, deviations, out=np.zeros_like(centre), where=deviations > 1e-6
    )
    chosen = rows[random.choice(len(rows), min(inducing, len(rows)), replace=False)]
    unfitted = SparseRegressor(centre, scale, (chosen - centre) * scale, np.empty(0, np.float32))
    among_chosen = np.exp(
        -0.5 * distance.squareform(distance.pdist(unfitted.points, "sqeuclidean"))
    )
    prior = noise * (among_chosen + _JITTER * np.eye(len(chosen)))
    sums = {
        fold: _normal_equations(unfitted, rows[folds == fold], values[folds == fold])
        for fold in np.unique(folds).tolist()
    }
    gram = np.sum([each for each, _ in sums.values()], axis=0)
    right = np.sum([each for _, each in sums.values()], axis=0)

    def solved(gram: NDArray, right: NDArray, similar: NDArray) -> SparseRegressor:
        factor = linalg.cho_factor(similar + prior, check_finite=False)

        def precondition(residuals: NDArray) -> NDArray:
            return linalg.cho_solve(factor, residuals, check_finite=False)

        inverse = LinearOperator(gram.shape, precondition, matmat=precondition, dtype=float)
        steps = cg(
            gram + prior,
            right,
            tolerance=TOLERANCE,
            max_iterations=_MOST_ITERATIONS,
            preconditioner=inverse,
        )
        return unfitted._replace(weights=follow(steps).solution.astype(np.float32))

    detail = f"Preconditioned CG on {len(rows):,} pixels, through {len(chosen)} inducing points"
    progress.describe(detail, TOLERANCE)
    # As in FALKON (Rudi et al., 2017), the inducing points stand in for all rows.
    with serial_blas():
        whole = solved(gram, right, similar=len(rows) / len(chosen) * among_chosen @ among_chosen)
        with progress.unlisted():
            others = {
                fold: solved(gram - own_gram, right - own_right, similar=gram - own_gram)
                for fold, (own_gram, own_right) in sums.items()
            }
    return whole, others


def _normal_equations(
    regressor: SparseRegressor, rows: NDArray, values: NDArray
) -> tuple[NDArray, NDArray]:
    """KᵀK and Kᵀy, in float64, since squaring K squares its condition number."""
    bands = spans(len(rows), _GRAM_ROWS)
    count = len(regressor.points)
    grams = np.empty((len(bands), count, count))
    rights = np.empty((len(bands), count, values.shape[1]))

    def add_band(index: int) -> None:
        kernel = regressor.kernel(rows[bands[index]]).astype(float)
        grams[index] = kernel.T @ kernel
        rights[index] = kernel.T @ values[bands[index]]

    with serial_blas():
        in_parallel(add_band, range(len(bands)))
    return grams.sum(0), rights.sum(0)
