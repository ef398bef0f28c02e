"""Nikon's ND2, through nd2. Each stage position is a series."""

import weakref
from pathlib import Path

import nd2
import numpy as np
from numpy.typing import NDArray

from kernelscope.data.axes import DEPTH, TIME, UNNAMED, Layout, Position, Spacing
from kernelscope.io.images.instruments.adapter import PlaneAdapter, series_of, spacing_of
from kernelscope.io.libraries import damaged

_FRAME_AXES = ("C", "Y", "X", "S")
_POSITION = "P"


class Nd2Reader(PlaneAdapter):
    format = "ND2"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file = nd2.ND2File(path)
        weakref.finalize(self, self._file.close)
        sizes = self._file.sizes
        self._loops = {axis: size for axis, size in sizes.items() if axis not in _FRAME_AXES}
        self._others = {
            axis: size for axis, size in self._loops.items() if axis not in (_POSITION, TIME, DEPTH)
        }
        described = self._file.metadata.channels or []
        names: list[str | None] = [each.channel.name for each in described]
        if len(names) != sizes.get("C", 1):
            names = [None] * sizes.get("C", 1)
        page_sizes = {
            UNNAMED: int(np.prod(list(self._others.values()))),
            TIME: sizes.get(TIME, 1),
            DEPTH: sizes.get(DEPTH, 1),
        }
        spacing = self._spacing()
        time_step = self._time_step()
        series = (
            series_of(
                height=sizes.get("Y", 1),
                width=sizes.get("X", 1),
                dtype=self._file.dtype,
                page_sizes=page_sizes,
                channels=names,
                samples=sizes.get("S", 1),
                spacing=spacing,
                time_step=time_step,
                name=name,
            )
            for name in self._position_names()
        )
        self.layout = Layout(tuple(series))

    def _spacing(self) -> Spacing | None:
        """`voxel_size` gives 1 for an axis that is not calibrated."""
        channels = self._file.metadata.channels
        if not channels or not channels[0].volume.axesCalibrated[0]:
            return None
        size = self._file.voxel_size()
        has_z = DEPTH in self._loops and channels[0].volume.axesCalibrated[2]
        return spacing_of(size.z if has_z else None, size.y, size.x, "µm")

    def _time_step(self) -> float | None:
        """The period that was set, or else the mean between the frames' time stamps."""
        if TIME not in self._loops:
            return None
        for loop in self._file.experiment:
            if loop.type == "TimeLoop" and loop.parameters.periodMs > 0:
                return loop.parameters.periodMs / 1000
        last = self._loops[TIME] - 1
        start, end = (self._file.frame_metadata(self._frame(Position(time=t))) for t in (0, last))
        if isinstance(start, dict) or isinstance(end, dict):  # a legacy file
            return None
        first_ms, last_ms = (each.channels[0].time.relativeTimeMs for each in (start, end))
        return (last_ms - first_ms) / last / 1000

    def _position_names(self) -> list[str]:
        count = self._loops.get(_POSITION, 1)
        for loop in self._file.experiment:
            if loop.type == "XYPosLoop" and len(loop.parameters.points) == count:
                return [point.name or "" for point in loop.parameters.points]
        return [""] * count

    def _frame(self, position: Position) -> int:
        others = np.unravel_index(position.unnamed, tuple(self._others.values()))
        along = {_POSITION: position.series, TIME: position.time, DEPTH: position.depth}
        along |= dict(zip(self._others, map(int, others), strict=True))
        frame = 0
        for axis, size in self._loops.items():
            frame = frame * size + along[axis]
        return frame

    def _read_plane(self, position: Position) -> NDArray:
        frame = self._frame(position)
        if frame >= self._file.attributes.sequenceCount:  # nd2 would give zeros
            raise damaged(self.path, f"the recording ends before frame {frame + 1}")
        sizes = [self._file.sizes.get(axis, 1) for axis in _FRAME_AXES]
        pixels = self._file.read_frame(frame).reshape(sizes)
        if self._file.is_rgb and not self._file.is_legacy:
            pixels = pixels[..., ::-1]  # stored as blue, green, red
        return np.concatenate(pixels, axis=2)
