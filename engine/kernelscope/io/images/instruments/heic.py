"""HEIC photos, through pi-heif, which turns them upright. Each photo of a burst is a series."""

import struct
from pathlib import Path

import numpy as np
import pi_heif
from numpy.typing import NDArray

from kernelscope.data.axes import Layout, Position
from kernelscope.io.images.instruments.adapter import PlaneAdapter, series_of
from kernelscope.io.libraries import damaged

_LONG_BOX = 1  # in the place of a length that follows in 64 bits


class HeicReader(PlaneAdapter):
    format = "HEIC"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if _is_cut_short(path):  # libheif would leave the lost tiles blank, and say nothing
            raise damaged(path, "the file ends before its pixels do")
        file = pi_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        self._photos = sorted(file, key=lambda photo: not photo.info["primary"])
        series = (
            series_of(
                height=photo.size[1],
                width=photo.size[0],
                dtype=np.uint16 if ";" in photo.mode else np.uint8,
                page_sizes={},
                samples=3 if photo.mode.startswith("RGB") else 1,
            )
            for photo in self._photos
        )
        self.layout = Layout(tuple(series))

    def _read_plane(self, position: Position) -> NDArray:
        return np.asarray(self._photos[position.series])


def _is_cut_short(path: Path) -> bool:
    """The file is a row of boxes, each of which states its length. Pixels are in "mdat"."""
    size = path.stat().st_size
    start = 0
    with path.open("rb") as file:
        while len(header := file.read(16)) == 16:
            length, kind, long_length = struct.unpack(">I4sQ", header)
            if length == 0:  # it runs to the end
                break
            start += max(long_length, 16) if length == _LONG_BOX else length
            if start > size:
                return kind == b"mdat"
            file.seek(start)
    return False
