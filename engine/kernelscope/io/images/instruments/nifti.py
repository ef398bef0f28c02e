"""NIfTI 1 and 2, through nibabel. The file's first axis runs along a row, as in Fiji and ITK."""

import gzip
import math
import weakref
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.data.axes import DEPTH, TIME, Layout, Position
from kernelscope.io.images.instruments.adapter import (
    PlaneAdapter,
    as_typed,
    series_of,
    spacing_of,
)
from kernelscope.io.images.instruments.signatures import is_gzipped, read_header
from kernelscope.io.libraries import damaged

_LENGTH_UNITS = {"meter": "m", "mm": "mm", "micron": "µm"}
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}


class NiftiReader(PlaneAdapter):
    format = "NIfTI"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Kept open, so that a packed file is not unpacked from its start for each plane.
        stream: Any = gzip.GzipFile(path) if is_gzipped(path) else path.open("rb")
        weakref.finalize(self, stream.close)
        kind = nibabel.Nifti2Image if read_header(path)[4:7] == b"n+2" else nibabel.Nifti1Image
        image: Any = kind.from_stream(stream)
        self._voxels = image.dataobj
        stored = image.get_data_dtype()
        size = self._voxels.offset + math.prod(image.shape) * stored.itemsize
        if not is_gzipped(path) and path.stat().st_size < size:
            raise damaged(path, f"it should have {size:,} bytes")
        width, height, depth, times = (*image.shape, 1, 1, 1)[:4]
        x, y, z, period = (*map(as_typed, image.header.get_zooms()), 0, 0, 0)[:4]
        length_unit, time_unit = image.header.get_xyzt_units()
        spacing = spacing_of(z, y, x, _LENGTH_UNITS.get(length_unit, "mm"))
        if length_unit not in _LENGTH_UNITS and x == y == 1 and z in (0, 1):
            spacing = None  # what writers fill in
        elif length_unit not in _LENGTH_UNITS:
            text = "The file names no unit for its spacing, so millimetres were taken."
            self.notices.append(Notice("info", "unit-assumed", text))
        is_scaled = (self._voxels.slope, self._voxels.inter) != (1, 0)
        series = series_of(
            height=height,
            width=width,
            dtype=np.uint8 if stored.names else np.float64 if is_scaled else stored,
            page_sizes={TIME: times, DEPTH: depth},
            channels=[None] * math.prod(image.shape[4:]),
            samples=3 if stored.names else 1,
            spacing=spacing,
            time_step=period * _SECONDS.get(time_unit, 0) if times > 1 else None,
        )
        self.layout = Layout((series,))

    def _read_plane(self, position: Position) -> NDArray:
        index = (slice(None), slice(None), position.depth, position.time)
        plane = self._voxels[index[: self._voxels.ndim]]
        if plane.dtype.names:  # red, green, blue and perhaps alpha
            plane = structured_to_unstructured(plane)
        series = self.layout.series[0]
        return plane.reshape(series.width, series.height, -1).swapaxes(0, 1)
