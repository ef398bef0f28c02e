"""The tools that paint and pick on the image, and the bar that chooses among them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QButtonGroup, QWidget

from kernelscope_app.ui.viewer.image_view import ARROWS
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.widgets.basic import STRETCH, button, label, menu_button, row, slider

TOOLS = {
    # name: (key, explanation)
    "Move": ("V", "Drag to pan. With any other tool, Ctrl+drag pans."),
    "Brush": ("B", "Paint a stroke of the chosen class. Two classes are enough to segment."),
    "Eraser": ("E", "Rub out strokes."),
    "Fill": ("F", "Click a region to give it the chosen class."),
    "Merge": ("M", "Click two regions to make them one."),
}
_SIZES = tuple(sorted({round(1.25**step) for step in range(28)}))


class Brush(Tool):
    """With the keyboard, arrows move the image under a cross, and Enter stands for a click."""

    def __init__(
        self, on_stroke: Callable[[list], None], on_click: Callable[[int, int], None]
    ) -> None:
        self._on_stroke, self._on_click = on_stroke, on_click
        self.painting, self.size, self.colour = True, 8, "white"
        self.pending: Sequence[tuple[Mapping[str, Any], str]] = ()  # not yet in the result
        self.anchor: tuple[int, int] | None = None  # the first click of a merge
        self._points: list[list[float]] = []
        self._pointer: QPointF | None = None
        self._by_keys, self._last_dab = False, list[list[float]]()

    def hover(self, point: QPointF | None) -> Qt.CursorShape:
        self._pointer, self._by_keys = point, False
        return Qt.CursorShape.CrossCursor if self.painting else Qt.CursorShape.PointingHandCursor

    def press(self, point: QPointF) -> None:
        self._points = [[round(point.x(), 1), round(point.y(), 1)]]

    def drag(self, point: QPointF) -> None:
        if self._points and (point - QPointF(*self._points[-1])).manhattanLength() > self.pixel:
            self._points.append([round(point.x(), 1), round(point.y(), 1)])

    def release(self) -> None:
        points, self._points = self._points, []
        if points and self.painting:
            self._on_stroke(points)
        elif points and min(points[0]) >= 0:
            self._on_click(*map(int, points[0]))

    def key(self, event: QKeyEvent, shown: QRectF) -> bool:
        self._by_keys = self._by_keys or event.key() in ARROWS
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return False
        self.press(shown.center())
        dab, self._by_keys = list(self._points), True
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier and self.painting:
            self._points = self._last_dab + dab
        self._last_dab = dab
        self.release()
        return True

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        live = [({"points": self._points, "size": self.size}, self.colour)] * self.painting
        for stroke, colour in (*self.pending, *live):
            if points := stroke.get("points"):
                pen = QPen(QColor(colour), max(stroke["size"] / self.pixel, 1))
                pen.setCapStyle(Qt.PenCapStyle.RoundCap)
                pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
                painter.setPen(pen)
                line = to_screen.map(QPolygonF([QPointF(*point) for point in points]))
                painter.drawPolyline(line) if len(points) > 1 else painter.drawPoints(line)
        rings = [(to_screen.map(QPointF(*self.anchor)), 6.0)] if self.anchor else []
        radius = self.size / self.pixel / 2 if self.painting else 0
        if self._by_keys:
            rings += [(QRectF(painter.window()).center(), each) for each in (radius, radius + 8)]
        elif self._pointer is not None and radius:
            rings.append((to_screen.map(self._pointer), radius))
        for shade, width in (("black", 3), ("white", 1.2)):
            painter.setPen(QPen(QColor(shade), width))
            for centre, each in rings:
                painter.drawEllipse(centre, each, each)


class ToolBar(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._group = QButtonGroup(self)
        self.buttons = {n: button(n, about=f"{text} ({key})") for n, (key, text) in TOOLS.items()}
        for index, (name, each) in enumerate(self.buttons.items()):
            each.setCheckable(True)
            each.setChecked(index == 0)
            each.setShortcut(TOOLS[name][0])
            each.setFixedWidth(each.fontMetrics().horizontalAdvance("Eraser") + 26)
            self._group.addButton(each, index)
        self.width_slider = slider(
            "Brush size", "In the image's pixels ([ and ])", len(_SIZES) - 1, 3
        )
        self.width_slider.setValue(_SIZES.index(7))
        self.width_slider.setMaximumWidth(130)
        self.more = menu_button("More", "Load strokes, reuse classes, or send them elsewhere.")
        self._size = label(role="muted")
        self._group.idToggled.connect(lambda _, on: self._announce() if on else None)
        self.width_slider.valueChanged.connect(self._announce)
        parts = *self.buttons.values(), (self.width_slider, 2), self._size, STRETCH, self.more
        self.setLayout(row(*parts, margin=4, spacing=4))
        self._announce()

    @property
    def tool(self) -> str:
        return list(TOOLS)[self._group.checkedId()]

    @property
    def brush_size(self) -> int:
        return _SIZES[self.width_slider.value()]

    def suit(self, side: int) -> None:
        """A brush of about a hundredth of an image with this longer side."""
        self.width_slider.setValue(sum(size < max(side / 130, 5) for size in _SIZES))

    def _announce(self) -> None:
        for each in (self.width_slider, self._size):
            each.setVisible(self.tool in ("Brush", "Eraser"))
        self._size.setText(f"{self.brush_size} px")
        self.changed.emit()
