"""Overlapping tiles, in which a large image is worked."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from kernelscope.data.objects import Area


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
