"""Picking rows in the gallery, with the mouse and the keys of a file manager."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip

from kernelscope_app.ui.tables.gallery_view import GalleryView
from kernelscope_app.ui.tables.row_pictures import RowPictures
from kernelscope_app.ui.tables.rows import NO_ROWS, Shelf
from kernelscope_app.ui.tables.tiles import draw_frame
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import add_action, tip

Key = Qt.Key
_SHIFT = Qt.KeyboardModifier.ShiftModifier
_CONTROL = Qt.KeyboardModifier.ControlModifier
_DRAG_SCROLL_MS = 40
_WHEEL_NOTCH = 120


class Gallery(GalleryView):
    picked = Signal(object, object)  # the new selection; and the row that it was made at, or None
    opened = Signal(int)
    zoomed = Signal(int)  # by so many sizes

    def __init__(self, pictures: RowPictures, describe: Callable[[int], list[str]]) -> None:
        super().__init__(pictures, describe)
        self._current: int | None = None  # the position from which the arrow keys go on
        self._anchor: int | None = None  # the position from which Shift extends
        self._pressed_at: QPoint | None = None  # in the layout's coordinates
        self._pointer = QPoint()  # in the viewport's
        self._kept = NO_ROWS  # what a rubber band adds to
        self._band: QRect | None = None
        self._wheel_turn = 0
        self._drag_scrolling = QTimer(self, interval=_DRAG_SCROLL_MS)
        self._drag_scrolling.timeout.connect(self._scroll_with_band)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        add_action(self, "Select All", self.select_all)

    def show_rows(self, shelf: Shelf, from_top: bool = True) -> None:
        self._current = self._anchor = None
        super().show_rows(shelf, from_top)

    def reveal(self, row: int) -> None:
        """Scroll to a row if it is here. The keys go on from it."""
        positions = np.flatnonzero(self.places.rows == row)
        if len(positions):
            self._current = self._anchor = int(positions[0])
            self._scroll_to(self._current)

    def select_all(self) -> None:
        self._pick(self._shelf.rows)

    def _pick(self, rows: NDArray, at: int | None = None, keeping: NDArray = NO_ROWS) -> None:
        is_picked = np.zeros(len(self._is_selected), bool)
        is_picked[rows] = True
        is_picked[keeping] = True
        self.picked.emit(np.flatnonzero(is_picked), None if at is None else self._row(at))

    def _row(self, position: int) -> int:
        return int(self.places.rows[position])

    def _go_to(self, position: int, held: Qt.KeyboardModifier) -> None:
        self._current = position
        kept = np.flatnonzero(self._is_selected) if held & _CONTROL else NO_ROWS
        if held & _SHIFT and self._anchor is not None:
            first, last = sorted((self._anchor, position))
            self._pick(self.places.rows[first : last + 1], at=position, keeping=kept)
        else:
            self._anchor = position
            self._pick(np.setxor1d(kept, [self._row(position)], assume_unique=True), at=position)

    def _in_layout(self, point: QPoint) -> QPoint:
        return point + self.in_view.topLeft()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        point = self._in_layout(event.position().toPoint())
        adding = event.modifiers() & (_CONTROL | _SHIFT)
        self._kept = np.flatnonzero(self._is_selected) if adding else NO_ROWS
        if section := self.places.title_at(point):
            self._current = self._anchor = section.first if section.tiles else None
            self._pick(section.rows, at=self._current, keeping=self._kept)
            return
        self._pressed_at = point
        if (position := self.places.position_at(point)) is not None:
            self._go_to(position, event.modifiers())
        elif not adding:
            self._pick(NO_ROWS)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position().toPoint()
        if self._pressed_at is None:
            return
        moved = (self._in_layout(self._pointer) - self._pressed_at).manhattanLength()
        if self._band is not None or moved >= QApplication.startDragDistance():
            self._stretch_band()
            if not self._drag_scrolling.isActive():
                self._drag_scrolling.start()

    def _stretch_band(self) -> None:
        if self._pressed_at is not None:
            self._band = QRect.span(self._pressed_at, self._in_layout(self._pointer))
            self._pick(self.places.rows[self.places.positions_in(self._band)], keeping=self._kept)
            self._repaint()

    def _scroll_with_band(self) -> None:
        y = self._pointer.y()
        if beyond := y - min(max(y, 0), self.viewport().height()):
            bar = self.verticalScrollBar()
            bar.setValue(bar.value() + beyond)
            self._stretch_band()

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self._pressed_at = None
        self._band = None
        self._drag_scrolling.stop()
        self._repaint()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        position = self.places.position_at(self._in_layout(event.position().toPoint()))
        if position is None or event.modifiers():
            self.mousePressEvent(event)
        elif event.button() == Qt.MouseButton.LeftButton:
            self.opened.emit(self._row(position))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & _CONTROL:
            super().wheelEvent(event)
            return
        self._wheel_turn += event.angleDelta().y()  # a touchpad sends parts of a notch
        if notches := int(self._wheel_turn / _WHEEL_NOTCH):
            self._wheel_turn = 0
            self.zoomed.emit(notches)

    def _position_after(self, key: int) -> int | None:
        """None if that key does not move."""
        places = self.places
        last = len(places.rows) - 1
        if last < 0:
            return None
        page = max(self.viewport().height() // places.tile_height, 1)
        steps: dict[int, int] = {Key.Key_Left: -1, Key.Key_Right: 1}
        lines: dict[int, int] = {Key.Key_Up: -1, Key.Key_Down: 1}
        lines |= {Key.Key_PageUp: -page, Key.Key_PageDown: page}
        ends: dict[int, int] = {Key.Key_Home: 0, Key.Key_End: last}
        if key not in steps and key not in lines:
            return ends.get(key)
        if self._current is None:
            return int(places.positions_in(self.in_view).min(initial=last))
        if key in lines:
            return places.moved(self._current, lines[key])
        return min(max(self._current + steps[key], 0), last)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.SelectAll):
            self.select_all()
        elif event.key() in (Key.Key_Return, Key.Key_Enter) and self._current is not None:
            self.opened.emit(self._row(self._current))
        elif (position := self._position_after(event.key())) is not None:
            self._go_to(position, event.modifiers() & _SHIFT)
            self._scroll_to(position)
        else:
            event.ignore()  # digits and letters are the classes' keys

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        point = self._in_layout(event.pos())
        text = ""
        if (position := self.places.position_at(point)) is not None:
            text = "\n".join(self._describe(self._row(position)))
        elif section := self.places.title_at(point):
            text = f"{section.title}\nClick to select these {section.tiles:,}."
        QToolTip.showText(event.globalPos(), tip(text), self)
        return True

    def _paint_over(self, painter: QPainter) -> None:
        colours = theme.current()
        if self._current is not None and self.hasFocus():
            draw_frame(painter, self.places.tile(self._current), QColor(colours.accent), width=2)
        if self._band is not None:
            band = self._band & self.in_view.adjusted(-1, -1, 1, 1)
            draw_frame(painter, band, QColor(colours.text), width=1, dashed=True)
