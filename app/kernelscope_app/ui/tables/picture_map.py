"""A map whose dots turn into their rows' pictures on zooming in, and under the pointer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QTransform

from kernelscope_app.ui.tables.row_pictures import RowPictures
from kernelscope_app.ui.tables.scatter import Scatter
from kernelscope_app.ui.tables.tiles import draw_frame, draw_picture, fitted
from kernelscope_app.ui.widgets import theme

_ZOOMS = (1.5, 8)  # thumbnails appear at the first, and grow until the second
_SIDES = (36, 64)  # screen pixels, at those zooms
_SPACING = 1.2  # the least distance between two thumbnails, in sides
_MOST_THUMBNAILS = 400  # a larger view gets larger ones
_VEIL_ALPHA = 150  # over the pictures outside a selection
_CARD_SIDE = 128
_CARD_PADDING = 5
_CARD_OFFSET = 14  # from the pointer


def spread_out(centres: NDArray, spacing: float, origin: NDArray) -> list[int]:
    """The indices of centres whose squares of side `spacing` do not overlap; the first ones win.

    Only the first in each cell of a fine grid is tried. The grid is laid from `origin`, so that
    it can move with the points, and a pan keeps the choice.
    """
    if not len(centres):
        return []
    x, y = (np.floor((centres[:, axis] - origin[axis]) / (spacing / 2)) for axis in (0, 1))
    x = (x - x.min()).astype(np.intp)
    y = (y - y.min()).astype(np.intp)
    first_in_cell = np.full((y.max() + 1) * (x.max() + 1), len(centres))
    np.minimum.at(first_in_cell, y * (x.max() + 1) + x, np.arange(len(centres)))
    candidates = np.unique(first_in_cell[first_in_cell < len(centres)])
    pixels = np.rint(centres[candidates] - centres[candidates].min(0)).astype(int)
    is_taken = np.zeros(pixels.max(0) + 1, bool)
    reach = int(np.ceil(spacing))
    chosen = []
    for index, (across, down) in zip(candidates.tolist(), pixels.tolist(), strict=True):
        if not is_taken[across, down]:
            chosen.append(index)
            left, top = max(across - reach, 0), max(down - reach, 0)
            is_taken[left : across + reach + 1, top : down + reach + 1] = True
    return chosen


class _Placed(NamedTuple):
    view: tuple  # what they were placed for
    squares: dict[int, QRect]


class PictureMap(Scatter):
    """`selected` is for lassos alone."""

    clicked = Signal(object, bool)  # a row or None, and whether it is to join the selection
    opened = Signal(int)

    def __init__(self, name: str, pictures: RowPictures, describe: Callable[[int], list[str]]):
        """`describe` gives the lines under a row's picture."""
        super().__init__(name)
        self._pictures = pictures
        self._describe = describe
        self._always = False
        self._placed: _Placed | None = None
        self._pointed: int | None = None
        self._pointer = QPoint()
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        pictures.changed.connect(self._repaint)
        self.hovered.connect(self._point)
        self.box.sigRangeChangedManually.connect(self._point_at_nothing)

    @property
    def thumbnails(self) -> dict[int, QRect]:
        """Where the rows that are shown as pictures were last drawn."""
        return self._placed.squares if self._placed else {}

    def show_thumbnails_always(self, always: bool) -> None:
        self._always = always
        self._repaint()

    def mark(self, indices: Sequence[int] | NDArray) -> None:
        """Marked rows are the first to get a thumbnail."""
        super().mark(indices)
        if self._placed:
            self._placed = self._placed._replace(view=())

    def _repaint(self) -> None:
        self.viewport().update()

    def _has_pictures(self) -> bool:
        origins = self._pictures.origins
        return origins is not None and len(origins.plane_of_row) == len(self.points) > 0

    def _project(self) -> None:
        super()._project()
        self._placed = None
        if self._pointed is not None and self._pointed >= len(self.points):
            self._pointed = None

    def _point(self, row: int | None) -> None:
        if self._has_pictures() and (row, self._pointed) != (None, None):
            self._repaint()
        self._pointed = row

    def _point_at_nothing(self, *_: object) -> None:
        self._point(None)

    def _place(self) -> _Placed | None:
        if not self._has_pictures() or (self.zoom < _ZOOMS[0] and not self._always):
            return None
        to_screen = self.box.childGroup.sceneTransform() * self.viewportTransform()
        view = (to_screen, self.viewport().size())
        if self._placed and self._placed.view == view:
            return self._placed
        return _Placed(view, self._squares(to_screen))

    def _squares(self, to_screen: QTransform) -> dict[int, QRect]:
        width, height = self.viewport().width(), self.viewport().height()
        zoomed_side = float(np.interp(np.log(self.zoom), np.log(_ZOOMS), _SIDES))
        side = round(max(zoomed_side, (width * height / _MOST_THUMBNAILS) ** 0.5 / _SPACING))
        x = self.points[:, 0] * to_screen.m11() + to_screen.dx()
        y = self.points[:, 1] * to_screen.m22() + to_screen.dy()
        margin = 2 * side  # those just outside decide which of those inside have room
        is_near = (x > -margin) & (x < width + margin) & (y > -margin) & (y < height + margin)
        front_to_back = self._dots.order[::-1]
        rows = front_to_back[is_near[front_to_back]]
        is_marked = self._marked_mask()[rows]
        rows = np.concatenate([rows[is_marked], rows[~is_marked]])
        centres = np.column_stack([x[rows], y[rows]])
        origin = np.array([to_screen.dx(), to_screen.dy()])
        squares = {}
        for index in spread_out(centres, _SPACING * side, origin):
            left, top = (centres[index] - side / 2).tolist()
            squares[int(rows[index])] = QRect(round(left), round(top), side, side)
        shown = self.viewport().rect()
        return {row: square for row, square in squares.items() if square.intersects(shown)}

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self._placed = self._place()
        squares = self.thumbnails
        density = self.devicePixelRatio()
        side = next((square.width() for square in squares.values()), 0)
        self._pictures.want(self.accessibleName(), list(squares), side * density)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            self._paint_thumbnails(painter)
            if self._pointed is not None and self._has_pictures():
                self._pictures.want("pointer", [self._pointed], _CARD_SIDE * density)
                self._paint_card(painter, self._pointed)

    def _colour(self, row: int) -> QColor:
        return QColor(int(self._dots.colours[row]))

    def _marked_mask(self) -> NDArray[np.bool_]:
        is_marked = np.zeros(len(self.points), bool)
        is_marked[self.marked] = True
        return is_marked

    def _paint_thumbnails(self, painter: QPainter) -> None:
        is_marked = self._marked_mask()
        colours = theme.current()
        veil = QColor(colours.base)
        veil.setAlpha(_VEIL_ALPHA)
        for row, square in self.thumbnails.items():
            if (picture := self._pictures.get(row)) is None:
                continue
            place = fitted(picture, square)
            painter.drawImage(place, picture)
            draw_frame(painter, place, self._colour(row), width=2)
            if len(self.marked) > 1 and not is_marked[row]:
                painter.fillRect(place, veil)
            elif len(self.marked) == 1 and is_marked[row]:
                draw_frame(painter, place.adjusted(-3, -3, 3, 3), QColor(colours.text), width=2)

    def _paint_card(self, painter: QPainter, row: int) -> None:
        colours = theme.current()
        lines = self._describe(row)
        metrics = painter.fontMetrics()
        longest = max(map(metrics.horizontalAdvance, lines), default=0) + 2
        width = int(np.clip(longest, _CARD_SIDE, 1.5 * _CARD_SIDE))
        height = _CARD_SIDE + len(lines) * metrics.height()
        card = self._beside_pointer(width + 2 * _CARD_PADDING, height + 3 * _CARD_PADDING)
        painter.fillRect(card, QColor(colours.window))
        draw_frame(painter, card, self._colour(row), width=2)
        left, top = card.left() + _CARD_PADDING, card.top() + _CARD_PADDING
        draw_picture(painter, self._pictures.get(row), QRect(left, top, width, _CARD_SIDE))
        painter.setPen(QColor(colours.text))
        top += _CARD_SIDE + _CARD_PADDING
        for line in lines:
            text = metrics.elidedText(line, Qt.TextElideMode.ElideMiddle, width)
            place = QRect(left, top, width, metrics.height())
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)
            top += metrics.height()

    def _beside_pointer(self, width: int, height: int) -> QRect:
        def start(pointer: int, length: int, room: int) -> int:
            if pointer + _CARD_OFFSET + length <= room:
                return pointer + _CARD_OFFSET
            return max(pointer - _CARD_OFFSET - length, 0)

        left = start(self._pointer.x(), width, self.viewport().width())
        top = start(self._pointer.y(), height, self.viewport().height())
        return QRect(left, top, width, height)

    def _point_at(self, scene_position: QPointF) -> int | None:
        position = self.mapFromScene(scene_position)
        for row, square in self.thumbnails.items():
            if square.contains(position):
                return row
        return super()._point_at(scene_position)

    def _click(self, index: int | None, held: Qt.KeyboardModifier) -> None:
        keys = Qt.KeyboardModifier
        self.clicked.emit(index, bool(held & (keys.ControlModifier | keys.ShiftModifier)))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position().toPoint()
        if event.buttons():
            self._point(None)
        super().mouseMoveEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row = self._point_at(self.mapToScene(event.position().toPoint()))
        if row is None or not self._has_pictures():
            self.fit()
        if row is not None:
            self.opened.emit(row)
