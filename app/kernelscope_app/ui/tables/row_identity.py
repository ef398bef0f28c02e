"""Finding a table's rows again in its next version, so that a selection can stay."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


class RowIdentity(NamedTuple):
    """All that tells the rows apart, without the weight of the table."""

    path: Path
    first_cells: NDArray
    ids: NDArray | None
    boxes: NDArray | None

    @classmethod
    def of(cls, table: "Table") -> Self:
        ids = table.having("id")
        return cls(
            path=table.path,
            first_cells=table.columns[0].cells,
            ids=ids[0].cells if ids else None,
            boxes=table.origins.boxes if table.origins else None,
        )

    def are_rows_of(self, table: "Table") -> bool:
        """Whether the table differs in its columns or their roles alone."""
        kept = (self.first_cells, self.ids)
        boxes = table.origins.boxes if table.origins else None
        shares_cells = any(column.cells is cells for column in table.columns for cells in kept)
        return shares_cells and boxes is self.boxes

    def rows_in(self, table: "Table") -> NDArray[np.intp] | None:
        """For each row its place in that table, or -1. None if the two are unrelated."""
        import pandas as pd

        other = RowIdentity.of(table)
        if self.path != other.path or self.ids is None or other.ids is None:
            return None
        index = pd.Index(other.ids, dtype=other.ids.dtype)
        if not index.is_unique:
            return None
        rows = index.get_indexer(pd.Index(self.ids, dtype=self.ids.dtype))
        if self.boxes is not None and other.boxes is not None and len(other.boxes):
            # A new search for objects gives the same numbers to others, which lie elsewhere.
            before, after = self.boxes, other.boxes[rows]
            overlaps = (before[:, :2] < after[:, 2:]) & (after[:, :2] < before[:, 2:])
            rows[~overlaps.all(axis=1)] = -1
        return rows


def carried(rows: NDArray, new_rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """In their order, without those that are gone."""
    found = new_rows[rows]
    return found[found >= 0]
