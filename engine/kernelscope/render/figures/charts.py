"""What a figure shows, as plain data. Widgets and workflows make these; colours are #rrggbb."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.render.colouring import Colouring

Pictures = Callable[[Sequence[int], int], list[NDArray[np.uint8]]]  # from rows and a longest side


class Line(NamedTuple):
    x: NDArray
    y: NDArray
    colour: str
    name: str = ""  # unnamed lines stay out of the legend
    dashed: bool = False
    marked: bool = False
    joined: bool = True


class Lines(NamedTuple):
    lines: Sequence[Line]
    x_title: str
    y_title: str
    log_x: bool = False
    log_y: bool = False
    unit: bool = False  # both axes run from 0 to 1


class Bars(NamedTuple):
    """A named bar for each value, from the top down."""

    names: Sequence[str]
    values: Sequence[float]
    name_title: str
    value_title: str
    spreads: Sequence[float] | None = None


class Distribution(NamedTuple):
    """A histogram."""

    edges: NDArray
    counts: NDArray
    selected: NDArray  # the part of each count
    x_title: str
    y_title: str


class Matrix(NamedTuple):
    """Square. Its colour scale is centred on zero if a value is negative."""

    names: Sequence[str]
    values: NDArray
    x_title: str
    y_title: str
    scale_title: str
    number_format: str = ".2g"
    top: float | None = None  # of the colour scale; by default the largest value
    printed: NDArray | None = None  # in the cells, if not the values


class Pane(NamedTuple):
    title: str
    points: NDArray  # (rows, 2)
    x_title: str
    y_title: str


class Maps(NamedTuple):
    """The same rows in each pane."""

    panes: Sequence[Pane]
    colouring: Colouring
    pictures: Pictures | None = None


Chart = Lines | Bars | Distribution | Matrix | Maps
