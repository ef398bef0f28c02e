"""Finding the table in the first rows of a file: separator, header, and the start of the data."""

import csv
import itertools
import math
import re
from collections import Counter
from typing import NamedTuple

from kernelscope.data.tables.cells import to_number

SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
Rows = list[list[str]]
_HEADER_WORDS = {"label", "class", "target", "id", "name", "sample", "species", "index"}


def split_lines(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The rows, and the line on which each starts."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader, rows, starts = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], [0]
    for cells in reader:
        rows.append(cells)
        starts.append(reader.line_num)
    return rows, starts


def guess_separator(lines: list[str]) -> str:
    """The one that gives the most rows of one width; among equals, the most numbers."""

    def merit(separator: str) -> tuple:
        try:
            rows = [
                row
                for row in split_lines(lines[:60], separator)[0]
                if _filled(row) and not _is_comment(row)
            ]
        except csv.Error:
            return (-1,)
        widths = Counter(map(len, rows))
        width = max(widths, key=lambda w: (widths[w] * (w > 1), w), default=1)
        if width == 1:
            return (0.0, 0, 0)
        cells = [cell for row in rows[-10:] for cell in row[:50]]
        numeric = sum(
            to_number(cell) is not None or to_number(cell, ",") is not None for cell in cells
        )
        # A comma may be a decimal mark, and a space part of a word; the others hardly are.
        trust = {",": 1, " ": 0}.get(separator, 2)
        return widths[width] / len(rows) + 0.02 * trust + 0.3 * numeric / len(cells), trust, width

    name, *values = [line.strip() for line in lines[:60] if line.strip()] or [""]
    if values and "," not in name and all(re.fullmatch(r"-?\d+,\d+", value) for value in values):
        return ";"  # one named column, with decimal commas
    best = max(SEPARATORS, key=merit)
    return best if merit(best)[0] > 0.5 else ","


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_comment(row: list[str]) -> bool:
    return bool(row and re.match(r"\s*(#|%|//)(?![A-Z/0]+[!?]|N/A)", row[0]))


def _kind(cell: str) -> str:
    number = to_number(cell)
    number = to_number(cell, ",") if number is None else number
    return "text" if number is None else "gap" if math.isnan(number) else "number"


class Layout(NamedTuple):
    names: list[str] | None
    start: int  # the first row of data
    width: int
    numeric: list[bool]
    skipped: int  # rows above the table that held something


def find_layout(rows: Rows, header: str) -> Layout:
    used = [i for i, row in enumerate(rows) if _filled(row) and not _is_comment(row)]
    used = used or [i for i, row in enumerate(rows) if _filled(row)]
    lower = [rows[i] for i in used[len(used) // 2 :][:40]]
    width = Counter(map(len, lower)).most_common(1)[0][0]
    votes = [Counter(map(_kind, cells)) for cells in itertools.zip_longest(*lower, fillvalue="")][
        :width
    ]
    numeric = [vote["number"] > vote["text"] for vote in votes]
    occupied = sum(vote["number"] + vote["text"] > 0 for vote in votes)

    def is_full(row: list[str]) -> bool:
        return _filled(row) > occupied / 2 or (
            _filled(row) >= occupied - 1 >= 1 < len(row) == width and not row[0].strip()
        )

    def is_data(row: list[str]) -> bool:
        kinds = Counter(
            _kind(cell) for cell, is_numeric in zip(row, numeric, strict=False) if is_numeric
        )
        if not any(numeric):
            return is_full(row)
        return kinds["number"] > 2 * kinds["text"] or (
            not kinds["text"] and len(row) >= width and is_full(row)
        )

    start = next((i for i in used if is_data(rows[i])), len(rows))
    above = [i for i in used if i < start and is_full(rows[i])]
    while len(above) > 1 and (
        above[1] != above[0] + 1
        or len(above) > 2
        or _filled(rows[above[0]]) < _filled(rows[above[1]])
    ):
        above.pop(0)  # a header may have a row of units under it, but not a gap
    top = above[0] if above else start
    names: list[str] | None = rows[top] if above else None
    if header == "no":
        names, start = None, top
    elif not above and start < len(rows):
        body = [rows[i] for i in used if i > start]
        commented = _commented_header(rows[:start], width) if header == "auto" else None
        if commented:
            names, top = commented, max(i for i in range(start) if _filled(rows[i]))
        elif header == "yes" or _names_columns(rows[start], body, numeric):
            names, start = rows[start], start + 1
    elif len(above) == 1 and top + 1 < start:  # rows with stray text are data all the same
        start = next(
            (i for i in used if top < i < start and "number" in map(_kind, rows[i])), start
        )
    if names and len(names) == width - 1 and votes[-1]["gap"] < len(lower):
        names = ["", *names]  # as R writes row names
    skipped = sum(bool(_filled(row)) for row in rows[:start]) - (names is not None)
    return Layout(names, start, width, numeric, skipped)


def _commented_header(rows: Rows, width: int) -> list[str] | None:
    """As numpy.savetxt writes it."""
    last = next((row for row in reversed(rows) if _filled(row)), None)
    if not last or not _is_comment(last):
        return None
    first = last[0].strip().lstrip("#%/ ")
    names = last if not first and len(last) == width else [first, *last[1:]] if first else last[1:]
    return names if len(names) == width and _filled(names) >= max(2, width - 1) else None


def _names_columns(row: list[str], body: Rows, numeric: list[bool]) -> bool:
    """Whether a first row like the others is a header, as of wavelengths, years or 0, 1, 2."""
    if any(cell.strip().casefold() in _HEADER_WORDS for cell in row):
        return True
    if not any(numeric):  # a category recurs in its column; a name does not
        columns = itertools.zip_longest(*body)
        return sum(cell in below for cell, below in zip(row, columns, strict=False)) <= len(row) / 2

    def evenly_rising(cells: list[str]) -> bool:
        values = [
            to_number(cell) or 0
            for cell, is_numeric in zip(cells, numeric, strict=False)
            if is_numeric
        ]
        steps = {round(b - a, 6) for a, b in itertools.pairwise(values)}
        return len(values) >= 3 and len(steps) == 1 and min(steps) > 0

    return len(body) >= 3 and evenly_rising(row) and not any(map(evenly_rising, body[:20]))
