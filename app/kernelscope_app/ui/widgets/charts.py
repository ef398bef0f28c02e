"""A labelled heat map, and a plain read-only table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QIcon, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QToolTip, QWidget

from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip
from kernelscope_app.ui.widgets.pictures import offer_as_picture

_LONGEST_NAME = 130


class HeatMap(QWidget):
    """A square matrix: orange above zero, blue below."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.names: Sequence[str] = ()
        self.values, self._shades, self._format = np.empty((0, 0)), np.empty((0, 0)), ""
        self.setMinimumSize(160, 120)
        self.setAccessibleName(name)
        offer_as_picture(self, name)

    def show_matrix(
        self, names: Sequence[str], values: NDArray, shades: NDArray, number_format: str
    ) -> None:
        """`shades` run from -1 to 1."""
        self.names, self.values, self._shades, self._format = names, values, shades, number_format
        self.update()

    def _geometry(self) -> tuple[int, float]:
        """The room for names, and the side of a cell."""
        longest = max(map(self.fontMetrics().horizontalAdvance, self.names))
        margin = min(longest + 12, _LONGEST_NAME, self.height() * 2 // 5)
        return margin, min(70, (min(self.width(), self.height()) - margin - 6) / len(self.names))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip and self.names:
            margin, side = self._geometry()
            i, j = int((event.y() - margin) // side), int((event.x() - margin) // side)
            if min(i, j) >= 0 and max(i, j) < len(self.names):
                text = f"{self.names[i]}, {self.names[j]}: {self.values[i, j]:.4g}"
                QToolTip.showText(event.globalPos(), tip(text), self)
            return True
        return super().event(event)

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, align = theme.current(), Qt.AlignmentFlag
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.base))
            if not self.names:
                return
            margin, side = self._geometry()
            font = painter.font()
            font.setPixelSize(int(np.clip(side - 2, 8, self.fontInfo().pixelSize())))
            painter.setFont(font)
            painter.setPen(QColor(colours.text))
            for (i, j), shade in np.ndenumerate(self._shades):
                cell, colour = (
                    QRectF(margin + j * side, margin + i * side, side, side),
                    QColor(colours.series[int(shade > 0)]),
                )
                colour.setAlphaF(0.8 * min(1.0, abs(float(shade))))
                painter.fillRect(cell, colour)
                if side >= 34:
                    painter.drawText(
                        cell, align.AlignCenter, format(self.values[i, j], self._format)
                    )
            for i in range(0, len(self.names), int(np.ceil(9 / side))):
                name = painter.fontMetrics().elidedText(
                    self.names[i], Qt.TextElideMode.ElideMiddle, margin - 8
                )
                middle = margin + (i + 0.5) * side
                painter.drawText(
                    QRectF(0, middle - 10, margin - 4, 20),
                    align.AlignRight | align.AlignVCenter,
                    name,
                )
                painter.rotate(-90)
                painter.drawText(
                    QRectF(4 - margin, middle - 10, margin, 20), align.AlignVCenter, name
                )
                painter.rotate(90)


class PlainTable(QTableWidget):
    def __init__(self, name: str, headings: Sequence[str]) -> None:
        super().__init__(0, len(headings))
        self.setHorizontalHeaderLabels(list(headings))
        self.setAccessibleName(name)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionResizeMode(
            len(headings) - 1, QHeaderView.ResizeMode.Stretch
        )
        offer_as_picture(self, name)

    def show_rows(self, rows: Sequence[Sequence[str]], colours: Sequence[str] = ()) -> None:
        """`colours` put a swatch before each row, so that the table can be a legend."""
        self.setRowCount(len(rows))
        for index, cells in enumerate(rows):
            for place, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setToolTip(tip(text))
                if colours and place == 0:
                    swatch = QPixmap(12, 12)
                    swatch.fill(QColor(colours[index]))
                    item.setIcon(QIcon(swatch))
                self.setItem(index, place, item)
        for place in range(self.columnCount() - 1):
            self.resizeColumnToContents(place)
            self.setColumnWidth(place, min(self.columnWidth(place), 190))

    def fit_height(self, fewest: int) -> None:
        rows = self.verticalHeader().defaultSectionSize() * max(fewest, self.rowCount())
        self.setFixedHeight(rows + self.horizontalHeader().sizeHint().height() + 4)
