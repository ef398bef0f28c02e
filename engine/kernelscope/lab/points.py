"""Points to experiment on, all with a range of about 1."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import Image
from kernelscope.features.colour import pixel_points, reduce_levels
from kernelscope.features.levels import to_levels

Source = Callable[[int], NDArray]  # about that many points, or all that there are


def generated(kind: str, count: int, dimensions: int, seed: int = 0) -> NDArray:
    """The shape depends on the seed alone, so more points sample the same thing more densely."""
    random = np.random.default_rng(seed)
    if kind == "uniform":
        return random.random((count, dimensions))
    if kind == "clusters":
        centres = random.uniform(0.12, 0.88, (20, dimensions))
        return centres[random.integers(20, size=count)] + random.normal(
            0, 0.03, (count, dimensions)
        )
    waves, phases = random.normal(0, 3, (2, dimensions)), random.uniform(0, 7, dimensions)
    return 0.5 + 0.5 * np.sin(random.random((count, 2)) @ waves + phases)


def from_image(image: Image) -> Source:
    """Pixels of smaller copies, which stay a grid. Black to white is 1, as is the diagonal."""
    levels = to_levels(image)

    def source(count: int) -> NDArray:
        return pixel_points(*reduce_levels(levels, image.valid, count), image.is_colour, 100, 1)

    return source


def from_rows(rows: NDArray) -> Source:
    """A table's rows in a random order, with each column spanning 0 to 1."""
    spans = np.ptp(rows, axis=0)
    points = np.random.default_rng(0).permutation(
        (rows - rows.min(0)) / np.where(spans > 0, spans, 1)
    )
    return lambda count: points[:count]
