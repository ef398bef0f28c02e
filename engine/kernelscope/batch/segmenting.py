"""Segment as a batch's task."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelscope.batch.records import Record, recorded
from kernelscope.batch.task import Item, Watch, saved_model
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.workflows import segment
from kernelscope.workflows.images import image_of
from kernelscope.workflows.segment import OverlaySettings, SegmentPlan, SegmentSpec
from kernelscope.workflows.segment_exports import page_stem, write_exports
from kernelscope.workflows.steps import Evaluator, Source


@dataclass(frozen=True, kw_only=True)
class SegmentTask:
    spec: SegmentSpec
    folder: Path
    kinds: tuple[str, ...]
    overlay: OverlaySettings = field(default_factory=OverlaySettings)
    all_pages: bool = False
    strokes: Path | None = None
    classes: Path | None = None
    tabulate: bool = False  # whether each record holds its rows of the combined table
    protected: frozenset[Path] = field(default=frozenset(), compare=False)  # never overwritten

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.strokes, self.classes) if path]

    @property
    def table_name(self) -> str:
        return "all-regions.csv" if self.spec.counting.objects is None else "all-objects.csv"

    def plan(self, path: Path, page: int) -> SegmentPlan:
        image = image_of(Source(path), replace(self.spec.reading, page=page))
        strokes = saved = None
        if self.strokes:
            strokes = segment.read_strokes.node(image=image, source=Source(self.strokes))
        if self.classes:
            saved = saved_model(segment.load_classes, self.classes)
        plan = segment.plan(image, self.spec, strokes=strokes, saved=saved)
        return replace(plan, overlay=self.overlay)

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        records = []
        page = last_page = self.spec.reading.page
        while page <= last_page:
            with recorded("image", item.path, watch(item.path.name)) as record:
                if item.stem != item.path.stem:
                    text = (
                        f"Another input has the same name, so this one is written as {item.stem}."
                    )
                    record.notices.append(Notice("info", "renamed", text))
                plan = self.plan(item.path, page)
                get = Evaluator()
                stem = item.stem
                if self.all_pages and get(plan.image).pages > 1:
                    last_page = get(plan.image).pages
                    stem = page_stem(stem, page)
                self._segment(plan, get, stem, record)
            records.append(record)
            page += 1
        return records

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
        record.notices += result.notices
        record.fields |= {
            "page": image.page,
            "pages": image.pages,
            "width": image.width,
            "height": image.height,
            "regions": regions,
            "features": self.spec.solve.features,
            "method": result.method,
            "eigenvalues": result.eigenvalues.tolist(),
            "outputs": {kind: str(path) for kind, path in written.items()},
        }
        found = counted(regions, "class" if result.classes else "region")
        if result.classes:
            record.fields["classes"] = {str(i): name for i, name in result.classes.names.items()}
        if plan.objects:
            record.fields["objects"] = int(get(plan.objects).max())
            found = counted(record.fields["objects"], "object")
        record.text = f"{image.path}: {found} -> {next(iter(written.values()), self.folder)}"
        if self.tabulate:
            table = get(plan.object_table or plan.region_table)
            rows = len(table["area_px"])
            record.table = {"image": [str(image.path)] * rows, "page": [image.page] * rows, **table}


def inputs_at_risk(inputs: Iterable[Path], folder: Path) -> frozenset[Path]:
    """Those that an export into `folder` could overwrite, by their place and their name."""
    place = folder.resolve()
    return frozenset(
        path
        for path in inputs
        if (path.name.count(".") > 1 or path.parent.suffix) and place in path.resolve().parents[:2]
    )
