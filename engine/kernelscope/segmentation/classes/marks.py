"""Strokes as the pixels that they mark, and the classes that they name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image
from kernelscope.segmentation.classes.model import ClassStyle, default_style
from kernelscope.segmentation.result import Superpixels
from kernelscope.segmentation.settings import MAX_CLASSES

# A class claims a superpixel by covering this share of it, or of the class's best-covered one.
_CLAIM_OF_AREA = 0.03
_CLAIM_OF_BEST = 0.2
_HASHED_AT_ONCE = 100_000  # pixels


def checked_strokes(strokes: Any, image: Image, name: str = "The strokes") -> NDArray[np.uint16]:
    array = np.asarray(strokes)
    if array.shape != image.pixels.shape[:2]:
        size = " × ".join(map(str, array.shape[::-1]))
        raise InputError(
            "wrong-size",
            f"{name}: {size} pixels, but the image has {image.width} × {image.height}. "
            "Paint on a copy of the same size.",
        )
    whole = array.dtype.kind in "bui" or (array.dtype.kind == "f" and not (array % 1).any())
    if not whole or not 0 <= array.min() <= array.max() < 2**16:
        text = f"{name} must hold whole numbers: 0 where unmarked, or a class from 1 to 65,535."
        raise InputError("bad-strokes", text)
    return array.astype(np.uint16, copy=False)


def run_starts(*columns: NDArray) -> NDArray[np.intp]:
    """Where each run begins, in which none of these equally long columns changes its value."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)


@dataclass(frozen=True, eq=False)
class Marks:
    """The painted pixels of one image, but for those that are left out.

    A fill marks millions, so they are counted by their runs.
    """

    pixels: NDArray[np.intp]  # flat indices
    ids: NDArray[np.uint16]  # the class of each

    @classmethod
    def of(cls, image: Image, strokes: NDArray[np.uint16] | None) -> "Marks":
        flat = np.empty(0, np.uint16) if strokes is None else strokes.ravel()
        pixels = np.flatnonzero(flat > 0)
        if image.valid is not None:
            pixels = pixels[image.valid.ravel()[pixels]]
        return cls(pixels, ids=flat[pixels])

    @cached_property
    def painted_ids(self) -> list[int]:
        return np.unique(self.ids[run_starts(self.ids)]).tolist()

    def digest(self, image: Image) -> str:
        """Tells these strokes on this image from any others."""
        hashed = xxhash.xxh3_64()
        hashed.update(self.pixels.astype(np.int64, copy=False).data)
        hashed.update(self.ids.data)
        values = np.ascontiguousarray(image.pixels).reshape(image.height * image.width, -1)
        for start in range(0, len(self.pixels), _HASHED_AT_ONCE):
            hashed.update(values.take(self.pixels[start : start + _HASHED_AT_ONCE], axis=0).data)
        return hashed.hexdigest()

    def shares(self, superpixels: Superpixels, order: Sequence[int]) -> NDArray:
        """(superpixels, classes). A stroke that only grazes a superpixel does not claim it."""
        areas = superpixels.areas
        owners = superpixels.ids.take(self.pixels)
        starts = run_starts(owners, self.ids)
        lengths = np.diff(starts, append=len(owners))
        counts = np.zeros((len(areas), len(order)), np.intp)
        np.add.at(counts, (owners[starts] - 1, indices_of(self.ids[starts], order)), lengths)
        enough = np.minimum(_CLAIM_OF_AREA * areas[:, None], _CLAIM_OF_BEST * counts.max(0))
        counts = np.where(counts >= enough, counts, 0)
        return counts / np.maximum(counts.sum(1, keepdims=True), 1)


def indices_of(ids: NDArray, order: Sequence[int]) -> NDArray[np.intp]:
    """The place of each class id in `order`."""
    index_of_id = np.zeros(2**16, np.intp)
    index_of_id[list(order)] = range(len(order))
    return index_of_id[ids]


def with_classes(styles: Mapping[int, ClassStyle], ids: Iterable[int]) -> dict[int, ClassStyle]:
    """The styles in their order, and then one for each id that is new."""
    extended = dict(styles)
    for class_id in ids:
        extended.setdefault(class_id, default_style(class_id))
    if len(extended) > MAX_CLASSES:
        raise InputError(
            "bad-strokes",
            f"The strokes have {len(extended):,} classes; the limit is {MAX_CLASSES}. "
            "Paint with a hard brush, in a few flat values.",
        )
    return extended
