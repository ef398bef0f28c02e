"""Overlapping tiles, in which a large image or volume is worked."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kernelscope.data.objects import Area

LEAST_TILED = 32_000_000  # pixels or voxels from which a batch reads an image in tiles


class Tile(NamedTuple):
    core: Area  # the cores cover the image once
    area: Area  # the core with its margin


def tiles_of(shape: tuple[int, ...], side: int, margin: int) -> list[Tile]:
    """Of nearly equal size, and with cores no larger than `side`."""
    rows, columns = (
        np.linspace(0, length, math.ceil(length / side) + 1).round().astype(int).tolist()
        for length in shape[:2]
    )
    cores = [
        Area(x0, y0, x1, y1)
        for y0, y1 in itertools.pairwise(rows)
        for x0, x1 in itertools.pairwise(columns)
    ]
    return [Tile(core, core.grown(margin, shape)) for core in cores]


class Block(NamedTuple):
    """Whole voxels, without the far ends. A flat image is one plane deep."""

    z0: int
    y0: int
    x0: int
    z1: int
    y1: int
    x1: int

    @classmethod
    def between(cls, start: ArrayLike, stop: ArrayLike) -> "Block":
        return cls(*np.concatenate([np.asarray(start), np.asarray(stop)]).tolist())

    @property
    def start(self) -> tuple[int, int, int]:
        return self.z0, self.y0, self.x0

    @property
    def stop(self) -> tuple[int, int, int]:
        return self.z1, self.y1, self.x1

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.z1 - self.z0, self.y1 - self.y0, self.x1 - self.x0

    @property
    def area(self) -> Area:
        return Area(self.x0, self.y0, self.x1, self.y1)

    def window_in(self, outer: "Block") -> tuple[slice, ...]:
        starts = np.subtract(self.start, outer.start).tolist()
        return tuple(slice(at, at + side) for at, side in zip(starts, self.shape, strict=True))

    def grown(self, margins: ArrayLike) -> "Block":
        return Block.between(np.subtract(self.start, margins), np.add(self.stop, margins))

    def cut_to(self, other: "Block") -> "Block":
        return Block.between(np.maximum(self.start, other.start), np.minimum(self.stop, other.stop))


def blocks_of(shape: Sequence[int], sides: Sequence[int]) -> list[Block]:
    """They start at multiples of `sides`, as a file's chunks do."""
    starts = (range(0, length, side) for length, side in zip(shape, sides, strict=True))
    return [
        Block.between(start, np.minimum(np.add(start, sides), shape))
        for start in itertools.product(*starts)
    ]
