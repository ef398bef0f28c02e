"""How boxes look: drawn ones solid and on top, found ones dashed and beneath them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from kernelscope.data.boxes import Box
from kernelscope_app.state.box_review import Guess, Review
from kernelscope_app.ui.viewer.shape_layers import outline, tag
from kernelscope_app.ui.workspaces.locate.handles import WHOLE, handles_of, rect_of

_RIM = QColor(0, 0, 0, 130)
_MOST_SCORES = 40  # in view; more would hide the image
# In screen pixels.
_NARROWEST_SCORED = 44
_HANDLE = QPointF(3.5, 3.5)
_HALO = 4
_SOLID = ()
_DASHED = (5, 5)
_DOTTED = (1, 2)
_SCORE_FONT = 0.75  # of the usual size


def _pen(colour: QColor, dashes: Sequence[int]) -> QPen:
    pen = QPen(colour, 1)
    if dashes:
        pen.setDashPattern(list(dashes))
    return pen


def _sides(rect: QRectF, inset: int) -> list[QLineF]:
    """Each as long as the rectangle's own, so that the dashes of several insets stay in step."""
    x0, y0, x1, y1 = rect.left(), rect.top(), rect.right(), rect.bottom()
    return [
        QLineF(x0, y0 + inset, x1, y0 + inset),
        QLineF(x0, y1 - inset, x1, y1 - inset),
        QLineF(x0 + inset, y0, x0 + inset, y1),
        QLineF(x1 - inset, y0, x1 - inset, y1),
    ]


class BoxPainter:
    """Paints one frame."""

    def __init__(self, painter: QPainter, to_screen: QTransform, colours: Mapping[str, str]):
        self._painter = painter
        self._to_screen = to_screen
        self._colours = colours
        # Dashes are worked out along the whole of a line, so it is cut to the view.
        self._view = QRectF(painter.window()).adjusted(-8, -8, 8, 8)

    def _rect(self, box: Box) -> QRectF:
        return self._to_screen.mapRect(rect_of(box)) & self._view

    def _colour(self, label: str) -> str:
        return self._colours.get(label, "#c8c8c8")

    def _outlines(self, boxes: Iterable[Box], dashes: Sequence[int], bold: bool) -> None:
        """In pens one pixel wide, which Qt draws many times faster than wider ones."""
        by_class: dict[str, list[QRectF]] = defaultdict(list)
        for box in boxes:
            if not (rect := self._rect(box)).isEmpty():
                by_class[box.label].append(rect)
        painter = self._painter
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for label, rects in by_class.items():
            colour = QColor(self._colour(label))
            rings = {-1: _RIM, 0: colour, 1: colour} if bold else {0: colour}
            for inset, shade in rings.items():
                painter.setPen(_pen(shade, dashes))
                if not dashes:
                    painter.drawRects([r.adjusted(inset, inset, -inset, -inset) for r in rects])
                else:
                    painter.drawLines([side for rect in rects for side in _sides(rect, inset)])

    def found(self, review: Review) -> None:
        self._outlines((guess.box for guess in review.matched), _DOTTED, bold=False)
        self._outlines((guess.box for guess in review.offered), _DASHED, bold=True)
        scored = []
        for guess in review.offered:
            if (rect := self._rect(guess.box)).width() > _NARROWEST_SCORED:
                scored.append((rect, guess))
            if len(scored) > _MOST_SCORES:
                return
        painter = self._painter
        painter.save()
        font = painter.font()
        font.setPointSizeF(_SCORE_FONT * painter.fontInfo().pointSizeF())
        painter.setFont(font)
        inside = QPointF(1, painter.fontMetrics().height())
        for rect, guess in scored:
            colour = self._colour(guess.box.label)
            tag(painter, rect.topLeft() + inside, f"{guess.score:.2f}", colour)
        painter.restore()

    def drawn(self, boxes: Sequence[Box]) -> None:
        self._outlines((box for box in boxes if box.difficult), _DOTTED, bold=True)
        self._outlines((box for box in boxes if not box.difficult), _SOLID, bold=True)

    def pointed_at(self, box: Box) -> None:
        tint = QColor(self._colour(box.label))
        tint.setAlpha(60)
        self._painter.fillRect(self._rect(box), tint)

    def selected_guess(self, guess: Guess) -> None:
        if (rect := self._rect(guess.box)).isEmpty():
            return
        halo = rect.adjusted(-_HALO, -_HALO, _HALO, _HALO)
        outline(self._painter, halo, "white")
        text = f"{guess.box.label}? {guess.score:.2f}"
        tag(self._painter, halo.topLeft(), text, self._colour(guess.box.label))

    def selected(self, box: Box) -> None:
        if (rect := self._rect(box)).isEmpty():
            return
        painter = self._painter
        tag(painter, rect.topLeft() - QPointF(0, _HALO), box.label, self._colour(box.label))
        painter.setPen(QPen(QColor("black"), 1))
        painter.setBrush(QColor("white"))
        for sides, place in handles_of(box, pixel=1 / self._to_screen.m11()).items():
            centre = self._to_screen.map(place)
            handle = QRectF(centre - _HANDLE, centre + _HANDLE)
            if sides == WHOLE:
                painter.drawEllipse(handle)
            else:
                painter.drawRect(handle)
