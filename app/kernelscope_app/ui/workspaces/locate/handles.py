"""The handles of a selected box, and what dragging one does to it."""

from PySide6.QtCore import QPointF, QRectF, Qt

from kernelscope.data.boxes import Box

# In screen pixels.
_REACH = 6
_SHORTEST_WITH_HANDLE = 28  # a shorter side has only those of its corners

# A box's sides, as places in its tuple. A handle is known by the sides that it moves.
_LEFT, _TOP, _RIGHT, _BOTTOM = range(4)
Sides = tuple[int, ...]
WHOLE = (_LEFT, _TOP, _RIGHT, _BOTTOM)
FAR_CORNER = (_RIGHT, _BOTTOM)

Cursor = Qt.CursorShape
CURSORS: dict[Sides, Cursor] = {
    (_LEFT,): Cursor.SizeHorCursor,
    (_RIGHT,): Cursor.SizeHorCursor,
    (_TOP,): Cursor.SizeVerCursor,
    (_BOTTOM,): Cursor.SizeVerCursor,
    (_LEFT, _TOP): Cursor.SizeFDiagCursor,
    (_RIGHT, _BOTTOM): Cursor.SizeFDiagCursor,
    (_LEFT, _BOTTOM): Cursor.SizeBDiagCursor,
    (_RIGHT, _TOP): Cursor.SizeBDiagCursor,
    WHOLE: Cursor.SizeAllCursor,
}


def rect_of(box: Box) -> QRectF:
    return QRectF(QPointF(box.x0, box.y0), QPointF(box.x1, box.y1)).normalized()


def handles_of(box: Box, pixel: float) -> dict[Sides, QPointF]:
    """`pixel` is the size of a screen pixel in the image."""
    rect = rect_of(box)
    middle = rect.center()
    handles: dict[Sides, QPointF] = {
        (_LEFT, _TOP): rect.topLeft(),
        (_RIGHT, _TOP): rect.topRight(),
        (_LEFT, _BOTTOM): rect.bottomLeft(),
        (_RIGHT, _BOTTOM): rect.bottomRight(),
        WHOLE: middle,
    }
    if rect.width() >= _SHORTEST_WITH_HANDLE * pixel:
        handles[_TOP,] = QPointF(middle.x(), rect.top())
        handles[_BOTTOM,] = QPointF(middle.x(), rect.bottom())
    if rect.height() >= _SHORTEST_WITH_HANDLE * pixel:
        handles[_LEFT,] = QPointF(rect.left(), middle.y())
        handles[_RIGHT,] = QPointF(rect.right(), middle.y())
    return handles


def handle_at(box: Box, point: QPointF, pixel: float) -> Sides | None:
    distances = {
        sides: max(abs(place.x() - point.x()), abs(place.y() - point.y()))
        for sides, place in handles_of(box, pixel).items()
    }
    nearest = min(distances, key=distances.__getitem__)
    return nearest if distances[nearest] <= _REACH * pixel else None


def shifted(box: Box, sides: Sides, shift: QPointF, size: tuple[int, int]) -> Box:
    """A whole box stops at the edges of an image of this size."""
    dx, dy = shift.x(), shift.y()
    if sides == WHOLE:
        dx = min(max(dx, -box.x0), size[0] - box.x1)
        dy = min(max(dy, -box.y0), size[1] - box.y1)
    corners = [box.x0, box.y0, box.x1, box.y1]
    for side in sides:
        corners[side] += dx if side in (_LEFT, _RIGHT) else dy
    x0, y0, x1, y1 = (round(value, 1) for value in corners)
    return box._replace(x0=x0, y0=y0, x1=x1, y1=y1)
