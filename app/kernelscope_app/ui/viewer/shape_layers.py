"""Layers of shapes: points, boxes and a cross."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from kernelscope_app.ui.viewer.layer import Layer

_NARROWEST_TAGGED = 28  # screen pixels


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
    painter.setPen(QColor("black"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


@dataclass(eq=False)
class Dots(Layer):
    places: NDArray
    colour: str
    size: int

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        points = pg.functions.create_qpolygonf(len(self.places))
        if len(self.places):
            pg.functions.ndarray_from_qpolygonf(points)[:] = self.places
        rim = (QColor(0, 0, 0, 150), self.size + 2)
        for shade, width in (rim, (QColor(self.colour), self.size)):
            painter.setPen(QPen(shade, width, c=Qt.PenCapStyle.SquareCap))
            painter.drawPoints(to_screen.map(points))


@dataclass(eq=False)
class ScoredBoxes(Layer):
    objects: Sequence[Mapping[str, Any]]  # each with its box and score, best first
    colour: str

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        for found in reversed(self.objects):
            x0, y0, x1, y1 = found["box"]
            rect = to_screen.mapRect(QRectF(x0, y0, x1 - x0, y1 - y0))
            outline(painter, rect, self.colour)
            if rect.width() > _NARROWEST_TAGGED:
                tag(painter, rect.topLeft(), f"{found['score']:.2f}", self.colour)


@dataclass(eq=False)
class Cross(Layer):
    place: Sequence[float]

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        centre = to_screen.map(QPointF(*self.place))
        for shade, width in (("black", 6), ("white", 3)):
            painter.setPen(QPen(QColor(shade), width))
            for arm in (QPointF(10, 0), QPointF(0, 10)):
                painter.drawLine(centre - arm, centre + arm)
