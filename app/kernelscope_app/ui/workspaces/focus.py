"""Showing the part of an image that was opened from a table's row."""

from PySide6.QtCore import QPointF, QRectF

from kernelscope.data.image import Image
from kernelscope.data.objects import Area
from kernelscope_app.state.selection import Focus, Pointing
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.layer import Layer
from kernelscope_app.ui.viewer.shape_layers import Rectangles

CLOSE_UP = 5  # times an object's size: how much is in view around it
_COLOUR = "#00ebff"


def rect_of(area: Area) -> QRectF:
    return QRectF(QPointF(area.x0, area.y0), QPointF(area.x1, area.y1))


def go_to(viewer: ImageViewer, image: Image, area: Area, context: float) -> None:
    """Show an area, amid `context` times its size."""
    wanted = rect_of(area)
    centre = wanted.center()
    wanted.setSize(wanted.size() * context)
    wanted.moveCenter(centre)
    viewer.zoom(1)  # which ends the fitting to the window
    viewer.box.setRange(wanted & QRectF(0, 0, image.width, image.height), padding=0)


def zoom_to_focus(viewer: ImageViewer, image: Image, pointing: Pointing, item_id: int) -> None:
    """Call it once the viewer has the image."""
    if area := pointing.take_zoom(item_id):
        go_to(viewer, image, area, CLOSE_UP)


def frame_of(focus: Focus | None) -> list[Layer]:
    if focus is None or not focus.framed:
        return []
    area = focus.area
    return [Rectangles([(area.x0, area.y0, area.x1, area.y1)], _COLOUR, "This row")]
