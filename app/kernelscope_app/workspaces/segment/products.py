"""The work done on the compute thread, and what it hands to the window. No Qt."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.features.superpixels import sums_by_label
from kernelscope.segmentation import measure  # noqa: F401  loaded here, off the GUI thread
from kernelscope_app.segment_request import SegmentRequest
from kernelscope_app.window.loading import Loaded


@dataclass(frozen=True, eq=False)
class Solved:
    result: "ks.Segmentation"
    colour_sums: NDArray  # for each superpixel id: red, green, blue and count, from a sample
    recipe: SegmentRequest


def solve(loaded: Loaded, recipe: SegmentRequest) -> Solved:
    result = recipe.segment(loaded.image)
    stride = max(1, int((result.superpixels.size / 400_000) ** 0.5))
    ids, rgb = result.superpixels[::stride, ::stride], loaded.pyramid.levels[0][::stride, ::stride]
    sums = sums_by_label(ids, np.dstack([rgb, np.ones(ids.shape, np.uint8)]), len(result.areas) + 1)
    return Solved(result, sums, recipe)


def warm_up() -> None:
    """Touch what a first photo needs."""
    ks.read_image  # noqa: B018  imports the readers
    ks.segment(np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8))
