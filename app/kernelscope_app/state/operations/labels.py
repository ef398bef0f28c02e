"""Labels in the window: the classes that a table has now, its labelled form, and the edits."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.tables.cells import folded, is_missing
from kernelscope.io.writing import write_csv
from kernelscope.workflows.steps import Node, step
from kernelscope_app.state import row_keys
from kernelscope_app.state.labels import (
    NO_CLASS,
    LabelClass,
    Labelling,
    Labels,
    LabelsSection,
    RowKeys,
)

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

MOST_CLASSES = 100  # a label column with more values holds measurements or names
UNLABELLED = -1  # in place of a class's index

keys_of = step("row keys")(row_keys.keys_of)


def column_values(table: Table) -> list[str]:
    """The classes that the table's own label column offers."""
    return table.class_names if len(table.class_names) <= MOST_CLASSES else []


def _class_of_value(value: str, classes: Sequence[LabelClass]) -> LabelClass | None:
    key = folded(value)
    by_name = (each for each in classes if folded(each.name) == key)
    return next(itertools.chain((each for each in classes if each.in_column == key), by_name), None)


def classes_of(table: Table, labels: Labels) -> list[LabelClass]:
    """In the order of their keys and colours: those of the label column, and then the others."""
    values = [] if labels.column_aside else column_values(table)
    of_column = [
        _class_of_value(value, labels.classes) or LabelClass(NO_CLASS, value, folded(value))
        for value in values
        if folded(value) not in labels.removed
    ]
    return list(dict.fromkeys([*of_column, *labels.classes]))


def _codes_of_column(table: Table, labels: Labels, classes: list[LabelClass]) -> NDArray[np.intp]:
    values = column_values(table)
    if labels.column_aside or not values:
        return np.full(len(table), UNLABELLED, np.intp)
    found = [
        None if folded(value) in labels.removed else _class_of_value(value, classes)
        for value in values
    ]
    codes = [classes.index(each) if each else UNLABELLED for each in found]
    return np.array([*codes, UNLABELLED], np.intp)[table.class_codes]


@step("labelled table")
def _label_table(table: Table, keys: RowKeys, labels: Labels) -> Table:
    from kernelscope_app.state.class_column import class_column

    classes = classes_of(table, labels)
    codes = _codes_of_column(table, labels, classes)
    code_of = {each.number: code for code, each in enumerate(classes) if each.number != NO_CLASS}
    found = row_keys.find_rows([each.rows for each in labels.labellings], table, keys)
    start = 0
    for labelling in labels.labellings:
        rows = found[start : start + len(labelling.rows.keys)]
        codes[rows[rows != row_keys.NOT_FOUND]] = code_of.get(labelling.class_number, UNLABELLED)
        start += len(rows)
    column = class_column(_label_name(table), codes, [each.name for each in classes])
    if table.label_column is None:
        roles = (*table.column_roles, "label")
        return replace(table, columns=(*table.columns, column), column_roles=roles)
    columns = tuple(column if each is table.label_column else each for each in table.columns)
    return replace(table, columns=columns)


def _label_name(table: Table) -> str:
    if table.label_column:
        return table.label_column.name
    taken = set(map(folded, table.roles))
    names = itertools.chain(["label"], (f"label {count}" for count in itertools.count(2)))
    return next(name for name in names if name not in taken)


def labelled(table: Node[Table], section: LabelsSection) -> Node[Table]:
    """With the window's labels in its label column; `table` itself if there are none."""
    if section.labels.untouched:
        return table
    return _label_table.node(table=table, keys=keys_of.node(table=table), labels=section.labels)


def write_labels(path: Path, labelled: Table) -> None:
    """The labelled rows, as `classify --labels` takes them."""
    ids, names, codes = labelled.ids, labelled.class_names, labelled.class_codes
    rows = np.flatnonzero(codes != UNLABELLED).tolist()
    write_csv(path, ["id", "label"], ([ids[row], names[codes[row]]] for row in rows))


# Edits. Each gives the new labels; `index` is a class's place in `classes_of`.


def _with_class(labels: Labels, wanted: LabelClass) -> tuple[Labels, LabelClass]:
    """Gives it a number if it has none. That of a removed class is never used again."""
    if wanted.number != NO_CLASS:
        return labels, wanted
    used = [each.number for each in labels.classes]
    used += [each.class_number for each in labels.labellings]
    numbered = wanted._replace(number=max(used, default=NO_CLASS) + 1)
    return labels.with_values({"classes": (*labels.classes, numbered)}), numbered


def new_name(table: Table, names: Sequence[str]) -> str:
    taken = set(map(folded, [*names, *column_values(table)]))
    candidates = (f"Class {count}" for count in itertools.count(len(names) + 1))
    return next(name for name in candidates if folded(name) not in taken)


def add_class(labels: Labels, name: str) -> Labels:
    return _with_class(labels, LabelClass(NO_CLASS, name))[0]


def rename_class(table: Table, labels: Labels, index: int, name: str) -> Labels:
    classes = classes_of(table, labels)
    name = " ".join(name.split())
    if is_missing(name):
        text = f"A table reads '{name}' as no label at all. Give the class another name."
        raise InputError("bad-class-name", text)
    if any(folded(each.name) == folded(name) for each in classes if each != classes[index]):
        text = f"There is a class '{name}' already. To join two, give the rows of one the other."
        raise InputError("bad-class-name", text)
    labels, old = _with_class(labels, classes[index])
    new = old._replace(name=name)
    if not labels.column_aside and folded(old.name) in map(folded, column_values(table)):
        new = new._replace(in_column=old.in_column or folded(old.name))
    return labels.with_values({"classes": [new if c == old else c for c in labels.classes]})


def remove_class(table: Table, labels: Labels, index: int) -> Labels:
    """Its rows are left without a label."""
    classes = classes_of(table, labels)
    gone = classes[index]
    values = [] if labels.column_aside else column_values(table)
    own_values = [folded(value) for value in values if _class_of_value(value, classes) == gone]
    return labels.with_values(
        {
            "classes": [each for each in labels.classes if each != gone],
            "removed": list(dict.fromkeys([*labels.removed, *own_values])),
        }
    )


def give_class(table: Table, labels: Labels, name: str | None, rows: RowKeys) -> Labels:
    """An unknown name makes a new class. None takes the rows' labels away."""
    number = NO_CLASS
    if name is not None:
        known = (each for each in classes_of(table, labels) if folded(each.name) == folded(name))
        labels, chosen = _with_class(labels, next(known, LabelClass(NO_CLASS, name)))
        number = chosen.number
    return labels.with_values({"labellings": (*labels.labellings, Labelling(number, rows))})


def as_values(labels: Labels) -> dict[str, Any]:
    """For `Document.change`."""
    return {declared.name: value for declared, value in labels.items()}
