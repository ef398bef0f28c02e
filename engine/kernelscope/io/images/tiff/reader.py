"""A TIFF as series of pages, read by plane or by area."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import CHANNEL, DEPTH, TIME, Layout, Position, Series
from kernelscope.data.image import check_size
from kernelscope.data.objects import Area
from kernelscope.data.source import Decoded
from kernelscope.io.images.calibration import Calibration
from kernelscope.io.images.decoded import TRANSPOSED, stored_area, upright
from kernelscope.io.images.dimensions import Dimensions, known_letters
from kernelscope.io.images.tiff import samples
from kernelscope.io.images.tiff.ome import file_set, ome_calibration
from kernelscope.io.images.tiff.planes import read_plane, reopened
from kernelscope.io.images.tiff.stacks import Pyramid, axes_of, plane_axes_start, pyramids_of
from kernelscope.io.images.tiff.tags import orientation_of, tagged_calibration
from kernelscope.io.libraries import failures_explained

_ALPHA_SAMPLE_SIDE = 4096  # pixels; enough to tell alpha from data
_MOST_NAMED = 3  # missing files in one message
_SENSELESS_METADATA = (ValueError, TypeError, LookupError, ZeroDivisionError)


class _ThreadLog(logging.Filter):
    """tifffile logs damage and carries on. This takes what it logs within `collecting`."""

    _local = threading.local()

    def filter(self, record: logging.LogRecord) -> bool:
        errors = getattr(self._local, "errors", None)
        if errors is not None and record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return errors is None

    @contextmanager
    def collecting(self) -> Iterator[list[str]]:
        tifffile.logger().addFilter(self)
        self._local.errors = []
        try:
            yield self._local.errors
        finally:
            self._local.errors = None


LOG = _ThreadLog()


@dataclass(frozen=True)
class _Stack:
    levels: Pyramid
    dimensions: Dimensions  # of the full size
    has_alpha: bool = False

    def dimensions_at(self, level: int) -> Dimensions:
        return replace(self.dimensions, shape=self.levels[level].shape)


class TiffReader:
    def __init__(self, path: Path, axes: str | None) -> None:
        self.path = path
        self.notices: list[Notice] = []
        self._lock = threading.Lock()
        with LOG.collecting() as errors:
            self.files = file_set(path)
            xml = self.files.xml if self.files.companion else None
            with tifffile.TiffFile(path, omexml=xml) as tiff:
                self._tiff = tiff
                self._imagej = tiff.imagej_metadata or {}
                self._is_scientific = tiff.is_ome or tiff.is_imagej
                self.format = (
                    "OME-TIFF" if tiff.is_ome else "ImageJ TIFF" if tiff.is_imagej else "TIFF"
                )
                self._stacks = [self._stack_of(levels, axes) for levels in pyramids_of(tiff)]
                self.layout = Layout(tuple(map(self._series_of, range(len(self._stacks)))))
        if self.files.missing:
            self.notices.append(Notice("warning", "missing-partner", self._missing_partners()))
        elif errors and self._lacks_planes():
            text = (
                f"{path.name} should have {self._imagej['images']:,} planes, but is damaged or "
                f"truncated: only {counted(self.layout.pages, 'page')} can be read. Copy it again."
            )
            self.notices.append(Notice("warning", "damaged-metadata", text))
        elif errors:
            text = f"{path.name} is partly damaged, so pages or metadata may be missing."
            self.notices.append(Notice("warning", "damaged-metadata", text))

    def read(self, page: int, area: Area | None, level: int) -> Decoded:
        number = self.layout.position(page).series
        stack = self._stacks[number]
        index = page - self.layout.page_at(Position(series=number))
        orientation = orientation_of(stack.levels[0].keyframe)
        dimensions = stack.dimensions_at(level)
        height, width = dimensions.size("Y"), dimensions.size("X")
        box = stored_area(area, orientation, height, width) if area else Area(0, 0, width, height)
        with failures_explained(self.path):
            with self._lock, LOG.collecting(), reopened(self._tiff):
                values = self._stored_values(stack, index, box, level)
            source = stack.levels[level]
            is_own_page = source.kind == "generic" and len(source) > index
            keyframe = source[index].keyframe if is_own_page else source.keyframe
            return self._interpreted(upright(values, orientation), stack, keyframe)

    def _lacks_planes(self) -> bool:
        found = sum(each.pages * len(each.channel_names) for each in self.layout.series)
        return found < self._imagej.get("images", 1)

    def _stack_of(self, levels: Pyramid, said: str | None) -> _Stack:
        full = levels[0]
        axes = axes_of(full)
        if "Y" not in axes or "X" not in axes or full.dtype.kind not in "buif":
            raise InputError(
                "unsupported",
                f"{self.path.name} holds {full.dtype} values with axes {axes}, not an image of "
                "real numbers. Save it as grey, RGB or channels.",
            )
        if not full.size:
            check_size(self.path.name, height=0, width=0)
        dimensions = Dimensions(known_letters(axes), full.shape).renamed(self.path.name, said)
        stack = _Stack([each for each in levels if each.axes == full.axes], dimensions)
        if self._is_scientific or not samples.marks_alpha(full.keyframe):
            return stack
        if dimensions.size(CHANNEL) != full.keyframe.samplesperpixel:
            return stack
        return replace(stack, has_alpha=full.dtype == np.uint8 or self._ends_in_alpha(stack))

    def _ends_in_alpha(self, stack: _Stack) -> bool:
        width, height = (min(stack.dimensions.size(axis), _ALPHA_SAMPLE_SIDE) for axis in "XY")
        corner = self._stored_values(stack, index=0, area=Area(0, 0, width, height), level=0)
        return samples.looks_like_alpha(corner[..., -1])

    def _series_of(self, number: int) -> Series:
        stack = self._stacks[number]
        full = stack.levels[0]
        dimensions = stack.dimensions
        # One blank pixel shows what the samples become.
        blank = np.zeros((1, 1, dimensions.size(CHANNEL)), full.dtype)
        decoded = self._interpreted(blank, stack, full.keyframe)
        calibration = self._calibration_of(number)
        spacing = calibration.spacing
        sides = "YX"
        if orientation_of(full.keyframe) in TRANSPOSED:
            sides = "XY"
            spacing = spacing and spacing._replace(x=spacing.y, y=spacing.x)
        if spacing and DEPTH not in dimensions.page_axes:
            spacing = spacing._replace(z=None)
        levels = map(stack.dimensions_at, range(len(stack.levels)))
        (height, width), *reduced = ((each.size(sides[0]), each.size(sides[1])) for each in levels)
        channels = decoded.pixels.shape[2]
        return Series(
            height=height,
            width=width,
            dtype=decoded.pixels.dtype.name,
            channel_names=calibration.channel_names(channels, is_colour=decoded.is_colour),
            is_colour=decoded.is_colour,
            page_axes=dimensions.page_axes,
            page_shape=dimensions.page_shape,
            spacing=spacing,
            time_step=calibration.time_step if TIME in dimensions.page_axes else None,
            reduced_shapes=tuple(reduced),
            name=calibration.title if len(self._stacks) > 1 else "",
        )

    def _calibration_of(self, number: int) -> Calibration:
        """Metadata that makes no sense is passed over."""
        full = self._stacks[number].levels[0]
        tagged = Calibration()
        with suppress(*_SENSELESS_METADATA):
            tagged = tagged_calibration(full.keyframe, self._imagej)
        with suppress(*_SENSELESS_METADATA):
            images = self.files.images
            if len(images) != len(self._stacks):  # some have no pixels here
                images = tuple(each for each in images if each.get("Name", "") == full.name)
                number = 0
            ome = ome_calibration(images[number])
            ome = replace(ome, names=ome.names or tagged.names)
            return ome if ome.x else replace(ome, x=tagged.x, y=tagged.y, z=ome.z or tagged.z)
        return tagged

    def _interpreted(self, values: NDArray, stack: _Stack, keyframe: Any) -> Decoded:
        decoded = Decoded(values.astype(np.uint8) * 255 if values.dtype == np.bool_ else values)
        if values.shape[2] == keyframe.samplesperpixel:
            decoded = samples.interpret(
                self.path.name,
                values,
                keyframe,
                is_scientific=self._is_scientific,
                has_alpha=stack.has_alpha,
            )
        samples.leave_out_nodata(decoded, keyframe)
        samples.calibrate(decoded, self._imagej)
        return decoded

    def _stored_values(self, stack: _Stack, index: int, area: Area, level: int) -> NDArray:
        """A page's area as (height, width, samples), from only the stored planes that it needs."""
        source = stack.levels[level]
        dimensions = stack.dimensions_at(level)
        selection = dimensions.selection(index)
        split = plane_axes_start(source)
        plane_shape = list(source.shape[split:])
        height, width = source.keyframe.shaped[2:4]
        rows = dimensions.axes.index("Y") - split
        is_laid_as_stored = rows >= 0 and plane_shape[rows : rows + 2] == [height, width]
        if is_laid_as_stored:
            plane_shape[rows : rows + 2] = area.y1 - area.y0, area.x1 - area.x0
        window = area if is_laid_as_stored else Area(0, 0, width, height)
        counts = source.shape[:split]
        numbers = np.arange(math.prod(counts)).reshape(counts)[selection[:split]]
        planes = [self._read_plane(source, int(number), window) for number in np.ravel(numbers)]
        values = planes[0] if len(planes) == 1 else np.stack(planes)
        values = values.reshape(*np.shape(numbers), *plane_shape)[(..., *selection[split:])]
        values = dimensions.channels_last(values)
        return values if is_laid_as_stored else values[area.window]

    def _read_plane(self, source: Any, number: int, area: Area) -> NDArray:
        if source.is_truncated or source[number] is not None:
            return read_plane(self.path.name, source, number, area)
        if self.files.missing:
            raise InputError("missing-partner", self._missing_partners())
        raise OSError("a plane is missing")

    def _missing_partners(self) -> str:
        missing = [partner.name for partner in self.files.missing]
        named = ", ".join(missing[:_MOST_NAMED])
        if len(missing) > _MOST_NAMED:
            named += f" and {len(missing) - _MOST_NAMED:,} more"
        return (
            f"{self.path.name} is part of an OME-TIFF in several files, which lacks {named}. "
            "Put all its files in one folder, under their first names."
        )
