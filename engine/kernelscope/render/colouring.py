"""Colours for a table's rows, by one of its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from kernelscope.data.tables.column import Categories, Column

# Colour-blind-safe, and visible on both white and near-black.
_CLASSES = "0072B2 E69F00 009E73 CC79A7 56B4E9 D55E00 999933 AA4499 44AA99 882255 DDCC77 6655CC"
_CLASS_COLOURS = np.array([list(bytes.fromhex(code)) for code in _CLASSES.split()], np.uint8)
_RAMP = np.array([(84, 39, 143), (50, 100, 175), (30, 155, 150), (105, 190, 80), (235, 190, 20)])
_MISSING = (150, 150, 150)
_LEGEND_ENTRIES = 12
_RAMP_QUANTILES = (0.01, 0.99)  # outliers would take up the whole ramp
_RAMP_LEGEND_ENTRIES = 5

NO_SWATCH = "#00000000"  # transparent: the colour of a legend entry that is only text


class Colouring(NamedTuple):
    rgb: NDArray[np.uint8]  # (rows, 3)
    legend: list[tuple[str, str]]  # text, and colour as #rrggbb
    title: str = ""  # the column's name
    scale: tuple[float, float] | None = None  # the values at the ends of a ramp

    @property
    def beside_scale(self) -> list[tuple[str, str]]:
        """The legend's entries that are not steps of the ramp."""
        return self.legend[_RAMP_LEGEND_ENTRIES:]


def class_colours(count: int) -> NDArray[np.uint8]:
    """(count, 3). They repeat after twelve."""
    return _CLASS_COLOURS[np.arange(count) % len(_CLASS_COLOURS)]


def hex_colour(rgb: NDArray | tuple) -> str:
    return "#" + bytes(list(map(int, rgb))).hex()


def ramp(fractions: NDArray) -> NDArray:
    stops = np.linspace(0, 1, len(_RAMP))
    return np.column_stack([np.interp(fractions, stops, channel) for channel in _RAMP.T])


def colour_by(column: Column | None, rows: int) -> Colouring:
    """A ramp for a column of many numbers, and otherwise a colour for each category."""
    if column is None:
        return Colouring(np.tile(_CLASS_COLOURS[0], (rows, 1)), legend=[])
    if column.is_numeric and column.distinct_count > _LEGEND_ENTRIES:
        missing = np.isnan(column.numbers)
        colouring = _colour_numbers(column.numbers, missing)
    else:
        missing = column.categories.codes < 0
        colouring = _colour_categories(column.categories)
    if missing.any():
        colouring.rgb[missing] = _MISSING
        colouring.legend.append(("no value", hex_colour(_MISSING)))
    return colouring._replace(title=column.name)


def _colour_numbers(numbers: NDArray, missing: NDArray) -> Colouring:
    low, high = np.quantile(numbers[~missing], _RAMP_QUANTILES)
    rgb = ramp(np.nan_to_num((numbers - low) / (high - low or 1)))
    stops = np.linspace(0, 1, _RAMP_LEGEND_ENTRIES)
    legend = [
        (f"{low + stop * (high - low):.3g}", hex_colour(colour))
        for stop, colour in zip(stops, ramp(stops), strict=True)
    ]
    return Colouring(rgb.astype(np.uint8), legend, scale=(float(low), float(high)))


def _colour_categories(categories: Categories) -> Colouring:
    rgb = _CLASS_COLOURS[categories.codes % len(_CLASS_COLOURS)]
    legend = [
        (name, hex_colour(colour))
        for name, colour in zip(categories.names, _CLASS_COLOURS, strict=False)
    ]
    unlisted = len(categories.names) - len(legend)
    if unlisted > 0:
        legend.append((f"colours repeat for {unlisted:,} more", NO_SWATCH))
    return Colouring(rgb, legend)
