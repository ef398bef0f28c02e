"""The blocks of pixels in a CZI file, alike from both generations of czifile.

Python 3.11 gets the release of 2019, and later Pythons a rewritten one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import czifile
import imagecodecs
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area

SCENE = "S"
_ZSTD = 5
_ZSTD_WITH_HEADER = 6
_BYTES_APART = b"\x03\x01\x01"  # that header, if all low bytes come before all high bytes


class Block(NamedTuple):
    """A tile, or a whole plane. Some files keep several planes in one block."""

    axes: tuple[str, ...]  # of the pixels, before their last axis of samples
    spans: dict[str, range]  # along those axes, and SCENE
    tile: int  # where tiles overlap, the higher covers the lower
    dtype: np.dtype
    samples: int
    is_reduced: bool  # a part of the pyramid
    read: Callable[[], NDArray]  # colours come as red, green and blue

    def span(self, axis: str) -> range:
        return self.spans.get(axis, range(1))

    @property
    def box(self) -> Area:
        columns, rows = self.span("X"), self.span("Y")
        return Area(columns.start, rows.start, columns.stop, rows.stop)


def blocks_of(file: Any) -> list[Block]:
    return [_block(file, entry) for entry in file.subblock_directory]


def _block(file: Any, entry: Any) -> Block:
    is_rewritten = hasattr(czifile.CziFile, "scenes")
    axes = tuple(entry.dims if is_rewritten else entry.axes)[:-1]
    spans = {
        axis: range(start, start + size)
        for axis, start, size in zip(axes, entry.start, entry.shape, strict=False)
    }
    if is_rewritten:
        spans[SCENE] = range(entry.scene_index, entry.scene_index + 1)
    return Block(
        axes=axes,
        spans=spans,
        tile=entry.mosaic_index or 0,
        dtype=np.dtype(entry.dtype).base,
        samples=entry.shape[-1],
        is_reduced=entry.stored_shape != entry.shape,
        read=partial(_pixels, file, entry) if is_rewritten else partial(_pixels_2019, entry),
    )


def _pixels(file: Any, entry: Any) -> NDArray:
    return entry.read_segment_data(file).data()


def _pixels_2019(entry: Any) -> NDArray:
    """That release predates Zstandard, which is the default of today's ZEN."""
    segment = entry.data_segment()
    if entry.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return segment.data(resize=False)
    packed = segment.data(raw=True)
    header = packed[: packed[0]] if entry.compression == _ZSTD_WITH_HEADER else b""
    stored = np.frombuffer(imagecodecs.zstd_decode(packed[len(header) :]), np.uint8)
    dtype = np.dtype(entry.dtype).base
    if header == _BYTES_APART and dtype.itemsize == 2:
        stored = stored.reshape(2, -1).T.flatten()
    pixels = stored.view(dtype).reshape(entry.stored_shape)
    return pixels[..., [2, 1, 0]] if pixels.shape[-1] > 1 else pixels
