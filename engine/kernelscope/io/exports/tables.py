"""Writing mapped rows, a metric's matrix, and scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import spans
from kernelscope.core.notices import Notice
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.table import Table
from kernelscope.io.writing import write_csv
from kernelscope.metric_learning.table_metric import TableMetric

_WIDEST_MATRIX = 1000
_BAND_VALUES = 100_000  # written between two checkpoints


def write_rows(
    path: Path, columns: Sequence[Column], names: Sequence[str], values: NDArray
) -> None:
    """The table's `columns` as it has them, and then `values` under `names`."""
    column_names = [
        f"{column.name} (table)" if column.name in names else column.name for column in columns
    ]

    def rows() -> Iterator[list[Any]]:
        for band in spans(len(values), _BAND_VALUES // values.shape[1]):
            texts = [column.texts(band) for column in columns]
            for index, numbers in enumerate(values[band].tolist()):
                yield [text[index] for text in texts] + numbers
            progress.checkpoint()

    with progress.stage("Export", path.name):
        write_csv(path, [*column_names, *names], rows())


def write_transformed(path: Path, table: Table, metric: TableMetric) -> int:
    """Every column that the metric does not use is carried along. Gives the number of axes."""
    values = metric.transform(table)
    used = set(table.find(metric.encoding.names))
    others = [column for index, column in enumerate(table.columns) if index not in used]
    write_rows(path, others, [f"axis_{i + 1}" for i in range(values.shape[1])], values)
    return values.shape[1]


def write_matrix(path: Path, metric: TableMetric) -> list[Notice]:
    names, block = metric.leading_block(_WIDEST_MATRIX)
    rows = ([name, *row] for name, row in zip(names, block.tolist(), strict=True))
    write_csv(path, ["column", *names], rows)
    if len(names) < len(metric.feature_names):
        text = f"{path.name} holds the {len(names):,} heaviest columns; the .npz file holds all."
        return [Notice("info", "matrix-cut", text)]
    return []


def write_scores(path: Path, summaries: Sequence[dict[str, Any]]) -> None:
    write_csv(path, list(summaries[0]), (list(summary.values()) for summary in summaries))
