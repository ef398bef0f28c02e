"""Gaussian-process regression on every training point, without the N×N matrix."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelscope.core import progress
from kernelscope.core.arrays import refuse_masked
from kernelscope.core.checks import check_number, check_tolerance
from kernelscope.core.native import serial_blas, spans
from kernelscope.core.notices import InputError, counted, listed
from kernelscope.numerics.krylov.block import inverse_quadratics
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import ConvergenceError, SolveStep, finish, ran_out
from kernelscope.numerics.rows import checked_rows, refusals_explained
from kernelscope.numerics.sums.kernels import Gaussian, RadialKernel
from kernelscope.numerics.sums.names import TIGHTEST_TOLERANCE
from kernelscope.numerics.sums.operator import KernelOperator
from kernelscope.numerics.sums.points import as_points

_PRECONDITIONER_VALUES = 45_000_000  # the most entries of its factor
_EXPECTED_PRODUCTS = 15  # in a solve; it guides the choice of the sum method
_LOOSEST_SUM_TOLERANCE = 1e-4
_TILE_DIMENSIONS = 16  # beyond this many, the sums are expected to run as BLAS tiles
_FLOAT32_TILE_TOLERANCE = 1e-3  # admits float32 tiles, whose real error is a thousandth of it
_BATCH_POINTS = 256  # whose variances are found together
_BATCH_VALUES = 4_000_000  # about the most kernel entries in one batch
_LOCAL_VARIANCE_TOLERANCE = 1e-5


def sum_tolerance(points: NDArray, method: str, noise: float, tolerance: float) -> float:
    """How tight the sums must be to solve for, or predict with, weights to this tolerance."""
    by_tiles = points.shape[1] > _TILE_DIMENSIONS and method in ("auto", "direct")
    rounding_is_harmless = tolerance * noise >= 1e-9 * len(points) ** 0.5
    if by_tiles and rounding_is_harmless:
        return _FLOAT32_TILE_TOLERANCE
    needed = tolerance * noise / len(points) ** 0.5
    return float(np.clip(needed, TIGHTEST_TOLERANCE, _LOOSEST_SUM_TOLERANCE))


def _preconditioner_rank(points: NDArray) -> int:
    """The rank at which building the preconditioner costs about as much as two products."""
    n, d = points.shape
    balanced = int(0.6 * (n * (d + 10)) ** 0.5)
    return max(1, min(n // 2, balanced, _PRECONDITIONER_VALUES // n))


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
    with progress.stage("Preconditioner") as preparing:
        matrix = KernelOperator(
            points,
            kernel,
            method=method,
            tolerance=sum_tolerance(points, method, noise=noise, tolerance=tolerance),
            products=_EXPECTED_PRODUCTS,
            columns=values[0].size,
        )
        system = matrix.plus_noise(noise)
        preconditioner = system.preconditioner(_preconditioner_rank(points), seed)
        preparing.detail = f"Pivoted Cholesky of rank {preconditioner.rank:,}"
    with progress.stage("Posterior mean"):
        size = counted(len(points), "point")
        progress.describe(f"Preconditioned CG on {size}; {matrix.description}", tolerance)
        steps = cg(system, values, tolerance=tolerance, preconditioner=preconditioner)
        return matrix, finish(steps)


class GaussianProcess(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Gaussian-process regression around the mean of y, with a fixed kernel of height 1.

    `fit` solves (K + noise·I) weights = y - mean by preconditioned CG, without forming K.

    Parameters
    ----------
    kernel : Gaussian, Laplacian, Matern or StudentT, optional
        A kernel that falls with distance. `Gaussian(1.0)` by default.
    noise : float, default 0.1
        The variance of the noise, relative to the kernel's height.
    method : str, default "auto"
        How the kernel sums are made, as for `KernelOperator`.
    tolerance : float, default 1e-4
        The relative residual of the weights, which an accurate product certifies, and the
        error allowed in a variance.
    random_state : int, default 0
        Seeds the preconditioner.

    Attributes
    ----------
    weights_ : ndarray of shape (rows,) or (rows, outputs)
        The weight of each training row.
    mean_ : float or ndarray of shape (outputs,)
        The mean of y.
    method_ : str
        The sum method that was used.
    n_iter_ : int
        The iterations of CG.
    residual_ : float
        The true relative residual of the weights.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> X = np.linspace(0, 6, 60)[:, None]
    >>> model = ks.GaussianProcess(ks.Gaussian(1.0), noise=1e-3).fit(X, np.sin(X[:, 0]))
    >>> mean, deviation = model.predict([[np.pi / 2], [20.0]], return_std=True)
    >>> round(float(mean[0]), 1), deviation.round(1).tolist()
    (1.0, [0.0, 1.0])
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
        self.kernel = kernel
        self.noise = noise
        self.method = method
        self.tolerance = tolerance
        self.random_state = random_state

    def _given_kernel(self) -> RadialKernel:
        return Gaussian(1.0) if self.kernel is None else self.kernel

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, by name.

        Parameters
        ----------
        deep : bool, default True
            Include those of the kernel, such as ``kernel__width``.

        Returns
        -------
        dict
            What `set_params` takes.
        """
        params = super().get_params(deep=deep)
        if deep and isinstance(self.kernel, RadialKernel):
            params |= {f"kernel__{name}": value for name, value in vars(self.kernel).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings, as a grid search does.

        Parameters
        ----------
        **params
            Settings by name. One such as ``kernel__width`` gives the model a changed copy of
            its kernel.

        Returns
        -------
        GaussianProcess
            This model.
        """
        nested = [name for name in params if name.startswith("kernel__")]
        changes = {name.removeprefix("kernel__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            kernel = self._given_kernel()
            try:
                self.kernel = dataclasses.replace(kernel, **changes)
            except TypeError as error:
                text = f"{listed(nested)} cannot be set on the kernel {kernel!r}."
                raise InputError("bad-setting", text) from error
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Solve for the weights of the training rows.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            The training rows.
        y : array_like of shape (rows,) or (rows, outputs)
            Their values.

        Returns
        -------
        GaussianProcess
            This model, fitted.

        Raises
        ------
        InputError
            For an unusable array, kernel or setting.
        ConvergenceError
            If CG does not reach `tolerance`.
        """
        refuse_masked("X", X, code="bad-rows")
        refuse_masked("y", y, code="bad-rows")
        with refusals_explained("X or y", code="bad-rows"):
            points, values = validate_data(self, X, y, multi_output=True, y_numeric=True)
        points = as_points(points, "rows")
        values = as_points(values, "values of y").reshape(values.shape)
        kernel = self._given_kernel()
        if not isinstance(kernel, RadialKernel):
            text = f"The kernel must fall with distance, as Gaussian(1.0) does, unlike {kernel!r}."
            raise InputError("bad-kernel", text)
        noise = check_number("noise", self.noise, low=1e-10, high=1e10)
        tolerance = check_tolerance(self.tolerance)
        self.mean_ = values.mean(0, dtype=np.float64)
        matrix, step = solve_weights(
            points,
            values - self.mean_,
            kernel,
            noise=noise,
            method=self.method,
            tolerance=tolerance,
            seed=self.random_state,
        )
        self.X_train_ = points
        self.kernel_ = kernel
        self.weights_ = step.solution
        self.residual_ = step.true_residual
        self.n_iter_ = step.iteration
        self.method_ = matrix.method
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The posterior mean, and on request the standard deviation, without the noise.

        Parameters
        ----------
        X : array_like of shape (rows, columns)
            Where to predict.
        return_std : bool, default False
            Also give standard deviations. Variances come from Lanczos quadrature and are within
            `tolerance`. Each row of `X` is then a column in every product, so ask for hundreds
            of them, not for millions.

        Returns
        -------
        mean : ndarray of shape (rows,) or (rows, outputs)
            The posterior mean.
        deviation : ndarray of shape (rows,)
            Only with `return_std`. It is the same for every output.

        Raises
        ------
        ConvergenceError
            If a variance does not reach `tolerance`.
        """
        check_is_fitted(self)
        points = checked_rows(self, X, reset=False)
        mean = self._kernel_matrix(targets=points) @ self.weights_ + self.mean_
        if return_std:
            return mean, np.sqrt(self._variances(points))
        return mean

    def _kernel_matrix(self, **options: Any) -> KernelOperator:
        train = self.X_train_
        allowed = sum_tolerance(train, self.method, noise=self.noise, tolerance=self.tolerance)
        return KernelOperator(train, self.kernel_, method=self.method, tolerance=allowed, **options)

    def _variances(self, points: NDArray) -> NDArray:
        train = self.X_train_
        explained = np.empty(len(points))
        batch = min(_BATCH_POINTS, 1 + _BATCH_VALUES // len(train))
        goal = (self.tolerance * self.noise) ** 0.5  # a variance errs by residual² / noise at most
        with progress.stage("Variances", "Lanczos quadrature"), serial_blas():
            matrix = self._kernel_matrix(products=_EXPECTED_PRODUCTS, columns=batch)
            system = matrix.plus_noise(self.noise)
            preconditioner = system.preconditioner(_preconditioner_rank(train), self.random_state)
            for rows in spans(len(points), batch):
                columns = self.kernel_(train, points[rows])
                explained[rows], residual = inverse_quadratics(
                    system.matmat, columns, tolerance=goal / 2, precondition=preconditioner.matmat
                )
                if residual > goal:
                    advice = "Add noise, or loosen the tolerance."
                    text = ran_out("Lanczos", residual, goal, advice=advice)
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
    explained = np.empty(len(points))
    rate = np.float32(-0.5 / kernel.width**2)
    goal = (_LOCAL_VARIANCE_TOLERANCE * noise) ** 0.5
    for rows in spans(len(points), _BATCH_POINTS):
        nearest = index.kneighbors(points[rows], return_distance=False)
        offsets = train[nearest] - points[rows, None]  # (points, neighbours, dimensions)
        squared_norms = np.einsum("mkd,mkd->mk", offsets, offsets)
        squared_distances = (
            squared_norms[:, :, None]
            + squared_norms[:, None]
            - 2 * offsets @ offsets.transpose(0, 2, 1)
        )
        grams = np.exp(rate * np.maximum(squared_distances, 0), dtype=np.float64)

        def multiply(columns: NDArray, grams: NDArray = grams) -> NDArray:
            """Each column by the K + noise·I of its own point's neighbours."""
            return (grams @ columns.T[..., None])[..., 0].T + noise * columns

        with progress.unlisted():
            covariances = np.exp(rate * squared_norms.T, dtype=np.float64)
            explained[rows], _ = inverse_quadratics(multiply, covariances, tolerance=goal)
        progress.advance(rows.stop / len(points), "Points")
    return np.sqrt(np.maximum(1 - explained, 0))
