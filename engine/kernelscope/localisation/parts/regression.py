"""The Gaussian process from descriptors to parts, and its fits without each fold.

The prior mean is zero: what is unlike every example is no object. Classes that are taught by the
same points are columns of one solve.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.localisation.parts.boxes import PARTS
from kernelscope.localisation.parts.head import Posterior
from kernelscope.localisation.parts.inducing import solve_through
from kernelscope.localisation.parts.samples import Sample
from kernelscope.localisation.parts.trials import Choice
from kernelscope.localisation.settings import TrainSettings
from kernelscope.numerics.gaussian_process import solve_weights
from kernelscope.numerics.krylov.steps import SolveStep
from kernelscope.numerics.sums.kernels import Gaussian

_INDUCING_POINTS = 2000
_MOST_EXACT_POINTS = 4000  # with more, the method "auto" goes through inducing points
_HELD_OUT_TOLERANCE = 1e-2


class Fit(NamedTuple):
    posterior: Posterior
    without_fold: dict[int, Posterior]
    iterations: int  # of the longest solve
    residual: float  # the largest, each from an accurate product


def fit(
    sample: Sample, choice: Choice, settings: TrainSettings, random: np.random.Generator
) -> Fit:
    folds = np.unique(sample.folds).tolist()
    held_out = folds if len(folds) > 1 else []
    if settings.method == "auto" and len(sample.folds) > _MOST_EXACT_POINTS:
        return _through_inducing_points(sample, held_out, choice, settings.tolerance, random)
    without_fold = {}
    with progress.unlisted():
        for fold in held_out:
            others = sample.only(sample.folds != fold).at_most(_MOST_EXACT_POINTS, random)
            without_fold[fold], _ = _exact(
                others, choice, method="auto", tolerance=_HELD_OUT_TOLERANCE, seed=settings.seed
            )
    posterior, steps = _exact(
        sample, choice, method=settings.method, tolerance=settings.tolerance, seed=settings.seed
    )
    return _fit(posterior, without_fold, steps)


def _fit(posterior: Posterior, without_fold: dict[int, Posterior], steps: list[SolveStep]) -> Fit:
    iterations = max(step.iteration for step in steps)
    residual = max(step.true_residual or 0.0 for step in steps)
    return Fit(posterior, without_fold, iterations=iterations, residual=residual)


def _groups(sample: Sample) -> Iterator[tuple[NDArray, NDArray]]:
    """The rows and columns of each solve."""
    classes_of: dict[bytes, list[int]] = {}
    for index, is_known in enumerate(sample.is_known.T):
        if sample.targets[:, index * PARTS : (index + 1) * PARTS].any():
            classes_of.setdefault(is_known.tobytes(), []).append(index)
    for classes in classes_of.values():
        columns = np.add.outer(np.multiply(classes, PARTS), np.arange(PARTS)).ravel()
        yield np.flatnonzero(sample.is_known[:, classes[0]]), columns


def _exact(
    sample: Sample, choice: Choice, *, method: str, tolerance: float, seed: int
) -> tuple[Posterior, list[SolveStep]]:
    weights = np.zeros(sample.targets.shape, np.float32)
    steps = []
    used_method = "direct"
    for rows, columns in _groups(sample):
        matrix, step = solve_weights(
            sample.descriptors[rows],
            sample.targets[np.ix_(rows, columns)],
            Gaussian(choice.width),
            noise=choice.noise,
            method=method,
            tolerance=tolerance,
            seed=seed,
        )
        weights[np.ix_(rows, columns)] = step.solution
        steps.append(step)
        used_method = matrix.method
    return Posterior(sample.descriptors, weights, choice.width, method=used_method), steps


def _through_inducing_points(
    sample: Sample,
    held_out: list[int],
    choice: Choice,
    tolerance: float,
    random: np.random.Generator,
) -> Fit:
    centres = sample.at_most(_INDUCING_POINTS, random).descriptors
    shape = (len(centres), sample.targets.shape[1])
    weights = np.zeros(shape, np.float32)
    weights_without = {fold: np.zeros(shape, np.float32) for fold in held_out}
    steps = []
    for rows, columns in _groups(sample):
        solution = solve_through(
            centres,
            sample.descriptors[rows],
            sample.targets[np.ix_(rows, columns)],
            sample.folds[rows],
            width=choice.width,
            noise=choice.noise,
            tolerance=tolerance,
        )
        weights[:, columns] = solution.weights
        for fold, own in weights_without.items():
            own[:, columns] = solution.without_fold.get(fold, solution.weights)
        steps.append(solution.step)
    without_fold = {
        fold: Posterior(centres, own, choice.width, method="direct")
        for fold, own in weights_without.items()
    }
    return _fit(Posterior(centres, weights, choice.width, method="direct"), without_fold, steps)
