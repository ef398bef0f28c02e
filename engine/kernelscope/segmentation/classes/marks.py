"""Strokes as the pixels that they mark, and the classes that they name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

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


class Marks(NamedTuple):
    """The painted pixels of one image, but for those that are left out."""

    pixels: NDArray[np.intp]  # flat indices
    ids: NDArray[np.uint16]  # the class of each

    @classmethod
    def of(cls, image: Image, strokes: NDArray[np.uint16] | None) -> "Marks":
        flat = np.empty(0, np.uint16) if strokes is None else strokes.ravel()
        pixels = np.flatnonzero(flat)
        if image.valid is not None:
            pixels = pixels[image.valid.ravel()[pixels]]
        return cls(pixels, ids=flat[pixels])

    @property
    def painted_ids(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.ids)).tolist()

    def digest(self, image: Image) -> str:
        """Tells these strokes on this image from any others."""
        values = image.pixels[np.divmod(self.pixels, image.width)]
        parts = (self.pixels.astype(np.int64), self.ids, values)
        return xxhash.xxh3_64_hexdigest(b"".join(part.tobytes() for part in parts))

    def shares(self, superpixels: Superpixels, order: Sequence[int]) -> NDArray:
        """(superpixels, classes). A stroke that only grazes a superpixel does not claim it."""
        areas = superpixels.areas
        owners = superpixels.ids.ravel()[self.pixels].astype(np.intp) - 1
        cells = owners * len(order) + indices_of(self.ids, order)
        counts = np.bincount(cells, minlength=len(areas) * len(order)).reshape(-1, len(order))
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
