"""What Embed says about its rows, their classes, and what to do next."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kernelscope.core.notices import counted, listed
from kernelscope.data.tables.looks import look_of
from kernelscope_app.state.document import Derivation, Item
from kernelscope_app.state.operations.labels import MOST_CLASSES

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.prediction.held_out import HeldOut
    from kernelscope_app.state.operations.predictions import Classes

_CLASSES_IN_SENTENCE = 4
_CELLS_IN_STATUS = 10


def noun_for(table: Table, item: Item) -> str:
    """What a row is."""
    origins = table.origins
    if origins is None:
        return "row"
    if origins.boxes is None:
        return "picture"
    return "region" if item.derivation is Derivation.PARTS else "object"


def _after_count(name: str) -> str:
    """A name with digits would run into the count."""
    return f"'{name}'" if any(map(str.isdigit, name)) else name


def sentence(table: Table, noun: str, classes: Classes) -> str:
    rows = counted(len(table), noun)
    if classes.predicted is None:
        labelled = int(classes.labelled_counts.sum())
        return f"{rows}, {labelled:,} labelled" if labelled else rows
    counts = classes.predicted_counts
    largest_first = [code for code in np.argsort(-counts, kind="stable").tolist() if counts[code]]
    parts = [f"{counts[code]:,} {_after_count(classes.names[code])}" for code in largest_first]
    if len(parts) > _CLASSES_IN_SENTENCE:
        others = largest_first[_CLASSES_IN_SENTENCE - 1 :]
        parts[_CLASSES_IN_SENTENCE - 1 :] = [
            f"{counts[others].sum():,} in {len(others)} other classes"
        ]
    return f"{rows}: {', '.join(parts)}"


def accuracy(table: Table, held_out: HeldOut) -> str:
    text = f"Right on {held_out.accuracy:.0%} of {counted(held_out.rows, 'held-out label')}"
    if not held_out.by_groups:
        return text
    name = table.having("group")[0].name
    return f"{text}, holding out whole {'images' if name == 'image' else f'groups of {name!r}'}"


def hint(table: Table, noun: str, classes: Classes) -> str:
    """The next step, while there are too few labels."""
    counts = dict(zip(classes.names, classes.labelled_counts.tolist(), strict=True))
    used = [name for name, count in counts.items() if count]
    if not used:
        text = f"Select some {noun}s and press 1 to give them a class, or press Ask Me."
        if table.label_column and len(table.class_names) > MOST_CLASSES:
            return f"'{table.label_column.name}' has too many values to be classes. {text}"
        return text
    if len(used) == 1:
        key = 2 if classes.names[0] in used else 1
        return f"One class so far. Select {noun}s of another kind and press {key}."
    if lone := [name for name, count in counts.items() if count == 1]:
        return f"Only one label for {listed(lone, most=3)}. Give it a few more."
    return ""


def about_row(table: Table, row: int, classes: Classes | None) -> str:
    parts = [table.row_name(row)]
    here = slice(row, row + 1)
    if classes and classes.given[row] >= 0:
        name = table.label_column.name if table.label_column else "label"
        parts.append(f"{name} {classes.names[classes.given[row]]}")
    elif classes and classes.predicted is not None and classes.confidence is not None:
        name = classes.names[classes.predicted[row]]
        parts.append(f"predicted {name}, {classes.confidence[row]:.0%} sure")
    elif table.label_column and not (classes and classes.names):
        parts.append(f"{table.label_column.name} {table.label_column.texts(here)[0]}")
    others = [each for each in table.having("feature", "ignored") if not look_of(each.name)]
    parts += [f"{each.name} {each.texts(here)[0]}" for each in others[:_CELLS_IN_STATUS]]
    return "   ·   ".join(parts)
