"""What a user should know of a table's values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core.notices import Notice, counted, listed
from kernelscope.data.tables.column import Column


def missing_value_notices(columns: Sequence[Column]) -> list[Notice]:
    notices = []
    incomplete = [column for column in columns if column.missing_count]
    if incomplete:
        missing_count = sum(column.missing_count for column in incomplete)
        names = listed([column.name for column in incomplete])
        text = f"{counted(missing_count, 'gap')} in {names}: filled with the training median."
        notices.append(Notice("warning", "gaps", text))
    with_text = [column for column in incomplete if column.is_numeric and len(column.text_rows)]
    for column in with_text[:3]:
        row = int(column.text_rows[0])
        text = (
            f"'{column.name}' has text in {counted(len(column.text_rows), 'row')}, taken as gaps; "
            f"the first is '{column.cells[row][:40]}' in data row {row + 1}. Correct any value."
        )
        notices.append(Notice("warning", "text-among-numbers", text))
    return notices


def marker_notices(labels: Column) -> list[Notice]:
    if labels.is_numeric or not labels.markers:
        return []
    text = (
        f"{listed(labels.markers)} in '{labels.name}' is taken for no label. If it is a class, "
        "turn on Keep NA (--keep-na, or keep_na=True in Python)."
    )
    return [Notice("warning", "na-as-no-label", text)]


def constant_notices(features: Sequence[Column]) -> list[Notice]:
    names = [column.name for column in features if _is_constant(column)]
    if not names:
        return []
    text = f"The same in every row, and so of no use: {listed(names)}."
    return [Notice("info", "constant-columns", text)]


def _is_constant(column: Column) -> bool:
    if not column.is_numeric:
        return len(column.categories.names) == 1
    numbers = column.numbers
    return len(numbers) > 1 and bool(np.fmin.reduce(numbers) == np.fmax.reduce(numbers))


def conflict_notices(features: Sequence[Column], class_codes: NDArray) -> list[Notice]:
    """For labelled rows that have an equal with another label."""
    rows = np.flatnonzero(class_codes >= 0)
    groups = np.zeros(len(rows), np.int64)  # of rows that are equal so far
    for column in features:
        values = column.numbers if column.is_numeric else column.categories.codes
        codes, distinct = pd.factorize(values[rows], use_na_sentinel=False)
        groups = pd.factorize(groups * len(distinct) + codes)[0]
        some_class = np.empty(len(rows), np.intp)
        some_class[groups] = class_codes[rows]
        is_mixed = np.zeros(len(rows), bool)
        is_mixed[groups[class_codes[rows] != some_class[groups]]] = True
        rows, groups = rows[is_mixed[groups]], groups[is_mixed[groups]]
        if not len(rows):
            break
    if not features or not len(rows):
        return []
    first, *others = rows[groups == groups[0]].tolist()
    other = next(row for row in others if class_codes[row] != class_codes[first])
    text = (
        f"{counted(len(rows), 'row')} equal another in every feature but have a different label, "
        f"such as data rows {first + 1:,} and {other + 1:,}. Nothing can tell those apart."
    )
    return [Notice("warning", "conflicting-rows", text)]
