"""Line plots in the window's colours."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor, QPen

from kernelscope.render.figures.charts import Chart, Line, Lines
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.pictures import offer_as_figure

_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_TICK_SPACING = {"left": 22, "bottom": 40}  # the least, in pixels
_LEGEND_ENTRY_HEIGHT = 16
_LOG_RANGE = (1e-16, 1e16)
# Pens wider than a pixel are many times slower to draw, so curves with more points stay thin.
_MAX_POINTS_FOR_WIDE_PENS = 2000


class Curve(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    colour: Any
    name: str = ""  # unnamed curves stay out of the legend
    dashed: bool = False
    marked: bool = False  # with a dot at each point
    joined: bool = True  # with a line through the points


def level_line(curves: Sequence[Curve], level: float, name: str = "") -> list[Curve]:
    """A dashed line across the curves, if there are any."""
    if not curves:
        return []
    left = min(np.min(curve.x) for curve in curves)
    right = max(np.max(curve.x) for curve in curves)
    return [Curve([left, right], [level, level], theme.current().text, name=name, dashed=True)]


def _on_paper(colour: Any) -> str:
    """The light theme's counterpart of a colour of the dark one."""
    dark, light = ((each.text, each.muted, *each.series) for each in (theme.DARK, theme.LIGHT))
    name = QColor(colour).name()
    return dict(zip(dark, light, strict=True)).get(name, name)


class _DecadeAxis(pg.AxisItem):
    """For values that are already log10: ticks at whole powers of ten."""

    def tickValues(self, low: float, high: float, size: float) -> list:
        spacing = _TICK_SPACING[self.orientation]
        step = max(1, int(np.ceil((high - low) * spacing / max(size, 1))))
        first = step * int(np.ceil(low / step))
        last = int(np.floor(high))
        return [(step, list(range(first, last + 1, step)))]

    def tickStrings(self, values: list, _scale: float, _spacing: float) -> list[str]:
        return ["10" + str(int(value)).translate(_SUPERSCRIPT) for value in values]


class ThemedPlot(pg.PlotWidget):
    """Titled axes that follow the theme. A subclass calls `restyle` once it is built."""

    def __init__(self, name: str, x_title: str, y_title: str, axes: dict | None = None) -> None:
        super().__init__(axisItems=axes, enableMenu=False)
        self._titles = {"bottom": x_title, "left": y_title}
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        self.plotItem.setContentsMargins(2, 6, 10, 0)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName(name)
        offer_as_figure(self, name, self.chart)

    def chart(self) -> Chart | None:
        """What it shows, to be drawn for print. None while it is empty."""
        raise NotImplementedError

    def changeEvent(self, event: QEvent) -> None:
        constructed = "_titles" in vars(self)  # the base class's constructor sends events too
        if event.type() == QEvent.Type.PaletteChange and constructed:
            self.restyle()
        super().changeEvent(event)

    def restyle(self) -> None:
        colours = theme.current()
        self.setBackground(colours.base)
        for side, title in self._titles.items():
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(colours.muted)
            axis.setTextPen(colours.muted)
            axis.setLabel(html.escape(title), color=colours.muted)

    def set_titles(self, x_title: str, y_title: str) -> None:
        titles = {"bottom": x_title, "left": y_title}
        if titles != self._titles:
            self._titles = titles
            self.restyle()


class LogPlot(ThemedPlot):
    """Curves over axes that may be logarithmic. Items are reused between calls."""

    def __init__(
        self,
        name: str,
        x_title: str,
        y_title: str,
        log_x: bool = False,
        log_y: bool = True,
        unit: bool = False,
        legend: bool = True,
    ) -> None:
        """With `unit`, both axes run from 0 to 1. A saved figure has a legend in any case."""
        axes = {}
        if log_y:
            axes["left"] = _DecadeAxis("left")
        if log_x:
            axes["bottom"] = _DecadeAxis("bottom")
        super().__init__(name, x_title, y_title, axes)
        self._log_x = log_x
        self._log_y = log_y
        self._unit = unit
        self._has_legend = legend
        self._curves: Sequence[Curve] = ()
        self.lines: list[Any] = []
        self._legend_entries: list[tuple[int, str]] | None = None  # None: to be rebuilt
        self._legend = pg.LegendItem(verSpacing=-9, labelTextSize="8pt")
        self.plotItem.layout.removeItem(self.getAxis("right"))
        self.plotItem.layout.addItem(self._legend, 2, 2)  # beside the curves, not over them
        self.plotItem.layout.setAlignment(self._legend, Qt.AlignmentFlag.AlignTop)
        self._legend.setEnabled(False)
        self.showGrid(x=log_x, y=True, alpha=0.15)
        self.getAxis("left").setWidth(46 if unit else 58)
        self.getAxis("bottom").setStyle(maxTickLevel=0)
        self.restyle()
        self.show_curves([])

    def restyle(self) -> None:
        super().restyle()
        self._legend.setLabelTextColor(theme.current().text)
        self._legend_entries = None

    def chart(self) -> Lines | None:
        if not self._curves:
            return None
        lines = [
            Line(
                x=np.asarray(curve.x, float),
                y=np.clip(curve.y, *_LOG_RANGE) if self._log_y else np.asarray(curve.y, float),
                colour=_on_paper(curve.colour),
                name=curve.name,
                dashed=curve.dashed,
                marked=curve.marked,
                joined=curve.joined,
            )
            for curve in self._curves
        ]
        return Lines(
            lines,
            x_title=self._titles["bottom"],
            y_title=self._titles["left"],
            log_x=self._log_x,
            log_y=self._log_y,
            unit=self._unit,
        )

    def show_curves(self, curves: Sequence[Curve]) -> None:
        self._curves = curves
        while len(self.lines) < len(curves):
            self.lines.append(pg.PlotDataItem(antialias=True))
            self.addItem(self.lines[-1])
        xs = [self._plotted_x(curve) for curve in curves]
        ys = [self._plotted_y(curve) for curve in curves]
        for line, curve, x, y in zip(self.lines, curves, xs, ys, strict=False):
            line.setData(
                x,
                y,
                pen=self._pen(curve, point_count=len(x) * len(curves)),
                symbol="o" if curve.marked else None,
                symbolSize=6,
                symbolPen=None,
                symbolBrush=curve.colour,
            )
        for index, line in enumerate(self.lines):
            line.setVisible(index < len(curves))
        if curves:
            self._fit_range(np.concatenate(xs), np.concatenate(ys))
        else:
            empty_x = [0, 3] if self._log_x else [0, 10]
            empty_y = [-5.5, -0.5] if self._log_y else [0.5, 9]
            self._fit_range(empty_x, empty_y)
        self._show_legend(curves if self._has_legend else [])

    def _plotted_x(self, curve: Curve) -> NDArray:
        return np.log10(curve.x) if self._log_x else np.asarray(curve.x, float)

    def _plotted_y(self, curve: Curve) -> NDArray:
        return np.log10(np.clip(curve.y, *_LOG_RANGE)) if self._log_y else np.asarray(curve.y)

    def _pen(self, curve: Curve, point_count: int) -> QPen | None:
        if not curve.joined:
            return None
        width = self.devicePixelRatio() if point_count < _MAX_POINTS_FOR_WIDE_PENS else 1
        if curve.marked:
            width *= 2
        style = Qt.PenStyle.DashLine if curve.dashed else Qt.PenStyle.SolidLine
        return pg.mkPen(curve.colour, width=width, style=style)

    def _fit_range(self, x: ArrayLike, y: ArrayLike) -> None:
        left = np.min(x)
        right = max(np.max(x), left + 1)
        whole_range = (np.floor(np.min(y) - 0.05), np.ceil(np.max(y) + 0.05))
        y_range = (0, 1) if self._unit else whole_range
        self.setRange(xRange=(left, right), yRange=y_range, padding=0.09 if self._log_x else 0.04)

    def _show_legend(self, curves: Sequence[Curve]) -> None:
        entries = [(index, curve.name) for index, curve in enumerate(curves) if curve.name]
        if entries != self._legend_entries:
            self._legend_entries = entries
            self._legend.clear()
            for index, name in entries:
                self._legend.addItem(self.lines[index], name)
            self._legend.setMaximumHeight(_LEGEND_ENTRY_HEIGHT * len(entries))
        self._legend.setVisible(bool(entries))
