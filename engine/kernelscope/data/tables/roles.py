"""Guessing what each column is for."""

import re
from collections.abc import Sequence

import numpy as np

from kernelscope.data.tables.column import Column

MOST_CATEGORIES = 30
_LABEL_NAMES = ("label", "labels", "class", "target", "species", "diagnosis", "outcome")
_WEAK_LABEL_NAMES = ("category", "type", "y", "group", "condition")
_ID = re.compile(
    r"|id|index|idx|row|no|nr|#|unnamed \d+|(row|sample|case) (no|nr|number)|.* id|id .*"
)
_GROUP = re.compile(r"(group|subject|patient|participant|animal|donor|batch)( id)?|.* id")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced)).casefold()


def _is_whole(column: Column) -> bool:
    head = column.numbers[:2000]
    return column.is_numeric and bool(((head == np.rint(head)) | np.isnan(head)).all())


def _has_classes(column: Column, most: float) -> bool:
    if column.is_numeric and not _is_whole(column):
        return False
    return column.distinct <= 4 * most and 1 <= len(column.categories.names) <= most


def _counts_rows(column: Column, first: bool) -> bool:
    """Row numbers, perhaps shuffled; in the first column, perhaps with some rows deleted."""
    if column.cells.dtype.kind == "f" and not _is_whole(column):
        return False
    values, n = column.numbers, len(column.cells)
    if n < 4 or not _is_whole(column) or column.missing_count:
        return False
    if first and n >= 10 and (np.diff(values) > 0).all():
        return True
    return np.ptp(values) == n - 1 and (first or n >= 10) and column.distinct == n


def guess_roles(columns: Sequence[Column]) -> list[str]:
    n, names = len(columns[0].cells), [_words(column.name) for column in columns]
    few = max(2, min(MOST_CATEGORIES, n / 2))
    roles, label = [], _guess_label(columns, names, few)
    for index, (column, name) in enumerate(zip(columns, names, strict=True)):
        discrete = (
            bool(name)
            and (_GROUP.fullmatch(name) or _ID.fullmatch(name))
            and (not column.is_numeric or _is_whole(column))
        )
        if index == label:
            roles.append("label")
        elif (
            discrete and _GROUP.fullmatch(name) and "group" not in roles and 2 < column.distinct < n
        ):
            roles.append("group")
        elif discrete and (_ID.fullmatch(name) or column.distinct == n):
            roles.append("id")
        elif column.is_numeric:
            empty = column.missing_count == n
            roles.append(
                "ignored" if empty else "id" if _counts_rows(column, not index) else "feature"
            )
        elif column.distinct > 1 and _has_classes(column, few):
            roles.append("feature")
        else:
            short = max(map(len, column.texts(slice(200)))) <= 40
            roles.append(
                "id" if short and "id" not in roles and column.distinct == n else "ignored"
            )
    return roles


def _guess_label(columns: Sequence[Column], names: list[str], few: float) -> int | None:
    if len(columns) < 2:
        return None
    for name in _LABEL_NAMES:
        if name in names:
            return names.index(name)
    last = max((i for i, column in enumerate(columns) if column.is_numeric), default=0)
    texts = [
        i
        for i, column in enumerate(columns)
        if not column.is_numeric and not _ID.fullmatch(names[i])
    ]
    named = [names.index(name) for name in _WEAK_LABEL_NAMES if name in names]
    many = max(few, len(columns[0].cells) / 4)
    for index in (*named, *texts[::-1], last, 0):
        column = columns[index]
        if _has_classes(column, few if column.is_numeric else many) and column.distinct > 1:
            return index
    return None
