"""A channel's histogram, with handles for its black and white levels."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import tip

_BINS = 96
_SPAN_QUANTILES = (0.0005, 0.9995)  # a hot pixel must not squeeze the rest into one bin
_SPAN_MARGIN = 0.5  # of that span, on each side, as far as there are values
_HANDLE = 6  # half its width, in pixels


class LevelsBar(QWidget):
    moved = Signal(float, float)  # black and white

    def __init__(self) -> None:
        super().__init__()
        self._values = np.zeros(1)
        self._is_whole = True
        self._values_span = (0.0, 1.0)
        self._span = (0.0, 1.0)
        self._edges = np.empty(0)
        self._heights = np.empty(0)
        self._levels = (0.0, 1.0)
        self._held: int | None = None  # 0 for black, 1 for white
        self.setAccessibleName("Levels")
        self.setToolTip(tip("Drag the black and white levels. The counts are on a log scale."))
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setFixedHeight(70)

    def show_values(self, values: NDArray[np.float64], is_whole: bool) -> None:
        """Follow it with `show_levels`."""
        self._values = values
        self._is_whole = is_whole
        low, high = np.quantile(values, _SPAN_QUANTILES, method="nearest")
        margin = _SPAN_MARGIN * (high - low) or np.inf
        self._values_span = (max(low - margin, values.min()), min(high + margin, values.max()))
        self._edges = np.empty(0)

    def show_levels(self, black: float, white: float) -> None:
        self._levels = (black, white)
        span = (min(self._values_span[0], black), max(self._values_span[1], white))
        if not len(self._edges) or (span != self._span and self._held is None):
            self._span = span
            self._count()
        self.update()

    def _count(self) -> None:
        low, high = self._span
        if self._is_whole:  # bins of whole widths, since others would draw a comb
            width = np.ceil((high - low + 1) / _BINS)
            self._edges = low - 0.5 + width * np.arange((high - low) // width + 2)
        else:
            self._edges = np.linspace(low, high, _BINS + 1)
        counts = np.log1p(np.histogram(self._values, self._edges)[0])
        self._heights = counts / max(counts.max(), 1)

    def _plot_area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_HANDLE, 0, -_HANDLE - 1, -2 * _HANDLE)

    def _x_of(self, value: float) -> float:
        area = self._plot_area()
        return float(np.interp(value, self._span, (area.left(), area.right())))

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours = theme.current()
        area = self._plot_area()
        with QPainter(self) as painter:
            painter.fillRect(area, QColor(colours.base))
            grey = QColor(colours.muted)
            grey.setAlpha(130)
            xs = [round(self._x_of(edge)) for edge in self._edges]
            for left, right, share in zip(xs, xs[1:], self._heights, strict=False):
                height = round(share * (area.height() - 3))
                painter.fillRect(left, round(area.bottom()) - height, right - left, height, grey)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            black, white = map(self._x_of, self._levels)
            painter.setPen(QColor(colours.accent))
            painter.drawLine(QPointF(black, area.bottom()), QPointF(white, area.top()))
            for x, fill in ((black, "black"), (white, "white")):
                point = QPointF(x, area.bottom())
                painter.setPen(QColor(colours.muted))
                painter.drawLine(QPointF(x, area.top()), point)
                painter.setBrush(QColor(fill))
                base = [point + QPointF(side, 2 * _HANDLE - 1) for side in (-_HANDLE, _HANDLE)]
                painter.drawPolygon([point, *base])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            middle = sum(map(self._x_of, self._levels)) / 2
            self._held = int(event.position().x() > middle)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held is None:
            return
        area = self._plot_area()
        value = float(np.interp(event.position().x(), (area.left(), area.right()), self._span))
        gap = (self._span[1] - self._span[0]) / area.width()
        if self._is_whole:
            value = round(value)
            gap = 1
        black, white = self._levels
        if self._held == 0:
            self.moved.emit(min(value, white - gap), white)
        else:
            self.moved.emit(black, max(value, black + gap))

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self._held = None
