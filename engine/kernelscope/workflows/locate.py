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
from kernelscope.core.setting_kinds import Listing, Records, Text
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.boxes import Box, Example
from kernelscope.data.image import Image
from kernelscope.io import packing
from kernelscope.io.writing import write_csv
from kernelscope.localisation.settings import SearchSettings, TrainSettings
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.steps import Attempt, Codec, Evaluator, Input, Node, Source, step

if TYPE_CHECKING:
    from kernelscope.io.exports.boxes import Detections
    from kernelscope.localisation.detector import Detector, Finding
    from kernelscope.localisation.evaluation import Evaluation

COMMAND = "train"  # under which its settings files keep their values


class TrainSpec(Settings):
    label: str | None = setting(
        None,
        Text(),
        title="Class",
        help="The class to find; auto is the most frequent.",
        group=OWN_CONTROL,
    )
    training: TrainSettings = TrainSettings()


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

    def example(self, path: Path) -> Example:
        assert self.size
        read = functools.partial(_read_image, path)
        return Example(name=path.name, size=self.size, boxes=self.boxes, read=read)


def annotations_of(examples: Mapping[Path, Example]) -> dict[Path, Annotation]:
    return {
        path: Annotation(boxes=tuple(example.boxes), size=example.size)
        for path, example in examples.items()
    }


def _read_image(path: Path) -> Image:
    from kernelscope.io.images.reading import read_image

    return read_image(path)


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
    examples = [annotation.example(image.path) for image, annotation in pairs]
    detector, notices = train(examples, spec.label, spec.training)
    return Trained(detector, tuple(notices))


def detector_from(annotations: Mapping[Path, Annotation], spec: TrainSpec) -> Node[Trained]:
    images = [Source(path) for path in annotations]
    return _train.node(images=images, annotations=tuple(annotations.values()), spec=spec)


@step("saved detector", shared=True)
def load_detector(source: Source) -> Trained:
    from kernelscope.io.models.detector import load_detector

    return Trained(load_detector(source.path))


_FINDING_ARRAYS = ("places", "point_scores", "heat", "corners", "scores")


def _pack_finding(finding: Finding) -> bytes:
    arrays = {name: getattr(finding, name) for name in _FINDING_ARRAYS}
    return packing.pack({"size": finding.size, "notices": finding.notices}, **arrays)


def _unpack_finding(packed: bytes) -> Finding:
    from kernelscope.localisation.detector import Finding

    facts, arrays = packing.unpack(packed)
    return Finding(notices=facts["notices"], size=tuple(facts["size"]), **arrays)


@step("finding", codec=Codec(_pack_finding, _unpack_finding), summarise=lambda found: found.scores)
def search(image: Image, detector: Trained) -> Finding:
    return detector.detector.locate(image)


@step("uncertainty")
def map_uncertainty(image: Image, detector: Trained) -> NDArray:
    return detector.detector.uncertainty(image)


@step("evaluation", shared=True)
def _evaluate(
    findings: list[Finding | Notice],
    annotations: Sequence[tuple[Path, Annotation]],
    detector: Trained,
) -> Evaluation | None:
    from kernelscope.localisation.evaluation import evaluate

    pairs = [
        (annotation.example(path), finding)
        for (path, annotation), finding in zip(annotations, findings, strict=True)
        if not isinstance(finding, Notice)
    ]
    return evaluate(pairs, detector.detector.label) if pairs else None


def evaluation_of(
    findings: Mapping[Path, Input[Finding]],
    annotations: Mapping[Path, Annotation],
    detector: Input[Trained],
) -> Node[Evaluation | None]:
    """On the annotated images. One that cannot be searched is left out."""
    searched = [findings[path] for path in annotations]
    return _evaluate.node(
        findings=[Attempt(each) if isinstance(each, Node) else each for each in searched],
        annotations=tuple(annotations.items()),
        detector=detector,
    )


class Detected(NamedTuple):
    label: str
    images: list[Detections]
    problems: tuple[Notice, ...] = ()  # of the images that could not be searched


@step("detections", shared=True)
def _collect(
    findings: list[Finding | Notice],
    paths: Sequence[Path],
    detector: Trained,
    settings: SearchSettings,
) -> Detected:
    from kernelscope.io.exports.boxes import Detections

    images = [
        Detections(path, finding.size, finding.objects(settings.threshold))
        for path, finding in zip(paths, findings, strict=True)
        if not isinstance(finding, Notice)
    ]
    problems = tuple(each for each in findings if isinstance(each, Notice))
    return Detected(detector.detector.label, images, problems)


def detections_of(
    findings: Mapping[Path, Node[Finding]], detector: Input[Trained], settings: SearchSettings
) -> Node[Detected]:
    return _collect.node(
        findings=[Attempt(node) for node in findings.values()],
        paths=tuple(findings),
        detector=detector,
        settings=settings,
    )


@dataclass(frozen=True)
class LocatePlan:
    """What the exports write. A field is None where there is no such thing."""

    detector: Input[Trained] | None = None
    detections: Input[Detected] | None = None
    annotations: Mapping[Path, Annotation] | None = None
    evaluation: Input[Any] | None = None


def _write_detector(path: Path, plan: LocatePlan, get: Evaluator) -> None:
    from kernelscope.io.models.detector import save_detector

    save_detector(get(plan.detector).detector, path)


def write_detections(path: Path, plan: LocatePlan, get: Evaluator) -> tuple[Notice, ...]:
    """COCO for a name that ends in .json, and otherwise CSV."""
    from kernelscope.io.exports.boxes import write_detections

    detected = get(plan.detections)
    write_detections(path, detected.label, detected.images)
    return detected.problems


def _write_boxes(path: Path, plan: LocatePlan, get: Evaluator) -> None:
    from kernelscope.io.exports.boxes import write_boxes

    annotations = plan.annotations or {}
    write_boxes(path, {image: each.example(image) for image, each in annotations.items()})


def _write_roc(path: Path, plan: LocatePlan, get: Evaluator) -> None:
    evaluation = get(plan.evaluation)
    write_csv(path, evaluation.ROC_COLUMNS, evaluation.roc.tolist())


EXPORTS = by_id(
    Export(
        "detector",
        _write_detector,
        suffix="detector.npz",
        title="Detector (.npz)",
        needs="detector",
    ),
    Export(
        "csv",
        write_detections,
        suffix="detections.csv",
        title="Found objects (CSV)",
        help="A row for each box, in all images.",
        needs="detections",
        suggested=True,
    ),
    Export(
        "coco",
        write_detections,
        suffix="detections.json",
        title="Found objects (COCO JSON)",
        help="For other tools.",
        needs="detections",
    ),
    Export(
        "boxes",
        _write_boxes,
        suffix="boxes.json",
        title="Drawn boxes (COCO JSON)",
        needs="annotations",
    ),
    Export("roc", _write_roc, suffix="roc.csv", title="ROC curve (CSV)", needs="evaluation"),
)
