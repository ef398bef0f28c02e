"""Writing tables, mapped rows, a metric's matrix, and scores."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import spans
from kernelscope.core.notices import Notice
from kernelscope.data.tables.column import Column, text_column
from kernelscope.data.tables.table import Table
from kernelscope.io.tables import described
from kernelscope.io.writing import as_text, replacing, write_csv
from kernelscope.metric_learning.table_metric import TableMetric

_WIDEST_MATRIX = 1000
_BAND_ROWS = 1000
_BAND_VALUES = 100_000  # written between two checkpoints


def write_table(path: Path, table: Table) -> None:
    """Parquet for a name that ends in .parquet; otherwise CSV. `read_table` reads either back."""
    from kernelscope.io.tables import parquet

    is_parquet = path.suffix.lower() == ".parquet"
    columns = described.columns_to_write(table, names_tell_roles=not is_parquet)
    with progress.stage("Export", path.name), replacing(path) as file:
        if is_parquet:
            parquet.write(file, columns, table.origins)
        else:
            _write_wide_csv(file, columns)


def _write_wide_csv(file: BinaryIO, columns: Sequence[tuple[Column, str]]) -> None:
    """As `write_csv` does, which would take minutes over the millions of numbers of looks."""
    import pyarrow as pa
    import pyarrow.csv

    from kernelscope.io.tables.parquet import arrow_array

    arrays = {}
    is_ascii = True
    for column, role in columns:
        array = arrow_array(column, role)
        if pa.types.is_string(array.type):
            texts = [str(as_text(text)) for text in column.texts()]
            is_ascii = is_ascii and all(map(str.isascii, texts))
            array = arrow_array(text_column(column.name, texts), "ignored")
        is_ascii = is_ascii and column.name.isascii()
        arrays[str(as_text(column.name))] = array
    table = pa.table(arrays)
    if not is_ascii:
        file.write(codecs.BOM_UTF8)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(arrays)
    file.write(header.getvalue().encode(errors="replace"))
    options = pyarrow.csv.WriteOptions(include_header=False)
    for batch in table.to_batches(max_chunksize=_BAND_ROWS):
        pyarrow.csv.write_csv(batch, file, options)
        progress.checkpoint()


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
