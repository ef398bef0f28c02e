"""Segment in the window: each image's nodes, and what is known of it now."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.features.dinov2_weights import find_weights
from kernelscope.numerics.label_sums import sums_by_label
from kernelscope.segmentation.classes.model import ClassStyle, PaintedClasses
from kernelscope.workflows import segment
from kernelscope.workflows.images import image_of
from kernelscope.workflows.segment import SegmentPlan
from kernelscope.workflows.steps import Attempt, Node, Source, step
from kernelscope_app.state.document import Item, Kind
from kernelscope_app.state.operations.pictures import Picture, picture_of
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.operations.segment_pools import Pool, pool_of
from kernelscope_app.state.sections import SEGMENT, SegmentSection
from kernelscope_app.state.session import Session
from kernelscope_app.state.store import ResultStore, Status

if TYPE_CHECKING:
    from kernelscope.segmentation.matte.cutting import Matte
    from kernelscope.segmentation.matte.pieces import Piece
    from kernelscope.segmentation.result import ClassMap, RegionTree, Segmentation

_SMALLEST_LEVEL = 512  # pixels along the longer side
_COLOUR_SAMPLE = 100_000  # pixels, from which mean colours are taken


def _colour_sums(picture: Picture, labels: NDArray, count: int) -> NDArray:
    """For each label from 0 to `count`: the sums of red, green and blue, and their number."""
    stride = max(1, round((labels.size / _COLOUR_SAMPLE) ** 0.5))
    ids = labels[::stride, ::stride]
    rgb = picture.pyramid.levels[0][::stride, ::stride]
    return sums_by_label(ids, np.dstack([rgb, np.ones(ids.shape, np.uint8)]), count + 1)


class ShownRegions(NamedTuple):
    regions: RegionTree
    colour_sums: NDArray  # for each superpixel id


class RegionCounts(NamedTuple):
    suggested: int
    most: int


def _count_regions(shown: ShownRegions) -> RegionCounts:
    return RegionCounts(suggested=shown.regions.tree.suggested, most=shown.regions.tree.most)


@step("shown regions", summarise=_count_regions)
def _show_regions(picture: Picture, regions: RegionTree) -> ShownRegions:
    return ShownRegions(regions, _colour_sums(picture, regions.superpixels, len(regions.areas)))


class ShownStrokes(NamedTuple):
    raster: NDArray
    stroke_count: int


@step("shown strokes")
def _show_strokes(raster: NDArray, count: int) -> ShownStrokes:
    return ShownStrokes(raster, stroke_count=count)


class ShownClasses(NamedTuple):
    classes: ClassMap
    doubt: NDArray[np.uint8]
    colour_sums: NDArray  # for each class id
    objects: NDArray | None
    object_areas: NDArray | None  # for each object id, from 0

    @property
    def outlined(self) -> NDArray:
        """The labels whose borders are drawn."""
        return self.classes.labels if self.objects is None else self.objects


class ClassCounts(NamedTuple):
    classes: int
    objects: int | None


def _count_classes(shown: ShownClasses | Notice) -> ClassCounts | None:
    if isinstance(shown, Notice):
        return None
    objects = None if shown.object_areas is None else len(shown.object_areas) - 1
    return ClassCounts(classes=len(shown.classes.classes.styles), objects=objects)


@step("shown classes", summarise=_count_classes)
def _show_classes(
    picture: Picture, classes: ClassMap | Notice, objects: NDArray | Notice | None
) -> ShownClasses | Notice:
    """Or advice on what to paint. The counted class may not be painted yet, which is no error."""
    if isinstance(classes, Notice):
        if classes.code != "paint-more":
            raise InputError(classes.code, classes.text)
        return classes._replace(level="info")
    counted = objects if isinstance(objects, np.ndarray) else None
    return ShownClasses(
        classes=classes,
        doubt=classes.doubt(),
        colour_sums=_colour_sums(picture, classes.labels, max(classes.classes.names)),
        objects=counted,
        object_areas=None if counted is None else np.bincount(counted.ravel()),
    )


class ShownMatte(NamedTuple):
    levels: list[NDArray[np.uint8]]  # premultiplied RGBA, in halving sizes
    box: Piece | None
    width: int


@step("shown matte")
def _show_matte(matte: Matte | Notice) -> ShownMatte | Notice:
    """Or why there is none, which leaves the classes on show."""
    import cv2

    if isinstance(matte, Notice):
        return matte
    levels: list[NDArray] = [cv2.cvtColor(matte.rgba, cv2.COLOR_RGBA2mRGBA)]
    while max(levels[-1].shape) > _SMALLEST_LEVEL:
        height, width = levels[-1].shape[:2]
        half = (width + 1) // 2, (height + 1) // 2
        levels.append(cv2.resize(levels[-1], half, interpolation=cv2.INTER_AREA))
    return ShownMatte(levels, box=matte.box, width=matte.width)


@dataclass(frozen=True)
class SegmentWork:
    item: Item
    section: SegmentSection
    pool: Pool | None
    plan: SegmentPlan
    saved: Node[PaintedClasses] | None
    picture: Node[Picture]
    strokes: Node[ShownStrokes] | None
    regions: Node[ShownRegions]
    classes: Node[ShownClasses | Notice] | None
    matte: Node[ShownMatte | Notice] | None  # worked out only for the view that shows it

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """All that is shown, in the order in which it can appear. Classes need no regions."""
        nodes = (self.saved, self.picture, self.strokes, self.classes or self.regions)
        return tuple(node for node in nodes if node)

    @cached_property
    def nodes_with_regions(self) -> tuple[Node, ...]:
        """For a tool or a view that shows the regions of a painted image."""
        return (*self.nodes, self.regions) if self.classes else self.nodes


def build_work(
    item: Item, section: SegmentSection, pool: Pool | None, variant: str = ""
) -> SegmentWork:
    image = image_of(Source(item.path), section.spec.reading)
    saved = strokes = shown_strokes = shown_classes = None
    if section.classes:
        saved = segment.load_classes.node(source=Source(section.classes))
    if section.strokes:
        strokes = segment.draw_strokes.node(image=image, strokes=section.strokes)
        shown_strokes = _show_strokes.node(raster=strokes, count=len(section.strokes))
    applied = pool.applied if pool else None
    plan = segment.plan(image, section.spec, strokes=strokes, applied=applied, variant=variant)
    picture = picture_of.node(image=plan.image)
    if plan.classes:
        shown_classes = _show_classes.node(
            picture=picture,
            classes=Attempt(plan.classes),
            objects=Attempt(plan.objects) if plan.objects else None,
        )
    return SegmentWork(
        item=item,
        section=section,
        pool=pool,
        plan=plan,
        saved=saved,
        picture=picture,
        strokes=shown_strokes,
        regions=_show_regions.node(picture=picture, regions=plan.regions),
        classes=shown_classes,
        matte=_show_matte.node(matte=Attempt(plan.matte)) if plan.matte else None,
    )


def _section_of(session: Session, item: Item) -> SegmentSection:
    """With the shown page, its strokes and the channels, as the command has them."""
    inputs = session.document.get(item.id, SEGMENT), reading_of(session, item)
    return session.planned(item.id, "segment section", SegmentSection.on, *inputs)


def work_on(session: Session, item: Item) -> SegmentWork:
    section = _section_of(session, item)
    pool = pool_of(session, item, section)
    return session.planned(item.id, "segment", build_work, item, section, pool)


def _build_comparison(item: Item, section: SegmentSection, pool: Pool | None) -> SegmentWork:
    compared = section.with_values({"method": section.compare})
    return build_work(item, compared, pool, variant="compared")


def comparison_on(session: Session, item: Item) -> SegmentWork | None:
    """The same image by the method that it is to be compared with, if there is one."""
    section = _section_of(session, item)
    if not section.compare:
        return None
    pool = pool_of(session, item, section)
    return session.planned(item.id, "comparison", _build_comparison, item, section, pool)


def kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    for item in session.document.items_of(Kind.IMAGE):
        plan = work_on(session, item).plan
        yield f"Segment/{item.id}/regions", plan.regions
        if plan.classes:
            yield f"Segment/{item.id}/classes", plan.classes


class SegmentState:
    """The latest results for one image, which may be stale while new ones are made."""

    def __init__(self, store: ResultStore, work: SegmentWork, with_matte: bool = False) -> None:
        self.work = work
        self.spec = work.section.spec
        matte_node = work.matte if with_matte else None
        self.status = store.status(matte_node or work.nodes[-1])
        self.regions_status = store.status(work.regions)
        failures = (store.failure(node) for node in (*work.nodes_with_regions, matte_node) if node)
        self.error = None if self.running else next(filter(None, failures), None)
        self.saved = store.current(work.saved)
        self.picture = store.latest(work.picture)
        self.strokes = store.latest(work.strokes)
        self.regions = store.latest(work.regions)
        painted = store.latest(work.classes)
        self.advice = painted if isinstance(painted, Notice) else None
        self.classes = None if isinstance(painted, Notice) else painted
        matte = store.latest(matte_node) if self.classes else None
        self.matte = None if isinstance(matte, Notice) else matte
        if isinstance(matte, Notice) and not self.running:
            self.advice = matte
        self.region_counts: RegionCounts | None = store.summary(work.regions)
        self.class_counts: ClassCounts | None = store.summary(work.classes)

    @property
    def running(self) -> bool:
        return self.status is Status.RUNNING

    @property
    def region_count(self) -> int | None:
        """At which the tree is cut."""
        if self.region_counts is None:
            return None
        return min(self.spec.cut.regions or self.region_counts.suggested, self.region_counts.most)

    @cached_property
    def automatic(self) -> Segmentation | None:
        """At the chosen count, with the regions that were merged by hand."""
        if self.regions is None:
            return None
        return segment.cut_regions(self.regions.regions, self.spec.cut)

    @property
    def styles(self) -> dict[int, ClassStyle]:
        """Those of applied classes, with the user's own over them."""
        own = {i: ClassStyle(name, colour) for i, name, colour in self.spec.painting.styles}
        return {**self.saved.styles, **own} if self.saved else own

    @property
    def notices(self) -> tuple[Notice, ...]:
        if self.work.classes is None and self.automatic:
            return self.automatic.notices
        of_image = self.picture.image.notices if self.picture else ()
        return (*of_image, *self.classes.classes.notices) if self.classes else of_image


def warm_up() -> None:
    """Import and compile what a first photo, or a first OME-Zarr, needs."""
    import kernelscope.io.images.reading
    import kernelscope.render.pyramid

    segment.segment(np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8))
    # Last, so that a photo that is dropped meanwhile does not wait for their imports.
    progress.checkpoint()
    find_weights()
    progress.checkpoint()
    import kernelscope.io.images.ome_zarr  # noqa: F401
