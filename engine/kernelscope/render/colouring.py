"""Colours for a table's rows, by one of its columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.tables.column import Column

# Colour-blind-safe, and visible on both white and near-black.
_CLASSES = "0072B2 E69F00 009E73 CC79A7 56B4E9 D55E00 999933 AA4499 44AA99 882255 DDCC77 6655CC"
_CLASS_COLOURS = np.array([list(bytes.fromhex(code)) for code in _CLASSES.split()], np.uint8)
_RAMP = np.array([(84, 39, 143), (50, 100, 175), (30, 155, 150), (105, 190, 80), (235, 190, 20)])
_MISSING = (150, 150, 150)
_LEGEND_ENTRIES = 12


class Colouring(NamedTuple):
    rgb: NDArray[np.uint8]  # a row for each of the table's
    legend: list[tuple[str, str]]  # text, and colour as #rrggbb


def hex_colour(rgb: NDArray | tuple) -> str:
    return "#" + bytes(list(map(int, rgb))).hex()


def _ramp(shares: NDArray) -> NDArray:
    return np.column_stack(
        [np.interp(shares, np.linspace(0, 1, len(_RAMP)), part) for part in _RAMP.T]
    )


def colour_by(column: Column | None, rows: int) -> Colouring:
    if column is None:
        return Colouring(np.tile(_CLASS_COLOURS[0], (rows, 1)), [])
    if column.is_numeric and column.distinct > _LEGEND_ENTRIES:
        missing = np.isnan(column.numbers)
        low, high = np.quantile(column.numbers[~missing], [0.01, 0.99])
        rgb = _ramp(np.nan_to_num((column.numbers - low) / (high - low or 1)))
        stops = np.linspace(0, 1, 5)
        legend = [
            (f"{low + s * (high - low):.3g}", hex_colour(c))
            for s, c in zip(stops, _ramp(stops), strict=True)
        ]
    else:
        codes, names, _ = column.categories
        rgb, missing = _CLASS_COLOURS[codes % len(_CLASS_COLOURS)], codes < 0
        legend = [
            (name, hex_colour(colour)) for name, colour in zip(names, _CLASS_COLOURS, strict=False)
        ]
        if (more := len(names) - len(legend)) > 0:
            legend.append((f"colours repeat for {more:,} more", "#00000000"))
    rgb[missing] = _MISSING
    return Colouring(
        rgb.astype(np.uint8), legend + [("no value", hex_colour(_MISSING))] * bool(missing.any())
    )
