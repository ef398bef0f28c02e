"""Rows' pictures in a scrolling grid, under the titles of their sections."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from kernelscope_app.ui.tables import tiles
from kernelscope_app.ui.tables.gallery_layout import PADDING, GalleryLayout, Section
from kernelscope_app.ui.tables.row_pictures import RowPictures
from kernelscope_app.ui.tables.rows import RowClasses, Shelf
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.pictures import offer_as_picture

SIDES = (40, 52, 70, 90, 120, 180)  # pixels
FIRST_SIDE = 70
_CAPTION_SCALE = 0.85
_SELECTED_ALPHA = 110
_MOST_TILES = 400  # in view: a larger view gets larger ones


class GalleryView(QAbstractScrollArea):
    """Only shows. `Gallery` adds the mouse and the keys."""

    def __init__(self, pictures: RowPictures, describe: Callable[[int], list[str]]) -> None:
        """`describe` gives a row's name, and then whatever else is known of it."""
        super().__init__()
        self._pictures = pictures
        self._describe = describe
        self._shelf = Shelf("", [])
        self._classes: RowClasses | None = None
        self._is_selected = np.empty(0, bool)  # for each of the table's rows
        self._side = FIRST_SIDE
        self._caption_font = QFont(self.font())
        self._caption_font.setPointSizeF(_CAPTION_SCALE * self.fontInfo().pointSizeF())
        self.places = self._new_layout()
        self.setAccessibleName("Gallery")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        offer_as_picture(self, "gallery", shown=self.viewport())
        pictures.changed.connect(self._repaint)

    def show_rows(self, shelf: Shelf, from_top: bool = True) -> None:
        self._shelf = shelf
        self._lay_out()
        if from_top:
            self.verticalScrollBar().setValue(0)

    def show_classes(self, classes: RowClasses | None) -> None:
        self._classes = classes
        self._repaint()

    def mark(self, is_selected: NDArray[np.bool_]) -> None:
        self._is_selected = is_selected
        self._repaint()

    def set_side(self, side: int) -> None:
        self._side = side
        self._lay_out_in_place()

    def _repaint(self) -> None:
        self.viewport().update()

    def _new_layout(self) -> GalleryLayout:
        size = self.viewport().size()
        return GalleryLayout(
            self._shelf,
            width=size.width(),
            side=max(self._side, int((size.width() * size.height() / _MOST_TILES) ** 0.5)),
            text_height=QFontMetrics(self._caption_font).height(),
        )

    def _lay_out(self) -> None:
        self.places = self._new_layout()
        bar = self.verticalScrollBar()
        bar.setRange(0, max(self.places.height - self.viewport().height(), 0))
        bar.setPageStep(self.viewport().height())
        bar.setSingleStep(self.places.tile_height // 3)
        self._repaint()

    def _lay_out_in_place(self) -> None:
        """The same pictures stay in view."""
        share = self.verticalScrollBar().value() / max(self.places.height, 1)
        self._lay_out()
        self.verticalScrollBar().setValue(round(share * self.places.height))

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._lay_out_in_place()

    @property
    def in_view(self) -> QRect:
        """In the layout's coordinates."""
        return self.viewport().rect().translated(0, self.verticalScrollBar().value())

    def _scroll_to(self, position: int) -> None:
        tile = self.places.tile(position)
        bar = self.verticalScrollBar()
        lowest = tile.bottom() + 1 - self.viewport().height()
        highest = tile.top() - self.places.title_height  # so that a title above it shows
        bar.setValue(max(min(bar.value(), highest), lowest))

    def paintEvent(self, _event: QPaintEvent) -> None:
        view = self.in_view
        positions = self.places.positions_in(view)
        ahead = self.places.positions_in(view.translated(0, view.height()))
        wanted = self.places.rows[np.union1d(positions, ahead)].tolist()
        side = (self.places.tile_width - 2 * PADDING) * self.devicePixelRatio()
        self._pictures.want("gallery", wanted, side)
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), QColor(theme.current().base))
            painter.translate(QPoint(0, -view.top()))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for section in self.places.sections_in(view):
                if section.title:
                    self._paint_title(painter, section)
            painter.setFont(self._caption_font)
            for position in positions.tolist():
                self._paint_tile(painter, position)
            self._paint_over(painter)

    def _paint_over(self, painter: QPainter) -> None:
        """Over all tiles, in the layout's coordinates."""

    def _paint_title(self, painter: QPainter, section: Section) -> None:
        colours = theme.current()
        place = self.places.title(section)
        painter.fillRect(place.adjusted(0, 1, 0, -1), QColor(colours.window))
        font = QFont(self.font())
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        painter.setPen(QColor(colours.text))
        place.adjust(2 * PADDING, 0, -PADDING, 0)
        elide = Qt.TextElideMode.ElideRight
        title = painter.fontMetrics().elidedText(section.title, elide, place.width())
        painter.drawText(place, Qt.AlignmentFlag.AlignVCenter, title)

    def _paint_tile(self, painter: QPainter, position: int) -> None:
        row = int(self.places.rows[position])
        tile = self.places.tile(position)
        side = tile.width() - 2 * PADDING
        square = QRect(tile.left() + PADDING, tile.top() + PADDING, side, side)
        caption = tile.adjusted(PADDING, PADDING + side, -PADDING, -PADDING)
        is_selected = self._is_selected[row]
        if is_selected:
            tint = QColor(theme.current().accent)
            tint.setAlpha(_SELECTED_ALPHA)
            painter.fillRect(tile, tint)
        tiles.draw_picture(painter, self._pictures.get(row), square)
        if not (self._classes and tiles.draw_class(painter, square, caption, self._classes, row)):
            tiles.draw_name(painter, caption, self._describe(row)[0])
        if is_selected:
            tiles.draw_tick(painter, square)
