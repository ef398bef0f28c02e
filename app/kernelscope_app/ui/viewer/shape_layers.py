"""Layers of shapes: points, rings, boxes and a cross."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF, QTransform, qGray

from kernelscope_app.ui.viewer.layer import Layer

_DARKEST_UNDER_BLACK = 120  # of 255; a darker tag has white text
_RING_RADIUS = 2.5  # image pixels
_MOST_RINGS = 2000


def _polygon(places: NDArray) -> QPolygonF:
    points = pg.functions.create_qpolygonf(len(places))
    if len(places):
        pg.functions.ndarray_from_qpolygonf(points)[:] = places
    return points


def outline(painter: QPainter, rect: QRectF, colour: str, dashed: bool = False) -> None:
    """With a dark rim, so that it shows on any image."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    for pen in (QPen(QColor(0, 0, 0, 130), 4), QPen(QColor(colour), 2, style)):
        pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
        painter.setPen(pen)
        painter.drawRect(rect)


def tag(painter: QPainter, bottom_left: QPointF, text: str, colour: str) -> None:
    metrics = painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, 160)
    top = max(0, bottom_left.y() - metrics.height())
    rect = QRectF(bottom_left.x() - 1, top, metrics.horizontalAdvance(text) + 8, metrics.height())
    painter.fillRect(rect, QColor(colour))
    is_light = qGray(QColor(colour).rgb()) > _DARKEST_UNDER_BLACK
    painter.setPen(QColor("black" if is_light else "white"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


@dataclass(eq=False)
class Dots(Layer):
    places: NDArray
    colour: str
    size: int

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        points = _polygon(self.places)
        rim = (QColor(0, 0, 0, 150), self.size + 2)
        for shade, width in (rim, (QColor(self.colour), self.size)):
            painter.setPen(QPen(shade, width, c=Qt.PenCapStyle.SquareCap))
            painter.drawPoints(to_screen.map(points))


@dataclass(eq=False)
class Cross(Layer):
    place: Sequence[float]

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        centre = to_screen.map(QPointF(*self.place))
        for shade, width in (("black", 6), ("white", 3)):
            painter.setPen(QPen(QColor(shade), width))
            for arm in (QPointF(10, 0), QPointF(0, 10)):
                painter.drawLine(centre - arm, centre + arm)


@dataclass(eq=False)
class Rings(Layer):
    """A small ring around each place in view, or a dot where rings would crowd the view."""

    places: NDArray  # (n, 2): x and y
    colour: str

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        zoom = to_screen.m11()
        places = self.places * zoom + (to_screen.dx(), to_screen.dy())
        x, y = places.T
        window = painter.window()
        places = places[(x >= 0) & (x < window.width()) & (y >= 0) & (y < window.height())]
        if len(places) > _MOST_RINGS or zoom < 1:
            painter.setPen(QPen(QColor(self.colour), 1 if len(places) > _MOST_RINGS else 2))
            painter.drawPoints(_polygon(places))
            return
        radius = min(max(_RING_RADIUS * zoom, 3), 14)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(self.colour), 1))
        for place in places.tolist():
            painter.drawEllipse(QPointF(*place), radius, radius)
        painter.restore()


@dataclass(eq=False)
class Rectangles(Layer):
    corners: Sequence[Sequence[float]]  # each x0, y0, x1, y1
    colour: str
    title: str
    dashed: bool = False

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        # Dashes are worked out along the whole of a line, so it is cut to the view.
        in_view = QRectF(painter.window()).adjusted(-8, -8, 8, 8)
        title_width = painter.fontMetrics().horizontalAdvance(self.title)
        for x0, y0, x1, y1 in self.corners:
            rect = to_screen.mapRect(QRectF(x0, y0, x1 - x0, y1 - y0)).intersected(in_view)
            if rect.isEmpty():
                continue
            outline(painter, rect, self.colour, dashed=self.dashed)
            if rect.width() > title_width:
                corner = QPointF(max(rect.left(), 0), rect.top())
                tag(painter, corner, self.title, self.colour)
