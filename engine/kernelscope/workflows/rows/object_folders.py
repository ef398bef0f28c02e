"""What `objects` wrote, as a table whose rows know their outlines and their look."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.tables import pictures
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.pictures import BOX, IMAGE, OBJECT, PAGE
from kernelscope.data.tables.roles import named_label
from kernelscope.data.tables.table import Table
from kernelscope.io.paths import COUNT_TABLE, OBJECT_TABLE
from kernelscope.io.tables.reading import read_table
from kernelscope.workflows.rows import counted_images
from kernelscope.workflows.rows.counted_images import RUN_AGAIN, Counted, read_counts


def are_objects(cells: Table) -> bool:
    names = cells.roles.keys()
    return names >= {OBJECT, *BOX} and not names.isdisjoint(["area_px", "volume_px"])


def table_of_folder(folder: Path, describe: str | None) -> Table:
    counts = read_counts(folder)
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
        counts = read_counts(folder)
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
    return cells.columns[cells.find([IMAGE])[0]].texts()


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
        column_roles=tuple("id" if role == "id" else "ignored" for role in cells.column_roles),
        reading_notices=(*cells.reading_notices, *notices),
    )
    for column in features:
        table = table.with_column(column, "feature")
    roles = {IMAGE: "group"} if has_images else {}
    return table.with_roles(roles | ({label.name: "label"} if label else {}))


def _table(
    path: Path, cells: Table, counts: Sequence[Counted], describe: str | None, *, with_looks: bool
) -> Table:
    cells.find([IMAGE, PAGE, OBJECT, *BOX])
    folder = cells.path.parent
    if any(each.planes > 1 for each in counts) and "volume_px" in cells.roles:
        cells.find(["z", "z0", "z1"])
    frame, label, added = _sorted_columns(cells)
    places = frame.reindex(columns=[PAGE, OBJECT, *BOX]).to_numpy()
    is_placed = (places >= 0).all(axis=1) & (places[:, 4:] > places[:, 2:4]).all(axis=1)
    if not is_placed.all():
        text = f"{cells.path} has no object in data row {is_placed.argmin() + 1:,}. {RUN_AGAIN}"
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
            try:
                with progress.unlisted():
                    if with_looks and len(rows):
                        plane = counted_images.with_looks(each, frame.iloc[rows], folder, describe)
                    else:
                        plane = counted_images.boxed(each, frame.iloc[rows])
            except InputError as error:
                failures.append((each.plane, error.notice))
                continue
            rows = plane.measured.index.to_numpy(np.intp)  # a volume's are ordered by depth
            notes = {pictures.free_name(column.name): column.cells[rows] for column in added}
            labels = label.texts(rows) if label else None
            planes.append(replace(plane, labels=labels, notes=notes | plane.notes))
    if rows_by_plane:
        names = listed([str(image) for image, _ in rows_by_plane])
        text = f"{cells.path} has images that {COUNT_TABLE} lacks: {names}. {RUN_AGAIN}"
        raise InputError("damaged", text)
    return pictures.table_of_planes(
        path, planes, failures=failures, notices=cells.reading_notices, format="measured objects"
    )
