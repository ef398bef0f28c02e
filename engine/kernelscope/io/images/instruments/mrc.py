"""MRC and CCP4 maps, through mrcfile. Planes are the file's sections, with rows as stored."""

import weakref
from pathlib import Path

import mrcfile
import numpy as np
from mrcfile.gzipmrcfile import GzipMrcFile
from numpy.typing import NDArray

from kernelscope.data.axes import DEPTH, UNNAMED, Layout, Position
from kernelscope.data.image import check_size
from kernelscope.data.objects import Area
from kernelscope.io.images.instruments.adapter import Adapter, as_typed, series_of, spacing_of
from kernelscope.io.images.instruments.signatures import is_gzipped
from kernelscope.io.libraries import damaged


class MrcReader(Adapter):
    format = "MRC"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if is_gzipped(path):  # it is held whole
            with GzipMrcFile(path, permissive=True, header_only=True) as file:
                sides = (file.header.ny, file.header.nx, file.header.nz)
            check_size(path.name, *map(int, sides))
            file = GzipMrcFile(path, permissive=True)
        else:
            file = mrcfile.mmap(path, permissive=True)
        weakref.finalize(self, file.close)
        sizes = file.voxel_size
        if file.data is None:
            raise damaged(path, "its header does not fit its data")
        self._voxels = file.data[(np.newaxis,) * (4 - file.data.ndim)]
        volumes, sections, height, width = self._voxels.shape
        # The header says which of the cell's axes the sections, rows and columns follow.
        by_axis = {1: sizes.x, 2: sizes.y, 3: sizes.z}
        order = [int(file.header[key]) for key in ("maps", "mapr", "mapc")]
        if sorted(order) != [1, 2, 3]:
            order = [3, 2, 1]
        z, y, x = (as_typed(by_axis[axis]) for axis in order)
        self._is_image_stack = file.is_image_stack()  # such as tilts, particles or a film
        series = series_of(
            height=height,
            width=width,
            dtype=np.float32 if file.data.dtype.name == "float16" else file.data.dtype,
            page_sizes=(
                {UNNAMED: sections} if self._is_image_stack else {UNNAMED: volumes, DEPTH: sections}
            ),
            spacing=spacing_of(z, y, x, "Å"),
        )
        self.layout = Layout((series,))

    def _read(self, position: Position, area: Area) -> NDArray:
        if self._is_image_stack:
            return self._voxels[0, position.unnamed][area.window]
        return self._voxels[position.unnamed, position.depth][area.window]
