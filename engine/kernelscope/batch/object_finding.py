"""Objects as a batch's task, and the two tables that it ends with."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from kernelscope.batch.object_items import Own
from kernelscope.batch.records import Record, recorded
from kernelscope.batch.running import Batch
from kernelscope.batch.task import Item, Watch, saved_model
from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.image import Image
from kernelscope.data.objects import KEEP
from kernelscope.io.paths import COUNT_TABLE, OBJECT_TABLE
from kernelscope.io.writing import write_csv
from kernelscope.workflows import objects
from kernelscope.workflows.images import image_of
from kernelscope.workflows.objects import ObjectsPlan, ObjectsSpec
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.objects_corrections import fitting
from kernelscope.workflows.objects_exports import columns_of, write_exports
from kernelscope.workflows.segment_exports import page_stem
from kernelscope.workflows.steps import Evaluator, Input, Source, given

_COUNT_COLUMNS = (
    *("image", "count", "page", "pages", "diameter_px", "doubt", "corrections", "left_out"),
    *("channel", "pixel_size_um", "warnings", "error", "name", "path", "labels"),
)


@dataclass(frozen=True, kw_only=True)
class ObjectsTask:
    """Its items come from `items_for`, and bring each image's corrections, mask and boxes."""

    spec: ObjectsSpec  # its own corrections are never applied
    folder: Path
    kinds: tuple[str, ...]
    model: Path | None = None
    all_pages: bool = False
    protected: frozenset[Path] = field(default=frozenset(), compare=False)  # never overwritten

    @property
    def files(self) -> list[Path]:
        return [self.model] if self.model else []

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        records = []
        page = last_page = self.spec.reading.page
        while page <= last_page:
            with recorded("image", item.path, watch(item.path.name)) as record:
                record.fields["page"] = page
                _take_notices(item, record)
                plan, get = self.prepare(item, page, record)
                stem = item.stem
                if self.all_pages and get(plan.image).pages > 1:
                    last_page = get(plan.image).pages
                    stem = page_stem(stem, page)
                written = write_exports(
                    plan,
                    get,
                    kinds=self.kinds,
                    folder=self.folder,
                    stem=stem,
                    protected=[*self.protected, *self.files, *item.files],
                )
                self._report(plan, get, written, record)
            records.append(record)
            page += 1
        return records

    def prepare(self, item: Item, page: int, record: Record) -> tuple[ObjectsPlan, Evaluator]:
        """The window overrides this, to export the results that it holds."""
        corrected = cast(Own, item.own).corrected
        if self.all_pages:  # those of the other pages have their turn
            corrected = tuple(each for each in corrected if each.page == page)
        corrections, misfits = fitting(corrected, item.path, page)
        record.notices += misfits
        record.fields["corrections"] = sum(each.kind != KEEP for each in corrections.corrections)
        plan = objects.plan(
            image_of(Source(item.path), replace(self.spec.reading, page=page)),
            replace(self.spec, corrections=corrections),
            model=saved_model(objects.load_model, self.model) if self.model else None,
            mask=item.files[0] if item.files else None,
            boxes=self.boxes_of(item),
        )
        return plan, Evaluator()

    def boxes_of(self, item: Item) -> Input[ImageBoxes] | None:
        boxes = cast(Own, item.own).boxes
        return None if boxes is None else given(ImageBoxes(boxes))

    def _report(
        self, plan: ObjectsPlan, get: Evaluator, written: dict[str, Path], record: Record
    ) -> None:
        image = get(plan.image)
        detection = get(plan.detection)
        analysis = get(plan.analysis)
        count = len(analysis.table)
        notices = objects.notices_of(image, detection, analysis)
        record.notices += [notice for notice in notices if notice.code != "pages"]
        if image.pages > 1 and not self.all_pages:
            record.notices.append(_one_page_only(image))
        size = analysis.pixel_size
        record.fields |= {
            "objects": count,
            "pages": image.pages,
            "width": image.width,
            "height": image.height,
            "diameter": round(detection.diameter, 1) or None,
            "doubt": None if plan.mask or plan.boxes else round(detection.doubt, 3),
            "left_out": analysis.left_out,
            "channel": detection.channel or None,
            "pixel_size": size._asdict() if size else None,
            "outputs": {kind: str(path) for kind, path in written.items()},
        }
        if plan.mask:
            record.fields["mask"] = str(plan.mask)
        place = f"{image.path}, page {image.page}" if image.pages > 1 else image.path
        output = next(iter(written.values()), self.folder)
        record.text = f"{place}: {_sentence(record.fields)} -> {output}"
        record.table = {"image": [str(image.path)] * count, "page": [image.page] * count}
        record.table |= columns_of(analysis.table)


def _take_notices(item: Item, record: Record) -> None:
    for notice in cast(Own, item.own).notices:
        if notice.level == "error":
            raise InputError(notice.code, notice.text)
        record.notices.append(notice)


def _one_page_only(image: Image) -> Notice:
    text = (
        f"Only page {image.page} of {image.pages} was done. For another page or for each, "
        "use --page N or --page all."
    )
    return Notice("warning", "one-page", text)


def _sentence(fields: dict[str, Any]) -> str:
    """Such as '31 objects in DAPI, about 24 px across, after 2 corrections'."""
    parts = [counted(fields["objects"], "object")]
    if fields["channel"]:
        parts[0] += f" in {fields['channel']}"
    if fields["objects"] and fields["diameter"]:
        parts.append(f"about {fields['diameter']:.0f} px across")
    if fields["corrections"]:
        parts.append(f"after {counted(fields['corrections'], 'correction')}")
    if fields["left_out"]:
        parts.append(f"not counting {fields['left_out']:,} that the filters left out")
    return ", ".join(parts)


def _texts(record: Record, level: str) -> str:
    return " ".join(notice.text for notice in record.notices if notice.level == level)


def _count_row(record: Record, folder: Path) -> dict[str, Any]:
    fields = record.fields
    if not record.ok:
        return {"page": fields.get("page"), "error": _texts(record, "error")}
    labels = fields["outputs"].get("labels")
    copied = ("page", "pages", "doubt", "corrections", "left_out", "channel")
    return {name: fields[name] for name in copied} | {
        "count": fields["objects"],
        "diameter_px": fields["diameter"],
        "pixel_size_um": fields["pixel_size"] and float(f"{fields['pixel_size']['x']:.10g}"),
        "warnings": _texts(record, "warning"),
        "labels": labels and Path(labels).relative_to(folder).as_posix(),
    }


def _count_rows(batch: Batch, folder: Path) -> Iterator[list[Any]]:
    for item, records in batch.outcomes():
        source = {
            "image": str(item.path),
            "name": cast(Own, item.own).name,
            "path": os.path.abspath(item.path),
        }
        rows = [_count_row(record, folder) for record in records]
        for row in rows or [{"error": "The batch was stopped before this image."}]:
            cells = source | row
            yield [cells.get(name) for name in _COUNT_COLUMNS]


def write_tables(batch: Batch, folder: Path) -> None:
    """A row for every object, and one for every image, whatever became of it."""
    batch.write_table(folder / OBJECT_TABLE, first_columns=("image", "page", "object"))
    write_csv(folder / COUNT_TABLE, _COUNT_COLUMNS, _count_rows(batch, folder))
    if len({record.fields["pixel_size"] is None for record in batch.successes()}) > 1:
        text = (
            "Only some images state a pixel size. Their sizes, and any limits on area, are in µm; "
            f"those of the others are in pixels. {COUNT_TABLE} tells which is which."
        )
        progress.announce(Notice("warning", "mixed-units", text))
