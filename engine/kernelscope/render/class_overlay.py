"""The classes of an image's objects or boxes, drawn on it, with a legend below."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from kernelscope.data.tables.origins import Origins
from kernelscope.render.colouring import class_colours
from kernelscope.render.outlines import outline_mask
from kernelscope.render.pyramid import Pyramid, Viewport

_FILL_OPACITY = 0.25
_SIDE_PER_OUTLINE_PIXEL = 600  # outlines thicken with the image, to stay visible when it is shrunk
_WIDTH_PER_TEXT_PIXEL = 50
_LEAST_TEXT_PIXELS = 11
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


def class_overlay(
    pyramid: Pyramid, origins: Origins, plane: int, codes: NDArray, class_names: Sequence[str]
) -> NDArray[np.uint8]:
    """RGB. `codes` has the class of every row of `origins`, and `pyramid` is of the plane."""
    whole = Viewport(0, 0, 1, pyramid.width, pyramid.height)
    rgb = np.asarray(cv2.cvtColor(pyramid.render(whole, ()), cv2.COLOR_RGBA2RGB), np.uint8)
    colours = class_colours(len(class_names))
    thickness = 1 + max(rgb.shape) // _SIDE_PER_OUTLINE_PIXEL
    rows = origins.rows_in(plane)
    for row in rows.tolist():
        area = origins.area(row)
        assert area
        window = rgb[area.window]  # smaller than the area if the file has shrunk since
        within = slice(window.shape[0]), slice(window.shape[1])
        mask = origins.mask(row)
        colour = colours[codes[row]]
        if origins.masks:
            inside = mask[within]
            window[inside] = (1 - _FILL_OPACITY) * window[inside] + _FILL_OPACITY * colour
        edges = outline_mask(np.pad(mask, 1), thickness)[1:-1, 1:-1]
        window[edges[within]] = colour
    counts = np.bincount(codes[rows], minlength=len(class_names))
    entries = [f"{name}: {count:,}" for name, count in zip(class_names, counts, strict=True)]
    return np.vstack([rgb, _legend(entries, colours, width=pyramid.width)])


def _legend(entries: Sequence[str], colours: NDArray, width: int) -> NDArray[np.uint8]:
    """A white strip, with as many lines as the entries need."""
    size = max(_LEAST_TEXT_PIXELS, width // _WIDTH_PER_TEXT_PIXEL)
    font = ImageFont.truetype(_FONT, size)
    margin = size // 2
    indent = size + margin  # of the text, after its swatch
    corners = []
    x = y = margin
    for entry in entries:
        length = indent + round(font.getlength(entry))
        if x > margin and x + length > width:
            x = margin
            y += size + margin
        corners.append((x, y))
        x += length + size
    strip = Image.new("RGB", (width, y + size + margin), "white")
    drawing = ImageDraw.Draw(strip)
    for (x, y), entry, colour in zip(corners, entries, colours.tolist(), strict=True):
        drawing.rectangle((x, y, x + size - 1, y + size - 1), fill=tuple(colour))
        drawing.text((x + indent, y + size // 2), entry, fill="black", font=font, anchor="lm")
    return np.asarray(strip)
