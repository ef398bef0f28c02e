"""A fitted classifier, which applies to new rows and can be kept as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.prediction.calibration import Calibration, probabilities_of
from kernelscope.prediction.covariance import Covariance, Places, prior_covariance
from kernelscope.prediction.diffusion import Diffusion
from kernelscope.prediction.regression import Regression
from kernelscope.prediction.scaling import RowScaling

# Each array's type, and its axes by name.
_LAYOUT: dict[str, tuple[type, tuple[str, ...]]] = {
    "centre": (np.float64, ("columns",)),
    "factors": (np.float64, ("columns",)),
    "look": (np.bool_, ("columns",)),
    "second_centre": (np.float32, ("columns",)),
    "second_factors": (np.float32, ("columns",)),
    "axes": (np.float32, ("columns", "axes")),
    "anchors": (np.float16, ("anchors", "axes")),
    "diffused_anchors": (np.float16, ("anchors", "axes")),
    "amplitudes": (np.float64, ("kernels",)),
    "relevance": (np.float32, ("columns",)),
    "points": (np.float32, ("points", "columns")),
    "diffused_points": (np.float32, ("points", "axes")),
    "weights": (np.float32, ("points", "labelled classes")),
    "sharpness": (np.float64, ("one",)),
    "offsets": (np.float64, ("labelled classes",)),
    "is_labelled": (np.bool_, ("classes",)),
}


@dataclass(frozen=True, eq=False)
class Predictor:
    """It treats the rows that it was fitted on as it does new ones."""

    scaling: RowScaling
    diffusion: Diffusion
    regression: Regression
    calibration: Calibration
    is_labelled: NDArray[np.bool_]  # for each class; one without labels is never predicted

    def probabilities(self, X: NDArray) -> NDArray[np.float64]:
        """(rows, classes), for raw and finite rows."""
        scaled = self.scaling.apply(X)
        return self.at(Places(scaled, self.diffusion.apply(scaled)))

    def at(self, places: Places) -> NDArray[np.float64]:
        return self.of_logits(self.calibration.logits(self.regression.scores(places)))

    def of_logits(self, logits: NDArray) -> NDArray[np.float64]:
        of_labelled = probabilities_of(logits, labels=len(self.regression.weights))
        if self.is_labelled.all():
            return of_labelled
        probabilities = np.zeros((len(logits), len(self.is_labelled)))
        probabilities[:, self.is_labelled] = of_labelled
        return probabilities

    def to_arrays(self) -> dict[str, NDArray]:
        covariance, points, weights = self.regression
        arrays = [*self.scaling, *self.diffusion, *covariance, *points, weights]
        arrays += [*self.calibration, self.is_labelled]
        return dict(zip(_LAYOUT, arrays, strict=True))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> Self:
        if not _fit_together(arrays):
            text = "The classifier is damaged: its arrays do not fit together. Save it again."
            raise InputError("damaged", text)
        regression = Regression(
            Covariance(arrays["amplitudes"], arrays["relevance"]),
            Places(arrays["points"], arrays["diffused_points"]),
            arrays["weights"],
        )
        return cls(
            RowScaling(*(arrays[name] for name in RowScaling._fields)),
            Diffusion(arrays["axes"], arrays["anchors"], arrays["diffused_anchors"]),
            regression,
            Calibration(arrays["sharpness"], arrays["offsets"]),
            arrays["is_labelled"],
        )


def _fit_together(arrays: Mapping[str, NDArray]) -> bool:
    lengths = {"one": 1, "kernels": len(prior_covariance(columns=1).amplitudes)}
    for name, (dtype, axes) in _LAYOUT.items():
        array = arrays.get(name)
        if array is None or array.dtype != dtype or array.ndim != len(axes):
            return False
        if not array.size or not np.isfinite(array).all():
            return False
        for axis, length in zip(axes, array.shape, strict=True):
            if lengths.setdefault(axis, length) != length:
                return False
    return bool(lengths["labelled classes"] == arrays["is_labelled"].sum())
