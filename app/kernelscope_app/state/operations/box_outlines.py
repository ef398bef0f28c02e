"""Locate's boxes as objects: for Objects to outline, and for Embed's table of boxes."""

from pathlib import Path

from kernelscope.core.notices import Notice
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import objects_boxes
from kernelscope.workflows.images import ImageReading, image_of
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.steps import Node, Source
from kernelscope_app.state.document import NO_ITEM, Item
from kernelscope_app.state.operations import locate
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.sections import LOCATE, MARKS, OBJECTS, Marks
from kernelscope_app.state.session import Session

NO_BOXES = Notice(
    "error", "no-boxes", "This image has no boxes. Draw some in Locate, or train a detector there."
)


def outline_boxes(session: Session) -> None:
    """From now on, Objects takes each image's objects from its boxes."""
    session.document.change(NO_ITEM, OBJECTS, {"boxes": True, "masks": ""}, "Outline Boxes")


def _build_boxes(
    path: Path, reading: ImageReading, marks: Marks, found: Node | None, search: SearchSettings
) -> Node[ImageBoxes] | Notice:
    if found is None and not marks.annotated:
        return NO_BOXES
    return objects_boxes.gather.node(
        image=image_of(Source(path), reading),
        drawn=marks.annotation.boxes,
        found=found,
        search=search,
    )


def boxes_of(session: Session, item: Item) -> Node[ImageBoxes] | Notice:
    """Those that are drawn, and those that the detector in use finds besides."""
    found = locate.search_in(session, item, locate.detector_in_use(session)).finding
    marks = session.document.get(item.id, MARKS)
    search = session.document.get(NO_ITEM, LOCATE).spec.search
    inputs = item.path, reading_of(session, item), marks, found, search
    return session.planned(item.id, "boxes", _build_boxes, *inputs)
