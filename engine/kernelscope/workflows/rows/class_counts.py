"""How many rows of each class every image holds, or every group of a plain table."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.tables.cells import folded
from kernelscope.data.tables.column import Column, text_column
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.tables.pictures import (
    AXES,
    IMAGE,
    LABEL,
    PAGE,
    PATH,
    TOP_PAGE,
    is_measurement,
)
from kernelscope.data.tables.table import Table
from kernelscope.io.tables.reading import read_table
from kernelscope.workflows.rows.classify import Prediction
from kernelscope.workflows.rows.metadata import joined

_NO_METADATA = (IMAGE, LABEL, PATH, AXES, "predicted", "confidence", "score")


class _Units(NamedTuple):
    """The images or groups that get a row each. Those that failed are the last."""

    naming: dict[str, list]  # the columns that say which is which
    of_row: NDArray[np.intp]
    errors: list[str]  # of those that failed
    planes: tuple[Plane, ...] = ()

    @property
    def size(self) -> int:
        return len(next(iter(self.naming.values())))


def check_countable(table: Table) -> None:
    if table.origins is None and not table.having("group"):
        text = (
            f"{table.path.name} has no images or groups to count the classes in. "
            "Give a column, such as the sample or the well, the role of group (--group)."
        )
        raise InputError("no-groups", text)


def class_counts(table: Table, prediction: Prediction) -> dict[str, list]:
    """By column."""
    check_countable(table)
    origins = table.origins
    groups = table.having("group")
    if origins is None or (groups and origins.boxes is None):
        units = _groups(groups[0])
    else:
        units = _images(table, origins)
    counts = np.zeros((units.size - len(units.errors), len(prediction.class_names)), int)
    np.add.at(counts, (units.of_row, prediction.predicted), 1)

    others = _of_the_rows(table, units)
    if units.planes and table.sheet:
        others |= _of_the_sheet(table, units, table.sheet)
    others = {name: cells for name, cells in others.items() if name not in units.naming}
    if units.errors:
        others["error"] = [""] * len(counts) + units.errors
    columns = dict(units.naming)
    taken = set(map(folded, [*columns, *others]))
    for name, found in zip(prediction.class_names, counts.T.tolist(), strict=True):
        while folded(name) in taken:
            name += " (class)"
        taken.add(folded(name))
        columns[name] = found + [""] * len(units.errors)  # not 0, which would pass for a count
    return columns | others


def _groups(column: Column) -> _Units:
    """Rows without a group are counted together, under an empty name."""
    codes, names, _ = column.categories
    if (codes < 0).any():
        codes = np.where(codes < 0, len(names), codes)
        names = [*names, ""]
    return _Units({column.name: names}, of_row=codes, errors=[])


def _images(table: Table, origins: Origins) -> _Units:
    """The planes of a volume count as one, under its top page."""
    tops = list(origins.planes)
    for column in table.columns:
        if column.name == TOP_PAGE:
            for index, row in zip(*np.unique(origins.plane_of_row, return_index=True), strict=True):
                if column.numbers[row] >= 1:
                    tops[index] = tops[index]._replace(page=int(column.numbers[row]))
    unit_of: dict[Plane, int] = {}
    of_plane = np.array([unit_of.setdefault(top, len(unit_of)) for top in tops], np.intp)
    failed = {plane: why.text for plane, why in table.left_out}
    planes = (*unit_of, *failed)
    naming: dict[str, list] = {IMAGE: [plane.name for plane in planes]}
    if any(plane.page > 1 for plane in planes):
        naming[PAGE] = [plane.page for plane in planes]
    return _Units(
        naming, of_plane[origins.plane_of_row], errors=list(failed.values()), planes=planes
    )


def _of_the_sheet(table: Table, units: _Units, sheet: Path) -> dict[str, list]:
    images = replace(
        table,
        columns=(text_column(IMAGE, units.naming[IMAGE]),),
        column_roles=("id",),
        origins=Origins(units.planes, plane_of_row=np.arange(units.size)),
    )
    return {each.name: each.texts() for each in joined(images, read_table(sheet)).columns[1:]}


def _of_the_rows(table: Table, units: _Units) -> dict[str, list]:
    """The unused columns that have one value in each image or group."""
    filled, first_rows, filled_of_row = np.unique(
        units.of_row, return_index=True, return_inverse=True
    )
    found = {}
    for column in table.having("ignored", "group"):
        if column.name in _NO_METADATA or is_measurement(column.name) or look_of(column.name):
            continue
        codes = column.categories.codes
        if (codes == codes[first_rows][filled_of_row]).all():
            cells = np.full(units.size, "", object)
            cells[filled] = column.texts(first_rows)
            found[column.name] = cells.tolist()
    return found
