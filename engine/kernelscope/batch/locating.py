"""Locate as a batch's task."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kernelscope.batch.records import Record, recorded
from kernelscope.batch.task import Item, Watch, saved_model
from kernelscope.core.notices import counted
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import locate
from kernelscope.workflows.exports import Writer
from kernelscope.workflows.images import image_of
from kernelscope.workflows.steps import Evaluator, Source, given


@dataclass(frozen=True, kw_only=True)
class LocateTask:
    detector: Path
    search: SearchSettings
    keep_findings: bool = False  # an evaluation needs every point's score

    @property
    def files(self) -> list[Path]:
        return [self.detector]

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        with recorded("image", item.path, watch(item.path.name)) as record:
            detector = saved_model(locate.load_detector, self.detector)
            image = image_of(Source(item.path))
            finding = Evaluator()(locate.search.node(image=image, detector=detector))
            objects = finding.objects(self.search.threshold)
            width, height = finding.size
            record.notices += finding.notices
            record.fields |= {
                "width": width,
                "height": height,
                "centroid": finding.centroid,
                "objects": objects,
            }
            if self.keep_findings:
                record.result = finding
            lines = [f"{item.path}: {counted(len(objects), 'object')}"]
            for found in objects:
                lines.append(f"  {found['score']:.2f} at {[round(side) for side in found['box']]}")
            record.text = "\n".join(lines)
        return [record]


def write_found(path: Path, write: Writer, records: Iterable[Record], label: str) -> None:
    """Write what a batch found, if it searched any image."""
    from kernelscope.io.exports.boxes import Detections

    images = [
        Detections(Path(fields["image"]), (fields["width"], fields["height"]), fields["objects"])
        for fields in (record.fields for record in records)
    ]
    if images:
        write(
            path, locate.LocatePlan(detections=given(locate.Detected(label, images))), Evaluator()
        )
