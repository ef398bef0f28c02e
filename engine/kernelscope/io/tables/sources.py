"""The cells of delimited text, Excel sheets and numpy arrays, as a data frame."""

import codecs
import gzip
import io
import re
import tokenize
import warnings
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.tables.cells import GAPS, decimal_evidence
from kernelscope.data.tables.settings import MAX_CELLS
from kernelscope.io.tables.layout import (
    SEPARATORS,
    Layout,
    find_layout,
    guess_separator,
    split_lines,
)

_SAMPLE_LINES, _SAMPLE_CELLS, _LONGEST_LINE = 400, 60_000, 50_000_000
_UNPACKED_BYTES = 40 * MAX_CELLS
_VERBATIM = re.compile(r"\s*(0\d+|\d{16,})\s*")  # codes that a number would not give back


@dataclass
class Cells:
    frame: pd.DataFrame
    names: list[str] | None
    format: str
    decimal: str = "."
    notices: list[Notice] = field(default_factory=list)


def check_cells(name: str, cells: float) -> None:
    if cells > MAX_CELLS:
        text = f"{name} has about {cells:,.0f} cells; the limit is {MAX_CELLS:,}. Use a part of it."
        raise InputError("too-large", text)


def no_rows(name: str) -> InputError:
    return InputError("empty", f"{name} has no rows of data. Check that it was exported in full.")


def _skipped_notice(layout: Layout) -> list[Notice]:
    text = f"{counted(layout.skipped, 'title or comment row')} above the data skipped."
    return [Notice("info", "rows-skipped", text)] if layout.skipped else []


def _encoding(name: str, start: bytes) -> str:
    marks = {
        codecs.BOM_UTF32_LE: "utf-32",
        codecs.BOM_UTF16_LE: "utf-16",
        codecs.BOM_UTF16_BE: "utf-16",
    }
    for mark, encoding in marks.items():
        if start.startswith(mark):
            return encoding
    if b"\0" not in start.rstrip(b"\0"):
        return "utf-8-sig"
    for encoding, zeros, rest in (
        ("utf-16-le", start[1::2], start[::2]),
        ("utf-16-be", start[::2], start[1::2]),
    ):
        if zeros.count(0) > len(zeros) / 2 and 0 not in rest:
            return encoding
    raise InputError(
        "not-a-table", f"{name} is not a table. Use CSV, TSV, text, gzip, xlsx or npy."
    )


def read_delimited(path: Path, packed: bool, header: str, decimal: str) -> Cells:
    with path.open("rb") as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if packed else raw
        encodings = [_encoding(path.name, stream.read(4096)), "cp1252", "latin-1"]
        for encoding in encodings:
            stream.seek(0)
            text = io.TextIOWrapper(stream, encoding)
            try:
                cells = _parse(path, text, packed, header, decimal)
                break
            except UnicodeError:
                if encodings[0] != "utf-8-sig":
                    raise
            finally:
                text.detach()
    cells.format += f", {encoding.removesuffix('-sig')}" + ", gzip" * packed
    return cells


def _sample(path: Path, text: IO[str], packed: bool) -> tuple[list[str], float]:
    """The first lines, and about how many times their length the whole text is."""
    lines: list[str] = []
    length = 0
    while len(lines) < _SAMPLE_LINES and (length < 8 * _SAMPLE_CELLS or len(lines) < 8):
        if not (line := text.readline(_LONGEST_LINE)):
            return lines, 1
        if len(line) == _LONGEST_LINE:
            raise InputError("too-large", f"{path.name} has a line of over 50 MB. Is it a table?")
        lines.append(line)
        length += len(line)
    size: float = path.stat().st_size
    if packed:  # by how far its start unpacks
        with path.open("rb") as raw:
            size *= len(gzip.GzipFile(fileobj=raw).read(30_000_000)) / raw.tell()
    return lines, size / len("".join(lines).encode(text.encoding))  # type: ignore[attr-defined]


def _parse(path: Path, text: IO[str], packed: bool, header: str, decimal: str) -> Cells:
    lines, copies = _sample(path, text, packed)
    separator = guess_separator(lines)
    rows, starts = split_lines(lines, separator)
    if not any(cell.strip() for row in rows for cell in row):
        raise no_rows(path.name)
    layout = find_layout(rows, header)
    if not (body := rows[layout.start :]):
        raise no_rows(path.name)
    check_cells(path.name, 0.9 * copies * len(rows) * layout.width)
    notices = _skipped_notice(layout)
    mark = {"point": ".", "comma": ","}.get(decimal) or _guess_decimal(body, separator, notices)
    width = max(len(layout.names or ()), *map(len, body)) + 1  # room for a trailing separator
    verbatim = {i for row in body[:50] for i, cell in enumerate(row) if _VERBATIM.fullmatch(cell)}
    as_text = verbatim | {i for i, is_numeric in enumerate(layout.numeric) if not is_numeric}

    skipped = starts[layout.start]
    # Given a path, pandas reads UTF-8 without decoding it first.
    plain = text.encoding == "utf-8-sig" and not packed and skipped <= 1 and skipped == layout.start  # type: ignore[attr-defined]

    def parse(text_columns: set[int]) -> pd.DataFrame:
        text.seek(0)
        for _ in range(skipped):
            text.readline()
        with warnings.catch_warnings(action="ignore"):  # of mixed types, which are read again
            return pd.read_csv(
                path if plain else text,
                skiprows=skipped if plain else 0,
                compression=None,
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                dtype=dict.fromkeys(text_columns, object),
                decimal="." if separator == mark else mark,
                na_values=GAPS,
                keep_default_na=False,
                skipinitialspace=separator != "\t"
                and any(f'{separator} "' in line for line in lines),
                # A cap halves the speed, so it is kept for files whose size says little.
                nrows=MAX_CELLS // layout.width + 1 if packed else None,
            )

    try:
        frame = parse(as_text)
        if mixed := {i for i, kind in enumerate(frame.dtypes) if kind.kind not in "iuf"} - as_text:
            frame = parse(as_text | mixed)
    except pd.errors.ParserError as error:
        line = re.search(r"(?:line|row) (\d+)", str(error))
        where = f" near line {int(line[1]) + skipped * (not plain):,}" if line else ""
        cause = "a quote that is never closed" if "EOF" in str(error) else "more cells than columns"
        raise InputError("ragged", f"{path.name} has {cause}{where}. Correct that line.") from error
    check_cells(path.name, len(frame) * layout.width)
    expected = max(layout.width, len(layout.names or ()))
    overlong = np.flatnonzero(frame.iloc[:, expected:].notna().any(axis=1))
    if row := next((i + 1 for i in overlong if not str(frame.iat[i, 0]).startswith("#")), 0):
        problem = f"{path.name} has more cells than columns in data row {row:,}."
        raise InputError("ragged", problem + " Put quotes around a cell that holds the separator.")
    kind = f"text with {SEPARATORS[separator]}" + " and decimal commas" * (mark == ",")
    return Cells(frame.iloc[:, :expected], layout.names, kind, mark, notices)


def _guess_decimal(body: list[list[str]], separator: str, notices: list[Notice]) -> str:
    cells = [cell for row in body[:100] for cell in row[:100]]
    points, commas, unclear = decimal_evidence(cells if any("," in cell for cell in cells) else ())
    if points or commas or not unclear:
        return "," if commas > points else "."
    mark = "." if separator == "," else ","
    meaning = "a decimal mark" if mark == "," else "a mark for thousands"
    text = f"The comma in '{unclear}' was taken for {meaning}. If it is not, set the decimals."
    notices.append(Notice("warning", "unclear-decimals", text))
    return mark


def read_sheet(path: Path, sheet: str | None, header: str, decimal: str) -> Cells:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > _UNPACKED_BYTES:
            text = f"{path.name} unpacks to {size:,} bytes; the limit is {_UNPACKED_BYTES:,}."
            raise InputError("too-large", text + " Use a part of it.")
        if "xl/workbook.xml" not in archive.namelist():
            text = f"{path.name} is an archive, not a table. Unpack it, or save it as xlsx or CSV."
            raise InputError("not-a-table", text)
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        titles = [each.title for each in book.worksheets]
        if sheet is not None and sheet not in titles:
            raise InputError(
                "no-such-sheet", f"{path.name} has no sheet '{sheet}', only {listed(titles)}."
            )
        found: list[tuple[str, list]] = []
        for title in titles if sheet is None else [sheet]:
            found.append((title, _sheet_rows(path.name, book[title])))
            if len(found[-1][1]) >= 5 and max(map(len, found[-1][1])) > 1:  # past cover sheets
                break
    title, rows = max(found, key=lambda pair: sum(map(len, pair[1])))
    if not rows:
        raise no_rows(path.name)
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    layout = find_layout(rows[:_SAMPLE_LINES], header)
    notices, body = _skipped_notice(layout), rows[layout.start :]
    if len(titles) > 1:
        notices.append(Notice("info", "sheets", f"Sheet '{title}' of {listed(titles)}."))
    # Only cells typed as text can hold commas, and those read as decimals where they must.
    mark = "," if decimal == "comma" else "."
    frame = pd.DataFrame(body, dtype=object).replace(list(GAPS), np.nan)
    for index in frame:
        if not any(_VERBATIM.fullmatch(row[index]) for row in body):
            with suppress(ValueError):
                frame[index] = pd.to_numeric(frame[index])
    return Cells(frame, layout.names, f"Excel sheet '{title}'", mark, notices)


def _sheet_rows(name: str, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # writers get them wrong
    rows, width = [], 0
    for values in sheet.iter_rows(values_only=True):
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(cells)
            check_cells(name, len(rows) * (width := max(width, len(cells))))
    return rows


def read_array(path: Path) -> Cells:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, TypeError, tokenize.TokenError) as error:
        text = f"{path.name} is truncated or holds Python objects. Save a plain array of numbers."
        raise InputError("damaged", text) from error
    names = array.dtype.names
    if array.ndim not in ((1,) if names else (1, 2)) or array.dtype.kind not in "biufUSV":
        text = f"{path.name} holds {array.dtype} of shape {array.shape}. Save rows by columns."
        raise InputError("not-a-table", text)
    check_cells(path.name, array.size * len(names or [1]))
    if not array.size:
        raise no_rows(path.name)
    columns = (
        [array[name] for name in names]
        if names
        else list(np.array(array).reshape(len(array), -1).T)
    )
    plain = {
        i: c.astype(str).astype(object) if c.dtype.kind in "US" else c.astype(np.float64)
        for i, c in enumerate(columns)
    }
    return Cells(pd.DataFrame(plain), list(names) if names else None, "numpy array")
