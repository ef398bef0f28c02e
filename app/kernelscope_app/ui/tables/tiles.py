"""Drawing one row's picture, with the frame and caption that tell its class.

A label is solid: a thick frame, and its name on a bar of its colour. A prediction is tentative:
a dashed frame, and its name and confidence in plain text.
"""

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from kernelscope_app.ui.tables.rows import RowClasses
from kernelscope_app.ui.widgets import theme

_LABEL_FRAME = 3  # pixels
_PREDICTION_FRAME = 2
_TEXT_MARGIN = 2
_TICK_RADIUS = 7
_TICK = [QPointF(-3.5, 0), QPointF(-1, 2.5), QPointF(3.5, -2.5)]
_LIGHT_FROM = 140  # the brightness of a colour on which black text reads better than white


def fitted(picture: QImage, room: QRect) -> QRect:
    place = QRect(room)
    place.setSize(picture.size().scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
    place.moveCenter(room.center())
    return place


def draw_picture(painter: QPainter, picture: QImage | None, room: QRect) -> None:
    """A blank while it is being read."""
    painter.fillRect(room, QColor(theme.current().canvas))
    if picture is not None:
        painter.drawImage(fitted(picture, room), picture)


def draw_frame(
    painter: QPainter, place: QRect, colour: QColor, width: int, dashed: bool = False
) -> None:
    """Just inside `place`."""
    pen = QPen(colour, width, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
    pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
    painter.setPen(pen)
    inset = width / 2
    painter.drawRect(QRectF(place).adjusted(inset, inset, -inset, -inset))


def draw_tick(painter: QPainter, square: QRect) -> None:
    """The mark of a selected picture, since a colour alone could be taken for a class's."""
    colours = theme.current()
    painter.save()
    painter.translate(square.right() - _TICK_RADIUS - 1, square.bottom() - _TICK_RADIUS - 1)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(colours.on_accent), 1.5))
    painter.setBrush(QColor(colours.accent))
    painter.drawEllipse(QPointF(), _TICK_RADIUS, _TICK_RADIUS)
    painter.drawPolyline(_TICK)
    painter.restore()


def draw_name(painter: QPainter, caption: QRect, name: str) -> None:
    """Names differ at their ends."""
    painter.setPen(QColor(theme.current().muted))
    text = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, caption.width())
    painter.drawText(caption, Qt.AlignmentFlag.AlignCenter, text)


def draw_class(
    painter: QPainter, square: QRect, caption: QRect, classes: RowClasses, row: int
) -> bool:
    """Whether the row has a class to draw."""
    given = int(classes.given[row])
    predicted = classes.predicted_code(row)
    if given >= 0:
        colour = QColor(*classes.rgb[given].tolist())
        draw_frame(painter, square, colour, _LABEL_FRAME)
        painter.fillRect(caption, colour)
        brightness = 0.3 * colour.red() + 0.59 * colour.green() + 0.11 * colour.blue()
        painter.setPen(QColor("black" if brightness >= _LIGHT_FROM else "white"))
        _draw_text(painter, caption, classes.names[given])
        if predicted not in (-1, given):  # the classifier disagrees
            badge = QRect(square.topLeft(), caption.size())
            badge.adjust(_LABEL_FRAME, _LABEL_FRAME, -_LABEL_FRAME, _LABEL_FRAME)
            painter.fillRect(badge, QColor(theme.current().base))
            painter.setPen(QColor(theme.current().error))
            _draw_text(painter, badge, classes.names[predicted], ending="?")
    elif predicted >= 0:
        colour = QColor(*classes.rgb[predicted].tolist())
        draw_frame(painter, square, QColor(theme.current().base), _PREDICTION_FRAME)
        draw_frame(painter, square, colour, _PREDICTION_FRAME, dashed=True)
        painter.setPen(QColor(theme.current().text))
        ending = f" {classes.confidence_text(row)}".rstrip()
        _draw_text(painter, caption, classes.names[predicted], ending)
    return given >= 0 or predicted >= 0


def _draw_text(painter: QPainter, place: QRect, name: str, ending: str = "") -> None:
    """The name is cut short to fit; the ending never is."""
    metrics = painter.fontMetrics()
    room = place.width() - metrics.horizontalAdvance(ending) - _TEXT_MARGIN
    text = metrics.elidedText(name, Qt.TextElideMode.ElideRight, room) + ending
    painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)
