"""Labels from a file of their own, with the columns `id` and `label`, in place of a table's."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.tables.cells import folded
from kernelscope.data.tables.column import Column, text_column
from kernelscope.data.tables.findings import marker_notices
from kernelscope.data.tables.table import Table
from kernelscope.io.tables.reading import read_table
from kernelscope.io.text import decode_text
from kernelscope.io.writing import without_text_mark
from kernelscope.workflows.steps import Node, Source, step

_ID = "id"
_LABEL = "label"
_DECIMAL = re.compile(r"\d+\.\d+")
_MOST_IDS_SEARCHED = 5000  # for one that is nearly the unknown one


def _plain(name: str) -> str:
    """An id without what Windows, macOS, a shell or a spreadsheet may do to it."""
    name = without_text_mark(name.strip()).replace("\\", "/").removeprefix("./")
    if _DECIMAL.fullmatch(name):  # 3.0 for 3
        return name.rstrip("0").rstrip(".")
    return unicodedata.normalize("NFC", name)


def find_rows(table: Table, ids: Sequence[str]) -> list[int | None]:
    """The row of each id, or None."""
    rows = {name: row for row, name in enumerate(table.ids)}
    if any(name not in rows for name in ids):
        rows = {_plain(name): row for name, row in rows.items()} | rows
    return [rows.get(name, rows.get(_plain(name))) for name in ids]


def _has_own_ids(table: Table) -> bool:
    return any(list(map(str.strip, each.texts())) == table.ids for each in table.having("id"))


def unknown_ids(table: Table, unknown: Sequence[str]) -> str:
    """The cause and the way out."""
    text = f"{table.path.name} has no row with the id {listed(unknown)}."
    if not _has_own_ids(table):
        return (
            f"{text} No id column tells its rows apart, so their ids are the numbers from 1 to "
            f"{len(table):,}. Use those, or name a column with --id."
        )
    first = _plain(unknown[0])
    # Most often a folder is missing before the name, or there is one too many.
    near = [name for name in table.ids if name.endswith(f"/{first}") or first.endswith(f"/{name}")]
    near = near or difflib.get_close_matches(first, table.ids[:_MOST_IDS_SEARCHED], 1, cutoff=0.85)
    hint = f"Is it '{near[0]}'?" if near else f"Its ids are such as '{table.ids[0]}'."
    return f"{text} {hint} 'kernelscope describe' lists them all."


def id_notices(table: Table) -> list[Notice]:
    """Say so if ids are row numbers, which could be mistaken for the values of a column."""
    if _has_own_ids(table):
        return []
    if columns := table.having("id"):
        text = f"'{columns[0].name}' has repeats or gaps, so the ids are row numbers, from 1."
        return [Notice("warning", "ids-are-row-numbers", text)]
    text = "There is no id column, so the ids are row numbers, from 1."
    return [Notice("info", "ids-are-row-numbers", text)]


@step("unlabelled table")
def _drop_labels(table: Table) -> Table:
    """The label column is ignored even if it was only guessed: its values may not decide."""
    column = table.label_column
    if column is None:
        return table
    text = f"The labels in '{column.name}' are not used."
    if folded(column.name) != _LABEL:
        text += f" If that column is a measurement, use it with --features '{column.name}'."
    notices = (*table.reading_notices, Notice("info", "own-labels-unused", text))
    return replace(table.with_roles({column.name: "ignored"}), reading_notices=notices)


def _as_typed(path: Path) -> list[Column] | None:
    """The ids and labels of a plain CSV, cell for cell; None for any other file.

    `read_table` would take the label 1.10 for a number, and text above numbers for a header.
    """
    try:
        lines = io.StringIO(decode_text(path.read_bytes()), newline="")
        header, *rows = filter(any, csv.reader(lines, strict=True))
        names = list(map(folded, header))
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        return [text_column(name, map(without_text_mark, columns[name])) for name in (_ID, _LABEL)]
    except (OSError, ValueError, KeyError, csv.Error):
        return None


def _read_columns(path: Path) -> tuple[list[Column], list[Notice]]:
    if columns := _as_typed(path):
        return columns, []
    sheet = read_table(path, header="yes")
    try:
        columns = [sheet.columns[index] for index in sheet.find([_ID, _LABEL])]
    except InputError as error:
        text = f"{error} A file of labels needs the columns 'id' and 'label' in its first row."
        raise InputError("not-labels", text) from error
    notices = [each._replace(text=f"{path.name}: {each.text}") for each in sheet.reading_notices]
    return columns, notices


def _read_pairs(source: Source, keep_na: bool) -> tuple[list[str], list[str], list[Notice]]:
    """The ids that have a label, their labels, and what the reader had to say."""
    (ids, labels), notices = _read_columns(source.path)
    labels = replace(labels, keeps_markers=keep_na)
    notices += marker_notices(labels)
    codes, names, _ = labels.categories
    rows = np.flatnonzero(codes >= 0)
    if not len(rows):
        text = f"Every label in {source.path.name} is blank. Fill in a few for each class."
        raise InputError("no-labels", text)
    return ids.texts(rows), [names[code] for code in codes[rows]], notices


@step("labels from a file")
def _add_labels(table: Table, source: Source) -> Table:
    """A label that cannot be used is an error among the notices, and the rest are used."""
    keep_na = any(column.keeps_markers for column in table.columns)
    ids, labels, notices = _read_pairs(source, keep_na=keep_na)
    name = source.path.name
    cells = np.full(len(table), "", object)
    unknown = []
    conflicts = {}
    for given_id, row, label in zip(ids, find_rows(table, ids), labels, strict=True):
        if row is None:
            unknown.append(given_id)
        elif cells[row] in ("", label):
            cells[row] = label
        else:
            conflicts[row] = given_id
    cells[list(conflicts)] = ""
    if len(unknown) == len(ids):
        raise InputError("unknown-id", f"No id in {name} is known. {unknown_ids(table, unknown)}")
    if unknown:
        text = f"Left out: {counted(len(unknown), 'label')} in {name}."
        notices.append(Notice("error", "unknown-id", f"{text} {unknown_ids(table, unknown)}"))
    if conflicts:
        text = (
            f"Left out, since {name} has different labels for the same id: "
            f"{listed(list(conflicts.values()))}. Keep one label for each."
        )
        notices.append(Notice("error", "conflicting-labels", text))
    labelled = table.with_column(Column(_LABEL, cells, keeps_markers=keep_na), "label")
    return replace(labelled, reading_notices=tuple(notices))


def labelled_by(table: Node[Table], source: Source) -> tuple[Node[Table], Node[Table]]:
    """The table without its own labels, and that with those of the file.

    The `reading_notices` of the second are those of the file.
    """
    unlabelled = _drop_labels.node(table=table)
    return unlabelled, _add_labels.node(table=unlabelled, source=source)
