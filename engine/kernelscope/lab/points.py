"""Points to experiment on, all with a range of about 1."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.features.colour import pixel_points, reduce_levels
from kernelscope.features.levels import to_levels

# Given a count, it returns about that many points, or all that there are.
Source = Callable[[int], NDArray]

_CLUSTERS = 20


def generated(kind: str, count: int, dimensions: int, seed: int = 0) -> NDArray:
    """The shape depends on the seed alone, so more points sample the same thing more densely."""
    random = np.random.default_rng(seed)
    if kind == "uniform":
        return random.random((count, dimensions))
    if kind == "clusters":
        centres = random.uniform(0.12, 0.88, (_CLUSTERS, dimensions))
        memberships = random.integers(_CLUSTERS, size=count)
        return centres[memberships] + random.normal(0, 0.03, (count, dimensions))
    # A curved sheet: each coordinate is a sine wave over the unit square.
    frequencies = random.normal(0, 3, (2, dimensions))
    phases = random.uniform(0, 7, dimensions)
    return 0.5 + 0.5 * np.sin(random.random((count, 2)) @ frequencies + phases)


def from_image(image: Image) -> Source:
    """The pixels of scaled-down copies, so that the points stay on a grid.

    The distance from black to white is 1, and so is the image's diagonal.
    """
    levels = to_levels(image)

    def source(count: int) -> NDArray:
        reduced, valid = reduce_levels(levels, image.valid, count)
        return pixel_points(reduced, valid, image.is_colour, colour_width=100, space_width=1)

    return source


def from_rows(rows: NDArray) -> Source:
    """A table's rows in a random order, with each column spanning 0 to 1."""
    ranges = np.ptp(rows, axis=0)
    scaled = (rows - rows.min(0)) / np.where(ranges > 0, ranges, 1)
    points = np.random.default_rng(0).permutation(scaled)
    return lambda count: points[:count]
