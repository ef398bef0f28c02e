"""A metric with what it takes to apply it to a table: columns, fill values and scaling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.tables.findings import missing_value_notices
from kernelscope.data.tables.preparation import Encoding, Scaling
from kernelscope.data.tables.table import Table
from kernelscope.metric_learning.factor import Factor
from kernelscope.metric_learning.pictures import look_columns, mapped


@dataclass(frozen=True, eq=False)
class TableMetric:
    encoding: Encoding
    scaling: Scaling
    factor: Factor
    description: str
    label: str  # the column that it was learned from

    @property
    def feature_names(self) -> list[str]:
        return self.encoding.feature_names

    @property
    def is_look(self) -> NDArray[np.bool_]:
        return look_columns(self.feature_names)

    def prepared(self, table: Table) -> NDArray[np.float64]:
        """The table's rows as the metric expects them: encoded, filled and scaled."""
        return self.scaling.apply(table.encoded(self.encoding))

    def transform(self, table: Table) -> NDArray[np.float64]:
        """The table's rows in the learned space. Columns are matched by name."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.is_look.any():
                rows = mapped(table.encoded(self.encoding), self.scaling, self.factor)
            else:
                rows = self.factor.apply(self.prepared(table))
        if len(wild := np.flatnonzero(~np.isfinite(rows).all(1))):
            text = (
                f"Row {wild[0] + 1:,} holds a value too large for this metric. Correct it, or "
                "empty the cell if it marks a missing value."
            )
            raise InputError("out-of-range", text)
        return rows

    def notices_on(self, table: Table) -> list[Notice]:
        """Notices of this table's reading, its missing values and its unknown categories."""
        columns = [table.columns[place] for place in table.find(self.encoding.names)]
        return [
            *table.reading_notices,
            *missing_value_notices(columns),
            *self.encoding.unknown_categories(columns),
        ]

    def leading_block(
        self, most: int, *, with_look: bool = True
    ) -> tuple[list[str], NDArray[np.float64]]:
        """Names and entries of A for the `most` heaviest features, in the table's order."""
        heaviest = np.argsort(-self.factor.diagonal(), kind="stable")
        if not with_look:
            heaviest = heaviest[~self.is_look[heaviest]]
        kept = np.sort(heaviest[:most])
        columns = self.factor.columns(kept)
        names = self.feature_names
        return [names[index] for index in kept], columns.T @ columns
