"""What leaves Objects: exports, batches and the command line. Each is a batch of one task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from kernelscope.batch.object_finding import ObjectsTask, write_tables
from kernelscope.batch.object_items import items_for, micrographs_in
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.segmenting import inputs_at_risk
from kernelscope.batch.task import Item, Watch
from kernelscope.core.digests import file_digest
from kernelscope.core.notices import InputError, counted
from kernelscope.workflows import objects
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.objects import BatchSpec, ObjectsPlan, Trained
from kernelscope.workflows.objects_corrections import CorrectedImage
from kernelscope.workflows.objects_exports import MODEL_NAME, write_model
from kernelscope.workflows.steps import Evaluator, Input
from kernelscope_app.state.batch_job import BatchChoice, run_batch
from kernelscope_app.state.operations.objects import ObjectsWork, edits_of, model_in_use, section_of
from kernelscope_app.state.sections import ObjectsSection
from kernelscope_app.state.session import Session, with_unchanged_sources
from kernelscope_app.state.store import ResultStore


@dataclass(frozen=True, kw_only=True)
class _OnShownPages(ObjectsTask):
    pages: tuple[tuple[Path, int], ...]  # of the images that are not at their first

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        spec = self.spec.with_values({"page": dict(self.pages).get(item.path, 1)})
        return ObjectsTask.__call__(replace(self, spec=spec), item, watch)


@dataclass(frozen=True, kw_only=True)
class _AsShown(ObjectsTask):
    """Takes the store's results, so it runs only in the window's process."""

    work: Mapping[Path, ObjectsWork] = field(compare=False)
    store: ResultStore = field(compare=False)

    def prepare(self, item: Item, page: int, record: Record) -> tuple[ObjectsPlan, Evaluator]:
        work = self.work[item.path]
        record.fields["page"] = work.marks.reading.page
        record.fields["corrections"] = len(edits_of(work.marks.shown))
        if work.problem:
            raise InputError(work.problem.code, work.problem.text)
        get = self.store.evaluator()
        with_unchanged_sources(lambda get: get(work.plan.analysis), get)
        return work.plan, get


class Output(NamedTuple):
    """The tab's state at one moment, for the compute thread."""

    section: ObjectsSection
    model: Input[Trained] | None
    work: Sequence[ObjectsWork]
    contents: dict[Path, str]  # of the files, as they were read

    @property
    def masks(self) -> Path | None:
        return Path(self.section.masks) if self.section.masks else None

    def batch_spec(self) -> BatchSpec:
        corrected = [
            CorrectedImage(
                path=work.item.path,
                content=self.contents.get(work.item.path) or file_digest(work.item.path),
                corrections=work.marks.shown,
                page=work.marks.reading.page,
            )
            for work in self.work
            if work.marks.shown.corrections
        ]
        return objects.for_batch(self.section.spec, corrected)

    def saved_model(self, folder: Folder, get: Evaluator) -> Path | None:
        if self.model is None:
            return None
        path = folder() / MODEL_NAME
        write_model(path, get(self.model))
        return path


def output_of(session: Session, work: Sequence[ObjectsWork]) -> Output:
    return Output(section_of(session), model_in_use(session), work, session.store.contents)


def _write_tables_in(folder: Path) -> Callable[[Batch, Evaluator], None]:
    return lambda batch, _get: write_tables(batch, folder)


def export(session: Session, output: Output, folder: Path, kinds: list[str]) -> None:
    """Open images as they are shown. What is out of date or unloaded is worked out first."""
    sources = session.document.contents.sources

    def make(get: Evaluator) -> Batch:
        images = [image for work in output.work for image in micrographs_in(work.item.path)]
        items, _ = items_for(images, BatchSpec(), masks=output.masks)
        task = _AsShown(
            spec=output.section.spec,
            folder=folder,
            kinds=tuple(kinds),
            model=output.saved_model(lambda: folder, get),
            protected=inputs_at_risk(sources, folder),
            work={work.item.path: work for work in output.work},
            store=session.store,
        )
        return Batch(task, items, output=None)

    title = f"Export {counted(len(output.work), 'image')}"
    run_batch(session, title, folder, make, _write_tables_in(folder), is_export=True)


def apply_to_folder(session: Session, output: Output, choice: BatchChoice) -> None:
    """Those of its images that are open get their page and their corrections."""
    sources = session.document.contents.sources
    pages = [(work.item.path, work.marks.reading.page) for work in output.work]
    folder = choice.output

    def make(get: Evaluator) -> Batch:
        images = micrographs_in(choice.source)
        items, _ = items_for(images, output.batch_spec(), masks=output.masks)
        task = _OnShownPages(
            spec=output.section.spec,
            folder=folder,
            kinds=tuple(choice.kinds),
            model=output.saved_model(lambda: folder, get),
            protected=inputs_at_risk([*sources, *(image.path for image in images)], folder),
            pages=tuple((path, page) for path, page in pages if page > 1),
        )
        return Batch(task, items, output=folder, skip_done=choice.skip_done)

    run_batch(session, f"Batch of {choice.source.name}", folder, make, _write_tables_in(folder))


def _is_all_of(folder: Path, paths: list[Path]) -> bool:
    try:
        return {image.path for image in micrographs_in(folder)} == set(paths)
    except InputError:
        return False


def command(output: Output, get: Evaluator, folder: Folder) -> list[object]:
    """A command takes one page number, which all of these images must be at."""
    paths = [work.item.path for work in output.work]
    home = paths[0].parent
    inputs = [home] if len(paths) > 1 and _is_all_of(home, paths) else paths
    words: list[object] = [objects.COMMAND, *inputs, "-o", home / "results"]
    if output.masks:
        words += ["--masks", output.masks]
    if model := output.saved_model(folder, get):
        words += ["--model", model]
    # The model holds its own features and seed.
    learning = objects.ObjectsSpec().learning.values()
    spec = output.batch_spec().with_values({"page": output.work[0].marks.reading.page, **learning})
    return [*words, *flags(objects.COMMAND, spec, folder)]
