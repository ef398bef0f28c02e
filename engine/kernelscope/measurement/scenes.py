"""An image or a volume as objects are measured in it: all that differs between the two."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.axes import Spacing
from kernelscope.data.image import Image, PixelSize
from kernelscope.measurement import growth, neighbours, objects, solids, spots
from kernelscope.measurement.objects import Columns
from kernelscope.measurement.runs import Runs


class Scene(Protocol):
    """Labels are flat here: those of a volume are `solids.stacked`."""

    @property
    def size_unit(self) -> str:
        """Of an object's area or volume, in words."""

    def columns(self, runs: Runs, labels: NDArray) -> Columns:
        """All but those of brightness."""

    def size_columns(self, counts: NDArray[np.int64]) -> Columns: ...

    def neighbour_columns(self, runs: Runs, labels: NDArray, columns: Columns) -> Columns: ...

    def grow(self, seeds: NDArray, distance: int) -> NDArray: ...

    def spots(self, image: Image, channel: int, size: float, threshold: float) -> NDArray:
        """Their x and y, and in a volume their z."""

    def labels_at(self, labels: NDArray, spots: NDArray) -> NDArray: ...


class Flat:
    def __init__(self, size: PixelSize | None) -> None:
        self._size = size
        self.size_unit = "µm²" if size else "pixels"

    def columns(self, runs: Runs, labels: NDArray) -> Columns:
        return objects.object_columns(runs, labels, image=None, size=self._size)

    def size_columns(self, counts: NDArray[np.int64]) -> Columns:
        return objects.area_columns(counts, self._size)

    def neighbour_columns(self, runs: Runs, labels: NDArray, columns: Columns) -> Columns:
        return objects.neighbour_columns(runs, columns["x"], columns["y"], self._size)

    def grow(self, seeds: NDArray, distance: int) -> NDArray:
        return growth.grow(seeds, distance)

    def spots(self, image: Image, channel: int, size: float, threshold: float) -> NDArray:
        return spots.find_spots(image, channel, size, threshold)

    def labels_at(self, labels: NDArray, spots: NDArray) -> NDArray:
        x, y = spots.astype(np.int64).T
        return labels[y, x]


class Solid:
    """Without a step in depth, voxels count as cubes, and sizes are in those."""

    def __init__(self, shape: tuple[int, ...], spacing: Spacing | None) -> None:
        self._shape = shape
        self._height = shape[1]
        self._steps = (1.0, 1.0, 1.0)
        self._unit = "px"
        self.size_unit = "voxels"
        if spacing and spacing.z:
            self._steps = (spacing.z, spacing.y, spacing.x)
            self._unit = "um"
            self.size_unit = "µm³"

    def columns(self, runs: Runs, labels: NDArray) -> Columns:
        unit = self._unit
        z, y, x = solids.centres(runs, self._height)
        firsts, ends = solids.boxes(runs, self._height)
        counts = runs.areas()
        surfaces = solids.surfaces(labels.reshape(self._shape), runs.ids, self._steps)
        ball_surfaces = np.cbrt(36 * np.pi * (counts * np.prod(self._steps)) ** 2)
        minor, _, major = solids.axes(runs, self._height, self._steps)
        axis_ratios = np.divide(minor, major, out=np.ones_like(major), where=major > 0)
        place = {"object": runs.ids, "x": x, "y": y, "z": z}
        return {
            **place,
            **self.size_columns(counts),
            f"surface_{unit}2": surfaces,
            f"major_axis_{unit}": major,
            f"minor_axis_{unit}": minor,
            "sphericity": np.minimum(ball_surfaces / surfaces, 1),
            "eccentricity": np.sqrt(1 - axis_ratios**2),
            "solidity": solids.solidities(runs, self._height),
            **self.neighbour_columns(runs, labels, place),
            "touches_border": ((firsts.T == 0) | (self._shape == ends.T)).any(axis=1),
            **dict(zip(("x0", "y0", "z0"), firsts[::-1], strict=True)),
            **dict(zip(("x1", "y1", "z1"), ends[::-1], strict=True)),
        }

    def size_columns(self, counts: NDArray[np.int64]) -> Columns:
        if self._unit == "px":
            return {"volume_px": counts}
        return {"volume_px": counts, "volume_um3": counts * np.prod(self._steps)}

    def neighbour_columns(self, runs: Runs, labels: NDArray, columns: Columns) -> Columns:
        points = np.column_stack([columns[axis] for axis in "zyx"]) * self._steps
        return {
            "neighbours": solids.touching(labels.reshape(self._shape), runs.ids),
            f"nearest_distance_{self._unit}": neighbours.nearest_distances(*points.T),
        }

    def grow(self, seeds: NDArray, distance: int) -> NDArray:
        return solids.stacked(growth.grow_solids(seeds.reshape(self._shape), distance, self._steps))

    def spots(self, image: Image, channel: int, size: float, threshold: float) -> NDArray:
        return spots.find_spots_in_planes(image, self._height, channel, size, threshold)

    def labels_at(self, labels: NDArray, spots: NDArray) -> NDArray:
        x, y, z = spots.astype(np.int64).T
        return labels.reshape(self._shape)[z, y, x]
