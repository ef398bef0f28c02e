"""An image's page and axes, which all tabs share, and the channels of Segment and Locate."""

from collections.abc import Iterable, Mapping
from typing import Any

from kernelscope.data.page_names import place_name
from kernelscope.workflows.images import ImageReading
from kernelscope_app.state.document import Item
from kernelscope_app.state.operations import segment_pools
from kernelscope_app.state.operations.pictures import viewed_layout
from kernelscope_app.state.sections import READING
from kernelscope_app.state.session import Session

_PAGES_NAMED = 6


def reading_of(session: Session, item: Item) -> ImageReading:
    return session.document.get(item.id, READING)


def other_pages(session: Session, item: Item, pages: Iterable[int]) -> str:
    """Those of the pages that are not shown, in words; empty if there are none."""
    others = sorted(set(pages) - {reading_of(session, item).page})
    layout = viewed_layout(session, item)
    names = [
        place_name(layout, page) if layout and page <= layout.pages else f"page {page}"
        for page in others[:_PAGES_NAMED]
    ]
    if len(others) > _PAGES_NAMED:
        names.append(f"and {len(others) - _PAGES_NAMED:,} more")
    return "; ".join(names)


def change_reading(session: Session, item: Item, values: Mapping[str, Any], label: str) -> None:
    """Set `page`, `axes` or `channels`. Images that share painted classes share their channels.

    Moves from page to page with no edit between them are one step to undo.
    """
    gesture = ("turning", item.id) if values.keys() == {"page"} else None
    segment_pools.change(session.document, item, values, label, gesture)
