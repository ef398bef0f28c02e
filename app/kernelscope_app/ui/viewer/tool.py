"""A mouse and keyboard tool on an image view, such as a brush."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QTransform


class Tool:
    """The base class, which ignores all input.

    Points are in image pixels. The view repaints after each call.
    """

    pixel = 1.0  # image pixels per screen pixel; the view keeps it current

    def hover(self, point: QPointF | None) -> Qt.CursorShape:
        """The cursor to show at `point`, which is None once the pointer has left the view."""
        return Qt.CursorShape.CrossCursor

    def press(self, point: QPointF) -> None:
        pass

    def drag(self, point: QPointF) -> None:
        pass

    def release(self) -> None:
        pass

    def key(self, event: QKeyEvent, shown: QRectF) -> bool:
        """Whether the key was used. `shown` is the part of the image in view."""
        return False

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        pass
