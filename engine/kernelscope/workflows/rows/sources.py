"""Any SOURCE as a table: a table file, a folder of pictures, or a folder that `objects` wrote."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import Notice
from kernelscope.io.paths import COUNT_TABLE, OBJECT_TABLE
from kernelscope.workflows.rows.metadata import with_metadata
from kernelscope.workflows.steps import Node, Source, step
from kernelscope.workflows.tables import TableSpec, assign_roles, read_cells

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


def holds_objects(folder: Path) -> bool:
    """Whether `objects` wrote this folder."""
    return all(os.path.isfile(folder / name) for name in (OBJECT_TABLE, COUNT_TABLE))


@step("cells of a folder", lays_out=True)
def _read_folder(folder: Source, describe: str | None) -> Table:
    from kernelscope.workflows.rows.object_folders import table_of_folder
    from kernelscope.workflows.rows.pictures import table_of_pictures

    if holds_objects(folder.path):
        return table_of_folder(folder.path, describe)
    return table_of_pictures(folder.path, describe)


@step("cells of results", lays_out=True)
def _as_results(cells: Table, describe: str | None) -> Table:
    from kernelscope.workflows.rows import detections, object_folders

    if not cells.look and detections.are_detections(cells):
        return detections.table_of_detections(cells, describe)
    if not cells.look and object_folders.are_objects(cells):
        return object_folders.table_of_file(cells, describe)
    if describe in (None, cells.look):
        return cells
    text = f"{cells.path.name} is used as it is. For a {describe} description, give the pictures."
    unused = Notice("warning", "not-described", text)
    return replace(cells, reading_notices=(*cells.reading_notices, unused))


def cells_of(path: Path, spec: TableSpec, *, results: bool = False) -> Node[Table]:
    """With the guessed roles.

    With `results`, a CSV that `locate` or `objects` wrote is taken for its boxes or objects, whose
    coordinates are no features. `describe`, `classify` and `similar` must ask for that. `embed`
    and `learn` must not: to them every CSV is a plain table, unless `--describe` is given.
    """
    describe = spec.describing.describe
    if os.path.isdir(path):
        cells = _read_folder.node(folder=Source(path), describe=describe)
    else:
        cells = read_cells.node(source=Source(path), reading=spec.reading)
        if results or describe:
            cells = _as_results.node(cells=cells, describe=describe)
    return with_metadata(cells, spec.describing.metadata)


def table_of(path: Path, spec: TableSpec, *, results: bool = False) -> Node[Table]:
    """With the spec's roles. See `cells_of` for `results`."""
    cells = cells_of(path, spec, results=results)
    return assign_roles.node(cells=cells, roles=spec.roles, strict=True)
