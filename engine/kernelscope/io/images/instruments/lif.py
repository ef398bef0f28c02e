"""Leica's LIF, through liffile.

Each image, and each tile of a mosaic, is a series. The steps of a wavelength sweep are channels.
"""

import itertools
import math
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import liffile
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice, listed
from kernelscope.data.axes import DEPTH, TIME, UNNAMED, Layout, Position, Series
from kernelscope.io.images.instruments.adapter import (
    MICROMETRES_PER_METRE,
    PlaneAdapter,
    no_image,
    series_of,
    spacing_of,
)

_SAMPLE = "S"
_TILE = "M"
_SWEEPS = {"λ": "{:g} nm", "Λ": "excited at {:g} nm"}


class _Image:
    """The axes of one image, sorted by what they become."""

    def __init__(self, image: Any) -> None:
        self._image = image
        self._sizes: dict[str, int] = image.sizes
        # A vertical scan has Z or T in the place of Y.
        *outer, self._rows, self._columns = (axis for axis in self._sizes if axis != _SAMPLE)
        self._channel_axes = [axis for axis in outer if axis[0] == "C" or axis in _SWEEPS]
        self._page_axes = [axis for axis in outer if axis in (TIME, DEPTH)]
        known = (*self._channel_axes, *self._page_axes, _TILE)
        self._others = {axis: self._sizes[axis] for axis in outer if axis not in known}

    def series(self) -> Iterator[Series]:
        tiles = self._sizes.get(_TILE, 1)
        page_sizes = {UNNAMED: math.prod(self._others.values())}
        page_sizes |= {axis: self._sizes[axis] for axis in (TIME, DEPTH) if axis in self._page_axes}
        z = self._length(DEPTH) if DEPTH in self._page_axes else None
        for tile in range(tiles):
            yield series_of(
                height=self._sizes[self._rows],
                width=self._sizes[self._columns],
                dtype=self._image.dtype,
                page_sizes=page_sizes,
                channels=[self._channel_name(channel) for channel in self._channels()],
                samples=self._sizes.get(_SAMPLE, 1),
                spacing=spacing_of(z, self._length(self._rows), self._length(self._columns), "µm"),
                time_step=self._step(TIME) if TIME in self._page_axes else None,
                name=self._image.path + (f", tile {tile + 1}" if tiles > 1 else ""),
            )

    def _step(self, axis: str) -> float | None:
        """In metres or seconds."""
        places = self._image.coords.get(axis)
        return None if places is None else abs(places[-1] - places[0]) / (len(places) - 1)

    def _length(self, axis: str) -> float | None:
        step = self._step(axis) if axis in ("X", "Y", "Z") else None
        return step and step * MICROMETRES_PER_METRE

    def _channels(self) -> Iterator[dict[str, int]]:
        for indices in itertools.product(*(range(self._sizes[a]) for a in self._channel_axes)):
            yield dict(zip(self._channel_axes, indices, strict=True))

    def _channel_name(self, channel: dict[str, int]) -> str:
        parts = []
        for axis, index in channel.items():
            places = self._image.coords.get(axis)
            if places is None:
                parts.append(f"channel {index + 1}")
            elif axis in _SWEEPS:
                parts.append(_SWEEPS[axis].format(round(places[index] * 1e9, 1)))
            else:  # the dye, which newer releases of liffile know
                parts.append(str(places[index]))
        return ", ".join(parts)

    def read(self, position: Position, tile: int) -> NDArray:
        along = {TIME: position.time, DEPTH: position.depth}
        indices = {axis: along[axis] for axis in self._page_axes}
        others = np.unravel_index(position.unnamed, tuple(self._others.values()))
        indices |= dict(zip(self._others, map(int, others), strict=True))
        if _TILE in self._sizes:
            indices[_TILE] = tile
        return np.dstack([self._image.frame(**indices, **each) for each in self._channels()])


def _has_planes(image: Any) -> bool:
    if not isinstance(image, liffile.LifImage):  # photon counts, which liffile cannot decode
        return False
    return len(image.sizes.keys() - {_SAMPLE, "C"}) >= 2 and image.memory_block.size > 0


class LifReader(PlaneAdapter):
    format = "LIF"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        file = liffile.LifFile(path)
        weakref.finalize(self, file.close)
        self._tiles: list[tuple[_Image, int]] = []
        series = []
        left_out = []
        for stored in file.images:
            if not _has_planes(stored):
                left_out.append(stored.path)
                continue
            image = _Image(stored)
            for tile, each in enumerate(image.series()):
                self._tiles.append((image, tile))
                series.append(each)
        if not series:
            raise no_image(path)
        if left_out:
            text = f"Left out, as they hold no planes of pixels: {listed(left_out)}."
            self.notices.append(Notice("warning", "series-left-out", text))
        self.layout = Layout(tuple(series))

    def _read_plane(self, position: Position) -> NDArray:
        image, tile = self._tiles[position.series]
        return image.read(position, tile)
