"""The classes: their colours and keys, and what the shown image has of each."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from kernelscope_app.ui.widgets.basic import swatch, tip

KEYS = 9  # so many classes have one
_MOST_ROWS = 6
_NAME, _DRAWN, _FOUND, _FULL = range(4)
_COLUMNS = {
    "Class": "The class of new boxes. Keys 1 to 9 choose it, and give it to the selected box. "
    "Double-click or F2 renames it.",
    "Drawn": "The boxes that you drew or accepted in this image.",
    "Found": "What the detector counts in this image.",
    "Full": "Fully boxed: every object of this class in this image has a box, so the rest of the "
    "image teaches what the class is not. Without the tick, only the boxes teach.",
}


class ClassRow(NamedTuple):
    name: str
    colour: str
    drawn: int
    found: int | None  # None if no detector has looked for it here
    is_full: bool


class ClassTable(QTableWidget):
    chosen = Signal(str)
    renamed = Signal(str, str)
    ticked = Signal(str, bool)

    def __init__(self) -> None:
        super().__init__(0, len(_COLUMNS))
        self._rows: Sequence[ClassRow] = ()
        self.setAccessibleName("Classes")
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setEditTriggers(self.EditTrigger.DoubleClicked | self.EditTrigger.EditKeyPressed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for place, (title, explanation) in enumerate(_COLUMNS.items()):
            heading = QTableWidgetItem(title)
            heading.setToolTip(tip(explanation))
            self.setHorizontalHeaderItem(place, heading)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setHighlightSections(False)
            header.setMinimumSectionSize(16)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.itemChanged.connect(self._on_change)
        self.currentCellChanged.connect(self._on_current)

    def _cell(self, row: int, column: int) -> QTableWidgetItem:
        """Items are kept, since one of them may be signalling its edit right now."""
        if (item := self.item(row, column)) is None:
            item = QTableWidgetItem()
            flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
            if column == _NAME:
                flags |= Qt.ItemFlag.ItemIsEditable
            elif column == _FULL:
                flags |= Qt.ItemFlag.ItemIsUserCheckable
            else:
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
            item.setFlags(flags)
            self.setItem(row, column, item)
        return item

    def show_classes(self, rows: Sequence[ClassRow], chosen: str) -> None:
        with QSignalBlocker(self):
            if rows != self._rows:
                before = self._rows
                self._rows = rows
                self.setRowCount(len(rows))
                for place, row in enumerate(rows):
                    if before[place : place + 1] != [row]:
                        self._fill(place)
                keys = [str(place + 1) if place < KEYS else "" for place in range(len(rows))]
                self.setVerticalHeaderLabels(keys)
            names = [row.name for row in rows]
            # A detector may arrive in mid-refresh, with other classes than the chosen one.
            place = names.index(chosen) if chosen in names else 0
            if place != self.currentRow():
                self.setCurrentCell(place, _NAME)
        rows_height = self.verticalHeader().defaultSectionSize() * min(len(rows), _MOST_ROWS)
        header_height = self.horizontalHeader().sizeHint().height()
        self.setFixedHeight(header_height + rows_height + 2 * self.frameWidth())

    def _fill(self, place: int) -> None:
        row = self._rows[place]
        name = self._cell(place, _NAME)
        name.setText(row.name)
        name.setToolTip(tip(row.name))
        name.setIcon(swatch(row.colour))
        self._cell(place, _DRAWN).setText(f"{row.drawn:,}")
        self._cell(place, _FOUND).setText("" if row.found is None else f"{row.found:,}")
        full = self._cell(place, _FULL)
        full.setCheckState(Qt.CheckState.Checked if row.is_full else Qt.CheckState.Unchecked)
        full.setToolTip(tip(_COLUMNS["Full"]))

    def swatch_of(self, name: str) -> QPixmap:
        colour = next(row.colour for row in self._rows if row.name == name)
        return swatch(colour).pixmap(self.fontMetrics().height())

    def rename_chosen(self) -> None:
        self.setFocus()
        self.editItem(self._cell(self.currentRow(), _NAME))

    def _on_current(self, row: int) -> None:
        if row >= 0:
            self.chosen.emit(self._rows[row].name)

    def _on_change(self, item: QTableWidgetItem) -> None:
        place = item.row()
        name = self._rows[place].name
        if item.column() == _FULL:
            self.ticked.emit(name, item.checkState() == Qt.CheckState.Checked)
        elif (typed := item.text().strip()) and typed != name:
            self.renamed.emit(name, typed)
        with QSignalBlocker(self):  # takes back what was refused
            if place < len(self._rows):
                self._fill(place)
