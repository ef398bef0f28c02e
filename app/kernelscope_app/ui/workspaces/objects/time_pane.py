"""The count, or the mean of a measurement, against time."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QComboBox, QSizePolicy, QWidget

from kernelscope.render.figures.charts import Line, Lines
from kernelscope_app.state.operations.objects.frames import COUNT, Figures
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import ElidedLabel, button, column, row, tip
from kernelscope_app.ui.widgets.plots import ThemedPlot
from kernelscope_app.ui.workspaces.objects.measures_pane import heading_of

_TIME_UNITS = {"h": 3600, "min": 60}  # in seconds
_LEAST_UNITS = 5  # that a series must last, for its axis to be in that unit
_MOST_MARKED = 100  # frames; more get no dots


def _time_axis(count: int, step: float | None) -> tuple[np.ndarray, str]:
    if step is None:
        return np.arange(1.0, count + 1), "frame"
    seconds = step * np.arange(count)
    for unit, length in _TIME_UNITS.items():
        if seconds[-1] >= _LEAST_UNITS * length:
            return seconds / length, f"time ({unit})"
    return seconds, "time (s)"


class _TimePlot(ThemedPlot):
    frame_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__("Over time", "frame", COUNT)
        self._times = np.zeros(1)
        self._values = np.full(1, np.nan)
        self._curve = pg.PlotDataItem(antialias=True, connect="finite")
        self._now = pg.InfiniteLine(angle=90)
        self.addItem(self._now)
        self.addItem(self._curve)
        self.getAxis("bottom").setStyle(maxTickLevel=0)
        self.getAxis("left").setStyle(maxTickLevel=0)
        self.setToolTip(tip("Click to turn to that frame. Right-click to save it as a figure."))
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.setMinimumHeight(110)
        self.restyle()

    def restyle(self) -> None:
        super().restyle()
        colours = theme.current()
        self._curve.setPen(colours.accent)
        self._curve.setSymbolBrush(colours.accent)
        self._now.setPen(pg.mkPen(colours.muted, style=Qt.PenStyle.DashLine))

    def show_values(self, values: np.ndarray, title: str, step: float | None, now: int) -> None:
        """A frame that is not measured, or has no object to take the mean of, is NaN."""
        self._values = values
        self._times, time_title = _time_axis(len(values), step)
        is_known = np.isfinite(values)
        has_dots = is_known.sum() <= _MOST_MARKED
        self._curve.setVisible(bool(is_known.any()))
        if is_known.any():
            symbol = "o" if has_dots else None
            self._curve.setData(self._times, values, symbol=symbol, symbolSize=5, symbolPen=None)
            low, high = min(values[is_known].min(), 0), max(values[is_known].max(), 0)
            self.setYRange(low, high if high > low else 1, padding=0.08)
        self.setXRange(self._times[0], self._times[-1], padding=0.03)
        self._now.setValue(self._times[now])
        self.set_titles(time_title, title)

    def chart(self) -> Lines | None:
        if not np.isfinite(self._values).any():
            return None
        has_dots = len(self._values) <= _MOST_MARKED
        line = Line(self._times, self._values, theme.LIGHT.series[0], marked=has_dots)
        return Lines([line], x_title=self._titles["bottom"], y_title=self._titles["left"])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            point = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint()))
            self.frame_chosen.emit(int(np.abs(self._times - point.x()).argmin()))


class TimePane(QWidget):
    pressed = Signal()  # to measure the frames, or to stop that
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.plot = _TimePlot()
        self._plotted = QComboBox()
        self._plotted.setAccessibleName("Plot over time")
        self._plotted.setToolTip(tip("The count, or a measurement's mean over a frame's objects."))
        self._plotted.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._plotted.setMaxVisibleItems(24)
        self._plotted.activated.connect(self.changed)
        self._state = ElidedLabel(role="muted")
        self._button = button("", self.pressed.emit, about="Find the objects of every frame.")
        heading = row((self._plotted, 2), (self._state, 3), self._button, margin=3)
        self.setLayout(column(heading, (self.plot, 1), spacing=0))

    def show_frames(
        self, frames: Sequence[Figures | None], now: int, step: float | None, is_running: bool
    ) -> None:
        measured = [each for each in frames if each]
        if measured:
            self._offer(list(measured[0]))
        name = self._plotted.currentData()
        values = np.array([each.get(name, np.nan) if each else np.nan for each in frames])
        self.plot.show_values(values, self._plotted.currentText(), step, now)
        state = f"{len(measured):,} of {len(frames):,} frames"
        self._state.setText(state if step else f"{state}; no time step is known")
        self._button.setText("Stop Measuring" if is_running else "Measure All Frames")
        self._button.setEnabled(is_running or len(measured) < len(frames))

    def _offer(self, names: list[str]) -> None:
        if names == [self._plotted.itemData(index) for index in range(self._plotted.count())]:
            return
        chosen = self._plotted.currentData()
        self._plotted.clear()
        for name in names:
            self._plotted.addItem(name if name == COUNT else f"mean {heading_of(name)}", name)
        self._plotted.setCurrentIndex(names.index(chosen) if chosen in names else 0)
