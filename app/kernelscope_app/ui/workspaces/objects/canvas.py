"""The middle of the tab: the count, the image beside its measurements, or the grid of images."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtWidgets import QPushButton, QSplitter, QStackedWidget, QWidget

from kernelscope.data.objects import Area
from kernelscope_app.state.operations.objects import ShownObjects
from kernelscope_app.state.operations.pictures import Picture
from kernelscope_app.state.selection import Focus
from kernelscope_app.state.session import Session
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.viewer.layer import Layer
from kernelscope_app.ui.viewer.stack_view import StackView
from kernelscope_app.ui.widgets.basic import ElidedLabel, button, column, label, panel, row
from kernelscope_app.ui.workspaces.focus import CLOSE_UP, frame_of, go_to, rect_of
from kernelscope_app.ui.workspaces.objects.class_legend import ClassLegend
from kernelscope_app.ui.workspaces.objects.measures_pane import MeasuresPane
from kernelscope_app.ui.workspaces.objects.time_pane import TimePane
from kernelscope_app.ui.workspaces.objects.tools import ToolBar

if TYPE_CHECKING:
    from kernelscope_app.ui.workspaces.objects.overview import Overview, Tile

_FILL_OPACITY = 0.35
_LEFT_OUT_COLOUR = (170, 170, 170)
_LEAST_SEEN = 10  # screen pixels; the view zooms in on anything smaller


class Scene(NamedTuple):
    """What the viewer shows."""

    picture: Picture | None = None
    labels: NDArray | None = None  # of the picture's plane
    measured: ShownObjects | None = None
    selection: NDArray = np.empty(0, np.int64)
    checked: Sequence[Area] = ()
    suggested: Sequence[Area] = ()
    members: Sequence[NDArray] = ()  # the ids of each class's objects
    class_colours: NDArray = np.empty((0, 3), np.uint8)
    focus: Focus | None = None
    depth: int = 0  # of the picture, in a volume
    is_only_shown: bool = False  # too large to search, so it will have no measurements


def _toggle(title: str, key: str, about: str, on: bool) -> QPushButton:
    toggle = button(title, about=f"{about} ({key})")
    toggle.setCheckable(True)
    toggle.setChecked(on)
    toggle.setShortcut(key)
    toggle.setMinimumWidth(toggle.fontMetrics().horizontalAdvance(title) + 24)
    return toggle


class Canvas(QWidget):
    view_changed = Signal()
    image_opened = Signal(object)  # the id of an item, from the overview

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._scene = Scene()
        self._hovered = 0
        self.viewer = ImageViewer()
        self.viewer.setMinimumWidth(240)
        self.stack = StackView(self.viewer, session)
        self.time = TimePane()
        self.time.hide()
        self.tools = ToolBar()
        self.legend = ClassLegend()
        self.legend.toggled.connect(self.view_changed)
        self.measures = MeasuresPane()
        self.measures.setOrientation(Qt.Orientation.Vertical)
        self.measures.setSizes([560, 440])
        self._count = label(role="lead")
        self._remark = ElidedLabel(role="muted")
        self._table_toggle = _toggle("Measurements", "M", "The table and histogram.", on=True)
        self._overview_toggle = _toggle(
            "Overview", "G", "All images with their outlines, the most doubtful first.", on=False
        )
        for toggle in (self._table_toggle, self._overview_toggle):
            toggle.clicked.connect(self.view_changed)
        across = QSplitter(childrenCollapsible=False, handleWidth=1)
        down = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        down.addWidget(self.stack)
        down.addWidget(self.time)
        down.setSizes([680, 320])
        across.addWidget(down)
        across.addWidget(self.measures)
        across.setSizes([500, 300])
        self._pages = QStackedWidget()
        self._pages.addWidget(panel(column(self.tools, (across, 1), spacing=0)))
        heading = row(self._count, (self._remark, 1), self._table_toggle, self._overview_toggle)
        heading.setContentsMargins(8, 6, 4, 0)
        self.setLayout(column(heading, self.legend, (self._pages, 1), spacing=0))

    @cached_property
    def _overview(self) -> Overview:
        from kernelscope_app.ui.workspaces.objects.overview import Overview

        overview = Overview()
        overview.opened.connect(self.image_opened)
        self._pages.addWidget(overview)
        return overview

    @property
    def shows_overview(self) -> bool:
        return self._overview_toggle.isChecked()

    def leave_overview(self) -> None:
        self._overview_toggle.setChecked(False)

    def show_heading(self, count: str, remark: str, several_images: bool) -> None:
        self._count.setText(count)
        self._remark.setText(remark)
        self._overview_toggle.setVisible(several_images)
        if not several_images:
            self.leave_overview()
        self._table_toggle.setVisible(not self.shows_overview)

    def show_tiles(self, tiles: Sequence[Tile], current: int) -> None:
        self._overview.show_tiles(tiles, current=current)
        self._pages.setCurrentWidget(self._overview)

    def show_scene(self, scene: Scene) -> None:
        self._scene = scene
        self._hovered = 0
        self._pages.setCurrentIndex(0)
        self.tools.setEnabled(not scene.is_only_shown)
        self._table_toggle.setEnabled(not scene.is_only_shown)
        self.measures.setVisible(self._table_toggle.isChecked() and not scene.is_only_shown)
        if self._table_toggle.isChecked():
            self.measures.show_table(scene.measured.table if scene.measured else None)
            self.measures.select(scene.selection)
        self._draw()

    def light(self, object_id: int) -> None:
        """The object under the pointer, or 0."""
        if object_id != self._hovered:
            self._hovered = object_id
            self._draw()

    def _draw(self) -> None:
        picture, _, measured, *_ = self._scene
        if picture is None:
            self.viewer.show_image(None)
        else:
            size = measured.pixel_size if measured else None
            layers = [*self._layers(), *frame_of(self._scene.focus)]
            self.viewer.show_image(picture.pyramid, layers, pixel_size=size)

    def _layers(self) -> list[Layer]:
        from kernelscope_app.ui.viewer.pixel_layers import ObjectOutlines
        from kernelscope_app.ui.workspaces.objects.class_layer import ClassColours
        from kernelscope_app.ui.workspaces.objects.filtered_layers import WithoutObjects
        from kernelscope_app.ui.workspaces.objects.layers import layers_for

        _, labels, measured, selection, checked, suggested, members, colours, *_ = self._scene
        grown, spots = (measured.grown, measured.spots) if measured else (None, None)
        depth = self._scene.depth
        if grown is not None and grown.ndim == 3:
            grown = grown[depth]
        if spots is not None and spots.shape[1] == 3:
            spots = spots[spots[:, 2].astype(int) == depth, :2]
        classes = None
        if labels is not None and members and self.legend.drawn.isChecked():
            classes = ClassColours(labels, members, colours)
        outlines = self.tools.outlines.isChecked()
        layers = layers_for(
            labels,
            grown=grown,
            spots=spots,
            selected=selection,
            hovered=self._hovered,
            checked=checked,
            suggested=suggested,
            outlines=outlines,
            fill=_FILL_OPACITY if self.tools.colours.isChecked() else 0.0,
            classes=classes,
        )
        if labels is None or measured is None or not len(measured.left_out):
            return layers
        grey = [ObjectOutlines(labels, _LEFT_OUT_COLOUR, faint=True)] if outlines else []
        return [*grey, WithoutObjects(layers, labels, measured.left_out)]

    # Moving the view

    def pan(self, shift: QPointF) -> None:
        self.viewer.zoom(1)  # which ends the fitting to the window
        self.viewer.box.translateBy(x=shift.x(), y=shift.y())

    def go_to(self, area: Area, context: float) -> None:
        if picture := self._scene.picture:
            go_to(self.viewer, picture.image, area, context)
            self._cut_through(area)

    def _cut_through(self, area: Area) -> None:
        self.stack.move_crosshair(((area.x0 + area.x1) // 2, (area.y0 + area.y1) // 2))

    def depth_of(self, ids: NDArray | list[int]) -> int | None:
        """The middle plane of the first object. None if one of several is in the shown plane."""
        measured = self._scene.measured
        if measured is None or "z" not in measured.table:
            return None
        rows = measured.table[measured.table["object"].isin(ids)]
        depth = self._scene.depth
        are_cut = (rows["z0"] <= depth) & (depth < rows["z1"])
        if not len(rows) or (len(rows) > 1 and are_cut.any()):
            return None
        return int(rows["z"].iat[0])

    def reveal(self, ids: NDArray | list[int], close_up: bool = False) -> None:
        """Bring objects into view, moving it no more than that takes."""
        if self._scene.measured is None:
            return
        table = self._scene.measured.table
        boxes = table.loc[table["object"].isin(ids), ["x0", "y0", "x1", "y1"]].to_numpy()
        if not len(boxes):
            return
        area = Area(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())
        self._cut_through(area)
        wanted = rect_of(area)
        view = self.viewer.box.viewRect()
        if close_up or max(area.shape) < _LEAST_SEEN * self.viewer.box.viewPixelSize()[0]:
            self.go_to(area, CLOSE_UP)
        elif wanted.width() > view.width() or wanted.height() > view.height():
            self.go_to(area, context=1.05)
        elif not view.contains(wanted):
            self.pan(wanted.center() - view.center())
