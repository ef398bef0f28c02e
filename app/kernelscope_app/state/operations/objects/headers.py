"""What each image's file holds. That decides whether its objects are flat or whole."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.data.axes import Layout, Series, Spacing
from kernelscope.io import packing
from kernelscope.workflows.steps import Codec, Node, Source, step
from kernelscope_app.state.document import Item
from kernelscope_app.state.operations.pictures import is_drawn_in_tiles
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.session import Session


class Header(NamedTuple):
    layout: Layout
    too_large: tuple[bool, ...]  # for each series: whether its planes are never held whole


def _pack(header: Header) -> bytes:
    series = [asdict(each) for each in header.layout.series]
    return packing.pack({"series": series, "too_large": header.too_large})


def _series_from_json(data: dict[str, Any]) -> Series:
    not_plain: dict[str, Any] = {
        "channel_names": tuple(data["channel_names"]),
        "page_shape": tuple(data["page_shape"]),
        "spacing": data["spacing"] and Spacing(*data["spacing"]),
        "reduced_shapes": tuple(map(tuple, data["reduced_shapes"])),
    }
    return Series(**(data | not_plain))


def _unpack(packed: bytes) -> Header:
    facts, _ = packing.unpack(packed)
    layout = Layout(tuple(map(_series_from_json, facts["series"])))
    return Header(layout, tuple(facts["too_large"]))


@step("header", codec=Codec(_pack, _unpack), summarise=lambda header: header)
def _read_header(source: Source, axes: str | None) -> Header:
    from kernelscope.io.images.opening import open_image

    opened = open_image(source.path, axes)
    too_large = (is_drawn_in_tiles(series, opened.format) for series in opened.layout.series)
    return Header(opened.layout, tuple(too_large))


def header_in(path: Path, axes: str | None) -> Node[Header]:
    return _read_header.node(source=Source(path), axes=axes)


def header_node(session: Session, item: Item) -> Node[Header]:
    axes = reading_of(session, item).axes
    return session.planned(item.id, _read_header.id, header_in, item.path, axes)


def header_of(session: Session, item: Item) -> Header | None:
    """None until it has been read. One from a project is so small that it is unpacked here."""
    node = header_node(session, item)
    store = session.store
    if not store.is_current(node):
        return None
    header: Header | None = store.summary(node)
    if header is None and (held := store.held(node)):
        header = held.load()
    return header
