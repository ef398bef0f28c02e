"""A scatter plot of rows in two or three dimensions, with click and lasso selection.

Points are stamped into an image with numpy, which keeps 100,000 of them fluid without OpenGL.
"""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter
from PySide6.QtWidgets import QLabel

from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.pictures import offer_as_picture

_REACH = 12  # screen pixels within which the pointer finds a point


def _stamp(canvas: NDArray, places: NDArray, colours: NDArray | int, radius: float) -> None:
    reach, (height, width) = int(radius), canvas.shape
    dy, dx = np.nonzero(np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius)
    x, y = places.T
    shown = (x >= reach) & (x < width - reach) & (y >= reach) & (y < height - reach)
    corners = (y[shown].astype(np.intp) - reach) * width + x[shown].astype(np.intp) - reach
    values = colours if isinstance(colours, int) else colours[shown, None]
    canvas.reshape(-1)[corners[:, None] + (dy * width + dx)] = values


class _Dots(pg.GraphicsObject):
    def __init__(self) -> None:
        super().__init__()
        self.points = np.empty((0, 2))
        self.colours: NDArray = np.empty(0, np.uint32)
        self.order, self.marked = np.empty(0, np.intp), np.empty(0, np.intp)

    def boundingRect(self) -> QRectF:
        return QRectF(box.viewRect()) if (box := self.getViewBox()) else QRectF()

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: object) -> None:
        count, t = len(self.points), painter.transform()
        target = t.mapRect(self.boundingRect()).toRect()
        if not count or target.isEmpty():
            return
        # Few points are drawn at twice the size, for smooth edges.
        density = 2 if count < 15_000 and target.width() * target.height() < 900_000 else 1
        radius = density * float(np.clip(110 / count**0.5, 1.0, 3.5))
        canvas = np.zeros((density * target.height(), density * target.width()), np.uint32)
        places = (
            self.points * (t.m11(), t.m22()) + (t.dx() - target.x(), t.dy() - target.y())
        ) * density
        colours = self.colours & 0x40FFFFFF if len(self.marked) > 1 else self.colours
        _stamp(canvas, places[self.order], colours[self.order], radius)
        if len(self.marked) == 1:
            radius = 4.5 * density
            _stamp(
                canvas,
                places[self.marked],
                QColor(theme.current().text).rgba(),
                radius + 2.5 * density,
            )
        _stamp(canvas, places[self.marked], self.colours[self.marked], radius)
        picture = QImage(canvas.data, canvas.shape[1], canvas.shape[0], QImage.Format.Format_ARGB32)
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, picture)


class _LassoBox(pg.ViewBox):
    lassoed = Signal(object)
    turned = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(lockAspect=True, enableMenu=False)
        self.turnable = False
        self._path: list[QPointF] = []
        self._line = pg.PlotCurveItem()
        self._line.setZValue(10)
        self.addItem(self._line, ignoreBounds=True)

    def mouseDragEvent(self, event: Any, axis: Any = None) -> None:
        keys = Qt.KeyboardModifier
        if event.button() != Qt.MouseButton.LeftButton or event.modifiers() & keys.ShiftModifier:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        if event.isStart():
            turning = self.turnable and not event.modifiers() & keys.ControlModifier
            self._path = [] if turning else [self.mapSceneToView(event.buttonDownScenePos())]
        if not self._path:
            self.turned.emit(*(event.pos() - event.lastPos()).toTuple())
            return
        self._path.append(self.mapSceneToView(event.scenePos()))
        shown = [] if event.isFinish() else [*self._path, self._path[0]]
        self._line.setData([p.x() for p in shown], [p.y() for p in shown], pen=theme.current().text)
        if event.isFinish():
            self.lassoed.emit(np.array([point.toTuple() for point in self._path]))


def _inside(points: NDArray, polygon: NDArray) -> NDArray[np.intp]:
    near = np.flatnonzero(((points >= polygon.min(0)) & (points <= polygon.max(0))).all(1))
    (x, y), odd = points[near].T.copy(), np.zeros(len(near), bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, 0), strict=True):
        crossing = np.flatnonzero((y0 > y) != (y1 > y))
        odd[crossing] ^= x[crossing] < x0 + (y[crossing] - y0) * (x1 - x0) / (y1 - y0 or 1)
    return near[odd]


class Scatter(pg.GraphicsView):
    """Drag for a lasso, Shift-drag to pan, double-click to fit. In 3-D a drag turns the points,
    and the lasso needs Ctrl."""

    selected = Signal(object)  # indices of points
    hovered = Signal(object)  # an index, or None

    def __init__(self, name: str) -> None:
        super().__init__(background=theme.current().base)
        self.box, self._dots, self._given = _LassoBox(), _Dots(), np.empty((0, 2))
        self._yaw, self._pitch, self._fitted = 0.25, 0.2, True
        self.setCentralItem(self.box)
        self.box.addItem(self._dots, ignoreBounds=True)
        self.box.lassoed.connect(lambda polygon: self.selected.emit(_inside(self.points, polygon)))
        self.box.turned.connect(self._turn)
        self.box.sigRangeChangedManually.connect(self._leave_fit)
        self.scene().sigMouseClicked.connect(self._on_click)
        self.setAccessibleName(name)
        offer_as_picture(self, name)

    @property
    def points(self) -> NDArray:
        """As seen: in two dimensions."""
        return self._dots.points

    @property
    def marked(self) -> NDArray:
        return self._dots.marked

    def show_points(self, points: NDArray, rgb: NDArray) -> None:
        if len(points) != len(self._given):
            self._dots.marked, self._fitted = np.empty(0, np.intp), True
            self._dots.order = np.random.default_rng(0).permutation(len(points))  # no class on top
        self._given, self.box.turnable = points, points.shape[1] == 3
        self._dots.colours = (
            rgb.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32) | 0xE6000000
        )
        self._project()
        if self._fitted:
            self.fit()

    def _project(self) -> None:
        self._dots.points = self._given
        if self.box.turnable:
            (c, a), (s, b) = np.cos([self._yaw, self._pitch]), np.sin([self._yaw, self._pitch])
            turn = np.array([[1, 0, 0], [0, a, -b], [0, b, a]]) @ [[c, 0, s], [0, 1, 0], [-s, 0, c]]
            seen = (self._given - self._given.mean(0)) @ turn.T
            self._dots.points, self._dots.order = seen[:, :2], np.argsort(seen[:, 2])
        self._dots.update()

    def _turn(self, across: float, down: float) -> None:
        self._yaw, self._pitch = self._yaw + across / 120, self._pitch + down / 120
        self._project()

    def fit(self) -> None:
        self._fitted = True
        if len(self.points):
            (left, right), (low, high) = ((column.min(), column.max()) for column in self.points.T)
            least = 1e-3 * max(right - left, high - low) or 1
            padding = 0.15 if self.box.turnable else 0.05
            self.box.setRange(
                QRectF(left, low, max(right - left, least), max(high - low, least)), padding=padding
            )

    def _leave_fit(self, *_: object) -> None:
        self._fitted = False

    def mark(self, indices: Sequence[int] | NDArray) -> None:
        self._dots.marked = np.asarray(indices, np.intp)
        self._dots.update()

    def _point_at(self, scene: QPointF) -> int | None:
        place = self.box.mapSceneToView(scene)
        gaps = (self.points[:, 0] - place.x()) ** 2 + (self.points[:, 1] - place.y()) ** 2
        found = len(gaps) and gaps.min() ** 0.5 <= _REACH * self.box.viewPixelSize()[0]
        return int(gaps.argmin()) if found else None

    def _on_click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            index = self._point_at(event.scenePos())
            self.selected.emit(np.array([] if index is None else [index], int))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if not event.buttons():
            self.hovered.emit(self._point_at(self.mapToScene(event.position().toPoint())))

    def mouseDoubleClickEvent(self, _event: QMouseEvent) -> None:
        self.fit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.setBackground(theme.current().base)
        super().changeEvent(event)


class Legend(QLabel):
    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)

    def show_entries(self, entries: Sequence[tuple[str, str]]) -> None:
        keys = (
            f'<span style="color:{colour}">●</span>&nbsp;'
            f"{html.escape(name[:28]).replace(' ', '&nbsp;')}"
            for name, colour in entries
        )
        self.setText(" &nbsp; ".join(keys))
