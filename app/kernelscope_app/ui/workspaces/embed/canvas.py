"""One or two maps over the table, with a selection that all of them share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter

from kernelscope.data.tables.origins import Origins
from kernelscope_app.state.operations.pictures import Picture
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.tables.grid import TablePreview
from kernelscope_app.ui.tables.rows import RowClasses, Shelf
from kernelscope_app.ui.tables.scatter import Legend, Scatter
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, panel, row, tip

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.render.colouring import Colouring

_SCORES = (
    "Trustworthiness is 1 if rows that look close really are, and about 0.5 by chance. Recall is "
    "the share of each row's ten nearest that are also nearest in the map."
)
_NO_ROWS = np.empty(0, int)


class Pane(NamedTuple):
    caption: str
    points: NDArray | None


class Canvas(QSplitter):
    selection_changed = Signal()
    row_opened = Signal(int)
    shelf_closed = Signal()

    def __init__(self, services: Services | None = None) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=3)
        self.selection = _NO_ROWS
        self.scatters = (Scatter("map"), Scatter("second-map"))
        self.preview = TablePreview()
        self._captions = (ElidedLabel(), ElidedLabel())
        self._legend = Legend()
        self._image = ImageViewer()
        self._image.hide()
        self._columns: object = None
        self._picture: Picture | None = None
        self._origins: Origins | None = None
        self._sides = [
            panel(column(caption, (scatter, 1), spacing=2))
            for caption, scatter in zip(self._captions, self.scatters, strict=True)
        ]
        views = row(*((side, 1) for side in self._sides), (self._image, 1))
        self._maps = panel(column((views, 1), self._legend, margin=6, spacing=3))
        self.addWidget(self._maps)
        self.addWidget(self.preview)
        self.preview.setMinimumHeight(60)
        self.setStretchFactor(0, 1)
        self.setSizes([1000, 92])
        for scatter in self.scatters:
            scatter.selected.connect(self.select)
        self.preview.rows_selected.connect(lambda rows: self.select(rows, filtered=False))
        self.preview.row_chosen.connect(self.row_opened)

    def show_heading(self, sentence: str, remark: str = "") -> None:
        self.setToolTip(tip(f"{sentence} {remark}"))

    def show_classes(self, classes: RowClasses | None) -> None:
        self._classes = classes

    def show_shelf(self, shelf: Shelf | None) -> None:
        self.preview.show_only(shelf.rows if shelf else None)

    def show_table(self, table: "Table | None", picture: Picture | None = None) -> None:
        """`picture` is of the image that the rows came from."""
        self.preview.show_table(table)
        self._picture = picture
        self._origins = table.origins if table else None
        columns = table.columns if table else None
        if columns is not self._columns:  # a change of roles alone keeps the selection
            self._columns = columns
            self.select(_NO_ROWS)

    def show_maps(self, panes: Sequence[Pane], colouring: "Colouring | None") -> None:
        self._maps.setVisible(bool(panes))
        self._sides[1].setVisible(len(panes) > 1)
        self._legend.show_entries(colouring.legend if colouring else [])
        for pane, caption, scatter in zip(panes, self._captions, self.scatters, strict=False):
            caption.setText(pane.caption)
            caption.setToolTip(tip(f"{pane.caption}\n{_SCORES}"))
            if pane.points is None or colouring is None or len(pane.points) != len(colouring.rgb):
                scatter.show_points(np.empty((0, 2)), np.empty((0, 3)))
            else:
                scatter.show_points(pane.points, colouring.rgb)
        self._mark()

    def select(self, rows: NDArray, filtered: bool = True) -> None:
        """A selection made outside the table also narrows the table to it."""
        self.selection = rows
        if filtered:
            self.preview.show_only(rows if len(rows) else None)
        self._mark()
        self.selection_changed.emit()

    def _mark(self) -> None:
        for scatter in self.scatters:
            scatter.mark(self.selection[self.selection < len(scatter.points)])
        self._image.setVisible(self._origins is not None)
        if self._origins is None or self._picture is None:
            self._image.show_image(None)
            return
        from kernelscope_app.ui.viewer.pixel_layers import Spotlight

        spotlight = Spotlight(
            self._origins.row_image(0, self._picture.image.pixels.shape), self.selection + 1
        )
        self._image.show_image(self._picture.pyramid, [spotlight] if len(self.selection) else [])
