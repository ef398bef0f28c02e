"""Turns what is done with the tools into edits of the document."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QKeySequence, QShortcut

from kernelscope.core.folders import made_folder
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.strokes import AreaStroke, LineStroke, Stroke
from kernelscope.segmentation.classes.model import ClassStyle, default_style
from kernelscope.segmentation.settings import MAX_CLASSES
from kernelscope.workflows import segment
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.state.operations import segment_pools
from kernelscope_app.state.operations.segment import SegmentState
from kernelscope_app.state.sections import SEGMENT, PaintedPage
from kernelscope_app.state.session import Session
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.workspaces.segment.brush import Brush, Line, Point, ToolBar
from kernelscope_app.ui.workspaces.segment.class_list import FIRST_CLASSES, ClassList, as_values
from kernelscope_app.ui.workspaces.segment.view_choice import ToolKind

_ERASED = 0  # as a class id
_ERASER_COLOUR = "#a0ffffff"


def styles_of(state: SegmentState) -> dict[int, ClassStyle]:
    return state.styles or FIRST_CLASSES


def _within_drawn_borders(region: NDArray, labels: NDArray, x: int, y: int) -> NDArray:
    """The piece of a region around a pixel, as far as the borders between `labels`."""
    import cv2

    piece = (region & (labels == labels[y, x])).view(np.uint8)
    cv2.floodFill(piece, None, seedPoint=(x, y), newVal=2, flags=8)
    return piece == 2


def _without_class(page: PaintedPage, removed: int) -> PaintedPage:
    """Its strokes become erasures, so that what they covered does not come back."""
    strokes = tuple(
        replace(stroke, class_id=_ERASED) if stroke.class_id == removed else stroke
        for stroke in page.strokes
    )
    return replace(page, strokes=strokes)


class Painting:
    def __init__(
        self, session: Session, state: Callable[[], SegmentState], bar: ToolBar, classes: ClassList
    ) -> None:
        self._session = session
        self._state = state  # of the shown image
        self._bar = bar
        self._classes = classes
        self._brush = Brush(on_stroke=self._add_line, on_click=self._pick)
        self._used_on: object = None
        self._longer_side = 0
        classes.removed.connect(self._remove_class)
        keys = {str(row + 1): functools.partial(classes.choose_row, row) for row in range(9)}
        keys["["] = functools.partial(bar.step_size, -1)
        keys["]"] = functools.partial(bar.step_size, 1)
        for key, action in keys.items():
            QShortcut(QKeySequence(key), bar).activated.connect(action)

    @property
    def _class_id(self) -> int:
        return _ERASED if self._bar.tool is ToolKind.ERASER else self._classes.chosen

    def tool_for(self, state: SegmentState) -> Tool | None:
        if state.picture is None:
            return None
        longer_side = max(state.picture.image.width, state.picture.image.height)
        if longer_side != self._longer_side:
            self._longer_side = longer_side
            self._bar.suit(longer_side)
        tool = self._bar.tool
        brush = self._brush
        used_on = state.work.item, state.spec.reading.page, tool
        if self._used_on != used_on:
            self._used_on = used_on
            brush.anchor = None
        colours = {class_id: style.colour for class_id, style in styles_of(state).items()}
        brush.draws_lines = tool.draws_lines
        brush.size = self._bar.brush_size
        brush.colour = colours.get(self._class_id, _ERASER_COLOUR)
        drawn = state.strokes.stroke_count if state.strokes else 0
        brush.pending = [
            Line(stroke.points, stroke.size, colours.get(stroke.class_id, _ERASER_COLOUR))
            for stroke in state.work.section.strokes[drawn:]
            if isinstance(stroke, LineStroke)
        ]
        return None if tool is ToolKind.MOVE else brush

    def _change(self, state: SegmentState, values: Mapping[str, Any], title: str) -> None:
        """Strokes and merges go to the state's page, even if another is shown by now."""
        document = self._session.document
        item = state.work.item
        kept = segment_pools.on_page(document, item, state.spec.reading.page, values)
        segment_pools.change(document, item, kept, title)

    def _append(self, state: SegmentState, stroke: Stroke, title: str) -> None:
        strokes = [*state.work.section.strokes, stroke]
        self._change(state, {"strokes": strokes, **as_values(styles_of(state))}, title)

    def _add_line(self, points: list[Point]) -> None:
        state = self._state()
        stroke = LineStroke(self._class_id, size=self._brush.size, points=tuple(points))
        if stroke.class_id != _ERASED:
            self._append(state, stroke, "Paint")
        elif state.work.section.strokes:
            self._append(state, stroke, "Erase")

    def _pick(self, x: int, y: int) -> None:
        state = self._state()
        result = state.automatic
        if result is None:  # no regions are drawn yet
            return
        superpixels = result.automatic.superpixels
        if y >= superpixels.shape[0] or x >= superpixels.shape[1]:
            return
        lookup = result.lookup(result.regions)
        region = lookup[superpixels[y, x]]
        anchor = self._brush.anchor
        if region == 0:  # transparent
            return
        if self._bar.tool is ToolKind.FILL:
            mask = (lookup == region).take(superpixels)
            if state.classes:
                mask = _within_drawn_borders(mask, state.classes.outlined, x, y)
            self._append(state, AreaStroke.from_mask(self._class_id, mask), "Fill Region")
        elif anchor is None:
            self._brush.anchor = (x, y)
        else:
            self._brush.anchor = None
            anchor_x, anchor_y = anchor
            if lookup[superpixels[anchor_y, anchor_x]] != region:
                joins = [*state.spec.cut.joins, (anchor_x, anchor_y, x, y)]
                self._change(state, {"joins": joins}, "Merge Regions")

    def _remove_class(self, removed: int) -> None:
        state = self._state()
        styles = {i: style for i, style in styles_of(state).items() if i != removed}
        document = self._session.document
        changes = {}
        for item, section in segment_pools.pool_members(document, state.work.item):
            pages = [_without_class(page, removed) for page in section.pages]
            changes[item.id] = {"pages": pages, **as_values(styles)}
        document.change_many(SEGMENT, changes, "Remove Class")

    def clear(self) -> None:
        cleared = {"pages": (), "classes": None, "pool": None}
        self._change(self._state(), cleared, "Clear Strokes")

    def clear_page(self) -> None:
        self._change(self._state(), {"strokes": (), "joins": ()}, "Clear This Plane")

    def load_strokes(self, path: Path) -> None:
        state = self._state()

        def read(get: Evaluator) -> list[Stroke]:
            raster = get(
                segment.read_strokes.node(image=state.work.plan.image, source=Source(path))
            )
            ids = np.flatnonzero(np.bincount(raster.ravel())[1:]) + 1
            if not 0 < len(ids) <= MAX_CLASSES:
                text = f"{path.name} has {len(ids):,} classes."
                raise InputError(
                    "bad-strokes", f"{text} Choose a file with from 1 to {MAX_CLASSES}."
                )
            return [AreaStroke.from_mask(class_id, raster == class_id) for class_id in ids.tolist()]

        def use(strokes: list[Stroke]) -> None:
            styles = {each.class_id: default_style(each.class_id) for each in strokes}
            styles = dict(sorted((styles | styles_of(state)).items()))
            self._change(state, {"strokes": strokes, **as_values(styles)}, "Load Strokes")

        self._session.in_background(path.name, read, use)

    def apply_classes(self, saved: Path, item_ids: Iterable[int]) -> None:
        """Give some images a copy of saved classes, which no later export can change."""
        chosen = list(item_ids)
        name = saved.name

        def copy(get: Evaluator) -> dict[str, Any]:
            from kernelscope.io.models.classes import save_classes

            classes = get(segment.load_classes.node(source=Source(saved)))
            path = made_folder() / name
            save_classes(classes, path)
            return {"classes": path, "pool": None, "features": classes.features, "styles": ()}

        def use(changes: dict[str, Any]) -> None:
            document = self._session.document
            document.change_many(SEGMENT, dict.fromkeys(chosen, changes), "Apply Classes")
            if not chosen:
                text = f"Open the images first, and then drop {name} on them."
                self._session.post(Notice("warning", "no-file", text))

        self._session.in_background(name, copy, use)
