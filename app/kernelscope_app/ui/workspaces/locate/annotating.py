"""Every edit of the open images' boxes: drawn, taken from the detector, or imported."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import Notice, counted
from kernelscope.data.boxes import Box, Example
from kernelscope.data.image import Image
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state import box_review
from kernelscope_app.state.box_review import Guess
from kernelscope_app.state.document import NO_ITEM, Item, Kind
from kernelscope_app.state.operations import locate
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.sections import MARKS, READING, Marks
from kernelscope_app.state.session import Session
from kernelscope_app.ui.workspaces.locate.box_tool import BoxTool

if TYPE_CHECKING:
    from kernelscope.localisation.finding import Finding

_HOLD_OUT_EVERY = 4


class Annotating:
    def __init__(self, session: Session, show_workspace: Callable[[], None]) -> None:
        self._session = session
        self._document = session.document
        self._show_workspace = show_workspace
        self.tool = BoxTool(self.set_boxes)
        self._guesses: tuple[Guess, ...] = ()  # in the shown image

    def show(self, image: Image, finding: "Finding | None", offer: bool) -> None:
        """Give the tool the shown image's boxes, and if `offer`, the found ones."""
        item = self._document.current
        assert item
        training = locate.training(self._session)
        marks = training.shown_marks(item)
        planned = functools.partial(self._session.planned, NO_ITEM)
        detector = locate.shown_detector(self._session)
        classes = detector.classes if detector else ()
        search = training.section.spec.search
        self._guesses = planned("guesses", box_review.guesses_of, finding, classes, search)
        review = planned("review", box_review.review_of, marks, self._guesses if offer else ())
        plane = item.id, marks.page
        self.tool.show(plane, (image.width, image.height), marks.annotation.boxes, review)

    def _change(self, title: str, edit: Callable[[Marks, list[str]], Marks]) -> None:
        """`edit` is given the shown page's marks, and the classes that are sought."""
        if item := self._document.current:
            training = locate.training(self._session)
            marks = edit(training.shown_marks(item), training.sought)
            pages = training.files[item].pages_with(marks.with_values({"size": self.tool.size}))
            self._document.change(item.id, MARKS, {"pages": pages}, title)

    def set_boxes(self, boxes: Sequence[Box], title: str, reject: Sequence[Box] = ()) -> None:
        def edit(marks: Marks, sought: list[str]) -> Marks:
            rejected = [*marks.rejected, *reject]
            return box_review.with_boxes(
                marks, boxes, rejected=rejected, guesses=self._guesses, sought=sought
            )

        self._change(title, edit)

    def set_fully_boxed(self, name: str, on: bool) -> None:
        def edit(marks: Marks, sought: list[str]) -> Marks:
            return box_review.with_tick(marks, name, on, guesses=self._guesses, sought=sought)

        self._change("Mark as Fully Boxed" if on else "Mark as Partly Boxed", edit)

    def set_empty(self, on: bool) -> None:
        values = {"empty": on, "complete": None, "rejected": (), "unreviewed": ()}
        self._change("Mark Image", lambda marks, _sought: marks.with_values(values))

    def has_rejected(self) -> bool:
        item = self._document.current
        return item is not None and bool(locate.training(self._session).shown_marks(item).rejected)

    def unreject(self) -> None:
        values = {"rejected": ()}
        self._change("Forget Rejections", lambda marks, _sought: marks.with_values(values))

    def share_channels(self) -> None:
        if current := self._document.current:
            values = {"channels": reading_of(self._session, current).channels}
            changes = {item.id: values for item in self._document.items_of(Kind.IMAGE)}
            self._document.change_many(READING, changes, "Change Channels")

    def set_test(self, items: Iterable[Item], test: bool) -> None:
        changes = {item.id: {"test": test} for item in items}
        self._document.change_many(MARKS, changes, "Choose Test Images")

    def hold_out(self) -> None:
        files = locate.training(self._session).files
        annotated = [item for item in files if files[item].annotated]
        self.set_test(annotated[_HOLD_OUT_EVERY - 1 :: _HOLD_OUT_EVERY], test=True)

    def set_folder_test(self, test: bool) -> None:
        if current := self._document.current:
            images = self._document.items_of(Kind.IMAGE)
            self.set_test(
                (item for item in images if item.path.parent == current.path.parent), test
            )

    def import_boxes_beside(self, opened: Sequence[Item], whole_folders: bool) -> None:
        files = locate.training(self._session).files
        if bare := [item for item in opened if item in files and not files[item].pages]:
            self.import_boxes(bare, sources=(), whole=whole_folders and len(bare) == len(opened))

    def import_boxes(self, items: Sequence[Item], sources: Sequence[Path], whole: bool) -> None:
        def read(_get: Evaluator) -> tuple[dict[Path, Example], list[Notice]]:
            from kernelscope.io.annotations.examples import find_examples

            return find_examples([item.path for item in items], sources=sources, whole=whole)

        def use(found: tuple[dict[Path, Example], list[Notice]]) -> None:
            examples, notices = found
            changes = {
                item.id: locate.imported_marks(
                    examples[item.path],
                    item.path,
                    file=self._document.get(item.id, MARKS),
                    page=reading_of(self._session, item).page,
                )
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
