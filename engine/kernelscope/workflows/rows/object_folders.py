"""What `objects` wrote, as a table whose rows know their outlines and their look."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.image import Image
from kernelscope.data.tables import pictures
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.origins import Masks, Origins, Plane
from kernelscope.data.tables.pictures import BOX, IMAGE, OBJECT, PAGE, PlaneRows
from kernelscope.data.tables.roles import named_label
from kernelscope.data.tables.table import Table
from kernelscope.io.images.reading import read_image, read_labels
from kernelscope.io.paths import COUNT_TABLE, OBJECT_TABLE, find_again
from kernelscope.io.tables.described import unescaped
from kernelscope.io.tables.reading import read_table
from kernelscope.workflows.rows.parts import described

_CHECKED_OBJECTS = 20  # of each image, whose brightness tells whether the image has changed
_RUN_AGAIN = "Run objects again."


class _Counted(NamedTuple):
    """A row of counts.csv."""

    image: str  # as it was typed, and as all-objects.csv has it
    name: str
    path: Path
    page: int
    pages: int
    labels: str
    error: str

    @property
    def plane(self) -> Plane:
        return Plane(self.path, self.page, self.name)


def are_objects(cells: Table) -> bool:
    return cells.roles.keys() >= {OBJECT, "area_px", *BOX}


def table_of_folder(folder: Path, describe: str | None) -> Table:
    counts = _read_counts(folder)
    try:
        cells = read_table(folder / OBJECT_TABLE)
    except InputError as error:
        if error.notice.code != "empty":
            raise
        text = f"{folder} holds no objects: none were found. {COUNT_TABLE} tells of each image."
        raise InputError("no-objects", text) from error
    return _table(folder, cells, counts, describe, with_looks=True)


def table_of_file(cells: Table, describe: str | None) -> Table:
    """The file alone is a table of measurements. Its images are only read to `describe` them."""
    folder = cells.path.parent
    if IMAGE in cells.roles and (folder / COUNT_TABLE).is_file():
        counts = _read_counts(folder)
        if {each.image for each in counts} >= set(_images(cells)):
            return _table(cells.path, cells, counts, describe, with_looks=describe is not None)
    if describe:
        text = (
            f"{cells.path.name} cannot be described without the {COUNT_TABLE} that was written "
            "with it. Give the folder that objects wrote."
        )
        raise InputError("no-counts", text)
    return _without_origins(cells)


def _images(cells: Table) -> list[str]:
    return unescaped(cells.columns[cells.find([IMAGE])[0]]).texts()


def _read_counts(folder: Path) -> list[_Counted]:
    table = read_table(folder / COUNT_TABLE, header="yes")
    texts = [unescaped(table.columns[i]).texts() for i in table.find(_Counted._fields)]
    try:
        counts = [
            _Counted(image, name, Path(path), int(page or 1), int(pages or 1), labels, error)
            for image, name, path, page, pages, labels, error in zip(*texts, strict=True)
        ]
    except ValueError as error:
        text = f"{folder / COUNT_TABLE} has a page that is no number. {_RUN_AGAIN}"
        raise InputError("damaged", text) from error
    names = pictures.distinct_names([c.name for c in counts], [c.path for c in counts])
    return [each._replace(name=name) for each, name in zip(counts, names, strict=True)]


def _sorted_columns(cells: Table) -> tuple[pd.DataFrame, Column | None, list[Column]]:
    """The measurements; and of the columns added by hand, the label and the others."""
    own = [column for column in cells.columns if column.name not in (IMAGE, "touches_border")]
    label = named_label(own)
    own = [column for column in own if column is not label]
    is_measured = {c.name: c.is_numeric and pictures.is_measurement(c.name) for c in own}
    measured = {column.name: column.numbers for column in own if is_measured[column.name]}
    if "touches_border" in cells.roles:
        flags = cells.columns[cells.find(["touches_border"])[0]].texts()
        measured["touches_border"] = np.array([flag.lower() in ("true", "1") for flag in flags])
    return pd.DataFrame(measured), label, [each for each in own if not is_measured[each.name]]


def _without_origins(cells: Table) -> Table:
    frame, label, _ = _sorted_columns(cells)
    has_images = IMAGE in cells.roles
    image_of_row = pd.factorize(np.array(_images(cells)))[0] if has_images else np.zeros(len(cells))
    features, _, notices = pictures.sort_measurements(frame, image_of_row)
    table = replace(
        cells,
        column_roles=("ignored",) * len(cells.columns),
        reading_notices=(*cells.reading_notices, *notices),
    )
    for column in features:
        table = table.with_column(column, "feature")
    roles = {IMAGE: "group"} if has_images else {OBJECT: "id"}
    return table.with_roles(roles | ({label.name: "label"} if label else {}))


def _table(
    path: Path, cells: Table, counts: Sequence[_Counted], describe: str | None, *, with_looks: bool
) -> Table:
    cells.find([IMAGE, PAGE, OBJECT, "area_px", *BOX])
    folder = cells.path.parent
    frame, label, added = _sorted_columns(cells)
    places = frame.reindex(columns=[PAGE, OBJECT, *BOX]).to_numpy()
    is_placed = (places >= 0).all(axis=1) & (places[:, 4:] > places[:, 2:4]).all(axis=1)
    if not is_placed.all():
        text = f"{cells.path} has no object in data row {is_placed.argmin() + 1:,}. {_RUN_AGAIN}"
        raise InputError("damaged", text)
    rows_by_plane = frame.groupby([np.array(_images(cells), object), frame[PAGE]]).indices

    planes = []
    failures = []
    with progress.stage("Describe", "objects"):
        for done, each in enumerate(counts):
            progress.advance(done / len(counts), f"{done:,} of {counted(len(counts), 'image')}")
            if each.error:
                failures.append((each.plane, Notice("error", "failed", each.error)))
                continue
            rows = rows_by_plane.pop((each.image, each.page), np.empty(0, np.intp))
            plane = _boxed(each, frame.iloc[rows])
            try:
                if with_looks and len(rows):
                    with progress.unlisted():
                        plane = _with_looks(plane, folder, each, describe)
            except InputError as error:
                failures.append((each.plane, error.notice))
                continue
            notes = {pictures.free_name(column.name): column.cells[rows] for column in added}
            planes.append(replace(plane, labels=label.texts(rows) if label else None, notes=notes))
    if rows_by_plane:
        names = listed([str(image) for image, _ in rows_by_plane])
        text = f"{cells.path} has images that {COUNT_TABLE} lacks: {names}. {_RUN_AGAIN}"
        raise InputError("damaged", text)
    return pictures.table_of_planes(
        path, planes, failures=failures, notices=cells.reading_notices, format="measured objects"
    )


def _boxed(each: _Counted, measured: pd.DataFrame) -> PlaneRows:
    origins = Origins(
        planes=(each.plane,),
        plane_of_row=np.zeros(len(measured), np.intp),
        boxes=measured[list(BOX)].to_numpy(np.int32),
        masks=None if len(measured) else Masks.of([]),
        numbers=measured[OBJECT].to_numpy(np.int64),
    )
    return PlaneRows(origins, each.pages, measured, look=None, looks=None)


def _with_looks(rows: PlaneRows, folder: Path, each: _Counted, describe: str | None) -> PlaneRows:
    measured = rows.measured
    path = find_again(each.path, near=folder)
    image = _as_measured(path, each.page, measured)
    plane = Plane(path, each.page, each.name)
    changed = InputError(
        "image-changed", f"{path} has changed since its objects were measured. {_RUN_AGAIN}"
    )
    if not each.labels:
        if measured["x1"].max() > image.width or measured["y1"].max() > image.height:
            raise changed
        text = (
            "Objects without a label image are described by their boxes. "
            "For their outlines, run objects with the export 'labels'."
        )
        boxes = described(image, replace(rows.origins, planes=(plane,)), measured, describe)
        return replace(boxes, notices=(*boxes.notices, Notice("warning", "no-outlines", text)))
    labels = read_labels(folder / each.labels)
    origins = _outlines(plane, labels, rows.origins)
    if origins is None:
        text = f"{each.labels} no longer holds the objects of {OBJECT_TABLE}. {_RUN_AGAIN}"
        raise InputError("labels-changed", text)
    if labels.shape != (image.height, image.width) or not _is_as_bright(image, origins, measured):
        raise changed
    return described(image, origins, measured, describe)


def _as_measured(path: Path, page: int, measured: pd.DataFrame) -> Image:
    """With those of its channels that `objects` was given."""
    image = read_image(path, page)
    known = measured.dropna(axis=1, how="all").columns
    channels = [name for name in image.channel_names if f"mean_{name}" in known]
    if 0 < len(channels) < len(image.channel_names):
        return read_image(path, page, channels)
    return image


def _outlines(plane: Plane, labels: NDArray, listed_as: Origins) -> Origins | None:
    """None unless the labels hold each object where the table has it."""
    assert listed_as.numbers is not None and listed_as.boxes is not None
    if not np.isin(listed_as.numbers, labels[labels > 0]).all():
        return None
    origins = Origins.of_labels(plane, labels, listed_as.numbers)
    return origins if np.array_equal(origins.boxes, listed_as.boxes) else None  # type: ignore[arg-type]


def _is_as_bright(image: Image, origins: Origins, measured: pd.DataFrame) -> bool:
    means = measured.reindex(columns=[f"mean_{name}" for name in image.channel_names]).to_numpy()
    for row in range(0, len(measured), 1 + len(measured) // _CHECKED_OBJECTS):
        area = origins.area(row)
        assert area
        mask = origins.mask(row)
        if image.valid is not None:
            mask = mask & image.valid[area.window]
        is_known = ~np.isnan(means[row])
        if mask.any():
            found = image.pixels[area.window][mask].mean(axis=0, dtype=np.float64)
            # Loose enough for a table that a spreadsheet has saved again.
            is_alike = np.allclose(found[is_known], means[row, is_known], rtol=1e-3)
            if not (is_alike and is_known.any()):
                return False
    return True
