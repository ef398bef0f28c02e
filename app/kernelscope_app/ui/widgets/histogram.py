"""A histogram on which a range of values can be dragged."""

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent

from kernelscope.render.figures.charts import Distribution
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.plots import ThemedPlot

_FEWEST_BINS = 8
_MOST_BINS = 60
_LONGEST_CLICK = 3  # pixels that the pointer may move


def bin_edges(values: NDArray) -> NDArray:
    """For finite values. Whole numbers get bins of whole widths, so that no bin is favoured."""
    if len(values) == 0:
        return np.array([0.0, 1.0])
    low, high = float(values.min()), float(values.max())
    count = int(np.clip(2 * len(values) ** 0.5, _FEWEST_BINS, _MOST_BINS))
    if (values == np.rint(values)).all():
        width = np.ceil((high - low + 1) / count)
        return low - 0.5 + width * np.arange((high - low) // width + 2)
    if np.isclose(low, high, rtol=1e-9, atol=0):
        margin = abs(low) / 100
        return np.array([low - margin, high + margin])
    return np.linspace(low, high, count + 1)


class _CountAxis(pg.AxisItem):
    def tickSpacing(self, low: float, high: float, size: float) -> list:
        spacing, offset = super().tickSpacing(low, high, size)[0]
        return [(max(1, int(spacing)), offset)]

    def tickStrings(self, values: list, _scale: float, _spacing: float) -> list[str]:
        return [f"{value:,.0f}" for value in values]


class Histogram(ThemedPlot):
    range_chosen = Signal(float, float)  # while dragging; a click chooses its bar

    def __init__(self, name: str, counted: str) -> None:
        super().__init__(name, "", counted, axes={"left": _CountAxis("left")})
        self._counted = counted
        self._values = np.empty(0)
        self._edges = bin_edges(self._values)
        self._pressed: QPoint | None = None
        self._bars = pg.BarGraphItem(x0=[0], x1=[1], height=[0])
        self._marked_bars = pg.BarGraphItem(x0=[0], x1=[1], height=[0])
        self._band = pg.LinearRegionItem(movable=False)
        self._band.hide()
        for item in (self._bars, self._marked_bars, self._band):
            self.addItem(item)
        self.getAxis("bottom").setStyle(maxTickLevel=0)
        self.plotItem.setContentsMargins(6, 6, 12, 6)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)
        self.restyle()

    def restyle(self) -> None:
        super().restyle()
        colours = theme.current()
        grey = QColor(colours.muted)
        grey.setAlpha(130)
        self._bars.setOpts(brush=grey, pen=colours.base)
        self._marked_bars.setOpts(brush=colours.accent, pen=colours.base)
        wash = QColor(colours.accent)
        wash.setAlpha(40)
        self._band.setBrush(wash)
        for line in self._band.lines:
            line.setPen(colours.accent)

    def show_values(self, values: NDArray, title: str) -> None:
        """Values that are not finite are left out."""
        self._values = np.asarray(values, float)
        finite = self._values[np.isfinite(self._values)]
        self._edges = bin_edges(finite)
        tallest = self._fill(self._bars, finite)
        self._fill(self._marked_bars, finite[:0])
        self._band.hide()
        self.set_titles(title, self._counted)
        self.setXRange(self._edges[0], self._edges[-1], padding=0.04)
        self.setYRange(0, 1.08 * max(tallest, 1), padding=0)

    def mark(self, marked: NDArray[np.bool_]) -> None:
        """Colour the share of each bar that these values make up."""
        self._fill(self._marked_bars, self._values[marked & np.isfinite(self._values)])
        if self._pressed is None:
            self._band.hide()

    def chart(self) -> Distribution | None:
        counts, selected = (
            np.asarray(bars.opts["height"]) for bars in (self._bars, self._marked_bars)
        )
        if not counts.any():
            return None
        return Distribution(self._edges, counts, selected, self._titles["bottom"], self._counted)

    def _fill(self, bars: pg.BarGraphItem, values: NDArray) -> int:
        counts, _ = np.histogram(values, self._edges)
        bars.setOpts(x0=self._edges[:-1], x1=self._edges[1:], height=counts)
        return int(counts.max())

    def _value_at(self, position: QPoint) -> float:
        return float(self.getViewBox().mapSceneToView(self.mapToScene(position)).x())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = event.position().toPoint()
            self._band.hide()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        position = event.position().toPoint()
        if self._band.isVisible() or abs(position.x() - self._pressed.x()) > _LONGEST_CLICK:
            low, high = sorted(map(self._value_at, (self._pressed, position)))
            self._band.setRegion((low, high))
            self._band.show()
            self.range_chosen.emit(low, high)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None or event.button() != Qt.MouseButton.LeftButton:
            return
        self.mouseMoveEvent(event)
        if not self._band.isVisible():
            self._choose_bar(self._value_at(self._pressed))
        self._pressed = None

    def _choose_bar(self, value: float) -> None:
        bar = int(np.searchsorted(self._edges, value)) - 1
        last = len(self._edges) - 2
        if not 0 <= bar <= last:
            self.range_chosen.emit(value, value)
            return
        low, high = self._edges[bar : bar + 2]
        # Only the last bar holds the values at its upper edge.
        self.range_chosen.emit(low, high if bar == last else np.nextafter(high, low))
