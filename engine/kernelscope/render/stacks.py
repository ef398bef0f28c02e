"""Views of a stack for the screen: steady levels, a maximum projection, and side sections."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.axes import Position
from kernelscope.data.image import Image
from kernelscope.data.source import ImageSource
from kernelscope.data.volume import Volume

Channels = Sequence[int | str] | None

HELD_VOLUME_BYTES = 256 * 2**20  # a larger volume's sections are read row by row
_SAMPLE_SIDE = 1024
_SAMPLED_PLANES = 7


def _middle(source: ImageSource, page: int, level: int, channels: Channels) -> Image:
    series = source.layout.series_of(page)
    height, width = ((series.height, series.width), *series.reduced_shapes)[level]
    # On a multiple of the side, so that it touches few of a file's chunks.
    x, y = (length // 2 // _SAMPLE_SIDE * _SAMPLE_SIDE for length in (width, height))
    area = (x, y, x + _SAMPLE_SIDE, y + _SAMPLE_SIDE)
    return source.read(page, area=area, level=level, channels=channels)


def _joint_range(images: Sequence[Image]) -> NDArray[np.float64]:
    """From the lowest black to the highest white. A blank image has no say, if another has."""
    ranges = [image.intensity_range for image in images if _is_varied(image)]
    if not ranges:
        return np.tile([0.0, 255.0], (len(images[0].channel_names), 1))
    blacks, whites = np.moveaxis(np.stack(ranges), 2, 0)
    return np.column_stack([blacks.min(axis=0), whites.max(axis=0)])


def _is_varied(image: Image) -> bool:
    values = image.pixels if image.valid is None else image.pixels[image.valid]
    return bool(values.size and values.min() < values.max())


def sample_of(source: ImageSource, page: int, channels: Channels = None) -> Image:
    """A small part of a large plane, with levels that suit it from afar and from close by."""
    coarsest = len(source.layout.series_of(page).reduced_shapes)
    samples = [_middle(source, page, level, channels) for level in sorted({0, coarsest})]
    sample = samples[-1]
    if not _is_varied(sample):
        sample = replace(sample, pixels=np.nan_to_num(sample.pixels), valid=None)
    return replace(sample, fixed_range=_joint_range(samples))


def steady_levels(source: ImageSource, series: int) -> dict[str, tuple[float, float]]:
    """Black and white for each channel of a whole series, from a few of its planes."""
    described = source.layout.series[series]
    is_8_bit = described.dtype == "uint8"
    if is_8_bit and (described.is_colour or len(described.channel_names) == 1):
        return {}  # every plane opens with 0 and 255
    first = source.layout.page_at(Position(series=series))
    # Steps of the golden ratio spread over every axis; even ones could all meet one depth.
    shares = (0.5 + np.arange(_SAMPLED_PLANES) * (5**0.5 - 1) / 2) % 1
    samples = []
    for page in sorted({first, *(first + int(share * described.pages) for share in shares)}):
        progress.checkpoint()
        is_small = described.height * described.width <= (2 * _SAMPLE_SIDE) ** 2
        whole = (0, 0, described.width, described.height)  # as an area, it may be all NaN
        samples.append(source.read(page, area=whole) if is_small else sample_of(source, page))
    if not any(map(_is_varied, samples)):
        return {}
    ranges = map(tuple, _joint_range(samples).tolist())
    return dict(zip(described.channel_names, ranges, strict=True))


def maximum_projection(source: ImageSource, page: int, channels: Channels = None) -> Image:
    """The greatest value at each pixel, over the depths of a page's frame."""
    series = source.layout.series_of(page)
    whole = (0, 0, series.width, series.height)
    greatest = None
    for each in source.layout.volume_pages(page):
        progress.checkpoint()
        plane = source.read(each, area=whole, channels=channels)
        pixels = plane.pixels
        if pixels.dtype.kind == "f":
            pixels = np.where(np.isfinite(pixels), pixels, np.nan)
        greatest = pixels if greatest is None else np.fmax(greatest, pixels)
    assert greatest is not None
    valid = np.asarray(np.isfinite(greatest).all(axis=2))
    return replace(plane, pixels=greatest, valid=None if valid.all() or not valid.any() else valid)


class Sections(NamedTuple):
    """The two upright cuts through a point."""

    across: NDArray  # (depth, width, channels), at its row
    down: NDArray  # (depth, height, channels), at its column


class Slicer:
    """Cuts the volume that a page lies in. It holds a small one, so that later cuts are quick."""

    def __init__(self, source: ImageSource, page: int, channels: Channels = None) -> None:
        self._source = source
        self._page = page
        self._channels = channels
        self._volume: Volume | None = None

    def at(self, x: int, y: int) -> Sections:
        series = self._source.layout.series_of(self._page)
        depth = len(self._source.layout.volume_pages(self._page))
        values = depth * series.height * series.width * len(series.channel_names)
        if values * np.dtype(series.dtype).itemsize > HELD_VOLUME_BYTES:
            across = self._read((0, y, series.width, y + 1)).voxels[:, 0]
            down = self._read((x, 0, x + 1, series.height)).voxels[:, :, 0]
            return Sections(across, down)
        self._volume = self._volume or self._read(None)
        return Sections(self._volume.voxels[:, y].copy(), self._volume.voxels[:, :, x].copy())

    def _read(self, area: tuple[int, int, int, int] | None) -> Volume:
        return self._source.read_volume(self._page, area=area, channels=self._channels)
