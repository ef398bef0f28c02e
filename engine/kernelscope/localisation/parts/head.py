"""A trained head of parts: what it finds in an image, and how it is stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import counted
from kernelscope.features.extractors import FOR_POINTS, SIFT, FeaturePoints
from kernelscope.features.points import tiled_points, whole_points
from kernelscope.features.sift import mirror
from kernelscope.localisation.heads import Found, View
from kernelscope.localisation.parts.boxes import (
    PARTS,
    Shapes,
    find_boxes,
    flipped,
    smooth_maps,
)
from kernelscope.localisation.parts.search import search_boxes
from kernelscope.localisation.settings import LOWEST_SCORE
from kernelscope.numerics.sums.kernels import Gaussian
from kernelscope.numerics.sums.operator import KernelOperator

_FULL_COVERAGE = 0.25  # where points cover less, the uncertainty is drawn towards 1
_LARGEST_SIZE = 1e9
_VERSION_1_CANDIDATES = 200_000
_VERSION_1_BOXES = 2000


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior mean of each part of each class, as a kernel sum over descriptors."""

    descriptors: NDArray[np.float16] = field(repr=False)
    weights: NDArray[np.float32] = field(repr=False)  # PARTS columns for each class
    width: float  # of the Gaussian kernel
    method: str  # of the kernel sums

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

    def parts(self, points: FeaturePoints) -> NDArray:
        """(points, PARTS for each class)."""
        if not len(points.places):
            return np.empty((0, self.weights.shape[1]))
        matrix = self._matrix.with_targets(points.descriptors)
        progress.describe(f"Against {counted(len(self.weights), 'point')}; {matrix.description}")
        return flipped(matrix @ self.weights, points.mirrored)

    def parts_both_ways(self, points: FeaturePoints) -> NDArray[np.float32]:
        """The mean of `parts` over SIFT points and their mirror images, which errs less."""
        others = FeaturePoints(points.places, mirror(points.descriptors), ~points.mirrored)
        return ((self.parts(points) + self.parts(others)) / 2).astype(np.float32)


@dataclass(frozen=True, eq=False)
class PartsHead:
    features: str
    object_size: float  # the root of a typical box's area, which sets the descriptors' windows
    windows: tuple[float, ...]  # of the histograms in a descriptor, in object sizes
    posterior: Posterior
    noise: float
    shapes: tuple[Shapes | None, ...] = field(repr=False)  # None if a class was not learned
    midpoints: tuple[float, ...]  # for each class, the raw box score that is reported as one half
    facts: dict[str, Any]  # about its training, for people
    is_version_1: bool = False  # such a head searches an image whole, and each point one way

    def summary(self) -> dict[str, Any]:
        return {
            "width": self.posterior.width,
            "noise": self.noise,
            "method": self.posterior.method,
            "points": len(self.posterior.weights),
            **self.facts,
        }

    def search(self, view: View) -> Found:
        predict = self.posterior.parts if self.is_version_1 else self.posterior.parts_both_ways
        with progress.stage("Posterior mean"):
            tiles = [(points.places, predict(points)) for points in self._points(view)]
        places, parts = (np.vstack(arrays) for arrays in zip(*tiles, strict=True))
        by_class = parts.reshape(len(places), len(self.shapes), PARTS)
        point_scores = by_class.sum(2)
        size = view.size
        with progress.stage("Boxes"), serial_blas():
            boxes = [
                self._boxes(index, places, by_class[:, index], size)
                for index in range(len(self.shapes))
            ]
            heat, _ = smooth_maps(places, point_scores.max(1), size, self._finest_shapes)
        corners, scores = (np.concatenate(arrays) for arrays in zip(*boxes, strict=True))
        classes = np.repeat(np.arange(len(boxes)), [len(own) for own, _ in boxes])
        order = np.argsort(-scores, kind="stable")
        return Found(
            corners=corners[order],
            scores=scores[order],
            classes=classes[order],
            places=places,
            point_scores=point_scores,
            heat=heat[..., 0],
        )

    def uncertainty(self, view: View) -> NDArray[np.float32]:
        """A coarse map of the posterior standard deviation; 1 where there are no points."""
        from kernelscope.numerics.gaussian_process import local_deviations

        known = self.posterior.descriptors.astype(np.float32)
        kernel = Gaussian(self.posterior.width)
        with progress.stage("Uncertainty", "Lanczos quadrature over each point's neighbours"):
            tiles = [
                (points.places, local_deviations(known, points.descriptors, kernel, self.noise))
                for points in self._points(view)
            ]
            places, deviations = (np.concatenate(arrays) for arrays in zip(*tiles, strict=True))
            size = view.size
            maps, coverage = smooth_maps(places, deviations, size, self._finest_shapes)
            trust = np.minimum(coverage / _FULL_COVERAGE, 1)
            return trust * maps[..., 0] / np.maximum(coverage, 1e-9) + 1 - trust

    @property
    def _finest_shapes(self) -> Shapes:
        return min((each for each in self.shapes if each is not None), key=lambda each: each.cell)

    def _points(self, view: View) -> Iterable[FeaturePoints]:
        if self.is_version_1:
            points = whole_points(view.rgb, view.valid, self.features, self.object_size)
            return [points._replace(places=points.places * (view.size / view.rgb.shape[1::-1]))]
        return tiled_points(view.rgb, view.valid, self.object_size, self.windows)

    def _boxes(
        self, index: int, places: NDArray, parts: NDArray, size: NDArray
    ) -> tuple[NDArray, NDArray]:
        """The corners and reported scores of one class."""
        shapes = self.shapes[index]
        if shapes is None:
            return np.empty((0, 4)), np.empty(0)
        midpoint = self.midpoints[index]
        floor = midpoint * LOWEST_SCORE / (1 - LOWEST_SCORE)
        if self.is_version_1:
            maps, _ = smooth_maps(places, parts, size, shapes)
            corners, raw = find_boxes(maps, size, shapes, floor, _VERSION_1_CANDIDATES)
            corners, raw = corners[:_VERSION_1_BOXES], raw[:_VERSION_1_BOXES]
        else:
            corners, raw = search_boxes(places, parts, size, shapes, floor)
        return corners, raw / (raw + midpoint)

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """Values for JSON, and arrays."""
        metadata = {
            "features": self.features,
            "object_size": self.object_size,
            "windows": list(self.windows),
            "width": self.posterior.width,
            "noise": self.noise,
            "method": self.posterior.method,
            "midpoints": list(self.midpoints),
            "spacings": [None if each is None else each.spacing for each in self.shapes],
            "facts": self.facts,
            "is_version_1": self.is_version_1,
        }
        arrays: dict[str, NDArray] = {
            "descriptors": self.posterior.descriptors,
            "weights": self.posterior.weights,
        }
        for index, shapes in enumerate(self.shapes):
            if shapes is not None:
                arrays[f"box_sizes_{index}"] = shapes.sizes
        return metadata, arrays

    @classmethod
    def from_stored(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """Raises ValueError, KeyError or TypeError if they are damaged."""
        kind = metadata["features"]
        midpoints = tuple(_size(each) for each in metadata["midpoints"])
        shapes = tuple(
            None if spacing is None else _shapes(arrays, f"box_sizes_{index}", spacing)
            for index, spacing in enumerate(metadata["spacings"])
        )
        windows = tuple(_size(each) for each in metadata["windows"])
        is_version_1 = bool(metadata["is_version_1"])
        if not (windows == (1.0,) if is_version_1 else kind == SIFT.id):
            raise ValueError("its features do not fit its version")
        dimensions = len(windows) * FOR_POINTS[kind].dimensions
        descriptors = _matrix(arrays, "descriptors", np.float16, dimensions)
        weights = _matrix(arrays, "weights", np.float32, PARTS * len(shapes))
        if len(weights) != len(descriptors) or len(midpoints) != len(shapes) or not any(shapes):
            raise ValueError("its parts do not fit together")
        width = _size(metadata["width"])
        return cls(
            features=kind,
            object_size=_size(metadata["object_size"]),
            windows=windows,
            posterior=Posterior(descriptors, weights, width, method=str(metadata["method"])),
            noise=_size(metadata["noise"]),
            shapes=shapes,
            midpoints=midpoints,
            facts=dict(metadata["facts"]),
            is_version_1=is_version_1,
        )

    @classmethod
    def from_version_1(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        """From all that a version 1 detector's file holds."""
        one_class = {"midpoints": [metadata["midpoint"]], "spacings": [metadata["spacing"]]}
        renamed = {
            "descriptors": arrays["descriptors"],
            "weights": arrays["weights"],
            "box_sizes_0": arrays["box_sizes"],
        }
        return cls.from_stored(
            {**metadata, **one_class, "windows": [1.0], "is_version_1": True}, renamed
        )


def _size(value: Any) -> float:
    size = float(value)
    if not 0 < size < _LARGEST_SIZE:
        raise ValueError("a size in it is out of range")
    return size


def _matrix(arrays: Mapping[str, Any], name: str, dtype: Any, columns: int) -> Any:
    array = arrays[name].astype(dtype)
    if not (array.shape[1:] == (columns,) and array.size and np.isfinite(array).all()):
        raise ValueError(f"its array '{name}' is not as it should be")
    return array


def _shapes(arrays: Mapping[str, Any], name: str, spacing: Any) -> Shapes:
    sizes = _matrix(arrays, name, float, columns=2)
    _size(sizes.min())
    _size(sizes.max())
    return Shapes(sizes, spacing=_size(spacing))
