"""The plane or volume that is worked in tiles: how it is cut, read and sampled."""

import functools
import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kernelscope.core.notices import Notice
from kernelscope.data.axes import DEPTH, Spacing
from kernelscope.data.image import Image
from kernelscope.data.source import ImageSource, check_page
from kernelscope.data.tiles import Block, blocks_of
from kernelscope.data.volume import Volume
from kernelscope.io.images.opening import open_image
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.measurement.units import spacing_of
from kernelscope.segmentation.objects.sampling import (
    CELL_SIDE,
    Cell,
    busiest_cell,
    has_valid_pixels,
    sample_blocks,
)
from kernelscope.workflows.images import ImageReading

# Of a tile's core. Larger ones waste less on margins, and take more memory.
MOST_SIDE = 1536  # a multiple of CELL_SIDE
MOST_DEPTH = 128
MOST_VOXELS = 36_000_000
_LEAST_SIDE_IN_MARGINS = 4


@functools.lru_cache(maxsize=2)  # an image and its mask
def _source(path: Path, axes: str | None, _run: str) -> ImageSource:
    """Each process opens a file once for all its tiles, and anew for another run."""
    return open_image(path, axes)


def forget_sources() -> None:
    _source.cache_clear()


@dataclass(frozen=True, kw_only=True)
class Field:
    """It names its file, so that it is small to send."""

    path: Path
    reading: ImageReading
    whole: Block
    is_volume: bool
    spacing: Spacing | None  # of a volume, as stated or typed
    run: str

    @classmethod
    def of(
        cls, path: Path, reading: ImageReading, flat: bool, measuring: MeasureSettings
    ) -> "Field":
        run = secrets.token_hex(8)
        source = _source(path, reading.axes, run)
        check_page(path.name, reading.page, source.pages)
        series = source.layout.series_of(reading.page)
        depth = 1 if flat else series.size(DEPTH)
        spacing = series.spacing
        if depth > 1:
            spacing = spacing_of(spacing, measuring)[0] or spacing
        whole = Block(0, 0, 0, depth, series.height, series.width)
        return cls(
            path=path, reading=reading, whole=whole, is_volume=depth > 1, spacing=spacing, run=run
        )

    @property
    def source(self) -> ImageSource:
        return _source(self.path, self.reading.axes, self.run)

    def source_beside(self, path: Path) -> ImageSource:
        return _source(path, None, self.run)

    @property
    def pages(self) -> tuple[int, ...]:
        page = self.reading.page
        return self.source.layout.volume_pages(page) if self.is_volume else (page,)

    def plane(self, block: Block) -> Image:
        return self.source.read(self.reading.page, area=block.area, channels=self.reading.channels)

    def read(self, block: Block) -> Image | Volume:
        if not self.is_volume:
            return self.plane(block)
        volume = self.source.read_volume(
            self.reading.page,
            area=block.area,
            depths=slice(block.z0, block.z1),
            channels=self.reading.channels,
        )
        return replace(volume, spacing=self.spacing)

    def margins(self, pixels: float) -> tuple[int, int, int]:
        """The same distance along z, y and x."""
        spacing = self.spacing
        step = spacing.z / spacing.x if spacing and spacing.z else 1.0
        return math.ceil(pixels / step), math.ceil(pixels), math.ceil(pixels)

    def cores(self, margin: int = 0) -> list[Block]:
        """They cover the field once."""
        depth = self.whole.z1
        most_depth = max(MOST_DEPTH, _LEAST_SIDE_IN_MARGINS * self.margins(margin)[0])
        planes = math.ceil(depth / math.ceil(depth / most_depth))
        side = min(MOST_SIDE, math.isqrt(MOST_VOXELS // planes) // CELL_SIDE * CELL_SIDE)
        side = max(side, _LEAST_SIDE_IN_MARGINS * margin)
        return blocks_of(self.whole.shape, (planes, side, side))


class Survey(NamedTuple):
    """A first look at one tile."""

    busiest: Cell
    invalid: int  # how many of its pixels are transparent, NaN or infinite
    notices: tuple[Notice, ...]
    overview: Image | None  # its pixels whose coordinates are multiples of a stride


def survey(field: Field, core: Block, overview_stride: int | None = None) -> Survey:
    part = field.read(core)
    overview = None
    if overview_stride and isinstance(part, Image):
        rows, columns = (slice(-at % overview_stride, None, overview_stride) for at in core[1:3])
        valid = None if part.valid is None else part.valid[rows, columns].copy()
        overview = replace(part, pixels=part.pixels[rows, columns].copy(), valid=valid)
    return Survey(
        busiest=busiest_cell(part, corner=core.start),
        invalid=0 if part.valid is None else int(np.count_nonzero(~part.valid)),
        notices=part.notices,
        overview=overview,
    )


def samples(field: Field, surveys: Sequence[Survey]) -> list[Any]:
    """Images or volumes that stand for the field. Each has some valid pixels."""
    blocks = sample_blocks(field.whole.shape, max(each.busiest for each in surveys))
    return list(filter(has_valid_pixels, map(field.read, blocks)))
