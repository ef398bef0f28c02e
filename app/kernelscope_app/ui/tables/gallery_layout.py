"""Where a gallery's titles and tiles lie. Nothing is kept for a tile: any number costs the same.

A position counts the tiles through all sections.
"""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QRect

from kernelscope_app.ui.tables.rows import NO_ROWS, Shelf

PADDING = 3  # pixels on each side of a tile's picture and caption


class Section(NamedTuple):
    title: str
    rows: NDArray
    first: int  # the position of its first tile
    top: int  # of its title
    tiles_top: int

    @property
    def tiles(self) -> int:
        return len(self.rows)


class GalleryLayout:
    def __init__(self, shelf: Shelf, *, width: int, side: int, text_height: int) -> None:
        """Tiles are about `side` wide, and fill the width."""
        self.width = width
        self.columns = max(1, round(width / (side + 2 * PADDING)))
        self.tile_width = max(width // self.columns, 4 * PADDING)
        self.tile_height = self.tile_width + text_height
        self.title_height = text_height + 4 * PADDING
        self.sections: list[Section] = []
        self.height = 0
        first = 0
        for title, rows in shelf.sections:
            tiles_top = self.height + (self.title_height if title else 0)
            self.sections.append(Section(title, rows, first, self.height, tiles_top))
            first += len(rows)
            self.height = tiles_top + math.ceil(len(rows) / self.columns) * self.tile_height
        self.rows = shelf.rows  # at each position

    def _section_of(self, position: int) -> Section:
        index = bisect.bisect_right(self.sections, position, key=lambda each: each.first)
        return self.sections[index - 1]

    def tile(self, position: int) -> QRect:
        section = self._section_of(position)
        line, column = divmod(position - section.first, self.columns)
        top = section.tiles_top + line * self.tile_height
        return QRect(column * self.tile_width, top, self.tile_width, self.tile_height)

    def title(self, section: Section) -> QRect:
        return QRect(0, section.top, self.width, section.tiles_top - section.top)

    def sections_in(self, area: QRect) -> Iterator[Section]:
        after = bisect.bisect_right(self.sections, area.top(), key=lambda each: each.top)
        for section in self.sections[max(after - 1, 0) :]:
            if section.top > area.bottom():
                return
            yield section

    def positions_in(self, area: QRect) -> NDArray[np.intp]:
        """Those whose tiles touch the area."""
        last_column = min(area.right() // self.tile_width, self.columns - 1)
        columns = np.arange(max(area.left() // self.tile_width, 0), last_column + 1)
        found = [NO_ROWS]
        for section in self.sections_in(area):
            first_line = max((area.top() - section.tiles_top) // self.tile_height, 0)
            last_line = (area.bottom() - section.tiles_top) // self.tile_height
            lines = np.arange(first_line, min(last_line, section.tiles // self.columns) + 1)
            within = (lines[:, None] * self.columns + columns).ravel()
            found.append(section.first + within[within < section.tiles])
        return np.concatenate(found)

    def position_at(self, point: QPoint) -> int | None:
        positions = self.positions_in(QRect(point, point))
        return int(positions[0]) if len(positions) else None

    def title_at(self, point: QPoint) -> Section | None:
        sections = self.sections_in(QRect(point, point))
        return next((each for each in sections if self.title(each).contains(point)), None)

    def moved(self, position: int, lines: int) -> int:
        """The position so many lines further down, in the same column if that has a tile."""
        column = (position - self._section_of(position).first) % self.columns
        for _ in range(abs(lines)):
            section = self._section_of(position)
            line_start = position - (position - section.first) % self.columns
            next_line = min(line_start + self.columns, section.first + section.tiles)
            neighbour = next_line if lines > 0 else line_start - 1
            if not 0 <= neighbour < len(self.rows):
                break
            section = self._section_of(neighbour)
            line_start = neighbour - (neighbour - section.first) % self.columns
            position = min(line_start + column, section.first + section.tiles - 1)
        return position
