"""From a few labels to the probability of each class in every row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.numerics.krylov.linear import cg
from kernelscope.numerics.krylov.steps import follow
from kernelscope.prediction.scaling import RowScaling
from kernelscope.prediction.space import RowSpace


@dataclass(frozen=True)
class Predictor:
    scaling: RowScaling
    points: NDArray
    weights: NDArray

    def of_scaled(self, rows: NDArray) -> NDArray:
        return softmax(5 * np.exp(-cdist(rows, self.points, "sqeuclidean")) @ self.weights, axis=1)

    def probabilities(self, X: NDArray) -> NDArray:
        return self.of_scaled(self.scaling.apply(X))

    def to_arrays(self) -> dict[str, NDArray]:
        return {**self.scaling._asdict(), "points": self.points, "weights": self.weights}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> Self:
        scaling = RowScaling(arrays["centre"], arrays["factors"])
        return cls(scaling, arrays["points"], arrays["weights"])


@dataclass(frozen=True)
class Fit:
    probabilities: NDArray
    predictor: Predictor
    notices: list[Notice]


def fit(space: RowSpace, codes: NDArray, class_names: Sequence[str]) -> Fit:
    """`codes` holds each row's class as an index into `class_names`, or -1."""
    notices = _check_classes(codes, class_names)
    points = space.rows[codes >= 0]
    kernel = np.exp(-cdist(points, points, "sqeuclidean")) + 0.1 * np.eye(len(points))
    with progress.stage("Predicting"):
        weights = follow(cg(kernel, np.eye(len(class_names))[codes[codes >= 0]])).solution
    predictor = Predictor(space.scaling, points, weights)
    return Fit(predictor.of_scaled(space.rows), predictor, notices)


def _check_classes(codes: NDArray, class_names: Sequence[str]) -> list[Notice]:
    sizes = np.bincount(codes[codes >= 0], minlength=len(class_names))
    used = [name for name, size in zip(class_names, sizes, strict=True) if size]
    if not used:
        text = "No row has a label. Label a few rows of each of two or more classes."
        raise InputError("no-labels", text)
    if len(used) == 1:
        text = f"All labels are of one class, '{used[0]}'. Label a few rows of another class too."
        raise InputError("one-class", text)
    lone = [name for name, size in zip(class_names, sizes, strict=True) if size == 1]
    if not lone:
        return []
    text = (
        f"Only one row is labelled {listed(lone)}, which is too few to predict well or to check. "
        "Label a few more."
    )
    return [Notice("warning", "one-label-class", text)]
