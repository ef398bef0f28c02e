"""A row of counts.csv, and the objects that it stands for, found again in their image."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image
from kernelscope.data.source import ImageSource, check_page
from kernelscope.data.tables import pictures
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.tables.pictures import BOX, OBJECT, PlaneRows
from kernelscope.data.volume import Volume
from kernelscope.io.images.opening import open_image
from kernelscope.io.images.reading import read_labels
from kernelscope.io.paths import COUNT_TABLE, OBJECT_TABLE, find_again
from kernelscope.io.tables.reading import read_table
from kernelscope.workflows.rows import volumes
from kernelscope.workflows.rows.parts import described

RUN_AGAIN = "Run objects again."
_CHECKED_OBJECTS = 20  # of each image, whose brightness tells whether the image has changed
_COLUMNS = ("image", "name", "path", "page", "pages", "labels", "error")
_NO_OUTLINES = Notice(
    "warning",
    "no-outlines",
    "Objects without a label image are described by their boxes. "
    "For their outlines, run objects with the export 'labels'.",
)


class Counted(NamedTuple):
    image: str  # as it was typed, and as all-objects.csv has it
    name: str
    path: Path
    page: int
    pages: int
    labels: str
    error: str
    planes: int  # above 1 for a volume
    frame: int
    frames: int
    axes: str | None

    @property
    def plane(self) -> Plane:
        return Plane(self.path, self.page, self.name, self.axes)

    @property
    def mark(self) -> int | None:
        if self.pages == self.planes:
            return None
        return self.frame if self.pages == self.planes * self.frames else self.page


def read_counts(folder: Path) -> list[Counted]:
    table = read_table(folder / COUNT_TABLE, header="yes")
    table.find(_COLUMNS)
    texts = {column.name: column.texts() for column in table.columns}
    rows = [dict(zip(texts, cells, strict=True)) for cells in zip(*texts.values(), strict=True)]
    try:
        counts = list(map(_counted, rows))
    except ValueError as error:
        text = f"{folder / COUNT_TABLE} has a page that is no number. {RUN_AGAIN}"
        raise InputError("damaged", text) from error
    names = pictures.distinct_names([c.name for c in counts], [c.path for c in counts])
    return [each._replace(name=name) for each, name in zip(counts, names, strict=True)]


def _counted(row: dict[str, str]) -> Counted:
    def number(name: str) -> int:
        return int(row.get(name) or 1)

    return Counted(
        image=row["image"],
        name=row["name"],
        path=Path(row["path"]),
        page=number("page"),
        pages=number("pages"),
        labels=row["labels"],
        error=row["error"],
        planes=number("planes"),
        frame=number("frame"),
        frames=number("frames"),
        axes=row.get("axes") or None,
    )


def boxed(each: Counted, measured: pd.DataFrame) -> PlaneRows:
    """From the table alone. Of a volume's file, only the order of its pages is read."""
    if measured.empty:
        return PlaneRows(Origins.empty(each.plane), each.mark, measured, look=None, looks=None)
    if each.planes == 1:
        origins = _boxes(each.plane, measured)
        return PlaneRows(origins, each.mark, measured, look=None, looks=None)
    try:
        pages = _opened(each.path, each).layout.volume_pages(each.page)
    except InputError:  # the measurements are of use without the image
        pages = (each.page,)
    found = volumes.sections(each.plane, pages, measured, labels=None)
    return volumes.rows_of_sections(each.plane, found, each.mark)


def with_looks(
    each: Counted, measured: pd.DataFrame, folder: Path, describe: str | None
) -> PlaneRows:
    path = find_again(each.path, near=folder)
    source = _opened(path, each)
    channels = _measured_channels(source, each.page, measured)
    read = source.read_volume if each.planes > 1 else source.read
    held = read(each.page, channels=channels)
    labels = _labels(folder / each.labels, source, each) if each.labels else None
    if labels is not None and not _holds(labels, measured):
        text = f"{each.labels} no longer holds the objects of {OBJECT_TABLE}. {RUN_AGAIN}"
        raise InputError("labels-changed", text)
    if not _is_as_measured(held, labels, measured):
        text = f"{path} has changed since its objects were measured. {RUN_AGAIN}"
        raise InputError("image-changed", text)

    plane = each.plane._replace(source=path)
    if isinstance(held, Volume):
        rows = volumes.described_sections(
            held, plane, measured, labels, mark=each.mark, describe=describe
        )
    elif labels is None:
        rows = described(held, _boxes(plane, measured), measured, describe)
    else:
        origins = Origins.of_labels(plane, labels, measured[OBJECT].to_numpy(np.int64))
        rows = described(held, origins, measured, describe)
    return replace(rows, notices=(*rows.notices, _NO_OUTLINES)) if labels is None else rows


def _boxes(plane: Plane, measured: pd.DataFrame) -> Origins:
    numbers = measured[OBJECT].to_numpy(np.int64)
    return Origins.of_boxes(plane, measured[list(BOX)].to_numpy(), numbers)


def _opened(path: Path, each: Counted) -> ImageSource:
    source = open_image(path, each.axes)
    check_page(path.name, each.page, source.pages)
    return source


def _measured_channels(source: ImageSource, page: int, measured: pd.DataFrame) -> list[str] | None:
    """Those that `objects` was given, unless that was all."""
    names = source.layout.series_of(page).channel_names
    known = measured.dropna(axis=1, how="all").columns
    channels = [name for name in names if f"mean_{name}" in known]
    return channels if 0 < len(channels) < len(names) else None


def _labels(path: Path, image: ImageSource, each: Counted) -> NDArray[np.int32]:
    """The file holds this plane or volume alone, or every frame and depth of its series."""
    stack = open_image(path)
    if stack.pages == 1:
        return read_labels(path)
    position = image.layout.position(each.page)._replace(series=0, unnamed=0)
    try:
        page = stack.layout.page_at(position)
    except ValueError as error:
        text = f"{each.labels} no longer holds page {each.page}. {RUN_AGAIN}"
        raise InputError("labels-changed", text) from error
    values = stack.read_volume(page).voxels if each.planes > 1 else stack.read(page).pixels
    return values[..., 0].astype(np.int32)


def _windows(measured: pd.DataFrame, dimensions: int) -> list[tuple[slice, ...]]:
    """Each object's box, as slices."""
    axes = "zyx"[-dimensions:]
    starts = measured[[f"{axis}0" for axis in axes]].to_numpy(np.int64).tolist()
    stops = measured[[f"{axis}1" for axis in axes]].to_numpy(np.int64).tolist()
    return [tuple(map(slice, start, stop)) for start, stop in zip(starts, stops, strict=True)]


def _holds(labels: NDArray, measured: pd.DataFrame) -> bool:
    """Whether each object lies where the table has it."""
    found = dict(enumerate(ndimage.find_objects(labels), start=1))
    numbers = measured[OBJECT].to_numpy(np.int64).tolist()
    return list(map(found.get, numbers)) == _windows(measured, labels.ndim)


def _is_as_measured(held: Image | Volume, labels: NDArray | None, measured: pd.DataFrame) -> bool:
    values = held.voxels if isinstance(held, Volume) else held.pixels
    if labels is None:
        height, width = values.shape[-3:-1]
        return measured["x1"].max() <= width and measured["y1"].max() <= height
    if labels.shape != values.shape[:-1]:
        return False
    checked = measured[:: 1 + len(measured) // _CHECKED_OBJECTS]
    means = checked.reindex(columns=[f"mean_{name}" for name in held.channel_names]).to_numpy()
    windows = _windows(checked, labels.ndim)
    for number, window, expected in zip(checked[OBJECT], windows, means, strict=True):
        mask = labels[window] == number
        if held.valid is not None:
            mask &= held.valid[window]
        is_known = ~np.isnan(expected)
        if mask.any():
            found = values[window][mask].mean(axis=0, dtype=np.float64)
            # Loose enough for a table that a spreadsheet has saved again.
            is_alike = np.allclose(found[is_known], expected[is_known], rtol=1e-3)
            if not (is_alike and is_known.any()):
                return False
    return True
