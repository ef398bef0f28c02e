"""OME-Zarr 0.4 and 0.5: images, plates and wells, and collections from bioformats2raw."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.storage import LocalStore

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import CHANNEL, DEPTH, TIME, UNNAMED, Layout, Position, Series
from kernelscope.data.objects import Area
from kernelscope.data.source import Decoded
from kernelscope.io.images.addresses import check_reference
from kernelscope.io.images.calibration import Calibration, Step
from kernelscope.io.images.dimensions import Dimensions, known_letters
from kernelscope.io.libraries import damaged, failures_explained

_AXES_BEFORE_0_4 = "tczyx"
_LETTER_OF_TYPE = {"time": TIME, "channel": CHANNEL}
_SHORT_UNITS = {"nanometer": "nm", "millimeter": "mm", "centimeter": "cm", "meter": "m"}
_RGB_COLOURS = ["FF0000", "00FF00", "0000FF"]
_MOST_BLOCK_BYTES = 1 << 27
_MOST_NAMED = 3  # absent chunks in one notice

Selection = tuple[int | slice, ...]


@dataclass(frozen=True)
class _Multiscale:
    levels: list[Any]  # arrays, the full size first
    dimensions: Dimensions
    series: Series


class ZarrReader:
    format = "OME-Zarr"

    def __init__(self, path: Path, axes: str | None) -> None:
        self.path = path
        self.notices: list[Notice] = []
        self._said = axes
        self._block: tuple[Any, NDArray] | None = None
        try:
            root = zarr.open(LocalStore(path, read_only=True), mode="r")
            self._images = list(self._images_in(root))
        except json.JSONDecodeError as error:
            raise damaged(path, f"its metadata is not valid JSON at line {error.lineno}") from error
        if not self._images:
            text = f"{path.name} is a Zarr store without OME images. Choose an image within it."
            raise InputError("not-an-image", text)
        self.layout = Layout(tuple(image.series for image in self._images))

    def read(self, page: int, area: Area | None, level: int) -> Decoded:
        number = self.layout.position(page).series
        image = self._images[number]
        array = image.levels[level]
        index = page - self.layout.page_at(Position(series=number))
        selection = list(image.dimensions.selection(index))
        if area is not None:
            for axis, span in zip("YX", area.window, strict=True):
                selection[image.dimensions.axes.index(axis)] = span
        with failures_explained(self.path):
            values = image.dimensions.channels_last(self._values(array, tuple(selection)))
        if values.dtype == np.bool_:
            values = values.astype(np.uint8) * 255
        return Decoded(values, notices=self._absent_chunks(array, tuple(selection)))

    def _images_in(self, node: Any) -> Iterator[_Multiscale]:
        if isinstance(node, zarr.Array):
            yield self._multiscale([node], _bare_axes(node), Calibration())
            return
        facts = node.attrs.get("ome") or dict(node.attrs)
        if facts.get("multiscales"):
            yield self._described(node, facts)
            return
        if "plate" in facts:
            names = [well["path"] for well in facts["plate"]["wells"]]
        elif "well" in facts:
            names = [field["path"] for field in facts["well"]["images"]]
        elif "bioformats2raw.layout" in facts:
            names = list(itertools.takewhile(node.__contains__, map(str, itertools.count())))
        else:
            names = facts.get("labels", [])
        for name in names:
            yield from self._images_in(self._member(node, name))

    def _member(self, group: Any, name: str) -> Any:
        check_reference(self.path.name, name)
        member = group.get(name)
        if member is None:
            part = f"{group.path}/{name}".lstrip("/")
            text = f"{self.path.name} lacks its part {part}. Copy the whole folder again."
            raise InputError("missing-chunk", text)
        return member

    def _described(self, group: Any, facts: dict[str, Any]) -> _Multiscale:
        multiscale = facts["multiscales"][0]
        datasets = multiscale["datasets"]
        levels = [self._member(group, dataset["path"]) for dataset in datasets]
        listed = multiscale.get("axes") or _AXES_BEFORE_0_4[-levels[0].ndim :]
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in listed]
        letters = known_letters(
            [_LETTER_OF_TYPE.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
        )
        scale = np.ones(len(axes))
        for owner in (datasets[0], multiscale):
            for transform in owner.get("coordinateTransformations", ()):
                if "path" in transform:
                    check_reference(self.path.name, transform["path"])
                scale *= np.array(transform.get("scale", 1), float)  # a null is not known
        units = [_SHORT_UNITS.get(unit := axis.get("unit") or "", unit) for axis in axes]
        steps = dict(zip(letters, map(Step, scale.tolist(), units), strict=True))
        channels = facts.get("omero", {}).get("channels", [])
        calibration = Calibration(
            names=[str(channel.get("label") or "") for channel in channels],
            x=steps.get("X"),
            y=steps.get("Y"),
            z=steps.get(DEPTH),
            time=steps.get(TIME),
            title=group.path,
        )
        return self._multiscale(levels, letters, calibration, is_colour=_is_rgb(channels))

    def _multiscale(
        self, levels: list[Any], letters: str, calibration: Calibration, *, is_colour: bool = False
    ) -> _Multiscale:
        full = levels[0]
        has_plane = len(letters) == full.ndim and letters.count("Y") == letters.count("X") == 1
        if not has_plane or full.dtype.kind not in "buif" or not full.size:
            raise InputError(
                "unsupported",
                f"{self.path.name} holds {full.dtype} values of shape {full.shape} with axes "
                f"{letters}, not an image of real numbers. Save it with the axes y and x.",
            )
        dimensions = Dimensions(letters, full.shape).renamed(self.path.name, self._said)
        sizes = [Dimensions(dimensions.axes, level.shape) for level in levels]
        # A level that is reduced in depth too has other pages.
        kept = [i for i, each in enumerate(sizes) if each.page_shape == dimensions.page_shape]
        channels = dimensions.size(CHANNEL)
        is_colour = is_colour and channels == len(_RGB_COLOURS) and full.dtype == np.uint8
        spacing = calibration.spacing
        if spacing and DEPTH not in dimensions.page_axes:
            spacing = spacing._replace(z=None)
        series = Series(
            height=dimensions.size("Y"),
            width=dimensions.size("X"),
            dtype="uint8" if full.dtype == np.bool_ else full.dtype.name,
            channel_names=calibration.channel_names(channels, is_colour=is_colour),
            is_colour=is_colour,
            page_axes=dimensions.page_axes,
            page_shape=dimensions.page_shape,
            spacing=spacing,
            time_step=calibration.time_step if TIME in dimensions.page_axes else None,
            reduced_shapes=tuple((sizes[i].size("Y"), sizes[i].size("X")) for i in kept[1:]),
            name=calibration.title,
        )
        return _Multiscale([levels[i] for i in kept], dimensions, series)

    def _values(self, array: Any, selection: Selection) -> NDArray:
        """A chunk that spans several pages is decoded once for them all, as they come in runs."""
        spans = [
            slice(part - part % chunk, part - part % chunk + chunk)
            if isinstance(part, int)
            else part
            for part, chunk in zip(selection, array.chunks, strict=True)
        ]
        lengths = [len(range(size)[span]) for size, span in zip(array.shape, spans, strict=True)]
        is_shared = any(
            isinstance(part, int) and length > 1
            for part, length in zip(selection, lengths, strict=True)
        )
        if not is_shared or math.prod(lengths) * array.dtype.itemsize > _MOST_BLOCK_BYTES:
            return self._decoded(array, selection)
        block = self._block
        if block is None or block[0] != (array.path, spans):
            block = self._block = (array.path, spans), self._decoded(array, tuple(spans))
        within = tuple(
            part % chunk if isinstance(part, int) else slice(None)
            for part, chunk in zip(selection, array.chunks, strict=True)
        )
        return block[1][within].copy()

    def _decoded(self, array: Any, selection: Selection) -> NDArray:
        try:
            return np.asarray(array[selection])
        except MemoryError:
            raise
        except Exception:  # codecs raise all sorts, and none names the chunk
            for key, region in _chunks(array, selection):
                try:
                    array[region]
                except Exception as error:
                    raise OSError(f"its chunk {key} cannot be decoded") from error
            raise

    def _absent_chunks(self, array: Any, selection: Selection) -> list[Notice]:
        """A lost chunk looks just like one that was left out for being empty."""
        absent = [key for key, _ in _chunks(array, selection) if not (self.path / key).is_file()]
        if not absent:
            return []
        named = ", ".join(absent[:_MOST_NAMED])
        if len(absent) > _MOST_NAMED:
            named += f" and {len(absent) - _MOST_NAMED:,} more"
        text = (
            f"{self.path.name} lacks the chunk{'s' * (len(absent) > 1)} {named}, read as "
            f"{array.fill_value or 0:g}. Some programs leave out empty chunks; if that part "
            "should not be empty, copy the whole folder again."
        )
        return [Notice("warning", "missing-chunk", text)]


def _bare_axes(array: Any) -> str:
    """Of an array without OME's metadata."""
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    letters = known_letters([str(name).upper() for name in names or ()])
    return letters if {"Y", "X"} <= set(letters) else UNNAMED * (array.ndim - 2) + "YX"


def _is_rgb(channels: list[dict[str, Any]]) -> bool:
    """Fluorescence is often shown in those colours too, but under the names of its dyes."""
    colours = [str(channel.get("color", "")).upper() for channel in channels]
    labels = [str(channel.get("label", "")).lower() for channel in channels]
    return colours == _RGB_COLOURS and labels in (["red", "green", "blue"], ["r", "g", "b"])


def _chunks(array: Any, selection: Selection) -> Iterator[tuple[str, Selection]]:
    """The file of each chunk or shard that the selection touches, and the part that it holds."""
    sides = array.shards or array.chunks
    touched = []
    for part, side, size in zip(selection, sides, array.shape, strict=True):
        start, stop = (part, part + 1) if isinstance(part, int) else part.indices(size)[:2]
        touched.append(range(start // side, math.ceil(stop / side)))
    for place in itertools.product(*touched):
        key = f"{array.path}/{array.metadata.encode_chunk_key(place)}".lstrip("/")
        yield (
            key,
            tuple(slice(i * side, (i + 1) * side) for i, side in zip(place, sides, strict=True)),
        )
