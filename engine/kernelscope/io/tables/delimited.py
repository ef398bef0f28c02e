"""The cells of delimited text."""

import gzip
import io
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.tables.cells import MISSING_MARKERS
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.pictures import PATH
from kernelscope.data.tables.roles import is_named_as_id
from kernelscope.io.libraries import warnings_ignored
from kernelscope.io.tables import sources
from kernelscope.io.tables.layout import (
    SAMPLE_ROWS,
    SEPARATORS,
    Layout,
    Rows,
    find_layout,
    guess_separator,
    split_lines,
)
from kernelscope.io.tables.quotes import lines_with_stray_quotes, with_quotes_as_text
from kernelscope.io.tables.sources import Cells, check_cells, decimal_mark, no_rows
from kernelscope.io.text import encoding_of

# The layout is found in a sample from the start of the file.
_SAMPLE_CHARACTERS = 480_000
_FEWEST_SAMPLE_LINES = 8
_LONGEST_LINE = 50_000_000
_BLOCK_BYTES = 4_000_000
_CONTROL_CODE = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_START_CHARACTERS = 4096  # which tell text from other bytes
_MOST_CONTROL_SHARE = 0.02  # of the characters of text; a tenth of random bytes are such codes
_VERBATIM = re.compile(r"\s*(0\d+|\d{16,})\s*")  # codes that a number would not give back
_PADDING = "\0\x1a"  # with which old programs end a file


def read(path: Path, *, header: str, decimal: str) -> Cells:
    with sources.open_unpacked(path) as stream:
        line_count = _count_lines(path.name, stream)
        stream.seek(0)
        content = stream.read()
        encoding = encoding_of(content)
        has_quotes = b'"' in content
        del content
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        cells = _parse(
            path.name,
            text,
            line_count=line_count,
            has_quotes=has_quotes,
            header=header,
            decimal=decimal,
        )
    cells.format += f", {encoding.removesuffix('-sig')}"
    if isinstance(stream, gzip.GzipFile):
        cells.format += ", gzip"
    return cells


def _count_lines(name: str, stream: IO[bytes] | gzip.GzipFile) -> int:
    """It counts the cells too, by what separates them, so nothing is held of too large a file."""
    line_count = 0
    cells = 0
    while block := stream.read(_BLOCK_BYTES):
        progress.checkpoint()
        sources.check_unpacked_size(name, stream.tell())
        codes = np.frombuffer(block, np.uint8)
        lines = int(np.count_nonzero(codes == ord("\n"))) or block.count(b"\r")
        line_count += lines
        separators = max(np.count_nonzero(codes == ord(each)) for each in ",\t;|")
        if separators < lines:  # then spaces separate the cells, if anything does
            is_space = codes <= ord(" ")
            cells += int(np.count_nonzero(is_space[1:] & ~is_space[:-1]))
        else:
            cells += lines + int(separators)
        check_cells(name, cells, are_all=False)
    return line_count


def _sample(name: str, text: IO[str]) -> list[str]:
    lines: list[str] = []
    length = 0
    while len(lines) < SAMPLE_ROWS:
        if length >= _SAMPLE_CHARACTERS and len(lines) >= _FEWEST_SAMPLE_LINES:
            break
        line = text.readline(_LONGEST_LINE)
        if not line:
            break
        if len(line) == _LONGEST_LINE:
            raise InputError("too-large", f"{name} has a line of over 50 MB. Is it a table?")
        lines.append(line)
        length += len(line)
    start = "".join(lines)[:_START_CHARACTERS].rstrip(_PADDING)
    if "\0" in start or len(_CONTROL_CODE.findall(start)) > _MOST_CONTROL_SHARE * len(start) + 1:
        formats = "CSV, TSV, text, gzip, xlsx, npy, Parquet, h5ad, FCS or ARFF"
        raise InputError("not-a-table", f"{name} is not a table. Use {formats}.")
    return lines


def _parse(
    name: str, text: IO[str], *, line_count: int, has_quotes: bool, header: str, decimal: str
) -> Cells:
    lines = _sample(name, text)
    separator = guess_separator(lines)
    notices = []
    text.seek(0)
    if has_quotes and (stray := lines_with_stray_quotes(text, separator)):
        text.seek(0)
        text = io.StringIO("".join(with_quotes_as_text(text, separator, numbers=stray)))
        lines = _sample(name, text)
        said = (
            f"Stray quotes in {counted(len(stray), 'line')} were read as text; "
            f"the first is in line {min(stray) + 1:,}."
        )
        notices.append(Notice("warning", "stray-quotes", said))
    rows, start_lines = split_lines(lines, separator)
    if not any(cell.strip() for row in rows for cell in row):
        raise no_rows(name)
    layout = find_layout(rows, header)
    body = rows[layout.start :]
    if not body:
        raise no_rows(name)
    notices += sources.skipped_notice(layout)
    name_count = len(layout.names or ())
    widest = max(name_count, *map(len, body))
    check_cells(name, (line_count - start_lines[layout.start]) * widest)  # short rows are padded

    def read_frame(mark: str) -> pd.DataFrame:
        options = {
            "sep": r"\s+" if separator == " " else separator,
            "decimal": "." if separator == mark else mark,
            "skipinitialspace": separator != "\t" and f'{separator} "' in "".join(lines),
        }
        return _read_frame(
            name,
            text,
            skipped_lines=start_lines[layout.start],
            width=widest + 1,  # room for a trailing separator
            text_columns=_text_columns(body, layout),
            options=options,
        )

    usual_mark = "." if separator == "," else ","
    sampled = [cell for row in body[:100] for cell in row[:100]]
    mark, doubts = decimal_mark(decimal, sampled, if_unclear=usual_mark)
    frame = read_frame(mark)
    if mark == "." and (later := _numbers_with_commas(frame, layout)):
        mark, doubts = decimal_mark(decimal, [*sampled, *later], if_unclear=usual_mark)
        if mark == ",":
            frame = read_frame(mark)
    width = max(layout.width, name_count)
    _check_row_lengths(name, frame, width)
    notices += doubts
    if has_quotes:
        notices += _swallowed_rows_notice(frame, separator, layout.width)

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
    verbatim.update(i for i, name in enumerate(names) if is_named_as_id(name))
    if PATH in names and any(map(look_of, names)):  # labels and metadata, such as "1.0"
        verbatim.update(range(names.index(PATH)))
    return verbatim | {i for i, is_numeric in enumerate(layout.numeric) if not is_numeric}


def _read_frame(
    name: str,
    text: IO[str],
    *,
    skipped_lines: int,
    width: int,
    text_columns: set[int],
    options: dict[str, Any],
) -> pd.DataFrame:
    """The rows of data, with each column all numbers or all text. `options` go to pandas."""

    def read(as_text: set[int]) -> pd.DataFrame:
        text.seek(0)
        for _ in range(skipped_lines):
            text.readline()
        with warnings_ignored():  # of mixed types, which are read again
            return pd.read_csv(
                text,
                names=range(width),
                dtype=dict.fromkeys(as_text, object),
                na_values={i: [""] if i in as_text else MISSING_MARKERS for i in range(width)},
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
        where = f" near line {int(line[1]) + skipped_lines:,}" if line else ""
        cause = "a quote that is never closed" if "EOF" in str(error) else "more cells than columns"
        raise InputError("ragged", f"{name} has {cause}{where}. Correct that line.") from error
    return frame


def _numbers_with_commas(frame: pd.DataFrame, layout: Layout) -> list[str]:
    """The first rows may hold whole numbers alone, and so say nothing of the decimal mark."""
    found = []
    for index, is_numeric in enumerate(layout.numeric):
        if is_numeric and frame[index].dtype == object:
            found += [cell for cell in frame[index].dropna().unique() if "," in cell][:100]
    return found


def _check_row_lengths(name: str, frame: pd.DataFrame, width: int) -> None:
    """Refuse a row with values past the last column, unless it is a comment."""
    for row in np.flatnonzero(frame.iloc[:, width:].notna().any(axis=1)):
        if not str(frame.iat[row, 0]).startswith("#"):
            text = f"{name} has more cells than columns in data row {row + 1:,}."
            raise InputError("ragged", text + " Put quotes around a cell that holds the separator.")


def _swallowed_rows_notice(frame: pd.DataFrame, separator: str, width: int) -> list[Notice]:
    """For quoted cells whose further lines look like whole rows."""
    if width < 3 or separator == " ":
        return []
    lines = [
        line
        for _, cells in frame.select_dtypes(object).items()
        for cell in cells.dropna().tolist()
        if "\n" in cell
        for line in cell.split("\n")[1:]
        if line.count(separator) == width - 1
    ]
    if not lines:
        return []
    text = (
        f"Quotes make {counted(len(lines), 'line')} part of a cell, such as '{lines[0][:40]}'. "
        "If those are rows, remove the stray quotes."
    )
    return [Notice("warning", "rows-in-quotes", text)]
