"""The steps from one plane or volume to its measured objects."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kernelscope.core.notices import Notice
from kernelscope.data.axes import DEPTH, Layout
from kernelscope.data.image import Image
from kernelscope.data.objects import Area, Correction
from kernelscope.data.volume import Volume
from kernelscope.io import packing
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.segmentation.objects.settings import (
    FindingSettings,
)
from kernelscope.workflows import images, objects_boxes
from kernelscope.workflows.objects.learning import Trained
from kernelscope.workflows.objects.masks import mask_of
from kernelscope.workflows.objects.spec import Labels, ObjectsSpec
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.steps import Codec, Input, Node, Source, step

if TYPE_CHECKING:
    from kernelscope.measurement.analysis import Analysis


def _pack_detection(found: Detection) -> bytes:
    facts = {
        "diameter": found.diameter,
        "doubt": found.doubt,
        "suggestions": found.suggestions,
        "channel": found.channel,
        "notices": found.notices,
    }
    return packing.pack(facts, labels=found.labels, doubts=found.doubts)


def _unpack_detection(packed: bytes) -> Detection:
    facts, arrays = packing.unpack(packed)
    return Detection(
        labels=arrays["labels"],
        diameter=facts["diameter"],
        doubts=arrays["doubts"],
        doubt=facts["doubt"],
        suggestions=tuple(map(Area._make, facts["suggestions"])),
        channel=facts["channel"],
        notices=facts["notices"],
    )


_DETECTION = Codec(_pack_detection, _unpack_detection)


@step("detection", codec=_DETECTION, summarise=lambda found: found.doubt)
def _detect(image: Image | Volume, trained: Trained | None, settings: FindingSettings) -> Detection:
    from kernelscope.segmentation.objects.finding import detect

    model = trained.model if trained else None
    if isinstance(image, Volume):
        from kernelscope.segmentation.objects.volumes.finding import detect_volume

        return detect_volume(image, model, settings)
    return detect(image, model, settings)


def _typical_diameter(labels: Labels) -> float:
    """In pixels of a plane. In a volume, each object counts with its largest section."""
    largest: dict[int, int] = {}
    for plane in labels.reshape(-1, *labels.shape[-2:]):
        numbers, areas = np.unique(plane[plane > 0], return_counts=True)
        for number, area in zip(numbers.tolist(), areas.tolist(), strict=True):
            largest[number] = max(area, largest.get(number, 0))
    return 2 * math.sqrt(np.median(list(largest.values())) / math.pi) if largest else 0.0


@step("detection", codec=_DETECTION, summarise=lambda found: found.doubt)
def _read_mask(image: Image | Volume, source: Source) -> Detection:
    mask = mask_of(image, source.path)
    labels = mask.labels
    return Detection(
        labels=labels,
        diameter=_typical_diameter(labels),
        doubts=np.zeros(int(labels.max()) + 1, np.float32),
        notices=tuple(mask.notices),
    )


@step("corrected objects")
def _correct(detection: Detection, corrections: Sequence[Correction]) -> Labels:
    from kernelscope.segmentation.objects.corrections import corrected

    return corrected(detection.labels, corrections)


@step("object analysis", summarise=lambda analysis: len(analysis.table))
def _analyse(
    labels: Labels,
    image: Image | Volume,
    measuring: MeasureSettings,
    filters: FilterSettings,
    growth: GrowthSettings,
    outlined_boxes: Detection | None,
) -> Analysis:
    from kernelscope.measurement.analysis import analyse

    analysis = analyse(labels, image, measuring, filters, growth)
    if outlined_boxes is None:
        return analysis
    table = objects_boxes.with_classes(analysis.table, analysis.labels, outlined_boxes)
    return replace(analysis, table=table)


@dataclass(frozen=True)
class ObjectsPlan:
    """A field is None where the inputs do not call for it."""

    image: Input[Image] | Input[Volume]
    model: Input[Trained] | None
    mask: Path | None
    boxes: Input[ImageBoxes] | None
    detection: Node[Detection]  # projects keep it; its summary is the image's doubt
    corrected: Node[Labels]  # before the filters; may be the detection's array, so copy to edit
    analysis: Node[Analysis]  # its summary is the count
    grown: Node[Analysis] | None  # the same node, if the objects are grown


def is_volume(layout: Layout, spec: ObjectsSpec) -> bool:
    """Whether the page of `spec` is worked on together with those above and below it."""
    if spec.finding.flat or spec.reading.page > layout.pages:  # reading says that there is none
        return False
    return layout.series_of(spec.reading.page).size(DEPTH) > 1


def input_of(source: Source, layout: Layout, spec: ObjectsSpec) -> Node[Image] | Node[Volume]:
    """The volume that the page of `spec` lies in, or else that page alone."""
    if not is_volume(layout, spec):
        return images.image_of(source, spec.reading)
    top = layout.volume_pages(spec.reading.page)[0]
    return images.volume_of(source, replace(spec.reading, page=top), spec.measuring)


def plan(
    image: Input[Image] | Input[Volume],
    spec: ObjectsSpec,
    *,
    model: Input[Trained] | None = None,
    mask: Path | None = None,
    boxes: Input[ImageBoxes] | None = None,
) -> ObjectsPlan:
    """The objects are those of the `boxes`, the `mask` file or the `model`, or else nuclei.

    The labels of a volume are (depth, height, width). Boxes are outlined in a plane only.
    """
    if boxes:
        channel = spec.finding.channel
        detection = objects_boxes.outline.node(image=image, boxes=boxes, channel=channel)
    elif mask:
        detection = _read_mask.node(image=image, source=Source(mask))
    else:
        detection = _detect.node(image=image, trained=model, settings=spec.finding)
    corrected = _correct.node(detection=detection, corrections=spec.corrections.corrections)
    analysis = _analyse.node(
        labels=corrected,
        image=image,
        measuring=spec.measuring,
        filters=spec.filters,
        growth=spec.growth,
        outlined_boxes=detection if boxes else None,
    )
    return ObjectsPlan(
        image=image,
        model=model,
        mask=mask,
        boxes=boxes,
        detection=detection,
        corrected=corrected,
        analysis=analysis,
        grown=None if spec.growth.grow == "none" else analysis,
    )


def notices_of(image: Image | Volume, detection: Detection, analysis: Analysis) -> list[Notice]:
    """All that there is to say of one image's result, each once."""
    return list(dict.fromkeys([*image.notices, *detection.notices, *analysis.notices]))
