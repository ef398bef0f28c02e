"""The tools that correct objects: what each is, the gesture that works it, and their bar."""

import enum
from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent, QPainter, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QWidget

from kernelscope_app.ui.viewer.image_viewer import ARROWS
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.widgets.basic import STRETCH, button, menu_button, row, tip

Point = tuple[float, float]

# In screen pixels.
_LEAST_DRAG = 4
_CROSSHAIR = 8
_LEAST_PADDING = 10  # of a button
_MOST_PADDING = 22
_MENU_PADDING = 32

_BUTTON_STRETCH = 20  # so that they reach their full width before a gap opens


class Trace(enum.Enum):
    """What a drag shows."""

    NOTHING = enum.auto()
    LINE = enum.auto()
    LOOP = enum.auto()
    RECTANGLE = enum.auto()


class ToolFacts(NamedTuple):
    title: str
    key: str
    help: str
    trace: Trace = Trace.NOTHING
    lights: bool = False  # the object under the pointer


class ToolKind(enum.Enum):
    SELECT = ToolFacts(
        "Select", "V", "Click an object to select it, with Shift for more. Drag pans.", lights=True
    )
    ADD = ToolFacts("Add", "A", "Click an object that was missed.")
    DRAW = ToolFacts("Draw", "D", "Drag around an object to outline it anew.", Trace.LOOP)
    SPLIT = ToolFacts("Split", "S", "Drag a line right through an object.", Trace.LINE, lights=True)
    JOIN = ToolFacts("Join", "J", "Drag from one part to the other.", Trace.LINE, lights=True)
    DELETE = ToolFacts(
        "Delete", "X", "Click an object, or drag across several.", Trace.LINE, lights=True
    )
    CHECK = ToolFacts(
        "Check",
        "C",
        "Drag over an area in which every object is right, to teach from it. A click unmarks it.",
        Trace.RECTANGLE,
    )


class Gesture(NamedTuple):
    tool: ToolKind
    points: list[Point]  # just one for a click
    extends: bool = False  # Shift was held


class GestureTool(Tool):
    """With the keyboard, arrows move the image under a ring, and Enter stands for a click there.

    Shift+Enter stands for a drag from the place of the last Enter.
    """

    def __init__(
        self,
        on_gesture: Callable[[Gesture], None],
        on_delete_key: Callable[[], None],
        pan: Callable[[QPointF], None],
    ) -> None:
        self._on_gesture = on_gesture
        self._on_delete_key = on_delete_key
        self._pan = pan
        self.kind = ToolKind.SELECT
        self._points: list[QPointF] = []
        self._is_drag = False
        self._by_keys = False
        self._last_key_point: list[Point] = []

    def cancel(self) -> None:
        self._points = []
        self._last_key_point = []

    def hover(self, point: QPointF | None) -> Qt.CursorShape:
        self._by_keys = False
        is_select = self.kind is ToolKind.SELECT
        return Qt.CursorShape.ArrowCursor if is_select else Qt.CursorShape.CrossCursor

    def press(self, point: QPointF) -> None:
        self._points = [point]
        self._is_drag = False

    def drag(self, point: QPointF) -> None:
        if not self._points:
            return
        moved = self._points[0] - point
        self._is_drag |= moved.manhattanLength() > _LEAST_DRAG * self.pixel
        if self.kind.value.trace is not Trace.NOTHING:
            self._points.append(point)
        elif self._is_drag:
            self._pan(moved)

    def release(self) -> None:
        points = [(point.x(), point.y()) for point in self._points]
        self._points = []
        has_panned = self._is_drag and self.kind.value.trace is Trace.NOTHING
        if points and not has_panned:
            extends = bool(QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._on_gesture(Gesture(self.kind, points if self._is_drag else points[:1], extends))

    def key(self, event: QKeyEvent, shown: QRectF) -> bool:
        if event.key() in ARROWS:
            self._by_keys = True
            return False
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._on_delete_key()
            return True
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return False
        self._by_keys = True
        here = [(shown.center().x(), shown.center().y())]
        with_shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        is_drag = with_shift and self.kind.value.trace is not Trace.NOTHING
        points = self._last_key_point + here if is_drag else here
        self._last_key_point = here
        self._on_gesture(Gesture(self.kind, points, extends=with_shift))
        return True

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for shade, width in (("black", 3.5), ("white", 1.5)):
            painter.setPen(QPen(QColor(shade), width))
            if self._is_drag and len(self._points) > 1:
                self._paint_trace(painter, to_screen.map(QPolygonF(self._points)))
            if self._by_keys:
                painter.drawEllipse(QRectF(painter.window()).center(), _CROSSHAIR, _CROSSHAIR)
        painter.restore()

    def _paint_trace(self, painter: QPainter, points: QPolygonF) -> None:
        match self.kind.value.trace:
            case Trace.LINE:
                painter.drawPolyline(points)
            case Trace.LOOP:
                painter.drawPolygon(points)
            case Trace.RECTANGLE:
                painter.drawRect(QRectF(points.first(), points.last()).normalized())


def _switch(title: str, key: str, about: str, on: bool) -> QCheckBox:
    box = QCheckBox(title)
    box.setShortcut(key)
    box.setToolTip(tip(f"{about} ({key})"))
    box.setChecked(on)
    return box


class ToolBar(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._group = QButtonGroup(self)
        for index, tool in enumerate(ToolKind):
            facts = tool.value
            choice = button(facts.title, about=f"{facts.help} ({facts.key})")
            choice.setCheckable(True)
            choice.setChecked(tool is ToolKind.SELECT)
            choice.setShortcut(facts.key)
            width_of = choice.fontMetrics().horizontalAdvance
            choice.setMinimumWidth(width_of(facts.title) + _LEAST_PADDING)
            choice.setMaximumWidth(width_of("Delete") + _MOST_PADDING)
            self._group.addButton(choice, index)
        self.outlines = _switch("Outlines", "O", "Hide them to see the plain image.", on=True)
        self.colours = _switch("Colours", "F", "Fill each object with a colour.", on=False)
        self.more = menu_button("More", about="Delete objects, or clear the corrections.")
        self.more.setMinimumWidth(self.more.fontMetrics().horizontalAdvance("More") + _MENU_PADDING)
        for box in (self.outlines, self.colours):
            box.setMinimumWidth(box.sizeHint().width())
        for each in (*self._group.buttons(), self.outlines, self.colours):
            each.clicked.connect(self.changed)
        switches = row(self.outlines, self.colours, self.more, spacing=4)
        choices = ((choice, _BUTTON_STRETCH) for choice in self._group.buttons())
        self.setLayout(row(*choices, STRETCH, switches, margin=4, spacing=4))

    @property
    def tool(self) -> ToolKind:
        return list(ToolKind)[self._group.checkedId()]
