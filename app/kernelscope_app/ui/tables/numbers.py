"""A sortable table of numbers, whose selection is a mask over its rows."""

import csv
import io
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from kernelscope.io.writing import as_text
from kernelscope_app.ui.tables.grid_model import Index, ItemRole
from kernelscope_app.ui.widgets.basic import add_action, tip

_SIGNIFICANT_DIGITS = 4
_MOST_DECIMALS = 6
_WIDEST_COLUMN = 240  # pixels
_HEADING_MARGIN = 28  # pixels, with room for the sorting arrow
# Qt's selection slows with the square of its blocks of rows. Past these, the mask alone is drawn.
_MOST_BLOCKS = 100
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def number_format(values: NDArray) -> str:
    """One format for a column, so that its decimal points line up."""
    finite = values[np.isfinite(values)]
    if (finite == np.rint(finite)).all():
        return ".0f" if np.abs(finite).max(initial=0) < 1e15 else ".4g"
    typical = np.median(np.abs(finite[finite != 0]))
    decimals = _SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(typical)))
    return ".3e" if abs(decimals) > _MOST_DECIMALS else f".{max(decimals, 0)}f"


def _copied(values: NDArray) -> Iterable[object]:
    if values.dtype.kind == "f":
        return ("" if math.isnan(value) else f"{value:.12g}" for value in values.tolist())
    return map(as_text, values.tolist())


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.headings: list[str] = []
        self.columns: list[NDArray] = []
        self.formats: dict[int, str] = {}  # of the columns that have been shown
        self.order = np.empty(0, np.intp)  # the table's row at each position
        self.selected = np.empty(0, bool)  # for each of the table's rows

    def rowCount(self, _parent: Any = None) -> int:
        return len(self.order)

    def columnCount(self, _parent: Any = None) -> int:
        return len(self.columns)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.headings):
            return None
        if role == ItemRole.ToolTipRole:
            return tip(f"{self.headings[section]}\nClick to sort.")
        return self.headings[section] if role == ItemRole.DisplayRole else None

    def data(self, index: Index, role: int = ItemRole.DisplayRole) -> Any:
        if role == ItemRole.DisplayRole:
            return self.text(int(self.order[index.row()]), index.column())
        return _RIGHT if role == ItemRole.TextAlignmentRole else None

    def text(self, row: int, column: int) -> str:
        values = self.columns[column]
        if values.dtype.kind == "b":
            return "yes" if values[row] else "no"
        if values.dtype.kind != "f":
            return str(values[row])
        if column not in self.formats:
            self.formats[column] = number_format(values)
        return "" if np.isnan(values[row]) else format(values[row], self.formats[column])


class _MaskDelegate(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        model = index.model()
        assert isinstance(model, _Model)
        if model.selected[model.order[index.row()]]:
            option.state |= QStyle.StateFlag.State_Selected


class NumberTable(QTableView):
    """Rows are counted as they were given, however they are sorted."""

    rows_selected = Signal(object)  # a mask; only for what the user selects here
    row_activated = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _Model(self)
        self._names: list[str] = []
        self.sorted_by = ""  # a column's name; the first column stands in while there is none
        self._descending = False
        self._selecting = False  # while the selection is set from the mask
        self.setModel(self._model)
        self.setItemDelegate(_MaskDelegate(self))
        self.setAccessibleName(name)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.horizontalHeader()
        # With the rows' selection, the header would visit every selected row at each repaint.
        header.setSelectionModel(QItemSelectionModel(self._model, self))
        header.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header.setSortIndicatorShown(True)
        header.sectionPressed.disconnect()  # it would select the column
        header.sectionEntered.disconnect()
        header.sectionClicked.connect(self._on_heading)
        self.selectionModel().selectionChanged.connect(self._on_selection)
        self.activated.connect(self._on_activate)
        add_action(self, "Copy", self.copy)
        add_action(self, "Select All", self.selectAll)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)

    def show_columns(self, columns: Mapping[str, NDArray], headings: list[str]) -> None:
        """The sorting and the scrolling stay; the selection is cleared."""
        model = self._model
        resized = headings != model.headings or not len(model.order)
        scrolled = self.verticalScrollBar().value()
        self._names = list(columns)
        model.beginResetModel()
        model.headings = headings
        model.columns = list(columns.values())
        model.formats = {}
        model.order = self._sorted_rows()
        model.selected = np.zeros(len(model.order), bool)
        model.endResetModel()
        self._show_sorting()
        if resized:
            self._fit_columns()
        self.updateGeometries()
        self.verticalScrollBar().setValue(scrolled)

    def _fit_columns(self) -> None:
        width_of = self.fontMetrics().horizontalAdvance
        for column, values in enumerate(self._model.columns):
            width = width_of(self._model.headings[column]) + _HEADING_MARGIN
            if len(values) and values.dtype.kind in "iuf":
                longest = int(np.nan_to_num(np.abs(values)).argmax())
                width = max(width, width_of(self._model.text(longest, column) + "000"))
            self.setColumnWidth(column, min(width, _WIDEST_COLUMN))

    def _sorted_column(self) -> int:
        return self._names.index(self.sorted_by) if self.sorted_by in self._names else 0

    def _sorted_rows(self) -> NDArray:
        """Rows with no value come last, whichever the direction."""
        if not self._names:
            return np.empty(0, np.intp)
        values = self._model.columns[self._sorted_column()]
        if values.dtype.kind not in "biuf":
            values = np.unique(values.astype(str), return_inverse=True)[1]
        keys = values.astype(float)
        return np.argsort(-keys if self._descending else keys, kind="stable")

    def _show_sorting(self) -> None:
        order = Qt.SortOrder.DescendingOrder if self._descending else Qt.SortOrder.AscendingOrder
        self.horizontalHeader().setSortIndicator(self._sorted_column(), order)

    def _on_heading(self, column: int) -> None:
        self._descending = column == self._sorted_column() and not self._descending
        self.sorted_by = self._names[column]
        self._model.order = self._sorted_rows()
        self._show_sorting()
        self.select(self._model.selected, reveal=False)
        self.scrollToTop()

    def select(self, selected: NDArray[np.bool_], reveal: bool = True) -> None:
        """With `reveal`, scroll to the first of them, unless one is in view."""
        model = self._model
        model.selected = selected
        by_position = selected[model.order]
        blocks = np.flatnonzero(np.diff(by_position, prepend=False, append=False)).reshape(-1, 2)
        selection = QItemSelection()
        if len(blocks) <= _MOST_BLOCKS:
            for start, stop in blocks.tolist():
                selection.select(model.index(start, 0), model.index(stop - 1, len(self._names) - 1))
        flag = QItemSelectionModel.SelectionFlag
        self._selecting = True
        self.selectionModel().select(selection, flag.ClearAndSelect)
        self._selecting = False
        top = self.verticalScrollBar().value()
        if reveal and len(blocks):
            if not by_position[top : top + self.verticalScrollBar().pageStep()].any():
                self.verticalScrollBar().setValue(int(blocks[0, 0]) - 1)
            if len(blocks) == 1:  # the arrow keys go on from there
                current = model.index(int(blocks[0, 0]), max(self.columnAt(0), 0))
                self.selectionModel().setCurrentIndex(current, flag.NoUpdate)
        self.viewport().update()

    def _on_selection(self) -> None:
        if self._selecting:
            return
        model = self._model
        model.selected = np.zeros(len(model.order), bool)
        for block in self.selectionModel().selection():  # type: ignore[attr-defined]
            model.selected[model.order[block.top() : block.bottom() + 1]] = True
        self.viewport().update()
        self.rows_selected.emit(model.selected)

    def _on_activate(self, index: Index) -> None:
        self.row_activated.emit(int(self._model.order[index.row()]))

    def copy(self) -> None:
        """The selected rows, or all, under their headings, for a spreadsheet."""
        model = self._model
        rows = model.order[model.selected[model.order]] if model.selected.any() else model.order
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        writer.writerow(map(as_text, model.headings))
        writer.writerows(zip(*(_copied(values[rows]) for values in model.columns), strict=True))
        QApplication.clipboard().setText(text.getvalue())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, _text: str) -> None:
        """None: it would read every row, and letters are the tools' keys."""
