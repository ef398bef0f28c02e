"""Drawing, selecting, moving, resizing and deleting boxes, and judging found ones."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QTransform

from kernelscope.data.boxes import Box
from kernelscope_app.state.box_review import Guess, Review
from kernelscope_app.ui.viewer.image_viewer import ARROWS
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.workspaces.locate import handles
from kernelscope_app.ui.workspaces.locate.box_painting import BoxPainter
from kernelscope_app.ui.workspaces.locate.handles import FAR_CORNER, WHOLE, Sides, rect_of

# In screen pixels.
_SMALLEST = 4
_KEY_STEP = 4
_REACH = 3  # beyond a box's edge, for a click
# A click takes a found box before a drawn one only if it is this many times smaller.
_DRAWN_FIRST = 2


class Commit(Protocol):
    def __call__(self, boxes: Sequence[Box], title: str, reject: Sequence[Box] = ()) -> None:
        """The tool is shown the outcome before this returns."""


class _Grip(NamedTuple):
    place: int  # in the list of boxes; one past its end for a new box
    box: Box
    sides: Sides  # those that move
    start: QPointF


Target = int | Guess | None  # a drawn box by its place, or a found one


class BoxTool(Tool):
    """Objects crowd and overlap, so a drag draws a new box anywhere but on a handle.

    Only the selected box has handles, and drawing one with the mouse does not select it.
    """

    def __init__(self, commit: Commit) -> None:
        self._commit = commit
        self.boxes: tuple[Box, ...] = ()
        self.review = Review()
        self.size = (1, 1)  # of the image
        self.label = "object"
        self.colours: Mapping[str, str] = {}
        self.selected: Target = None
        self._pointer: QPointF | None = None
        self._image: Hashable = None
        self._grip: _Grip | None = None
        self._moving: Box | None = None

    def show(
        self, image: Hashable, size: tuple[int, int], boxes: tuple[Box, ...], review: Review
    ) -> None:
        if image != self._image or len(boxes) != len(self.boxes):
            self.selected = self._grip = self._moving = None
        if isinstance(self.selected, Guess) and self.selected not in review.offered:
            self.selected = None
        self._image = image
        self.size = size
        self.boxes = boxes
        self.review = review

    def box_of(self, target: int | Guess) -> Box:
        return target.box if isinstance(target, Guess) else self.boxes[target]

    def under(self, point: QPointF) -> Target:
        """The smallest box there, so that one inside another can be reached."""
        x, y = point.x(), point.y()
        found = ((guess, guess.box) for guess in self.review.offered)
        targets: list[tuple[int | Guess, Box]] = [*enumerate(self.boxes), *found]

        def size(target: int | Guess) -> float:
            box = self.box_of(target)
            area = (box.x1 - box.x0) * (box.y1 - box.y0)
            return area * _DRAWN_FIRST if isinstance(target, Guess) else area

        for reach in (0, _REACH * self.pixel):
            hits = [
                target
                for target, box in targets
                if box.x0 - reach <= x <= box.x1 + reach and box.y0 - reach <= y <= box.y1 + reach
            ]
            if hits:
                return min(hits, key=size)
        return None

    # The mouse

    def _grip_at(self, point: QPointF) -> _Grip | None:
        if not isinstance(place := self.selected, int):
            return None
        sides = handles.handle_at(self.boxes[place], point, self.pixel)
        return _Grip(place, self.boxes[place], sides, start=point) if sides else None

    def hover(self, point: QPointF | None) -> Qt.CursorShape:
        self._pointer = point
        grip = None if point is None else self._grip_at(point)
        return handles.CURSORS[grip.sides] if grip else Qt.CursorShape.CrossCursor

    def press(self, point: QPointF) -> None:
        box = Box(point.x(), point.y(), point.x(), point.y(), self.label)
        self._grip = self._grip_at(point) or _Grip(len(self.boxes), box, FAR_CORNER, start=point)

    def drag(self, point: QPointF) -> None:
        if grip := self._grip:
            shift = point - grip.start
            if self._moving or shift.manhattanLength() > 2 * self.pixel:
                self._moving = handles.shifted(grip.box, grip.sides, shift, self.size)

    def release(self) -> None:
        grip = self._grip
        moved = self._moving
        self._grip = self._moving = None
        if grip is None:
            return
        if grip.place < len(self.boxes):
            if moved:
                self._put(grip.place, moved, "Move Box" if grip.sides == WHOLE else "Resize Box")
        elif not (moved and self._put(grip.place, moved, "Draw Box")):
            self.selected = self.under(grip.start)  # a click, even if the hand slipped

    def remove_at(self, point: QPointF) -> bool:
        """Delete or reject the box there, if there is one."""
        target = None if self._grip else self.under(point)
        if target is not None:
            self._remove(target)
        return target is not None

    # Edits

    def _put(self, place: int, box: Box, title: str) -> bool:
        """False for a box too small to be meant."""
        inside = box.within(*self.size)
        if inside is None:
            return False
        if min(inside.x1 - inside.x0, inside.y1 - inside.y0) < _SMALLEST * self.pixel:
            was = self.boxes[place] if place < len(self.boxes) else None
            if was is None or rect_of(was).size() != rect_of(inside).size():
                return False
        self._commit([*self.boxes[:place], inside, *self.boxes[place + 1 :]], title)
        return True

    def _remove(self, target: int | Guess) -> None:
        if isinstance(target, Guess):
            self._commit(self.boxes, "Reject Box", reject=[target.box])
        else:
            self._commit([*self.boxes[:target], *self.boxes[target + 1 :]], "Delete Box")

    def delete_selected(self) -> None:
        if isinstance(self.selected, Guess):
            self.reject()
        elif self.selected is not None:
            self._remove(self.selected)

    def relabel_selected(self) -> None:
        """A found box is accepted, as this class."""
        if isinstance(self.selected, Guess):
            self.accept(self.label)
        elif (place := self.selected) is not None:
            self._put(place, self.boxes[place]._replace(label=self.label), "Change Box's Class")

    # Verdicts. With no found box selected they only select one, so that none is judged unseen.

    def select_least_certain(self) -> None:
        self.selected = next(iter(self.review.offered), None)

    def accept(self, label: str | None = None) -> None:
        if isinstance(guess := self.selected, Guess):
            box = guess.box._replace(label=label or guess.box.label)
            self._commit([*self.boxes, box], "Accept Box")
        self.select_least_certain()

    def reject(self) -> None:
        if isinstance(self.selected, Guess):
            self._remove(self.selected)
        self.select_least_certain()

    def accept_all(self) -> None:
        if best_first := [guess.box for guess in reversed(self.review.offered)]:
            self._commit([*self.boxes, *best_first], "Accept All Boxes")

    # The keyboard

    def _add_in_middle(self, shown: QRectF) -> None:
        x, y = shown.center().x(), shown.center().y()
        half = min(shown.width(), shown.height()) / 6
        x0, y0, x1, y1 = (round(side, 1) for side in (x - half, y - half, x + half, y + half))
        place = len(self.boxes)
        if self._put(place, Box(x0, y0, x1, y1, self.label), "Draw Box"):
            self.selected = place

    def _nudge(self, place: int, direction: tuple[int, int], resize: bool) -> None:
        shift = QPointF(*direction) * max(1, round(_KEY_STEP * self.pixel))
        box = handles.shifted(self.boxes[place], FAR_CORNER if resize else WHOLE, shift, self.size)
        self._put(place, box, "Resize Box" if resize else "Move Box")

    def _select_next(self) -> None:
        """Through the found boxes, then the drawn ones, and then none."""
        order: list[Target] = [None, *self.review.offered, *range(len(self.boxes))]
        self.selected = order[(order.index(self.selected) + 1) % len(order)]

    def key(self, event: QKeyEvent, shown: QRectF) -> bool:
        key = Qt.Key(event.key())
        if self._grip:
            return True
        if key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_selected()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._add_in_middle(shown)
        elif key == Qt.Key.Key_Space:
            self._select_next()
        elif key in ARROWS and isinstance(self.selected, int):
            resize = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._nudge(self.selected, ARROWS[key], resize)
        else:
            return False
        return True

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        boxes = list(self.boxes)
        selected = self.selected
        draw = BoxPainter(painter, to_screen, self.colours)
        if self._grip and self._moving:
            place = self._grip.place
            boxes[place : place + 1] = [self._moving]
        elif self._pointer is not None and (pointed_at := self.under(self._pointer)) is not None:
            draw.pointed_at(self.box_of(pointed_at))
        draw.found(self.review)
        if isinstance(selected, Guess):
            draw.selected_guess(selected)
        draw.drawn(boxes)
        if isinstance(selected, int):
            draw.selected(boxes[selected])
