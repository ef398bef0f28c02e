"""Upright cuts through a volume, beside and below the image and at its scale."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QWidget

from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.layer import Layer
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip
from kernelscope_app.ui.widgets.pictures import as_qimage

_CROSSHAIR = QColor(80, 220, 255, 170)
_CROSSHAIR_GAP = 7  # screen pixels left clear around the point


def _paint_crosshair(painter: QPainter, point: QPointF, area: QRectF) -> None:
    x, y = point.x(), point.y()
    painter.save()
    painter.setClipRect(area)
    painter.setPen(_CROSSHAIR)
    reach = area.width() + area.height()
    for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        start = QPointF(x + dx * _CROSSHAIR_GAP, y + dy * _CROSSHAIR_GAP)
        painter.drawLine(QLineF(start, start + QPointF(dx * reach, dy * reach)))
    painter.restore()


@dataclass(eq=False)
class Crosshair(Layer):
    point: tuple[int, int]
    size: tuple[int, int]  # the image's width and height

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        middle = to_screen.map(QPointF(*self.point) + QPointF(0.5, 0.5))
        _paint_crosshair(painter, middle, to_screen.mapRect(QRectF(0, 0, *self.size)))


class Cut(NamedTuple):
    shape: tuple[int, int]  # the depth, and the length along the image
    values: NDArray | None  # of that shape, with channels; None until they are read
    labels: NDArray | None
    anisotropy: float  # the step in depth, in this cut's pixels
    depth: int  # where the crosshair is
    along: int


class SideView(QWidget):
    picked = Signal(int, int)  # the pixel along the image, and the depth

    def __init__(self, viewer: ImageViewer, *, is_below: bool) -> None:
        super().__init__()
        self._viewer = viewer
        self._is_below = is_below
        self._cut: Cut | None = None
        self._held: QTransform | None = None  # during a drag, so that the cut stays put
        self._title = "XZ" if is_below else "YZ"
        self.setAccessibleName(self._title)
        self.setToolTip(tip("A cut through the crosshair. Click or drag to move it."))
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        viewer.redrawn.connect(self.update)

    def show_cut(self, cut: Cut | None) -> None:
        self._cut = cut
        self.setVisible(cut is not None)
        self.update()

    @property
    def to_screen(self) -> QTransform:
        """From (along, depth). A volume too deep to fit is moved so that the shown plane is in."""
        if self._held is not None:
            return self._held
        assert self._cut
        main = self._viewer.to_screen
        step = main.m11() * self._cut.anisotropy
        room = self.height() if self._is_below else self.width()
        slack = room - step * self._cut.shape[0]
        top = 0.0
        if slack < 0:
            top = min(max(room / 2 - step * (self._cut.depth + 0.5), slack), 0)
        if self._is_below:
            return QTransform(main.m11(), 0, 0, step, main.dx(), top)
        return QTransform(0, main.m22(), step, 0, top, main.dy())

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.current().canvas))
            if cut := self._cut:
                to_screen = self.to_screen
                whole = to_screen.mapRect(QRectF(0, 0, cut.shape[1], cut.shape[0]))
                area = whole & QRectF(self.rect())
                if (pixels := self._pixels(cut, area)) is not None:
                    painter.drawImage(area.toRect().topLeft(), as_qimage(pixels))
                point = to_screen.map(QPointF(cut.along + 0.5, cut.depth + 0.5))
                _paint_crosshair(painter, point, area)
            plate = painter.fontMetrics().boundingRect(self._title).adjusted(-3, 0, 3, 0)
            plate.moveTo(2, 2)
            painter.fillRect(plate, QColor(0, 0, 0, 140))
            painter.setPen(QColor("white"))
            painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, self._title)

    def _pixels(self, cut: Cut, area: QRectF) -> NDArray | None:
        from kernelscope.render.outlines import OBJECT_COLOUR, outline_mask
        from kernelscope.render.pyramid import composite

        looks = self._viewer.looks
        target = area.toRect()
        values = cut.values
        if values is None or values.shape != (*cut.shape, len(looks)) or target.isEmpty():
            return None
        x = target.left() + np.arange(target.width())[None, :] + 0.5
        y = target.top() + np.arange(target.height())[:, None] + 0.5
        back, _ = self.to_screen.inverted()
        along = (back.m11() * x if self._is_below else back.m21() * y) + back.dx()
        depth = (back.m22() * y if self._is_below else back.m12() * x) + back.dy()
        voxels = (
            depth.astype(int).clip(0, cut.shape[0] - 1),
            along.astype(int).clip(0, cut.shape[1] - 1),
        )
        rgba = composite(
            lambda channel: np.nan_to_num(values[..., channel][voxels].astype(float), nan=-np.inf),
            looks,
            (target.height(), target.width()),
        )
        if cut.labels is not None:
            rgba[outline_mask(cut.labels[voxels]), :3] = OBJECT_COLOUR
        return rgba

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._cut and event.button() == Qt.MouseButton.LeftButton:
            self._held = self.to_screen
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._cut and self._held is not None:
            point = self._held.inverted()[0].map(event.position())
            depths, length = self._cut.shape
            along = min(max(int(point.x()), 0), length - 1)
            self.picked.emit(along, min(max(int(point.y()), 0), depths - 1))

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self._held = None
        self.update()
