"""Tables of pictures in files. The order of the columns says what each is for.

`id`, the label, the group and all that is ignored come first. Then come `path`, `page` and for
parts `object` and the box; then the measurements; and last the look.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.tables.pictures import (
    AXES,
    BOX,
    FOLDER,
    ID,
    IMAGE,
    LABEL,
    OBJECT,
    OF_THE_PLACE,
    PAGE,
    PATH,
    is_measurement,
    origin_columns,
)
from kernelscope.data.tables.roles import MOST_CATEGORIES, guess_roles, named_label
from kernelscope.data.tables.table import Table
from kernelscope.io.paths import find_again

_GROUP = "group"


def columns_to_write(table: Table, *, names_tell_roles: bool) -> list[tuple[Column, str]]:
    """With their roles. For a CSV, the label and the group get the names that say so."""
    pairs = list(zip(table.columns, table.column_roles, strict=True))
    if table.origins is None or ID not in table.roles:
        return pairs
    places = origin_columns(table.origins)
    place_names = {column.name for column in places}
    others = [
        (column, role)
        for column, role in pairs
        if role != "feature" and column.name not in place_names
    ]
    if names_tell_roles:
        others = _named_for(others, role="label", name=LABEL)
        if table.roles.get(IMAGE) != "group":
            others = _named_for(others, role="group", name=_GROUP)
    return [
        *others,
        *((column, "ignored") for column in places),
        *(
            (column, "feature")
            for column in table.having("feature")
            if column.name not in place_names
        ),
    ]


def _named_for(pairs: list[tuple[Column, str]], role: str, name: str) -> list[tuple[Column, str]]:
    """The column with the role keeps its own name too, so that settings still find it."""
    named = []
    for column, its_role in pairs:
        if its_role == role and column.name != name:
            named += [(replace(column, name=name), role), (column, "ignored")]
        elif its_role != role and column.name == name:
            named.append((replace(column, name=f"{name} (ignored)"), its_role))
        else:
            named.append((column, its_role))
    return named


def is_described(columns: Sequence[Column]) -> bool:
    return any(look_of(column.name.lower()) for column in columns)


def as_read(columns: Sequence[Column]) -> list[Column]:
    """With the names and types that they had when they were written."""
    if not any(look_of(column.name) for column in columns):  # a database made them upper case
        columns = [replace(column, name=column.name.lower()) for column in columns]
    return list(map(_with_own_type, columns))


def _with_own_type(column: Column) -> Column:
    if not look_of(column.name) or column.cells.dtype == object:
        return column
    with np.errstate(over="ignore"):
        return replace(column, cells=column.cells.astype(np.float32, copy=False))


def roles_of(columns: Sequence[Column]) -> list[str]:
    names = [column.name for column in columns]
    plain = [column for column in columns if not look_of(column.name)]
    first_look = next(index for index, name in enumerate(names) if look_of(name))
    if PATH in names[:first_look]:
        measured = columns[names.index(PATH) + 1 : first_look]
        roles = {
            column.name: "feature"
            for column in measured
            if column.is_numeric or column.distinct_count <= MOST_CATEGORIES
        }
        roles |= {name: "feature" for name in names[first_look:] if is_measurement(name)}
    else:  # the columns were picked or sorted anew
        guessed = zip(plain, guess_roles(plain) if plain else [], strict=True)
        roles = {
            column.name: "feature"
            for column, role in guessed
            if column.is_numeric and (role == "feature" or is_measurement(column.name))
        }
    roles |= dict.fromkeys([PATH, IMAGE, FOLDER, *OF_THE_PLACE], "ignored")
    roles |= {ID: "id", _GROUP if _GROUP in names else IMAGE: "group"}
    # A column of a sheet of metadata is no label, whatever its name; one added at the end may be.
    added = [column for column in columns[first_look:] if not look_of(column.name)]
    label = LABEL if LABEL in names else getattr(named_label(added), "name", None)
    if label:
        roles[label] = "label"
    return ["feature" if look_of(name) else roles.get(name, "ignored") for name in names]


def origins_of(columns: Sequence[Column], folder: Path) -> Origins | None:
    """Without outlines. None if a column that they need is gone or has gaps."""
    by_name = {column.name: column for column in columns}

    def whole_numbers(*names: str) -> NDArray[np.int32] | None:
        if not by_name.keys() >= set(names):
            return None
        values = np.column_stack([by_name[name].numbers for name in names])
        return values.astype(np.int32) if ((values >= 0) & (values < 2**31)).all() else None

    pages = whole_numbers(PAGE)
    boxes = whole_numbers(*BOX)
    numbers = whole_numbers(OBJECT)
    are_parts = OBJECT in by_name or BOX[0] in by_name
    naming = by_name.get(IMAGE if are_parts else ID)
    if pages is None or naming is None or PATH not in by_name:
        return None
    if are_parts and (boxes is None or (boxes[:, 2:] <= boxes[:, :2]).any()):
        return None
    planes: dict[tuple[str, int, str, str], int] = {}
    axes = by_name[AXES].texts() if AXES in by_name else [""] * len(pages)
    keys = zip(by_name[PATH].texts(), pages[:, 0].tolist(), naming.texts(), axes, strict=True)
    plane_of_row = np.array([planes.setdefault(key, len(planes)) for key in keys], np.intp)
    paths = _where_now([Path(path) for path, *_ in planes], folder)
    return Origins(
        planes=tuple(
            Plane(path, page, name, axes=its_axes or None)
            for path, (_, page, name, its_axes) in zip(paths, planes, strict=True)
        ),
        plane_of_row=plane_of_row,
        boxes=boxes,
        numbers=None if numbers is None else numbers[:, 0],
    )


def _where_now(paths: Sequence[Path], folder: Path) -> list[Path]:
    """If the table has moved together with its images, the first shows where all have gone."""
    first = paths[0]
    try:
        found = find_again(first, near=folder)
    except InputError:
        return [folder / path for path in paths]
    old, new = first, found
    while old.name and old.name == new.name:
        old, new = old.parent, new.parent
    return [new / path.relative_to(old) if path.is_relative_to(old) else path for path in paths]
