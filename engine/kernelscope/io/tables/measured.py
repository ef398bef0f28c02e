"""The roles in our own tables of measured objects, regions and boxes."""

from collections.abc import Sequence

from kernelscope.data.tables.column import Column
from kernelscope.data.tables.origins import COORDINATES
from kernelscope.data.tables.pictures import BOX, IMAGE, OBJECT, is_measurement

_IDS = (OBJECT, "region", "frame", "time", "series", *COORDINATES)
_SIZES = ("area_px", "volume_px", "score")


def is_measured(columns: Sequence[Column]) -> bool:
    names = {column.name for column in columns}
    return names >= set(BOX) and not names.isdisjoint(_SIZES)


def roles_beyond_guesses(columns: Sequence[Column], guessed: Sequence[str]) -> list[str]:
    """A column that was added by hand keeps its guessed role."""
    roles = []
    for column, role in zip(columns, guessed, strict=True):
        if column.name in _IDS:
            role = "id"
        elif column.name == IMAGE:
            role = "group"
        elif column.name == "touches_border":
            role = "ignored"
        elif column.is_numeric and is_measurement(column.name):
            role = "feature" if column.missing_count < len(column.cells) else "ignored"
        elif role == "group" and any(each.name == IMAGE for each in columns):
            role = "ignored"
        roles.append(role)
    return roles
