"""A labelled heat map, and a plain read-only table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QToolTip, QWidget

from kernelscope.render.figures.charts import Matrix
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import swatch, tip
from kernelscope_app.ui.widgets.pictures import offer_as_figure, offer_as_picture

# Sizes in pixels.
_MAX_NAME_WIDTH = 130
_MIN_NAME_SPACING = 9  # with smaller cells, only some rows and columns are named
_MAX_CELL_SIDE = 70
_MIN_SIDE_FOR_NUMBERS = 34
_MAX_COLUMN_WIDTH = 190


class HeatMap(QWidget):
    """A square matrix: orange above zero, blue below."""

    def __init__(
        self,
        name: str,
        x_title: str = "Predicted class",
        y_title: str = "True class",
        scale_title: str = "Rows",
    ) -> None:
        """The titles are those of a saved figure, and by default of a confusion matrix."""
        super().__init__()
        self._titles = (x_title, y_title, scale_title)
        self.names: Sequence[str] = ()
        self.values = np.empty((0, 0))
        self._shades = np.empty((0, 0))
        self._number_format = ""
        self.setMinimumSize(160, 120)
        self.setAccessibleName(name)
        offer_as_figure(self, name, self.chart)

    def chart(self) -> Matrix | None:
        if not self.names:
            return None
        return Matrix(self.names, self.values, *self._titles, number_format=self._number_format)

    def show_matrix(
        self, names: Sequence[str], values: NDArray, shades: NDArray, number_format: str
    ) -> None:
        """Print `values` in the cells, and colour them by `shades`, which run from -1 to 1."""
        self.names = names
        self.values = values
        self._shades = shades
        self._number_format = number_format
        self.update()

    def _geometry(self) -> tuple[int, float]:
        """The margin that holds the names, and the side of a cell."""
        longest_name = max(map(self.fontMetrics().horizontalAdvance, self.names))
        margin = min(longest_name + 12, _MAX_NAME_WIDTH, self.height() * 2 // 5)
        room = min(self.width(), self.height()) - margin - 6
        return margin, min(_MAX_CELL_SIDE, room / len(self.names))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip and self.names:
            self._show_tooltip(event)
            return True
        return super().event(event)

    def _show_tooltip(self, event: QHelpEvent) -> None:
        margin, side = self._geometry()
        row = int((event.y() - margin) // side)
        column = int((event.x() - margin) // side)
        if 0 <= row < len(self.names) and 0 <= column < len(self.names):
            text = f"{self.names[row]}, {self.names[column]}: {self.values[row, column]:.4g}"
            QToolTip.showText(event.globalPos(), tip(text), self)

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours = theme.current()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.base))
            if not self.names:
                return
            margin, side = self._geometry()
            font = painter.font()
            font.setPixelSize(int(np.clip(side - 2, 8, self.fontInfo().pixelSize())))
            painter.setFont(font)
            painter.setPen(QColor(colours.text))
            self._paint_cells(painter, margin, side)
            self._paint_names(painter, margin, side)

    def _paint_cells(self, painter: QPainter, margin: int, side: float) -> None:
        blue, orange = theme.current().series[:2]
        for (row, column), shade in np.ndenumerate(self._shades):
            cell = QRectF(margin + column * side, margin + row * side, side, side)
            colour = QColor(orange if shade > 0 else blue)
            colour.setAlphaF(0.8 * min(1.0, abs(float(shade))))
            painter.fillRect(cell, colour)
            if side >= _MIN_SIDE_FOR_NUMBERS:
                text = format(self.values[row, column], self._number_format)
                painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, text)

    def _paint_names(self, painter: QPainter, margin: int, side: float) -> None:
        align = Qt.AlignmentFlag
        step = int(np.ceil(_MIN_NAME_SPACING / side))
        for index in range(0, len(self.names), step):
            name = painter.fontMetrics().elidedText(
                self.names[index], Qt.TextElideMode.ElideMiddle, margin - 8
            )
            middle = margin + (index + 0.5) * side
            beside_row = QRectF(0, middle - 10, margin - 4, 20)
            painter.drawText(beside_row, align.AlignRight | align.AlignVCenter, name)
            painter.rotate(-90)
            above_column = QRectF(4 - margin, middle - 10, margin, 20)
            painter.drawText(above_column, align.AlignVCenter, name)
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
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setToolTip(tip(text))
                if colours and column == 0:
                    item.setIcon(swatch(colours[row]))
                self.setItem(row, column, item)
        for column in range(self.columnCount() - 1):  # the last one stretches
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(self.columnWidth(column), _MAX_COLUMN_WIDTH))

    def fit_height(self, fewest: int) -> None:
        """Be just tall enough for all the rows, and for at least `fewest`."""
        rows_height = self.verticalHeader().defaultSectionSize() * max(fewest, self.rowCount())
        self.setFixedHeight(rows_height + self.horizontalHeader().sizeHint().height() + 4)
