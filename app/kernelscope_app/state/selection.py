"""What one tab points out to another: the selected objects, and a place to look at."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area
from kernelscope.data.tables.origins import Origins

Place = tuple[Path, int]  # an image, and a page of it
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class SelectedObjects:
    """By their numbers in each image, which outlast a change of the table's rows."""

    numbers: dict[Place, NDArray[np.int64]]

    @classmethod
    def of_rows(cls, origins: Origins, rows: NDArray) -> SelectedObjects:
        if origins.numbers is None or not len(rows):
            return cls({})
        rows = np.sort(rows)
        planes, starts = np.unique(origins.plane_of_row[rows], return_index=True)
        groups = np.split(origins.numbers[rows].astype(np.int64), starts[1:])
        places = (origins.planes[plane][:2] for plane in planes.tolist())
        return cls(dict(zip(places, groups, strict=True)))

    def at(self, *places: Place) -> NDArray[np.int64]:
        """Of one plane, or of the planes of one volume."""
        return np.unique(np.concatenate([self.numbers.get(place, _NONE) for place in places]))

    def rows_in(self, origins: Origins) -> NDArray[np.intp]:
        found = [np.empty(0, np.intp)]
        for index, plane in enumerate(origins.planes):
            if origins.numbers is not None and plane[:2] in self.numbers:
                rows = origins.rows_in(index)
                found.append(rows[np.isin(origins.numbers[rows], self.at(plane[:2]))])
        return np.concatenate(found)


class Focus(NamedTuple):
    """The part of an open image that a row stands for."""

    item_id: int
    area: Area
    framed: bool  # an object of the Objects tab is selected instead


class Pointing:
    """No part of the document, so it is neither undone nor saved."""

    def __init__(self) -> None:
        self.selected = SelectedObjects({})  # shared by Objects and the table of all objects
        self.focus: Focus | None = None  # until another item is shown
        self._zoomed: Focus | None = None

    def focus_in(self, item_id: int) -> Focus | None:
        return self.focus if self.focus and self.focus.item_id == item_id else None

    def wants_zoom(self, item_id: int) -> bool:
        return self.focus_in(item_id) is not None and self.focus is not self._zoomed

    def take_zoom(self, item_id: int) -> Area | None:
        """The area to zoom to, once. Ask when the image is on show."""
        if self.focus is None or not self.wants_zoom(item_id):
            return None
        self._zoomed = self.focus
        return self.focus.area
