"""A scatter plot of rows, with click and lasso selection."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPolygonF

from kernelscope_app.window import theme
from kernelscope_app.window.pictures import offer_as_picture

_REACH = 12  # screen pixels within which a click finds a point
_SYMBOLS = "ost"


def class_style(code: int) -> tuple[str, str]:
    """Colour and symbol. Shapes take over where the colour-blind-safe colours run out."""
    series = theme.current().series
    if code < 0:
        return theme.current().line, "o"
    return series[code % len(series)], _SYMBOLS[code // len(series) % len(_SYMBOLS)]


class _LassoBox(pg.ViewBox):
    lassoed = Signal(object)

    def __init__(self) -> None:
        super().__init__(lockAspect=True, enableMenu=False)
        self._path: list[QPointF] = []
        self._line = pg.PlotCurveItem()
        self._line.setZValue(10)
        self.addItem(self._line, ignoreBounds=True)

    def mouseDragEvent(self, event: Any, axis: Any = None) -> None:
        if event.button() != Qt.MouseButton.LeftButton or event.modifiers():
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        if event.isStart():
            self._path = [self.mapSceneToView(event.buttonDownScenePos())]
        self._path.append(self.mapSceneToView(event.scenePos()))
        shown = [] if event.isFinish() else [*self._path, self._path[0]]
        self._line.setData([p.x() for p in shown], [p.y() for p in shown], pen=theme.current().text)
        if event.isFinish():
            self.lassoed.emit(QPolygonF(self._path))


class Scatter(pg.GraphicsView):
    """Drag for a lasso, Shift-drag to pan, turn the wheel to zoom, double-click to fit."""

    selected = Signal(object)  # indices of points

    def __init__(self, name: str) -> None:
        super().__init__(background=theme.current().base)
        self.box, self.points = _LassoBox(), np.empty((0, 2))
        self._codes = np.empty(0, int)
        self._items: list[Any] = []
        self._marks = pg.ScatterPlotItem(brush=None)
        self._marks.setZValue(5)
        self.setCentralItem(self.box)
        self.box.addItem(self._marks, ignoreBounds=True)
        self.box.lassoed.connect(self._on_lasso)
        self.scene().sigMouseClicked.connect(self._on_click)
        self.setAccessibleName(name)
        offer_as_picture(self, name)

    def show_points(self, points: NDArray, codes: NDArray) -> None:
        self.points, self._codes = points, codes
        self._draw()
        self.mark([])
        self.box.autoRange(padding=0.05)

    def _draw(self) -> None:
        for item in self._items:
            self.box.removeItem(item)
        styles = np.where(
            self._codes < 0, -1, self._codes % (len(_SYMBOLS) * len(theme.current().series))
        )
        self._items = []
        for code in np.unique(styles).tolist():  # one brush an item keeps drawing fast
            colour, symbol = class_style(code)
            brush = QColor(colour)
            brush.setAlpha(190)
            size = 7 if len(self.points) < 1000 else 4
            item = pg.ScatterPlotItem(
                *self.points[styles == code].T, pen=None, brush=brush, symbol=symbol, size=size
            )
            item.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
            self.box.addItem(item)
            self._items.append(item)

    def mark(self, indices: Sequence[int] | NDArray) -> None:
        self.marked = np.asarray(indices, int)
        size = 14 if len(self.marked) == 1 else 10 if len(self.points) < 1000 else 6
        pen = pg.mkPen(theme.current().text, width=2 if len(self.marked) == 1 else 1)
        self._marks.setData(*self.points[self.marked].T, pen=pen, brush=None, size=size)

    def _on_lasso(self, polygon: QPolygonF) -> None:
        rule = Qt.FillRule.WindingFill
        inside = [polygon.containsPoint(QPointF(x, y), rule) for x, y in self.points.tolist()]
        self.selected.emit(np.flatnonzero(inside))

    def _on_click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton and len(self.points):
            place = self.box.mapSceneToView(event.scenePos())
            gaps = np.hypot(*(self.points - (place.x(), place.y())).T) / self.box.viewPixelSize()[0]
            self.selected.emit(np.array([gaps.argmin()] if gaps.min() <= _REACH else [], int))

    def mouseDoubleClickEvent(self, _event: QMouseEvent) -> None:
        self.box.autoRange(padding=0.05)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and "_marks" in vars(self):
            self.setBackground(theme.current().base)
            self._draw()
        super().changeEvent(event)
