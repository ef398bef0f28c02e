"""The list of classes: each with its key, its name, and its counts of rows."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QToolButton

from kernelscope_app.ui.widgets.basic import tip

KEY_COUNT = 9
_KEY, _NAME, _LABELLED, _PREDICTED = range(4)
_ROW_HEIGHT = 22
_MOST_ROWS = 6
_LIGHT = 0.55  # on a colour above this lightness, black reads better than white


class ClassRow(NamedTuple):
    name: str
    colour: str
    labelled: int
    predicted: int | None
    editable: bool


class ClassTable(QTableWidget):
    given = Signal(int)
    renamed = Signal(int, str)
    count_clicked = Signal(int, bool)  # a class; whether its labelled rows, or its predicted ones

    def __init__(self) -> None:
        super().__init__(0, 4)
        self._rows: list[ClassRow] = []
        self.setAccessibleName("Classes")
        self.setHorizontalHeaderLabels(["", "Name", "Labels", "In all"])
        self.horizontalHeaderItem(_PREDICTED).setToolTip(tip("Labelled or predicted"))  # type: ignore[union-attr]
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        triggers = QTableWidget.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(_ROW_HEIGHT)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setMinimumSectionSize(_ROW_HEIGHT + 4)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        self.itemChanged.connect(self._on_edit)
        self.cellClicked.connect(self._on_click)
        self.hide()

    def show_classes(self, rows: Sequence[ClassRow]) -> None:
        """Only what differs is drawn again, so that new counts do not end a renaming."""
        before, self._rows = self._rows, list(rows)
        if before == self._rows:
            return
        with QSignalBlocker(self):
            self.setRowCount(len(rows))
            for index, row in enumerate(rows):
                if index >= len(before):
                    self._add_cells(index, row.colour)
                self._fill(index, row)
        height = _ROW_HEIGHT * min(len(rows), _MOST_ROWS)
        self.setFixedHeight(height + self.horizontalHeader().sizeHint().height() + 4)
        self.setVisible(bool(rows))

    def _add_cells(self, index: int, colour: str) -> None:
        key = QToolButton()
        key.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        key.setText(str(index + 1) if index < KEY_COUNT else "+")
        ink = "black" if QColor(colour).lightnessF() > _LIGHT else "white"
        key.setStyleSheet(
            f"QToolButton {{ background: {colour}; color: {ink}; font-weight: 600; border: none; "
            "border-radius: 3px; margin: 2px; padding: 0; }"
        )
        key.setToolTip(tip("Give the selected rows this class"))
        key.setCursor(Qt.CursorShape.PointingHandCursor)
        key.clicked.connect(lambda: self.given.emit(index))
        self.setCellWidget(index, _KEY, key)
        self.setItem(index, _NAME, QTableWidgetItem())
        for column in (_LABELLED, _PREDICTED):
            count = QTableWidgetItem()
            count.setFlags(count.flags() & ~Qt.ItemFlag.ItemIsEditable)
            count.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            count.setToolTip(tip("Click to see these rows."))
            self.setItem(index, column, count)

    def _fill(self, index: int, row: ClassRow) -> None:
        name, labelled, predicted = (self.item(index, c) for c in (_NAME, _LABELLED, _PREDICTED))
        assert name and labelled and predicted
        name.setText(row.name)
        flags = labelled.flags()
        name.setFlags(flags | Qt.ItemFlag.ItemIsEditable if row.editable else flags)
        name.setToolTip(tip(f"{row.name}\nDouble-click to rename." if row.editable else row.name))
        labelled.setText(f"{row.labelled:,}")
        predicted.setText("" if row.predicted is None else f"{row.predicted:,}")

    def _on_edit(self, item: QTableWidgetItem) -> None:
        index, typed = item.row(), item.text()
        with QSignalBlocker(self):  # until the document has taken the new name
            item.setText(self._rows[index].name)
        if typed.strip():
            self.renamed.emit(index, typed)

    def _on_click(self, index: int, column: int) -> None:
        if column in (_LABELLED, _PREDICTED):
            self.count_clicked.emit(index, column == _LABELLED)
