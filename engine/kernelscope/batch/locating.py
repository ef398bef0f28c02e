"""Locate as a batch's task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelscope.batch import pages
from kernelscope.batch.records import Record, recorded
from kernelscope.batch.running import Batch
from kernelscope.batch.task import Item, Watch, saved_model
from kernelscope.core.notices import InputError, counted
from kernelscope.io.exports.boxes import Detections, counts_of
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import locate
from kernelscope.workflows.images import WHOLE_FIRST_PAGE, ImageReading, image_of
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope.workflows.steps import Evaluator, Source, given


@dataclass(frozen=True, kw_only=True)
class LocateTask:
    detector: Path
    search: SearchSettings
    reading: ImageReading = WHOLE_FIRST_PAGE
    all_pages: bool = False
    keep_findings: bool = False  # an evaluation needs every point's score

    @property
    def files(self) -> list[Path]:
        return [self.detector]

    def parts(self, item: Item) -> list[Item]:
        if not self.all_pages:
            return [item]
        return pages.each_page(item, pages.layout_of(item, self.reading.axes))

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        with recorded("image", item.path, watch(pages.title_of(item))) as record:
            page = record.fields["page"] = item.page or self.reading.page
            detector = saved_model(locate.load_detector, self.detector)
            get = Evaluator()
            read = image_of(Source(item.path), replace(self.reading, page=page))
            finding = get(locate.search.node(image=read, detector=detector))
            image = get(read)
            objects = finding.objects_by(self.search)
            counts = counts_of(objects, finding.class_names)
            width, height = finding.size
            record.notices += pages.telling_of_others(
                finding.notices, page, image.pages, self.all_pages
            )
            record.fields |= {
                "pages": image.pages,
                "width": width,
                "height": height,
                "centroid": finding.centroid,
                "counts": counts,
                "objects": objects,
            }
            if self.keep_findings:
                record.result = finding
            record.text = _described(pages.place_of(record, self.all_pages), objects, counts)
        return [record]


def _described(place: str, objects: Sequence[Mapping[str, Any]], counts: dict[str, int]) -> str:
    title = f"{place}: {counted(len(objects), 'object')}"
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
    if not batch.has_results:
        return
    images = []
    failed = []
    for item, records, is_finished in batch.outcomes():
        for record in records:
            fields = record.fields
            if record.ok:
                size = fields["width"], fields["height"]
                page = fields["page"] if fields["pages"] > 1 else None
                images.append(Detections(item.path, size, fields["objects"], page=page))
            elif fields.get("page", 1) > 1:
                error = record.errors[0]
                failed.append(
                    (item.path, error._replace(text=f"Page {fields['page']}: {error.text}"))
                )
            else:
                failed.append((item.path, record.errors[0]))
        if not is_finished:
            failed.append((item.path, pages.NOT_FINISHED))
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
