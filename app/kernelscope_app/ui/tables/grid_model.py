"""The cells of the grid: a row of roles, and then some of a table's rows in some order."""

import bisect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QFont

from kernelscope.core.notices import counted
from kernelscope.data.tables.looks import look_of
from kernelscope.data.tables.settings import ROLES
from kernelscope_app.ui.tables.rows import RowClasses, Shelf
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

Index = QModelIndex | QPersistentModelIndex
ItemRole = Qt.ItemDataRole  # what Qt asks of a cell, as opposed to a column's role in ROLES
ROLE_ROW = 0
_MAX_ROWS = 100_000
_MAX_CELL_CHARACTERS = 200
_SELECTED_ALPHA = 80
_LOOK_NOTE = "They describe each picture's look, and count as one feature. Exports have them."


class Remark(NamedTuple):
    """A column that is not the table's. Its functions take a row's position among those shown."""

    heading: str
    text: Callable[[int], str]
    colour: Callable[[int], QColor | None] = lambda _position: None
    about: str = ""
    width: int = 88  # pixels, or more for the heading


class GridModel(QAbstractTableModel):
    table: "Table | None" = None
    shelf: Shelf | None = None  # None for all rows
    classes: RowClasses | None = None

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.rows: NDArray = np.empty(0, np.intp)  # the table's row at each position
        self.columns: list[int | Remark] = []  # a number is an index in the table's columns
        self.is_selected = np.empty(0, bool)  # for each of the table's rows, if any is

    def listed_rows(self) -> NDArray:
        count = len(self.table) if self.table else 0
        rows = self.shelf.rows if self.shelf else np.arange(count)
        return rows[rows < count]

    def listed_columns(self) -> list[int | Remark]:
        if not self.table:
            return []
        columns = self.table.columns
        own = [index for index, column in enumerate(columns) if not look_of(column.name)]
        listed: list[int | Remark] = [*self._section_remarks(), *self._class_remarks(), *own]
        if hidden := len(columns) - len(own):
            heading = f"+ {counted(hidden, 'look column')}"
            listed.append(Remark(heading, lambda _position: "", about=_LOOK_NOTE))
        return listed

    def _section_remarks(self) -> list[Remark]:
        sections = self.shelf.sections if self.shelf else []
        if not any(title for title, _ in sections):
            return []
        ends = np.cumsum([len(rows) for _, rows in sections]).tolist()

        def title(position: int) -> str:
            return sections[bisect.bisect(ends, position)][0]

        return [Remark("Section", title, width=130)]

    def _class_remarks(self) -> list[Remark]:
        classes = self.classes
        if classes is None:
            return []

        def of_codes(heading: str, codes: NDArray) -> Remark:
            def name(position: int) -> str:
                code = codes[self.rows[position]]
                return classes.names[code] if code >= 0 else ""

            def colour(position: int) -> QColor | None:
                code = codes[self.rows[position]]
                return QColor(*classes.rgb[code].tolist()) if code >= 0 else None

            return Remark(heading, name, colour)

        def confidence(position: int) -> str:
            return classes.confidence_text(self.rows[position])

        remarks = [of_codes("Label", classes.given)]
        if classes.predicted is not None:
            remarks.append(of_codes("Predicted", classes.predicted))
        if classes.confidence is not None:
            remarks.append(Remark("Confidence", confidence))
        return remarks

    def source_row(self, shown: int) -> int:
        """The table's row that is shown in this row of the grid, or -1 for the role row."""
        return -1 if shown == ROLE_ROW else int(self.rows[shown - 1])

    def rowCount(self, _parent: Any = None) -> int:
        return 1 + min(len(self.rows), _MAX_ROWS) if self.columns else 0

    def columnCount(self, _parent: Any = None) -> int:
        return len(self.columns)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        if not self.table or role not in (ItemRole.DisplayRole, ItemRole.ToolTipRole):
            return None
        about = ""
        if orientation == Qt.Orientation.Vertical:
            text = "Role" if section == ROLE_ROW else str(self.source_row(section) + 1)
        elif isinstance(column := self.columns[section], Remark):
            text, about = column.heading, column.about
        else:
            text = self.table.columns[column].name
        return text if role == ItemRole.DisplayRole else tip(f"{text}\n{about}".strip())

    def data(self, index: Index, role: int = ItemRole.DisplayRole) -> Any:
        assert self.table
        row = self.source_row(index.row())
        is_selected = 0 <= row < len(self.is_selected) and self.is_selected[row]
        if is_selected and role == ItemRole.BackgroundRole:
            return _translucent(theme.current().accent, _SELECTED_ALPHA)
        column = self.columns[index.column()]
        if isinstance(column, Remark):
            return None if row < 0 else _remark_data(column, index.row() - 1, role)
        column_role = self.table.column_roles[column]
        if role == ItemRole.ForegroundRole and column_role == "ignored":
            return QColor(theme.current().muted)
        if row < 0:
            return _role_cell_data(column_role, role)
        if role == ItemRole.DisplayRole:
            return self.table.columns[column].texts(slice(row, row + 1))[0][:_MAX_CELL_CHARACTERS]
        if role == ItemRole.BackgroundRole and column_role not in ("ignored", "feature"):
            return _role_colour(column_role, alpha=22)
        return None


def _remark_data(remark: Remark, position: int, item_role: int) -> Any:
    if item_role == ItemRole.DisplayRole:
        return remark.text(position)
    if item_role == ItemRole.ToolTipRole:
        return tip(remark.text(position))
    return remark.colour(position) if item_role == ItemRole.DecorationRole else None


def _role_cell_data(column_role: str, item_role: int) -> Any:
    if item_role == ItemRole.DisplayRole:
        return f"{column_role} ▾"
    if item_role == ItemRole.BackgroundRole and column_role != "ignored":
        return _role_colour(column_role, alpha=60)
    if item_role == ItemRole.FontRole:
        return QFont(QFont().family(), -1, QFont.Weight.DemiBold)
    if item_role == ItemRole.ToolTipRole:
        return tip(f"{ROLES[column_role]}. Click to change.")
    return None


def _role_colour(column_role: str, alpha: int) -> QColor:
    return _translucent(theme.current().series[list(ROLES).index(column_role)], alpha)


def _translucent(name: str, alpha: int) -> QColor:
    colour = QColor(name)
    colour.setAlpha(alpha)
    return colour
