"""Gaussian-process regression on every training point, without the N×N matrix."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelscope.core import progress
from kernelscope.core.native import serial_blas, spans
from kernelscope.core.notices import InputError, counted
from kernelscope.core.settings import TOLERANCE, Number
from kernelscope.numerics.krylov.block import inverse_quadratics
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import ConvergenceError, SolveStep, finish, ran_out
from kernelscope.numerics.sums.kernels import Gaussian, RadialKernel
from kernelscope.numerics.sums.names import TIGHTEST_TOLERANCE
from kernelscope.numerics.sums.operator import KernelOperator

_NOISE = Number("", "", 1e-10, 1e10)
_PRECONDITIONER_VALUES = 45_000_000


def sum_tolerance(points: NDArray, method: str, noise: float, tolerance: float) -> float:
    """How tight the sums must be to solve for, or predict with, weights to this tolerance."""
    tiles = points.shape[1] > 16 and method in ("auto", "direct")
    if tiles and tolerance * noise >= 1e-9 * len(points) ** 0.5:
        return 1e-3  # admits float32 tiles, whose real error is rounding, a thousandth of that
    return float(np.clip(tolerance * noise / len(points) ** 0.5, TIGHTEST_TOLERANCE, 1e-4))


def _rank(points: NDArray) -> int:
    """Building the preconditioner then costs about as much as two products."""
    n, d = points.shape
    return max(1, min(n // 2, int(0.6 * (n * (d + 10)) ** 0.5), _PRECONDITIONER_VALUES // n))


def solve_weights(
    points: NDArray,
    values: NDArray,
    kernel: RadialKernel,
    noise: float,
    method: str,
    tolerance: float,
    seed: int,
) -> tuple[KernelOperator, SolveStep]:
    """The kernel matrix, and the last step of solving (K + noise·I) weights = values."""
    size = counted(len(points), "point")
    with progress.stage("Preconditioner") as preparing:
        allowed, columns = sum_tolerance(points, method, noise, tolerance), values[0].size
        matrix = KernelOperator(points, kernel, method, allowed, products=15, columns=columns)
        system = matrix.plus_noise(noise)
        preconditioner = system.preconditioner(_rank(points), seed)
        preparing.detail = f"Pivoted Cholesky of rank {preconditioner.rank:,}"
    with progress.stage("Posterior mean"):
        progress.describe(f"Preconditioned CG on {size}; {matrix.description}", tolerance)
        steps = cg(system, values, tolerance=tolerance, preconditioner=preconditioner)
        return matrix, finish(steps)


class GaussianProcess(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Regression with a fixed kernel of height 1 (by default `Gaussian(1.0)`) around y's mean.

    `fit` solves (K + noise·I) weights = y - mean by preconditioned CG, to a relative residual
    of `tolerance` that an accurate product certifies. `method` is that of `KernelOperator`.
    """

    def __init__(
        self,
        kernel: RadialKernel | None = None,
        noise: float = 0.1,
        *,
        method: str = "auto",
        tolerance: float = 1e-4,
        random_state: int = 0,
    ) -> None:
        self.kernel, self.noise, self.method = kernel, noise, method
        self.tolerance, self.random_state = tolerance, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, values = validate_data(self, X, y, multi_output=True, y_numeric=True)
        kernel = Gaussian(1.0) if self.kernel is None else self.kernel
        if not isinstance(kernel, RadialKernel):
            text = f"The kernel must fall with distance, as Gaussian(1.0) does, unlike {kernel!r}."
            raise InputError("bad-kernel", text)
        noise = _NOISE.checked("noise", self.noise)
        tolerance = TOLERANCE.checked("tolerance", self.tolerance)
        self.mean_ = values.mean(0, dtype=np.float64)
        matrix, step = solve_weights(
            points, values - self.mean_, kernel, noise, self.method, tolerance, self.random_state
        )
        self.X_train_, self.kernel_, self.weights_ = np.array(points), kernel, step.solution
        self.residual_, self.n_iter_ = step.true_residual, step.iteration
        self.method_ = matrix.method
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The posterior mean, and on request the standard deviation, without the noise.

        Variances come from Lanczos quadrature and are within `tolerance`. Each row of `X` is
        then a column in every product, so ask for hundreds of them, not for millions.
        """
        check_is_fitted(self)
        points, train = validate_data(self, X, reset=False), self.X_train_
        allowed = sum_tolerance(train, self.method, self.noise, self.tolerance)
        matrix = KernelOperator(train, self.kernel_, self.method, allowed, targets=points)
        mean = matrix @ self.weights_ + self.mean_
        return (mean, np.sqrt(self._variances(points))) if return_std else mean

    def _variances(self, points: NDArray) -> NDArray:
        train, explained = self.X_train_, np.empty(len(points))
        allowed = sum_tolerance(train, self.method, self.noise, self.tolerance)
        batch, goal = min(256, 1 + 4_000_000 // len(train)), (self.tolerance * self.noise) ** 0.5
        with progress.stage("Variances", "Lanczos quadrature"), serial_blas():
            matrix = KernelOperator(
                train, self.kernel_, self.method, allowed, products=15, columns=batch
            )
            system = matrix.plus_noise(self.noise)
            preconditioner = system.preconditioner(_rank(train), self.random_state)
            for rows in spans(len(points), batch):
                columns = self.kernel_(train, points[rows])
                explained[rows], left = inverse_quadratics(
                    system.matmat, columns, goal / 2, preconditioner.matmat
                )
                if left > goal:
                    text = ran_out("Lanczos", left, goal, "Add noise, or loosen the tolerance.")
                    raise ConvergenceError("not-converged", text)
        return np.maximum(1 - explained, 0)


def local_deviations(
    train: NDArray, points: NDArray, kernel: Gaussian, noise: float, neighbours: int = 128
) -> NDArray:
    """Each point's posterior standard deviation given only its nearest training points.

    More points can only lower it, so this bounds the full model's from above.
    """
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=min(neighbours, len(train)), algorithm="brute").fit(train)
    explained, rate = np.empty(len(points)), np.float32(-0.5 / kernel.width**2)
    for rows in spans(len(points), 256):
        offsets = train[index.kneighbors(points[rows], return_distance=False)] - points[rows, None]
        norms = np.einsum("mkd,mkd->mk", offsets, offsets)
        gaps = norms[:, :, None] + norms[:, None] - 2 * offsets @ offsets.transpose(0, 2, 1)
        grams = np.exp(rate * np.maximum(gaps, 0), dtype=np.float64)

        def multiply(columns: NDArray, grams: NDArray = grams) -> NDArray:
            return (grams @ columns.T[..., None])[..., 0].T + noise * columns

        with progress.unlisted():
            near = np.exp(rate * norms.T, dtype=np.float64)
            explained[rows] = inverse_quadratics(multiply, near, (1e-5 * noise) ** 0.5)[0]
        progress.advance(rows.stop / len(points), "Points")
    return np.sqrt(np.maximum(1 - explained, 0))
