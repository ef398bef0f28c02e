"""One stack of labels from frames or planes that were done apart.

Until all are done, each one's labels wait in a hidden folder beside the stack. A rerun after a
stop finds them there.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.axes import DEPTH, TIME, UNNAMED, Layout, Series
from kernelscope.io.writing import replacing
from kernelscope.measurement import units
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.workflows.segment_exports import page_stem


class Stack(NamedTuple):
    """The pages whose labels go into one file: every frame and depth, but of one series."""

    stem: str
    series: Series
    is_joined: bool  # from several parts; if not, one plane or volume is all of it


def stack_of(stem: str, layout: Layout, page: int, flat: bool) -> Stack:
    position = layout.position(page)
    series = layout.series[position.series]
    if series.size(UNNAMED) > 1 or (series.pages == 1 and layout.pages > 1):
        stem = page_stem(stem, layout.page_at(position._replace(time=0, depth=0)))
    elif len(layout.series) > 1:
        stem = f"{stem}.series-{position.series + 1}"
    is_joined = series.size(TIME) > 1 or (flat and series.size(DEPTH) > 1)
    return Stack(stem, series, is_joined)


def _waiting_room(folder: Path, stack: Stack) -> Path:
    place = folder / stack.stem
    return place.with_name(f".{place.name}.objects.parts")


def _file_of(folder: Path, stack: Stack, page: int) -> Path:
    return _waiting_room(folder, stack) / f"page-{page}.npz"


def keep(folder: Path, stack: Stack, page: int, labels: Mapping[str, NDArray]) -> Path:
    """`labels` are by the field of the analysis that holds them."""
    path = _file_of(folder, stack, page)
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, **labels)
    return path


def kept_labels(folder: Path, stack: Stack, field: str, page: int) -> NDArray:
    with np.load(_file_of(folder, stack, page)) as kept:
        return kept[field]


def write_joined(
    path: Path,
    labels_of: Callable[[int], NDArray],
    *,
    stack: Stack,
    layout: Layout,
    pages: Sequence[int],
    measuring: MeasureSettings,
) -> None:
    """From the labels of those pages. The stack's other planes are left empty."""
    from kernelscope.io.exports.label_stacks import open_label_stack

    series = stack.series
    axes = "".join(axis for axis in (TIME, DEPTH) if series.size(axis) > 1)
    spacing, _ = units.spacing_of(series.spacing, measuring)
    with open_label_stack(
        path,
        axes=f"{axes}YX",
        shape=(*map(series.size, axes), series.height, series.width),
        spacing=spacing,
        time_step=units.time_step_of(series.time_step, measuring.time_step),
    ) as writer:
        for done, page in enumerate(pages):
            progress.advance(done / len(pages), "Planes")
            position = layout.position(page)
            writer.write(labels_of(page), time=position.time, corner=(position.depth, 0, 0))


def discard_kept(folder: Path, stack: Stack) -> None:
    shutil.rmtree(_waiting_room(folder, stack), ignore_errors=True)
