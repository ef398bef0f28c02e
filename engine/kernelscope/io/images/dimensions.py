"""From an array with a letter for each axis to pages and channels, and the user's say in that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.axes import (
    CHANNEL,
    DEPTH,
    SEPARATE_PAGES,
    TIME,
    UNNAMED,
    Layout,
    Series,
    parse_axes,
)
from kernelscope.data.objects import Area
from kernelscope.data.source import Decoded, Reader

_PAGE_AXES = TIME + DEPTH + UNNAMED
_PLANE_AXES = "YX"


@dataclass(frozen=True)
class Dimensions:
    """Axes that share a letter count as one."""

    axes: str  # of TIME, DEPTH, UNNAMED, CHANNEL, Y and X
    shape: tuple[int, ...]

    def size(self, axis: str) -> int:
        return math.prod(self.shape[i] for i in self._places(axis))

    @property
    def page_axes(self) -> str:
        in_order = dict.fromkeys(self.axes[i] for i in self._places(_PAGE_AXES))
        return "".join(in_order)

    @property
    def page_shape(self) -> tuple[int, ...]:
        return tuple(map(self.size, self.page_axes))

    def selection(self, index: int) -> tuple[int | slice, ...]:
        """What takes a page, counted from 0, out of the array."""
        selection: list[int | slice] = [
            0 if axis in _PAGE_AXES else slice(None) for axis in self.axes
        ]
        position = np.unravel_index(index, self.page_shape)
        for axis, along in zip(self.page_axes, position, strict=True):
            places = self._places(axis)
            parts = np.unravel_index(along, [self.shape[i] for i in places])
            for place, part in zip(places, parts, strict=True):
                selection[place] = int(part)
        return tuple(selection)

    def channels_last(self, selected: NDArray) -> NDArray:
        """A selected page as (height, width, channels)."""
        kept = [axis for axis in self.axes if axis not in _PAGE_AXES]
        values = np.moveaxis(selected, (kept.index("Y"), kept.index("X")), (0, 1))
        return values.reshape(*values.shape[:2], -1)

    def renamed(self, name: str, said: str | None) -> "Dimensions":
        """As the user says that they are. What is said of stacks leaves a flat image alone."""
        if said is None:
            return self
        letters = parse_axes(said)
        pages = self._places(_PAGE_AXES)
        unnamed = self._places(UNNAMED)
        with_channels = self._places(_PAGE_AXES + CHANNEL)
        if letters == SEPARATE_PAGES:
            return self._with(dict.fromkeys(unnamed or pages, UNNAMED))
        is_spelled_out = _PLANE_AXES in said.upper()
        if is_spelled_out and self._fits(said.strip().upper()):
            return self._with(dict(zip(with_channels, letters, strict=True)))
        if not pages or (len(letters) == 1 and letters in self.page_axes):
            return self
        if len(letters) == 1 and (unnamed or len(pages) == 1):
            return self._with(dict.fromkeys(unnamed or pages, letters))
        if self.size(CHANNEL) > 1:
            letters = letters.replace(CHANNEL, "")
        if len(letters) == len(pages):
            return self._with(dict(zip(pages, letters, strict=True)))
        shown = self._places(_PAGE_AXES + CHANNEL + _PLANE_AXES)
        raise InputError(
            "wrong-axes",
            f"{name} has the axes {''.join(self.axes[i] for i in shown)} "
            f"{tuple(self.shape[i] for i in shown)}, which {said!r} does not fit. "
            "Give one letter for each.",
        )

    def _fits(self, spelled_out: str) -> bool:
        """Whether there is a letter for each axis, with the rows and columns in their places."""
        ours = [self.axes[i] for i in self._places(_PAGE_AXES + CHANNEL + _PLANE_AXES)]
        return len(ours) == len(spelled_out) and "Y" in ours[spelled_out.index("Y")]

    def _places(self, axes: str) -> list[int]:
        return [i for i, axis in enumerate(self.axes) if axis in axes and self.shape[i] > 1]

    def _with(self, letters: dict[int, str]) -> "Dimensions":
        axes = "".join(letters.get(place, axis) for place, axis in enumerate(self.axes))
        return replace(self, axes=axes)


def known_letters(axes: Sequence[str]) -> str:
    """Samples are channels, and an axis such as angle or tile is one of unnamed pages."""
    known = set(_PAGE_AXES + CHANNEL + _PLANE_AXES)
    return "".join(CHANNEL if axis == "S" else axis if axis in known else UNNAMED for axis in axes)


class Renamed:
    """A `Reader` whose pages are what the user says. They keep their order."""

    def __init__(self, name: str, reader: Reader, said: str) -> None:
        self.format = reader.format
        self.notices = reader.notices
        self.layout = Layout(tuple(_renamed(name, each, said) for each in reader.layout.series))
        self._reader = reader

    def read(self, page: int, area: Area | None, level: int) -> Decoded:
        return self._reader.read(page, area, level)


def _renamed(name: str, series: Series, said: str) -> Series:
    dimensions = Dimensions(series.axes, series.shape).renamed(name, said)
    if dimensions.size(CHANNEL) != len(series.channel_names):
        text = f"The channels of {name} are fixed by its format. Say depth, time or pages."
        raise InputError("wrong-axes", text)
    return replace(series, page_axes=dimensions.page_axes, page_shape=dimensions.page_shape)
