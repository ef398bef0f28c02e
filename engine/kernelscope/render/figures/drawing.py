"""From a chart to the bytes of a PNG, SVG or PDF file."""

import io
import threading
import warnings
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.render.figures import maps, plots
from kernelscope.render.figures.charts import Bars, Chart, Distribution, Lines, Maps, Matrix
from kernelscope.render.figures.lettering import FONT, FONT_POINTS, choose_fonts
from kernelscope.render.figures.settings import FigureSettings

_MM_PER_INCH = 25.4
_MOST_PIXELS = 100_000_000
_STYLE: dict[str, Any] = {
    "font.size": FONT_POINTS,
    "font.sans-serif": [FONT, "Arial", "Helvetica"],  # an SVG's reader takes the first it has
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "kernelscope",  # the same figure gives the same bytes
    "pdf.fonttype": 42,  # TrueType: editable, and what journals ask for
    "figure.constrained_layout.h_pad": 0.06,  # inches
    "figure.constrained_layout.w_pad": 0.06,
    "axes.titlesize": FONT_POINTS + 1,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
# Fonts in files can be set only through matplotlib's global parameters. They are put back after
# each figure, so one is drawn at a time.
_STYLE_LOCK = threading.RLock()


def _figure(chart: Chart, settings: FigureSettings) -> Figure:
    inches = (settings.figure_width / _MM_PER_INCH, settings.figure_height / _MM_PER_INCH)
    pixels = inches[0] * inches[1] * settings.dpi**2
    if pixels > _MOST_PIXELS:
        text = (
            f"The figure would have {pixels / 1e6:,.0f} megapixels; the limit is "
            f"{_MOST_PIXELS / 1e6:.0f}. Choose a smaller size or fewer dots per inch."
        )
        raise InputError("too-large", text)
    has_fixed_shape = isinstance(chart, Matrix) or (isinstance(chart, Lines) and chart.unit)
    layout = ConstrainedLayoutEngine(compress=has_fixed_shape)
    figure = Figure(figsize=inches, dpi=settings.dpi, layout=layout)
    match chart:
        case Lines():
            plots.draw_lines(figure, chart)
        case Bars():
            plots.draw_bars(figure, chart)
        case Distribution():
            plots.draw_distribution(figure, chart)
        case Matrix():
            plots.draw_matrix(figure, chart)
        case Maps():
            maps.draw_maps(figure, chart)
    return figure


def rendered(chart: Chart, settings: FigureSettings, kind: str) -> tuple[bytes, list[Notice]]:
    """`kind` is "png", "svg" or "pdf"."""
    notices = []
    if isinstance(chart, Maps) and not settings.thumbnails:
        chart = chart._replace(pictures=None)
    file = io.BytesIO()
    with (
        _STYLE_LOCK,
        matplotlib.style.context(["default", _STYLE]),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always", UserWarning)
        figure = _figure(chart, settings)
        lacking = choose_fonts(figure)
        if isinstance(chart, Maps) and chart.pictures:
            maps.add_thumbnails(figure, chart, chart.pictures)
        figure.savefig(file, format=kind, metadata=_UNDATED.get(kind))
    if lacking and kind != "svg":
        text = (
            f"No installed font has {listed(sorted(lacking))}, so the figure shows boxes there. "
            "Save it as SVG, which leaves the fonts to its reader."
        )
        notices.append(Notice("warning", "no-font", text))
    if any("collapsed" in str(warning.message) for warning in warned):
        text = "The figure is too small for its labels, and some are cut off. Choose a larger size."
        notices.append(Notice("warning", "small-figure", text))
    return file.getvalue(), notices
