"""Reading a part of one stored plane, from only the tiles or strips that it touches."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.image import check_size
from kernelscope.data.objects import Area

_CUT_SHORT = "the file ends before its pixels do"


@contextmanager
def reopened(tiff: Any) -> Iterator[Any]:
    """Files are closed between reads, so that they can be moved or replaced."""
    handle = tiff.filehandle
    was_closed = handle.closed
    handle.open()
    try:
        yield handle
    finally:
        if was_closed:
            handle.close()


def read_plane(name: str, stack: Any, index: int, area: Area) -> NDArray:
    """With tifffile's five axes: separate samples, depth, rows, columns and adjacent samples."""
    if stack.is_truncated:  # ImageJ describes only the first plane of a large stack
        start = stack.dataoffset + index * stack.keyframe.nbytes
        return _read_rows(stack.keyframe, start, area)
    plane = stack[index]
    keyframe = plane.keyframe
    size = plane.parent.filehandle.size
    if keyframe.is_final:
        return _read_rows(keyframe, plane.dataoffsets[0], area)
    is_whole = (area.y1 - area.y0, area.x1 - area.x0) == keyframe.shaped[2:4]
    if not is_whole and keyframe.imagedepth == 1:
        return _read_segments(name, plane, area)
    height, width = keyframe.shaped[2:4]
    check_size(name, height, width, keyframe.samplesperpixel * keyframe.imagedepth)
    if max(map(sum, zip(plane.dataoffsets, plane.databytecounts, strict=True))) > size:
        raise OSError(_CUT_SHORT)
    with reopened(plane.parent):
        return np.asarray(plane.asarray()).reshape(keyframe.shaped)[:, :, *area.window]


def _read_rows(keyframe: Any, start: int, area: Area) -> NDArray:
    """Of a plane that is stored as it lies in memory."""
    handle = keyframe.parent.filehandle
    if start + keyframe.nbytes > handle.size:
        raise OSError(_CUT_SHORT)
    dtype = keyframe.dtype.newbyteorder(keyframe.parent.byteorder)
    stored = np.memmap(handle.path, dtype, mode="r", offset=start, shape=keyframe.shaped)
    return np.array(stored[:, :, *area.window], keyframe.dtype)


def _read_segments(name: str, plane: Any, area: Area) -> NDArray:
    keyframe = plane.keyframe
    separate, _, height, width, adjacent = keyframe.shaped
    if keyframe.is_tiled:
        rows, columns = keyframe.tilelength, keyframe.tilewidth
    else:
        rows, columns = min(keyframe.rowsperstrip, height), width
    check_size(name, rows, columns, adjacent)
    grid = (separate, math.ceil(height / rows), math.ceil(width / columns))
    shape = (separate, 1, area.y1 - area.y0, area.x1 - area.x0, adjacent)
    values = np.full(shape, keyframe.nodata, keyframe.dtype)
    touched = itertools.product(
        range(separate),
        range(area.y0 // rows, math.ceil(area.y1 / rows)),
        range(area.x0 // columns, math.ceil(area.x1 / columns)),
    )
    with reopened(plane.parent) as handle:
        for sample, row, column in touched:
            index = int(np.ravel_multi_index((sample, row, column), grid))
            segment = _decode_segment(handle, plane, index)
            if segment is None:
                continue
            top, left = row * rows, column * columns
            y0, y1 = max(area.y0, top), min(area.y1, top + rows)
            x0, x1 = max(area.x0, left), min(area.x1, left + columns)
            part = segment[0, y0 - top : y1 - top, x0 - left : x1 - left]
            values[sample, 0, y0 - area.y0 : y1 - area.y0, x0 - area.x0 : x1 - area.x0] = part
    return values


def _decode_segment(handle: Any, plane: Any, index: int) -> NDArray | None:
    """None for one that a sparse file leaves out."""
    offset, length = plane.dataoffsets[index], plane.databytecounts[index]
    if not offset or not length:
        return None
    if offset + length > handle.size:
        raise OSError(_CUT_SHORT)
    handle.seek(offset)
    keyframe = plane.keyframe
    segment, _, _ = keyframe.decode(
        handle.read(length), index, jpegtables=plane.jpegtables, jpegheader=keyframe.jpegheader
    )
    return np.asarray(segment)
