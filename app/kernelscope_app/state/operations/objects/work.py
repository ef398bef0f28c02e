"""The nodes of one plane or volume of an open image, with its corrections."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kernelscope.batch.tiled.choice import can_be_held
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import Position, Series
from kernelscope.data.image import Image
from kernelscope.data.objects import KEEP, Area, Correction
from kernelscope.data.volume import Volume
from kernelscope.segmentation.objects.settings import CorrectionSettings
from kernelscope.workflows import objects
from kernelscope.workflows.images import ImageReading, image_of, volume_of
from kernelscope.workflows.objects import ObjectsPlan, ObjectsSpec, Trained
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.steps import Evaluator, Input, Node, Source
from kernelscope_app.state.document import NO_ITEM, Item
from kernelscope_app.state.operations.box_outlines import boxes_of
from kernelscope_app.state.operations.objects.headers import Header, header_in, header_of
from kernelscope_app.state.operations.objects.shown import ShownObjects, Tally, show_objects
from kernelscope_app.state.operations.pictures import Picture, picture_of
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.sections import (
    CORRECTIONS,
    OBJECTS,
    ObjectMarks,
    ObjectsSection,
)
from kernelscope_app.state.selection import Place
from kernelscope_app.state.session import Session
from kernelscope_app.state.store import ResultStore

MASK_LOOKUP = "mask"  # the name of those plans


def section_of(session: Session) -> ObjectsSection:
    return session.document.get(NO_ITEM, OBJECTS)


def takes_boxes(section: ObjectsSection) -> bool:
    return section.boxes and not section.masks


def edits_of(marks: CorrectionSettings) -> list[Correction]:
    """The corrections that the user made, without those that stand for checked areas."""
    return [each for each in marks.corrections if each.kind != KEEP]


def _gain(marks: CorrectionSettings) -> int:
    """How many more objects there are for the corrections. An outline in a volume may add none."""
    edits = [each for each in edits_of(marks) if each.plane is None]
    return sum(len(each.added) - len(each.removed) for each in edits)


def of_kind(marks: CorrectionSettings, has_depth: bool) -> CorrectionSettings:
    """A stack's top page keeps the marks of its volume, and also those of that plane alone."""
    return CorrectionSettings(
        corrections=tuple(each for each in marks.corrections if each.has_depth == has_depth),
        checked=() if has_depth else marks.checked,
    )


# A mask, boxes, or why the image has none; None if its objects are to be found.
GivenObjects = Path | Node[ImageBoxes] | Notice | None


@dataclass(frozen=True)
class ObjectsWork:
    """At one page. Until its header has been read, an image is taken for a flat one."""

    item: Item
    reading: ImageReading
    marks: ObjectMarks
    spec: ObjectsSpec  # the same for all pages
    model: Input[Trained] | None
    given: GivenObjects
    header: Header | None
    variant: str = "objects"  # under which the store holds it, unless it is at the first page

    def at(self, page: int, variant: str = "objects") -> ObjectsWork:
        return replace(self, reading=replace(self.reading, page=page), variant=variant)

    @cached_property
    def header_node(self) -> Node[Header]:
        return header_in(self.item.path, self.reading.axes)

    def with_header(self, get: Evaluator) -> ObjectsWork:
        """For the compute thread, which need not wait for the window to read it."""
        if self.header:
            return self
        return replace(self, header=get(self.header_node))

    def is_read_like(self, other: ObjectsWork) -> bool:
        """Whether one command can take both."""
        return self.batch_reading == other.batch_reading

    @property
    def batch_reading(self) -> ImageReading:
        """A batch takes every page. Only boxes tie it to one."""
        return self.reading if isinstance(self.given, Node) else replace(self.reading, page=1)

    @cached_property
    def position(self) -> Position | None:
        if self.header is None or self.reading.page > self.header.layout.pages:
            return None
        return self.header.layout.position(self.reading.page)

    @property
    def series(self) -> Series | None:
        if self.header is None or self.position is None:
            return None
        return self.header.layout.series[self.position.series]

    @property
    def is_too_large(self) -> bool:
        """Whether its plane, or its volume, is never held whole."""
        if self.header is None or self.position is None or self.series is None:
            return False
        is_plane_too_large = self.header.too_large[self.position.series]
        return is_plane_too_large or not can_be_held(self.series, flat=not self.is_volume)

    @cached_property
    def is_volume(self) -> bool:
        spec = replace(self.spec, reading=self.reading)
        return self.header is not None and objects.is_volume(self.header.layout, spec)

    @property
    def depth(self) -> int:
        """Of the shown plane in its volume; 0 for flat objects."""
        return self.position.depth if self.position and self.is_volume else 0

    def page_at(self, **along: int) -> int:
        """The page at another `depth` or `time`."""
        assert self.header and self.position
        return self.header.layout.page_at(self.position._replace(**along))

    @cached_property
    def page(self) -> int:
        """By which its objects are known: for a volume, the top one."""
        return self.page_at(depth=0) if self.is_volume else self.reading.page

    @property
    def place(self) -> Place:
        return self.item.path, self.page

    @cached_property
    def places(self) -> list[Place]:
        """Those that its objects may have in a table, where each is shown by one section."""
        if self.header is None or not self.is_volume:
            return [self.place]
        return [(self.item.path, page) for page in self.header.layout.volume_pages(self.page)]

    @property
    def problem(self) -> Notice | None:
        """Why only its picture can be worked out."""
        return self.given if isinstance(self.given, Notice) else None

    @cached_property
    def corrections(self) -> CorrectionSettings:
        return of_kind(self.marks.marks_on(self.page), has_depth=self.is_volume)

    def checked_at(self, depth: int) -> list[Area]:
        if not self.is_volume:
            return list(self.corrections.checked)
        checks = (each for each in self.corrections.corrections if each.kind == KEEP)
        return [each.removed[0].area for each in checks if each.plane == depth]

    @cached_property
    def plan(self) -> ObjectsPlan:
        reading = replace(self.reading, page=self.page)
        return objects.plan(
            input_of(self.item, reading, self.spec, self.is_volume, self.variant),
            replace(self.spec, reading=reading, corrections=self.corrections),
            model=self.model,
            mask=self.given if isinstance(self.given, Path) else None,
            boxes=self.given if isinstance(self.given, Node) else None,
        )

    @cached_property
    def picture(self) -> Node[Picture]:
        return picture_of.node(image=image_of(Source(self.item.path), self.reading, self.variant))

    @cached_property
    def shown(self) -> Node[ShownObjects]:
        return show_objects.node(
            picture=self.plan.image if self.is_volume else self.picture,
            detection=self.plan.detection,
            corrected=self.plan.corrected,
            analysis=self.plan.analysis,
            gain=_gain(self.corrections),
        )

    def of_corrected_pages(self) -> list[ObjectsWork]:
        """One for each volume, frame or plane that has corrections, and that a batch would take."""
        if isinstance(self.given, Node):
            return [self]
        marked = (self.at(page) for page, _ in self.marks.pages)
        return [each for each in marked if each.page == each.reading.page]

    def of_every_page(self) -> list[ObjectsWork]:
        """One for each of the file's volumes, frames or planes. Boxes are on the shown one only."""
        if self.header is None or isinstance(self.given, Node | Notice):
            return [self]
        layout = self.header.layout
        pages = list(range(1, layout.pages + 1) if self.spec.finding.flat else layout.first_pages())
        if len(pages) == 1:
            return [self]
        return [self.at(page, variant="every-page") for page in pages]


def input_of(
    item: Item, reading: ImageReading, spec: ObjectsSpec, is_volume: bool, variant: str = "objects"
) -> Node[Image] | Node[Volume]:
    source = Source(item.path)
    if is_volume:
        return replace(volume_of(source, reading, spec.measuring), variant=variant)
    return image_of(source, reading, variant)


def _find_mask(image: Path, folder: str) -> Path | Notice:
    from kernelscope.io.annotations.masks import mask_for

    try:
        return mask_for(image, Path(folder))
    except InputError as error:
        return error.notice


def _given_for(session: Session, item: Item) -> GivenObjects:
    if takes_boxes(section_of(session)):
        return boxes_of(session, item)
    folder = section_of(session).masks
    return session.planned(item.id, MASK_LOOKUP, _find_mask, item.path, folder) if folder else None


def _build_work(
    item: Item,
    shared: ImageReading,
    marks: ObjectMarks,
    section: ObjectsSection,
    model: Input[Trained] | None,
    given: GivenObjects,
    header: Header | None,
) -> ObjectsWork:
    reading = replace(shared, channels=marks.reading.channels)
    spec = section.spec.with_values({"flat": True}) if takes_boxes(section) else section.spec
    return ObjectsWork(item, reading, marks, spec, model=model, given=given, header=header)


def work_on(session: Session, item: Item, model: Input[Trained] | None) -> ObjectsWork:
    """`model` is from `model_in_use`, which is asked once for many images."""
    return session.planned(
        item.id,
        "objects",
        _build_work,
        item,
        reading_of(session, item),
        session.document.get(item.id, CORRECTIONS),
        section_of(session),
        model,
        _given_for(session, item),
        header_of(session, item),
    )


def mark(session: Session, work: ObjectsWork, marks: CorrectionSettings, label: str) -> None:
    """Set the corrections and checked areas of a plane or a volume, as one step to undo."""
    held = session.document.get(work.item.id, CORRECTIONS)
    other = of_kind(held.marks_on(work.page), has_depth=not work.is_volume)
    both = CorrectionSettings(
        corrections=(*other.corrections, *marks.corrections),
        checked=(*other.checked, *marks.checked),
    )
    pages = held.pages_with(work.page, both)
    session.document.change(work.item.id, CORRECTIONS, {"pages": pages}, label)


def free_stale_labels(store: ResultStore, work: ObjectsWork) -> None:
    """Before new ones are made: for a large image, each is hundreds of megabytes."""
    nodes = (work.plan.corrected, work.plan.analysis)
    store.forget([node for node in nodes if not store.is_current(node)])


def failure_of(store: ResultStore, work: ObjectsWork) -> Notice | None:
    nodes = (work.header_node, work.picture, work.plan.detection, work.shown)
    failures = (store.failure(node) for node in nodes)
    return next(filter(None, failures), work.problem)


def tally_of(store: ResultStore, work: ObjectsWork) -> Tally | None:
    """While a correction is being measured, the count already allows for it."""
    tally: Tally | None = store.summary(work.shown)
    if tally is None or failure_of(store, work) or not store.is_current(work.plan.detection):
        return None
    gain = _gain(work.corrections)
    return replace(tally, count=max(tally.count + gain - tally.gain, 0), gain=gain)
