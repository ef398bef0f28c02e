"""Images that share painted classes. The strokes on any of them teach the classes of all.

A pool is the images that have one file of saved classes, or else the classes of one image.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core import digests
from kernelscope.segmentation.settings import ClassSettings, ObjectSettings
from kernelscope.workflows import segment
from kernelscope.workflows.images import ImageReading, image_of
from kernelscope.workflows.segment import Applied, PaintedImage
from kernelscope.workflows.steps import Source
from kernelscope_app.state.document import NO_ITEM, Contents, Document, Item, Kind
from kernelscope_app.state.sections import READING, SEGMENT, SegmentSection
from kernelscope_app.state.session import Session

_SHARED_SETTINGS = ("features", *ClassSettings.declared(), *ObjectSettings.declared())

PoolKey = Path | int
Member = tuple[Item, SegmentSection]


class Pool(NamedTuple):
    applied: Applied
    images: int
    painted_images: int


def with_reading(section: SegmentSection, reading: ImageReading) -> SegmentSection:
    if reading == section.spec.reading:
        return section
    return replace(section, spec=replace(section.spec, reading=reading))


def _section_of(contents: Contents, item: Item) -> SegmentSection:
    return with_reading(contents.get(item.id, SEGMENT), contents.get(item.id, READING))


def _key_of(section: SegmentSection) -> PoolKey | None:
    return section.classes or section.pool


def _members(contents: Contents, key: PoolKey) -> list[Member]:
    sections = ((item, _section_of(contents, item)) for item in contents.items)
    return [(item, section) for item, section in sections if _key_of(section) == key]


def _painted_image(item: Item, section: SegmentSection) -> PaintedImage:
    image = image_of(Source(item.path), section.spec.reading)
    strokes = segment.draw_strokes.node(image=image, strokes=section.strokes)
    return PaintedImage(item.path.name, image, spec=section.spec, strokes=strokes)


def _has_two_classes(section: SegmentSection) -> bool:
    return len({stroke.class_id for stroke in section.strokes if stroke.class_id}) > 1


def _build_pool(key: PoolKey, members: list[Member]) -> Pool | None:
    painted = [(item, section) for item, section in members if section.strokes]
    if isinstance(key, Path):
        first = Applied.saved(segment.load_classes.node(source=Source(key)))
        others = painted
    else:
        # The image that was shared comes first, unless it has been closed or cleared since.
        able = [member for member in painted if _has_two_classes(member[1])]
        if not able:
            return None
        leader = next((member for member in able if member[0].id == key), able[0])
        first = segment.first_classes(_painted_image(*leader))
        others = [member for member in painted if member is not leader]
    teachers = [_painted_image(*member) for member in others]
    applied = segment.pooled(first, teachers, pool=digests.digest(key))
    return Pool(applied, images=len(members), painted_images=len(painted))


def pool_of(session: Session, section: SegmentSection) -> Pool | None:
    key = _key_of(section)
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


def change(
    document: Document, item: Item, values: Mapping[str, Any], label: str, gesture: object = None
) -> None:
    """Set an image's values. Those that belong to its classes are set for their whole pool."""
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
        painted_ids = {stroke.class_id for stroke in other.strokes}
        for style in other.spec.painting.styles:
            if style[0] in painted_ids and not section.classes:
                styles.setdefault(style[0], style)
    values["styles"] = list(styles.values())
    values["classes"] = section.classes
    values["pool"] = None if section.classes else section.pool or item.id
    _change_many(document, {image.id: values for image in images}, "Apply Classes")
