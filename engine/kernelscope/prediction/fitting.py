"""From a few labels to the probability of each class in every row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.prediction.predictor import Predictor
from kernelscope.prediction.regression import Problem
from kernelscope.prediction.space import RowSpace

__all__ = ["Fit", "Predictor", "fit"]

# Before any label, the factor from scores to logits is log-normal.
_SHARPNESS = 3.3  # its median, for each unit of log(classes)
_SHARPNESS_SPREAD = 0.6
_CAUTION = 0.3  # the quantile of its posterior that is taken
_CALIBRATION_SCORES = 30_000
_MOST_LONE_CLASSES = 100  # with more classes of one label, the label may be no class at all


@dataclass(frozen=True, eq=False)
class Fit:
    probabilities: NDArray[np.float64]  # (rows, classes)
    left_out: NDArray[np.float64]  # (labelled rows, classes), each without its own label
    predictor: Predictor
    notices: list[Notice]


def fit(space: RowSpace, codes: NDArray, class_names: Sequence[str]) -> Fit:
    """`codes` holds each row's class as an index into `class_names`, or -1."""
    labelled = np.flatnonzero(codes >= 0)
    sizes = np.bincount(codes[labelled], minlength=len(class_names))
    notices = _check_classes(sizes, class_names)
    _, given = np.unique(codes[labelled], return_inverse=True)
    with progress.stage("Prediction"), serial_blas():
        problem = Problem(space.places.at(labelled), given, space.scaling.look, space.seed)
        regression = problem.solve()
        left_out = problem.left_out_scores(regression)
        sharpness = _sharpness(left_out, given)
        regression = regression._replace(weights=regression.weights * np.float32(sharpness))
        predictor = Predictor(space.scaling, space.diffusion, regression, is_labelled=sizes > 0)
        return Fit(
            probabilities=predictor.at(space.places),
            left_out=predictor.of_logits(sharpness * left_out),
            predictor=predictor,
            notices=notices,
        )


def _sharpness(left_out: NDArray, given: NDArray) -> float:
    """The factor from scores to logits, by how well the labels are predicted when left out.

    It is a low quantile of its posterior, since a few labels may all be right by luck.
    """
    # Without its only label, a class cannot be predicted.
    rows = np.flatnonzero(np.bincount(given)[given] > 1)
    rows = rows[:: 1 + len(rows) * left_out.shape[1] // _CALIBRATION_SCORES]
    scores = left_out[rows] - left_out[rows].max(1, keepdims=True)
    own = scores[np.arange(len(rows)), given[rows]].sum()
    logs = np.linspace(-3, 2, 101)
    factors = _SHARPNESS * np.log(left_out.shape[1]) * np.exp(logs)
    likelihoods = [f * own - np.log(np.exp(f * scores).sum(1)).sum() for f in factors]
    posterior = softmax(likelihoods - 0.5 * np.square(logs / _SHARPNESS_SPREAD))
    return float(np.interp(_CAUTION, posterior.cumsum() - posterior / 2, factors))


def _check_classes(sizes: NDArray, class_names: Sequence[str]) -> list[Notice]:
    used = [name for name, size in zip(class_names, sizes, strict=True) if size]
    if not used:
        text = "No row has a label. Label a few rows of each of two or more classes."
        raise InputError("no-labels", text)
    if len(used) == 1:
        text = f"All labels are of one class, '{used[0]}'. Label a few rows of another class too."
        raise InputError("one-class", text)
    lone = [name for name, size in zip(class_names, sizes, strict=True) if size == 1]
    if len(lone) > _MOST_LONE_CLASSES and len(used) > sizes.sum() / 2:
        text = (
            f"The label has {len(used):,} values in {sizes.sum():,} rows, so it looks like a "
            "continuous number or an id. Choose a column of classes, or sort the values into bins."
        )
        raise InputError("continuous-label", text)
    if not lone:
        return []
    text = (
        f"Only one row is labelled {listed(lone)}, which is too few to predict well or to check. "
        "Label a few more."
    )
    return [Notice("warning", "one-label-class", text)]
