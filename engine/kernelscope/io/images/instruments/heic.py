"""HEIC photos, through pi-heif, which turns them upright. Each photo of a burst is a series."""

from pathlib import Path

import numpy as np
import pi_heif
from numpy.typing import NDArray

from kernelscope.data.axes import Layout, Position
from kernelscope.io.images.instruments.adapter import PlaneAdapter, series_of


class HeicReader(PlaneAdapter):
    format = "HEIC"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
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
