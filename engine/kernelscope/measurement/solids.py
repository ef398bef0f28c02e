"""The sizes, shapes and neighbours of objects in a volume.

Their runs are those of the planes laid one below the other, as `stacked` gives them.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, SphericalVoronoi

from kernelscope.core import progress
from kernelscope.data.image import Image
from kernelscope.data.volume import Volume
from kernelscope.measurement.runs import Runs

Steps = tuple[float, float, float]  # between voxels along z, y and x

# To a voxel's 26 neighbours; of two opposite ones, only the later.
_DIRECTIONS = np.array(
    [each for each in itertools.product((-1, 0, 1), repeat=3) if each > (0,) * 3]
)
_FACE_CENTRES = np.vstack([np.eye(3), -np.eye(3)]) / 2


def stacked(array: NDArray) -> NDArray:
    """The planes one below the other, as one tall image."""
    return array.reshape(-1, *array.shape[2:])


def stacked_image(volume: Volume) -> Image:
    valid = None if volume.valid is None else stacked(volume.valid)
    return Image(stacked(volume.voxels), volume.channel_names, valid=valid)


def centres(runs: Runs, height: int) -> NDArray[np.float64]:
    """z, y and x, as (3, objects). The first voxel spans (0, 0, 0) to (1, 1, 1)."""
    lengths = runs.stops - runs.starts
    sums = [runs.sums(lengths * middles) for middles in _middles(runs, height)]
    return np.array(sums) / runs.areas()


def _middles(runs: Runs, height: int) -> NDArray[np.float64]:
    planes, rows = np.divmod(runs.rows, height)
    return np.array([planes + 0.5, rows + 0.5, (runs.starts + runs.stops) / 2])


def boxes(runs: Runs, height: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first z, y and x of each object, and those just past it: two of (3, objects)."""
    planes, rows = np.divmod(runs.rows, height)
    firsts = np.full((3, len(runs.ids)), max(runs.shape), np.int64)
    ends = np.zeros_like(firsts)
    extents = [(planes, planes + 1), (rows, rows + 1), (runs.starts, runs.stops)]
    for axis, (starts, stops) in enumerate(extents):
        np.minimum.at(firsts[axis], runs.owners, starts)
        np.maximum.at(ends[axis], runs.owners, stops)
    return firsts, ends


def axes(runs: Runs, height: int, steps: Steps) -> NDArray[np.float64]:
    """Of the ellipsoids with the objects' second moments, as (3, objects), shortest first."""
    lengths = runs.stops - runs.starts
    offsets = _middles(runs, height) - centres(runs, height)[:, runs.owners]
    moments = np.empty((len(runs.ids), 3, 3))
    for row, column in np.ndindex(3, 3):
        moments[:, row, column] = runs.sums(lengths * offsets[row] * offsets[column])
    moments[:, 2, 2] += runs.sums(lengths * (lengths**2 - 1) / 12)  # the variance within runs
    moments *= np.outer(steps, steps) / runs.areas()[:, None, None]
    return np.sqrt(20 * np.maximum(np.linalg.eigvalsh(moments), 0)).T


def solidities(runs: Runs, height: int) -> NDArray[np.float64]:
    """Each volume as a share of that of the hull around its voxels' faces."""
    planes, rows = np.divmod(runs.rows, height)
    ends = np.array([[planes, rows, runs.starts], [planes, rows, runs.stops - 1]])
    by_object = ends.transpose(2, 0, 1)[np.argsort(runs.owners, kind="stable")]
    counts = np.bincount(runs.owners, minlength=len(runs.ids))
    hulls = np.empty(len(runs.ids))
    for position, stop in enumerate(counts.cumsum()):
        voxels = by_object[stop - counts[position] : stop].reshape(-1, 1, 3)
        hulls[position] = ConvexHull((voxels + _FACE_CENTRES).reshape(-1, 3)).volume
        progress.checkpoint()
    return np.minimum(runs.areas() / hulls, 1)


def _pairs(labels: NDArray, offsets: NDArray[np.int64]) -> Iterator[tuple[NDArray, NDArray]]:
    """For each offset, the ids of the objects' voxels that it leads out of, and where to."""
    reach = np.abs(offsets).max(axis=0)
    padded = np.pad(labels, np.column_stack([reach, reach]))
    is_inside = labels != 0
    for offset in offsets:
        starts = reach + offset
        beyond = padded[tuple(map(slice, starts, starts + labels.shape))]
        leaves = is_inside & (labels != beyond)
        yield labels[leaves], beyond[leaves]
        progress.checkpoint()


def surfaces(labels: NDArray, ids: NDArray[np.int64], steps: Steps) -> NDArray[np.float64]:
    """By Crofton's formula: four times the mean area of the shadows cast in 13 directions.

    A mesh through the voxels would follow their stairs, and be a tenth too large or more.
    """
    # Strides of nearly equal length along each axis keep the directions evenly spread.
    longest = np.abs(_DIRECTIONS * steps).max(axis=1, keepdims=True)
    offsets = np.rint(_DIRECTIONS * longest / steps).astype(np.int64)
    strides = np.linalg.norm(offsets * steps, axis=1)
    units = offsets * steps / strides[:, None]
    solid_angles = SphericalVoronoi(np.vstack([units, -units])).calculate_areas()
    weights = solid_angles[: len(units)] / (2 * np.pi)

    total = np.zeros(len(ids))
    offsets = np.clip(offsets, np.negative(labels.shape), labels.shape)  # further is no different
    for (left, _), weight, stride in zip(_pairs(labels, offsets), weights, strides, strict=True):
        exits = np.bincount(np.searchsorted(ids, left), minlength=len(ids))
        shadows = exits * np.prod(steps) / stride
        # A stride steps over the shortest chords. On a ball of any size, they cast this much.
        total += 4 * weight * (shadows + np.pi * stride**2 / 12)
    return total


def touching(labels: NDArray, ids: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many other objects share a face, an edge or a corner of a voxel with each object."""
    count = len(ids)
    codes = []
    for left, entered in _pairs(labels, _DIRECTIONS):
        is_contact = entered != 0
        first, second = np.searchsorted(ids, [left[is_contact], entered[is_contact]])
        codes += [first * count + second, second * count + first]
    return np.bincount(np.unique(np.concatenate(codes)) // max(count, 1), minlength=count)
