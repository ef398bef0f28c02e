"""Planes that share painted classes. The strokes on any of them teach the classes of all.

A pool is the images that have one file of saved classes, or the classes of one image, or else
the pages of one file.
"""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core import digests
from kernelscope.data.page_names import page_name
from kernelscope.segmentation.settings import ClassSettings, ObjectSettings
from kernelscope.workflows import segment
from kernelscope.workflows.images import ImageReading, image_of
from kernelscope.workflows.segment import Applied, PaintedImage
from kernelscope.workflows.segment_planes import as_one
from kernelscope.workflows.steps import Source
from kernelscope_app.state.document import NO_ITEM, Contents, Document, Item, Kind
from kernelscope_app.state.sections import READING, SEGMENT, SegmentSection
from kernelscope_app.state.session import Session

_SHARED_SETTINGS = ("features", *ClassSettings.declared(), *ObjectSettings.declared())
_OF_A_PAGE = ("strokes", "joins")


class _OwnPages(NamedTuple):
    item_id: int


PoolKey = Path | int | _OwnPages
Member = tuple[Item, SegmentSection]


class Pool(NamedTuple):
    applied: Applied
    images: int
    painted_images: int
    painted_planes: int


def _section_of(contents: Contents, item: Item) -> SegmentSection:
    return contents.get(item.id, SEGMENT).on(contents.get(item.id, READING))


def _key_of(section: SegmentSection) -> PoolKey | None:
    return section.classes or section.pool


def _members(contents: Contents, key: PoolKey) -> list[Member]:
    if isinstance(key, _OwnPages):
        items = [contents.by_id[key.item_id]]
    else:
        items = [item for item in contents.items if _key_of(contents.get(item.id, SEGMENT)) == key]
    return [(item, _section_of(contents, item)) for item in items]


def painted_planes(members: Iterable[Member]) -> list[Member]:
    """Each image once for every page with strokes, with its section on that page."""
    return [
        (item, section.on(replace(section.spec.reading, page=page)))
        for item, section in members
        for page in section.painted_pages
    ]


def painted_image(item: Item, section: SegmentSection) -> PaintedImage:
    reading = section.spec.reading
    # Each page has results of its own, so that a stroke on one does not redo the others.
    image = image_of(Source(item.path), reading, variant=f"page-{reading.page}")
    strokes = segment.draw_strokes.node(image=image, strokes=section.strokes)
    return PaintedImage(page_name(item.path, reading.page), image, section.spec, strokes=strokes)


def _class_ids(section: SegmentSection) -> set[int]:
    return {stroke.class_id for stroke in section.strokes if stroke.class_id}


def _leaders(key: PoolKey, painted: list[Member]) -> list[Member]:
    """The plane that the classes start from; or two pages of a file, if each has but one class."""
    # The image that was shared comes first, unless it has been closed or cleared since.
    ordered = sorted(painted, key=lambda member: member[0].id != key)
    for member in ordered:
        if len(_class_ids(member[1])) > 1:
            return [member]
    for first, second in itertools.combinations(ordered, 2):
        if first[0] == second[0] and len(_class_ids(first[1]) | _class_ids(second[1])) > 1:
            return [first, second]
    return []


def _build_pool(key: PoolKey, members: list[Member]) -> Pool | None:
    others = painted = painted_planes(members)
    if isinstance(key, Path):
        first = Applied.saved(segment.load_classes.node(source=Source(key)))
    elif leaders := _leaders(key, painted):
        first = segment.first_classes(as_one([painted_image(*member) for member in leaders]))
        others = [member for member in painted if member not in leaders]
    else:
        return None
    teachers = [painted_image(*member) for member in others]
    return Pool(
        applied=segment.pooled(first, teachers, pool=digests.digest(key)),
        images=len(members),
        painted_images=len({item for item, _ in painted}),
        painted_planes=len(painted),
    )


def pool_of(session: Session, item: Item, section: SegmentSection) -> Pool | None:
    key = _key_of(section)
    if key is None and set(section.painted_pages) - {section.spec.reading.page}:
        key = _OwnPages(item.id)
    if key is None:
        return None
    members = session.planned(NO_ITEM, ("members", key), _members, session.document.contents, key)
    return session.planned(NO_ITEM, ("pool", key), _build_pool, key, members)


def pool_members(document: Document, item: Item) -> list[Member]:
    """The image itself, and all that share its classes."""
    section = _section_of(document.contents, item)
    key = _key_of(section)
    return [(item, section)] if key is None else _members(document.contents, key)


def _apart(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Segment's own values, and those of the image's reading."""
    reading = {name: values[name] for name in ImageReading.declared() if name in values}
    return {name: values[name] for name in values if name not in reading}, reading


def _change_many(document: Document, changes: Mapping[int, Mapping[str, Any]], label: str) -> None:
    parts = {item_id: _apart(values) for item_id, values in changes.items()}
    one_step = object()
    with document.quiet():
        document.change_many(SEGMENT, {i: own for i, (own, _) in parts.items()}, label, one_step)
        document.change_many(READING, {i: read for i, (_, read) in parts.items()}, label, one_step)


def on_page(document: Document, item: Item, page: int, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as the document keeps them, with any strokes and merges put on that page."""
    marks = {name: values[name] for name in _OF_A_PAGE if name in values}
    kept = {name: values[name] for name in values if name not in marks}
    if marks:
        kept["pages"] = document.get(item.id, SEGMENT).pages_with(page, marks)
    return kept


def change(
    document: Document, item: Item, values: Mapping[str, Any], label: str, gesture: object = None
) -> None:
    """Set an image's values. Those that belong to its classes are set for their whole pool."""
    page = values.get("page", document.get(item.id, READING).page)
    values = on_page(document, item, page, values)
    shared = {name: values[name] for name in _SHARED_SETTINGS if name in values}
    if "channels" in values and document.get(item.id, SEGMENT).pool:
        shared["channels"] = values["channels"]
    if shared:
        changes = {member.id: shared for member, _ in pool_members(document, item)}
        _change_many(document, {**changes, item.id: values}, label)
        return
    own, reading = _apart(values)
    one_step = gesture or object()
    with document.quiet():
        document.change(item.id, SEGMENT, own, label, one_step)
        document.change(item.id, READING, reading, label, one_step)


def share_classes(document: Document, item: Item) -> None:
    """Make one pool of all open images, with the classes of this one."""
    section = _section_of(document.contents, item)
    images = document.items_of(Kind.IMAGE)
    own = section.values()
    values = {name: own[name] for name in _SHARED_SETTINGS}
    if own["channels"]:
        values["channels"] = own["channels"]
    # A class that only another image has keeps its name.
    styles = {style[0]: style for style in section.spec.painting.styles}
    for other in (document.get(image.id, SEGMENT) for image in images):
        painted_ids = {stroke.class_id for page in other.pages for stroke in page.strokes}
        for style in other.spec.painting.styles:
            if style[0] in painted_ids and not section.classes:
                styles.setdefault(style[0], style)
    values["styles"] = list(styles.values())
    values["classes"] = section.classes
    values["pool"] = None if section.classes else section.pool or item.id
    _change_many(document, {image.id: values for image in images}, "Apply Classes")
