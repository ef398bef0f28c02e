"""A grid of the images with their outlines, the most doubtful first.

    overview.show_tiles([Tile(id, name, count=12, doubt=0.3, thumbnail=rgb), ...], current=id)
    overview.opened.connect(...)  # the id of the tile that is clicked, or entered

Call `show_tiles` with all the tiles at each refresh. `render.outlines.outline_thumbnail` makes a
thumbnail. While the pointer is over the grid, the tiles keep their places.
"""

import enum
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import (
    QAbstractListModel,
    QEvent,
    QItemSelectionModel,
    QRect,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QImage, QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from kernelscope.core.notices import counted
from kernelscope_app.ui.tables.grid_model import Index, ItemRole
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import ElidedLabel, button, column, label, row, tip

# Sizes in pixels.
_PICTURE = QSize(174, 164)
_PADDING = 6


@dataclass(frozen=True, eq=False)
class Tile:
    id: Hashable
    name: str
    count: int | None = None  # None while it waits, or if it failed
    doubt: float = 0.0
    failure: str = ""
    corrected: bool = False
    thumbnail: NDArray[np.uint8] | None = None  # RGB or RGBA

    @property
    def state(self) -> str:
        if self.failure:
            return f"Failed: {self.failure}"
        return "Waiting…" if self.count is None else counted(self.count, "object")


class Order(enum.Enum):
    DOUBT = "Most doubtful first"
    NAME = "By name"
    FEWEST = "Fewest objects first"
    MOST = "Most objects first"


def _natural(name: str) -> list:
    """Sorts "field 2" before "field 10"."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _sorted(tiles: Sequence[Tile], order: Order) -> list[Tile]:
    """Unless by name, failures come first and waiting images last."""

    def rank(tile: Tile) -> tuple[int, float]:
        if tile.failure:
            return 0, 0
        if tile.count is None:
            return 2, 0
        keys = {Order.DOUBT: -tile.doubt, Order.FEWEST: tile.count, Order.MOST: -tile.count}
        return 1, keys[order]

    by_name = sorted(tiles, key=lambda tile: _natural(tile.name))
    return by_name if order is Order.NAME else sorted(by_name, key=rank)


def _summary(tiles: Sequence[Tile]) -> str:
    parts = []
    if waiting := sum(tile.count is None and not tile.failure for tile in tiles):
        parts.append(f"{waiting:,} waiting.")
    if failed := sum(bool(tile.failure) for tile in tiles):
        parts.append(f"{failed:,} failed.")
    return " ".join([*parts, "Click an image to correct it."])


class _Model(QAbstractListModel):
    tiles: Sequence[Tile] = ()

    def rowCount(self, _parent: Any = None) -> int:
        return len(self.tiles)

    def data(self, index: Index, role: int = ItemRole.DisplayRole) -> Any:
        if role not in (ItemRole.DisplayRole, ItemRole.ToolTipRole):
            return None
        tile = self.tiles[index.row()]
        text = f"{tile.name}\n{tile.state}{', corrected' if tile.corrected else ''}"
        return text if role == ItemRole.DisplayRole else tip(text)


class _TileDelegate(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, _index: Index) -> QSize:
        return _PICTURE + QSize(2 * _PADDING, 3 * _PADDING + 2 * option.fontMetrics.height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model = index.model()
        assert isinstance(model, _Model)
        tile = model.tiles[index.row()]
        inside = option.rect.adjusted(_PADDING, _PADDING, -_PADDING, -_PADDING)
        frame = QRect(inside.topLeft(), _PICTURE)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        _paint_highlight(painter, option)
        _paint_thumbnail(painter, frame, tile)
        line = QRect(inside.left(), frame.bottom() + _PADDING, inside.width(), 0)
        line.setHeight(option.fontMetrics.height())
        _paint_captions(painter, line, tile)
        painter.restore()


def _paint_highlight(painter: QPainter, option: QStyleOptionViewItem) -> None:
    is_current = option.state & QStyle.StateFlag.State_Selected
    if is_current or option.state & QStyle.StateFlag.State_MouseOver:
        colour = QColor(theme.current().accent)
        colour.setAlpha(70 if is_current else 30)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawRoundedRect(QRectF(option.rect), 5, 5)


def _paint_thumbnail(painter: QPainter, frame: QRect, tile: Tile) -> None:
    colours = theme.current()
    painter.fillRect(frame, QColor(colours.canvas))
    if tile.thumbnail is not None:
        rgb = np.ascontiguousarray(tile.thumbnail[..., :3])
        height, width = rgb.shape[:2]
        picture = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        target = QRect(frame)
        target.setSize(picture.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
        target.moveCenter(frame.center())
        painter.drawImage(target, picture)
    elif tile.failure:
        painter.setPen(QColor(colours.muted))
        inside = frame.adjusted(_PADDING, _PADDING, -_PADDING, -_PADDING)
        flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(inside, flags, _elided(painter, tile.failure, 5 * inside.width()))


def _paint_captions(painter: QPainter, line: QRect, tile: Tile) -> None:
    colours = theme.current()
    painter.setPen(QColor(colours.text))
    painter.drawText(line, _elided(painter, tile.name, line.width(), Qt.TextElideMode.ElideMiddle))
    line = line.translated(0, line.height())
    room = line.width()
    if tile.corrected:
        painter.setPen(QColor(colours.accent))
        room -= painter.drawText(line, Qt.AlignmentFlag.AlignRight, " corrected").width()
    painter.setPen(QColor(colours.error if tile.failure else colours.muted))
    state = "Failed" if tile.failure and tile.thumbnail is None else tile.state
    painter.drawText(line, _elided(painter, state, room))


def _elided(
    painter: QPainter, text: str, width: int, mode: Qt.TextElideMode = Qt.TextElideMode.ElideRight
) -> str:
    return painter.fontMetrics().elidedText(text, mode, width)


class _Grid(QListView):
    entered_by_key = Signal(object)  # the index
    pointer_left = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Overview")
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setSelectionRectVisible(False)
        self.setUniformItemSizes(True)
        self.setSpacing(3)
        self.setFrameShape(QListView.Shape.NoFrame)
        self.setItemDelegate(_TileDelegate(self))
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self.verticalScrollBar().setSingleStep(_PICTURE.height() // 4)  # else a row of tiles

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self.entered_by_key.emit(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.pointer_left.emit()


class Overview(QWidget):
    opened = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self._current: Hashable = None
        self.grid = _Grid()
        self.grid.setModel(self._model)
        self._summary = ElidedLabel(role="muted")
        self._order = QComboBox()
        self._order.setAccessibleName("Order")
        self._order.addItems([order.value for order in Order])
        about = "New results came while the pointer was over the grid, so the tiles stayed put."
        self._sort_again = button("Sort Again", self._sort, about=about)
        self._sort_again.hide()
        order_label = label("Order", role="muted")
        heading = row((self._summary, 1), self._sort_again, order_label, self._order, margin=6)
        self.setLayout(column(heading, (self.grid, 1), spacing=0))
        self.setFocusProxy(self.grid)
        self._order.currentIndexChanged.connect(self._on_order)
        self.grid.pointer_left.connect(self._sort)
        self.grid.clicked.connect(self._open)
        self.grid.entered_by_key.connect(self._open)

    def show_tiles(self, tiles: Sequence[Tile], current: Hashable = None) -> None:
        """`current` is the id of the image that is open, which is marked."""
        self._summary.setText(_summary(tiles))
        wanted = _sorted(tiles, Order(self._order.currentText()))
        shown = wanted
        places = {tile.id: place for place, tile in enumerate(self._model.tiles)}
        if self.grid.underMouse() and self.grid.isVisible():
            shown = sorted(wanted, key=lambda tile: places.get(tile.id, len(places)))
        self._sort_again.setVisible([tile.id for tile in shown] != [tile.id for tile in wanted])
        marked = current if current != self._current else self._marked()
        self._current = current
        self._place(shown, current if marked is None else marked)

    def _marked(self) -> Hashable:
        index = self.grid.currentIndex()
        return self._model.tiles[index.row()].id if index.isValid() else None

    def _place(self, tiles: Sequence[Tile], marked: Hashable) -> None:
        model = self._model
        if len(tiles) == len(model.tiles):
            model.tiles = tiles
        else:
            model.beginResetModel()
            model.tiles = tiles
            model.endResetModel()
        ids = [tile.id for tile in tiles]
        index = model.index(ids.index(marked) if marked in ids else -1)
        if index != self.grid.currentIndex():
            self.grid.setAutoScroll(False)  # the view stays where the user has scrolled it
            flag = QItemSelectionModel.SelectionFlag.ClearAndSelect
            self.grid.selectionModel().setCurrentIndex(index, flag)
            self.grid.setAutoScroll(True)
        self.grid.viewport().update()

    def _sort(self) -> None:
        self._sort_again.hide()
        self._place(_sorted(self._model.tiles, Order(self._order.currentText())), self._marked())

    def _on_order(self) -> None:
        self._sort()
        self.grid.scrollToTop()

    def _open(self, index: Index) -> None:
        self.opened.emit(self._model.tiles[index.row()].id)
