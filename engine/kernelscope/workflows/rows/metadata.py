"""Joining a sheet of metadata, such as wells and treatments, to rows by their images' names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.tables.cells import folded
from kernelscope.io.paths import IMAGE_SUFFIXES
from kernelscope.workflows.steps import Node, Source, step

if TYPE_CHECKING:
    from kernelscope.data.tables.column import Column
    from kernelscope.data.tables.table import Table

_KEY_WORDS = ("file", "image", "picture", "path", "name")


def with_metadata(cells: Node[Table], sheet: Path | None) -> Node[Table]:
    return _join.node(cells=cells, sheet=Source(sheet)) if sheet else cells


@step("cells with metadata")
def _join(cells: Table, sheet: Source) -> Table:
    from kernelscope.io.tables.reading import read_table

    return replace(joined(cells, read_table(sheet.path)), sheet=sheet.path)


def _images_of(table: Table) -> tuple[list[str], list[str], NDArray[np.intp]]:
    """Each image's name and its whole path, and each row's image."""
    if origins := table.origins:
        names = [plane.name for plane in origins.planes]
        paths = [plane.source.absolute().as_posix() for plane in origins.planes]
        return names, paths, origins.plane_of_row
    naming = [each for each in table.columns if folded(each.name) == "image"] + table.having("id")
    if not naming:
        text = (
            f"{table.path.name} names no images, so no metadata can be joined to it. "
            "Give it a column 'image' or 'id', or leave the sheet out."
        )
        raise InputError("nothing-to-join", text)
    distinct, image_of_row = np.unique(naming[0].texts(), return_inverse=True)
    return distinct.tolist(), distinct.tolist(), image_of_row


def _key(text: str) -> str:
    return folded(text).removeprefix("'").replace("\\", "/").removeprefix("./")


def _endings(path: str) -> list[str]:
    """'a/b/c', 'b/c' and 'c'."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _spellings(path: str) -> list[str]:
    """What a sheet may call a file, the most exact first."""
    suffix = PurePosixPath(path).suffix
    bare = path.removesuffix(suffix) if suffix in IMAGE_SUFFIXES else path
    forms = zip(_endings(path), _endings(bare), _endings(bare.removesuffix(".ome")), strict=True)
    return [spelling for form in forms for spelling in form]


def _matches(
    column: Column, names: Sequence[str], spellings: Sequence[list[str]]
) -> list[list[int]]:
    """For each image, the sheet's rows that name it in this column."""
    exact = defaultdict(list)
    by_ending = defaultdict(list)  # for paths of another computer
    for row, text in enumerate(map(_key, column.texts())):
        exact[text].append(row)
        for ending in _endings(text)[1:]:
            by_ending[ending].append(row)
    matches = [next((exact[each] for each in own if each in exact), []) for own in spellings]
    taken = {row for rows in matches for row in rows}
    return [
        rows or [row for row in by_ending.get(name, []) if row not in taken]
        for rows, name in zip(matches, names, strict=True)
    ]


def _key_column(
    sheet: Table, names: Sequence[str], paths: Sequence[str]
) -> tuple[Column, list[list[int]]]:
    """The column that names the most images, with its matches."""
    keys = [_key(name) for name in names]
    spellings = [_spellings(_key(path)) for path in paths]
    candidates = [(column, _matches(column, keys, spellings)) for column in sheet.columns]

    def merit(candidate: tuple[Column, list[list[int]]]) -> tuple[bool, bool, int]:
        # Files named 1.png and so on would also match a column of row numbers or doses.
        column, matches = candidate
        count = sum(map(bool, matches))
        is_named_so = any(word in column.name.lower() for word in _KEY_WORDS)
        return count > 0, is_named_so or not column.is_numeric, count

    column, matches = max(candidates, key=merit)
    if not any(matches):
        text = (
            f"No column of {sheet.path.name} names any of the images. "
            f"It needs one with file names such as '{names[0]}'."
        )
        raise InputError("no-file-names", text)
    return column, matches


def joined(table: Table, sheet: Table) -> Table:
    """The sheet's columns are ignored until they are given another role."""
    from kernelscope.data.tables.column import Column

    names, paths, image_of_row = _images_of(table)
    key, matches = _key_column(sheet, names, paths)
    taken = {folded(column.name) for column in table.columns}
    added = []
    contradicted: set[int] = set()
    for column in sheet.columns:
        if column is key:
            continue
        texts = column.texts()
        values = [{texts[row].strip() for row in rows} - {""} for rows in matches]
        contradicted.update(image for image, found in enumerate(values) if len(found) > 1)
        cells = np.array([min(found) if len(found) == 1 else "" for found in values], object)
        name = column.name
        while folded(name) in taken:
            name += " (sheet)"
        taken.add(folded(name))
        added.append(Column(name, cells[image_of_row], column.decimal))

    text = f"Joined from {sheet.path.name} by '{key.name}': {listed([c.name for c in added])}."
    notices = [Notice("info", "metadata", text)] if added else []
    notices += [n._replace(text=f"{sheet.path.name}: {n.text}") for n in sheet.reading_notices]
    notices += _on_matches(sheet, key, matches, names, contradicted)
    # After the columns that name a row, where they are seen without scrolling.
    roles = table.column_roles
    at = next((i for i, role in enumerate(roles) if role in ("feature", "ignored")), len(roles))
    return replace(
        table,
        columns=(*table.columns[:at], *added, *table.columns[at:]),
        column_roles=(*roles[:at], *("ignored" for _ in added), *roles[at:]),
        reading_notices=(*table.reading_notices, *notices),
    )


def _on_matches(
    sheet: Table,
    key: Column,
    matches: Sequence[list[int]],
    names: Sequence[str],
    contradicted: set[int],
) -> list[Notice]:
    images_of_row = defaultdict(set)
    for name, rows in zip(names, matches, strict=True):
        for row in rows:
            images_of_row[row].add(name)
    texts = key.texts()
    pairs = list(zip(names, matches, strict=True))
    differing = [names[image] for image in sorted(contradicted)]
    repeated = [name for name, rows in pairs if len(rows) > 1 and name not in differing]
    problems = (
        (
            "metadata-missing",
            [name for name, rows in pairs if not rows],
            "has no row for {count}: {names}. Their metadata is empty.",
        ),
        (
            "metadata-unused",
            [text for row, text in enumerate(texts) if row not in images_of_row],
            "names {count} that the table lacks: {names}.",
        ),
        (
            "metadata-duplicates",
            differing,
            "has rows that differ for {count}: {names}. Those cells are empty; keep one row each.",
        ),
        ("metadata-duplicates", repeated, "repeats the row of {count}: {names}."),
        (
            "metadata-ambiguous",
            [texts[row] for row, images in images_of_row.items() if len(images) > 1],
            "has names that fit several images, which all get that row: {names}. "
            "Write each with its subfolder and suffix.",
        ),
    )
    notices = []
    for code, found, wording in problems:
        if distinct := list(dict.fromkeys(found)):
            text = wording.format(count=counted(len(distinct), "image"), names=listed(distinct))
            notices.append(Notice("warning", code, f"{sheet.path.name} {text}"))
    return notices
