"""Labels with their axes and spacing, as a TIFF or an OME-Zarr. They need not fit in memory."""

import itertools
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
import zarr
from numpy.typing import DTypeLike, NDArray

from kernelscope.core import progress
from kernelscope.core.native import spans
from kernelscope.core.notices import InputError
from kernelscope.data.axes import DEPTH, TIME, Spacing
from kernelscope.io.writing import replacing, scratch_beside
from kernelscope.measurement.units import MICROMETRE, spacing_in_micrometres

_TILE = 1024  # the side of a chunk; levels are added until one holds a plane
_MOST_IMAGEJ_PIXELS = 32_000_000  # in a plane; ImageJ's own format has neither tiles nor levels
_MOST_IMAGEJ_VALUES = 1_000_000_000  # so that the file stays below that format's 4 GB
_MOST_IMAGEJ_ID = 2**24  # it has no 32-bit integers, and floats are exact up to here
_ZARR_AXES = {TIME: "time", DEPTH: "space", "Y": "space", "X": "space"}


class _Scale(NamedTuple):
    axes: str  # "YX", after TIME, DEPTH or both, in that order
    spacing: Spacing | None
    time_step: float | None


class LabelWriter:
    """Takes blocks in any order. Where none is written, the labels are 0."""

    def __init__(self, array: Any, axes: str) -> None:
        self._array = array
        self._axes = axes
        self.highest = 0

    def write(self, labels: NDArray, time: int = 0, corner: tuple[int, ...] = (0, 0, 0)) -> None:
        """`labels` is a plane or a block, whose first voxel lies at `corner`: z, y and x."""
        block = labels.reshape(-1, *labels.shape[-2:])
        z, y, x = map(slice, corner, np.add(corner, block.shape).tolist())
        along = {TIME: time, DEPTH: z, "Y": y, "X": x}
        where = tuple(along[axis] for axis in self._axes)
        self._array[where] = block if DEPTH in self._axes else block[0]
        self.highest = max(self.highest, int(block.max()))


@contextmanager
def open_label_stack(
    path: Path,
    *,
    axes: str,
    shape: tuple[int, ...],
    dtype: DTypeLike = np.uint32,
    spacing: Spacing | None = None,
    time_step: float | None = None,
) -> Iterator[LabelWriter]:
    """The file appears once the block is left. A name that ends in .zarr gives an OME-Zarr."""
    scale = _Scale(axes, spacing_in_micrometres(spacing), time_step)
    is_zarr = path.suffix == ".zarr"
    path = Path(os.path.realpath(path))  # a link is written through, not replaced
    if is_zarr and path.exists() and not (path / ".zgroup").exists():
        text = f"{path} exists, and is not a Zarr store of ours to replace. Choose another name."
        raise InputError("unwritable", text)
    with scratch_beside(path) as scratch:
        # OME-Zarr 0.4, which both Fiji and napari read, lies in Zarr's second format.
        group = zarr.create_group(scratch / "new", zarr_format=2)
        full = _add_level(group, level=0, shape=shape, dtype=dtype)
        writer = LabelWriter(full, axes)
        yield writer
        if is_zarr:
            _write_absent_chunks(full, scratch / "new" / "0")
            group.attrs.update(_zarr_metadata(scale, len(_with_levels(group, full))))
            if path.exists():
                path.rename(scratch / "old")
            (scratch / "new").rename(path)
        elif _fits_imagej(shape, writer.highest):
            _write_imagej(path, full, scale, writer.highest)
        else:
            _write_ome_tiff(path, _with_levels(group, full), scale)


def write_label_stack(
    path: Path,
    labels: NDArray,
    *,
    axes: str,
    spacing: Spacing | None,
    time_step: float | None = None,
) -> None:
    highest = int(labels.max())
    if path.suffix != ".zarr" and _fits_imagej(labels.shape, highest):
        # In the image's own unit, which ImageJ takes whatever it is.
        _write_imagej(path, labels, _Scale(axes, spacing, time_step), highest)
        return
    with open_label_stack(
        path, axes=axes, shape=labels.shape, spacing=spacing, time_step=time_step
    ) as writer:
        for time, frame in enumerate(labels if TIME in axes else [labels]):
            writer.write(frame, time=time)


def _add_level(group: zarr.Group, level: int, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    *planes, height, width = map(int, shape)
    return group.create_array(
        str(level),
        shape=(*planes, height, width),
        dtype=np.dtype(dtype),
        chunks=(*(1 for _ in planes), min(height, _TILE), min(width, _TILE)),
        fill_value=0,
        chunk_key_encoding={"name": "v2", "separator": "/"},
        config={"write_empty_chunks": True},  # so that one that is absent has been lost
    )


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """Each plane's, in reading order."""
    *planes, height, width = shape
    for where in itertools.product(*map(range, planes), spans(height, _TILE), spans(width, _TILE)):
        progress.checkpoint()
        yield where


def _write_absent_chunks(array: Any, folder: Path) -> None:
    for *plane, rows, columns in _tiles(array.shape):
        key = (*plane, rows.start // _TILE, columns.start // _TILE)
        if not folder.joinpath(*map(str, key)).exists():
            array[(*plane, rows, columns)] = 0


def _with_levels(group: zarr.Group, full: Any) -> list[Any]:
    """Each level takes every other row and column of the last, since ids cannot be averaged."""
    levels = [full]
    while max(levels[-1].shape[-2:]) > _TILE:
        finer = levels[-1]
        *planes, height, width = finer.shape
        shape = (*planes, math.ceil(height / 2), math.ceil(width / 2))
        coarser = _add_level(group, level=len(levels), shape=shape, dtype=full.dtype)
        for *plane, rows, columns in _tiles(shape):
            doubled = [slice(2 * span.start, 2 * span.stop) for span in (rows, columns)]
            coarser[(*plane, rows, columns)] = finer[(*plane, *doubled)][::2, ::2]
        levels.append(coarser)
    return levels


def _zarr_metadata(scale: _Scale, levels: int) -> dict[str, Any]:
    steps = {TIME: scale.time_step}
    if scale.spacing:
        steps |= {DEPTH: scale.spacing.z, "Y": scale.spacing.y, "X": scale.spacing.x}
    axes = []
    for axis in scale.axes:
        axes.append({"name": axis.lower(), "type": _ZARR_AXES[axis]})
        if steps.get(axis):
            axes[-1]["unit"] = "second" if axis == TIME else "micrometer"
    datasets = []
    for level in range(levels):
        sizes = [
            (steps.get(axis) or 1.0) * (2**level if axis in "YX" else 1) for axis in scale.axes
        ]
        transform = {"type": "scale", "scale": sizes}
        datasets.append({"path": str(level), "coordinateTransformations": [transform]})
    return {
        "multiscales": [{"version": "0.4", "name": "objects", "axes": axes, "datasets": datasets}],
        "image-label": {"version": "0.4"},
    }


def _fits_imagej(shape: tuple[int, ...], highest: int) -> bool:
    return (
        math.prod(shape[-2:]) <= _MOST_IMAGEJ_PIXELS
        and math.prod(shape) <= _MOST_IMAGEJ_VALUES
        and highest <= _MOST_IMAGEJ_ID
    )


def _write_imagej(path: Path, labels: Any, scale: _Scale, highest: int) -> None:
    metadata: dict[str, Any] = {"axes": scale.axes}
    resolution = None
    if spacing := scale.spacing:
        resolution = (1 / spacing.x, 1 / spacing.y)
        metadata["unit"] = spacing.unit.replace("µ", "u").encode("ascii", "replace").decode()
        if spacing.z and DEPTH in scale.axes:
            metadata["spacing"] = spacing.z
    if scale.time_step and TIME in scale.axes:
        metadata["finterval"] = scale.time_step
    dtype = np.uint16 if highest < 2**16 else np.float32

    def planes() -> Iterator[NDArray]:
        for index in np.ndindex(labels.shape[:-2]):
            progress.checkpoint()
            yield np.asarray(labels[(*index, ...)], dtype)

    with replacing(path) as file:
        tifffile.imwrite(
            file,
            planes(),
            shape=labels.shape,
            dtype=dtype,
            imagej=True,
            compression="zlib",
            resolution=resolution,
            metadata=metadata,
        )


def _write_ome_tiff(path: Path, levels: list[Any], scale: _Scale) -> None:
    metadata: dict[str, Any] = {"axes": scale.axes}
    if spacing := scale.spacing:
        for axis, step in zip("ZYX", spacing[:3], strict=True):
            if step and axis in scale.axes:
                metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": MICROMETRE}
    if scale.time_step and TIME in scale.axes:
        metadata |= {"TimeIncrement": scale.time_step, "TimeIncrementUnit": "s"}
    of_full = {"metadata": metadata, "subifds": len(levels) - 1}
    of_reduced = {"metadata": None, "subfiletype": tifffile.FILETYPE.REDUCEDIMAGE}
    with replacing(path) as file, tifffile.TiffWriter(file, bigtiff=True, ome=True) as tiff:
        for level in levels:
            options: dict[str, Any] = of_full if level is levels[0] else of_reduced
            tiff.write(
                map(level.__getitem__, _tiles(level.shape)),
                shape=level.shape,
                dtype=level.dtype,
                tile=(_TILE, _TILE),
                photometric="minisblack",
                compression="zlib",
                compressionargs={"level": 1},
                maxworkers=1,  # with more, tifffile gathers hundreds of tiles first
                **options,
            )
