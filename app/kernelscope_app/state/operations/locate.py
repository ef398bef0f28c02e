"""Locate in the window: the detector, and what it finds in every open image."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from kernelscope.data.boxes import Example, classes_of
from kernelscope.io.paths import IMAGE_FOLDERS
from kernelscope.workflows import locate
from kernelscope.workflows.images import ImageReading, image_of
from kernelscope.workflows.locate import (
    Annotation,
    Annotations,
    LocatePlan,
    Tally,
    Trained,
    TrainSpec,
)
from kernelscope.workflows.steps import Input, Node, Source
from kernelscope_app.state import box_review
from kernelscope_app.state.document import NO_ITEM, Contents, Item, Kind
from kernelscope_app.state.operations.pictures import Picture, is_too_large, picture_of
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.sections import LOCATE, MARKS, READING, ImageMarks, LocateSection, Marks
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector
    from kernelscope.localisation.evaluation import Evaluation
    from kernelscope.localisation.finding import Finding

FIRST_CLASS = "object"
_TEST_FOLDERS = ("test", "val", "valid", "validation")


@dataclass(frozen=True, eq=False)
class Training:
    """The boxes of all open images, and the detector that they would give."""

    section: LocateSection
    files: dict[Item, ImageMarks]
    readings: dict[Item, ImageReading]

    def shown_marks(self, item: Item) -> Marks:
        return self.files[item].on(self.readings[item].page)

    def _as_read(self, item: Item, annotation: Annotation) -> tuple[Path, Annotation]:
        """On its own page, in the channels and axes that are chosen now."""
        reading = replace(self.readings[item], page=annotation.reading.page)
        return item.path, replace(annotation, reading=reading)

    @property
    def drawn(self) -> Annotations:
        return [
            (item.path, marks.annotation)
            for item, file in self.files.items()
            for marks in file.annotated
        ]

    @cached_property
    def tests(self) -> Annotations:
        return [
            self._as_read(item, marks.annotation)
            for item, file in self.files.items()
            if file.test
            for marks in file.annotated
        ]

    @cached_property
    def lessons(self) -> Annotations:
        """What each marked page of the other images teaches."""
        return [
            self._as_read(item, box_review.taught(marks, self.sought))
            for item, file in self.files.items()
            if not file.test
            for marks in file.pages
        ]

    @cached_property
    def classes(self) -> list[str]:
        return classes_of(box for _, annotation in self.drawn for box in annotation.boxes)

    @cached_property
    def labels(self) -> set[str]:
        """With those that only difficult boxes have."""
        return {box.label for _, annotation in self.drawn for box in annotation.boxes}

    @cached_property
    def spec(self) -> TrainSpec:
        """For all classes, unless one is chosen."""
        spec = self.section.spec.train
        if spec.all_classes or not spec.label:
            return replace(spec, label=None, all_classes=True)
        return spec

    @property
    def sought(self) -> list[str]:
        """The classes that training would learn."""
        return [self.spec.label] if self.spec.label else self.classes

    @cached_property
    def trained(self) -> Node[Trained]:
        return locate.detector_from(self.lessons, self.spec)

    @cached_property
    def in_use(self) -> Node[Trained]:
        """A saved detector, if one was loaded, or else the trained one."""
        saved = self.section.detector
        return locate.load_detector.node(source=Source(saved)) if saved else self.trained


def _build_training(contents: Contents) -> Training:
    images = [item for item in contents.items if item.kind is Kind.IMAGE]
    return Training(
        contents.get(NO_ITEM, LOCATE),
        files={item: contents.get(item.id, MARKS) for item in images},
        readings={item: contents.get(item.id, READING) for item in images},
    )


def training(session: Session) -> Training:
    return session.planned(NO_ITEM, "training", _build_training, session.document.contents)


def detector_in_use(session: Session) -> Input[Trained] | None:
    """A trained one stays in use when its boxes change, until the user trains again."""
    node = training(session).in_use
    return session.store.held(node) if node.step.asked else node


def shown_detector(session: Session) -> Detector | None:
    trained = session.store.latest(training(session).in_use)
    return trained.detector if trained else None


@dataclass(frozen=True)
class SearchWork:
    picture: Node[Picture]
    finding: Node[Finding] | None = None
    uncertainty: Node[NDArray] | None = None


def _build_search(path: Path, reading: ImageReading, detector: Input[Trained] | None) -> SearchWork:
    image = image_of(Source(path), reading)
    picture = picture_of.node(image=image)
    if detector is None:
        return SearchWork(picture)
    return SearchWork(
        picture,
        finding=locate.search.node(image=image, detector=detector),
        uncertainty=locate.map_uncertainty.node(image=image, detector=detector),
    )


def search_in(session: Session, item: Item, detector: Input[Trained] | None) -> SearchWork:
    reading = reading_of(session, item)
    return session.planned(item.id, "search", _build_search, item.path, reading, detector)


def tallies(session: Session) -> dict[Item, Tally]:
    """Of the images that the detector in use has searched."""
    if (detector := shown_detector(session)) is None:
        return {}
    in_use = detector_in_use(session)
    found = {}
    for item in training(session).files:
        node = search_in(session, item, in_use).finding
        tally = session.store.summary(node)
        if node and tally is not None and session.store.is_current(node):
            # The findings of older projects do not name their class.
            found[item] = tally._replace(class_names=detector.classes)
    return found


def _findings(session: Session, detector: Input[Trained]) -> dict[tuple[Path, int], Node[Finding]]:
    """Of each image's shown page, by file and page."""
    findings = {}
    for item in session.document.items_of(Kind.IMAGE):
        finding = search_in(session, item, detector).finding
        if finding and not is_too_large(session, item):
            findings[item.path, reading_of(session, item).page] = finding
    return findings


def evaluation(session: Session) -> Node[Evaluation | None] | None:
    """Of the detector in use on the test images, if there are both."""
    detector = detector_in_use(session)

    def build(
        tests: Annotations, detector: Input[Trained] | None, readings: dict[Item, ImageReading]
    ) -> Node | None:
        if not tests or detector is None:
            return None
        shown = {item.path: reading for item, reading in readings.items()}
        findings = []
        for path, annotation in tests:
            reading = annotation.reading
            if reading == shown[path]:
                image = image_of(Source(path), reading)
            else:  # its finding must not take the place of the shown page's
                image = image_of(Source(path), reading, variant=f"page-{reading.page}")
            findings.append(locate.search.node(image=image, detector=detector))
        return locate.evaluation_on_pages(findings, tests, detector)

    boxes = training(session)
    return session.planned(NO_ITEM, "evaluation", build, boxes.tests, detector, boxes.readings)


def export_plan(session: Session) -> LocatePlan:
    boxes = training(session)
    plan = LocatePlan(annotations=boxes.drawn or None)
    if (detector := detector_in_use(session)) is None:
        return plan
    scored = evaluation(session)
    findings = _findings(session, detector)
    return replace(
        plan,
        detector=detector,
        detections=locate.detections_of(findings, detector, boxes.section.spec.search),
        evaluation=scored if session.store.current(scored) else None,
    )


def imported_marks(example: Example, path: Path, file: ImageMarks, page: int) -> Mapping[str, Any]:
    """The boxes go on that page. Images in a folder named for testing start as test images."""
    annotation = Annotation(
        boxes=tuple(example.boxes),
        size=example.size,
        complete=None if example.complete is None else tuple(sorted(example.complete)),
        reading=ImageReading(page=page),
    )
    marks = Marks(annotation, empty=not example.boxes and example.complete is None)
    values: dict[str, Any] = {"pages": file.pages_with(marks)}
    folder = path.parents[1] if path.parent.name in IMAGE_FOLDERS else path.parent
    if folder.name.lower().rstrip("0123456789") in _TEST_FOLDERS:
        values["test"] = True
    return values


def kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    yield f"Locate/{NO_ITEM}/detector", training(session).trained
    detector = detector_in_use(session)
    for item in session.document.items_of(Kind.IMAGE):
        if finding := search_in(session, item, detector).finding:
            yield f"Locate/{item.id}/finding", finding
