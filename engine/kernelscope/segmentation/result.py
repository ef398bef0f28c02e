"""The results of segmenting: superpixels, their merge tree, painted classes, and all as one."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.checks import check_integer
from kernelscope.core.notices import InputError, Notice
from kernelscope.features.colour import PixelFeatures
from kernelscope.segmentation.classes.model import PaintedClasses
from kernelscope.segmentation.objects.components import class_id, split_objects
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors
from kernelscope.segmentation.regions.tree import MergeTree
from kernelscope.segmentation.settings import DEFAULT_MIN_SIZE


@dataclass(frozen=True, eq=False, repr=False)
class Superpixels:
    """What both the automatic regions and painted classes start from."""

    ids: NDArray[np.uint16]  # (H, W), from 1
    areas: NDArray[np.int64]
    features: PixelFeatures
    descriptors: SuperpixelDescriptors
    timings: dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class RegionTree:
    """The automatic regions, at every count."""

    tree: MergeTree
    superpixels: NDArray[np.uint16]  # (H, W), from 1
    areas: NDArray[np.int64]  # of each superpixel
    eigenvalues: NDArray[np.float64]
    eigenvectors: NDArray[np.float64]  # a row for each superpixel
    pixel_eigenvectors: NDArray[np.float32] | None  # at the working size
    method: str
    notices: tuple[Notice, ...]
    timings: dict[str, float]

    def lookup(self, regions: int, joins: Sequence[Sequence[int]] = ()) -> NDArray[np.int32]:
        """The region of each superpixel id. A join is x, y, x, y of two pixels in one region."""
        if operator.index(regions) < 1:
            raise InputError("bad-setting", f"regions must be at least 1, not {regions}.")
        lookup = np.concatenate([np.zeros(1, np.int32), self.tree.cut(regions)])
        height, width = self.superpixels.shape
        for x0, y0, x1, y1 in joins:
            if max(x0, x1) >= width or max(y0, y1) >= height:
                continue
            kept, merged = sorted(lookup[self.superpixels[[y0, y1], [x0, x1]]])
            if 0 < kept < merged:
                renumbered = lookup - (lookup > merged)
                lookup = np.where(lookup == merged, kept, renumbered)
        return lookup


@dataclass(frozen=True, eq=False)
class ClassMap:
    """A painted class for every pixel."""

    labels: NDArray[np.uint16] = field(repr=False)  # class ids, at full size
    doubt: Callable[[], NDArray[np.uint8]] = field(repr=False)  # 0 to 255, at full size
    classes: PaintedClasses
    notices: tuple[Notice, ...] = ()
    timings: dict[str, float] = field(default_factory=dict)
    has_strokes: bool = True  # or else the classes were only applied

    def objects(self, which: int | str, min_size: int, split_touching: bool) -> NDArray[np.int32]:
        chosen = class_id(self.classes.names, which)
        min_size = check_integer("min_size", min_size)
        return split_objects(self.labels, chosen, min_size, split_touching)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of `segment`.

    Attributes
    ----------
    labels : ndarray of int32, (height, width)
        Regions or painted classes, with ids from 1. Transparent and NaN pixels are 0.
    regions : int
        How many regions or classes `labels` has.
    max_regions : int
        The most that `cut` can give.
    classes : PaintedClasses or None
        The painted classes, to apply to other images or to save.
    uncertainty : ndarray, (height, width), or None
        Of painted classes: 0 where one is sure, and 1 where two are equally likely.
    eigenvalues : ndarray
        The leading ones of the image's graph.
    method : str
        How the kernel sums were done.
    timings : dict of str to float
        Seconds for each stage.
    notices : tuple of Notice
        Lesser problems.

    Notes
    -----
    Painted classes need no eigenvectors. For them, the automatic regions are solved for when
    `eigenvalues`, `method`, `max_regions` or `cut` is first used.

    Examples
    --------
    >>> import kernelscope as ks, numpy as np
    >>> bands = np.repeat([20, 120, 240], 20) * np.ones((40, 1))
    >>> result = ks.segment(bands, regions=3)
    >>> result.labels.shape, result.regions
    ((40, 60), 3)
    >>> np.unique(result.cut(2)).tolist()
    [1, 2]
    """

    regions: int
    notices: tuple[Notice, ...]
    timings: dict[str, float] = field(repr=False)
    # The rest is no part of the public interface.
    solved: RegionTree | Callable[[], RegionTree] = field(repr=False)  # or else how to solve
    painted: ClassMap | None = field(default=None, repr=False)
    joins: Sequence[Sequence[int]] = field(default=(), repr=False)

    @cached_property
    def automatic(self) -> RegionTree:
        return self.solved if isinstance(self.solved, RegionTree) else self.solved()

    @property
    def eigenvalues(self) -> NDArray[np.float64]:
        return self.automatic.eigenvalues

    @property
    def method(self) -> str:
        return self.automatic.method

    @property
    def max_regions(self) -> int:
        return self.automatic.tree.most

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        if self.painted:
            return self.painted.labels.astype(np.int32)
        return self.cut(self.regions)

    @property
    def classes(self) -> PaintedClasses | None:
        return self.painted.classes if self.painted else None

    @property
    def uncertainty(self) -> NDArray | None:
        return self.painted.doubt() / np.float32(255) if self.painted else None

    def objects(
        self, which: int | str, min_size: int = DEFAULT_MIN_SIZE, *, split_touching: bool = False
    ) -> NDArray[np.int32]:
        """Split a painted class into its objects.

        Parameters
        ----------
        which : int or str
            The class's id or name.
        min_size : int, default 10
            Objects of fewer pixels are left out.
        split_touching : bool, default False
            Part objects that touch, at the neck between them. Otherwise they are one object.

        Returns
        -------
        ndarray of int32, (height, width)
            Each object's id, from 1, and 0 elsewhere.
        """
        if not self.painted:
            text = "Objects are parts of a painted class. Give strokes or classes."
            raise InputError("paint-more", text)
        return self.painted.objects(which, min_size, split_touching)

    def cut(self, regions: int) -> NDArray[np.int32]:
        """Label the automatic regions at another count, with no new solve.

        Parameters
        ----------
        regions : int
            How many; more than `max_regions` gives that many.

        Returns
        -------
        ndarray of int32, (height, width)
        """
        return self.lookup(regions)[self.automatic.superpixels]

    def lookup(self, regions: int) -> NDArray[np.int32]:
        """The region of each superpixel id."""
        return self.automatic.lookup(regions, self.joins)
