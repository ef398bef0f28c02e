"""Where the rows of a table came from, if that was one image or many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area

# The columns that say where a part of an image is.
COORDINATES = (
    *("page", "top_page", "x0", "y0", "x1", "y1", "z0", "z1"),
    *("x", "y", "z", "centre_x", "centre_y"),
)


class Plane(NamedTuple):
    """One page of an image."""

    source: Path
    page: int
    name: str  # its path below the folder that was given, with forward slashes
    axes: str | None = None  # as the user named them, since that may change how pages count


@dataclass(frozen=True, eq=False)
class Masks:
    """Each row's pixels within its box, as bits. Many label images would not fit in memory."""

    bits: NDArray[np.uint8]
    starts: NDArray[np.int64]  # in `bits`, for each row and for the end

    @classmethod
    def of(cls, masks: Iterable[NDArray[np.bool_]]) -> Self:
        packed = [np.packbits(mask) for mask in masks]
        starts = np.cumsum([0, *map(len, packed)], dtype=np.int64)
        return cls(np.concatenate([np.empty(0, np.uint8), *packed]), starts)

    @classmethod
    def joined(cls, parts: Sequence["Masks"]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        return cls(np.concatenate([part.bits for part in parts]), lengths.cumsum(dtype=np.int64))

    def mask(self, row: int, shape: tuple[int, int]) -> NDArray[np.bool_]:
        bits = self.bits[self.starts[row] : self.starts[row + 1]]
        return np.unpackbits(bits, count=shape[0] * shape[1]).reshape(shape).view(bool)


@dataclass(frozen=True, eq=False)
class Origins:
    """A row is a whole plane, a box in one, or the outlined pixels in such a box."""

    planes: tuple[Plane, ...]  # also those that gave no row, so that counts have their zeros
    plane_of_row: NDArray[np.intp]
    boxes: NDArray[np.int32] | None = None  # x0, y0, x1, y1
    masks: Masks | None = None
    numbers: NDArray[np.integer] | None = None  # by which the plane knows each of its parts

    @classmethod
    def empty(cls, plane: Plane) -> Self:
        return cls.of_labels(plane, np.zeros((1, 1), np.int32), numbers=np.empty(0, np.int64))

    @classmethod
    def of_boxes(cls, plane: Plane, boxes: NDArray, numbers: NDArray) -> Self:
        return cls(
            planes=(plane,),
            plane_of_row=np.zeros(len(boxes), np.intp),
            boxes=boxes.astype(np.int32),
            numbers=numbers,
        )

    @classmethod
    def of_labels(cls, plane: Plane, labels: NDArray[np.integer], numbers: NDArray) -> Self:
        """Row `i` is where `labels` is `numbers[i]`."""
        from scipy.ndimage import find_objects

        all_windows = find_objects(labels)
        windows = [all_windows[number - 1] for number in numbers.tolist()]
        boxes = [(x.start, y.start, x.stop, y.stop) for y, x in windows]
        pairs = zip(windows, numbers.tolist(), strict=True)
        return cls(
            planes=(plane,),
            plane_of_row=np.zeros(len(numbers), np.intp),
            boxes=np.array(boxes, np.int32).reshape(-1, 4),
            masks=Masks.of(labels[window] == number for window, number in pairs),
            numbers=numbers,
        )

    @classmethod
    def joined(cls, parts: Sequence["Origins"]) -> Self:
        """One after the other. What some of them lack is left out."""
        firsts = np.cumsum([0, *(len(part.planes) for part in parts)])
        boxes = [part.boxes for part in parts if part.boxes is not None]
        masks = [part.masks for part in parts if part.masks is not None]
        numbers = [part.numbers for part in parts if part.numbers is not None]
        return cls(
            planes=tuple(plane for part in parts for plane in part.planes),
            plane_of_row=np.concatenate(
                [part.plane_of_row + first for part, first in zip(parts, firsts, strict=False)]
            ),
            boxes=np.concatenate(boxes) if len(boxes) == len(parts) else None,
            masks=Masks.joined(masks) if len(masks) == len(parts) else None,
            numbers=np.concatenate(numbers) if len(numbers) == len(parts) else None,
        )

    def plane(self, row: int) -> Plane:
        return self.planes[self.plane_of_row[row]]

    def rows_in(self, plane: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.plane_of_row == plane)

    def area(self, row: int) -> Area | None:
        """None if the row is a whole plane."""
        return None if self.boxes is None else Area(*self.boxes[row].tolist())

    def mask(self, row: int) -> NDArray[np.bool_]:
        """Of the shape of the row's area, which it must have. A plain box is all true."""
        area = self.area(row)
        assert area
        return self.masks.mask(row, area.shape) if self.masks else np.ones(area.shape, bool)

    def row_image(self, plane: int, shape: tuple[int, ...]) -> NDArray[np.int32]:
        """At each pixel of a plane, its row counted from 1; 0 where there is none."""
        rows = np.zeros(shape[:2], np.int32)
        for row in self.rows_in(plane).tolist():
            if area := self.area(row):
                window = rows[area.window]  # smaller than the area if the file has shrunk since
                window[self.mask(row)[: window.shape[0], : window.shape[1]]] = row + 1
        return rows
