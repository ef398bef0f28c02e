"""The listed rows, as a gallery or as a grid, under a line that says which they are."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from kernelscope.core.notices import counted
from kernelscope_app.ui.tables.gallery import Gallery
from kernelscope_app.ui.tables.gallery_view import FIRST_SIDE, SIDES
from kernelscope_app.ui.tables.grid import TablePreview
from kernelscope_app.ui.tables.row_pictures import RowPictures
from kernelscope_app.ui.tables.rows import Shelf
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, flat_button, row, slider, tip


class RowsPane(QWidget):
    closed = Signal()  # the user wants all rows again

    def __init__(self, pictures: RowPictures, describe: Callable[[int], list[str]]) -> None:
        super().__init__()
        self.gallery = Gallery(pictures, describe)
        self.grid = TablePreview()
        self._views = QStackedWidget()
        self._views.addWidget(self.grid)
        self._views.addWidget(self.gallery)
        self._title = ElidedLabel(role="muted")
        self._close = flat_button("✕ All rows")
        self._close.setToolTip(tip("Close this list, and show all rows again."))
        self._close.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._close.clicked.connect(self.closed)
        about = "The size of the pictures. Ctrl with the wheel changes it too."
        self._size = slider("Picture size", about, maximum=len(SIDES) - 1, page=1)
        self._size.setValue(SIDES.index(FIRST_SIDE))
        self._size.setFixedWidth(60)
        self._size.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._size.valueChanged.connect(self._resize_pictures)
        self.gallery.zoomed.connect(self._zoom)
        self._title.setFixedHeight(self._close.sizeHint().height())
        bar = row((self._title, 1), self._close, self._size, spacing=4)
        bar.setContentsMargins(6, 0, 6, 0)
        self.setLayout(column(bar, (self._views, 1), spacing=0))
        self.setMinimumSize(160, 90)

    def _resize_pictures(self, size: int) -> None:
        self.gallery.set_side(SIDES[size])

    def _zoom(self, steps: int) -> None:
        self._size.setValue(self._size.value() + steps)

    def use_gallery(self, used: bool) -> None:
        view = self.gallery if used else self.grid
        self._views.setCurrentWidget(view)
        self.setFocusProxy(view)
        self._size.setVisible(used)

    def show_rows(self, shelf: Shelf | None, row_count: int, from_top: bool = True) -> None:
        """None is all rows."""
        listed = shelf or Shelf(counted(row_count, "row"), [("", np.arange(row_count))])
        self._title.setText(listed.title if row_count else "")
        self._close.setVisible(shelf is not None)
        self.gallery.show_rows(listed, from_top)
        self.grid.show_rows(shelf)

    def mark(self, is_selected: NDArray[np.bool_]) -> None:
        self.gallery.mark(is_selected)
        self.grid.mark(is_selected)

    def reveal(self, row: int) -> None:
        self.gallery.reveal(row)
        self.grid.reveal(row)
