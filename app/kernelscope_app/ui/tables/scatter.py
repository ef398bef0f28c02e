"""A scatter plot of rows in two or three dimensions, with click and lasso selection.

Points are stamped into an image with numpy, which keeps 100,000 of them fluid without OpenGL.
"""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QTransform
from PySide6.QtWidgets import QLabel

from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import add_action
from kernelscope_app.ui.widgets.pictures import offer_as_picture

_PICK_RADIUS = 12  # screen pixels within which the pointer finds a point
_DRAG_PIXELS_PER_RADIAN = 120
_MAX_LEGEND_NAME = 28  # characters

# Up to these sizes the image is drawn at twice the screen's resolution, for smooth edges.
_MAX_SUPERSAMPLED_POINTS = 15_000
_MAX_SUPERSAMPLED_AREA = 900_000

# Colours are packed as 0xAARRGGBB.
_RGB_PLACE_VALUES = np.array([1 << 16, 1 << 8, 1], np.uint32)
_POINT_ALPHA = 0xE6000000
_FADE_MASK = 0x40FFFFFF  # lowers the alpha of points outside a selection


def _stamp(canvas: NDArray, centres: NDArray, colours: NDArray | int, radius: float) -> None:
    """Draw a disc at each centre, later ones on top. Discs that cross the border are left out."""
    height, width = canvas.shape
    reach = int(radius)
    dy, dx = np.nonzero(np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius)
    x, y = centres.T
    shown = (x >= reach) & (x < width - reach) & (y >= reach) & (y < height - reach)
    corners = (y[shown].astype(np.intp) - reach) * width + x[shown].astype(np.intp) - reach
    values = colours if isinstance(colours, int) else colours[shown, None]
    canvas.reshape(-1)[corners[:, None] + (dy * width + dx)] = values


class _Dots(pg.GraphicsObject):
    def __init__(self) -> None:
        super().__init__()
        self.points = np.empty((0, 2))
        self.colours: NDArray = np.empty(0, np.uint32)
        self.order = np.empty(0, np.intp)  # of drawing, from back to front
        self.marked = np.empty(0, np.intp)
        self._drawn: tuple[tuple, NDArray] | None = None  # kept, since hovering repaints

    def redraw(self) -> None:
        self._drawn = None
        self.update()

    def boundingRect(self) -> QRectF:
        box = self.getViewBox()
        return QRectF(box.viewRect()) if box else QRectF()

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: object) -> None:
        to_screen = painter.transform()
        target = to_screen.mapRect(self.boundingRect()).toRect()
        if not len(self.points) or target.isEmpty():
            return
        view = (to_screen, target, theme.current())
        if self._drawn is None or self._drawn[0] != view:
            self._drawn = view, self._render(to_screen, target)
        canvas = self._drawn[1]
        height, width = canvas.shape
        picture = QImage(canvas.data, width, height, QImage.Format.Format_ARGB32)
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, picture)

    def _render(self, to_screen: QTransform, target: QRect) -> NDArray:
        """The packed pixels of `target`, a rectangle of the screen."""
        x = self.points[:, 0] * to_screen.m11() + (to_screen.dx() - target.x())
        y = self.points[:, 1] * to_screen.m22() + (to_screen.dy() - target.y())
        is_in_view = (x >= 0) & (x < target.width()) & (y >= 0) & (y < target.height())
        in_view = self.order[is_in_view[self.order]]
        count = max(len(in_view), 1)
        area = target.width() * target.height()
        is_small = count < _MAX_SUPERSAMPLED_POINTS and area < _MAX_SUPERSAMPLED_AREA
        density = 2 if is_small else 1
        canvas = np.zeros((density * target.height(), density * target.width()), np.uint32)
        centres = np.column_stack([x, y]) * density

        radius = density * float(np.clip(110 / count**0.5, 1.0, 3.5))  # smaller in a crowd
        is_marked = np.zeros(len(self.points), bool)
        is_marked[self.marked] = True
        others = in_view[~is_marked[in_view]]
        marked = in_view[is_marked[in_view]]
        colours = self.colours & _FADE_MASK if len(self.marked) > 1 else self.colours
        _stamp(canvas, centres.take(others, axis=0), colours[others], radius)
        if len(self.marked) == 1:  # a single marked point is enlarged and ringed
            radius = 4.5 * density
            ring_colour = QColor(theme.current().text).rgba()
            _stamp(canvas, centres[marked], ring_colour, radius + 2.5 * density)
        _stamp(canvas, centres.take(marked, axis=0), self.colours[marked], radius)
        return canvas


class _LassoBox(pg.ViewBox):
    lassoed = Signal(object)  # the polygon's vertices
    turned = Signal(float, float)  # screen pixels dragged across and down

    def __init__(self) -> None:
        super().__init__(lockAspect=True, enableMenu=False)
        self.turnable = False
        self._path: list[QPointF] = []  # of the lasso; empty while a drag turns the points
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
    """The indices of the points inside a polygon, by the even-odd rule."""
    by_height = np.argsort(points[:, 1])  # so that the points level with an edge are one slice
    x, y = points[by_height].T.copy()
    is_inside = np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        level_with_edge = slice(*np.searchsorted(y, sorted((y0, y1))))
        edge_x = x0 + (y[level_with_edge] - y0) * (x1 - x0) / (y1 - y0 or 1)
        is_inside[level_with_edge] ^= x[level_with_edge] < edge_x
    return np.sort(by_height[is_inside])


def _rotation(yaw: float, pitch: float) -> NDArray:
    cos_yaw, cos_pitch = np.cos([yaw, pitch])
    sin_yaw, sin_pitch = np.sin([yaw, pitch])
    about_x = np.array([[1, 0, 0], [0, cos_pitch, -sin_pitch], [0, sin_pitch, cos_pitch]])
    about_y = np.array([[cos_yaw, 0, sin_yaw], [0, 1, 0], [-sin_yaw, 0, cos_yaw]])
    return about_x @ about_y


class Scatter(pg.GraphicsView):
    """Drag for a lasso, Shift-drag to pan, double-click to fit.

    In 3-D a drag turns the points, and the lasso needs Ctrl.
    """

    selected = Signal(object)  # indices of points, by a lasso or a click
    hovered = Signal(object)  # an index, or None

    def __init__(self, name: str) -> None:
        super().__init__(background=theme.current().base)
        self.box = _LassoBox()
        self._dots = _Dots()
        self._given = np.empty((0, 2))  # the points before projection
        self._yaw = 0.25
        self._pitch = 0.2
        self._bounds = QRectF()  # of the points, when they were last fitted
        self._fitted = True  # until the user pans or zooms, the view follows the points
        self.setCentralItem(self.box)
        self.box.addItem(self._dots, ignoreBounds=True)
        self.box.lassoed.connect(self._on_lasso)
        self.box.turned.connect(self._turn)
        self.box.sigRangeChangedManually.connect(self._leave_fit)
        self.scene().sigMouseClicked.connect(self._on_click)
        self.setAccessibleName(name)
        add_action(self, "Fit", self.fit)
        offer_as_picture(self, name)

    @property
    def points(self) -> NDArray:
        """The points as projected onto the screen's two dimensions."""
        return self._dots.points

    @property
    def marked(self) -> NDArray:
        return self._dots.marked

    @property
    def zoom(self) -> float:
        """About 1 while all points just fit."""
        view = self.box.viewRect()
        if self._fitted or view.isEmpty():
            return 1.0
        return max(self._bounds.width() / view.width(), self._bounds.height() / view.height())

    def show_points(self, points: NDArray, rgb: NDArray) -> None:
        if len(points) != len(self._given):
            self._fitted = True
            self._dots.marked = np.empty(0, np.intp)
            # Shuffled, so that no class is drawn on top of the others.
            self._dots.order = np.random.default_rng(0).permutation(len(points))
        self._given = points
        self.box.turnable = points.shape[1] == 3
        self._dots.colours = (rgb.astype(np.uint32) @ _RGB_PLACE_VALUES) | _POINT_ALPHA
        self._project()
        if self._fitted:
            self.fit()

    def _project(self) -> None:
        if self.box.turnable:
            rotated = (self._given - self._given.mean(0)) @ _rotation(self._yaw, self._pitch).T
            self._dots.points = rotated[:, :2]
            self._dots.order = np.argsort(rotated[:, 2])
        else:
            self._dots.points = self._given
        self._dots.redraw()

    def _turn(self, across: float, down: float) -> None:
        self._yaw += across / _DRAG_PIXELS_PER_RADIAN
        self._pitch += down / _DRAG_PIXELS_PER_RADIAN
        self._project()

    def fit(self) -> None:
        self._fitted = True
        if not len(self.points):
            return
        x, y = self.points.T
        left, bottom = x.min(), y.min()
        width, height = x.max() - left, y.max() - bottom
        min_side = 1e-3 * max(width, height) or 1  # for points on a line, or all in one place
        self._bounds = QRectF(left, bottom, max(width, min_side), max(height, min_side))
        self.box.setRange(self._bounds, padding=0.15 if self.box.turnable else 0.05)

    def _leave_fit(self, *_: object) -> None:
        self._fitted = False

    def mark(self, indices: Sequence[int] | NDArray) -> None:
        self._dots.marked = np.asarray(indices, np.intp)
        self._dots.redraw()

    def _point_at(self, scene_position: QPointF) -> int | None:
        """The index of the nearest point, if it is within the pointer's reach."""
        if not len(self.points):
            return None
        pointer = self.box.mapSceneToView(scene_position)
        x, y = self.points.T
        squared_distances = (x - pointer.x()) ** 2 + (y - pointer.y()) ** 2
        nearest = int(squared_distances.argmin())
        reach = _PICK_RADIUS * self.box.viewPixelSize()[0]
        return nearest if squared_distances[nearest] ** 0.5 <= reach else None

    def _on_lasso(self, polygon: NDArray) -> None:
        self.selected.emit(_inside(self.points, polygon))

    def _on_click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._click(self._point_at(event.scenePos()), event.modifiers())

    def _click(self, index: int | None, _held: Qt.KeyboardModifier) -> None:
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
        """Each entry is a name and its colour."""
        keys = []
        for name, colour in entries:
            unbroken_name = html.escape(name[:_MAX_LEGEND_NAME]).replace(" ", "&nbsp;")
            keys.append(f'<span style="color:{colour}">●</span>&nbsp;{unbroken_name}')
        self.setText(" &nbsp; ".join(keys))
