"""A table's cells, under a row in which each column's role can be changed."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QMenu, QTableView

from kernelscope.data.tables.settings import ROLES
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip

if TYPE_CHECKING:
    import kernelscope as ks

Index = QModelIndex | QPersistentModelIndex
ItemRole = Qt.ItemDataRole  # what Qt asks of a cell, as opposed to a column's role in ROLES
_MAX_ROWS = 100_000
_MAX_CELL_CHARACTERS = 200
_ROLE_ROW = 0


class _Model(QAbstractTableModel):
    """The first row shows the columns' roles, and the table's rows follow."""

    table: "ks.Table | None" = None
    only: NDArray | None = None  # the table's rows to show; None for all

    def source_row(self, shown: int) -> int:
        """The table's row that is shown at this position, or -1 for the role row."""
        if shown == _ROLE_ROW:
            return -1
        return shown - 1 if self.only is None else int(self.only[shown - 1])

    def rowCount(self, _parent: Any = None) -> int:
        if not self.table:
            return 0
        count = len(self.table if self.only is None else self.only)
        return 1 + min(count, _MAX_ROWS)

    def columnCount(self, _parent: Any = None) -> int:
        return len(self.table.columns) if self.table else 0

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        if not self.table or role not in (ItemRole.DisplayRole, ItemRole.ToolTipRole):
            return None
        if orientation == Qt.Orientation.Horizontal:
            text = self.table.columns[section].name
        elif section == _ROLE_ROW:
            text = "Role"
        else:
            text = str(self.source_row(section) + 1)
        return text if role == ItemRole.DisplayRole else tip(text)

    def data(self, index: Index, role: int = ItemRole.DisplayRole) -> Any:
        assert self.table
        column_role = self.table.column_roles[index.column()]
        if role == ItemRole.ForegroundRole and column_role == "ignored":
            return QColor(theme.current().muted)
        if index.row() == _ROLE_ROW:
            return _role_cell_data(column_role, role)
        if role == ItemRole.DisplayRole:
            row = self.source_row(index.row())
            text = self.table.columns[index.column()].texts(slice(row, row + 1))[0]
            return text[:_MAX_CELL_CHARACTERS]
        if role == ItemRole.BackgroundRole and column_role not in ("ignored", "feature"):
            return _role_colour(column_role, alpha=22)
        return None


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
    colour = QColor(theme.current().series[list(ROLES).index(column_role)])
    colour.setAlpha(alpha)
    return colour


class TablePreview(QTableView):
    roles_chosen = Signal(object)  # {column name: role}
    row_chosen = Signal(int)
    rows_selected = Signal(object)  # an array of the table's rows

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self.setModel(self._model)
        self.setAccessibleName("Table")
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setDefaultSectionSize(118)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.selectionModel().selectionChanged.connect(self._on_selection)
        self.clicked.connect(self._on_click)
        self.activated.connect(self._on_activate)

    def show_table(self, table: "ks.Table | None") -> None:
        before = self._model.table
        if table and before and table.columns is before.columns:  # only roles differ
            self._model.table = table
            self.viewport().update()
        elif table is not before:
            self._model.beginResetModel()
            self._model.table = table
            self._model.only = None
            self._model.endResetModel()

    def show_only(self, rows: NDArray | None) -> None:
        """Show these rows of the table, or all of them for None."""
        if rows is not None:
            row_count = len(self._model.table) if self._model.table else 0
            rows = rows[rows < row_count]
        self._model.beginResetModel()
        self._model.only = rows
        self._model.endResetModel()

    def _on_selection(self) -> None:
        selected: set[int] = set()
        for block in self.selectionModel().selection():  # type: ignore[attr-defined]
            selected.update(range(block.top(), block.bottom() + 1))
        selected.discard(_ROLE_ROW)
        if selected:
            self.rows_selected.emit(np.array(sorted(map(self._model.source_row, selected))))

    def _on_click(self, index: Index) -> None:
        if index.row() == _ROLE_ROW:
            self._offer_roles(index)

    def _on_activate(self, index: Index) -> None:
        if index.row() == _ROLE_ROW:
            self._offer_roles(index)
        else:
            self.row_chosen.emit(self._model.source_row(index.row()))

    def _offer_roles(self, index: Index) -> None:
        table = self._model.table
        menu_is_open = any(menu.isVisible() for menu in self.findChildren(QMenu))
        if not table or menu_is_open:
            return
        name = table.columns[index.column()].name
        menu = QMenu(self)
        for role, meaning in ROLES.items():
            action = menu.addAction(f"{role}\t{meaning}")
            action.setCheckable(True)
            action.setChecked(role == table.column_roles[index.column()])
            action.triggered.connect(
                lambda _checked=False, role=role: self.roles_chosen.emit({name: role})
            )
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(self.viewport().mapToGlobal(self.visualRect(index).bottomLeft()))
