"""Drawing lines, bars, histograms and matrices."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from kernelscope.render.figures.charts import Bars, Distribution, Lines, Matrix
from kernelscope.render.figures.lettering import (
    CHARACTER_POINTS,
    FONT_POINTS,
    POINTS_PER_INCH,
    add_legend,
    fitted,
    printable,
)

_BLUE = "#0072b2"
_GREY = "#b4b8be"
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LINE_POINTS = 1.25 * FONT_POINTS
_SMALLEST_FONT_POINTS = 5
_MATRIX_SHARE = 0.6  # about what names and the colour scale leave of a figure's shorter side
_DARK_SHADE = 0.6  # of the colour scale's top; beyond it, numbers are white
_AXIS_POINTS = 36  # the height of an axis with its title


def _titled_axes(figure: Figure, x_title: str, y_title: str) -> Axes:
    return figure.add_subplot(xlabel=printable(x_title), ylabel=printable(y_title))


def _power_of_ten(value: float, _position: int) -> str:
    return "10" + str(round(np.log10(value))).translate(_SUPERSCRIPT)


def _label_decades(axis: Axis) -> None:
    """matplotlib's own labels are mathtext, which is off so that users' names stay literal."""
    axis.set_major_formatter(FuncFormatter(_power_of_ten))
    axis.set_minor_formatter(NullFormatter())
    low, high = np.log10(axis.get_view_interval())
    if np.floor(high) <= np.ceil(low):  # fewer than two labels would give no scale
        axis.set_view_interval(10 ** np.floor(low), 10 ** np.ceil(high))


def draw_lines(figure: Figure, chart: Lines) -> None:
    axes = _titled_axes(figure, chart.x_title, chart.y_title)
    keys = {}
    for line in chart.lines:
        style = "--" if line.dashed else "-"
        [drawn] = axes.plot(
            line.x,
            line.y,
            color=line.colour,
            linestyle=style if line.joined else "none",
            linewidth=0.9 if line.dashed else 1.2,
            marker="o" if line.marked else "",
            markersize=3,
        )
        if line.name:
            keys[line.name] = drawn
    if chart.log_x:
        axes.set_xscale("log")
        _label_decades(axes.xaxis)
    if chart.log_y:
        axes.set_yscale("log")
        _label_decades(axes.yaxis)
    if chart.unit:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    axes.grid(color="#e6e6e6", linewidth=0.5)
    if keys:
        add_legend(figure, list(keys.values()), list(keys))


def draw_bars(figure: Figure, chart: Bars) -> None:
    """As many as can be named; the title says if some are left out."""
    room = figure.get_figheight() * POINTS_PER_INCH - _AXIS_POINTS
    count = min(len(chart.names), int(room / _LINE_POINTS))
    name_title = chart.name_title
    if count < len(chart.names):
        name_title += f" (first {count})"
    axes = _titled_axes(figure, chart.value_title, name_title)
    spreads = None if chart.spreads is None else chart.spreads[:count]
    error_style = {"linewidth": 0.8, "capsize": 2}
    axes.barh(range(count), chart.values[:count], xerr=spreads, color=_BLUE, error_kw=error_style)
    axes.set_yticks(range(count), fitted(chart.names[:count], figure, share=0.35))
    axes.set_ylim(count - 0.4, -0.6)
    axes.set_xlim(left=0)


def draw_distribution(figure: Figure, chart: Distribution) -> None:
    axes = _titled_axes(figure, chart.x_title, chart.y_title)
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    has_selection = chart.selected.any()
    layers = [(chart.counts, _GREY), (chart.selected, _BLUE)]
    keys = [
        axes.bar(
            chart.edges[:-1],
            counts,
            width=np.diff(chart.edges),
            align="edge",
            color=colour,
            edgecolor="white",
            linewidth=0.4,
        )[0]
        for counts, colour in (layers if has_selection else [(chart.counts, _BLUE)])
    ]
    if has_selection:
        add_legend(figure, keys, ["All", "Selected"])


def draw_matrix(figure: Figure, chart: Matrix) -> None:
    axes = _titled_axes(figure, chart.x_title, chart.y_title)
    axes.spines[:].set_visible(True)
    top = chart.top or float(np.abs(chart.values).max()) or 1.0
    is_signed = (chart.values < 0).any()
    count = len(chart.names)
    edges = np.arange(count + 1) - 0.5
    cells = axes.pcolormesh(
        edges,
        edges,
        chart.values,
        cmap="RdBu_r" if is_signed else "Blues",
        vmin=-top if is_signed else 0,
        vmax=top,
        rasterized=count > 50,
    )
    axes.set(aspect="equal", ylim=(count - 0.5, -0.5))
    figure.colorbar(cells, ax=axes, label=printable(chart.scale_title), aspect=25)

    width, height = figure.get_size_inches()
    cell_points = _MATRIX_SHARE * min(0.85 * width, height) * POINTS_PER_INCH / count
    name_points = float(np.clip(cell_points, _SMALLEST_FONT_POINTS, FONT_POINTS))
    named = range(0, count, int(np.ceil(name_points / cell_points)))
    names = fitted([chart.names[i] for i in named], figure, share=0.3 * min(1, height / width))
    axes.set_yticks(named, names, fontsize=name_points)
    axes.set_xticks(named, names, fontsize=name_points)
    if max(map(len, names)) * CHARACTER_POINTS > cell_points:
        for name in axes.get_xticklabels():
            name.set(rotation=50, horizontalalignment="right", rotation_mode="anchor")
    _print_numbers(axes, chart, top=top, cell_points=cell_points)


def _print_numbers(axes: Axes, chart: Matrix, *, top: float, cell_points: float) -> None:
    """If they fit in their cells."""
    if cell_points < _SMALLEST_FONT_POINTS:
        return
    printed = chart.values if chart.printed is None else chart.printed
    texts = {cell: format(value, chart.number_format) for cell, value in np.ndenumerate(printed)}
    widest = CHARACTER_POINTS * max(map(len, texts.values()))
    points = FONT_POINTS * min(1, cell_points / widest)
    if points < _SMALLEST_FONT_POINTS:
        return
    for (row, column), text in texts.items():
        colour = "white" if abs(chart.values[row, column]) > _DARK_SHADE * top else "black"
        axes.text(
            column,
            row,
            text,
            color=colour,
            fontsize=points,
            ha="center",
            va="center",
            in_layout=False,
        )
