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
Role = Qt.ItemDataRole
_MOST_ROWS = 100_000


class _Model(QAbstractTableModel):
    table: "ks.Table | None" = None
    only: NDArray | None = None

    def source_row(self, shown: int) -> int:
        """The table's row under the role row; -1 for that one."""
        return shown - 1 if self.only is None or not shown else int(self.only[shown - 1])

    def rowCount(self, _parent: Any = None) -> int:
        return (
            1 + min(len(self.table if self.only is None else self.only), _MOST_ROWS)
            if self.table
            else 0
        )

    def columnCount(self, _parent: Any = None) -> int:
        return len(self.table.columns) if self.table else 0

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        if self.table and role in (Role.DisplayRole, Role.ToolTipRole):
            vertical = orientation == Qt.Orientation.Vertical
            text = (
                str(self.source_row(section) + 1 or "Role")
                if vertical
                else self.table.columns[section].name
            )
            return text if role == Role.DisplayRole else tip(text)
        return None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        assert self.table
        row, use = self.source_row(index.row()), self.table.column_roles[index.column()]
        if role == Role.DisplayRole:
            return (
                f"{use} ▾"
                if row < 0
                else self.table.columns[index.column()].texts(slice(row, row + 1))[0][:200]
            )
        if role == Role.ForegroundRole and use == "ignored":
            return QColor(theme.current().muted)
        if role == Role.BackgroundRole and use != "ignored" and (row < 0 or use != "feature"):
            colour = QColor(theme.current().series[list(ROLES).index(use)])
            colour.setAlpha(60 if row < 0 else 22)
            return colour
        if role == Role.FontRole and row < 0:
            return QFont(QFont().family(), -1, QFont.Weight.DemiBold)
        return (
            tip(ROLES[use] + ". Click to change.") if role == Role.ToolTipRole and row < 0 else None
        )


class TablePreview(QTableView):
    roles_chosen = Signal(object)  # {column name: role}
    row_chosen = Signal(int)
    rows_selected = Signal(object)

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
            self._model.table, self._model.only = table, None
            self._model.endResetModel()

    def show_only(self, rows: NDArray | None) -> None:
        self._model.beginResetModel()
        self._model.only = None if rows is None else rows[rows < len(self._model.table or ())]
        self._model.endResetModel()

    def _on_selection(self) -> None:
        ranges = self.selectionModel().selection()
        shown = {row for part in ranges for row in range(max(1, part.top()), part.bottom() + 1)}  # type: ignore[attr-defined]
        if shown:
            self.rows_selected.emit(np.array(sorted(map(self._model.source_row, shown))))

    def _on_click(self, index: Index) -> None:
        if index.row() == 0:
            self._offer_roles(index)

    def _on_activate(self, index: Index) -> None:
        self.row_chosen.emit(
            self._model.source_row(index.row())
        ) if index.row() else self._offer_roles(index)

    def _offer_roles(self, index: Index) -> None:
        if not (table := self._model.table) or any(m.isVisible() for m in self.findChildren(QMenu)):
            return
        name, menu = table.columns[index.column()].name, QMenu(self)
        for use, meaning in ROLES.items():
            action = menu.addAction(f"{use}\t{meaning}")
            action.setCheckable(True)
            action.setChecked(use == table.column_roles[index.column()])
            action.triggered.connect(lambda _=False, use=use: self.roles_chosen.emit({name: use}))
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(self.viewport().mapToGlobal(self.visualRect(index).bottomLeft()))
