"""Turns what is done with the tools into edits of the document."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtGui import QKeySequence, QShortcut

import kernelscope as ks
from kernelscope.core.notices import Notice
from kernelscope.segmentation.classes.model import ClassStyle, default_style
from kernelscope.segmentation.settings import MAX_CLASSES
from kernelscope_app.ui.shell.workspace import Workspace
from kernelscope_app.ui.viewer.tool import Tool
from kernelscope_app.ui.workspaces.segment.brush import Brush, ToolBar
from kernelscope_app.ui.workspaces.segment.class_list import FIRST_CLASSES, ClassList, as_values
from kernelscope_app.ui.workspaces.segment.runs import Entry, SegmentRuns


def styles_of(entry: Entry) -> dict[int, ClassStyle]:
    return entry.styles or FIRST_CLASSES


class Painting:
    def __init__(
        self, workspace: Workspace, runs: SegmentRuns, bar: ToolBar, classes: ClassList
    ) -> None:
        self._workspace, self._runs, self._bar, self._classes = workspace, runs, bar, classes
        self.brush = Brush(self._add_stroke, self._pick)
        self._context: object = None
        self._side = 0
        classes.removed.connect(self._remove_class)
        keys: dict[str, Callable[[], object]] = {
            str(n + 1): functools.partial(self._choose_class, n) for n in range(9)
        }
        for key, step in (("[", -1), ("]", 1)):
            keys[key] = functools.partial(self._resize, step)
        for key, action in keys.items():
            QShortcut(QKeySequence(key), bar).activated.connect(action)

    def _choose_class(self, row: int) -> None:
        if row < self._classes.list.count():
            self._classes.list.setCurrentRow(row)

    def _resize(self, step: int) -> None:
        self._bar.width_slider.setValue(self._bar.width_slider.value() + step)

    def tool_for(self, entry: Entry) -> Tool | None:
        brush, name, styles = self.brush, self._bar.tool, styles_of(entry)
        if entry.loaded and (side := max(entry.loaded.image.pixels.shape[:2])) != self._side:
            self._side = side
            self._bar.suit(side)
        if self._context != (entry.file, name):
            self._context, brush.anchor = (entry.file, name), None
        colours = {class_id: style.colour for class_id, style in styles.items()}
        brush.painting, brush.size = name in ("Brush", "Eraser"), self._bar.brush_size
        brush.colour = colours.get(self._class, "#a0ffffff")
        drawn = len(entry.painted.strokes) if entry.painted else 0
        brush.pending = [(s, colours.get(s["class"], "#a0ffffff")) for s in entry.strokes[drawn:]]
        return brush if name != "Move" and entry.loaded else None

    @property
    def _class(self) -> int:
        return 0 if self._bar.tool == "Eraser" else self._classes.chosen

    def _change(self, file_id: int, values: dict[str, Any], title: str) -> None:
        if file_id in self._runs.entries:
            self._workspace.services.document.change(file_id, self._workspace.title, values, title)

    def _append(self, entry: Entry, stroke: Any, title: str) -> None:
        values = {"strokes": [*entry.strokes, stroke]} | as_values(styles_of(entry))
        self._change(entry.file.id, values, title)

    def _add_stroke(self, points: list) -> None:
        if (entry := self._runs.current) and (self._class or entry.strokes):
            stroke = {"class": self._class, "size": self.brush.size, "points": points}
            self._append(entry, stroke, "Paint" if self._class else "Erase")

    def _pick(self, x: int, y: int) -> None:
        from kernelscope.data.strokes import area_stroke

        if not ((entry := self._runs.current) and (result := entry.automatic)):
            return
        if y >= len(result.superpixels) or x >= result.superpixels.shape[1]:
            return
        lookup, anchor = result.lookup(result.regions), self.brush.anchor
        if not (region := lookup[result.superpixels[y, x]]):
            return
        if self._bar.tool == "Fill":
            mask = (lookup == region).take(result.superpixels)
            self._append(entry, area_stroke(self._class, mask), "Fill Region")
            return
        self.brush.anchor = None if anchor else (x, y)
        if anchor and lookup[result.superpixels[anchor[::-1]]] != region:
            joins = [*map(list, entry.request.joins), [*anchor, x, y]]
            self._change(entry.file.id, {"joins": joins}, "Merge Regions")

    def _remove_class(self, gone: int) -> None:
        """Its strokes become erasures, so that what they covered does not come back."""
        if entry := self._runs.current:
            styles = {i: style for i, style in styles_of(entry).items() if i != gone}
            strokes = [{**s, "class": 0} if s["class"] == gone else s for s in entry.strokes]
            self._change(entry.file.id, {"strokes": strokes} | as_values(styles), "Remove Class")

    def clear(self) -> None:
        if entry := self._runs.current:
            self._change(
                entry.file.id, {"strokes": [], "joins": [], "classes": None}, "Clear Strokes"
            )

    def load_strokes(self, path: Path) -> None:
        if not ((entry := self._runs.current) and (loaded := entry.loaded)):
            return

        def read() -> list:
            import numpy as np

            from kernelscope.data.strokes import area_stroke
            from kernelscope.io.images.reading import read_strokes
            from kernelscope.segmentation.classes.labelling import checked_strokes

            raster = checked_strokes(read_strokes(path), loaded.image, path.name)
            ids = np.flatnonzero(np.bincount(raster.ravel())[1:]) + 1
            if not 0 < len(ids) <= MAX_CLASSES:
                text = f"{path.name} has {len(ids):,} classes. Choose a file with from 1 to"
                raise ks.InputError("bad-strokes", f"{text} {MAX_CLASSES}.")
            return [area_stroke(class_id, raster == class_id) for class_id in ids.tolist()]

        def use(strokes: list) -> None:
            styles = {s["class"]: default_style(s["class"]) for s in strokes} | styles_of(entry)
            values = {"strokes": strokes} | as_values(dict(sorted(styles.items())))
            self._change(entry.file.id, values, "Load Strokes")

        self._workspace.in_background(path.name, read, use)

    def apply_classes(
        self, path: Path, file_ids: list[int], prepare: Callable[[], dict] = dict
    ) -> None:
        """From a copy, so that a later export under the same name changes nothing here.

        `prepare` may write the file first, and gives further settings to go with it.
        """
        extra: dict[str, Any] = {}

        def read() -> tuple[Path, Any]:
            from kernelscope.core.folders import made_folder

            extra.update(prepare())
            classes = ks.load_classes(path)
            ks.save_classes(classes, copy := made_folder() / path.name)
            return copy, classes

        def use(found: tuple[Path, Any]) -> None:
            values = {"classes": str(found[0]), "features": found[1].features, "styles": []}
            changes = {key: values | extra for key in file_ids if key in self._runs.entries}
            services = self._workspace.services
            services.document.change_many(self._workspace.title, changes, "Apply Classes")
            if not changes:
                text = f"Open the images first, and then drop {path.name} on them."
                services.notices.post(Notice("warning", "no-file", text))

        self._workspace.in_background(path.name, read, use)
