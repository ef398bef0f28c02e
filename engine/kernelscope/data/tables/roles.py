"""Guessing what each column is for."""

import re
from collections.abc import Sequence

import numpy as np

from kernelscope.data.tables.column import Column

MOST_CATEGORIES = 30
_FEWEST_ID_ROWS = 4  # fewer could all differ by chance
_LONGEST_ID = 40  # characters; longer cells are taken for free text
_LABEL_NAMES = ("label", "labels", "class", "target", "species", "diagnosis", "outcome")
_WEAK_LABEL_NAMES = ("category", "type", "y", "group", "condition")
_ANNOTATION_NAMES = ("cell ?types?$", "label|annotation", "cluster|leiden|louvain")  # best first
_ID = re.compile(
    r"|id|index|idx|row|no|nr|#|unnamed \d+|(row|sample|case) (no|nr|number)|.* id|id .*"
    r"|(.* )?(image|object) number"  # CellProfiler's
)
_GROUP = re.compile(r"(group|subject|patient|participant|animal|donor|batch)( id)?|.* id")


def _words(name: str) -> str:
    """Both 'sampleID' and 'Sample_id' become 'sample id'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced)).casefold()


def is_named_as_id(name: str) -> bool:
    return bool(name.strip() and _ID.fullmatch(_words(name)))


def _never_repeats(column: Column) -> bool:
    """Of text or whole numbers, which are then ids whatever their column is called."""
    rows = len(column.cells)
    if rows < _FEWEST_ID_ROWS or column.distinct_count < rows or column.missing_count:
        return False
    return not column.is_numeric or _is_whole(column)


def _is_whole(column: Column) -> bool:
    head = column.numbers[:2000]
    return column.is_numeric and bool(((head == np.rint(head)) | np.isnan(head)).all())


def _has_classes(column: Column, most: float) -> bool:
    if column.is_numeric and not _is_whole(column):
        return False
    if column.distinct_count > 4 * most:  # spares merging the spellings of free text
        return False
    return 1 <= len(column.categories.names) <= most


def _holds_row_numbers(column: Column, *, is_first: bool) -> bool:
    """Row numbers may be shuffled. In the first column they may skip deleted rows instead."""
    rows = len(column.cells)
    if rows < _FEWEST_ID_ROWS or not _is_whole(column) or column.missing_count:
        return False
    if is_first and rows >= 10 and (np.diff(column.numbers) > 0).all():
        return True
    if not is_first and rows < 10:  # so few could be consecutive by chance
        return False
    return np.ptp(column.numbers) == rows - 1 and column.distinct_count == rows


def named_label(columns: Sequence[Column]) -> Column | None:
    """The column whose name leaves no doubt that it is the label."""
    by_name = {_words(column.name): column for column in reversed(columns)}
    named = (by_name[name] for name in _LABEL_NAMES if name in by_name)
    return next((column for column in named if not _never_repeats(column)), None)


def guess_roles(columns: Sequence[Column]) -> list[str]:
    names = [_words(column.name) for column in columns]
    label = _guess_label(columns, names, _most_categories(columns))
    return roles_beside_label(columns, None if label is None else columns[label])


def _most_categories(columns: Sequence[Column]) -> float:
    return max(2, min(MOST_CATEGORIES, len(columns[0].cells) / 2))


def annotation_roles(columns: Sequence[Column]) -> list[str]:
    """For columns that only tell about the rows: the likeliest is the label, and none a feature."""
    with_classes = [
        column
        for column in columns
        if column.cells.dtype == object and 1 < column.distinct_count < len(column.cells)
    ]
    by_name = (
        column
        for pattern in _ANNOTATION_NAMES
        for column in with_classes
        if re.search(pattern, _words(column.name))
    )
    label = named_label(columns) or next(by_name, None) or next(iter(with_classes), None)
    return ["label" if column is label else "ignored" for column in columns]


def roles_beside_label(columns: Sequence[Column], label: Column | None) -> list[str]:
    most_categories = _most_categories(columns)
    roles: list[str] = []
    for column in columns:
        if column is label:
            roles.append("label")
        else:
            role = _role_by_name(column, _words(column.name), earlier_roles=roles)
            roles.append(role or _role_by_content(column, most_categories, earlier_roles=roles))
    return roles


def _role_by_name(column: Column, name: str, earlier_roles: list[str]) -> str | None:
    """The role "group" or "id", where the name suggests it and the cells allow it."""
    if name in (*_LABEL_NAMES, *_WEAK_LABEL_NAMES) and name != "y" and _never_repeats(column):
        return "id"
    named_as_group = _GROUP.fullmatch(name)
    named_as_id = _ID.fullmatch(name)
    if not name or not (named_as_group or named_as_id):
        return None
    if column.is_numeric and not _is_whole(column) and name != "id":
        return None
    rows = len(column.cells)
    if named_as_group and "group" not in earlier_roles and 2 < column.distinct_count < rows:
        return "group"
    if named_as_id or column.distinct_count == rows:
        return "id"
    return None


def _role_by_content(column: Column, most_categories: float, earlier_roles: list[str]) -> str:
    rows = len(column.cells)
    if column.is_numeric:
        if column.missing_count == rows:
            return "ignored"
        return "id" if _holds_row_numbers(column, is_first=not earlier_roles) else "feature"
    if column.distinct_count > 1 and _has_classes(column, most_categories):
        return "feature"
    is_short = max(map(len, column.texts(slice(200)))) <= _LONGEST_ID
    if is_short and "id" not in earlier_roles and column.distinct_count == rows:
        return "id"
    return "ignored"


def _guess_label(columns: Sequence[Column], names: list[str], most_categories: float) -> int | None:
    """The index of a column that is named as the label, or else of the likeliest with classes."""
    if len(columns) < 2:
        return None
    if named := named_label(columns):
        return columns.index(named)
    weakly_named = [names.index(name) for name in _WEAK_LABEL_NAMES if name in names]
    text_columns = [
        i
        for i, column in enumerate(columns)
        if not column.is_numeric and not _ID.fullmatch(names[i])
    ]
    last_numeric = max((i for i, column in enumerate(columns) if column.is_numeric), default=0)
    most_text_classes = max(most_categories, len(columns[0].cells) / 4)
    for index in (*weakly_named, *reversed(text_columns), last_numeric, 0):
        column = columns[index]
        if column.is_numeric and names[index] and _ID.fullmatch(names[index]):
            continue
        most = most_categories if column.is_numeric else most_text_classes
        if _has_classes(column, most) and column.distinct_count > 1:
            return index
    return None
