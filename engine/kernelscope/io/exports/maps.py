"""Writing a map: its coordinates, and its plot as SVG or PNG."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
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
from kernelscope.render.colouring import Colouring, hex_colour

_SIDE, _MARGIN, _LEGEND = 800, 40, 240
_CONTROL = r"[\x00-\x1f]"


def write_coordinates(
    path: Path, table: Table, maps: Sequence[NDArray], selected: NDArray | None = None
) -> None:
    """Ids (or row numbers), label and group. A selection comes with all of its columns.

    A second map, the learned one of a pair, gets the columns x_learned and so on.
    """
    names = [
        axis + end
        for m, end in zip(maps, ("", "_learned"), strict=False)
        for axis in "xyz"[: m.shape[1]]
    ]
    coordinates = np.hstack(maps)
    columns = list(table.columns) if selected is not None else table.having("id", "label", "group")
    if not table.having("id"):
        columns.insert(0, Column("row", np.arange(1, len(table) + 1)))
    if selected is not None:
        columns, coordinates = (
            [Column(c.name, c.cells[selected]) for c in columns],
            coordinates[selected],
        )
    write_rows(path, columns, names, coordinates)


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg"):
        raise InputError("bad-name", f"{path.name} names no plot format. End it in .png or .svg.")


def write_plot(path: Path, maps: Sequence[tuple[str, NDArray]], colouring: Colouring) -> None:
    """Titled maps side by side, seen along their third axis if they have one, and a legend."""
    check_plot_name(path)
    dots, texts, count = [], [], len(colouring.rgb)
    radius, order = (
        float(np.clip(150 / count**0.5, 0.8, 4)),
        np.random.default_rng(0).permutation(count),
    )
    for index, (title, points) in enumerate(maps):
        flat = points[:, :2] - (points[:, :2].min(0) + points[:, :2].max(0)) / 2
        flat = flat * (1, -1) * (_SIDE / 2 - _MARGIN) / (np.abs(flat).max() or 1) + (
            (index + 0.5) * _SIDE,
            _SIDE / 2,
        )
        dots += [
            (x, y, radius, hex_colour(c))
            for (x, y), c in zip(flat[order].tolist(), colouring.rgb[order].tolist(), strict=True)
        ]
        texts.append((index * _SIDE + _MARGIN, 18, title))
    left = len(maps) * _SIDE
    for line, (name, colour) in enumerate(colouring.legend):
        dots += [(left + 8, _MARGIN + 24 * line, 6, colour)] * (len(colour) == 7)
        texts.append((left + 22, _MARGIN + 24 * line, name[:28]))
    size = left + _LEGEND * bool(colouring.legend), _SIDE
    with replacing(path) as file:
        if path.suffix.lower() == ".svg":
            file.write(_svg(size, dots, texts).encode(errors="replace"))
        else:
            _png(size, dots, texts).save(file, "PNG")


def _svg(size: tuple[int, int], dots: list, texts: list) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size[0]} {size[1]}" '
            'font-family="sans-serif" font-size="15">',
            '<rect width="100%" height="100%" fill="white"/>',
            *(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{r:.1f}" fill="{c}"/>' for x, y, r, c in dots),
            *(
                f'<text x="{x}" y="{y + 5}">{escape(re.sub(_CONTROL, " ", t))}</text>'
                for x, y, t in texts
            ),
            "</svg>",
        ]
    )


def _png(size: tuple[int, int], dots: list, texts: list) -> PIL.Image.Image:
    """Drawn at four times the size and halved, for smooth edges."""
    picture = PIL.Image.new("RGB", (4 * size[0], 4 * size[1]), "white")
    draw = ImageDraw.Draw(picture)
    try:
        font: Any = ImageFont.truetype("DejaVuSans.ttf", 56)  # it has more scripts
    except OSError:
        font = ImageFont.load_default(60)
    for x, y, radius, colour in dots:
        draw.circle((4 * x, 4 * y), 4 * radius, colour)
    for x, y, text in texts:
        draw.text((4 * x, 4 * y), re.sub(_CONTROL, " ", text), "black", font, "lm")
    return picture.reduce(2)
