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
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.images import image_of
from kernelscope.workflows.locate import Annotation, LocatePlan, Trained, TrainSpec
from kernelscope.workflows.segment_exports import images_in
from kernelscope.workflows.steps import Evaluator, Input, Node, Source
from kernelscope_app.state.batch_job import BatchChoice, start_batch
from kernelscope_app.state.document import NO_ITEM, Contents, Item, Kind
from kernelscope_app.state.operations.pictures import Picture, picture_of
from kernelscope_app.state.sections import LOCATE, MARKS, LocateSection, Marks
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.batch.running import Batch
    from kernelscope.batch.task import Task
    from kernelscope.localisation.detector import Finding
    from kernelscope.localisation.evaluation import Evaluation

_TEST_FOLDERS = ("test", "val", "valid", "validation")


@dataclass(frozen=True, eq=False)
class Training:
    """The boxes of all open images, and the detector that they would give."""

    section: LocateSection
    marks: dict[Item, Marks]

    def annotations(self, test: bool | None) -> dict[Path, Annotation]:
        """Of the test images, of the others, or for None of both."""
        return {
            item.path: marks.annotation
            for item, marks in self.marks.items()
            if marks.annotated and test in (None, marks.test)
        }

    @cached_property
    def classes(self) -> list[str]:
        return classes_of(box for marks in self.marks.values() for box in marks.annotation.boxes)

    @property
    def spec(self) -> TrainSpec:
        """With the class that is shown, even if the user has not chosen one."""
        spec = self.section.spec.train
        return replace(spec, label=spec.label or next(iter(self.classes), "object"))

    @cached_property
    def trained(self) -> Node[Trained]:
        return locate.detector_from(self.annotations(test=False), self.spec)

    @cached_property
    def in_use(self) -> Node[Trained]:
        """A saved detector, if one was loaded, or else the trained one."""
        saved = self.section.detector
        return locate.load_detector.node(source=Source(saved)) if saved else self.trained


def _build_training(contents: Contents) -> Training:
    images = [item for item in contents.items if item.kind is Kind.IMAGE]
    return Training(
        contents.get(NO_ITEM, LOCATE), {item: contents.get(item.id, MARKS) for item in images}
    )


def training(session: Session) -> Training:
    return session.planned(NO_ITEM, "training", _build_training, session.document.contents)


def detector_in_use(session: Session) -> Input[Trained] | None:
    """A trained one stays in use when its boxes change, until the user trains again."""
    node = training(session).in_use
    return session.store.held(node) if node.step.asked else node


@dataclass(frozen=True)
class SearchWork:
    picture: Node[Picture]
    finding: Node[Finding] | None = None
    uncertainty: Node[NDArray] | None = None


def _build_search(path: Path, detector: Input[Trained] | None) -> SearchWork:
    image = image_of(Source(path))
    picture = picture_of.node(image=image)
    if detector is None:
        return SearchWork(picture)
    return SearchWork(
        picture,
        finding=locate.search.node(image=image, detector=detector),
        uncertainty=locate.map_uncertainty.node(image=image, detector=detector),
    )


def search_in(session: Session, item: Item, detector: Input[Trained] | None) -> SearchWork:
    return session.planned(item.id, "search", _build_search, item.path, detector)


def _findings(session: Session, detector: Input[Trained]) -> dict[Path, Node[Finding]]:
    images = session.document.items_of(Kind.IMAGE)
    searches = {item.path: search_in(session, item, detector).finding for item in images}
    return {path: finding for path, finding in searches.items() if finding}


def evaluation(session: Session) -> Node[Evaluation | None] | None:
    """Of the detector in use on the test images, if there are both."""
    detector = detector_in_use(session)

    def build(tests: dict[Path, Annotation], detector: Input[Trained] | None) -> Node | None:
        if not tests or detector is None:
            return None
        return locate.evaluation_of(_findings(session, detector), tests, detector)

    tests = training(session).annotations(test=True)
    return session.planned(NO_ITEM, "evaluation", build, tests, detector)


def export_plan(session: Session) -> LocatePlan:
    boxes = training(session)
    plan = LocatePlan(annotations=boxes.annotations(test=None) or None)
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


def imported_marks(example: Example, path: Path) -> Mapping[str, Any]:
    """Images in a folder named for testing start as test images."""
    values = {"boxes": example.boxes, "size": example.size, "empty": not example.boxes}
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


def apply_to_folder(session: Session, choice: BatchChoice) -> None:
    plan = LocatePlan(detector=detector_in_use(session))
    search = training(session).section.spec.search

    def prepare(_paths: list[Path], get: Evaluator) -> Task:
        from kernelscope.batch.locating import LocateTask

        saved = choice.output / "detector.npz"
        locate.EXPORTS["detector"].run(saved, plan, get)
        return LocateTask(detector=saved, search=search)

    def write_tables(batch: Batch, get: Evaluator) -> None:
        from kernelscope.batch.locating import write_found

        label = get(plan.detector).detector.label
        for kind in choice.kinds:
            export = locate.EXPORTS[kind]
            write_found(choice.output / export.suffix, export.write, batch.successes(), label)

    start_batch(session, choice, prepare, write_tables)


def command(
    boxes: Training, detector: Input[Trained] | None, get: Evaluator, folder: Folder
) -> list[object]:
    """With a detector, the command that applies it; before that, the one that trains it."""
    images = [item.path for item in boxes.marks]
    home = images[0].parent
    if detector:
        saved = folder() / "detector.npz"
        locate.EXPORTS["detector"].run(saved, LocatePlan(detector=detector), get)
        inputs = [home] if set(images_in(home)) == set(images) else images
        settings = flags(locate.COMMAND, boxes.section.spec.search, folder)
        return ["locate", saved, *inputs, "-o", home / "detections.csv", *settings]
    annotations = boxes.annotations(test=False)
    box_file = folder() / "boxes.json"
    locate.EXPORTS["boxes"].run(box_file, LocatePlan(annotations=annotations), get)
    folders = list(dict.fromkeys(path.parent for path in annotations)) or [home]
    settings = flags(locate.COMMAND, boxes.spec, folder)
    return [locate.COMMAND, *folders, "--boxes", box_file, "-o", home / "detector.npz", *settings]
