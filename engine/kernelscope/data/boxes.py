"""Boxes as (x0, y0, x1, y1) along pixel edges: the top left pixel is (0, 0, 1, 1)."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.image import Image


class Box(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float
    label: str
    difficult: bool = False  # neither an example of the object nor of its absence

    def within(self, width: float, height: float) -> "Box | None":
        """With its corners in order and clipped; None if nothing is left."""
        x0, x1 = sorted(min(max(float(x), 0.0), float(width)) for x in (self.x0, self.x1))
        y0, y1 = sorted(min(max(float(y), 0.0), float(height)) for y in (self.y0, self.y1))
        if x0 < x1 and y0 < y1:
            return self._replace(x0=x0, y0=y0, x1=x1, y1=y1)
        return None


class Example(NamedTuple):
    """An annotated image. Without boxes of a class, it holds no object of that class."""

    name: str
    size: tuple[int, int]  # width, height
    boxes: Sequence[Box]
    read: Callable[[], Image]

    def corners(self, label: str, difficult: bool = False) -> NDArray[np.float64]:
        chosen = [box[:4] for box in self.boxes if (box.label, box.difficult) == (label, difficult)]
        return np.array(chosen, float).reshape(-1, 4)


def classes_of(boxes: Iterable[Box]) -> list[str]:
    """The labels of the boxes that are not difficult, the most frequent first."""
    counts = Counter(box.label for box in boxes if not box.difficult)
    return [name for name, _ in counts.most_common()]


def pick_class(examples: Sequence[Example], asked: str | None) -> tuple[str, list[Notice]]:
    """The class that was asked for, in any case of letters, or else the most frequent one."""
    classes = classes_of(box for example in examples for box in example.boxes)
    if not classes:
        text = "There are no boxes to learn from. Draw a box around each object in a few images."
        raise InputError("no-boxes", text)
    if asked is None:
        if len(classes) == 1:
            return classes[0], []
        text = f"Of the classes {listed(classes)}, the most frequent is used: '{classes[0]}'."
        return classes[0], [Notice("info", "class-chosen", text)]
    if asked in classes:
        return asked, []
    matches = [name for name in classes if name.casefold() == asked.strip().casefold()]
    if len(matches) != 1:
        text = f"No box has the class '{asked}'. Choose from: {listed(classes, most=30)}."
        raise InputError("no-such-class", text)
    return matches[0], []


def contains(corners: NDArray, places: NDArray) -> Any:
    """Whether each point (x, y) lies in each box, as booleans of shape (places, boxes)."""
    return ((places[:, None] >= corners[:, :2]) & (places[:, None] <= corners[:, 2:])).all(2)


def overlaps(box: NDArray, others: NDArray) -> tuple[NDArray, NDArray]:
    """The intersection with each of the others: over their union, and over the smaller area."""
    x0, y0, x1, y1 = others.T
    widths = np.maximum(np.minimum(box[2], x1) - np.maximum(box[0], x0), 0)
    heights = np.maximum(np.minimum(box[3], y1) - np.maximum(box[1], y0), 0)
    intersections = widths * heights
    area = (box[2] - box[0]) * (box[3] - box[1])
    other_areas = (x1 - x0) * (y1 - y0)
    unions = area + other_areas - intersections
    return intersections / unions, intersections / np.minimum(area, other_areas)
