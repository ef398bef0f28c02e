"""Finding the table in the first rows of a file: separator, header, and the start of the data."""

import csv
import itertools
import math
import re
from collections import Counter
from typing import Literal, NamedTuple, Self

from kernelscope.data.tables.cells import to_number
from kernelscope.io.tables.quotes import lines_with_stray_quotes, with_quotes_as_text

SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
SAMPLE_ROWS = 400  # enough to find the layout
Rows = list[list[str]]
_HEADER_WORDS = {"label", "class", "target", "id", "name", "sample", "species", "index"}
_COMMENT = re.compile(r"\s*(#|%|//)(?![A-Z/0]+[!?]|N/A)")  # but not #DIV/0! or #N/A
_CENSORED = re.compile(r"\s*[<>≤≥]=?\s*[\d.,]+\s*")  # beyond what an instrument can measure
_UNIT = re.compile(r".{0,7}|\s*[(\[].*|.*[/%°^²³].*|[a-z]+(s|ion|ent|less)")
_LONGEST_CELL = 2**31 - 1
_SEPARATOR_SAMPLE_LINES = 60
_COLUMN_SAMPLE_ROWS = 40
# A separator's score is the fraction of rows with the usual width, plus these tie-breakers.
_TRUST_WEIGHT = 0.02
_NUMBERS_WEIGHT = 0.3
_LEAST_SEPARATOR_SCORE = 0.5


def split_lines(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The rows, and the line on which each starts."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    starts = [0]
    for cells in reader:
        rows.append(cells)
        starts.append(reader.line_num)
    return rows, starts


class _Merit(NamedTuple):
    score: float
    trust: int = 0
    width: int = 0


def guess_separator(lines: list[str]) -> str:
    """The one that gives the most rows of one width; among equals, the most numbers."""
    sample = lines[:_SEPARATOR_SAMPLE_LINES]
    if _is_one_column_with_decimal_commas(sample):
        return ";"
    merits = {separator: _merit(sample, separator) for separator in SEPARATORS}
    best = max(merits, key=lambda separator: merits[separator])
    return best if merits[best].score > _LEAST_SEPARATOR_SCORE else ","


def _is_one_column_with_decimal_commas(lines: list[str]) -> bool:
    texts = [line.strip() for line in lines if line.strip()]
    if len(texts) < 2:
        return False
    name, *values = texts
    return "," not in name and all(re.fullmatch(r"-?\d+,\d+", value) for value in values)


def _merit(lines: list[str], separator: str) -> _Merit:
    stray = lines_with_stray_quotes(lines, separator)
    try:
        rows, _ = split_lines(list(with_quotes_as_text(lines, separator, stray)), separator)
    except csv.Error:
        return _Merit(score=-1)
    rows = [row for row in rows if _has_content(row)]
    rows_by_width = Counter(len(row) for row in rows if len(row) > 1)
    if not rows_by_width:
        return _Merit(score=0)
    width = max(rows_by_width, key=lambda each: (rows_by_width[each], each))
    cells = [cell for row in rows[-10:] for cell in row[:50]]
    numbers = sum(_kind(cell) != "text" for cell in cells)
    if separator == " " and all(map(_has_uncut_text, rows[-10:])):
        numbers = 0  # they are the ends of names, as in "a1,stage 2"
    # A comma may be a decimal mark, and a space part of a word; the others hardly are.
    trust = {",": 1, " ": 0}.get(separator, 2)
    regularity = rows_by_width[width] / len(rows)
    score = regularity + _TRUST_WEIGHT * trust + _NUMBERS_WEIGHT * numbers / len(cells)
    return _Merit(score, trust, width)


def _has_uncut_text(row: list[str]) -> bool:
    return any(_kind(cell) == "text" and re.search("[,;|]", cell) for cell in row)


def _filled_count(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_comment(row: list[str]) -> bool:
    return bool(row and _COMMENT.match(row[0]))


def _has_content(row: list[str]) -> bool:
    return _filled_count(row) > 0 and not _is_comment(row)


def _kind(cell: str) -> Literal["text", "missing", "number"]:
    """With either decimal mark."""
    number = to_number(cell)
    if number is None:
        number = to_number(cell, decimal=",")
    if number is None:
        return "text"
    return "missing" if math.isnan(number) else "number"


class _Columns(NamedTuple):
    """What rows of data look like, judged from rows well below any title or header."""

    width: int
    numeric: list[bool]
    occupied: int  # how many columns hold anything
    last_is_empty: bool

    @classmethod
    def of(cls, rows: Rows) -> Self:
        width = Counter(map(len, rows)).most_common(1)[0][0]
        columns = list(itertools.zip_longest(*rows, fillvalue=""))[:width]
        kinds = [Counter(map(_kind, cells)) for cells in columns]
        return cls(
            width=width,
            numeric=[count["number"] > count["text"] for count in kinds],
            occupied=sum(count["number"] + count["text"] > 0 for count in kinds),
            last_is_empty=kinds[-1]["missing"] == len(rows),
        )

    def numeric_cells(self, row: list[str]) -> list[str]:
        return [cell for cell, is_numeric in zip(row, self.numeric, strict=False) if is_numeric]

    def is_full(self, row: list[str]) -> bool:
        """Whether a row has enough cells to be a header or data, as opposed to a title."""
        filled = _filled_count(row)
        if filled > self.occupied / 2:
            return True
        # A header may leave the cell above the row names blank.
        has_blank_corner = len(row) == self.width and self.width > 1 and not row[0].strip()
        return has_blank_corner and self.occupied > 1 and filled >= self.occupied - 1

    def is_data(self, row: list[str]) -> bool:
        if not any(self.numeric):
            return self.is_full(row)
        kinds = Counter(map(_kind, self.numeric_cells(row)))
        if kinds["number"] > 2 * kinds["text"]:
            return True
        return not kinds["text"] and len(row) >= self.width and self.is_full(row)


class Layout(NamedTuple):
    names: list[str] | None
    start: int  # the first row of data
    width: int
    numeric: list[bool]
    skipped: int  # rows above the table that held something


def find_layout(rows: Rows, header: str) -> Layout:
    """`header` is "auto", "yes" or "no". Some row must hold something."""
    used = [i for i, row in enumerate(rows) if _has_content(row)]
    if not used:  # what looks like comments is all there is
        used = [i for i, row in enumerate(rows) if _filled_count(row)]
    lower_half = used[len(used) // 2 :]
    columns = _Columns.of([rows[i] for i in lower_half[:_COLUMN_SAMPLE_ROWS]])
    name_rows, start = _find_header(rows, used, columns, header)
    names = _joined(*name_rows) if name_rows else None
    if name_rows and not _is_comment(name_rows[0]):
        # Below the names, a row such as "#1,5.2,7" is data, as it would be further down.
        while _is_comment(above := rows[start - 1]) and len(above) == columns.width:
            if not (columns.is_full(above) and columns.is_data(above)):
                break
            start -= 1
    if names and len(names) == columns.width - 1 and not columns.last_is_empty:
        names = ["", *names]  # as R writes row names
    skipped = sum(1 for row in rows[:start] if _filled_count(row)) - len(name_rows)
    return Layout(names, start=start, width=columns.width, numeric=columns.numeric, skipped=skipped)


def _find_header(rows: Rows, used: list[int], columns: _Columns, header: str) -> tuple[Rows, int]:
    """The rows that name the columns, if any do, and the first row of data."""
    start = next((i for i in used if columns.is_data(rows[i])), len(rows))
    body = [rows[i] for i in used if i >= start][:_COLUMN_SAMPLE_ROWS]
    above = [i for i in used if i < start and columns.is_full(rows[i])]
    while above and _is_data_with_text(rows[above[-1]], body, columns, may_be_alone=len(above) < 2):
        if header == "yes" and len(above) == 1:
            break
        start = above.pop()
    if header_rows := _header_rows(rows, above):
        top = header_rows[0]
        if header == "no":
            return [], top
        if len(header_rows) == 1:  # rows with stray text are data all the same
            between = [i for i in used if top < i < start]
            start = next((i for i in between if "number" in map(_kind, rows[i])), start)
        elif not _are_units(upper=rows[top], lower=rows[top + 1]):
            return rows[top : top + 2], start
        return [rows[top]], start
    if header == "no" or start == len(rows):
        return [], start
    if header == "auto" and (names := _commented_header(rows[:start], columns.width)):
        return [names], start
    if header == "yes" or _is_header(rows[start], [rows[i] for i in used if i > start], columns):
        return [rows[start]], start + 1
    return [], start


def _is_data_with_text(row: list[str], body: Rows, columns: _Columns, may_be_alone: bool) -> bool:
    """Whether a row just above the plain data is data too, although it has text for some numbers.

    One sign is not enough for a row that may be the only header: its numbers can be years.
    """
    cells = columns.numeric_cells(row)
    has_numbers = "number" in map(_kind, cells)
    is_censored = any(map(_CENSORED.fullmatch, cells))
    has_a_class = row not in body and any(
        not is_numeric and _kind(cell) == "text" and cell in below
        for cell, is_numeric, below in zip(
            row, columns.numeric, itertools.zip_longest(*body), strict=False
        )
    )
    return has_numbers + is_censored + has_a_class >= (2 if may_be_alone else 1)


def _header_rows(rows: Rows, candidates: list[int]) -> list[int]:
    """Of the full rows above the data: the last one, or the last two if they belong together."""
    if not candidates:
        return []
    lower = candidates[-1]
    upper = lower - 1
    if upper in candidates and _filled_count(rows[upper]) >= _filled_count(rows[lower]):
        return [upper, lower]
    # Above names that repeat, even a sparse row names their groups, and is no title.
    has_groups = upper >= 0 and _filled_count(rows[upper]) > 1 and _has_repeats(rows[lower])
    return [upper, lower] if has_groups and not _is_comment(rows[upper]) else [lower]


def _has_repeats(row: list[str]) -> bool:
    names = [cell.strip() for cell in row if cell.strip()]
    return len(set(names)) < len(names)


def _are_units(upper: list[str], lower: list[str]) -> bool:
    """As against the second halves of names."""
    if _has_repeats(upper) or _filled_count(upper) < _filled_count(lower):
        return False
    cells = [cell for cell in lower if cell.strip()]
    return sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= len(cells) / 2


def _joined(upper: list[str], lower: list[str] | None = None) -> list[str]:
    """Such as "Nuclei Area". A group's name holds until the next one."""
    if lower is None:
        return upper
    names = []
    group = ""
    for above, below in itertools.zip_longest(upper, lower, fillvalue=""):
        group = above.strip() or group
        is_whole_name = not below.strip() or below.strip() == group
        names.append(above if is_whole_name else f"{group} {below}")
    return names


def _commented_header(rows: Rows, width: int) -> list[str] | None:
    """The names in a comment just above the data, as numpy.savetxt writes them."""
    last = next((row for row in reversed(rows) if _filled_count(row)), None)
    if not last or not _is_comment(last):
        return None
    first_name = last[0].strip().lstrip("#%/ ")
    if first_name:
        names = [first_name, *last[1:]]
    elif len(last) == width:  # the mark itself names a column, as "#" may
        names = last
    else:
        names = last[1:]
    if len(names) == width and _filled_count(names) >= max(2, width - 1):
        return names
    return None


def _is_header(row: list[str], body: Rows, columns: _Columns) -> bool:
    """Whether a first row that looks like data is a header, as of wavelengths, years or 0, 1, 2."""
    if any(cell.strip().casefold() in _HEADER_WORDS for cell in row):
        return True
    if not any(columns.numeric):  # a category recurs in its column; a name does not
        body_columns = itertools.zip_longest(*body)
        recurring = sum(cell in below for cell, below in zip(row, body_columns, strict=False))
        return recurring <= len(row) / 2

    def rises_evenly(cells: list[str]) -> bool:
        values = [to_number(cell) or 0 for cell in columns.numeric_cells(cells)]
        steps = {round(b - a, 6) for a, b in itertools.pairwise(values)}
        return len(values) >= 3 and len(steps) == 1 and min(steps) > 0

    return len(body) >= 3 and rises_evenly(row) and not any(map(rises_evenly, body[:20]))
