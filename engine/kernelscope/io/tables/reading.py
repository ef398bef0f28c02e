"""Reading tables. The content decides the format, not the name."""

import csv
import os
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.roles import guess_roles
from kernelscope.data.tables.settings import READING
from kernelscope.data.tables.table import Table
from kernelscope.io.paths import first_bytes
from kernelscope.io.tables import sources

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average)\s*:?", re.IGNORECASE)


def read_table(
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    roles: Mapping[str, str] | None = None,
    header: str = "auto",
    decimal: str = "auto",
    sheet: str | None = None,
) -> Table:
    """Read CSV, TSV, text, gzip, xlsx or npy, and guess each column's role.

    `label` and `roles` overrule the guesses, by column name. `header` is "auto", "yes" or "no",
    and `decimal` is "auto", "point" or "comma". Raises `InputError`.
    """
    path = Path(path)
    for name, value in (("header", header), ("decimal", decimal)):
        READING[name].checked(name, value)
    with progress.stage("Read") as reading:
        cells = _read_cells(path, header, decimal, sheet)
        columns = _columns(cells)
        if not columns or not len(columns[0].cells):
            raise sources.no_rows(path.name)
        table = Table(
            columns, tuple(guess_roles(columns)), path, cells.format, tuple(cells.notices)
        )
        reading.detail = f"{counted(len(table), 'row')}, {counted(len(columns), 'column')}"
    return table.with_roles({**(roles or {}), **({} if label is None else {label: "label"})})


def _read_cells(path: Path, header: str, decimal: str, sheet: str | None) -> sources.Cells:
    start = first_bytes(path)
    try:
        if start.startswith(b"\x93NUMPY"):
            return sources.read_array(path)
        if start.startswith(b"PK\x03\x04"):
            return sources.read_sheet(path, sheet, header, decimal)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            text = f"{path.name} is an old or encrypted Excel file. Save it as plain xlsx or CSV."
            raise InputError("not-a-table", text)
        return sources.read_delimited(path, start.startswith(b"\x1f\x8b"), header, decimal)
    except (
        OSError,
        EOFError,
        UnicodeError,
        SyntaxError,
        KeyError,
        csv.Error,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        text = f"{path.name} is damaged or truncated ({error}). Copy or export it again."
        raise InputError("damaged", text) from error


def _columns(cells: sources.Cells) -> tuple[Column, ...]:
    frame, given = (
        cells.frame,
        [" ".join(name.lstrip("\ufeff").split()) for name in cells.names or ()],
    )
    given += [""] * (frame.shape[1] - len(given))
    arrays = [
        series.to_numpy() if series.dtype.kind in "iuf" else series.to_numpy(object, na_value="")
        for _, series in frame.items()
    ]
    # A first column of numbers without gaps leaves no room for empty rows, comments or totals.
    clean = arrays[0].dtype != object and not np.isnan(arrays[0]).any()
    kept = None if clean else _data_rows(arrays, frame.notna().to_numpy(), given, cells)
    columns, taken = [], set()
    for index, (name, array) in enumerate(zip(given, arrays, strict=False)):
        if name or frame[index].notna().any():
            stem = name or f"{'unnamed' if cells.names else 'column'} {index + 1}"
            name, copy = stem, 1
            while name in taken:
                name, copy = f"{stem} ({copy + 1})", copy + 1
            taken.add(name)
            columns.append(
                Column(name, array if kept is None or kept.all() else array[kept], cells.decimal)
            )
    return tuple(columns)


def _data_rows(
    arrays: list[NDArray], present: NDArray, names: list[str], cells: sources.Cells
) -> NDArray:
    """False for empty rows, comments, repeats of the header, and totals or notes at the end."""
    filled = present.sum(1)
    kept, first = filled > 0, next((i for i in range(len(arrays)) if present[:, i].any()), 0)
    if not kept.any() or arrays[first].dtype != object:
        return kept
    lead, texts = pd.Series(arrays[first]).str.strip(), [a for a in arrays if a.dtype == object]
    sparse = (filled <= 1) | (filled <= len(arrays) // 2)
    other = sparse & lead.str.startswith("#").to_numpy() & (len(arrays) > 1)
    if cells.names and len(texts) == len(arrays):
        other |= (lead == names[first]).to_numpy() & (arrays[-1] == names[-1])
    kept &= ~((lead == "").to_numpy() & (filled == present[:, first]))
    for row in np.flatnonzero(kept)[:-6:-1]:
        total = _SUMMARY.fullmatch(lead[row]) and (lead == lead[row]).sum() == 1  # not a class
        if not (total or (filled[row] == 1 and len(arrays) > 2 and lead[row])):
            break
        other[row] = True
    if other.any():
        example = lead[other.argmax()][:40]
        text = f"Skipped as not data: {counted(int(other.sum()), 'row')}, such as '{example}'."
        cells.notices.append(Notice("warning", "rows-skipped", text))
    return kept & ~other
