"""Objects as a batch's task, and the two tables that it ends with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import cast

from kernelscope.batch import object_records, pages, stacks
from kernelscope.batch.object_items import Own
from kernelscope.batch.records import Record, recorded
from kernelscope.batch.running import Batch
from kernelscope.batch.stacks import Stack
from kernelscope.batch.task import Item, Watch, Workers, saved_model
from kernelscope.batch.tiled.choice import goes_in_tiles, is_tiled
from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.axes import DEPTH, Layout
from kernelscope.data.objects import KEEP
from kernelscope.data.source import check_page
from kernelscope.io.paths import COUNT_TABLE, OBJECT_TABLE
from kernelscope.io.writing import refuse_inputs
from kernelscope.workflows import objects
from kernelscope.workflows.images import layout_of
from kernelscope.workflows.objects import ObjectsPlan, ObjectsSpec
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.objects_corrections import fitting
from kernelscope.workflows.objects_exports import EXPORTS, LABEL_FIELDS, write_exports
from kernelscope.workflows.segment_exports import page_stem
from kernelscope.workflows.steps import Evaluator, Input, Source, given

_MOST_DRIFT = 1.5  # of the diameters in one time series, as the largest over the smallest


@dataclass(frozen=True, kw_only=True)
class ObjectsTask:
    """Its items come from `items_for`, and bring each image's corrections, mask and boxes."""

    spec: ObjectsSpec  # its own corrections are never applied
    folder: Path
    kinds: tuple[str, ...]
    model: Path | None = None
    all_pages: bool = False  # or else only the plane or volume of the spec's page
    files_by_page: bool = False  # or else the labels of all frames are joined into a stack
    may_tile: bool = True  # false where `prepare` gives results that are held already
    protected: frozenset[Path] = field(default=frozenset(), compare=False)  # never overwritten

    @property
    def files(self) -> list[Path]:
        return [self.model] if self.model else []

    def spec_of(self, item: Item) -> ObjectsSpec:
        """With the item's page. The window overrides this, since each file has its own axes."""
        spec = self.spec if item.page is None else self.spec.with_values({"page": item.page})
        return spec if self.boxes_of(item) is None else spec.with_values({"flat": True})

    def parts(self, item: Item) -> list[Item]:
        """Each volume or flat frame."""
        spec = self.spec_of(item)
        is_refused = any(notice.level == "error" for notice in cast(Own, item.own).notices)
        layout = None if is_refused else pages.layout_of(item, spec.reading.axes)
        if layout is None or spec.reading.page > layout.pages:
            return [item]
        every_page = range(1, layout.pages + 1)
        tops = list(every_page if spec.finding.flat else layout.first_pages())
        parts = [item]
        if len(tops) > 1 and self.all_pages and self.boxes_of(item) is None:
            parts = [item._replace(page=page) for page in tops]
        try:
            return [
                part._replace(tiled=self._is_tiled(part, layout, part.page or spec.reading.page))
                for part in parts
            ]
        except InputError:  # `in_tiles` says why
            return [item._replace(tiled=True)]

    def _is_tiled(self, item: Item, layout: Layout, page: int) -> bool:
        series = layout.series_of(page)
        has_boxes = self.boxes_of(item) is not None
        flat = self.spec.finding.flat or has_boxes
        if not (self.may_tile and is_tiled(series, flat)):
            return False
        from kernelscope.batch.tiled.objects import needing_whole

        needs = needing_whole(
            self.kinds,
            mask=_mask_of(item),
            corrected=bool(cast(Own, item.own).corrected),
            boxes=has_boxes,
        )
        return goes_in_tiles(item.path.name, series, flat, needs)

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        with recorded("image", item.path, watch(pages.title_of(item))) as record:
            spec, layout = self._start(item, record)
            plan, get = self.prepare(item, record.fields["page"], record)
            stack = self._stack_of(item, layout, spec)
            if stack and stack.is_joined:
                written = self._write_part(plan, get, item, stack, record)
            else:
                written = self._write(
                    plan, get, item, self.kinds, stack.stem if stack else item.stem
                )
            object_records.add_result(record, plan, get)
            object_records.add_outputs(record, written, self.folder)
        return [record]

    def in_tiles(self, item: Item, watch: Watch, workers: Workers) -> list[Record]:
        """Frames of this size are not joined: each has its own files."""
        from kernelscope.batch.tiled.objects import find_in_tiles

        with recorded("image", item.path, watch(pages.title_of(item))) as record:
            spec, layout = self._start(item, record)
            page = record.fields["page"]
            for each in layout.first_pages() if item.page is None and self.all_pages else [page]:
                self._is_tiled(item, layout, each)  # refuses what can be neither held nor tiled
            stem = item.stem
            if stack := self._stack_of(item, layout, spec):
                stem = page_stem(stem, page) if stack.is_joined else stack.stem
            result = find_in_tiles(
                item.path,
                spec.with_values({"page": page, "corrections": ()}),
                model=self.model,
                mask=_mask_of(item),
                folder=self.folder,
                stem=stem,
                kinds=self.kinds,
                protected=self._protected(item),
                processes=workers.processes,
                scheduler=workers.scheduler,
            )
            series = layout.series_of(page)
            planes = 1 if spec.finding.flat else series.size(DEPTH)
            object_records.add_tiled_result(record, result, (planes, series.height, series.width))
            object_records.add_outputs(record, result.outputs, self.folder)
        return [record]

    def _start(self, item: Item, record: Record) -> tuple[ObjectsSpec, Layout]:
        spec = self.spec_of(item)
        page = record.fields["page"] = spec.reading.page
        _take_notices(item, record)
        layout = _layout_of(item, spec)
        check_page(item.path.name, page, layout.pages)
        done = layout.volume_pages(page) if objects.is_volume(layout, spec) else (page,)
        object_records.add_position(record, layout, done[0], spec)
        if item.page is None and len(done) < layout.pages:
            has_boxes = self.boxes_of(item) is not None
            record.notices.append(_on_the_rest(done, layout, has_boxes=has_boxes))
        return spec, layout

    def _stack_of(self, item: Item, layout: Layout, spec: ObjectsSpec) -> Stack | None:
        """None if the item is all that is done of its file."""
        if item.page is None:
            return None
        if self.files_by_page:
            stem = page_stem(item.stem, item.page)
            return Stack(stem, layout.series_of(item.page), is_joined=False)
        return stacks.stack_of(item.stem, layout, item.page, spec.finding.flat)

    def _protected(self, item: Item) -> list[Path]:
        return [*self.protected, *self.files, *item.files]

    def _write(
        self, plan: ObjectsPlan, get: Evaluator, item: Item, kinds: Sequence[str], stem: str
    ) -> dict[str, Path]:
        protected = self._protected(item)
        return write_exports(
            plan, get, kinds=kinds, folder=self.folder, stem=stem, protected=protected
        )

    def _write_part(
        self, plan: ObjectsPlan, get: Evaluator, item: Item, stack: Stack, record: Record
    ) -> dict[str, Path]:
        """Its labels are kept for `join`. Any other export is a file for this page."""
        assert item.page
        joined = {
            kind: self.folder / (stack.stem + EXPORTS[kind].suffix)
            for kind in self.kinds
            if kind in LABEL_FIELDS and EXPORTS[kind].is_possible(plan)
        }
        refuse_inputs(joined.values(), self._protected(item))
        others = [kind for kind in self.kinds if kind not in LABEL_FIELDS]
        written = self._write(plan, get, item, others, page_stem(item.stem, item.page))
        record.kept = list(map(str, written.values()))
        analysis = get(plan.analysis)
        if labels := {LABEL_FIELDS[kind]: getattr(analysis, LABEL_FIELDS[kind]) for kind in joined}:
            record.kept.append(str(stacks.keep(self.folder, stack, item.page, labels)))
        return joined | written

    def join(self, item: Item, parts: Sequence[Record]) -> None:
        """If some frames failed, the others stay kept, so that a rerun does only those."""
        spec = self.spec_of(item)
        layout = _layout_of(item, spec)
        by_stack = defaultdict(list)
        for part in parts:
            if part.ok and part.kept is not None:
                page = part.fields["page"]
                stack = stacks.stack_of(item.stem, layout, page, spec.finding.flat)
                by_stack[stack].append(part)
        for stack, its_parts in by_stack.items():
            outputs = its_parts[0].fields["outputs"]
            for kind in outputs.keys() & LABEL_FIELDS.keys():
                with progress.stage("Export", kind):
                    stacks.write_joined(
                        Path(outputs[kind]),
                        partial(stacks.kept_labels, self.folder, stack, LABEL_FIELDS[kind]),
                        stack=stack,
                        layout=layout,
                        pages=[part.fields["page"] for part in its_parts],
                        measuring=spec.measuring,
                    )
        if all(part.ok for part in parts):
            for stack in by_stack:
                stacks.discard_kept(self.folder, stack)

    def prepare(self, item: Item, page: int, record: Record) -> tuple[ObjectsPlan, Evaluator]:
        """The window overrides this, to export the results that it holds."""
        corrected = cast(Own, item.own).corrected
        if item.page is not None:  # those of the other pages have their turn
            corrected = tuple(each for each in corrected if each.page == page)
        corrections, misfits = fitting(corrected, item.path, page)
        record.notices += misfits
        record.fields["corrections"] = sum(each.kind != KEEP for each in corrections.corrections)
        spec = replace(self.spec_of(item), corrections=corrections)
        plan = objects.plan(
            objects.input_of(Source(item.path), _layout_of(item, spec), spec),
            spec,
            model=saved_model(objects.load_model, self.model) if self.model else None,
            mask=_mask_of(item),
            boxes=self.boxes_of(item),
        )
        return plan, Evaluator()

    def boxes_of(self, item: Item) -> Input[ImageBoxes] | None:
        boxes = cast(Own, item.own).boxes
        return None if boxes is None else given(ImageBoxes(boxes))


def _mask_of(item: Item) -> Path | None:
    return item.files[0] if item.files else None


def _layout_of(item: Item, spec: ObjectsSpec) -> Layout:
    return Evaluator()(layout_of(Source(item.path), spec.reading.axes))


def _take_notices(item: Item, record: Record) -> None:
    for notice in cast(Own, item.own).notices:
        if notice.level == "error":
            raise InputError(notice.code, notice.text)
        record.notices.append(notice)


def _on_the_rest(done: Sequence[int], layout: Layout, *, has_boxes: bool) -> Notice:
    what = f"page {done[0]}" if len(done) == 1 else f"the volume at page {done[0]}"
    advice = "Without --page, all are."
    if len(done) < layout.series_of(done[0]).size(DEPTH):
        advice += " With --no-flat, the volume that it lies in is."
    if has_boxes:
        advice = "Boxes belong to one page; choose another with --page N."
    return Notice("warning", "one-page", f"Only {what} of {layout.pages} was done. {advice}")


def write_tables(batch: Batch, folder: Path) -> None:
    """A row for every object, and one for every image or frame, whatever became of it."""
    if not batch.has_results:
        return
    batch.write_table(folder / OBJECT_TABLE, first_columns=("image", "page", "object"))
    object_records.write_counts(batch, folder / COUNT_TABLE)
    if len({record.fields["pixel_size"] is None for record in batch.successes()}) > 1:
        text = (
            "Only some images state a pixel size. Their sizes, and any limits on area, are in µm; "
            f"those of the others are in pixels. {COUNT_TABLE} tells which is which."
        )
        progress.announce(Notice("warning", "mixed-units", text))
    _warn_of_drifting_sizes(batch)


def _warn_of_drifting_sizes(batch: Batch) -> None:
    """Counts over time would show the estimate's changes as the sample's."""
    diameters = defaultdict(list)
    for record in batch.successes():
        fields = record.fields
        is_searched = fields["doubt"] is not None
        if "frame" in fields and is_searched and fields["objects"] and fields["diameter"]:
            diameters[record.name, fields.get("series")].append(fields["diameter"])
    for (name, _), sizes in diameters.items():
        if max(sizes) > _MOST_DRIFT * min(sizes):
            text = (
                f"{name}: the objects' size was estimated in each frame, at {min(sizes):.0f} to "
                f"{max(sizes):.0f} px. Unless they grow or shrink, give a diameter, so that the "
                "frames' counts can be compared."
            )
            progress.announce(Notice("warning", "drifting-size", text))
