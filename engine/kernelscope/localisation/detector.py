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
from kernelscope.localisation.parts import PARTS, Shapes, find_boxes, flipped, smooth_maps
from kernelscope.localisation.settings import DEFAULT_THRESHOLD, LOWEST_SCORE
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator

_POSITIVE_SCORE = 0.5  # points that score more look like the object
_FULL_COVERAGE = 0.25  # where points cover less, the uncertainty is drawn towards 1


@dataclass(frozen=True, eq=False)
class Finding:
    """The result of `Detector.locate`, in the image's own pixels.

    Attributes
    ----------
    centroid : list of float or None
        The mean x and y of the points that look like the object, if there are any.
    notices : tuple of Notice
        What was noticed about the image.
    """

    notices: tuple[Notice, ...]
    # The rest serves the window and is no part of the public interface.
    size: tuple[int, int]  # width, height
    places: NDArray[np.float64] = field(repr=False)
    point_scores: NDArray[np.float64] = field(repr=False)  # near 1 in a box, near 0 outside
    heat: NDArray[np.float32] = field(repr=False)  # those, smoothed over a coarse grid
    corners: NDArray[np.float64] = field(repr=False)
    scores: NDArray[np.float64] = field(repr=False)

    @property
    def positive(self) -> NDArray[np.bool_]:
        return self.point_scores > _POSITIVE_SCORE

    @property
    def centroid(self) -> list[float] | None:
        """The mean x and y of the points that look like the object, if there are any."""
        places = self.places[self.positive]
        return places.mean(0).round(2).tolist() if len(places) else None

    def objects(self, threshold: float = DEFAULT_THRESHOLD) -> list[dict[str, Any]]:
        """The objects that were found, best first.

        Parameters
        ----------
        threshold : float, default 0.5
            From 0 to 1. Boxes that score less are left out.

        Returns
        -------
        list of dict
            For each object, its ``box`` as [x0, y0, x1, y1], its ``centre`` as [x, y] and its
            ``score``, which is not a probability.
        """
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
    """Finds objects of one class. `load_detector` gives one.

    Attributes
    ----------
    label : str
        The class that it finds.
    features : str
        The kind of features that it was trained on.
    """

    label: str
    features: str
    # The rest is no part of the public interface.
    framing: Framing
    shapes: Shapes = field(repr=False)
    descriptors: NDArray[np.float16] = field(repr=False)
    weights: NDArray[np.float32] = field(repr=False)  # a column for each part
    width: float  # of the Gaussian kernel
    noise: float
    method: str  # of the kernel sums
    midpoint: float  # the raw box score that is reported as one half
    facts: dict[str, Any]  # about its training, for people

    @cached_property
    def _matrix(self) -> KernelOperator:
        """The kernel from the training points. Each image then brings its own targets."""
        if self.method == "dual-tree":
            method, tolerance = "dual-tree", 1e-6
        else:
            method, tolerance = "direct", 1e-3  # allows float32 tiles, which err by about 1e-6
        return KernelOperator(
            self.descriptors,
            Gaussian(self.width),
            method=method,
            tolerance=tolerance,
            targets=self.descriptors[:1],
        )

    def summary(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "features": self.features,
            "width": self.width,
            "noise": self.noise,
            "method": self.method,
            "points": len(self.weights),
            **self.facts,
        }

    def locate(self, image: Image | ArrayLike) -> Finding:
        """Look for the objects in an image.

        Parameters
        ----------
        image : Image or array_like
            From `read_image`, or an array as `segment` takes it.

        Returns
        -------
        Finding
            Its `objects` method gives the boxes.

        Raises
        ------
        InputError
            If the array is no image, or the detector's features need a model that is missing.
        """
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
        """As `locate`, from the feature points of an image whose width and height are `size`."""
        scale = self.framing.scale(*size)
        parts: NDArray = np.empty((0, PARTS))
        with progress.stage("Posterior mean"):
            if len(points.places):
                matrix = self._matrix.with_targets(points.descriptors)
                sources = counted(len(self.descriptors), "training point")
                progress.describe(f"Against {sources}; {matrix.description}")
                parts = flipped(matrix @ self.weights, points.mirrored)
        with progress.stage("Boxes"), serial_blas():
            working_size = np.multiply(size, scale)
            maps, _ = smooth_maps(points.places * scale, parts, working_size, self.shapes)
            floor = self.raw_score(LOWEST_SCORE)
            corners, raw_scores = find_boxes(maps, working_size, self.shapes, floor=floor)
        width, height = size
        return Finding(
            notices=notices,
            size=size,
            places=points.places,
            point_scores=parts.sum(1),
            heat=maps.sum(2),
            corners=np.minimum(corners / scale, (width, height, width, height)),
            scores=raw_scores / (raw_scores + self.midpoint),
        )

    def raw_score(self, reported: Any) -> Any:
        """The raw box scores behind reported ones, which run from 0 to 1."""
        return self.midpoint * reported / (1 - reported)

    def uncertainty(self, image: Image) -> NDArray[np.float32]:
        """A coarse map of the posterior standard deviation; 1 where there are no points."""
        from kernelscope.numerics.gaussian_process import local_deviations

        with progress.stage("Uncertainty", "Lanczos quadrature over each point's neighbours"):
            points = feature_points(image, self.features, self.framing)
            known = self.descriptors.astype(np.float32)
            kernel = Gaussian(self.width)
            deviations = local_deviations(known, points.descriptors, kernel, self.noise)
            scale = self.framing.scale(image.width, image.height)
            working_size = np.array([image.width, image.height]) * scale
            maps, coverage = smooth_maps(
                points.places * scale, deviations[:, None], working_size, self.shapes
            )
            trust = np.minimum(coverage / _FULL_COVERAGE, 1)
            return trust * maps[..., 0] / np.maximum(coverage, 1e-9) + 1 - trust
