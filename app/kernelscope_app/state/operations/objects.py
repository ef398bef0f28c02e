"""Objects in the window: the model in use, what it is taught, and each image's nodes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import PixelSize
from kernelscope.data.objects import KEEP, Area, Correction
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.segmentation.objects.settings import CorrectionSettings
from kernelscope.workflows import objects
from kernelscope.workflows.images import ImageReading, image_of
from kernelscope.workflows.objects import Lesson, ObjectsPlan, Trained
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.steps import Given, Input, Node, Source, step
from kernelscope_app.state.document import NO_ITEM, Contents, Item, Kind
from kernelscope_app.state.operations.box_outlines import boxes_of
from kernelscope_app.state.operations.pictures import Picture, picture_of
from kernelscope_app.state.operations.reading import change_reading, reading_of
from kernelscope_app.state.sections import CORRECTIONS, OBJECTS, ObjectMarks, ObjectsSection
from kernelscope_app.state.selection import Place
from kernelscope_app.state.session import Session
from kernelscope_app.state.store import ResultStore

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.measurement.analysis import Analysis

MASK_LOOKUP = "mask"  # the name of those plans


def section_of(session: Session) -> ObjectsSection:
    return session.document.get(NO_ITEM, OBJECTS)


def takes_boxes(section: ObjectsSection) -> bool:
    return section.boxes and not section.masks


def edits_of(marks: CorrectionSettings) -> list[Correction]:
    """The corrections that the user made, without those that stand for checked areas."""
    return [each for each in marks.corrections if each.kind != KEEP]


def _gain(marks: CorrectionSettings) -> int:
    """How many more objects there are for the corrections."""
    return sum(len(each.added) - len(each.removed) for each in edits_of(marks))


# One image


@dataclass(frozen=True, eq=False)
class Tally:
    """What is still known of an image after its results were unloaded."""

    count: int
    gain: int  # of the corrections that the count includes
    doubt: float
    thumbnail: NDArray[np.uint8]
    whole: Area  # of the image


class ShownObjects(NamedTuple):
    """An analysis without its labels, so that those can be freed while it is still on show."""

    table: pd.DataFrame
    grown: NDArray[np.integer] | None
    spots: NDArray[np.float64] | None
    pixel_size: PixelSize | None
    notices: tuple[Notice, ...]
    found: NDArray[np.int32]  # the detection's labels, whose ids the analysis has
    left_out: NDArray[np.int32]  # the ids of those that the filters leave out
    tally: Tally


def _left_out_ids(labels: NDArray[np.int32], analysis: Analysis) -> NDArray[np.int32]:
    from kernelscope.core.native import row_bands

    if not analysis.left_out:
        return np.empty(0, np.int32)
    bands = row_bands(*labels.shape)
    ids = [np.unique(labels[band][labels[band] != analysis.labels[band]]) for band in bands]
    return np.unique(np.concatenate(ids))


@step("shown objects", summarise=lambda shown: shown.tally)
def _show_objects(
    picture: Picture,
    detection: Detection,
    corrected: NDArray[np.int32],
    analysis: Analysis,
    gain: int,
) -> ShownObjects:
    from kernelscope.render.outlines import THUMBNAIL_SIDE, outline_thumbnail

    levels = picture.pyramid.levels
    sharp_enough = [level for level in levels if max(level.shape[:2]) >= 2 * THUMBNAIL_SIDE]
    thumbnail = outline_thumbnail(sharp_enough[-1] if sharp_enough else levels[0], analysis.labels)
    tally = Tally(
        count=len(analysis.table),
        gain=gain,
        doubt=detection.doubt,
        thumbnail=thumbnail,
        whole=Area(0, 0, picture.image.width, picture.image.height),
    )
    return ShownObjects(
        table=analysis.table,
        grown=analysis.grown,
        spots=analysis.spots,
        pixel_size=analysis.pixel_size,
        notices=analysis.notices,
        found=detection.labels,
        left_out=_left_out_ids(corrected, analysis),
        tally=tally,
    )


@dataclass(frozen=True)
class ObjectsWork:
    item: Item
    marks: ObjectMarks
    plan: ObjectsPlan
    picture: Node[Picture]
    shown: Node[ShownObjects]
    problem: Notice | None  # why only its picture can be worked out

    @property
    def place(self) -> Place:
        return self.item.path, self.marks.reading.page


# A mask, boxes, or why the image has none; None if its objects are to be found.
GivenObjects = Path | Node[ImageBoxes] | Notice | None


def _build_work(
    item: Item,
    marks: ObjectMarks,
    section: ObjectsSection,
    model: Input[Trained] | None,
    given: GivenObjects,
) -> ObjectsWork:
    spec = replace(section.spec, reading=marks.reading, corrections=marks.shown)
    image = image_of(Source(item.path), marks.reading, variant="objects")
    plan = objects.plan(
        image,
        spec,
        model=model,
        mask=given if isinstance(given, Path) else None,
        boxes=given if isinstance(given, Node) else None,
    )
    picture = picture_of.node(image=image)
    shown = _show_objects.node(
        picture=picture,
        detection=plan.detection,
        corrected=plan.corrected,
        analysis=plan.analysis,
        gain=_gain(marks.shown),
    )
    problem = given if isinstance(given, Notice) else None
    return ObjectsWork(item, marks, plan, picture=picture, shown=shown, problem=problem)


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


def _marks_of(session: Session, item: Item) -> ObjectMarks:
    """Boxes are outlined on the page that Locate shows."""
    marks = session.document.get(item.id, CORRECTIONS)
    if not takes_boxes(section_of(session)):
        return marks
    page = reading_of(session, item).page
    return marks if page == marks.reading.page else marks.with_values({"page": page})


def turn_to(session: Session, item: Item, page: int) -> None:
    if takes_boxes(section_of(session)):
        change_reading(session, item, {"page": page}, "Change Page")
    else:
        session.document.change(item.id, CORRECTIONS, {"page": page}, "Change Page")


def work_on(session: Session, item: Item, model: Input[Trained] | None) -> ObjectsWork:
    """`model` is from `model_in_use`, which is asked once for many images."""
    marks = _marks_of(session, item)
    given = _given_for(session, item)
    return session.planned(
        item.id, "objects", _build_work, item, marks, section_of(session), model, given
    )


def all_work(session: Session) -> list[ObjectsWork]:
    model = model_in_use(session)
    return [work_on(session, item, model) for item in session.document.items_of(Kind.IMAGE)]


def mark(session: Session, item: Item, marks: CorrectionSettings, label: str) -> None:
    """Set the corrections and checked areas of the image's shown page, as one step to undo."""
    pages = _marks_of(session, item).pages_with(marks)
    session.document.change(item.id, CORRECTIONS, {"pages": pages}, label)


def free_stale_labels(store: ResultStore, work: ObjectsWork) -> None:
    """Before new ones are made: for a large image, each is hundreds of megabytes."""
    nodes = (work.plan.corrected, work.plan.analysis)
    store.forget([node for node in nodes if not store.is_current(node)])


def failure_of(store: ResultStore, work: ObjectsWork) -> Notice | None:
    nodes = (work.picture, work.plan.detection, work.shown)
    failures = (store.failure(node) for node in nodes)
    return next(filter(None, failures), work.problem)


def tally_of(store: ResultStore, work: ObjectsWork) -> Tally | None:
    """While a correction is being measured, the count already allows for it."""
    tally: Tally | None = store.summary(work.shown)
    if tally is None or failure_of(store, work) or not store.is_current(work.plan.detection):
        return None
    gain = _gain(work.marks.shown)
    return replace(tally, count=max(tally.count + gain - tally.gain, 0), gain=gain)


# Teaching


class TaughtPage(NamedTuple):
    item: Item
    reading: ImageReading
    marks: CorrectionSettings


@dataclass(frozen=True, eq=False)
class Teaching:
    """All that the user has corrected, checked and given as files."""

    section: ObjectsSection
    pages: tuple[TaughtPage, ...]

    @property
    def has_examples(self) -> bool:
        return bool(self.pages or self.section.example_files)

    @cached_property
    def model(self) -> Node[Trained]:
        """The one that these examples give. It is for looking up; `training` is for running."""
        return self.model_from([_never_loaded for _ in self.pages])

    def model_from(self, seen: Sequence[Callable[[], NDArray[np.int32]]]) -> Node[Trained]:
        """The labels on show stay out of the digest, or each new model would outdate itself."""
        from kernelscope.io.annotations.masks import Pairing

        lessons = [
            Lesson(
                image=image_of(Source(page.item.path), page.reading, variant="objects"),
                seen=Given(load=load, digest="as seen"),
                corrections=page.marks,
            )
            for page, load in zip(self.pages, seen, strict=True)
        ]
        pairs = [(Path(image), Path(mask)) for image, mask in self.section.example_files]
        return objects.model_from(lessons, [Pairing(pairs, [])], self.section.spec.learning)


def _never_loaded() -> NDArray[np.int32]:
    raise AssertionError("this node only stands for a model that is held")


def _build_teaching(contents: Contents) -> Teaching:
    pages = [
        TaughtPage(item, ImageReading(page=page), marks)
        for item in contents.items
        for page, marks in contents.get(item.id, CORRECTIONS).pages
    ]
    return Teaching(contents.get(NO_ITEM, OBJECTS), tuple(pages))


def teaching(session: Session) -> Teaching:
    return session.planned(NO_ITEM, "teaching", _build_teaching, session.document.contents)


def training(session: Session) -> Node[Trained]:
    """The node that learns from the corrected images, as the model now in use shows them."""
    taught = teaching(session)
    model = model_in_use(session)

    def corrected(node: Node[NDArray[np.int32]]) -> NDArray[np.int32]:
        return session.store.evaluator()(node)

    seen = []
    for item, reading, _ in taught.pages:
        marks = replace(session.document.get(item.id, CORRECTIONS), reading=reading)
        work = _build_work(item, marks, taught.section, model, _given_for(session, item))
        seen.append(functools.partial(corrected, work.plan.corrected))
    return taught.model_from(seen)


def _load_saved(path: Path) -> Node[Trained]:
    return objects.load_model.node(source=Source(path))


def model_node(session: Session) -> Node[Trained] | None:
    """That of the saved or trained model, unless the user has chosen to do without one."""
    section = section_of(session)
    if section.masks or section.boxes:
        return None
    if section.model:
        return session.planned(NO_ITEM, "saved model", _load_saved, section.model)
    return None if section.built_in else teaching(session).model


def model_in_use(session: Session) -> Input[Trained] | None:
    """A trained one stays in use when its examples change, until the user trains again."""
    node = model_node(session)
    return session.store.held(node, repeatable=False) if node and node.step.asked else node


def kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    yield f"Objects/{NO_ITEM}/model", teaching(session).model
    section = section_of(session)
    if not (section.masks or section.boxes):  # those are read or outlined again
        for work in all_work(session):
            yield f"Objects/{work.item.id}/detection", work.plan.detection
