"""Line plots in the window's colours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, Qt

from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.pictures import offer_as_picture

_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Curve(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    colour: Any
    name: str = ""  # unnamed curves stay out of the legend
    dashed: bool = False
    marked: bool = False
    joined: bool = True


def level_line(curves: Sequence[Curve], level: float, name: str = "") -> list[Curve]:
    """A dashed line across the curves, if there are any."""
    xs = [x for curve in curves for x in (np.min(curve.x), np.max(curve.x))]
    return [Curve([min(xs), max(xs)], [level] * 2, theme.current().text, name, True)] if xs else []


class _DecadeAxis(pg.AxisItem):
    """For values that are already log10: ticks at whole powers of ten."""

    def tickValues(self, low: float, high: float, size: float) -> list:
        step = max(
            1,
            int(np.ceil((high - low) * (22 if self.orientation == "left" else 40) / max(size, 1))),
        )
        return [(step, list(range(step * int(np.ceil(low / step)), int(np.floor(high)) + 1, step)))]

    def tickStrings(self, values: list, _scale: float, _spacing: float) -> list[str]:
        return ["10" + str(int(value)).translate(_SUPERSCRIPT) for value in values]


class LogPlot(pg.PlotWidget):
    """Curves over axes that may be logarithmic. Items are reused between calls."""

    def __init__(
        self,
        name: str,
        x_title: str,
        y_title: str,
        log_x: bool = False,
        log_y: bool = True,
        unit: bool = False,
    ) -> None:
        """With `unit`, both axes run from 0 to 1."""
        sides = ("left",) * log_y + ("bottom",) * log_x
        super().__init__(axisItems={side: _DecadeAxis(side) for side in sides}, enableMenu=False)
        self._titles, self._log_x = {"bottom": x_title, "left": y_title}, log_x
        self._log_y, self._unit = log_y, unit
        self._empty_x = [0, 3] if log_x else [0, 10]
        self.lines: list[Any] = []
        self._entries: list[tuple] = []
        self._legend = pg.LegendItem(verSpacing=-9, labelTextSize="8pt")
        self.plotItem.layout.removeItem(self.getAxis("right"))
        self.plotItem.layout.addItem(self._legend, 2, 2)  # beside the curves, not over them
        self.plotItem.layout.setAlignment(self._legend, Qt.AlignmentFlag.AlignTop)
        self._legend.setEnabled(False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.showGrid(x=log_x, y=True, alpha=0.15)
        self.getAxis("left").setWidth(46 if unit else 58)
        self.getAxis("bottom").setStyle(maxTickLevel=0)
        self.plotItem.setContentsMargins(2, 6, 10, 0)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName(name)
        offer_as_picture(self, name)
        self._restyle()
        self.show_curves([])

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and "_titles" in vars(self):
            self._restyle()
        super().changeEvent(event)

    def _restyle(self) -> None:
        colours = theme.current()
        self.setBackground(colours.base)
        self._legend.setLabelTextColor(colours.text)
        self._entries = [()]
        for side, title in self._titles.items():
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(colours.muted)
            axis.setTextPen(colours.muted)
            axis.setLabel(title, color=colours.muted)

    def set_titles(self, x_title: str, y_title: str) -> None:
        if self._titles != (titles := {"bottom": x_title, "left": y_title}):
            self._titles = titles
            self._restyle()

    def show_curves(self, curves: Sequence[Curve]) -> None:
        while len(self.lines) < len(curves):
            self.lines.append(pg.PlotDataItem(antialias=True))
            self.addItem(self.lines[-1])
        xs, ys = [], []
        for line, curve in zip(self.lines, curves, strict=False):
            xs.append(np.log10(curve.x) if self._log_x else np.asarray(curve.x, float))
            ys.append(
                np.log10(np.clip(curve.y, 1e-16, 1e16)) if self._log_y else np.asarray(curve.y)
            )
            style = Qt.PenStyle.DashLine if curve.dashed else Qt.PenStyle.SolidLine
            # Pens wider than a pixel are many times slower to draw, so long curves stay thin.
            thin = self.devicePixelRatio() if len(xs[-1]) * len(curves) < 2000 else 1
            pen = pg.mkPen(curve.colour, width=2 * thin if curve.marked else thin, style=style)
            marks = {"symbolSize": 6, "symbolPen": None, "symbolBrush": curve.colour}
            line.setData(
                xs[-1],
                ys[-1],
                pen=pen if curve.joined else None,
                symbol="o" if curve.marked else None,
                **marks,
            )
        for index, line in enumerate(self.lines):
            line.setVisible(index < len(curves))
        x, y = (
            (np.concatenate(xs), np.concatenate(ys))
            if curves
            else (self._empty_x, [-5.5, -0.5] if self._log_y else [0.5, 9])
        )
        self.setRange(
            xRange=(np.min(x), max(np.max(x), np.min(x) + 1)),
            yRange=(0, 1)
            if self._unit
            else (np.floor(np.min(y) - 0.05), np.ceil(np.max(y) + 0.05)),
            padding=0.09 if self._log_x else 0.04,
        )
        entries = [(index, curve.name) for index, curve in enumerate(curves) if curve.name]
        if entries != self._entries:
            self._entries = entries
            self._legend.clear()
            for index, name in entries:
                self._legend.addItem(self.lines[index], name)
            self._legend.setMaximumHeight(16 * len(entries))
        self._legend.setVisible(bool(entries))
