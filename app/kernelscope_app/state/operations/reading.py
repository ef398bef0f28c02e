"""An image's page and axes, which all tabs share, and the channels of Segment and Locate."""

from collections.abc import Mapping
from typing import Any

from kernelscope.workflows.images import ImageReading
from kernelscope_app.state.document import Item
from kernelscope_app.state.operations import segment_pools
from kernelscope_app.state.sections import READING
from kernelscope_app.state.session import Session


def reading_of(session: Session, item: Item) -> ImageReading:
    return session.document.get(item.id, READING)


def change_reading(session: Session, item: Item, values: Mapping[str, Any], label: str) -> None:
    """Set `page`, `axes` or `channels`. Images that share painted classes share their channels.

    Moves from page to page with no edit between them are one step to undo.
    """
    gesture = ("turning", item.id) if values.keys() == {"page"} else None
    segment_pools.change(session.document, item, values, label, gesture)
