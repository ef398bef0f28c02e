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
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.tables.cells import MISSING_MARKERS, decimal_evidence
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.pictures import PATH
from kernelscope.data.tables.settings import MAX_CELLS
from kernelscope.io.tables.layout import (
    SEPARATORS,
    Layout,
    Rows,
    find_layout,
    guess_separator,
    split_lines,
)

# The layout is found in a sample from the start of the file.
_SAMPLE_LINES = 400
_SAMPLE_CHARACTERS = 480_000
_FEWEST_SAMPLE_LINES = 8
_GZIP_SAMPLE_BYTES = 30_000_000
_LONGEST_LINE = 50_000_000
_SIZE_ESTIMATE_MARGIN = 0.9  # an estimate from the sample must not refuse a file near the limit
_UNPACKED_BYTES = 40 * MAX_CELLS
_CONTROL_CODE = re.compile(rb"[\x01-\x08\x0e-\x1f]")
_MOST_CONTROL_SHARE = 0.02  # of the bytes of text; a tenth of random bytes are such codes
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
    if not layout.skipped:
        return []
    text = f"{counted(layout.skipped, 'title or comment row')} above the data skipped."
    return [Notice("info", "rows-skipped", text)]


def _encoding(name: str, start: bytes) -> str:
    marks = {
        codecs.BOM_UTF32_LE: "utf-32",
        codecs.BOM_UTF16_LE: "utf-16",
        codecs.BOM_UTF16_BE: "utf-16",
    }
    for mark, encoding in marks.items():
        if start.startswith(mark):
            return encoding
    is_binary = len(_CONTROL_CODE.findall(start)) > _MOST_CONTROL_SHARE * len(start) + 1
    if b"\0" not in start.rstrip(b"\0") and not is_binary:
        return "utf-8-sig"
    # Without a mark, UTF-16 shows in the zero high bytes of Latin letters and digits.
    for encoding, high_bytes, low_bytes in (
        ("utf-16-le", start[1::2], start[::2]),
        ("utf-16-be", start[::2], start[1::2]),
    ):
        if high_bytes.count(0) > len(high_bytes) / 2 and 0 not in low_bytes:
            return encoding
    formats = "CSV, TSV, text, gzip, xlsx, npy, Parquet, h5ad, FCS or ARFF"
    raise InputError("not-a-table", f"{name} is not a table. Use {formats}.")


def read_delimited(path: Path, *, gzipped: bool, header: str, decimal: str) -> Cells:
    with path.open("rb") as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if gzipped else raw
        likeliest = _encoding(path.name, stream.read(4096))
        for encoding in (likeliest, "cp1252", "latin-1"):
            stream.seek(0)
            text = io.TextIOWrapper(stream, encoding)
            try:
                cells = _parse(path, text, gzipped=gzipped, header=header, decimal=decimal)
                break
            except UnicodeError:
                if likeliest != "utf-8-sig":  # only UTF-8 was assumed without evidence
                    raise
            finally:
                text.detach()
    cells.format += f", {encoding.removesuffix('-sig')}"
    if gzipped:
        cells.format += ", gzip"
    return cells


def _sample(path: Path, text: io.TextIOWrapper, *, gzipped: bool) -> tuple[list[str], float]:
    """The first lines, and about how many times longer the whole text is."""
    lines: list[str] = []
    length = 0
    while len(lines) < _SAMPLE_LINES:
        if length >= _SAMPLE_CHARACTERS and len(lines) >= _FEWEST_SAMPLE_LINES:
            break
        line = text.readline(_LONGEST_LINE)
        if not line:
            return lines, 1
        if len(line) == _LONGEST_LINE:
            raise InputError("too-large", f"{path.name} has a line of over 50 MB. Is it a table?")
        lines.append(line)
        length += len(line)
    size: float = path.stat().st_size
    if gzipped:  # times the compression ratio of its start
        with path.open("rb") as raw:
            size *= len(gzip.GzipFile(fileobj=raw).read(_GZIP_SAMPLE_BYTES)) / raw.tell()
    return lines, size / len("".join(lines).encode(text.encoding))


def _parse(
    path: Path, text: io.TextIOWrapper, *, gzipped: bool, header: str, decimal: str
) -> Cells:
    lines, size_ratio = _sample(path, text, gzipped=gzipped)
    separator = guess_separator(lines)
    rows, start_lines = split_lines(lines, separator)
    if not any(cell.strip() for row in rows for cell in row):
        raise no_rows(path.name)
    layout = find_layout(rows, header)
    body = rows[layout.start :]
    if not body:
        raise no_rows(path.name)
    check_cells(path.name, _SIZE_ESTIMATE_MARGIN * size_ratio * len(rows) * layout.width)
    notices = _skipped_notice(layout)
    if decimal == "auto":
        mark = _guess_decimal(body, separator, notices)
    else:
        mark = "," if decimal == "comma" else "."

    name_count = len(layout.names or ())
    widest = max(name_count, *map(len, body))
    options = {
        "sep": r"\s+" if separator == " " else separator,
        "names": range(widest + 1),  # room for a trailing separator
        "decimal": "." if separator == mark else mark,
        "skipinitialspace": separator != "\t" and any(f'{separator} "' in line for line in lines),
        # A cap halves the speed, so it is kept for files whose size says little.
        "nrows": MAX_CELLS // layout.width + 1 if gzipped else None,
    }
    skipped_lines = start_lines[layout.start]
    # Given a path, pandas reads UTF-8 without decoding it first.
    is_plain_utf8 = text.encoding == "utf-8-sig" and not gzipped
    by_path = is_plain_utf8 and skipped_lines <= 1 and skipped_lines == layout.start
    frame = _read_frame(
        path.name,
        source=path if by_path else text,
        skipped_lines=skipped_lines,
        text_columns=_text_columns(body, layout),
        options=options,
    )
    check_cells(path.name, len(frame) * layout.width)
    width = max(layout.width, name_count)
    _check_row_lengths(path.name, frame, width)

    description = f"text with {SEPARATORS[separator]}"
    if mark == ",":
        description += " and decimal commas"
    return Cells(
        frame.iloc[:, :width], layout.names, format=description, decimal=mark, notices=notices
    )


def _text_columns(body: Rows, layout: Layout) -> set[int]:
    """The columns that pandas must not turn into numbers."""
    verbatim = {i for row in body[:50] for i, cell in enumerate(row) if _VERBATIM.fullmatch(cell)}
    names = layout.names or []
    if PATH in names and any(map(look_of, names)):  # labels and metadata, such as "1.0"
        verbatim.update(range(names.index(PATH)))
    return verbatim | {i for i, is_numeric in enumerate(layout.numeric) if not is_numeric}


def _read_frame(
    name: str,
    *,
    source: Path | io.TextIOWrapper,
    skipped_lines: int,
    text_columns: set[int],
    options: dict[str, Any],
) -> pd.DataFrame:
    """The rows of data, with each column all numbers or all text. `options` go to pandas."""
    # A stream is moved past the skipped lines, so pandas does not count them.
    unseen_lines = 0 if isinstance(source, Path) else skipped_lines

    def read(as_text: set[int]) -> pd.DataFrame:
        if not isinstance(source, Path):
            source.seek(0)
            for _ in range(skipped_lines):
                source.readline()
        with warnings.catch_warnings(action="ignore"):  # of mixed types, which are read again
            return pd.read_csv(
                source,
                skiprows=skipped_lines - unseen_lines,
                compression=None,
                dtype=dict.fromkeys(as_text, object),
                na_values=MISSING_MARKERS,
                keep_default_na=False,
                **options,
            )

    try:
        frame = read(text_columns)
        not_numeric = {i for i, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"}
        if not_numeric - text_columns:
            frame = read(text_columns | not_numeric)
    except pd.errors.ParserError as error:
        line = re.search(r"(?:line|row) (\d+)", str(error))
        where = f" near line {int(line[1]) + unseen_lines:,}" if line else ""
        cause = "a quote that is never closed" if "EOF" in str(error) else "more cells than columns"
        raise InputError("ragged", f"{name} has {cause}{where}. Correct that line.") from error
    return frame


def _check_row_lengths(name: str, frame: pd.DataFrame, width: int) -> None:
    """Refuse a row with values past the last column, unless it is a comment."""
    for row in np.flatnonzero(frame.iloc[:, width:].notna().any(axis=1)):
        if not str(frame.iat[row, 0]).startswith("#"):
            text = f"{name} has more cells than columns in data row {row + 1:,}."
            raise InputError("ragged", text + " Put quotes around a cell that holds the separator.")


def _guess_decimal(body: Rows, separator: str, notices: list[Notice]) -> str:
    cells = [cell for row in body[:100] for cell in row[:100]]
    if not any("," in cell for cell in cells):
        return "."
    points, commas, ambiguous = decimal_evidence(cells)
    if points or commas or not ambiguous:
        return "," if commas > points else "."
    mark = "." if separator == "," else ","
    meaning = "a decimal mark" if mark == "," else "a mark for thousands"
    text = f"The comma in '{ambiguous}' was taken for {meaning}. If it is not, set the decimals."
    notices.append(Notice("warning", "unclear-decimals", text))
    return mark


def read_sheet(path: Path, *, sheet: str | None, header: str, decimal: str) -> Cells:
    import openpyxl

    _check_workbook(path)
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        titles = [each.title for each in book.worksheets]
        if sheet is not None and sheet not in titles:
            text = f"{path.name} has no sheet '{sheet}', only {listed(titles)}."
            raise InputError("no-such-sheet", text)
        title, rows = _pick_sheet(path.name, book, titles if sheet is None else [sheet])
    if not rows:
        raise no_rows(path.name)
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    layout = find_layout(rows[:_SAMPLE_LINES], header)
    notices = _skipped_notice(layout)
    if len(titles) > 1:
        notices.append(Notice("info", "sheets", f"Sheet '{title}' of {listed(titles)}."))
    body = rows[layout.start :]
    frame = pd.DataFrame(body, dtype=object).replace(list(MISSING_MARKERS), np.nan)
    for index in frame:
        if not any(_VERBATIM.fullmatch(row[index]) for row in body):
            with suppress(ValueError):
                frame[index] = pd.to_numeric(frame[index])
    # Only cells typed as text can hold commas, and those read as decimals where they must.
    mark = "," if decimal == "comma" else "."
    description = f"Excel sheet '{title}'"
    return Cells(frame, layout.names, format=description, decimal=mark, notices=notices)


def _check_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > _UNPACKED_BYTES:
            text = f"{path.name} unpacks to {size:,} bytes; the limit is {_UNPACKED_BYTES:,}."
            raise InputError("too-large", text + " Use a part of it.")
        if "xl/workbook.xml" not in archive.namelist():
            text = f"{path.name} is an archive, not a table. Unpack it, or save it as xlsx or CSV."
            raise InputError("not-a-table", text)


def _pick_sheet(name: str, book: Any, titles: list[str]) -> tuple[str, Rows]:
    """The title and rows of the fullest sheet, reading only up to the first that holds a table."""
    sheets = {}
    for title in titles:
        rows = _sheet_rows(name, book[title])
        sheets[title] = rows
        if len(rows) >= 5 and max(map(len, rows)) > 1:  # more than a cover sheet
            break
    fullest = max(sheets, key=lambda title: sum(map(len, sheets[title])))
    return fullest, sheets[fullest]


def _sheet_rows(name: str, sheet: Any) -> Rows:
    sheet.reset_dimensions()  # writers get them wrong
    rows = []
    width = 0
    for values in sheet.iter_rows(values_only=True):
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(cells)
            width = max(width, len(cells))
            check_cells(name, len(rows) * width)
    return rows


def read_array(path: Path) -> Cells:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, TypeError, tokenize.TokenError) as error:
        text = f"{path.name} is truncated or holds Python objects. Save a plain array of numbers."
        raise InputError("damaged", text) from error
    names = array.dtype.names  # of a structured array's fields
    allowed_dimensions = (1,) if names else (1, 2)
    if array.ndim not in allowed_dimensions or array.dtype.kind not in "biufUSV":
        text = f"{path.name} holds {array.dtype} of shape {array.shape}. Save rows by columns."
        raise InputError("not-a-table", text)
    check_cells(path.name, array.size * len(names) if names else array.size)
    if not array.size:
        raise no_rows(path.name)
    if names:
        columns = [array[name] for name in names]
    else:
        columns = list(np.array(array).reshape(len(array), -1).T)
    frame = pd.DataFrame({i: _text_or_floats(column) for i, column in enumerate(columns)})
    return Cells(frame, list(names) if names else None, format="numpy array")


def _text_or_floats(column: NDArray) -> NDArray:
    if column.dtype.kind in "US":
        return column.astype(str).astype(object)
    return column.astype(np.float64)
