"""What a file holds, without its pixels: series, their axes and spacing, and the flat pages."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernelscope.core.notices import InputError

TIME = "T"
DEPTH = "Z"
UNNAMED = "Q"  # pages of which the file does not say what they are
CHANNEL = "C"
SEPARATE_PAGES = "pages"  # said of a stack whose pages are neither depth nor time
_AXIS_WORDS = {"depth": DEPTH, "time": TIME}


def parse_axes(text: str) -> str:
    """What the user says of a stack's axes: `SEPARATE_PAGES`, or the letters besides Y and X."""
    word = text.strip().lower()
    if word == SEPARATE_PAGES:
        return word
    letters = _AXIS_WORDS.get(word, word.upper())
    is_in_order = re.fullmatch("[TZCQ]+|[TZCQ]*YX[CS]?", letters)
    if not is_in_order or any(letters.count(axis) > 1 for axis in (TIME, DEPTH, CHANNEL)):
        raise InputError(
            "bad-setting",
            "axes must be depth, time or pages, or letters in the file's order such as ZYX or "
            f"TZCYX, not {text!r}.",
        )
    return letters.replace("YX", "").replace("S", CHANNEL)


class Spacing(NamedTuple):
    """The distances between neighbouring voxels. `z` is None where it is not known."""

    z: float | None
    y: float
    x: float
    unit: str


class Position(NamedTuple):
    """Where a page lies. Each index counts from 0."""

    series: int = 0
    time: int = 0
    depth: int = 0
    unnamed: int = 0


@dataclass(frozen=True, kw_only=True)
class Series:
    """Planes of one size and type. Most files hold one series."""

    height: int
    width: int
    dtype: str
    channel_names: tuple[str, ...]
    is_colour: bool = False
    page_axes: str = ""  # of TIME, DEPTH and UNNAMED, in the order in which pages are counted
    page_shape: tuple[int, ...] = ()  # each above 1
    spacing: Spacing | None = None
    time_step: float | None = None  # in seconds
    reduced_shapes: tuple[tuple[int, int], ...] = ()  # height and width at level 1, 2 and so on
    name: str = ""

    @property
    def axes(self) -> str:
        return self.page_axes + (CHANNEL if len(self.channel_names) > 1 else "") + "YX"

    @property
    def shape(self) -> tuple[int, ...]:
        channels = len(self.channel_names)
        return (*self.page_shape, *([channels] if channels > 1 else []), self.height, self.width)

    @property
    def pages(self) -> int:
        return math.prod(self.page_shape)

    def size(self, axis: str) -> int:
        """Along one of the page axes; 1 if the series lacks it."""
        return dict(zip(self.page_axes, self.page_shape, strict=True)).get(axis, 1)


@dataclass(frozen=True)
class Layout:
    """Pages count from 1, through one series after the other."""

    series: tuple[Series, ...]

    @property
    def pages(self) -> int:
        return sum(series.pages for series in self.series)

    def position(self, page: int) -> Position:
        index = page - 1
        for number, series in enumerate(self.series):
            if 0 <= index < series.pages:
                indices = map(int, np.unravel_index(index, series.page_shape))
                along = dict(zip(series.page_axes, indices, strict=True))
                return Position(
                    series=number,
                    time=along.get(TIME, 0),
                    depth=along.get(DEPTH, 0),
                    unnamed=along.get(UNNAMED, 0),
                )
            index -= series.pages
        raise IndexError(f"there is no page {page}")

    def page_at(self, position: Position) -> int:
        series = self.series[position.series]
        along = {TIME: position.time, DEPTH: position.depth, UNNAMED: position.unnamed}
        indices = tuple(along[axis] for axis in series.page_axes)
        index = int(np.ravel_multi_index(indices, series.page_shape)) if indices else 0
        before = sum(each.pages for each in self.series[: position.series])
        return before + index + 1

    def series_of(self, page: int) -> Series:
        return self.series[self.position(page).series]

    def volume_pages(self, page: int) -> tuple[int, ...]:
        """The pages at every depth of the same frame, from the top. Without depth, just itself."""
        position = self.position(page)
        depths = range(self.series_of(page).size(DEPTH))
        return tuple(self.page_at(position._replace(depth=depth)) for depth in depths)

    def first_pages(self) -> Iterator[int]:
        """One for each volume or flat frame, which is known by its top page."""
        return (page for page in range(1, self.pages + 1) if self.position(page).depth == 0)
