"""One or two maps, with their captions and their legend."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtWidgets import QWidget

from kernelscope_app.ui.tables.picture_map import PictureMap
from kernelscope_app.ui.tables.row_pictures import RowPictures
from kernelscope_app.ui.tables.scatter import Legend
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, panel, row, tip

if TYPE_CHECKING:
    from kernelscope.render.colouring import Colouring


class Pane(NamedTuple):
    caption: str
    points: NDArray | None
    note: str = ""  # for the caption's tooltip


class MapsPane(QWidget):
    def __init__(self, pictures: RowPictures, describe: Callable[[int], list[str]]) -> None:
        super().__init__()
        self.scatters = tuple(
            PictureMap(name, pictures, describe) for name in ("map", "second-map")
        )
        self._captions = (ElidedLabel(role="muted"), ElidedLabel(role="muted"))
        self._legend = Legend()
        self._shown: list[tuple[object, object]] = [(None, None)] * len(self.scatters)
        self._sides = [
            panel(column(caption, (scatter, 1), spacing=2))
            for caption, scatter in zip(self._captions, self.scatters, strict=True)
        ]
        views = row(*((side, 1) for side in self._sides))
        self.setLayout(column((views, 1), self._legend, margin=4, spacing=3))

    def show_maps(self, panes: Sequence[Pane], colouring: "Colouring | None") -> None:
        self._sides[1].setVisible(len(panes) > 1)
        self._legend.show_entries(colouring.legend if colouring else [])
        self._legend.setVisible(bool(colouring and colouring.legend))
        for number, scatter in enumerate(self.scatters):
            pane = panes[number] if number < len(panes) else Pane("", None)
            points = pane.points
            self._captions[number].setText(pane.caption)
            self._captions[number].setToolTip(tip(f"{pane.caption}\n{pane.note}".strip()))
            rgb = colouring.rgb if colouring else None
            shown_points, shown_rgb = self._shown[number]
            if points is shown_points and rgb is shown_rgb:
                continue
            self._shown[number] = points, rgb
            if points is None or rgb is None or len(points) != len(rgb):
                scatter.show_points(np.empty((0, 2)), np.empty((0, 3)))
            else:
                scatter.show_points(points, rgb)

    def mark(self, rows: NDArray) -> None:
        for scatter in self.scatters:
            marked = rows[rows < len(scatter.points)]
            if not np.array_equal(marked, scatter.marked):
                scatter.mark(marked)
