"""An image's page and channels: one choice, which Segment and Locate share."""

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
    """Set `page`, `channels` or both. Images that share painted classes share their channels."""
    segment_pools.change(session.document, item, values, label)
