"""A bar of a round length, in the corner of the view."""

import math

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

_LONGEST = 130  # pixels on screen
_MARGIN = 8
_PADDING = 6
_THICKNESS = 3
_MICROMETRES = {"km": 1e9, "m": 1e6, "mm": 1e3, "µm": 1.0, "nm": 1e-3}


def round_length(longest: float) -> tuple[float, str]:
    """The greatest 1, 2 or 5 times a power of ten up to `longest` µm, and how it is written."""
    power = 10.0 ** math.floor(math.log10(longest))
    length = power * max((factor for factor in (2, 5) if factor * power <= longest), default=1)
    unit = next((name for name, size in _MICROMETRES.items() if length > 0.99 * size), "nm")
    return length, f"{length / _MICROMETRES[unit]:g} {unit}"


def paint_scale_bar(painter: QPainter, area: QRectF, screen_pixel: float) -> None:
    """At the bottom left of `area`. `screen_pixel` is the width of one, in µm."""
    if not 0 < screen_pixel < math.inf:  # a file may state any size
        return
    length, text = round_length(_LONGEST * screen_pixel)
    bar_width = round(length / screen_pixel)
    metrics = painter.fontMetrics()
    width = max(bar_width, metrics.horizontalAdvance(text)) + 2 * _PADDING
    height = metrics.height() + _THICKNESS + 2 * _PADDING - 2
    plate = QRectF(area.left() + _MARGIN, area.bottom() - _MARGIN - height, width, height).toRect()
    painter.fillRect(plate, QColor(0, 0, 0, 140))
    left = plate.left() + (width - bar_width) // 2
    top = plate.top() + height - _PADDING - _THICKNESS
    painter.fillRect(left, top, bar_width, _THICKNESS, QColor("white"))
    painter.setPen(QColor("white"))
    painter.drawText(plate.adjusted(0, 2, 0, 0), Qt.AlignmentFlag.AlignHCenter, text)
