"""Drawing maps of rows, as dots and as thumbnails."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.render.colouring import Colouring, ramp
from kernelscope.render.figures.charts import Maps, Pictures
from kernelscope.render.figures.lettering import POINTS_PER_INCH, add_legend, printable

_MOST_VECTOR_DOTS = 5000  # more make a file that editors open slowly
_DOT_POINTS = (0.6, 4.5)  # the least and the largest diameter
_DOT_COVER = 0.35  # a dot's diameter, as a share of the spacing of evenly spread dots
_THUMBNAILS_ACROSS = 18  # a pane's mean side
_SMALLEST_THUMBNAIL_INCHES = 0.2
_THUMBNAIL_PITCH = 1.12  # of its side; leaves room for the frames
_FRAME_POINTS = 1.1


def draw_maps(figure: Figure, chart: Maps) -> None:
    width, height = figure.get_size_inches()
    count = len(chart.panes)
    grid = (1, count) if width >= height else (count, 1)
    all_axes = list(figure.subplots(*grid, squeeze=False).flat)
    rgb = chart.colouring.rgb
    spacing = POINTS_PER_INCH * np.sqrt(width * height / count / max(1, len(rgb)))
    diameter = np.clip(_DOT_COVER * spacing, *_DOT_POINTS)
    order = _shuffled(len(rgb))
    for axes, pane in zip(all_axes, chart.panes, strict=True):
        axes.scatter(
            *pane.points[order].T,
            s=diameter**2,
            c=rgb[order] / 255,
            linewidths=0,
            alpha=0.5 if chart.pictures else None,
            rasterized=len(rgb) > _MOST_VECTOR_DOTS,
        )
        axes.set(xlabel=printable(pane.x_title), ylabel=printable(pane.y_title))
        axes.set_title(printable(pane.title))
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_box_aspect(1 if count > 1 else None)
        axes.margins(0.08 if chart.pictures else 0.04)
    _explain_colours(figure, all_axes, chart.colouring)


def _shuffled(count: int) -> NDArray[np.intp]:
    """An order in which no class hides another."""
    return np.random.default_rng(0).permutation(count)


def _explain_colours(figure: Figure, all_axes: list[Axes], colouring: Colouring) -> None:
    entries = colouring.legend
    if colouring.scale:
        colours = ListedColormap(ramp(np.linspace(0, 1, 256)) / 255)
        scale = ScalarMappable(Normalize(*colouring.scale), colours)
        # The ends are arrows, since outliers lie beyond them.
        title = printable(colouring.title)
        figure.colorbar(scale, ax=all_axes, label=title, extend="both", aspect=30)
        entries = colouring.beside_scale
    if entries:
        keys = [Line2D([], [], color=colour, marker="o", ls="", mew=0) for _, colour in entries]
        title = "" if colouring.scale else colouring.title
        add_legend(figure, keys, [name for name, _ in entries], title)


def spaced_rows(places: NDArray, pitch: float) -> list[int]:
    """Random rows, of which no two are within `pitch` along both axes, until no more fit."""
    left = _shuffled(len(places))
    chosen = []
    while len(left):
        chosen.append(int(left[0]))
        left = left[np.abs(places[left] - places[left[0]]).max(axis=1) >= pitch]
    return chosen


def add_thumbnails(figure: Figure, chart: Maps, pictures: Pictures) -> None:
    """Each lies on its row's dot. The layout is fixed first, since it decides what overlaps."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    to_inches = figure.dpi_scale_trans.inverted()
    for axes, pane in zip(figure.axes, chart.panes, strict=False):
        pane_inches = np.sqrt(axes.bbox.width * axes.bbox.height) / figure.dpi
        side = max(_SMALLEST_THUMBNAIL_INCHES, pane_inches / _THUMBNAILS_ACROSS)
        places = to_inches.transform(axes.transData.transform(pane.points))
        rows = spaced_rows(places, _THUMBNAIL_PITCH * side)
        for row, picture in zip(rows, pictures(rows, round(side * figure.dpi)), strict=True):
            size = side * np.array(picture.shape[1::-1]) / max(picture.shape[:2])
            box = Bbox([places[row] - size / 2, places[row] + size / 2])
            on_page = TransformedBbox(box, figure.dpi_scale_trans)
            figure.add_artist(BboxImage(on_page, data=picture, zorder=1))
            frame = Rectangle(
                (box.x0, box.y0),
                box.width,
                box.height,
                transform=figure.dpi_scale_trans,
                fill=False,
                edgecolor=chart.colouring.rgb[row] / 255,
                linewidth=_FRAME_POINTS,
                zorder=2,
            )
            figure.add_artist(frame)
        progress.checkpoint()
