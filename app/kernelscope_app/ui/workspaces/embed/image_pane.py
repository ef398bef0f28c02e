"""The image of the current row, with all its rows drawn on it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import counted
from kernelscope_app.ui.tables.loader import WholePlane
from kernelscope_app.ui.tables.row_pictures import RowPictures
from kernelscope_app.ui.tables.rows import RowClasses
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.layer import Layer
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, flat_button, row, tip


class _Viewer(ImageViewer):
    double_clicked = Signal(QPointF)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.double_clicked.emit(event.position())


class ImagePane(QWidget):
    clicked = Signal(object, bool)  # a row or None, and whether it is to join the selection
    opened = Signal(int)

    def __init__(self, pictures: RowPictures) -> None:
        super().__init__()
        self._pictures = pictures
        self._plane = 0
        self._current: int | None = None
        self._must_reveal = False
        self._classes: RowClasses | None = None
        self._is_selected = np.empty(0, bool)
        self._viewer = _Viewer()
        self._caption = ElidedLabel(role="muted")
        self._steps = (self._step_button("←", "Previous", -1), self._step_button("→", "Next", 1))
        bar = row((self._caption, 1), *self._steps, spacing=0)
        bar.setContentsMargins(6, 0, 0, 0)
        self.setLayout(column(bar, (self._viewer, 1), spacing=0))
        self._viewer.scene().sigMouseClicked.connect(self._on_click)
        self._viewer.double_clicked.connect(self._on_double_click)
        pictures.plane_changed.connect(self.refresh)

    def _step_button(self, text: str, name: str, step: int) -> QWidget:
        button = flat_button(text)
        button.setAccessibleName(f"{name} image")
        button.setToolTip(tip(f"{name} image"))
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.clicked.connect(lambda: self._step(step))
        return button

    def show_rows(
        self, is_selected: NDArray[np.bool_], current: int | None, classes: RowClasses | None
    ) -> None:
        """Without a current row, the image stays."""
        origins = self._pictures.origins
        if origins and current is not None and current != self._current:
            self._plane = int(origins.plane_of_row[current])
            self._must_reveal = True
        self._is_selected = is_selected
        self._current = current
        self._classes = classes
        self.refresh()

    def _step(self, step: int) -> None:
        if origins := self._pictures.origins:
            self._plane = (self._plane + step) % len(origins.planes)
            self.refresh()

    def showEvent(self, _event: QShowEvent) -> None:
        self.refresh()

    @property
    def _shown(self) -> WholePlane | None:
        read = self._pictures.plane
        return read if read and read.errand.plane == self._plane else None

    def refresh(self) -> None:
        origins = self._pictures.origins
        if origins is None or not origins.planes or not self.isVisible():
            self._viewer.show_image(None)
            return
        if self._plane >= len(origins.planes):
            self._plane = 0
        self._pictures.want_plane(self._plane)
        for button in self._steps:
            button.setVisible(len(origins.planes) > 1)
        rows = origins.rows_in(self._plane)
        plane = origins.planes[self._plane]
        caption = plane.name if plane.page == 1 else f"{plane.name}, page {plane.page}"
        if origins.boxes is not None:
            caption += f": {counted(len(rows), 'row')}"
        shown = self._shown
        self._caption.setText(shown.problem or caption if shown else caption)
        if shown is None or shown.pyramid is None:
            self._viewer.show_image(None)
        elif origins.boxes is None:
            self._viewer.show_image(shown.pyramid)
        else:
            self._viewer.show_image(shown.pyramid, self._layers(shown, origins.boxes, rows))
            self._reveal(origins.boxes, rows)

    def _current_box(self, boxes: NDArray, rows: NDArray) -> QRectF | None:
        if self._current is None or self._current not in rows:
            return None
        x0, y0, x1, y1 = boxes[self._current].tolist()
        return QRectF(x0, y0, x1 - x0, y1 - y0)

    def _layers(self, shown: WholePlane, boxes: NDArray, rows: NDArray) -> list[Layer]:
        from kernelscope_app.ui.viewer.row_layers import Ring, RowBoxes, RowOutlines, row_colours

        codes = self._classes.codes if self._classes else np.full(len(boxes), -1)
        rgb = self._classes.rgb if self._classes else np.empty((0, 3), np.uint8)
        selected_here = self._is_selected[rows]
        layers: list[Layer]
        if shown.row_image is None:
            layers = [RowBoxes(boxes[rows], row_colours(codes[rows], rgb), selected_here)]
        else:
            lit = self._is_selected if selected_here.any() else None
            layers = [RowOutlines(shown.row_image, codes, rgb, is_selected=lit)]
        if selected_here.sum() == 1 and (box := self._current_box(boxes, rows)):
            layers.append(Ring(box))
        return layers

    def _reveal(self, boxes: NDArray, rows: NDArray) -> None:
        """If the user has zoomed in elsewhere, move to a row that has just become current."""
        box = self._current_box(boxes, rows)
        view = self._viewer.box.viewRect()
        if self._must_reveal and box and not view.intersects(box):
            shift = box.center() - view.center()
            self._viewer.box.translateBy(x=shift.x(), y=shift.y())
        self._must_reveal = False

    def _row_at(self, position: QPointF) -> int | None:
        origins = self._pictures.origins
        shown = self._shown
        pixel = self._viewer.pixel_at(position)
        if origins is None or shown is None or pixel is None:
            return None
        x, y = pixel
        if shown.row_image is not None:
            number = int(shown.row_image[y, x])
            return number - 1 if number else None
        rows = origins.rows_in(self._plane)
        if origins.boxes is not None:  # of the boxes that are there, the smallest
            x0, y0, x1, y1 = origins.boxes[rows].T.astype(np.int64)
            is_hit = (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
            rows = rows[is_hit][np.argsort(((x1 - x0) * (y1 - y0))[is_hit])]
        return int(rows[0]) if len(rows) else None

    def _on_click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            keys = Qt.KeyboardModifier
            adding = bool(event.modifiers() & (keys.ControlModifier | keys.ShiftModifier))
            position = QPointF(self._viewer.mapFromScene(event.scenePos()))
            self.clicked.emit(self._row_at(position), adding)

    def _on_double_click(self, position: QPointF) -> None:
        if (found := self._row_at(position)) is None:
            self._viewer.fit()
        else:
            self.opened.emit(found)
