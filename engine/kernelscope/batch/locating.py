"""Locate as a batch's task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelscope.batch.records import Record, recorded
from kernelscope.batch.running import Batch
from kernelscope.batch.task import Item, Watch, saved_model
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.io.exports.boxes import Detections, counts_of
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import locate
from kernelscope.workflows.images import WHOLE_FIRST_PAGE, ImageReading, image_of
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope.workflows.steps import Evaluator, Source, given

_NOT_FINISHED = Notice("error", "stopped", "The run was stopped before this image.")


@dataclass(frozen=True, kw_only=True)
class LocateTask:
    detector: Path
    search: SearchSettings
    reading: ImageReading = WHOLE_FIRST_PAGE
    keep_findings: bool = False  # an evaluation needs every point's score

    @property
    def files(self) -> list[Path]:
        return [self.detector]

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        with recorded("image", item.path, watch(item.path.name)) as record:
            detector = saved_model(locate.load_detector, self.detector)
            image = image_of(Source(item.path), self.reading)
            finding = Evaluator()(locate.search.node(image=image, detector=detector))
            objects = finding.objects_by(self.search)
            counts = counts_of(objects, finding.class_names)
            width, height = finding.size
            record.notices += finding.notices
            record.fields |= {
                "width": width,
                "height": height,
                "centroid": finding.centroid,
                "counts": counts,
                "objects": objects,
            }
            if self.keep_findings:
                record.result = finding
            record.text = _described(item.path, objects, counts)
        return [record]


def _described(image: Path, objects: Sequence[Mapping[str, Any]], counts: dict[str, int]) -> str:
    title = f"{image}: {counted(len(objects), 'object')}"
    if len(counts) > 1:
        title += f" ({', '.join(f'{name}: {count:,}' for name, count in counts.items())})"
    lines = [title]
    for found in objects:
        sides = [round(side) for side in found["box"]]
        lines.append(f"  {found['score']:.2f} at {sides} {found['class']}")
    return "\n".join(lines)


def write_found(batch: Batch, classes: Sequence[str], outputs: Mapping[str, Path]) -> None:
    """Write what a batch found. `outputs` has a path for the id of each export that is wanted.

    If no image was searched, only the counts are written, which say why.
    """
    images = []
    failed = []
    for item, records in batch.outcomes():
        if records and records[0].ok:
            fields = records[0].fields
            size = fields["width"], fields["height"]
            images.append(Detections(item.path, size, fields["objects"]))
        else:
            failed.append((item.path, records[0].errors[0] if records else _NOT_FINISHED))
    detected = locate.Detected(tuple(classes), images, failed=tuple(failed))
    plan = locate.LocatePlan(detections=given(detected))
    refusals = []
    for kind, path in outputs.items():
        if images or (failed and kind == "counts"):
            try:
                EXPORTS[kind].run(path, plan, Evaluator())
            except InputError as error:  # the other exports are still worth having
                refusals.append(error)
    if refusals:
        raise refusals[0]
