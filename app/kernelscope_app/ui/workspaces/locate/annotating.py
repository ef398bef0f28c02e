"""Every edit of the open images' boxes: drawn, taken from the detector, or imported."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelscope.core.notices import Notice, counted
from kernelscope.data.boxes import Box, Example
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state.document import Item, Kind
from kernelscope_app.state.operations import locate
from kernelscope_app.state.sections import MARKS
from kernelscope_app.state.session import Session
from kernelscope_app.ui.workspaces.locate.box_tool import BoxTool

_HOLD_OUT_EVERY = 4


class Annotating:
    def __init__(self, session: Session, show_workspace: Callable[[], None]) -> None:
        self._session = session
        self._document = session.document
        self._show_workspace = show_workspace
        self.tool = BoxTool(self.set_boxes)

    def set_boxes(self, boxes: Sequence[Box], title: str, empty: bool = False) -> None:
        if item := self._document.current:
            values = {"boxes": boxes, "size": self.tool.size, "empty": empty}
            self._document.change(item.id, MARKS, values, title)

    def take_found(self, objects: Iterable[Mapping[str, Any]], label: str) -> None:
        found = [Box._make([*each["box"], label, False]) for each in objects]
        other_classes = [box for box in self.tool.boxes if box.label != label]
        self.set_boxes([*other_classes, *found], "Take Found Boxes")

    def set_test(self, items: Iterable[Item], test: bool) -> None:
        changes = {item.id: {"test": test} for item in items}
        self._document.change_many(MARKS, changes, "Choose Test Images")

    def hold_out(self) -> None:
        marks = locate.training(self._session).marks
        annotated = [item for item in marks if marks[item].annotated]
        self.set_test(annotated[_HOLD_OUT_EVERY - 1 :: _HOLD_OUT_EVERY], test=True)

    def set_folder_test(self, test: bool) -> None:
        if current := self._document.current:
            images = self._document.items_of(Kind.IMAGE)
            self.set_test(
                (item for item in images if item.path.parent == current.path.parent), test
            )

    def import_boxes_beside(self, opened: Sequence[Item], whole_folders: bool) -> None:
        marks = locate.training(self._session).marks
        if bare := [item for item in opened if item in marks and not marks[item].annotated]:
            self.import_boxes(bare, sources=(), whole=whole_folders and len(bare) == len(opened))

    def import_boxes(self, items: Sequence[Item], sources: Sequence[Path], whole: bool) -> None:
        def read(_get: Evaluator) -> tuple[dict[Path, Example], list[Notice]]:
            from kernelscope.io.annotations.examples import find_examples

            return find_examples([item.path for item in items], sources=sources, whole=whole)

        def use(found: tuple[dict[Path, Example], list[Notice]]) -> None:
            examples, notices = found
            changes = {
                item.id: locate.imported_marks(examples[item.path], item.path)
                for item in items
                if item.path in examples and item.id in self._document.contents.by_id
            }
            if changes:
                text = f"Imported the boxes of {counted(len(changes), 'image')}."
                notices.append(Notice("info", "imported", text))
                if len(items) > 1:
                    self._show_workspace()
                self._document.change_many(MARKS, changes, "Import Boxes")
            for notice in notices:
                self._session.post(notice)

        self._session.in_background("the boxes", read, use)
