"""A table's cells, under a row in which each column's role can be changed."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QItemSelectionModel, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QMenu, QTableView

from kernelscope.data.tables.settings import ROLES
from kernelscope_app.ui.tables.grid_model import ROLE_ROW, GridModel, Index, Remark
from kernelscope_app.ui.tables.rows import RowClasses, Shelf

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

_COLUMN_WIDTH = 118  # pixels
_HEADING_MARGIN = 12


class TablePreview(QTableView):
    roles_chosen = Signal(object)  # {column name: role}
    row_chosen = Signal(int)  # by a double click or Enter
    rows_selected = Signal(object)  # an array of the table's rows

    def __init__(self) -> None:
        super().__init__()
        self._model = GridModel(self)
        self._selecting = False  # while it tells of the user's own selection
        self.setModel(self._model)
        self.setAccessibleName("Table")
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setIconSize(QSize(9, 9))
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.horizontalHeader()
        header.setDefaultSectionSize(_COLUMN_WIDTH)
        header.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        # With the cells' selection, the header would visit every selected row at each repaint.
        header.setSelectionModel(QItemSelectionModel(self._model, self))
        header.sectionPressed.disconnect()  # it would select the column, and so every row
        header.sectionEntered.disconnect()
        self.selectionModel().selectionChanged.connect(self._on_selection)
        self.clicked.connect(self._on_click)
        self.activated.connect(self._on_activate)

    def show_table(self, table: "Table | None", same_rows: bool = False) -> None:
        """With `same_rows`, the shelf, the classes and the selection stay."""
        model = self._model
        before = model.table
        if table is before:
            return
        model.table = table
        if same_rows or (table and before and table.columns is before.columns):
            self._show_columns()
        else:
            model.classes = None
            model.is_selected = np.empty(0, bool)
            self.show_rows(None)

    def show_rows(self, shelf: Shelf | None) -> None:
        """Show these rows of the table, or all of them for None."""
        self._model.shelf = shelf
        self._reset()
        self.scrollToTop()

    def show_classes(self, classes: RowClasses | None) -> None:
        if classes is not self._model.classes:
            self._model.classes = classes
            self._show_columns()

    def mark(self, is_selected: NDArray[np.bool_]) -> None:
        """Drawn by the model, since Qt's selection slows with the square of its blocks of rows."""
        self._model.is_selected = is_selected
        if not self._selecting:
            self.clearSelection()
        self.viewport().update()

    def reveal(self, row: int) -> None:
        """Scroll to a row if it is here. The keys go on from it."""
        positions = np.flatnonzero(self._model.rows == row)
        if len(positions) and not self._selecting:
            self._set_current(int(positions[0]) + 1)

    def _set_current(self, shown: int) -> None:
        index = self._model.index(shown, max(self.columnAt(0), 0))
        self.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
        self.scrollTo(index)

    def _show_columns(self) -> None:
        """The rows are the same, so the user keeps their place."""
        model = self._model
        columns = model.listed_columns()
        before, after = len(model.columns), len(columns)
        # A reset would lay out every row again, which is slow for 100,000.
        if after > before:
            model.beginInsertColumns(QModelIndex(), before, after - 1)
            model.columns = columns
            model.endInsertColumns()
        elif after < before:
            model.beginRemoveColumns(QModelIndex(), after, before - 1)
            model.columns = columns
            model.endRemoveColumns()
        model.columns = columns
        if after != before:
            self._fit_columns()
        model.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, after - 1)
        self.viewport().update()

    def _reset(self) -> None:
        model = self._model
        column_count = len(model.columns)
        model.beginResetModel()
        model.rows = model.listed_rows()
        model.columns = model.listed_columns()
        model.endResetModel()
        if column_count != len(model.columns):
            self._fit_columns()

    def _fit_columns(self) -> None:
        for number, column in enumerate(self._model.columns):
            if isinstance(column, Remark):
                heading = self.fontMetrics().horizontalAdvance(column.heading) + _HEADING_MARGIN
                self.setColumnWidth(number, max(heading, column.width))
            elif self.columnWidth(number) != _COLUMN_WIDTH:
                self.setColumnWidth(number, _COLUMN_WIDTH)

    def _on_selection(self) -> None:
        rows = self._model.rows
        is_selected = np.zeros(1 + len(rows), bool)
        for block in self.selectionModel().selection():  # type: ignore[attr-defined]
            is_selected[block.top() : block.bottom() + 1] = True
        if is_selected[: self._model.rowCount()].all():  # Select All goes past the last row shown
            is_selected[:] = True
        selected = rows[is_selected[1:]]
        if len(selected):
            self._selecting = True
            self.rows_selected.emit(np.flatnonzero(np.bincount(selected)))
            self._selecting = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text().isalnum() and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()  # they are the classes' keys; Qt would search every row for them
        else:
            super().keyPressEvent(event)

    def _on_click(self, index: Index) -> None:
        if index.row() == ROLE_ROW:
            self._offer_roles(index)

    def _on_activate(self, index: Index) -> None:
        if index.row() == ROLE_ROW:
            self._offer_roles(index)
        else:
            self.row_chosen.emit(self._model.source_row(index.row()))

    def _offer_roles(self, index: Index) -> None:
        table = self._model.table
        column = self._model.columns[index.column()]
        menu_is_open = any(menu.isVisible() for menu in self.findChildren(QMenu))
        if not table or menu_is_open or isinstance(column, Remark):
            return
        name = table.columns[column].name
        menu = QMenu(self)
        for role, meaning in ROLES.items():
            action = menu.addAction(f"{role}\t{meaning}")
            action.setCheckable(True)
            action.setChecked(role == table.column_roles[column])
            action.triggered.connect(
                lambda _checked=False, role=role: self.roles_chosen.emit({name: role})
            )
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(self.viewport().mapToGlobal(self.visualRect(index).bottomLeft()))
