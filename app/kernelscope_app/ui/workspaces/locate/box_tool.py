"""Drawing, moving, resizing and deleting boxes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QTransform

from kernelscope.data.boxes import Box
from kernelscope_app.ui.viewer.image_viewer import ARROWS
from kernelscope_app.ui.viewer.shape_layers import outline, tag
from kernelscope_app.ui.viewer.tool import Tool

# In screen pixels.
_REACH = 6
_SMALLEST = 4
_KEY_STEP = 4
_HANDLE = QPointF(3.5, 3.5)

_OWN_CLASS = "#56b4e9"
_OTHER_CLASS = "#c8c8c8"

# A box's sides, as places in its tuple.
_LEFT, _TOP, _RIGHT, _BOTTOM = range(4)
_WHOLE = (_LEFT, _TOP, _RIGHT, _BOTTOM)
_FAR_CORNER = (_RIGHT, _BOTTOM)
Sides = tuple[int, ...]
Cursor = Qt.CursorShape
_CURSORS: dict[Sides, Cursor] = {
    (_LEFT,): Cursor.SizeHorCursor,
    (_RIGHT,): Cursor.SizeHorCursor,
    (_TOP,): Cursor.SizeVerCursor,
    (_BOTTOM,): Cursor.SizeVerCursor,
    (_LEFT, _TOP): Cursor.SizeFDiagCursor,
    (_RIGHT, _BOTTOM): Cursor.SizeFDiagCursor,
    (_LEFT, _BOTTOM): Cursor.SizeBDiagCursor,
    (_RIGHT, _TOP): Cursor.SizeBDiagCursor,
    _WHOLE: Cursor.SizeAllCursor,
}


class _Grip(NamedTuple):
    place: int  # in the list of boxes; one past its end for a new box
    box: Box
    sides: Sides  # those that move
    start: QPointF


def _rect(box: Box) -> QRectF:
    return QRectF(QPointF(box.x0, box.y0), QPointF(box.x1, box.y1)).normalized()


class BoxTool(Tool):
    """A drag inside an unselected box draws a new one, since objects often overlap."""

    def __init__(self, commit: Callable[[Sequence[Box], str], None]) -> None:
        self._commit = commit
        self.boxes: tuple[Box, ...] = ()
        self.size = (1, 1)  # of the image
        self.label = "object"
        self.selected: int | None = None
        self._image_id: int | None = None
        self._grip: _Grip | None = None
        self._moving: Box | None = None

    def show(self, image_id: int, size: tuple[int, int], boxes: tuple[Box, ...]) -> None:
        if image_id != self._image_id or len(boxes) != len(self.boxes):
            self.selected = self._grip = self._moving = None
        self._image_id = image_id
        self.size = size
        self.boxes = boxes

    def _grip_at(self, point: QPointF) -> _Grip | None:
        x, y = point.x(), point.y()
        reach = _REACH * self.pixel
        selected_first = sorted(range(len(self.boxes)), key=lambda place: place != self.selected)
        for place in selected_first:
            box = self.boxes[place]
            if not _rect(box).adjusted(-reach, -reach, reach, reach).contains(point):
                continue
            distances = [abs(x - box.x0), abs(y - box.y0), abs(x - box.x1), abs(y - box.y1)]
            across = _LEFT if distances[_LEFT] <= distances[_RIGHT] else _RIGHT
            down = _TOP if distances[_TOP] <= distances[_BOTTOM] else _BOTTOM
            sides = tuple(side for side in (across, down) if distances[side] <= reach)
            if sides or place == self.selected:
                return _Grip(place, box, sides or _WHOLE, start=point)
        return None

    def hover(self, point: QPointF | None) -> Cursor:
        grip = None if point is None else self._grip_at(point)
        return _CURSORS[grip.sides] if grip else Cursor.CrossCursor

    def press(self, point: QPointF) -> None:
        self._grip = self._grip_at(point)
        if self._grip:
            self.selected = self._grip.place
        else:
            box = Box(point.x(), point.y(), point.x(), point.y(), self.label)
            self._grip = _Grip(len(self.boxes), box, _FAR_CORNER, start=point)

    def drag(self, point: QPointF) -> None:
        if grip := self._grip:
            shift = point - grip.start
            if self._moving or shift.manhattanLength() > 2 * self.pixel:
                self._moving = self._shifted(grip.box, grip.sides, shift.x(), shift.y())

    def _shifted(self, box: Box, sides: Sides, dx: float, dy: float) -> Box:
        if sides == _WHOLE:
            dx = min(max(dx, -box.x0), self.size[0] - box.x1)
            dy = min(max(dy, -box.y0), self.size[1] - box.y1)
        corners = [box.x0, box.y0, box.x1, box.y1]
        for side in sides:
            corners[side] += dx if side in (_LEFT, _RIGHT) else dy
        x0, y0, x1, y1 = (round(value, 1) for value in corners)
        return box._replace(x0=x0, y0=y0, x1=x1, y1=y1)

    def release(self) -> None:
        grip = self._grip
        moved = self._moving
        self._grip = self._moving = None
        if grip is None:
            return
        is_new = grip.place == len(self.boxes)
        if moved and is_new:
            self._put(grip.place, moved, "Draw Box")
        elif moved:
            self._put(grip.place, moved, "Move Box" if grip.sides == _WHOLE else "Resize Box")
        elif is_new:
            self.selected = self._smallest_under(grip.start)

    def _smallest_under(self, point: QPointF) -> int | None:
        rects = [_rect(box) for box in self.boxes]
        under = [place for place, rect in enumerate(rects) if rect.contains(point)]
        return min(under, key=lambda i: rects[i].width() * rects[i].height(), default=None)

    def _put(self, place: int, box: Box, title: str) -> None:
        inside = box.within(*self.size)
        if inside and min(inside.x1 - inside.x0, inside.y1 - inside.y0) >= _SMALLEST * self.pixel:
            self._commit([*self.boxes[:place], inside, *self.boxes[place + 1 :]], title)
            self.selected = place

    def delete_selected(self) -> None:
        if (place := self.selected) is not None:
            self._commit([*self.boxes[:place], *self.boxes[place + 1 :]], "Delete Box")

    def relabel_selected(self) -> None:
        if (place := self.selected) is not None:
            self._put(place, self.boxes[place]._replace(label=self.label), "Change Box's Class")

    def _add_in_middle(self, shown: QRectF) -> None:
        x, y = shown.center().x(), shown.center().y()
        half = min(shown.width(), shown.height()) / 6
        x0, y0, x1, y1 = (round(side, 1) for side in (x - half, y - half, x + half, y + half))
        self._put(len(self.boxes), Box(x0, y0, x1, y1, self.label), "Draw Box")

    def _nudge(self, place: int, direction: tuple[int, int], resize: bool) -> None:
        dx, dy = (max(1, round(_KEY_STEP * self.pixel)) * step for step in direction)
        box = self._shifted(self.boxes[place], _FAR_CORNER if resize else _WHOLE, dx, dy)
        self._put(place, box, "Resize Box" if resize else "Move Box")

    def key(self, event: QKeyEvent, shown: QRectF) -> bool:
        key = Qt.Key(event.key())
        if self._grip:
            return True
        if key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_selected()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._add_in_middle(shown)
        elif key == Qt.Key.Key_Space:  # through the boxes, and then none
            following = 0 if self.selected is None else self.selected + 1
            self.selected = following if following < len(self.boxes) else None
        elif key in ARROWS and self.selected is not None:
            resize = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._nudge(self.selected, ARROWS[key], resize)
        else:
            return False
        return True

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        boxes = dict(enumerate(self.boxes))
        active = self.selected
        if self._grip and self._moving:
            active = self._grip.place
            boxes[active] = self._moving
        several_classes = any(box.label != self.label for box in boxes.values())
        for place, box in boxes.items():
            rect = to_screen.mapRect(_rect(box))
            colour = _OWN_CLASS if box.label == self.label else _OTHER_CLASS
            outline(painter, rect, colour, dashed=box.difficult)
            if several_classes or place == active:
                tag(painter, rect.bottomLeft(), box.label, colour)
            if place == active:
                painter.setPen(QPen(QColor("black"), 1))
                painter.setBrush(QColor("white"))
                for corner in (
                    rect.topLeft(),
                    rect.topRight(),
                    rect.bottomLeft(),
                    rect.bottomRight(),
                ):
                    painter.drawRect(QRectF(corner - _HANDLE, corner + _HANDLE))
