"""The cells of an Excel sheet, through python-calamine."""

import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.io.libraries import damaged
from kernelscope.io.tables import sheet_xml, sources
from kernelscope.io.tables.layout import SAMPLE_ROWS, find_layout
from kernelscope.io.tables.sources import Cells, check_cells, no_rows

_FEWEST_TABLE_ROWS = 5  # a sheet with fewer may be a cover
_SAMPLE_TEXTS = 200  # of each column, from which the decimal mark is guessed
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,14}")  # that a float gives back as it was typed
_SAVE_AGAIN = "Open the file in Excel or LibreOffice, and save it again."


class _Sheet(NamedTuple):
    title: str
    cells: NDArray  # of Python's own values, with "" for none; every row holds something
    first_column: int
    unsaved: dict[int, int]  # for a column, how many of its formulas have no value


def read(path: Path, *, sheet: str | None, header: str, decimal: str) -> Cells:
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        sources.check_unpacked_size(path.name, sum(each.file_size for each in archive.infolist()))
        if sheet_xml.WORKBOOK not in archive.namelist():
            text = f"{path.name} is an archive, not a table. Unpack it, or save it as xlsx or CSV."
            raise InputError("not-a-table", text)
        try:
            book = CalamineWorkbook.from_filelike(file)
            chosen = _pick_sheet(path.name, archive, book, _candidates(path.name, book, sheet))
        except CalamineError as error:
            raise damaged(path, error) from error
    if not chosen.cells.size:
        if chosen.unsaved:
            text = f"The formulas in {path.name} have no saved values. {_SAVE_AGAIN}"
            raise InputError("unsaved-formulas", text)
        raise no_rows(path.name)

    sample = [[_as_text(cell, ".") for cell in row] for row in chosen.cells[:SAMPLE_ROWS]]
    layout = find_layout(sample, header)
    columns = list(chosen.cells[layout.start :].T)
    # A number is never parsed again, so only what was typed as text tells the decimal mark.
    typed = [
        text
        for cells in columns
        for text in [cell for cell in cells if isinstance(cell, str) and cell][:_SAMPLE_TEXTS]
    ]
    mark, doubts = sources.decimal_mark(decimal, typed, if_unclear=".")
    notices = [*sources.skipped_notice(layout), *doubts, *_formula_notice(chosen, layout.names)]
    if len(book.sheet_names) > 1:
        text = f"Sheet '{chosen.title}' of {listed(book.sheet_names)}."
        notices.append(Notice("info", "sheets", text))
    frame = pd.DataFrame({index: _column(cells, mark) for index, cells in enumerate(columns)})
    description = f"Excel sheet '{chosen.title}'"
    return Cells(frame, layout.names, format=description, decimal=mark, notices=notices)


def _candidates(name: str, book: CalamineWorkbook, wanted: str | None) -> list[str]:
    """A hidden sheet is read only if it is named."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    titles = [each.name for each in sheets]
    if not titles:
        raise no_rows(name)
    if wanted is None:
        return [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible] or titles
    if wanted not in titles:
        raise InputError("no-such-sheet", f"{name} has no sheet '{wanted}', only {listed(titles)}.")
    return [wanted]


def _pick_sheet(
    name: str, archive: zipfile.ZipFile, book: CalamineWorkbook, titles: list[str]
) -> _Sheet:
    """The fullest, reading only up to the first that holds a table."""
    sheets = []
    for title in titles:
        sheets.append(_read_sheet(name, archive, book, title))
        rows, width = sheets[-1].cells.shape
        if rows >= _FEWEST_TABLE_ROWS and width > 1:
            break
    return max(sheets, key=lambda each: each.cells.size)


def _read_sheet(name: str, archive: zipfile.ZipFile, book: CalamineWorkbook, title: str) -> _Sheet:
    survey = sheet_xml.survey(archive, title)
    # calamine allocates the whole rectangle, and ends the process if it cannot.
    advice = f"Its sheet '{title}' reaches to {survey.corner}: delete any stray cells out there."
    check_cells(name, survey.rows * survey.columns, advice=advice)
    sheet = book.get_sheet_by_name(title)
    progress.checkpoint()
    if sheet.start is None:
        return _Sheet(title, np.empty((0, 0), object), 0, survey.unsaved)
    top, left = sheet.start
    cells = np.array(sheet.to_python(), object)
    is_filled = cells != ""
    for (row, column), (last_row, last_column) in sheet.merged_cell_ranges or ():
        if not (0 <= row - top < sheet.height and 0 <= column - left < sheet.width):
            continue
        is_title = row == last_row and column == left and is_filled[row - top].sum() == 1
        if not is_title:
            merged = cells[row - top : last_row - top + 1, column - left : last_column - left + 1]
            merged[...] = cells[row - top, column - left]
    return _Sheet(title, cells[is_filled.any(axis=1)], left, survey.unsaved)


def _formula_notice(sheet: _Sheet, names: list[str] | None) -> list[Notice]:
    if not sheet.unsaved:
        return []
    named = dict(enumerate(names or (), start=sheet.first_column))
    columns = [named.get(index) or f"column {index + 1}" for index in sorted(sheet.unsaved)]
    formulas = counted(sum(sheet.unsaved.values()), "cell")
    text = f"The formulas in {listed(columns)} have no saved values, which leaves {formulas} empty."
    return [Notice("warning", "unsaved-formulas", f"{text} {_SAVE_AGAIN}")]


def _column(cells: NDArray, decimal: str) -> pd.Series:
    """All numbers or all text, with NaN for a gap."""
    cells = np.where(cells == "", np.nan, cells)
    texts = {cell for cell in cells if isinstance(cell, str)}
    if texts and all(map(_WHOLE_NUMBER.fullmatch, texts)):
        cells = np.array([float(cell) if cell in texts else cell for cell in cells], object)
    if set(map(type, cells)) <= {float, int}:
        numbers = cells.astype(float)
        are_whole = ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)).all()
        return pd.Series(numbers.astype(np.int64) if are_whole else numbers)
    return (
        pd.Series(cells, dtype=object)
        .map(lambda cell: _as_text(cell, decimal), na_action="ignore")
        .astype(object)
    )


def _as_text(cell: Any, decimal: str) -> str:
    """A number is written so that it reads back the same with this decimal mark."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)
