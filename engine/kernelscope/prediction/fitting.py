"""From a few labels to the probability of each class in every row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.prediction.calibration import calibration
from kernelscope.prediction.predictor import Predictor
from kernelscope.prediction.regression import Problem
from kernelscope.prediction.space import RowSpace

__all__ = ["Fit", "Predictor", "fit"]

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
    with progress.stage("Prediction"), serial_blas():
        predictor, left_out = learn(space, labelled, codes[labelled], classes=len(class_names))
        return Fit(predictor.at(space.places), left_out, predictor, notices)


def learn(
    space: RowSpace, rows: NDArray, codes: NDArray, classes: int
) -> tuple[Predictor, NDArray]:
    """The predictor that these rows and their codes teach, and its `Fit.left_out`."""
    _, given = np.unique(codes, return_inverse=True)
    problem = Problem(space.places.at(rows), given, space.scaling.look, space.seed)
    regression = problem.solve()
    left_out = problem.left_out_scores(regression)
    calibrated = calibration(left_out, given, rows=len(space.places.scaled))
    is_labelled = np.bincount(codes, minlength=classes) > 0
    predictor = Predictor(space.scaling, space.diffusion, regression, calibrated, is_labelled)
    # Among the labelled rows, the classes do have the labels' shares.
    return predictor, predictor.of_logits(calibrated.logits(left_out) - calibrated.offsets)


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
