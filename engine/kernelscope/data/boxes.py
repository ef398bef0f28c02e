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
    """An annotated image. Where it is complete for a class, all else is background to that."""

    name: str
    size: tuple[int, int]  # width, height
    boxes: Sequence[Box]
    read: Callable[[], Image]
    complete: frozenset[str] | None = None  # the classes that are fully boxed, if it says so

    def is_complete(self, label: str, classes: Sequence[str]) -> bool:
        """Whether every object of `label`, one of a detector's `classes`, has its box.

        Unless the image says otherwise, that holds for the classes that it has boxes of. It holds
        for all if the image has no box, or the detector has just one class.
        """
        if self.complete is not None:
            return label in self.complete
        if len(classes) == 1 or not self.boxes:
            return True
        return any(box.label == label for box in self.boxes)

    def spelled_as(self, classes: Sequence[str]) -> "Example":
        """With the spelling of `classes` for names that differ from them only in case."""
        spellings = {name.casefold(): name for name in classes}

        def spelled(name: str) -> str:
            return spellings.get(name.casefold(), name)

        boxes = [box._replace(label=spelled(box.label)) for box in self.boxes]
        complete = None if self.complete is None else frozenset(map(spelled, self.complete))
        return self._replace(boxes=boxes, complete=complete)

    def corners(self, label: str, difficult: bool = False) -> NDArray[np.float64]:
        chosen = [box[:4] for box in self.boxes if (box.label, box.difficult) == (label, difficult)]
        return np.array(chosen, float).reshape(-1, 4)


def classes_of(boxes: Iterable[Box]) -> list[str]:
    """The labels of the boxes that are not difficult, the most frequent first."""
    counts = Counter(box.label for box in boxes if not box.difficult)
    return [name for name, _ in counts.most_common()]


def _boxed_classes(examples: Sequence[Example]) -> list[str]:
    classes = classes_of(box for example in examples for box in example.boxes)
    if not classes:
        text = "There are no boxes to learn from. Draw a box around each object in a few images."
        raise InputError("no-boxes", text)
    return classes


def pick_all_classes(examples: Sequence[Example]) -> tuple[list[str], list[Notice]]:
    """The most frequent first. Names that differ only in case take their usual spelling."""
    spellings: dict[str, list[str]] = {}
    for name in _boxed_classes(examples):
        spellings.setdefault(name.casefold(), []).append(name)
    notices = []
    for usual, *others in spellings.values():
        if others:
            text = f"Taken for the class '{usual}', differing only in case: {listed(others)}."
            notices.append(Notice("info", "classes-merged", text))
    names = [usual for usual, *_ in spellings.values()]
    return _boxed_classes([example.spelled_as(names) for example in examples]), notices


def pick_class(examples: Sequence[Example], asked: str | None) -> tuple[str, list[Notice]]:
    """The class that was asked for, in any case of letters, or else the most frequent one."""
    classes = _boxed_classes(examples)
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
