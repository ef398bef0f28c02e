"""One or two maps over the table, with a selection that all of them share."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter

from kernelscope_app.ui.tables.grid import TablePreview
from kernelscope_app.ui.tables.scatter import Legend, Scatter
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, panel, row, tip
from kernelscope_app.ui.workspaces.embed.linked_image import LinkedImage
from kernelscope_app.ui.workspaces.embed.runs import Maps, Pane

if TYPE_CHECKING:
    from kernelscope.render.colouring import Colouring

_SCORES = (
    "Trustworthiness is 1 if rows that look close really are, and about 0.5 by chance. Recall is "
    "the share of each row's ten nearest that are also nearest in the map."
)


def _caption(pane: Pane) -> str:
    if found := pane.quality:
        return f"{pane.title}: trustworthiness {found[0]:.3f}, recall {found[1]:.0%}"
    return pane.title


class Canvas(QSplitter):
    selection_changed = Signal()

    def __init__(self, image: LinkedImage) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=3)
        self.selection, self.image = np.empty(0, int), image
        self.scatters, self.captions = (
            (Scatter("map"), Scatter("second-map")),
            (ElidedLabel(), ElidedLabel()),
        )
        self.legend, self.preview = Legend(), TablePreview()
        self._sides = [
            panel(column(c, (s, 1), spacing=2))
            for c, s in zip(self.captions, self.scatters, strict=True)
        ]
        self._maps = panel(
            column(
                (row(*((side, 1) for side in self._sides), (image, 1)), 1),
                self.legend,
                margin=6,
                spacing=3,
            )
        )
        self.addWidget(self._maps)
        self.addWidget(self.preview)
        self.preview.setMinimumHeight(60)
        self.setStretchFactor(0, 1)
        self.setSizes([1000, 92])
        for scatter in self.scatters:
            scatter.selected.connect(self.select)
        self.preview.rows_selected.connect(lambda rows: self.select(rows, filtered=False))

    def show_maps(self, maps: Maps | None, colouring: "Colouring | None") -> None:
        views = [(_caption(pane), pane.points) for pane in maps.panes] if maps else []
        if maps and maps.input_points is not None:
            views.insert(0, ("The input: drag to turn it", maps.input_points))
        self._maps.setVisible(bool(views))
        self._sides[1].setVisible(len(views) > 1)
        self.legend.show_entries(colouring.legend if colouring else [])
        for (text, points), caption, scatter in zip(
            views, self.captions, self.scatters, strict=False
        ):
            caption.setText(text)
            caption.setToolTip(tip(f"{text}\n{_SCORES}"))
            if points is None or colouring is None:
                scatter.show_points(np.empty((0, 2)), np.empty((0, 3)))
            else:
                scatter.show_points(points, colouring.rgb)
        self._mark()

    def select(self, rows: NDArray, filtered: bool = True) -> None:
        """A selection made outside the table also narrows the table to it."""
        self.selection = rows
        if filtered:
            self.preview.show_only(rows if len(rows) else None)
        self._mark()
        self.selection_changed.emit()

    def _mark(self) -> None:
        self.image.light(self.selection)
        for scatter in self.scatters:
            scatter.mark(self.selection[self.selection < len(scatter.points)])
