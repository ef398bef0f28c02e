"""Writing a map's coordinates."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.tables.column import Column
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.table import Table
from kernelscope.io.exports.tables import write_rows


def write_coordinates(
    path: Path, table: Table, maps: Sequence[NDArray], selected: NDArray | None = None
) -> None:
    """Ids (or row numbers), label and group. A selection comes with its columns, but for the look.

    A second map, the learned one of a pair, gets the columns x_learned and so on.
    """
    names = [
        axis + suffix
        for points, suffix in zip(maps, ("", "_learned"), strict=False)
        for axis in "xyz"[: points.shape[1]]
    ]
    coordinates = np.hstack(maps)
    columns = table.having("id", "label", "group")
    if selected is not None:
        columns = [column for column in table.columns if not look_of(column.name)]
    if not table.having("id"):
        columns.insert(0, Column("row", np.arange(1, len(table) + 1)))
    if selected is not None:
        columns = [Column(column.name, column.cells[selected]) for column in columns]
        coordinates = coordinates[selected]
    write_rows(path, columns, names, coordinates)
