"""Segment as a batch's task."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

from numpy.typing import NDArray

from kernelscope.batch import pages, stacks
from kernelscope.batch.records import Record, recorded
from kernelscope.batch.running import Batch
from kernelscope.batch.stacks import Stack
from kernelscope.batch.task import Item, Watch, Workers, saved_model
from kernelscope.batch.tiled.choice import TiledResult, can_be_held, goes_in_tiles, is_tiled
from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import UNNAMED, Layout
from kernelscope.io.paths import output_stems
from kernelscope.io.writing import refuse_inputs, write_csv
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.segmentation.classes.model import PaintedClasses
from kernelscope.workflows import segment
from kernelscope.workflows.images import image_of, layout_of
from kernelscope.workflows.segment import (
    Applied,
    OverlaySettings,
    PaintedImage,
    SegmentPlan,
    SegmentSpec,
)
from kernelscope.workflows.segment_exports import EXPORTS, page_stem, write_exports
from kernelscope.workflows.steps import Evaluator, Source

_STACKED = ("tiff", "ome-zarr")  # the exports that can hold axes and spacing
_COUNT_TABLE = "counts.csv"
_COUNT_COLUMNS = ("image", "count", "page", "error")


@dataclass(frozen=True, kw_only=True)
class SegmentTask:
    spec: SegmentSpec
    folder: Path
    kinds: tuple[str, ...]
    overlay: OverlaySettings = field(default_factory=OverlaySettings)
    all_pages: bool = False
    strokes: Path | None = None
    # By the stem of their image, which means the spec's page, or by that of their page.
    own_strokes: Mapping[str, Path] = field(default_factory=dict)
    classes: Path | None = None
    tabulate: bool = False  # whether each record holds its rows of the combined table
    # Painted classes need none, so they are solved for only if someone will read them.
    reports_eigenvalues: bool = field(default=False, compare=False)
    protected: frozenset[Path] = field(default=frozenset(), compare=False)  # never overwritten

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.strokes, self.classes, *self.own_strokes.values()) if path]

    @property
    def table_name(self) -> str:
        return "all-regions.csv" if self.spec.counting.objects is None else "all-objects.csv"

    def _painted_image(self, item: Item, page: int) -> PaintedImage:
        image = image_of(Source(item.path), replace(self.spec.reading, page=page))
        file = self.strokes
        if page == self.spec.reading.page:
            file = self.own_strokes.get(item.stem, file)
        file = self.own_strokes.get(page_stem(item.stem, page), file)
        strokes = segment.read_strokes.node(image=image, source=Source(file)) if file else None
        return PaintedImage(item.path.name, image, spec=self.spec, strokes=strokes)

    def _applied(self) -> Applied | None:
        if self.classes is None:
            return None
        return Applied.saved(saved_model(segment.load_classes, self.classes))

    def plan(self, item: Item, page: int) -> SegmentPlan:
        painted = self._painted_image(item, page)
        applied = self._applied()
        plan = segment.plan(painted.image, self.spec, strokes=painted.strokes, applied=applied)
        return replace(plan, overlay=self.overlay)

    def pooled_classes(self, items: Sequence[Item]) -> PaintedClasses:
        """Those that all of `own_strokes` teach, on top of any saved ones."""
        painted = [
            self._painted_image(item, page) for item in items for page in self._pages_painted(item)
        ]
        first = self._applied()
        if first is None:
            leader = next(filter(_has_two_classes, painted), painted[0])
            painted.remove(leader)
            first = segment.first_classes(leader)
        return Evaluator()(segment.pooled(first, painted).classes)

    def _pages_painted(self, item: Item) -> list[int]:
        numbers = {_page_named(stem, item) for stem in self.own_strokes}
        if item.stem in self.own_strokes:
            numbers.add(self.spec.reading.page)
        return sorted(filter(None, numbers))

    def write_tables(self, batch: Batch, path: Path) -> None:
        """The table of all regions or objects, and with objects the count of every image."""
        if not batch.has_results:
            return
        batch.write_table(path)
        if counts := self.counts_beside(path):
            write_csv(counts, _COUNT_COLUMNS, _count_rows(batch))

    def counts_beside(self, table: Path) -> Path | None:
        """Where the counts go, if any are written with this table."""
        counts = self.folder / _COUNT_TABLE
        is_taken = os.path.realpath(counts) == os.path.realpath(table)
        return None if is_taken or self.spec.counting.objects is None else counts

    def parts(self, item: Item) -> list[Item]:
        layout = pages.layout_of(item, self.spec.reading.axes)
        if layout is None or self.spec.reading.page > layout.pages:
            return [item]
        parts = pages.each_page(item, layout) if self.all_pages else [item]
        try:
            return [part._replace(tiled=self._is_tiled(part, layout)) for part in parts]
        except InputError:  # `in_tiles` says why
            return [item._replace(tiled=True)]

    def _is_tiled(self, item: Item, layout: Layout) -> bool:
        page = item.page or self.spec.reading.page
        series = layout.series_of(page)
        if not is_tiled(series, flat=True):
            return False
        from kernelscope.batch.tiled.classes import kinds_for, needing_whole

        plan = self.plan(item, page)
        kinds = [kind for kind in self.kinds if EXPORTS[kind].is_possible(plan)]
        saved = None
        if self.classes:
            saved = Evaluator()(saved_model(segment.load_classes, self.classes))
        needs = needing_whole(kinds_for(series, kinds), saved, strokes=plan.strokes is not None)
        return goes_in_tiles(item.path.name, series, flat=True, needs_whole=needs)

    def in_tiles(self, item: Item, watch: Watch, workers: Workers) -> list[Record]:
        from kernelscope.batch.tiled.classes import classify_in_tiles, kinds_for

        with recorded("image", item.path, watch(pages.title_of(item))) as record:
            stem = self._start(item, record)
            page = item.page or self.spec.reading.page
            layout = Evaluator()(layout_of(Source(item.path), self.spec.reading.axes))
            is_whole_file = self.all_pages and item.page is None
            for part in pages.each_page(item, layout) if is_whole_file else [item]:
                self._is_tiled(part, layout)  # refuses what can be neither held nor tiled
            assert self.classes
            plan = self.plan(item, page)
            series = layout.series_of(page)
            result = classify_in_tiles(
                item.path,
                self.spec.with_values({"page": page}),
                classes=self.classes,
                folder=self.folder,
                stem=stem,
                kinds=kinds_for(series, [k for k in self.kinds if EXPORTS[k].is_possible(plan)]),
                protected=[*self.protected, *self.files],
                processes=workers.processes,
                scheduler=workers.scheduler,
            )
            self._add_tiled_result(record, result, layout, page)
        return [record]

    def _add_tiled_result(
        self, record: Record, result: TiledResult, layout: Layout, page: int
    ) -> None:
        assert self.classes
        names = Evaluator()(saved_model(segment.load_classes, self.classes)).names
        series = layout.series_of(page)
        record.notices += pages.telling_of_others(
            result.notices, page, layout.pages, self.all_pages
        )
        record.fields |= {
            "page": page,
            "pages": layout.pages,
            "width": series.width,
            "height": series.height,
            "regions": len(names),
            "features": self.spec.solve.features,
            "method": None,
            "eigenvalues": [],
            "outputs": {kind: str(path) for kind, path in result.outputs.items()},
            "classes": {str(number): name for number, name in names.items()},
        }
        found = counted(len(names), "class")
        if self.spec.counting.objects is not None:
            record.fields["objects"] = result.count
            found = counted(result.count, "object")
        output = next(iter(result.outputs.values()))
        record.text = f"{pages.place_of(record, self.all_pages)}: {found} -> {output}"
        if self.tabulate:
            record.table = {"image": [record.fields["image"]], "page": [page]}
            record.table_file = str(result.rows)

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        with recorded("image", item.path, watch(pages.title_of(item))) as record:
            stem = self._start(item, record)
            plan = self.plan(item, item.page or self.spec.reading.page)
            self._segment(plan, Evaluator(), stem, record)
        return [record]

    def join(self, item: Item, parts: Sequence[Record]) -> None:
        """Labels that were exported page by page also become one stack."""
        if not all(part.ok for part in parts) or not set(self.kinds) & set(_STACKED):
            return
        layout = Evaluator()(layout_of(Source(item.path), self.spec.reading.axes))
        by_stack: dict[Stack, dict[int, Record]] = defaultdict(dict)
        for part in parts:
            page = part.fields["page"]
            stack = stacks.stack_of(item.stem, layout, page, flat=True)
            is_named = stack.series.size(UNNAMED) == 1
            if stack.is_joined and is_named and can_be_held(stack.series, flat=True):
                by_stack[stack][page] = part
        for (stack, by_page), kind in product(by_stack.items(), _STACKED):
            if kind not in self.kinds:
                continue
            path = self.folder / (stack.stem + EXPORTS[kind].suffix)
            refuse_inputs([path], [item.path, *self.protected, *self.files])
            with progress.stage("Export", kind):
                stacks.write_joined(
                    path,
                    partial(_exported_labels, by_page, kind),
                    stack=stack,
                    layout=layout,
                    pages=list(by_page),
                    measuring=MeasureSettings(),
                )
            parts[-1].fields["outputs"][f"{kind}-stack"] = str(path)

    def _start(self, item: Item, record: Record) -> str:
        """Gives the stem of its outputs."""
        if item.stem != output_stems([item.path])[0]:
            text = f"Another input has the same name, so this one is written as {item.stem}."
            record.notices.append(Notice("info", "renamed", text))
        if item.page is None:
            return item.stem
        record.fields["page"] = item.page
        return page_stem(item.stem, item.page)

    def _segment(self, plan: SegmentPlan, get: Evaluator, stem: str, record: Record) -> None:
        image = get(plan.image)
        if self.spec.counting.objects is not None and plan.objects is None:
            text = "Objects are parts of a painted class. Give strokes or classes."
            raise InputError("paint-more", text)
        protected = [*self.protected, *self.files]
        written = write_exports(
            plan, get, kinds=self.kinds, folder=self.folder, stem=stem, protected=protected
        )
        result = get(plan.result)
        regions = result.regions if result.painted else int(result.lookup(result.regions).max())
        is_solved = self.reports_eigenvalues or not result.painted
        record.notices += pages.telling_of_others(
            result.notices, image.page, image.pages, self.all_pages
        )
        record.fields |= {
            "page": image.page,
            "pages": image.pages,
            "width": image.width,
            "height": image.height,
            "regions": regions,
            "features": self.spec.solve.features,
            "method": result.method if is_solved else None,
            "eigenvalues": result.eigenvalues.tolist() if is_solved else [],
            "outputs": {kind: str(path) for kind, path in written.items()},
        }
        found = counted(regions, "class" if result.classes else "region")
        if result.classes:
            record.fields["classes"] = {str(i): name for i, name in result.classes.names.items()}
        if plan.objects:
            record.fields["objects"] = int(get(plan.objects).max())
            found = counted(record.fields["objects"], "object")
        output = next(iter(written.values()), self.folder)
        record.text = f"{pages.place_of(record, self.all_pages)}: {found} -> {output}"
        if self.tabulate:
            table = get(plan.object_table or plan.region_table)
            rows = len(table["area_px"])
            record.table = {"image": [str(image.path)] * rows, "page": [image.page] * rows, **table}


def _exported_labels(by_page: Mapping[int, Record], kind: str, page: int) -> NDArray:
    from kernelscope.io.images.opening import open_image

    return open_image(by_page[page].fields["outputs"][kind]).read().pixels[..., 0]


def _has_two_classes(painted: PaintedImage) -> bool:
    from kernelscope.segmentation.classes.marks import Marks

    get = Evaluator()
    return len(Marks.of(get(painted.image), get(painted.strokes)).painted_ids) > 1


def _count_rows(batch: Batch) -> Iterator[list[object]]:
    """A row for every image, whatever became of it."""
    for item, records, is_finished in batch.outcomes():
        for record in records:
            error = " ".join(notice.text for notice in record.errors)
            yield [str(item.path), record.fields.get("objects"), record.fields.get("page"), error]
        if not is_finished:
            yield [str(item.path), None, None, pages.NOT_FINISHED.text]


def _page_named(stem: str, item: Item) -> int | None:
    """The number, if this is the stem of one of the item's pages."""
    number = stem.rpartition("-")[2]
    is_its_page = number.isdecimal() and stem == page_stem(item.stem, int(number))
    return int(number) if is_its_page else None


def strokes_in(folder: Path, items: Sequence[Item]) -> dict[str, Path]:
    """The file of strokes for each image or page that has one there, by its stem."""
    suffix = EXPORTS["strokes"].suffix
    files = {item.stem: folder / (item.stem + suffix) for item in items}
    found = {stem: file for stem, file in files.items() if file.is_file()}
    for file in folder.glob(f"*.page-*{suffix}"):
        stem = file.name.removesuffix(suffix)
        if any(_page_named(stem, item) for item in items):
            found[stem] = file
    if items and not found:
        example = items[0].stem + suffix
        text = f"{folder} holds no strokes for these images. Name each like {example}."
        raise InputError("paint-more", text)
    return found


def inputs_at_risk(inputs: Iterable[Path], *folders: Path) -> frozenset[Path]:
    """Those that an export into a folder could overwrite: by their name there, or by a link."""
    places = {Path(os.path.realpath(folder)) for folder in folders}
    linked = {
        Path(os.path.realpath(entry))
        for place in places
        for entry in place.glob("*")
        if entry.is_symlink()
    }

    def is_at_risk(path: Path) -> bool:
        real = Path(os.path.realpath(path))
        if real in linked or real.parent in linked:
            return True
        is_named_so = real.name.count(".") > 1 or bool(real.parent.suffix)
        return is_named_so and not places.isdisjoint(real.parents[:2])

    return frozenset(filter(is_at_risk, inputs))
