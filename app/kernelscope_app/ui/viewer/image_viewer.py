"""An image with zoom and pan, layers drawn over it, and a tool."""

import functools
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import (
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
    QTransform,
)

from kernelscope.data.image import Image, PixelSize
from kernelscope_app.ui.viewer.backdrop import Backdrop
from kernelscope_app.ui.viewer.contrast_button import ContrastButton
from kernelscope_app.ui.viewer.layer import Frame, Layer
from kernelscope_app.ui.viewer.looks import Looks
from kernelscope_app.ui.viewer.scale_bar import paint_scale_bar
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import add_action
from kernelscope_app.ui.widgets.pictures import as_qimage, offer_as_picture

if TYPE_CHECKING:
    from kernelscope.render.channels import ChannelLook
    from kernelscope.render.pyramid import Drawable, Viewport

_MOST_PIXELS = 1_500_000  # drawn per frame, which bounds its time on dense screens
_CLICK_SLACK = 4  # screen pixels that the pointer may move during a click
ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class _ImageItem(pg.GraphicsObject):
    def __init__(self) -> None:
        super().__init__()
        self.pyramid: Drawable | None = None
        self.looks: Sequence[ChannelLook] = ()
        self.layers: Sequence[Layer] = ()
        self.plain: tuple[Viewport, NDArray] | None = None
        self.blended: NDArray | None = None  # kept, since a tool repaints at every mouse move

    def boundingRect(self) -> QRectF:
        return QRectF(0, 0, self.pyramid.width, self.pyramid.height) if self.pyramid else QRectF()

    def paint(self, painter: QPainter, *_: object) -> None:
        if self.pyramid is None:
            return
        from kernelscope.render.pyramid import Viewport

        to_screen = painter.transform()
        visible = to_screen.mapRect(self.boundingRect().intersected(self.getViewBox().viewRect()))
        if visible.isEmpty():
            return
        target = visible.toRect()
        target.setSize(target.size().expandedTo(QSize(1, 1)))
        limit = (_MOST_PIXELS / (target.width() * target.height())) ** 0.5
        density = min(painter.device().devicePixelRatio(), limit)
        corner = to_screen.inverted()[0].map(QPointF(target.topLeft()))
        size = (max(1, round(side * density)) for side in (target.width(), target.height()))
        view = Viewport(corner.x(), corner.y(), 1 / (to_screen.m11() * density), *size)
        if self.plain is None or self.plain[0] != view:
            self.plain = view, self.pyramid.render(view, self.looks)
            self.blended = None
        if self.blended is None:
            self.blended = self._blend(Frame(*self.plain))
        painter.resetTransform()
        painter.drawImage(target, as_qimage(self.blended))

    def _blend(self, frame: Frame) -> NDArray:
        shown = frame.plain.copy()
        try:
            for layer in self.layers:
                shown = layer.blend(shown, frame)
        except Exception as error:  # raised through Qt's painting, it would end the process
            QTimer.singleShot(0, functools.partial(sys.excepthook, type(error), error, None))
        return shown


class ImageViewer(pg.GraphicsView):
    hovered = Signal(object)  # the (x, y) of the pixel under the pointer, or None
    clicked = Signal(object)  # the (x, y) of a pixel, with or without a tool
    given_changed = Signal()
    redrawn = Signal()  # its range or its looks have changed

    def __init__(self) -> None:
        super().__init__(background=theme.current().canvas)
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False)
        self.setCentralItem(self.box)
        self._item = _ImageItem()
        self.box.addItem(self._item)
        self._fitted = True
        self.fits_to_right = False  # against a side view, and not in the middle
        self._leading = False
        self._partner: ImageViewer | None = None
        self.tool: Tool | None = None
        self._held: Tool | None = None  # the tool, while its button is down
        self.box.sigRangeChangedManually.connect(self._leave_fit)
        self.box.sigResized.connect(self._keep_fit)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setAccessibleName("Image")
        offer_as_picture(self, "view", shown=self.viewport())
        self._scale_bar = add_action(self, "Scale Bar", self.viewport().update)
        self._scale_bar.setCheckable(True)
        self._scale_bar.setChecked(True)
        self.pixel_size: PixelSize | None = None
        self.overlay: Layer | None = None  # painted over whatever is shown
        self._given: tuple[Drawable | None, Sequence[Layer], PixelSize | None] = None, (), None
        self._backdrop = Backdrop()
        self._levelled: Image | None = None  # the shown image, with the levels that it opens with
        self._pressed_at = QPointF()
        self.box.sigTransformChanged.connect(self.redrawn)
        self._looks: Looks | None = None  # found once the viewer is in its window
        self._is_follower = False
        self._contrast = ContrastButton(self)

    def show_image(
        self,
        pyramid: "Drawable | None",
        layers: Sequence[Layer] = (),
        pixel_size: PixelSize | None = None,
    ) -> None:
        """The zoom is kept if the size is the same. A `pixel_size` in µm overrules the file's."""
        is_new = pyramid is not self.given
        self._given = pyramid, layers, pixel_size
        self._show()
        if is_new:
            self.given_changed.emit()

    def set_backdrop(self, backdrop: Backdrop) -> None:
        if backdrop != self._backdrop:
            self._backdrop = backdrop
            self._levelled = None
            self._show()
        if self._partner and not self._is_follower:
            self._partner.set_backdrop(backdrop._replace(covers=False))

    @property
    def given(self) -> "Drawable | None":
        """The picture last given to `show_image`."""
        return self._given[0]

    @property
    def picture(self) -> "Drawable | None":
        """What is drawn, whether it was given to `show_image` or is the backdrop."""
        return self._item.pyramid

    @property
    def awaits_plane(self) -> bool:
        """Whether the backdrop only stands in for a plane that its workspace is reading."""
        return self.picture is not self.given and not self._backdrop.covers

    @property
    def looks(self) -> "Sequence[ChannelLook]":
        return self._item.looks

    @property
    def to_screen(self) -> QTransform:
        return self.box.childGroup.sceneTransform() * self.viewportTransform()

    @property
    def _usable_tool(self) -> Tool | None:
        """None over a backdrop, where a mark would not land on what is seen."""
        return self.tool if self.picture is self.given else None

    def _show(self) -> None:
        item = self._item
        pyramid, layers, pixel_size = self._given
        backdrop = self._backdrop
        if backdrop.covers or (pyramid is None and backdrop.stands_in_for):
            last = item.pyramid
            is_of_same_file = last is not None and last.image.path == backdrop.stands_in_for
            pyramid = backdrop.picture or (last if is_of_same_file else None)
            layers = ()
        before = item.boundingRect()
        if pyramid is not item.pyramid:
            item.prepareGeometryChange()
            item.pyramid = pyramid
            item.plain = None
            self._levelled = None
            if item.boundingRect() != before:
                self.fit()
        item.layers = layers
        item.blended = None
        self.pixel_size = (pixel_size or pyramid.pixel_size) if pyramid else None
        self._scale_bar.setEnabled(self.pixel_size is not None)
        if pyramid and self._levelled is None:
            self._levelled = backdrop.levelled(pyramid.image)
        self._apply_looks()

    def redraw(self) -> None:
        """For a picture that has gained tiles."""
        self._item.plain = None
        self.viewport().update()

    def _apply_looks(self) -> None:
        item = self._item
        image = self._levelled
        looks = self._looks.of(image) if self._looks and image else ()
        if looks != item.looks:
            item.looks = looks
            item.plain = None
            self.redrawn.emit()
        if not self._is_follower:
            adjusted = bool(self._looks and image and self._looks.is_adjusted(image))
            self._contrast.show_image(image, adjusted)
        self.viewport().update()

    def toggle_contrast(self) -> None:
        self._contrast.toggle()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._looks is None:
            self._looks = Looks.shared_by(self)
            self._looks.changed.connect(self._apply_looks)
            self._apply_looks()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if "_contrast" in vars(self):  # the base class's constructor resizes too
            self._contrast.keep_in_corner()

    def follow(self, other: "ImageViewer") -> None:
        """Zoom and pan together. The other's contrast controls serve both."""
        self._is_follower = True
        for viewer, partner in ((self, other), (other, self)):
            viewer._partner = partner
            viewer.box.sigRangeChanged.connect(viewer._lead)

    def _lead(self, *_: Any) -> None:
        partner = self._partner
        if partner and self.isVisible() and partner.isVisible() and not partner._leading:
            self._leading = True
            partner._fitted = self._fitted
            partner.box.setRange(self.box.targetRect(), padding=0)
            self._leading = False

    def fit(self) -> None:
        self._fitted = True
        if not (bounds := self._item.boundingRect()).isEmpty():
            longest = 50 * max(bounds.width(), bounds.height())
            self.box.setLimits(minXRange=1, maxXRange=longest)
            room = self.box.size()
            if self.fits_to_right and room.height() > 0:
                width = bounds.height() * room.width() / room.height()
                bounds.setLeft(min(0, bounds.right() - width))
            self.box.setRange(bounds, padding=0.015)

    def zoom(self, factor: float) -> None:
        self._fitted = False
        self.box.scaleBy((1 / factor, 1 / factor))

    def actual_size(self) -> None:
        self.zoom(self.box.viewPixelSize()[0])

    def pixel_at(self, position: QPointF) -> tuple[int, int] | None:
        point = self._in_image(position)
        bounds = self._item.boundingRect()
        inside = 0 <= point.x() < bounds.width() and 0 <= point.y() < bounds.height()
        return (int(point.x()), int(point.y())) if inside else None

    def _leave_fit(self, *_: Any) -> None:
        for view in filter(None, (self, self._partner)):
            view._fitted = False

    def _keep_fit(self, *_: Any) -> None:
        if self._fitted:
            self.fit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.setBackground(theme.current().canvas)
        super().changeEvent(event)

    def _in_image(self, position: QPointF) -> QPointF:
        return QPointF(self.box.mapSceneToView(self.mapToScene(position.toPoint())))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        to_screen = self.to_screen
        with QPainter(self.viewport()) as painter:
            if tool := self._usable_tool:
                tool.pixel = 1 / to_screen.m11()
                tool.paint(painter, to_screen)
            for layer in filter(None, (*self._item.layers, self.overlay)):
                layer.paint(painter, to_screen)
            if self.pixel_size and self._scale_bar.isChecked():
                area = to_screen.mapRect(self._item.boundingRect()) & QRectF(painter.window())
                if not area.isEmpty():
                    paint_scale_bar(painter, area, self.pixel_size.x / to_screen.m11())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        panning = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        tool = self._usable_tool
        self._pressed_at = event.position()
        if tool and event.button() == Qt.MouseButton.LeftButton and not panning:
            self._held = tool
            tool.pixel = self.box.viewPixelSize()[0]
            self.setFocus()
            tool.press(self._in_image(event.position()))
            self.viewport().update()
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held:
            self._held.drag(self._in_image(event.position()))
        else:
            super().mouseMoveEvent(event)
        self._hover(self._in_image(event.position()))
        self.hovered.emit(None if self._backdrop.covers else self.pixel_at(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (held := self._held) and event.button() == Qt.MouseButton.LeftButton:
            self._held = None
            held.drag(self._in_image(event.position()))
            held.release()
            self.viewport().update()
        else:
            super().mouseReleaseEvent(event)
        has_moved = (event.position() - self._pressed_at).manhattanLength() > _CLICK_SLACK
        pixel = self.pixel_at(event.position())
        if pixel and event.button() == Qt.MouseButton.LeftButton and not has_moved:
            self.clicked.emit(pixel)

    def _hover(self, point: QPointF | None) -> None:
        tool = self._usable_tool
        cursor = tool.hover(point) if tool else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(cursor)
        if self.tool:
            self.viewport().update()

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._hover(None)
        self.hovered.emit(None)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._usable_tool:
            self.mousePressEvent(event)
        else:
            self.fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shown = self.box.viewRect()
        if (tool := self._usable_tool) and tool.key(event, shown):
            self.viewport().update()
        elif direction := ARROWS.get(Qt.Key(event.key())):
            self._fitted = False
            step = min(shown.width(), shown.height()) / 12
            self.box.translateBy(x=direction[0] * step, y=direction[1] * step)
        else:
            event.ignore()
