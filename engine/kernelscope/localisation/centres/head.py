"""A trained head: one regression for each pitch of patches, and the boxes that it leads to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.data.objects import Area
from kernelscope.features.dinov2_weights import DIMENSIONS
from kernelscope.localisation.centres.calibration import calibrated, lowest_raw_score
from kernelscope.localisation.centres.decoding import decode
from kernelscope.localisation.centres.descriptors import Describer
from kernelscope.localisation.centres.grids import PITCHES, Grid, centres_of
from kernelscope.localisation.centres.regression import Basis
from kernelscope.localisation.centres.targets import OUTPUTS, PARTS
from kernelscope.localisation.heads import Found, View


class Level(NamedTuple):
    """The regression for the classes that are looked for at one pitch."""

    pitch: float  # pixels from one patch to the next
    classes: tuple[int, ...]
    describer: Describer
    basis: Basis
    noise: float
    weights: NDArray[np.float32]  # (inducing points, classes, OUTPUTS)

    def kernels(self, view: View, grid: Grid) -> Iterator[tuple[Area, NDArray[np.float32]]]:
        """Each tile's core, and the kernel between its patches and the inducing points."""
        tiles = grid.tiles()
        for index, tile in enumerate(tiles):
            progress.advance(index / len(tiles), "Tiles")
            with progress.unlisted():
                features = grid.features(view.rgb, tile.area)
            with serial_blas():
                kernel = self.basis(self.describer.core(features, tile))
            yield tile.core, kernel

    def maps(self, view: View, grid: Grid) -> NDArray[np.float32]:
        """(rows, columns, classes, OUTPUTS)"""
        maps = np.empty((*grid.shape, *self.weights.shape[1:]), np.float32)
        for core, kernel in self.kernels(view, grid):
            with serial_blas():
                predicted = np.tensordot(kernel, self.weights, axes=1)
            maps[core.window] = predicted.reshape(*core.shape, -1, OUTPUTS)
        maps[~grid.validity(view.valid)] = 0
        return maps


@dataclass(frozen=True, eq=False)
class CentreHead:
    levels: tuple[Level, ...]  # the finest first
    sizes: tuple[NDArray[np.float64], ...]  # for each class, its examples' widths and heights
    midpoints: tuple[float, ...]  # for each class, the raw score that is reported as one half
    facts: dict[str, Any]  # about its training, for people

    def search(self, view: View) -> Found:
        finest = _grid(view, self.levels[0])
        in_box = np.zeros((*finest.shape, len(self.midpoints)), np.float32)
        found = [np.empty((0, 6))]
        for level in self.levels:
            grid = _grid(view, level)
            patches = f"{grid.shape[1]} × {grid.shape[0]} patches"
            with progress.stage("Posterior mean", f"DINOv2-small on {patches}"):
                maps = level.maps(view, grid)
            with progress.stage("Boxes"):
                for place, index in enumerate(level.classes):
                    own = maps[:, :, place]
                    midpoint = self.midpoints[index]
                    sizes = self.sizes[index] / level.pitch
                    corners, raw = decode(own, sizes, floor=lowest_raw_score(midpoint))
                    corners = corners * np.tile(grid.cell, 2)
                    classes = np.full(len(raw), index)
                    found.append(np.column_stack([corners, calibrated(raw, midpoint), classes]))
                    in_box[..., index] = cv2.resize(own[..., PARTS].sum(2), finest.shape[::-1])
        boxes = np.vstack(found)
        boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")]
        is_valid = finest.validity(view.valid)
        places = centres_of(Area(0, 0, *finest.shape[::-1])) * finest.cell
        return Found(
            corners=np.minimum(boxes[:, :4], finest.size * 2),
            scores=boxes[:, 4],
            classes=boxes[:, 5].astype(np.intp),
            places=places[is_valid.ravel()],
            point_scores=in_box[is_valid],
            heat=in_box.max(2),
        )

    def uncertainty(self, view: View) -> NDArray[np.float32]:
        """The posterior standard deviation given the inducing points, which bounds the full one."""
        level = self.levels[-1]
        grid = _grid(view, level)
        deviations = np.empty(grid.shape, np.float32)
        with progress.stage("Uncertainty", "Given the inducing points"):
            covariance = level.basis.covariance()
            factor = np.linalg.cholesky(covariance + level.noise * np.eye(len(covariance)))
            for core, kernel in level.kernels(view, grid):
                explained = (linalg.solve_triangular(factor, kernel.T, lower=True) ** 2).sum(0)
                deviations[core.window] = np.sqrt(np.maximum(1 - explained, 0)).reshape(core.shape)
        deviations[~grid.validity(view.valid)] = 1
        return deviations

    def summary(self) -> dict[str, Any]:
        finest = self.levels[0]
        kernel = {"width": finest.basis.width, "noise": finest.noise, "method": "direct"}
        return kernel | self.facts

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        levels = []
        arrays: dict[str, NDArray] = {}
        for index, level in enumerate(self.levels):
            kernel = {"width": level.basis.width, "noise": level.noise}
            levels.append({"pitch": level.pitch, "classes": list(level.classes)} | kernel)
            arrays[f"axes_{index}"] = level.describer.axes
            arrays[f"points_{index}"] = level.basis.points
            arrays[f"weights_{index}"] = level.weights
        for index, sizes in enumerate(self.sizes):
            arrays[f"sizes_{index}"] = sizes
        return {"levels": levels, "midpoints": list(self.midpoints), "facts": self.facts}, arrays

    @classmethod
    def from_stored(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        """Raises ValueError or KeyError if they are damaged."""
        try:
            midpoints = tuple(_within(each, 1e-3, 10) for each in metadata["midpoints"])
            levels = tuple(
                _stored_level(entry, arrays, index)
                for index, entry in enumerate(metadata["levels"])
            )
            facts = dict(metadata["facts"])
        except TypeError as error:
            raise ValueError("the head's description is malformed") from error
        sizes = tuple(
            _checked(arrays[f"sizes_{index}"], (None, 2)).astype(float)
            for index in range(len(midpoints))
        )
        classes = [index for level in levels for index in level.classes]
        if not classes or len(set(classes)) < len(classes):
            raise ValueError("the levels do not share out the classes")
        for index in classes:
            if not 0 <= index < len(sizes) or not len(sizes[index]) or sizes[index].min() <= 0:
                raise ValueError("a class has no sizes")
        return cls(levels, sizes, midpoints, facts)


def _grid(view: View, level: Level) -> Grid:
    height, width = view.rgb.shape[:2]
    return Grid.over((width, height), level.pitch)


def _stored_level(entry: Mapping[str, Any], arrays: Mapping[str, NDArray], index: int) -> Level:
    classes = tuple(int(each) for each in entry["classes"])
    describer = Describer(_checked(arrays[f"axes_{index}"], (DIMENSIONS, None)).astype(np.float32))
    points = _checked(arrays[f"points_{index}"], (None, describer.length))
    weights = _checked(arrays[f"weights_{index}"], (len(points), len(classes), OUTPUTS))
    if not weights.size:
        raise ValueError("a level is empty")
    return Level(
        pitch=_within(entry["pitch"], PITCHES[0], PITCHES[-1]),
        classes=classes,
        describer=describer,
        basis=Basis(points.astype(np.float16), _within(entry["width"], 1e-3, 1e3)),
        noise=_within(entry["noise"], 1e-6, 1e6),
        weights=weights.astype(np.float32),
    )


def _within(value: Any, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError(f"{value} is out of range")
    return float(value)


def _checked(array: NDArray, shape: tuple[int | None, ...]) -> NDArray:
    """None stands for any length."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError("an array has the wrong shape or values")
    return array
