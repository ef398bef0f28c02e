"""Zeiss's CZI, through czifile. Each scene is a series, with its tiles put together."""

import math
import weakref
from collections import defaultdict
from pathlib import Path
from typing import Any

import czifile
import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.axes import CHANNEL, DEPTH, TIME, UNNAMED, Layout, Position, Spacing
from kernelscope.data.image import RGB
from kernelscope.data.objects import Area
from kernelscope.io.images.instruments.adapter import (
    MICROMETRES_PER_METRE,
    Adapter,
    no_image,
    series_of,
    spacing_of,
)
from kernelscope.io.images.instruments.czi_blocks import SCENE, Block, blocks_of
from kernelscope.io.libraries import damaged

_DIMENSIONS = "Metadata/Information/Image/Dimensions"
_NAMED_AXES = (SCENE, TIME, DEPTH, CHANNEL, "Y", "X")


class _Scene:
    def __init__(self, blocks: list[Block]) -> None:
        self._at_plane: dict[tuple[int, int], list[Block]] = defaultdict(list)
        for block in sorted(blocks, key=lambda block: block.tile):
            for time in block.span(TIME):
                for depth in block.span(DEPTH):
                    self._at_plane[time, depth].append(block)
        x0, y0, x1, y1 = zip(*(block.box for block in blocks), strict=True)
        self.box = Area(min(x0), min(y0), max(x1), max(y1))
        # Such as the phases and views of a light-sheet microscope.
        self._others = [axis for axis in blocks[0].axes if axis not in _NAMED_AXES]
        self.indices = {
            axis: sorted({index for block in blocks for index in block.span(axis)})
            for axis in (*self._others, TIME, DEPTH, CHANNEL)
        }
        self._other_sizes = [len(self.indices[axis]) for axis in self._others]
        self.page_sizes = {
            UNNAMED: math.prod(self._other_sizes),
            TIME: len(self.indices[TIME]),
            DEPTH: len(self.indices[DEPTH]),
        }
        self.dtype = np.result_type(*{block.dtype for block in blocks})
        self.samples = min(max(block.samples for block in blocks), len(RGB))

    def read(self, position: Position, area: Area) -> NDArray | None:
        """0 where no tile lies. None if the plane was never recorded."""
        others = np.unravel_index(position.unnamed, self._other_sizes)
        along = dict(zip(self._others, map(int, others), strict=True))
        along |= {TIME: position.time, DEPTH: position.depth}
        plane = {axis: self.indices[axis][index] for axis, index in along.items()}
        blocks = [
            block
            for block in self._at_plane.get((plane[TIME], plane[DEPTH]), ())
            if all(plane[axis] in block.span(axis) for axis in self._others)
        ]
        if not blocks:
            return None
        channels = self.indices[CHANNEL]
        height, width = area.y1 - area.y0, area.x1 - area.x0
        pixels = np.zeros((len(channels), height, width, self.samples), self.dtype)
        for block in blocks:
            progress.checkpoint()
            for channel in block.span(CHANNEL):
                _paste(
                    block,
                    plane=plane | {CHANNEL: channel},
                    into=pixels[channels.index(channel)],
                    left=self.box.x0 + area.x0,
                    top=self.box.y0 + area.y0,
                )
        return np.concatenate(pixels, axis=2)


def _paste(block: Block, *, plane: dict[str, int], into: NDArray, left: int, top: int) -> None:
    """Copy the part of a block that lies within `into`, whose corner is at `left` and `top`."""
    height, width, samples = into.shape
    box = block.box
    x0, x1 = max(box.x0, left), min(box.x1, left + width)
    y0, y1 = max(box.y0, top), min(box.y1, top + height)
    if x0 >= x1 or y0 >= y1:
        return
    index: dict[str, int | slice] = {
        axis: at - block.span(axis).start for axis, at in plane.items()
    }
    index |= {"Y": slice(y0 - box.y0, y1 - box.y0), "X": slice(x0 - box.x0, x1 - box.x0)}
    part = block.read()[tuple(index.get(axis, 0) for axis in block.axes)]
    if block.axes.index("X") < block.axes.index("Y"):
        part = part.swapaxes(0, 1)
    into[y0 - top : y1 - top, x0 - left : x1 - left] = part[..., :samples]


class CziReader(Adapter):
    format = "CZI"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        file: Any = czifile.CziFile(str(path))
        weakref.finalize(self, file.close)
        if (
            max(file.header.directory_position, file.header.metadata_position)
            >= path.stat().st_size
        ):
            raise damaged(path, "it ends before its directory or its metadata")
        by_scene = defaultdict(list)
        for block in blocks_of(file):
            if not block.is_reduced:
                by_scene[block.span(SCENE).start].append(block)
        if not by_scene:
            raise no_image(path)
        numbers = sorted(by_scene)
        self._scenes = [_Scene(by_scene[number]) for number in numbers]
        metadata = ElementTree.fromstring(file.metadata() or "<ImageDocument/>")
        channels = metadata.iterfind(f"{_DIMENSIONS}/Channels/Channel")
        channel_names = {index: channel.get("Name") for index, channel in enumerate(channels)}
        scenes = metadata.iterfind(f"{_DIMENSIONS}/S/Scenes/Scene")
        scene_names = {scene.get("Index"): scene.get("Name", "") for scene in scenes}
        series = (
            series_of(
                height=scene.box.y1 - scene.box.y0,
                width=scene.box.x1 - scene.box.x0,
                dtype=scene.dtype,
                page_sizes=scene.page_sizes,
                channels=[channel_names.get(index) for index in scene.indices[CHANNEL]],
                samples=scene.samples,
                spacing=_spacing(metadata),
                time_step=_time_step(file, metadata) if scene.page_sizes[TIME] > 1 else None,
                name=scene_names.get(str(number), ""),
            )
            for number, scene in zip(numbers, self._scenes, strict=True)
        )
        self.layout = Layout(tuple(series))

    def _read(self, position: Position, area: Area) -> NDArray:
        pixels = self._scenes[position.series].read(position, area)
        if pixels is None:
            raise damaged(self.path, f"page {self.layout.page_at(position)} was never recorded")
        return pixels


def _spacing(metadata: Any) -> Spacing | None:
    metres = (
        metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "ZYX"
    )
    z, y, x = (round(float(each or 0) * MICROMETRES_PER_METRE, 12) for each in metres)
    return spacing_of(z, y, x, "µm")


def _time_step(file: Any, metadata: Any) -> float | None:
    """The period that was set, or else the mean between the frames' time stamps."""
    if period := float(metadata.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment") or 0):
        return period
    for attachment in file.attachments():
        if attachment.attachment_entry.name == "TimeStamps":
            steps = np.diff(attachment.data())
            return float(steps.mean()) if len(steps) else None
    return None
