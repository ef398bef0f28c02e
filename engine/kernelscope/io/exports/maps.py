"""Writing a map: its coordinates, and its plot as SVG or PNG."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageDraw, ImageFont

from kernelscope.core.notices import InputError
from kernelscope.data.tables.column import Column
from kernelscope.data.tables.table import Table
from kernelscope.io.exports.tables import write_rows
from kernelscope.io.writing import replacing
from kernelscope.render.colouring import NO_SWATCH, Colouring, hex_colour

_SIDE = 800  # of each map; all lengths are in the SVG's units
_MARGIN = 40
_LEGEND_WIDTH = 240
_LEGEND_LINE_HEIGHT = 24
_LONGEST_LEGEND_TEXT = 28
_SUPERSAMPLING = 4
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")

_Dot = tuple[float, float, float, str]  # x, y, radius, colour; a plain tuple, as there are many


class _Text(NamedTuple):
    x: int
    y: int
    text: str


def write_coordinates(
    path: Path, table: Table, maps: Sequence[NDArray], selected: NDArray | None = None
) -> None:
    """Ids (or row numbers), label and group. A selection comes with all of its columns.

    A second map, the learned one of a pair, gets the columns x_learned and so on.
    """
    names = [
        axis + suffix
        for points, suffix in zip(maps, ("", "_learned"), strict=False)
        for axis in "xyz"[: points.shape[1]]
    ]
    coordinates = np.hstack(maps)
    columns = list(table.columns) if selected is not None else table.having("id", "label", "group")
    if not table.having("id"):
        columns.insert(0, Column("row", np.arange(1, len(table) + 1)))
    if selected is not None:
        columns = [Column(column.name, column.cells[selected]) for column in columns]
        coordinates = coordinates[selected]
    write_rows(path, columns, names, coordinates)


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg"):
        raise InputError("bad-name", f"{path.name} names no plot format. End it in .png or .svg.")


def write_plot(path: Path, maps: Sequence[tuple[str, NDArray]], colouring: Colouring) -> None:
    """Titled maps side by side, seen along their third axis if they have one, and a legend."""
    check_plot_name(path)
    dots: list[_Dot] = []
    texts = []
    for index, (title, points) in enumerate(maps):
        dots += _map_dots(points, colouring.rgb, centre_x=(index + 0.5) * _SIDE)
        texts.append(_Text(index * _SIDE + _MARGIN, 18, title))
    maps_width = len(maps) * _SIDE
    for line, (name, colour) in enumerate(colouring.legend):
        y = _MARGIN + _LEGEND_LINE_HEIGHT * line
        if colour != NO_SWATCH:
            dots.append((maps_width + 8, y, 6, colour))
        texts.append(_Text(maps_width + 22, y, name[:_LONGEST_LEGEND_TEXT]))
    width = maps_width + _LEGEND_WIDTH if colouring.legend else maps_width
    with replacing(path) as file:
        if path.suffix.lower() == ".svg":
            file.write(_svg(width, dots, texts).encode(errors="replace"))
        else:
            _png(width, dots, texts).save(file, "PNG")


def _map_dots(points: NDArray, rgb: NDArray, centre_x: float) -> list[_Dot]:
    """A dot for each row, fitted into a square, and shuffled so that no class hides another."""
    xy = points[:, :2]
    centred = xy - (xy.min(0) + xy.max(0)) / 2
    extent = np.abs(centred).max() or 1
    y_down = centred * (1, -1)
    positions = y_down * (_SIDE / 2 - _MARGIN) / extent + (centre_x, _SIDE / 2)
    radius = float(np.clip(150 / len(rgb) ** 0.5, 0.8, 4))
    order = np.random.default_rng(0).permutation(len(rgb))
    return [
        (x, y, radius, hex_colour(colour))
        for (x, y), colour in zip(positions[order].tolist(), rgb[order].tolist(), strict=True)
    ]


def _printable(text: str) -> str:
    return _CONTROL_CHARACTER.sub(" ", text)


def _svg(width: int, dots: list[_Dot], texts: list[_Text]) -> str:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {_SIDE}" '
        'font-family="sans-serif" font-size="15">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for x, y, radius, colour in dots:
        lines.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{colour}"/>')
    for x, y, text in texts:
        lines.append(f'<text x="{x}" y="{y + 5}">{escape(_printable(text))}</text>')
    lines.append("</svg>")
    return "\n".join(lines)


def _png(width: int, dots: list[_Dot], texts: list[_Text]) -> PIL.Image.Image:
    """Drawn at four times the size and halved, for smooth edges."""
    scale = _SUPERSAMPLING
    picture = PIL.Image.new("RGB", (scale * width, scale * _SIDE), "white")
    draw = ImageDraw.Draw(picture)
    try:
        font: Any = ImageFont.truetype("DejaVuSans.ttf", 14 * scale)  # it has more scripts
    except OSError:
        font = ImageFont.load_default(15 * scale)
    for x, y, radius, colour in dots:
        draw.circle((scale * x, scale * y), scale * radius, fill=colour)
    for x, y, text in texts:
        draw.text((scale * x, scale * y), _printable(text), fill="black", font=font, anchor="lm")
    return picture.reduce(2)
