"""Overlapping blocks of a volume, and their resampling to cubic voxels and back."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.views import resized
from kernelscope.segmentation.objects.volumes.fields import Grid

Box = tuple[slice, ...]  # along z, y and x
Shape = tuple[int, ...]

WORKING_DIAMETER = 12.0  # voxels; volumes are zoomed so that their objects are about this wide
MARGIN = 20  # zoomed voxels

_LEAST_SIDE = 4  # zoomed voxels


class Scale(NamedTuple):
    diameter: float  # of a typical object where it is widest, in pixels of a plane
    anisotropy: float  # the step in depth, in pixel widths

    @property
    def zooms(self) -> NDArray[np.float64]:
        # No plane counts as thicker than an object, or a mistyped step would fill the memory.
        z_step = min(self.anisotropy, self.diameter)
        return WORKING_DIAMETER / self.diameter * np.array([z_step, 1, 1])

    def zoomed(self, shape: Shape) -> Shape:
        """Stretched a little to even sides, which the network needs."""
        return tuple(max(_LEAST_SIDE, 2 * round(side / 2)) for side in self.zooms * shape)


class Block(NamedTuple):
    core: Box  # the cores cover the volume once
    box: Box  # the core with its margin

    @property
    def core_within(self) -> Box:
        return tuple(
            slice(core.start - box.start, core.stop - box.start)
            for core, box in zip(self.core, self.box, strict=True)
        )


def shape_of(box: Box) -> Shape:
    return tuple(side.stop - side.start for side in box)


def grown(box: Box, margins: NDArray, shape: Shape) -> Box:
    return tuple(
        slice(max(side.start - math.ceil(margin), 0), min(side.stop + math.ceil(margin), length))
        for side, margin, length in zip(box, margins, shape, strict=True)
    )


def blocks_of(shape: Shape, scale: Scale, side: int, margin: int = MARGIN) -> list[Block]:
    """Cores hold at most `side`³ zoomed voxels, and are wider where the volume is thin."""
    lengths = scale.zooms * shape
    layers = math.ceil(lengths[0] / side)
    width = math.sqrt(side**3 / max(lengths[0] / layers, _LEAST_SIDE))
    counts = np.minimum([layers, *np.ceil(lengths[1:] / width)], shape).astype(int)
    cuts = [
        np.linspace(0, length, count + 1).round().astype(int).tolist()
        for length, count in zip(shape, counts, strict=True)
    ]
    sides = [[slice(*ends) for ends in itertools.pairwise(each)] for each in cuts]
    margins = margin / scale.zooms
    return [Block(core, grown(core, margins, shape)) for core in itertools.product(*sides)]


def depth_weights(planes: int, new_planes: int) -> Grid:
    """(new planes, planes): means where planes are merged, and linear interpolation between."""
    step = planes / new_planes
    centres = (np.arange(new_planes) + 0.5) * step - 0.5
    distances = np.abs(np.arange(planes) - centres[:, None])
    weights = np.clip((max(step, 1) + 1) / 2 - distances, 0, 1)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def resampled(volume: Volume, channel: int | None, box: Box, shape: Shape, offset: float) -> Grid:
    """Raw values less `offset`, which stands in for invalid ones. No channel means their mean."""
    depths, rows, columns = box
    planes = np.empty((depths.stop - depths.start, *shape[1:]), np.float32)
    for index, depth in enumerate(range(depths.start, depths.stop)):
        pixels = volume.voxels[depth, rows, columns]
        grey = pixels.mean(2) if channel is None else pixels[..., channel]
        values = np.subtract(grey, offset, dtype=np.result_type(grey, np.float32))
        if volume.valid is not None:
            values[~volume.valid[depth, rows, columns]] = 0
        values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
        planes[index] = resized(values, shape[1:])
    return np.tensordot(depth_weights(len(planes), shape[0]), planes, axes=1)
