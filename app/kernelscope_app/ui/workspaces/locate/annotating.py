"""Every edit of the open images' boxes: drawn, taken from the detector, or imported."""

from collections.abc import Callable, Sequence
from pathlib import Path

from kernelscope.core.notices import Notice, counted
from kernelscope.data.boxes import Box, Example, classes_of
from kernelscope_app.state.document import OpenFile
from kernelscope_app.ui.shell.workspace import Workspace
from kernelscope_app.ui.workspaces.locate.box_tool import BoxTool
from kernelscope_app.ui.workspaces.locate.marks import SECTION, Marks, as_values, imported
from kernelscope_app.ui.workspaces.locate.runs import LocateRuns


class Annotating:
    def __init__(self, workspace: Workspace, runs: LocateRuns) -> None:
        self._workspace, self._services, self._runs = workspace, workspace.services, runs
        self.tool = BoxTool(self.set_boxes)
        self.marks: dict[int, Marks] = {}
        self.classes: list[str] = []

    def sync(self) -> None:
        document, entries = self._services.document, self._runs.entries.items()
        self.marks = {key: Marks.of(document, entry.file) for key, entry in entries}
        self.classes = classes_of(box for marks in self.marks.values() for box in marks.boxes)

    def examples(self, test: bool | None) -> dict[int, Example]:
        return {
            key: marks.example(self._runs.entries[key].file.path)
            for key, marks in self.marks.items()
            if marks.annotated and test in (None, marks.test)
        }

    def set_boxes(self, boxes: Sequence[Box], title: str, empty: bool = False) -> None:
        if (entry := self._runs.current) and entry.loaded:
            values = as_values(boxes, self.tool.size, empty)
            self._services.document.change(entry.file.id, SECTION, values, title)

    def accept_found(self, threshold: float) -> None:
        if (entry := self._runs.current) and entry.finding and (detector := self._runs.detector):
            objects = entry.finding.objects(threshold)
            found = [Box._make([*item["box"], detector.label, False]) for item in objects]
            others = [box for box in self.tool.boxes if box.label != detector.label]
            self.set_boxes([*others, *found], "Take Found Boxes")

    def is_current(self, file: OpenFile) -> bool:
        return file == self._services.document.current

    def is_nearby(self, file: OpenFile) -> bool:
        current = self._services.document.current
        return current is not None and file.path.parent == current.path.parent

    def hold_out(self) -> None:
        chosen = list(self.examples(test=None))[3::4]
        self.set_test(lambda file: file.id in chosen, True)

    def set_test(self, wanted: Callable[[OpenFile], bool], test: bool) -> None:
        files = (entry.file for entry in self._runs.entries.values())
        changes = {file.id: {"test": test} for file in files if wanted(file)}
        self._services.document.change_many(SECTION, changes, "Choose Test Images")

    def opened(self, files: Sequence[OpenFile], whole_folders: bool) -> None:
        fresh = [f for f in files if f.id in self.marks and not self.marks[f.id].annotated]
        if fresh:
            self.import_boxes(fresh, (), whole_folders and len(fresh) == len(files))

    def import_boxes(self, files: Sequence[OpenFile], sources: Sequence[Path], whole: bool) -> None:
        def read() -> tuple[dict[Path, Example], list[Notice]]:
            from kernelscope.io.annotations.examples import find_examples

            return find_examples([file.path for file in files], sources, whole)

        def use(found: tuple[dict[Path, Example], list[Notice]]) -> None:
            examples, notices = found
            changes = {
                file.id: imported(examples[file.path], file.path)
                for file in files
                if file.path in examples and file.id in self.marks
            }
            if changes:
                text = f"Imported the boxes of {counted(len(changes), 'image')}."
                notices.append(Notice("info", "imported", text))
                if len(files) > 1:
                    self._workspace.wanted.emit()
                self._services.document.change_many(SECTION, changes, "Import Boxes")
            for notice in notices:
                self._services.notices.post(notice)

        self._workspace.in_background("the boxes", read, use)
