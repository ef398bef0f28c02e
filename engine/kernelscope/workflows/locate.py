"""Training a detector from boxes, searching images with it, and scoring what it finds."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.core.setting_kinds import Listing, Records, Text, Toggle
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.boxes import Box, Example
from kernelscope.data.image import Image
from kernelscope.data.page_names import page_name
from kernelscope.io import packing
from kernelscope.localisation.settings import SearchSettings, TrainSettings
from kernelscope.workflows.images import WHOLE_FIRST_PAGE, ImageReading, image_of
from kernelscope.workflows.steps import Attempt, Codec, Evaluator, Input, Node, Source, step

if TYPE_CHECKING:
    from kernelscope.io.exports.boxes import Detections
    from kernelscope.localisation.detector import Detector
    from kernelscope.localisation.evaluation import Evaluation
    from kernelscope.localisation.finding import Finding

COMMAND = "train"  # under which its settings files keep their values


class TrainSpec(Settings):
    label: str | None = setting(
        None,
        Text(),
        title="Class",
        help="The class to find; auto is the most frequent.",
        group=OWN_CONTROL,
    )
    all_classes: bool = setting(
        False,
        Toggle(),
        title="All classes",
        help="Find every class that has boxes, with one detector.",
        group=OWN_CONTROL,
    )
    training: TrainSettings = TrainSettings()
    reading: ImageReading = ImageReading()  # of the images that have no reading of their own


class LocateSpec(Settings):
    train: TrainSpec = TrainSpec()
    search: SearchSettings = SearchSettings()


class Annotation(Settings):
    """The boxes on one image."""

    boxes: tuple[Box, ...] = setting(
        (),
        Records("[x0, y0, x1, y1, class, difficult]", load=Box._make),
        title="Boxes",
        help="Around the objects.",
        group=OWN_CONTROL,
    )
    size: tuple[int, int] | None = setting(
        None, Listing(), title="Size", help="The image's width and height.", group=OWN_CONTROL
    )
    complete: tuple[str, ...] | None = setting(
        None,
        Listing(),
        title="Fully boxed",
        help="The classes of which every object has a box; auto is those that have any.",
        group=OWN_CONTROL,
    )
    reading: ImageReading = ImageReading()

    def example(self, path: Path, usual_reading: ImageReading = WHOLE_FIRST_PAGE) -> Example:
        assert self.size
        reading = usual_reading if self.reading == WHOLE_FIRST_PAGE else self.reading
        return Example(
            name=page_name(path, reading.page),
            size=self.size,
            boxes=self.boxes,
            read=functools.partial(_read_image, path, reading),
            complete=None if self.complete is None else frozenset(self.complete),
        )


Annotations = Sequence[tuple[Path, Annotation]]  # a file is there once for each annotated page


def annotations_of(examples: Mapping[Path, Example]) -> Annotations:
    def annotation_of(example: Example) -> Annotation:
        complete = None if example.complete is None else tuple(sorted(example.complete))
        return Annotation(boxes=tuple(example.boxes), size=example.size, complete=complete)

    return [(path, annotation_of(example)) for path, example in examples.items()]


def _read_image(path: Path, reading: ImageReading) -> Image:
    return Evaluator()(image_of(Source(path), reading))


class Trained(NamedTuple):
    detector: Detector
    notices: tuple[Notice, ...] = ()


def _pack_detector(trained: Trained) -> bytes:
    from kernelscope.io.models.detector import save_detector

    return packing.model_as_array(save_detector, trained.detector).tobytes()


def _unpack_detector(packed: bytes) -> Trained:
    from kernelscope.io.models.detector import load_detector

    return Trained(packing.model_from_array(load_detector, np.frombuffer(packed, np.uint8)))


@step("detector", codec=Codec(_pack_detector, _unpack_detector), asked=True, shared=True)
def _train(images: list[Source], annotations: Sequence[Annotation], spec: TrainSpec) -> Trained:
    from kernelscope.localisation.training import train

    pairs = zip(images, annotations, strict=True)
    examples = [annotation.example(image.path, spec.reading) for image, annotation in pairs]
    detector, notices = train(examples, spec.label, spec.training, all_classes=spec.all_classes)
    return Trained(detector, tuple(notices))


def detector_from(annotations: Annotations, spec: TrainSpec) -> Node[Trained]:
    images = [Source(path) for path, _ in annotations]
    return _train.node(images=images, annotations=tuple(each for _, each in annotations), spec=spec)


@step("saved detector", shared=True)
def load_detector(source: Source) -> Trained:
    from kernelscope.io.models.detector import load_detector

    return Trained(load_detector(source.path))


_FINDING_ARRAYS = ("places", "point_scores", "class_scores", "heat", "corners", "scores", "classes")


def _pack_finding(finding: Finding) -> bytes:
    facts = {"size": finding.size, "notices": finding.notices, "class_names": finding.class_names}
    return packing.pack(facts, **{name: getattr(finding, name) for name in _FINDING_ARRAYS})


def _unpack_finding(packed: bytes) -> Finding:
    from kernelscope.localisation.finding import UNNAMED, Finding

    facts, arrays = packing.unpack(packed)
    # Projects before version 3 knew one class, and kept its name with the detector alone.
    arrays.setdefault("classes", np.zeros(len(arrays["scores"]), np.intp))
    class_names = tuple(facts.get("class_names", UNNAMED))
    return Finding(
        notices=facts["notices"], size=tuple(facts["size"]), class_names=class_names, **arrays
    )


class Tally(NamedTuple):
    """What stays in memory of a finding: enough to count its boxes at any threshold."""

    scores: NDArray[np.float64]
    classes: NDArray[np.intp]
    class_names: tuple[str, ...]
    doubt: float

    def counts(self, search: SearchSettings) -> dict[str, int]:
        """For each class, zeros included."""
        kept = search.kept(self.scores, self.classes, self.class_names)
        counts = np.bincount(self.classes[kept], minlength=len(self.class_names))
        return dict(zip(self.class_names, counts.tolist(), strict=True))


def tally_of(finding: Finding) -> Tally:
    return Tally(finding.scores, finding.classes, finding.class_names, finding.doubt)


@step("finding", codec=Codec(_pack_finding, _unpack_finding), summarise=tally_of)
def search(image: Image, detector: Trained) -> Finding:
    return detector.detector.locate(image)


@step("uncertainty")
def map_uncertainty(image: Image, detector: Trained) -> NDArray:
    return detector.detector.uncertainty(image)


@step("evaluation", shared=True)
def _evaluate(
    findings: list[Finding | Notice],
    annotations: Annotations,
    detector: Trained,
) -> Evaluation | None:
    from kernelscope.localisation.evaluation import evaluate

    pairs = [
        (annotation.example(path), finding)
        for (path, annotation), finding in zip(annotations, findings, strict=True)
        if not isinstance(finding, Notice)
    ]
    return evaluate(pairs, detector.detector.classes) if pairs else None


def evaluation_on_pages(
    findings: Sequence[Input[Finding]], annotations: Annotations, detector: Input[Trained]
) -> Node[Evaluation | None]:
    """With a finding for each annotation. A page that cannot be searched is left out."""
    return _evaluate.node(
        findings=[Attempt(each) if isinstance(each, Node) else each for each in findings],
        annotations=tuple(annotations),
        detector=detector,
    )


def evaluation_of(
    findings: Mapping[Path, Input[Finding]], annotations: Annotations, detector: Input[Trained]
) -> Node[Evaluation | None]:
    """On the annotated images, of each of which one page was searched."""
    return evaluation_on_pages([findings[path] for path, _ in annotations], annotations, detector)


class Detected(NamedTuple):
    classes: tuple[str, ...]
    images: list[Detections]
    problems: tuple[Notice, ...] = ()  # of the images that could not be searched
    failed: tuple[tuple[Path, Notice], ...] = ()  # those images, each with its problem


@step("detections", shared=True)
def _collect(
    findings: list[Finding | Notice],
    planes: Sequence[tuple[Path, int]],
    detector: Trained,
    settings: SearchSettings,
) -> Detected:
    from kernelscope.io.exports.boxes import Detections

    classes = detector.detector.classes
    images = []
    failed = []
    for (path, page), finding in zip(planes, findings, strict=True):
        if isinstance(finding, Notice):
            failed.append((path, finding))
        else:
            objects = finding.named(classes).objects_by(settings)
            images.append(Detections(path, finding.size, objects, page=page if page > 1 else None))
    problems = tuple(problem for _, problem in failed)
    return Detected(classes, images, problems=problems, failed=tuple(failed))


def detections_of(
    findings: Mapping[tuple[Path, int], Node[Finding]],
    detector: Input[Trained],
    settings: SearchSettings,
) -> Node[Detected]:
    """The findings are by file and page."""
    return _collect.node(
        findings=[Attempt(node) for node in findings.values()],
        planes=tuple(findings),
        detector=detector,
        settings=settings,
    )


@dataclass(frozen=True)
class LocatePlan:
    """What the exports write. A field is None where there is no such thing."""

    detector: Input[Trained] | None = None
    detections: Input[Detected] | None = None
    annotations: Annotations | None = None
    evaluation: Input[Any] | None = None
