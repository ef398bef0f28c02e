"""Locate's boxes as objects: for Objects to outline, and for Embed's table of boxes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import Notice
from kernelscope.data.image import Image
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows.images import ImageReading, image_of
from kernelscope.workflows.locate import Trained, search
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.steps import Input, Node, Source, step
from kernelscope_app.state import box_review
from kernelscope_app.state.document import NO_ITEM, Item
from kernelscope_app.state.operations.locate import detector_in_use
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.sections import LOCATE, MARKS, OBJECTS, ImageMarks, Marks
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.localisation.finding import Finding

NO_BOXES = Notice(
    "error", "no-boxes", "This image has no boxes. Draw some in Locate, or train a detector there."
)


def outline_boxes(session: Session) -> None:
    """From now on, Objects takes each image's objects from its boxes."""
    session.document.change(NO_ITEM, OBJECTS, {"boxes": True, "masks": ""}, "Outline Boxes")


@step("boxes of an image")
def _gather(
    image: Image,
    marks: Marks,
    found: Finding | None,
    detector: Trained | None,
    settings: SearchSettings,
) -> ImageBoxes:
    """`image` only says whose they are."""
    classes = detector.detector.classes if detector else ()
    review = box_review.review_of(marks, box_review.guesses_of(found, classes, settings))
    best_first = sorted(review.offered, key=lambda guess: -guess.score)
    return ImageBoxes(
        boxes=(*marks.annotation.boxes, *(guess.box for guess in best_first)),
        scores=tuple(round(guess.score, 4) for guess in best_first),
    )


def boxes_in(
    path: Path,
    reading: ImageReading,
    file: ImageMarks,
    detector: Input[Trained] | None,
    settings: SearchSettings,
) -> Node[ImageBoxes] | Notice:
    """What Locate shows: the drawn boxes, and the found ones that are not drawn or rejected."""
    marks = file.on(reading.page)
    if detector is None and not marks.annotated:
        return NO_BOXES
    image = image_of(Source(path), reading)
    return _gather.node(
        image=image,
        marks=marks,
        found=search.node(image=image, detector=detector) if detector else None,
        detector=detector,
        settings=settings,
    )


def boxes_of(session: Session, item: Item) -> Node[ImageBoxes] | Notice:
    marks = session.document.get(item.id, MARKS)
    settings = session.document.get(NO_ITEM, LOCATE).spec.search
    inputs = item.path, reading_of(session, item), marks, detector_in_use(session), settings
    return session.planned(item.id, "boxes", boxes_in, *inputs)
