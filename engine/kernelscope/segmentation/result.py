"""A finished segmentation, readable at any number of regions."""

import operator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelscope.notices import InputError, Notice
from kernelscope.segmentation.tree import MergeTree


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of `segment`. Label ids run from 1; 0 marks transparent or NaN pixels."""

    regions: int
    eigenvalues: NDArray[np.float64] = field(repr=False)
    method: str
    notices: tuple[Notice, ...]
    timings: dict[str, float] = field(repr=False)
    # The rest serves the window and is no part of the public interface.
    superpixels: NDArray[np.uint16] = field(repr=False)  # (H, W), from 1
    areas: NDArray[np.int64] = field(repr=False)  # of each superpixel
    tree: MergeTree = field(repr=False)
    eigenvectors: NDArray[np.float64] = field(repr=False)  # a row for each superpixel
    pixel_eigenvectors: NDArray[np.float32] | None = field(repr=False)  # at the working size

    @property
    def max_regions(self) -> int:
        return self.tree.most

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """The label image at `regions` regions, (H, W)."""
        return self.cut(self.regions)

    def cut(self, regions: int) -> NDArray[np.int32]:
        """The label image at another number of regions (at most `max_regions`), with no solve."""
        return self.lookup(regions)[self.superpixels]

    def lookup(self, regions: int) -> NDArray[np.int32]:
        """The region of each superpixel id."""
        if operator.index(regions) < 1:
            raise InputError("bad-setting", f"regions must be at least 1, not {regions}.")
        return np.concatenate([np.zeros(1, np.int32), self.tree.cut(regions)])
