"""The confusion matrix of the held-out labels, small enough for the side panel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from kernelscope.core.notices import counted
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip

_ROW_HEIGHT = 20
_MOST_ROWS = 12
_MOST_NAME_WIDTH = 84
_DEEPEST_SHADE = 0.6


class ConfusionMatrix(QTableWidget):
    """Columns are headed by the classes' numbers, since names would not fit."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: object = None
        self.setAccessibleName("Confusion matrix")
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.horizontalHeader().setMinimumSectionSize(_ROW_HEIGHT + 8)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setMinimumSectionSize(_ROW_HEIGHT)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.verticalHeader().setMaximumWidth(_MOST_NAME_WIDTH)

    def show_counts(self, names: Sequence[str], counts: NDArray | None) -> None:
        self.setVisible(counts is not None)
        shown = (list(names), None if counts is None else counts.tobytes(), theme.current())
        if counts is None or shown == self._shown:
            return
        self._shown = shown
        size = len(counts)
        self.setRowCount(size)
        self.setColumnCount(size)
        self.setHorizontalHeaderLabels([str(index + 1) for index in range(size)])
        self.setVerticalHeaderLabels([f"{index + 1}: {names[index]}" for index in range(size)])
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        right, wrong = theme.current().series[:2]
        for (given, found), count in np.ndenumerate(counts):
            cell = QTableWidgetItem(f"{count:,}" if count else "")
            cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
            about = f"labelled {names[given]}, predicted {names[found]}"
            cell.setToolTip(tip(f"{counted(int(count), 'row')} {about}"))
            shade = QColor(right if given == found else wrong)
            shade.setAlphaF(_DEEPEST_SHADE * float(np.sqrt(shares[given, found])))
            cell.setBackground(shade)
            self.setItem(given, found, cell)
        margins = self.horizontalHeader().sizeHint().height() + 4
        if size > _MOST_ROWS // 2:  # it then scrolls sideways
            margins += self.horizontalScrollBar().sizeHint().height()
        self.setFixedHeight(_ROW_HEIGHT * min(size, _MOST_ROWS) + margins)
