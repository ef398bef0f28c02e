"""Choosing the kernel's width and the noise, in small trials on held-out images."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from kernelscope.core import progress
from kernelscope.localisation.parts.samples import Sample
from kernelscope.localisation.settings import TrainSettings
from kernelscope.numerics.krylov.functions import projections
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator

_TRIAL_POINTS = 3000
_ENOUGH_HELD_OUT = 6000  # points; no more folds are tried after so many
_TRIAL_STEPS = 16  # of Lanczos
# Boxes pool many points, and so gain from a wider kernel and less noise than single points do.
# The first of each did best in cross-validation on the Penn-Fudan training photos.
_WIDTHS = (0.45, 0.7)  # in typical distances between descriptors
_DISTANCE_PAIRS = 2000  # from which that distance is estimated
_LEAST_TYPICAL_DISTANCE = 0.3
_NOISES = (0.3, 1.0, 3.0)
_NEGLIGIBLE_AUC = 0.03  # for less than this, an earlier width or noise is kept


class Choice(NamedTuple):
    width: float
    noise: float
    auc: float | None  # on held-out images, if there were any


def choose(sample: Sample, asked: TrainSettings, random: np.random.Generator) -> Choice:
    """The width and noise that best tell boxes from background, unless the settings fix them."""
    typical = _typical_distance(sample.descriptors, random)
    widths = [asked.width] if asked.width else [round(typical * share, 3) for share in _WIDTHS]
    noises = [asked.noise] if asked.noise else _NOISES
    folds = np.unique(sample.folds)
    aucs: list[list[float]] = []
    tried_points = 0
    for fold in folds if len(folds) > 1 else []:
        fitted = sample.only(sample.folds != fold).at_most(_TRIAL_POINTS, random)
        held_out = sample.only(sample.folds == fold).at_most(_ENOUGH_HELD_OUT, random)
        in_box = held_out.targets.any(1)
        if in_box.all() or not in_box.any() or not fitted.targets.any():  # there is no AUC
            continue
        for width in widths:
            progress.advance(len(aucs) / (len(folds) * len(widths)), "Trials")
            aucs.append(_trial_aucs(fitted, held_out, width, noises))
        tried_points += len(held_out.folds)
        if tried_points >= _ENOUGH_HELD_OUT:
            break
    if not aucs:
        return Choice(widths[0], noises[0], auc=None)
    means = np.reshape(aucs, (-1, len(widths), len(noises))).mean(0)
    nearly_best = means >= means.max() - _NEGLIGIBLE_AUC
    width_index, noise_index = np.argwhere(nearly_best)[0].tolist()
    auc = round(float(means[width_index, noise_index]), 4)
    return Choice(widths[width_index], noises[noise_index], auc)


def _typical_distance(descriptors: NDArray, random: np.random.Generator) -> float:
    a, b = random.choice(descriptors, (2, _DISTANCE_PAIRS)).astype(float)
    return max(float(np.median(np.linalg.norm(a - b, axis=1))), _LEAST_TYPICAL_DISTANCE)


def _trial_aucs(
    fitted: Sample, held_out: Sample, width: float, noises: Sequence[float]
) -> list[float]:
    """The held-out AUC at each noise. One Lanczos run serves them all."""
    matrix = KernelOperator(
        fitted.descriptors, Gaussian(width), method="direct", tolerance=1e-3, products=_TRIAL_STEPS
    )
    in_box = fitted.targets.any(1, keepdims=True).astype(float)
    *_, projection = itertools.islice(projections(matrix, in_box), _TRIAL_STEPS)
    # (K + noise·I)⁻¹ in_box, in the basis of the Ritz vectors, with a column for each noise.
    coefficients = projection.weights / (np.maximum(projection.nodes, 0)[:, None] + noises)
    weights = projection.basis.T @ (projection.rotation @ coefficients)
    scores = matrix.with_targets(held_out.descriptors) @ weights
    return [roc_auc_score(held_out.targets.any(1), column) for column in scores.T]
