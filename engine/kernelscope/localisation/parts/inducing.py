"""Gaussian-process regression through inducing points, by preconditioned CG.

With K the kernel between rows and centres, and C that among the centres, the weights solve
(KᵀK + noise·C) w = Kᵀy. Both sides are sums over the rows, so leaving out a fold costs only one
more solve. As in FALKON (Rudi et al., 2017), the centres stand in for the rows in the
preconditioner; here each counts for the rows that are nearest to it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.sparse.linalg import LinearOperator

from kernelscope.core import progress
from kernelscope.core.native import in_parallel, serial_blas, spans
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import SolveStep, finish

_BAND_ROWS = 256  # their kernel values stay in the cache
_GRAM_ROWS = 4096
_GRAM_COLUMNS = 512
_JITTER = 1e-3  # keeps C definite when centres repeat
_ROUNDING = 2e-6  # of KᵀK in float32, against its largest entry
_LEAST_EXPONENT = -20.0  # lower ones would give subnormal products, which are slow
_HELD_OUT_TOLERANCE = 2e-2


class Solution(NamedTuple):
    weights: NDArray  # (centres, outputs)
    without_fold: dict[int, NDArray]
    step: SolveStep  # the last of the solve for `weights`


class _Sums(NamedTuple):
    """Over some rows. The kernel is taken less its mean, whose square would swamp float32."""

    gram: NDArray[np.float32]  # (K - mean)ᵀ (K - mean)
    totals: NDArray[np.float64]  # the column sums of K - mean
    right: NDArray[np.float64]  # Kᵀy
    nearest: NDArray[np.intp]  # how many rows are nearest to each centre


def solve_through(
    centres: NDArray,
    rows: NDArray,
    values: NDArray,
    folds: NDArray,
    *,
    width: float,
    noise: float,
    tolerance: float,
) -> Solution:
    """The weights of the centres given all rows, and given all but those of each fold."""
    centres = centres.astype(np.float32)
    with progress.stage("Preconditioner") as preparing, serial_blas():
        preparing.detail = f"The kernel between {len(rows):,} points and {len(centres):,} centres"
        mean = _kernel(rows[:: 1 + len(rows) // _BAND_ROWS], centres, width).mean(0)
        sums = {}
        for done, fold in enumerate(labels := np.unique(folds).tolist()):
            progress.advance(done / len(labels), "Folds")
            own = folds == fold
            sums[fold] = _sums(centres, rows[own], values[own], mean=mean, width=width)
        among = _kernel(centres, centres, width)
        rounding = _ROUNDING * sum(float(own.gram.diagonal().max()) for own in sums.values())
        prior = noise * among
        prior[np.diag_indices(len(prior))] += noise * _JITTER + rounding
        factor = _preconditioner(
            among, np.sum([own.nearest for own in sums.values()], axis=0), prior
        )

    def solve(chosen: list[_Sums], tolerance: float) -> tuple[NDArray, SolveStep]:
        return _solve(chosen, mean, prior, factor, tolerance)

    with progress.stage("Posterior mean"), serial_blas():
        size = f"{len(rows):,} points, through {len(centres):,} inducing points"
        progress.describe(f"Preconditioned CG on {size}", tolerance)
        weights, step = solve(list(sums.values()), tolerance)
        without_fold = {}
        with progress.unlisted():
            for fold in sums:
                others = [own for label, own in sums.items() if label != fold]
                if any(own.right.any() for own in others):
                    without_fold[fold], _ = solve(others, _HELD_OUT_TOLERANCE)
                else:
                    without_fold[fold] = np.zeros_like(weights)
    return Solution(weights, without_fold, step)


def _kernel(rows: NDArray, centres: NDArray[np.float32], width: float) -> NDArray[np.float32]:
    rows = rows.astype(np.float32)
    exponents = rows @ centres.T
    exponents -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    exponents -= 0.5 * np.einsum("ij,ij->i", rows, rows)[:, None]
    exponents /= width**2
    return np.exp(np.clip(exponents, _LEAST_EXPONENT, 0, out=exponents), out=exponents)


def _add_gram(gram: NDArray, matrix: NDArray) -> None:
    """Add matrixᵀ matrix to the blocks on and above the diagonal."""
    blocks = spans(len(gram), _GRAM_COLUMNS)

    def add(pair: tuple[slice, slice]) -> None:
        gram[pair] += matrix[:, pair[0]].T @ matrix[:, pair[1]]

    in_parallel(add, [(a, b) for index, a in enumerate(blocks) for b in blocks[index:]])


def _sums(centres: NDArray, rows: NDArray, values: NDArray, mean: NDArray, width: float) -> _Sums:
    count = len(centres)
    gram = np.zeros((count, count), np.float32)
    products = np.zeros((count, values.shape[1] + 1))
    nearest = np.empty(len(rows), np.intp)
    with_ones = np.column_stack([values, np.ones(len(values))]).astype(np.float32)
    buffer = np.empty((_GRAM_ROWS, count), np.float32)
    for block in spans(len(rows), _GRAM_ROWS):
        centred = buffer[: block.stop - block.start]

        def fill(band: slice, block: slice = block, centred: NDArray = centred) -> None:
            kernel = _kernel(rows[block][band], centres, width)
            nearest[block][band] = kernel.argmax(1)
            np.subtract(kernel, mean, out=centred[band])

        in_parallel(fill, spans(len(centred), _BAND_ROWS))
        _add_gram(gram, centred)
        products += (with_ones[block].T @ centred).T
    return _Sums(
        gram=np.triu(gram) + np.triu(gram, 1).T,
        totals=products[:, -1],
        right=products[:, :-1] + np.outer(mean, values.sum(0)),
        nearest=np.bincount(nearest, minlength=count),
    )


def _preconditioner(among: NDArray, counts: NDArray, prior: NDArray) -> NDArray:
    """The upper Cholesky factor of C diag(counts) C + prior."""
    similar = prior.astype(float)
    _add_gram(similar, among * np.sqrt(counts)[:, None])
    return linalg.cholesky(similar, overwrite_a=True, check_finite=False)


def _solve(
    sums: list[_Sums], mean: NDArray, prior: NDArray, factor: NDArray, tolerance: float
) -> tuple[NDArray, SolveStep]:
    """CG runs on the system between the factor's inverses, where the residual tells the error."""
    matrix = prior.astype(float)
    for own in sums:
        matrix += own.gram
    totals = np.sum([own.totals for own in sums], axis=0)
    column_sums = totals + sum(int(own.nearest.sum()) for own in sums) * mean.astype(float)

    def divided(columns: NDArray, trans: str) -> NDArray:
        return linalg.solve_triangular(factor, columns, trans=trans, check_finite=False)

    def multiply(columns: NDArray) -> NDArray:
        weights = divided(columns.reshape(len(mean), -1), "N")
        of_mean = np.outer(column_sums, mean @ weights) + np.outer(mean, totals @ weights)
        return divided(matrix @ weights + of_mean, "T")

    system = LinearOperator(matrix.shape, multiply, matmat=multiply, dtype=float)
    right = divided(np.sum([own.right for own in sums], axis=0), "T")
    step = finish(cg(system, right, tolerance=tolerance))
    return divided(step.solution, "N"), step
