"""A trained detector, and what it finds in an image."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core import progress
from kernelscope.core.checks import check_number
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import Notice, counted
from kernelscope.data.image import Image, as_image
from kernelscope.features.extractors import FeaturePoints
from kernelscope.features.points import Framing, feature_points
from kernelscope.localisation.parts import PARTS, Shapes, find_boxes, flipped, spread
from kernelscope.localisation.settings import DEFAULT_THRESHOLD, LOWEST_SCORE
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator


@dataclass(frozen=True, eq=False)
class Finding:
    """The result of `Detector.locate`, in the image's own pixels."""

    notices: tuple[Notice, ...]
    # The rest serves the window and is no part of the public interface.
    size: tuple[int, int]
    places: NDArray[np.float64] = field(repr=False)
    point_scores: NDArray[np.float64] = field(repr=False)  # near 1 in a box, near 0 outside
    heat: NDArray[np.float32] = field(repr=False)  # those, smoothed over a coarse grid
    corners: NDArray[np.float64] = field(repr=False)
    scores: NDArray[np.float64] = field(repr=False)

    @property
    def positive(self) -> NDArray[np.bool_]:
        return self.point_scores > 0.5

    @property
    def centroid(self) -> list[float] | None:
        """The mean x and y of the points that look like the object, if there are any."""
        places = self.places[self.positive]
        return places.mean(0).round(2).tolist() if len(places) else None

    def objects(self, threshold: float = DEFAULT_THRESHOLD) -> list[dict[str, Any]]:
        """The `box`, `centre` and `score` of each object, best first."""
        kept = self.scores >= check_number("threshold", threshold, low=0.0, high=1.0)
        return [
            {
                "box": box.round(2).tolist(),
                "centre": ((box[:2] + box[2:]) / 2).round(2).tolist(),
                "score": round(float(score), 4),
            }
            for box, score in zip(self.corners[kept], self.scores[kept], strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds objects of the class `label`."""

    label: str
    features: str
    # The rest is no part of the public interface.
    framing: Framing
    shapes: Shapes = field(repr=False)
    descriptors: NDArray[np.float16] = field(repr=False)
    weights: NDArray[np.float32] = field(repr=False)  # a column for each part
    width: float
    noise: float
    method: str
    midpoint: float  # the raw box score that is reported as one half
    facts: dict[str, Any]  # about its training, for people

    @cached_property
    def _matrix(self) -> KernelOperator:
        method = "dual-tree" if self.method == "dual-tree" else "direct"
        tolerance = 1e-6 if method == "dual-tree" else 1e-3  # float32 tiles err by about 1e-6
        kernel, first = Gaussian(self.width), self.descriptors[:1]
        return KernelOperator(self.descriptors, kernel, method, tolerance, targets=first)

    def summary(self) -> dict[str, Any]:
        names = "label", "features", "width", "noise", "method"
        return {n: getattr(self, n) for n in names} | {"points": len(self.weights)} | self.facts

    def locate(self, image: Image | ArrayLike) -> Finding:
        image = as_image(image)
        with progress.stage("Feature points") as extracting:
            points = feature_points(image, self.features, self.framing)
            extracting.detail = counted(len(points.places), "point")
        notices = list(image.notices)
        if not len(points.places):
            text = "The image has no feature points, so nothing can be found in it."
            notices.append(Notice("warning", "featureless", text))
        return self.locate_among(points, (image.width, image.height), tuple(notices))

    def locate_among(
        self, points: FeaturePoints, size: tuple[int, int], notices: tuple[Notice, ...] = ()
    ) -> Finding:
        scale = self.framing.scale(*size)
        parts: NDArray = np.empty((0, PARTS))
        with progress.stage("Posterior mean"):
            if len(points.places):
                matrix = self._matrix._with_targets(points.descriptors)
                sources = counted(len(self.descriptors), "training point")
                progress.describe(f"Against {sources}; {matrix.description}")
                parts = flipped(matrix @ self.weights, points.mirrored)
        with progress.stage("Boxes"), serial_blas():
            working = np.multiply(size, scale)
            maps = spread(points.places * scale, parts, working, self.shapes)[0]
            floor = self.midpoint * LOWEST_SCORE / (1 - LOWEST_SCORE)
            corners, raw = find_boxes(maps, working, self.shapes, floor)
        corners, scores = np.minimum(corners / scale, size * 2), raw / (raw + self.midpoint)
        return Finding(notices, size, points.places, parts.sum(1), maps.sum(2), corners, scores)

    def uncertainty(self, image: Image) -> NDArray[np.float32]:
        """A coarse map of the posterior standard deviation; 1 where no point says anything."""
        from kernelscope.numerics.gaussian_process import local_deviations

        with progress.stage("Uncertainty", "Lanczos quadrature over each point's neighbours"):
            places, descriptors, _ = feature_points(image, self.features, self.framing)
            train, kernel = self.descriptors.astype(np.float32), Gaussian(self.width)
            deviations = local_deviations(train, descriptors, kernel, self.noise)
            scale = self.framing.scale(image.width, image.height)
            size = np.array([image.width, image.height]) * scale
            maps, covered = spread(places * scale, deviations[:, None], size, self.shapes)
            trust = np.minimum(4 * covered, 1)
            return trust * maps[..., 0] / np.maximum(covered, 1e-9) + 1 - trust
