"""A plane too large to hold, drawn from the tiles in view. One thread draws, and another reads."""

import itertools
import math
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image, PixelSize
from kernelscope.data.source import ImageSource
from kernelscope.measurement.units import pixel_size_of
from kernelscope.render.channels import ChannelLook, default_looks
from kernelscope.render.pyramid import Viewport, composite
from kernelscope.render.stacks import Channels, sample_of

TILE = 1024  # pixels along a side
CACHE_BYTES = 256 * 2**20  # the tiles in view are kept whatever their size

_LEVEL_SLACK = 1.05  # a file's level may be this much coarser than the one that it serves
_QUICK_OVERVIEW_HALVINGS = 2  # an overview of up to 4² reads comes before the tiles in view
_OPENCV_INTEGERS = (np.uint8, np.uint16, np.int16)


class _Key(NamedTuple):
    """A tile of the plane after `level` halvings, whichever levels the file has."""

    level: int
    row: int
    column: int

    def ancestor(self, level: int) -> "_Key":
        halvings = level - self.level
        return _Key(level, self.row >> halvings, self.column >> halvings)

    def place_in(self, level: int) -> tuple[slice, slice]:
        """The pixels that it covers of its ancestor at that level."""
        count = 2 ** (level - self.level)
        top, left = (index % count * TILE // count for index in (self.row, self.column))
        side = max(1, TILE // count)
        return slice(top, top + side), slice(left, left + side)


@dataclass
class _Tile:
    values: NDArray  # (channels, TILE, TILE)
    filled_from: set[_Key] = field(default_factory=set)


class TiledPlane:
    """`render` never waits: it draws what is held, and `fill` reads what it lacked.

    A tile is filled by one read if the file has its level, and else by many of a finer one.
    """

    def __init__(self, source: ImageSource, page: int, channels: Channels = None) -> None:
        series = source.layout.series_of(page)
        self.height = series.height
        self.width = series.width
        self.image: Image = sample_of(source, page, channels)
        self.pixel_size = None
        if spacing := series.spacing:
            stated = PixelSize(spacing.x, spacing.y, spacing.unit)
            self.pixel_size, _ = pixel_size_of(replace(self.image, pixel_size=stated))
        self.view: Viewport | None = None  # as last drawn
        self.reads = 0
        self.problem: Notice | None = None  # with the latest part that could not be read
        self._source = source
        self._page = page
        self._channels = channels
        self._shapes = ((self.height, self.width), *series.reduced_shapes)
        self._top = max(0, math.ceil(math.log2(max(self.height, self.width) / TILE)))
        self._file_levels = [self._file_level(level) for level in range(self._top + 1)]
        dtype = self.image.pixels.dtype
        self._dtype = dtype if dtype in _OPENCV_INTEGERS else np.result_type(dtype, np.float32)
        self._lock = threading.Lock()  # guards the next
        self._tiles: OrderedDict[_Key, _Tile] = OrderedDict()  # the longest unused first

    @property
    def held_bytes(self) -> int:
        return len(self._tiles) * len(self.image.channel_names) * TILE**2 * self._dtype.itemsize

    def _file_level(self, level: int) -> int:
        """The smallest of the file's levels that has enough detail."""
        least_width = self.width / 2**level / _LEVEL_SLACK
        widths = {index: width for index, (_, width) in enumerate(self._shapes)}
        return min((each for each in widths if widths[each] >= least_width), key=widths.__getitem__)

    def _read_level(self, level: int) -> int:
        """That of the parts in which a tile at this level is read."""
        return self._file_levels.index(self._file_levels[level])

    def _keys_in(self, view: Viewport, level: int) -> list[_Key]:
        side = TILE * 2**level

        def covered(start: float, pixels: int, length: int) -> range:
            end = min(start + pixels * view.step, length)
            return range(int(max(start, 0) // side), math.ceil(end / side))

        rows = covered(view.top, view.height, self.height)
        columns = covered(view.left, view.width, self.width)
        return [_Key(level, row, column) for row, column in itertools.product(rows, columns)]

    def _nearest_held(self, key: _Key) -> tuple[int, _Tile] | None:
        """The tile or else its finest ancestor, with the level."""
        with self._lock:
            for level in range(key.level, self._top + 1):
                if tile := self._tiles.get(key.ancestor(level)):
                    self._tiles.move_to_end(key.ancestor(level))
                    return level, tile
        return None

    # Drawing

    def render(self, view: Viewport, looks: Sequence[ChannelLook] = ()) -> NDArray[np.uint8]:
        self.view = view
        looks = looks or default_looks(self.image)
        rgba = np.zeros((view.height, view.width, 4), np.uint8)
        rgba[..., 3] = 255
        for key in self._keys_in(view, view.level(self._top + 1)):
            self._draw(key, view, looks, rgba)
        return rgba

    def _draw(self, key: _Key, view: Viewport, looks: Sequence[ChannelLook], rgba: NDArray) -> None:
        side = TILE * 2**key.level
        edges = np.array([[key.column, key.row], [key.column + 1, key.row + 1]]) * side
        on_screen = np.ceil((edges - (view.left, view.top)) / view.step - 0.5)
        (x0, y0), (x1, y1) = on_screen.clip(0, (view.width, view.height)).astype(int).tolist()
        held = self._nearest_held(key)
        if held is None or x0 == x1 or y0 == y1:
            return
        level, tile = held
        shown = key.ancestor(level)
        part = Viewport(
            left=view.left + x0 * view.step - shown.column * TILE * 2**level,
            top=view.top + y0 * view.step - shown.row * TILE * 2**level,
            step=view.step,
            width=x1 - x0,
            height=y1 - y0,
        )
        scale = np.full(2, 0.5**level)
        float_type = np.result_type(self._dtype, np.float32).type
        rgba[y0:y1, x0:x1] = composite(
            lambda channel: part.resample(tile.values[channel], scale, float_type),
            looks,
            (part.height, part.width),
        )

    # Reading

    def fill(self, view: Viewport, most_reads: int | None = None) -> None:
        """Read what the view lacks: a quick overview first, and then from its middle outwards."""
        level = view.level(self._top + 1)
        in_view = self._keys_in(view, level)
        overview = _Key(self._top, 0, 0)
        wanted = [(part, level) for key in in_view for part in self._parts_of(key)]
        middle = view.top + view.height * view.step / 2, view.left + view.width * view.step / 2
        wanted.sort(key=lambda pair: math.dist(_middle_of(pair[0]), middle))
        if self._top - self._read_level(self._top) <= _QUICK_OVERVIEW_HALVINGS:
            wanted[:0] = [(part, self._top) for part in self._parts_of(overview)]
        lacking = (pair for pair in wanted if self._lacks(*pair))
        for part, part_of_level in itertools.islice(lacking, most_reads):
            progress.checkpoint()
            self._put(part, self._read(part), part_of_level)
            self._evict(keep={overview, *in_view})
            self.reads += 1

    def _parts_of(self, key: _Key) -> Iterator[_Key]:
        side = TILE * 2**key.level
        whole = Viewport(key.column * side, key.row * side, step=1, width=side, height=side)
        yield from self._keys_in(whole, self._read_level(key.level))

    def _lacks(self, part: _Key, level: int) -> bool:
        tile = self._tiles.get(part.ancestor(level))
        return tile is None or part not in tile.filled_from

    def _read(self, part: _Key) -> NDArray:
        """A whole tile's values. Past the plane's edge, that edge is repeated."""
        side = TILE * 2**part.level
        size = np.array([self.width, self.height])
        start = np.array([part.column, part.row]) * side
        end = np.minimum(start + side, size)
        file_level = self._file_levels[part.level]
        file_size = np.array(self._shapes[file_level][::-1])
        # A level's size is rounded. Its true factor keeps the reads on the file's own tiles.
        factor = np.rint(size / file_size).clip(1)
        factor = np.where(abs(size / factor - file_size) <= 1, factor, size / file_size)
        first = np.minimum(np.rint(start / factor), file_size - 1)
        x0, y0, x1, y1 = map(int, (*first, *np.maximum(np.rint(end / factor), first + 1)))
        try:
            image = self._source.read(
                self._page, area=(x0, y0, x1, y1), level=file_level, channels=self._channels
            )
        except InputError as error:
            self.problem = error.notice
            return np.zeros((len(self.image.channel_names), TILE, TILE), self._dtype)
        missing = (notice for notice in image.notices if notice.code == "missing-chunk")
        self.problem = next(missing, self.problem)
        pixels = image.pixels
        if image.valid is not None:
            pixels = np.where(image.valid[..., None], pixels, self.image.intensity_range[:, 0])
        width, height = (-(-(end - start) // 2**part.level)).tolist()
        values = _resized(np.moveaxis(pixels, 2, 0).astype(self._dtype), height, width)
        return np.pad(values, [(0, 0), (0, TILE - height), (0, TILE - width)], mode="edge")

    def _put(self, part: _Key, values: NDArray, level: int) -> None:
        """Also into the coarser tiles that are made of the same parts, to spare reading again."""
        for each in range(level, self._top + 1):
            if self._read_level(each) != part.level:
                break
            rows, columns = part.place_in(each)
            values = _resized(values, rows.stop - rows.start, columns.stop - columns.start)
            key = part.ancestor(each)
            tile = self._tiles.get(key) or _Tile(values if key == part else self._enlarged(key))
            tile.values[:, rows, columns] = values
            tile.filled_from.add(part)
            with self._lock:
                self._tiles[key] = tile

    def _enlarged(self, key: _Key) -> NDArray:
        """What was drawn in a tile's place so far, which stays until its parts are read."""
        if held := self._nearest_held(key):
            level, tile = held
            rows, columns = key.place_in(level)
            return _resized(tile.values[:, rows, columns], TILE, TILE)
        return np.zeros((len(self.image.channel_names), TILE, TILE), self._dtype)

    def _evict(self, keep: set[_Key]) -> None:
        with self._lock:
            for key in [key for key in self._tiles if key not in keep]:
                if self.held_bytes <= CACHE_BYTES:
                    return
                del self._tiles[key]


def _middle_of(key: _Key) -> tuple[float, float]:
    side = TILE * 2**key.level
    return (key.row + 0.5) * side, (key.column + 0.5) * side


def _resized(values: NDArray, height: int, width: int) -> NDArray:
    """Each plane of (channels, rows, columns)."""
    if values.shape[1:] == (height, width):
        return values
    return np.stack(
        [cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA) for plane in values]
    )
