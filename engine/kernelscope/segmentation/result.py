"""A finished segmentation, readable at any number of regions."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.segmentation.objects.components import class_id, split_objects
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors
from kernelscope.segmentation.regions.tree import MergeTree
from kernelscope.segmentation.settings import DEFAULT_MIN_SIZE, MIN_SIZE

if TYPE_CHECKING:
    from kernelscope.segmentation.classes.labelling import Labelling
    from kernelscope.segmentation.classes.model import PaintedClasses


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
    descriptors: SuperpixelDescriptors = field(repr=False)  # None in one that a project restored
    painted: "Labelling | None" = field(default=None, repr=False)
    joins: Sequence[Sequence[int]] = ()  # x, y, x, y of two pixels whose regions are one

    @property
    def max_regions(self) -> int:
        return self.tree.most

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """The label image (H, W): painted classes, or else `regions` regions."""
        return self.painted.labels.astype(np.int32) if self.painted else self.cut(self.regions)

    @property
    def classes(self) -> "PaintedClasses | None":
        """The painted classes, to apply to other images."""
        return self.painted.classes if self.painted else None

    @property
    def uncertainty(self) -> NDArray | None:
        """Of painted classes, (H, W): 0 where one is sure, 1 where two are equally likely."""
        return self.painted.doubt() / np.float32(255) if self.painted else None

    def objects(self, which: int | str, min_size: int = DEFAULT_MIN_SIZE) -> NDArray[np.int32]:
        """The connected objects of a painted class, given by name or id; 0 elsewhere."""
        if not self.painted:
            text = "Objects are parts of a painted class. Give strokes or classes."
            raise InputError("paint-more", text)
        chosen = class_id(self.painted.classes.names, which)
        return split_objects(
            self.painted.labels, chosen, int(MIN_SIZE.checked("min_size", min_size))
        )

    def cut(self, regions: int) -> NDArray[np.int32]:
        """The label image at another number of regions (at most `max_regions`), with no solve."""
        return self.lookup(regions)[self.superpixels]

    def lookup(self, regions: int) -> NDArray[np.int32]:
        """The region of each superpixel id."""
        if operator.index(regions) < 1:
            raise InputError("bad-setting", f"regions must be at least 1, not {regions}.")
        lookup = np.concatenate([np.zeros(1, np.int32), self.tree.cut(regions)])
        height, width = self.superpixels.shape
        for x0, y0, x1, y1 in self.joins:
            if max(x0, x1) < width and max(y0, y1) < height:
                kept, gone = sorted(lookup[self.superpixels[[y0, y1], [x0, x1]]])
                if 0 < kept < gone:
                    lookup = np.where(lookup == gone, kept, lookup - (lookup > gone))
        return lookup
