"""Locate's boxes as the source of Objects' outlines."""

from kernelscope_app.state.document import NO_ITEM
from kernelscope_app.state.sections import OBJECTS
from kernelscope_app.state.session import Session


def outline_boxes(session: Session) -> None:
    """From now on, Objects takes each image's objects from its boxes."""
    session.document.change(NO_ITEM, OBJECTS, {"boxes": True, "masks": ""}, "Outline Boxes")
