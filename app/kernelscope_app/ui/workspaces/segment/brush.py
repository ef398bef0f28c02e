"""The tool that paints and picks on the image, and the bar that chooses how."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QButtonGroup, QWidget

from kernelscope_app.ui.viewer.image_viewer import ARROWS
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.widgets.basic import STRETCH, button, label, menu_button, row, slider
from kernelscope_app.ui.workspaces.segment.view_choice import ToolKind

Point = tuple[float, float]
_SIZES = tuple(sorted({round(1.25**step) for step in range(28)}))
_FIRST_SIZE = 7
_ANCHOR_RADIUS = 6.0
_CROSSHAIR_GAP = 8


class Line(NamedTuple):
    points: Sequence[Point]
    size: float
    colour: str


def _rounded(point: QPointF) -> Point:
    return round(point.x(), 1), round(point.y(), 1)


class Brush(Tool):
    """With the keyboard, arrows move the image under a ring, and Enter stands for a click."""

    def __init__(
        self, on_stroke: Callable[[list[Point]], None], on_click: Callable[[int, int], None]
    ) -> None:
        self._on_stroke = on_stroke
        self._on_click = on_click
        self.draws_lines = True  # or else it picks
        self.size = _FIRST_SIZE
        self.colour = "white"
        self.pending: Sequence[Line] = ()  # drawn, but not yet in the layer of strokes
        self.anchor: tuple[int, int] | None = None  # the first click of a merge
        self._points: list[Point] = []
        self._pointer: QPointF | None = None
        self._by_keys = False
        self._last_key_point: list[Point] = []

    def hover(self, point: QPointF | None) -> Qt.CursorShape:
        self._pointer = point
        self._by_keys = False
        return Qt.CursorShape.CrossCursor if self.draws_lines else Qt.CursorShape.PointingHandCursor

    def press(self, point: QPointF) -> None:
        self._points = [_rounded(point)]

    def drag(self, point: QPointF) -> None:
        if self._points and (point - QPointF(*self._points[-1])).manhattanLength() > self.pixel:
            self._points.append(_rounded(point))

    def release(self) -> None:
        points = self._points
        self._points = []
        if points and self.draws_lines:
            self._on_stroke(points)
        elif points and min(points[0]) >= 0:
            x, y = points[0]
            self._on_click(int(x), int(y))

    def key(self, event: QKeyEvent, shown: QRectF) -> bool:
        if event.key() in ARROWS:
            self._by_keys = True
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return False
        self._by_keys = True
        here = [_rounded(shown.center())]
        continues_line = event.modifiers() & Qt.KeyboardModifier.ShiftModifier and self.draws_lines
        self._points = self._last_key_point + here if continues_line else here
        self._last_key_point = here
        self.release()
        return True

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for line in self.pending:
            self._paint_line(painter, to_screen, line)
        if self.draws_lines and self._points:
            self._paint_line(painter, to_screen, Line(self._points, self.size, self.colour))
        rings = self._rings(to_screen, middle=QRectF(painter.window()).center())
        for shade, width in (("black", 3), ("white", 1.2)):
            painter.setPen(QPen(QColor(shade), width))
            for centre, radius in rings:
                painter.drawEllipse(centre, radius, radius)

    def _paint_line(self, painter: QPainter, to_screen: QTransform, line: Line) -> None:
        pen = QPen(QColor(line.colour), max(line.size / self.pixel, 1))
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        painter.setPen(pen)
        polygon = to_screen.map(QPolygonF([QPointF(*point) for point in line.points]))
        if len(line.points) > 1:
            painter.drawPolyline(polygon)
        else:
            painter.drawPoints(polygon)

    def _rings(self, to_screen: QTransform, middle: QPointF) -> list[tuple[QPointF, float]]:
        rings = []
        if self.anchor:
            rings.append((to_screen.map(QPointF(*self.anchor)), _ANCHOR_RADIUS))
        radius = self.size / self.pixel / 2 if self.draws_lines else 0
        if self._by_keys:
            rings += [(middle, radius), (middle, radius + _CROSSHAIR_GAP)]
        elif self._pointer is not None and radius:
            rings.append((to_screen.map(self._pointer), radius))
        return rings


class ToolBar(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._group = QButtonGroup(self)
        for index, tool in enumerate(ToolKind):
            facts = tool.value
            choice = button(facts.title, about=f"{facts.help} ({facts.key})")
            choice.setCheckable(True)
            choice.setChecked(tool is ToolKind.MOVE)
            choice.setShortcut(facts.key)
            choice.setFixedWidth(choice.fontMetrics().horizontalAdvance("Eraser") + 26)
            self._group.addButton(choice, index)
        self.buttons = self._group.buttons()
        self._size_slider = slider(
            "Brush size", "In the image's pixels ([ and ])", maximum=len(_SIZES) - 1, page=3
        )
        self._size_slider.setValue(_SIZES.index(_FIRST_SIZE))
        self._size_slider.setMaximumWidth(130)
        self._size_label = label(role="muted")
        self.more = menu_button(
            "More", about="Load strokes, reuse classes, or send them elsewhere."
        )
        self._group.idToggled.connect(self._on_toggle)
        self._size_slider.valueChanged.connect(self._announce)
        parts = (*self.buttons, (self._size_slider, 2), self._size_label, STRETCH, self.more)
        self.setLayout(row(*parts, margin=4, spacing=4))
        self._announce()

    @property
    def tool(self) -> ToolKind:
        return list(ToolKind)[self._group.checkedId()]

    @property
    def brush_size(self) -> int:
        return _SIZES[self._size_slider.value()]

    def step_size(self, steps: int) -> None:
        self._size_slider.setValue(self._size_slider.value() + steps)

    def suit(self, longer_side: int) -> None:
        """Choose a brush of about a hundredth of the image."""
        wanted = max(longer_side / 130, 5)
        self._size_slider.setValue(sum(size < wanted for size in _SIZES))

    def _on_toggle(self, _index: int, on: bool) -> None:
        if on:
            self._announce()

    def _announce(self) -> None:
        for each in (self._size_slider, self._size_label):
            each.setVisible(self.tool.draws_lines)
        self._size_label.setText(f"{self.brush_size} px")
        self.changed.emit()
