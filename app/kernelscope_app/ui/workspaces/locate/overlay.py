"""What a detector found, drawn over the image."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Finding

DRAWN, FOUND, _POSITIVE = "#56b4e9", "#ffb000", "#2fe0a0"
LAYERS = {
    "Found": "A scored box, in orange, for each object that the detector finds.",
    "Points": "Every feature point.",
    "Positive": "The points that look like the object, in green.",
    "Centroid": "The mean of the positive points. It falls between objects if there are several.",
    "Heat map": "How much each place looks like the object: the brighter, the more.",
    "Uncertainty": "Brightest where this image is least like the training images.",
}
MAPS = ("Heat map", "Uncertainty")  # one at a time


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


def _dots(
    painter: QPainter, to_screen: QTransform, places: NDArray, colour: str, size: int
) -> None:
    points = pg.functions.create_qpolygonf(len(places))
    if len(places):
        pg.functions.ndarray_from_qpolygonf(points)[:] = places
    for shade, width in ((QColor(0, 0, 0, 150), size + 2), (QColor(colour), size)):
        painter.setPen(QPen(shade, width, c=Qt.PenCapStyle.SquareCap))
        painter.drawPoints(to_screen.map(points))


class Overlay(NamedTuple):
    finding: "Finding"
    layers: Collection[str]
    threshold: float

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        finding = self.finding
        if "Points" in self.layers:
            _dots(painter, to_screen, finding.places, "white", 2)
        if "Positive" in self.layers:
            _dots(painter, to_screen, finding.places[finding.positive], _POSITIVE, 3)
        for item in finding.objects(self.threshold)[::-1] if "Found" in self.layers else ():
            x0, y0, x1, y1 = item["box"]
            outline(painter, rect := to_screen.mapRect(QRectF(x0, y0, x1 - x0, y1 - y0)), FOUND)
            if rect.width() > 28:
                tag(painter, rect.topLeft(), f"{item['score']:.2f}", FOUND)
        if "Centroid" in self.layers and (centroid := finding.centroid):
            centre = to_screen.map(QPointF(*centroid))
            for shade, width in (("black", 6), ("white", 3)):
                painter.setPen(QPen(QColor(shade), width))
                for arm in (QPointF(10, 0), QPointF(0, 10)):
                    painter.drawLine(centre - arm, centre + arm)
