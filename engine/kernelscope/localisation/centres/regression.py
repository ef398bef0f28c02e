"""Gaussian-process regression of the targets, through inducing points.

With K the kernel between patches and inducing points, and C that among the inducing points, the
weights solve (KᵀK + noise·C) w = Kᵀy. Both sides are sums over the patches, so leaving out a fold
costs only one more solve. The prior mean is zero: what is unlike every example is no object.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import LinearOperator

from kernelscope.core import progress
from kernelscope.core.native import in_parallel, spans
from kernelscope.localisation.centres.targets import GEOMETRY, OUTPUTS, PRESENCE
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import SolveStep, finish

_JITTER = 1e-3  # keeps C definite when inducing points repeat
_BAND_ROWS = 1024
_LEAST_EXPONENT = -30  # below it come subnormal numbers, which are slow


class Sample(NamedTuple):
    """The patches that are learned from."""

    descriptors: NDArray[np.float32]
    values: NDArray[np.float32]  # (patches, classes, OUTPUTS)
    in_box: NDArray[np.bool_]  # (patches, classes)
    is_known: NDArray[np.bool_]  # (patches, classes): whether the patch teaches the class
    folds: NDArray[np.intp]


class Basis:
    """The kernel exp(-d² / 2 width²) with each inducing point."""

    def __init__(self, points: NDArray[np.float16], width: float) -> None:
        self.points = points
        self.width = width
        exact = points.astype(np.float32)
        self._rate = np.float32(width**-2)
        self._scaled = exact.T * self._rate
        self._offsets = 0.5 * self._rate * np.einsum("ij,ij->i", exact, exact)

    def __call__(self, descriptors: NDArray[np.float32]) -> NDArray[np.float32]:
        kernel = np.empty((len(descriptors), len(self.points)), np.float32)

        def fill(band: slice) -> None:
            rows = descriptors[band]
            exponents = np.matmul(rows, self._scaled, out=kernel[band])
            exponents -= self._offsets
            exponents -= 0.5 * self._rate * np.einsum("ij,ij->i", rows, rows)[:, None]
            np.exp(np.clip(exponents, _LEAST_EXPONENT, 0, out=exponents), out=exponents)

        in_parallel(fill, spans(len(descriptors), _BAND_ROWS // 2))
        return kernel

    def covariance(self) -> NDArray[np.float64]:
        exact = self.points.astype(float)
        products = exact @ exact.T
        squared_distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
        return np.exp(-0.5 * squared_distances / self.width**2) + _JITTER * np.eye(len(exact))


class Fit(NamedTuple):
    weights: NDArray[np.float32]  # (inducing points, classes, OUTPUTS)
    fold_weights: NDArray[np.float32]  # those without each fold
    iterations: int
    residual: float


def fit(
    sample: Sample, basis: Basis, inducing: NDArray[np.intp], *, noise: float, tolerance: float
) -> Fit:
    """`inducing` gives the rows of the sample that are the basis's points."""
    kernel = basis(sample.descriptors)
    prior = noise * basis.covariance()
    fold_count = int(sample.folds.max()) + 1
    class_count = sample.values.shape[1]
    weights = np.zeros((1 + fold_count, len(inducing), class_count, OUTPUTS), np.float32)
    steps = []
    # Classes that are known on the same patches share a solve.
    groups: dict[bytes, list[int]] = {}
    for index, is_known in enumerate(sample.is_known.T):
        groups.setdefault(is_known.tobytes(), []).append(index)
    for members in groups.values():
        values = sample.values[:, members, PRESENCE].reshape(len(kernel), -1)
        folds = np.where(sample.is_known[:, members[0]], sample.folds, -1)
        solved, step = _solve(kernel, values, folds, fold_count, prior, tolerance)
        weights[:, :, members, PRESENCE] = solved.reshape(*solved.shape[:2], len(members), -1)
        steps.append(step)
    for index, in_box in enumerate(sample.in_box.T):
        own = np.flatnonzero(in_box[inducing])
        if not len(own):
            continue
        with progress.unlisted():
            solved, step = _solve(
                kernel[in_box].take(own, axis=1),
                sample.values[in_box, index, GEOMETRY],
                sample.folds[in_box],
                fold_count,
                prior[np.ix_(own, own)],
                tolerance,
            )
        weights[:, own, index, GEOMETRY] = solved
        steps.append(step)
    return Fit(
        weights=weights[0],
        fold_weights=weights[1:],
        iterations=max(step.iteration for step in steps),
        residual=max(step.true_residual or 0.0 for step in steps),
    )


def _solve(
    kernel: NDArray,
    values: NDArray,
    folds: NDArray,
    fold_count: int,
    prior: NDArray,
    tolerance: float,
) -> tuple[NDArray, SolveStep]:
    """The weights from all folds, and then without each. Rows of a negative fold are ignored."""
    # In float64, since squaring K squares its condition number.
    grams = np.zeros((fold_count, *prior.shape))
    rights = np.zeros((fold_count, len(prior), values.shape[1]))

    def add_up(fold: int) -> None:
        rows = np.flatnonzero(folds == fold)
        for band in spans(len(rows), 4 * _BAND_ROWS):
            block = kernel[rows[band]].astype(float)
            grams[fold] += block.T @ block
            rights[fold] += block.T @ values[rows[band]]

    in_parallel(add_up, range(fold_count))
    progress.checkpoint()
    system = grams.sum(0) + prior
    right = rights.sum(0)
    weights = np.empty((1 + fold_count, *right.shape))
    factors = {}

    def leave_out(fold: int) -> None:
        factors[fold] = (np.linalg.cholesky(system - grams[fold]).T, False)
        weights[1 + fold] = linalg.cho_solve(
            factors[fold], right - rights[fold], check_finite=False
        )

    in_parallel(leave_out, range(fold_count))
    # The system that lacks the smallest fold is near the whole one, and is already factored.
    nearest = factors[int(np.trace(grams, axis1=1, axis2=2).argmin())]

    def precondition(residuals: NDArray) -> NDArray:
        return linalg.cho_solve(nearest, residuals, check_finite=False)

    inverse = LinearOperator(system.shape, precondition, matmat=precondition, dtype=float)
    size = f"{np.count_nonzero(folds >= 0):,} patches, through {len(prior):,} inducing points"
    progress.describe(f"Preconditioned block CG on {size}", tolerance)
    step = finish(cg(system, right, tolerance=tolerance, preconditioner=inverse))
    weights[0] = step.solution
    return weights, step
