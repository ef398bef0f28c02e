"""Drawing, moving, resizing and deleting boxes."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QTransform

from kernelscope.data.boxes import Box
from kernelscope_app.ui.viewer.image_view import ARROWS
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.workspaces.locate.overlay import DRAWN, Overlay, outline, tag

_REACH, _SMALLEST = 6, 4  # screen pixels
_WHOLE = (0, 1, 2, 3)
Cursor = Qt.CursorShape
# By the sides that move: left, top, right, bottom.
_CURSORS: dict[tuple[int, ...], Cursor] = {
    **dict.fromkeys([(0,), (2,)], Cursor.SizeHorCursor),
    **dict.fromkeys([(1,), (3,)], Cursor.SizeVerCursor),
    **dict.fromkeys([(0, 1), (2, 3)], Cursor.SizeFDiagCursor),
    **dict.fromkeys([(0, 3), (2, 1)], Cursor.SizeBDiagCursor),
    _WHOLE: Cursor.SizeAllCursor,
}


def _rect(box: Box) -> QRectF:
    return QRectF(QPointF(box.x0, box.y0), QPointF(box.x1, box.y1)).normalized()


class BoxTool(Tool):
    """A drag inside an unselected box draws a new one, since objects often overlap."""

    def __init__(self, commit: Callable[[Sequence[Box], str], None]) -> None:
        self._commit = commit
        self.boxes: tuple[Box, ...] = ()
        self.size, self.label = (1, 1), "object"
        self.selected: int | None = None
        self.overlay: Overlay | None = None
        self._image: object = None
        self._grip: tuple[int, Box, tuple[int, ...], QPointF] | None = None
        self._moving: Box | None = None

    def show(self, image: object, size: tuple[int, int], boxes: tuple[Box, ...]) -> None:
        if image != self._image or len(boxes) != len(self.boxes):
            self.selected = self._grip = self._moving = None
        self._image, self.size, self.boxes = image, size, boxes

    def _grabbed(self, point: QPointF) -> tuple[int, tuple[int, ...]] | None:
        x, y, reach = point.x(), point.y(), _REACH * self.pixel
        for index in sorted(range(len(self.boxes)), key=lambda index: index != self.selected):
            box = self.boxes[index]
            if not _rect(box).adjusted(-reach, -reach, reach, reach).contains(point):
                continue
            gaps = [abs(x - box.x0), abs(y - box.y0), abs(x - box.x1), abs(y - box.y1)]
            nearest = (min(pair, key=gaps.__getitem__) for pair in ((0, 2), (1, 3)))
            sides = tuple(side for side in nearest if gaps[side] <= reach)
            if sides or index == self.selected:
                return index, sides or _WHOLE
        return None

    def hover(self, point: QPointF | None) -> Cursor:
        grabbed = None if point is None else self._grabbed(point)
        return _CURSORS[grabbed[1]] if grabbed else Cursor.CrossCursor

    def press(self, point: QPointF) -> None:
        if grabbed := self._grabbed(point):
            self.selected = grabbed[0]
            self._grip = grabbed[0], self.boxes[grabbed[0]], grabbed[1], point
        else:
            x, y = point.x(), point.y()
            self._grip = len(self.boxes), Box(x, y, x, y, self.label), (2, 3), point

    def drag(self, point: QPointF) -> None:
        if self._grip:
            _, box, sides, start = self._grip
            shift = point - start
            if self._moving or shift.manhattanLength() > 2 * self.pixel:
                self._moving = self._shifted(box, sides, shift.x(), shift.y())

    def _shifted(self, box: Box, sides: tuple[int, ...], dx: float, dy: float) -> Box:
        if sides == _WHOLE:
            dx = min(max(dx, -box.x0), self.size[0] - box.x1)
            dy = min(max(dy, -box.y0), self.size[1] - box.y1)
        x0, y0, x1, y1 = (
            round(value + (side in sides) * (dy if side % 2 else dx), 1)
            for side, value in enumerate(box[:4])
        )
        return box._replace(x0=x0, y0=y0, x1=x1, y1=y1)

    def release(self) -> None:
        grip, moved, self._grip, self._moving = self._grip, self._moving, None, None
        if grip and moved:
            drawn = grip[0] == len(self.boxes)
            title = "Draw Box" if drawn else "Move Box" if grip[2] == _WHOLE else "Resize Box"
            self._put(grip[0], moved, title)
        elif grip and grip[0] == len(self.boxes):  # a click selects the smallest box under it
            under = [(r.width() * r.height(), i) for i, r in enumerate(map(_rect, self.boxes))]
            under = [pair for pair in under if _rect(self.boxes[pair[1]]).contains(grip[3])]
            self.selected = min(under)[1] if under else None

    def _put(self, index: int, box: Box, title: str) -> None:
        inside = box.within(*self.size)
        if inside and min(inside.x1 - inside.x0, inside.y1 - inside.y0) >= _SMALLEST * self.pixel:
            self._commit([*self.boxes[:index], inside, *self.boxes[index + 1 :]], title)
            self.selected = index

    def delete_selected(self) -> None:
        if (index := self.selected) is not None:
            self._commit([*self.boxes[:index], *self.boxes[index + 1 :]], "Delete Box")

    def relabel_selected(self) -> None:
        if (index := self.selected) is not None:
            self._put(index, self.boxes[index]._replace(label=self.label), "Change Box's Class")

    def key(self, event: QKeyEvent, shown: QRectF) -> bool:
        key, index = Qt.Key(event.key()), self.selected
        if self._grip:
            return True
        if key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_selected()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            x, y, half = (
                shown.center().x(),
                shown.center().y(),
                min(shown.width(), shown.height()) / 6,
            )
            box = Box(x - half, y - half, x + half, y + half, self.label)
            self._put(len(self.boxes), self._shifted(box, (), 0, 0), "Draw Box")
        elif key == Qt.Key.Key_Space:  # through the boxes, and then none
            following = 0 if index is None else index + 1
            self.selected = following if following < len(self.boxes) else None
        elif key in ARROWS and index is not None:
            resize = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            dx, dy = (max(1, round(4 * self.pixel)) * step for step in ARROWS[key])
            box = self._shifted(self.boxes[index], (2, 3) if resize else _WHOLE, dx, dy)
            self._put(index, box, "Resize Box" if resize else "Move Box")
        else:
            return False
        return True

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        boxes, active = dict(enumerate(self.boxes)), self.selected
        if self._grip and self._moving:
            boxes[active := self._grip[0]] = self._moving
        several = any(box.label != self.label for box in boxes.values())
        for index, box in boxes.items():
            rect = to_screen.mapRect(_rect(box))
            colour = DRAWN if box.label == self.label else "#c8c8c8"
            outline(painter, rect, colour, dashed=box.difficult)
            if several or index == active:
                tag(painter, rect.bottomLeft(), box.label, colour)
            if index == active:
                painter.setPen(QPen(QColor("black"), 1))
                painter.setBrush(QColor("white"))
                for corner in (rect.topLeft, rect.topRight, rect.bottomLeft, rect.bottomRight):
                    painter.drawRect(
                        QRectF(corner() - QPointF(3.5, 3.5), corner() + QPointF(3.5, 3.5))
                    )
        if self.overlay:
            self.overlay.paint(painter, to_screen)
