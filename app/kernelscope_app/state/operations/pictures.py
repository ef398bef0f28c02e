"""An image, prepared for the screen."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.data.axes import Layout, Series
from kernelscope.data.image import MAX_PIXELS, MAX_VALUES, Image
from kernelscope.workflows.steps import Node, step
from kernelscope_app.state.document import Item
from kernelscope_app.state.results import Request
from kernelscope_app.state.sections import READING
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.data.source import ImageSource
    from kernelscope.render.pyramid import Pyramid

_TILED_FROM_PIXELS = 64_000_000  # for a file whose parts can be read alone


class Picture(NamedTuple):
    image: Image
    pyramid: "Pyramid"


@step("picture", summarise=lambda picture: picture.pyramid.thumbnail)
def picture_of(image: Image) -> Picture:
    from kernelscope.render.pyramid import Pyramid

    return Picture(image, Pyramid(image))


@dataclass(frozen=True)
class _Unhashed:
    """Unlike a `Source`, it is not read through first. So no result may be made from it."""

    path: Path


class _Header(NamedTuple):
    layout: Layout
    format: str


@step("viewed", summarise=lambda source: _Header(source.layout, source.format))
def _open(file: _Unhashed, axes: str | None) -> "ImageSource":
    from kernelscope.io.images.opening import open_image

    return open_image(file.path, axes=axes)


def _opening(path: Path, axes: str | None) -> "Node[ImageSource]":
    return _open.node(file=_Unhashed(path), axes=axes)


def _opened(session: Session, item: Item) -> "Node[ImageSource]":
    """The node, which is set running if need be."""
    axes = session.document.get(item.id, READING).axes
    node = session.planned(item.id, _open.id, _opening, item.path, axes)
    request = Request(
        key=(_open.id, item.id),
        title=item.path.name,
        nodes=(node,),
        shown=item is session.document.current,
        listed=False,
    )
    session.store.fetch(request)
    return node


def viewed_source(session: Session, item: Item) -> "ImageSource | None":
    """The shown item's file, for display alone. None until it is open, or if it cannot be."""
    return session.store.latest(_opened(session, item))


def is_drawn_in_tiles(series: Series, format: str) -> bool:
    pixels = series.height * series.width
    if series.reduced_shapes or "Zarr" in format:
        return pixels >= _TILED_FROM_PIXELS or pixels * len(series.channel_names) > MAX_VALUES
    return pixels > MAX_PIXELS or pixels * len(series.channel_names) > MAX_VALUES


def viewed_layout(session: Session, item: Item) -> Layout | None:
    """None until its header has been read, or if it cannot be."""
    header: _Header | None = session.store.summary(_opened(session, item))
    return header.layout if header else None


def is_too_large(session: Session, item: Item) -> bool | None:
    """Whether its shown plane is never to be held whole. None until its header has been read.

    False for a file that cannot be opened, so that the workspace's own reading says why.
    """
    node = _opened(session, item)
    if session.store.failure(node):
        return False
    header: _Header | None = session.store.summary(node)
    if header is None:
        return None
    page = min(session.document.get(item.id, READING).page, header.layout.pages)
    return is_drawn_in_tiles(header.layout.series_of(page), header.format)
