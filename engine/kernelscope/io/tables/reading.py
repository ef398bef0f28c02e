"""Reading tables. The content decides the format, not the name."""

import csv
import os
import re
import zipfile
import zlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.checks import check_choice
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.roles import guess_roles
from kernelscope.data.tables.settings import DECIMALS, HEADERS
from kernelscope.data.tables.table import Table
from kernelscope.io.libraries import damaged
from kernelscope.io.paths import first_bytes
from kernelscope.io.tables import arrays, delimited, described, measured, sources, typed
from kernelscope.io.writing import without_text_mark

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average)\s*:?", re.IGNORECASE)
_MOST_FOOTER_ROWS = 5
_NUMPY_START = b"\x93NUMPY"
_ZIP_START = b"PK\x03\x04"
_OLD_OFFICE_START = b"\xd0\xcf\x11\xe0"
_PARQUET_START = b"PAR1"


def read_table(
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    roles: Mapping[str, str] | None = None,
    header: str = "auto",
    decimal: str = "auto",
    sheet: str | None = None,
    keep_na: bool = False,
) -> Table:
    """Read a table, and guess each column's role.

    Parameters
    ----------
    path : str or path-like
        CSV, TSV or other delimited text, which may be gzipped; xlsx; npy; Parquet; h5ad; FCS; or
        ARFF. Its content decides the format, not its name.
    label : str, optional
        The name of the column that holds each row's class. By default it is guessed.
    roles : mapping of str to str, optional
        Overrules the guesses: for a column's name, "feature", "label", "id", "group" or "ignored".
    header : {"auto", "yes", "no"}, default "auto"
        Whether the first row names the columns.
    decimal : {"auto", "point", "comma"}, default "auto"
        The decimal mark.
    sheet : str, optional
        The name of an Excel sheet. By default, hidden sheets and cover sheets are passed over.
    keep_na : bool, default False
        Whether "NA", "null" and the like are values in a column of text, and not gaps.

    Returns
    -------
    Table
        Its `notices` say what was skipped, guessed or filled in.

    Raises
    ------
    InputError
        If the file is missing, damaged, empty, too large or not a table, or lacks a column or
        sheet that was named.

    Examples
    --------
    >>> from pathlib import Path
    >>> import kernelscope as ks
    >>> lines = ["area;well;stage", "1,5;A1;early", "2,25;A1;late", "0,75;B2;early"]
    >>> _ = Path("cells.csv").write_text("\\n".join(lines))
    >>> table = ks.read_table("cells.csv", label="stage", roles={"well": "group"})
    >>> table.features.tolist()
    [[1.5], [2.25], [0.75]]
    >>> table.labels.tolist(), table.groups.tolist()
    (['early', 'late', 'early'], [0, 0, 1])
    """
    path = Path(path)
    check_choice("header", header, HEADERS)
    check_choice("decimal", decimal, DECIMALS)
    with progress.stage("Read") as reading:
        if _is_parquet(path):
            table = _read_parquet(path)
        elif contents := typed.read(path):
            table = _typed_table(path, contents)
        else:
            cells = _read_cells(path, header=header, decimal=decimal, sheet=sheet)
            table = _table(path, _columns(cells), cells.format, cells.notices)
        reading.detail = f"{counted(len(table), 'row')}, {counted(len(table.columns), 'column')}"
    if keep_na:
        table = replace(table, columns=_keeping_markers(table.columns))
    chosen_roles = dict(roles or {})
    if label is not None:
        chosen_roles[label] = "label"
    return table.with_roles(chosen_roles)


def _keeping_markers(columns: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(replace(column, keeps_markers=True) for column in columns)


def _table(path: Path, columns: Sequence[Column], format: str, notices: list[Notice]) -> Table:
    if not columns or not len(columns[0].cells):
        raise sources.no_rows(path.name)
    origins = None
    if described.is_described(columns):
        columns = described.as_read(columns)
        roles = described.roles_of(columns)
        origins = described.origins_of(columns, folder=path.parent)
    elif measured.is_measured(columns):
        roles = measured.roles_beyond_guesses(columns, guess_roles(columns))
    else:
        roles = guess_roles(columns)
    return Table(tuple(columns), tuple(roles), path, format, tuple(notices), origins)


def _named_apart(columns: Sequence[Column]) -> list[Column]:
    named: dict[str, Column] = {}
    for number, column in enumerate(columns, 1):
        name = _unused_name(column.name.strip() or f"unnamed {number}", taken=named)
        named[name] = replace(column, name=name)
    return list(named.values())


def _typed_table(path: Path, contents: typed.Contents) -> Table:
    return Table(
        columns=tuple(_named_apart(contents.columns)),
        column_roles=tuple(contents.roles),
        path=path,
        format=contents.format,
        reading_notices=tuple(contents.notices),
    )


def _is_parquet(path: Path) -> bool:
    """A text file may start with PAR1 too, but no byte of its first line is a control code."""
    start = first_bytes(path)
    return start.startswith(_PARQUET_START) and bool(re.search(rb"[\0-\x08\x0e-\x1f]", start))


def _read_parquet(path: Path) -> Table:
    from kernelscope.io.tables import parquet

    contents = parquet.read(path)
    stored = []
    for stored_name, cells in contents.columns:
        name = "index" if stored_name.startswith("__index_level_") else stored_name
        stored.append(Column(name, cells, keeps_markers=bool(contents.kept)))  # ours has nulls
    columns = _named_apart(stored)
    index = [
        column
        for column, (stored_name, _) in zip(columns, contents.columns, strict=True)
        if stored_name in contents.index_names
    ]
    # First, as in the CSV of the same data frame: the last column is a likely label.
    ordered = [*index, *(column for column in columns if column not in index)]
    table = _table(path, ordered, "Parquet", contents.notices)
    roles = {column.name: "id" for column in index if column.distinct_count == len(table)}
    table = table.with_roles(roles | parquet.kept_roles(contents.kept, ordered))
    origins = table.origins
    if origins is None and contents.kept:  # measurements without a look
        origins = described.origins_of(ordered, folder=path.parent)
    return replace(table, origins=origins and parquet.with_kept(origins, contents.kept))


def _read_cells(path: Path, *, header: str, decimal: str, sheet: str | None) -> sources.Cells:
    start = first_bytes(path)
    try:
        if start.startswith(_NUMPY_START):
            return arrays.read(path)
        if start.startswith(_ZIP_START):
            from kernelscope.io.tables import workbook

            return workbook.read(path, sheet=sheet, header=header, decimal=decimal)
        if start.startswith(_OLD_OFFICE_START):
            text = f"{path.name} is an old or encrypted Excel file. Save it as plain xlsx or CSV."
            raise InputError("not-a-table", text)
        return delimited.read(path, header=header, decimal=decimal)
    except (
        OSError,
        EOFError,
        UnicodeError,
        RuntimeError,  # an archive that is encrypted, or packed in an unknown way
        SyntaxError,
        KeyError,
        csv.Error,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise damaged(path, error) from error


def _columns(cells: sources.Cells) -> tuple[Column, ...]:
    """The columns that have a name or a value, with only the rows of data."""
    frame = cells.frame
    names = [" ".join(name.lstrip("\ufeff").split()) for name in cells.names or ()]
    names = list(map(without_text_mark, names))
    names += [""] * (frame.shape[1] - len(names))
    values = [
        series.to_numpy() if series.dtype.kind in "iuf" else series.to_numpy(object, na_value="")
        for _, series in frame.items()
    ]
    # If every row starts with a number, none is empty, a comment or a total.
    if not len(frame):
        return ()
    if values[0].dtype == object or np.isnan(values[0]).any():
        is_data = _data_rows(cells, values, names)
        if not is_data.all():
            values = [array[is_data] for array in values]
    placeholder = "unnamed" if cells.names else "column"
    columns: dict[str, Column] = {}
    for index, (name, array) in enumerate(zip(names, values, strict=False)):
        if name or frame[index].notna().any():
            unique_name = _unused_name(name or f"{placeholder} {index + 1}", taken=columns)
            columns[unique_name] = Column(unique_name, _unescaped(array), cells.decimal)
    return tuple(columns.values())


def _unescaped(cells: NDArray) -> NDArray:
    """Without the marks with which our exports keep a spreadsheet from running text."""
    if cells.dtype != object or "'" not in "".join(cells):
        return cells
    return np.array(list(map(without_text_mark, cells)), object)


def _unused_name(stem: str, taken: Container[str]) -> str:
    name = stem
    copy = 1
    while name in taken:
        copy += 1
        name = f"{stem} ({copy})"
    return name


def _data_rows(cells: sources.Cells, values: list[NDArray], names: list[str]) -> NDArray:
    """False for empty rows, comments, repeats of the header, and totals or notes at the end.

    All are counted in `cells.notices`.
    """
    width = len(values)
    present = cells.frame.notna().to_numpy()
    filled_counts = present.sum(1)
    has_content = filled_counts > 0
    first_column = next((i for i in range(width) if present[:, i].any()), 0)
    if values[first_column].dtype != object:
        cells.notices += _empty_rows_notice(has_content)
        return has_content
    first_cells = pd.Series(values[first_column], dtype=object).str.strip()
    only_spaces = (first_cells == "").to_numpy() & (filled_counts == present[:, first_column])
    has_content &= ~only_spaces
    cells.notices += _empty_rows_notice(has_content)

    skipped = np.zeros(len(has_content), bool)
    if width > 1:
        is_sparse = filled_counts <= width // 2
        skipped |= is_sparse & first_cells.str.startswith("#").to_numpy()
    # A repeated header would have made every column text.
    if cells.names and all(array.dtype == object for array in values):
        skipped |= (first_cells == names[first_column]).to_numpy() & (values[-1] == names[-1])
    for row in np.flatnonzero(has_content)[::-1][:_MOST_FOOTER_ROWS]:
        text = first_cells[row]
        is_total = _SUMMARY.fullmatch(text) and (first_cells == text).sum() == 1  # not a class
        is_note = filled_counts[row] == 1 and width > 2 and text
        if not (is_total or is_note):
            break
        skipped[row] = True

    if skipped.any():
        example = first_cells[skipped.argmax()][:40]
        text = f"Skipped as not data: {counted(int(skipped.sum()), 'row')}, such as '{example}'."
        cells.notices.append(Notice("warning", "rows-skipped", text))
    return has_content & ~skipped


def _empty_rows_notice(has_content: NDArray) -> list[Notice]:
    if has_content.all():
        return []
    text = f"{counted(int((~has_content).sum()), 'row')} without any value skipped."
    return [Notice("info", "empty-rows", text)]
