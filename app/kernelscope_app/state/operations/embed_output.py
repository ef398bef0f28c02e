"""What Embed writes of the rows themselves: their labels, and the whole table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.steps import Evaluator, Node
from kernelscope_app.state.operations.labels import write_labels

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table


@dataclass(frozen=True)
class RowsPlan:
    table: Node[Table]  # with labels and predictions, if it has them
    labelled: Node[Table] | None  # None while no row has a label


def _write_labels(path: Path, plan: RowsPlan, get: Evaluator) -> None:
    write_labels(path, get(plan.labelled))


def _write_table(path: Path, plan: RowsPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.tables import write_table

    write_table(path, get(plan.table))


EXPORTS = by_id(
    Export("labels", _write_labels, suffix=".labels.csv", title="Labels (CSV)", needs="labelled"),
    Export("table", _write_table, suffix=".table.csv", title="Table (CSV)"),
    Export("parquet", _write_table, suffix=".table.parquet", title="Table (Parquet)"),
)
