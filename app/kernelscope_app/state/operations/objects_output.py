"""What leaves Objects: exports, batches and the command line. All three are one batch task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from kernelscope.batch.object_finding import ObjectsTask, write_tables
from kernelscope.batch.object_items import Micrograph, items_for, micrographs_in
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.segmenting import inputs_at_risk
from kernelscope.batch.task import Item, Watch
from kernelscope.core.digests import file_digest
from kernelscope.core.notices import InputError, counted
from kernelscope.workflows import objects
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.objects import BatchSpec, Trained
from kernelscope.workflows.objects_corrections import CorrectedImage
from kernelscope.workflows.objects_exports import MODEL_NAME, write_model
from kernelscope.workflows.steps import Evaluator, Input
from kernelscope_app.state.batch_job import BatchChoice, run_batch
from kernelscope_app.state.operations.objects import ObjectsWork, model_in_use, section_of
from kernelscope_app.state.sections import ObjectsSection
from kernelscope_app.state.session import Session


@dataclass(frozen=True, kw_only=True)
class _OnShownPages(ObjectsTask):
    pages: tuple[tuple[Path, int], ...]  # of the images that are not at their first

    def __call__(self, item: Item, watch: Watch) -> list[Record]:
        spec = self.spec.with_values({"page": dict(self.pages).get(item.path, 1)})
        return ObjectsTask.__call__(replace(self, spec=spec), item, watch)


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


def _start(
    session: Session,
    output: Output,
    title: str,
    find_images: Callable[[], list[Micrograph]],
    *,
    folder: Path,
    kinds: list[str],
    skip_done: bool = False,
    is_export: bool = False,
) -> None:
    sources = session.document.contents.sources
    pages = [(work.item.path, work.marks.reading.page) for work in output.work]

    def make(get: Evaluator) -> Batch:
        images = find_images()
        items, _ = items_for(images, output.batch_spec(), masks=output.masks)
        task = _OnShownPages(
            spec=output.section.spec,
            folder=folder,
            kinds=tuple(kinds),
            model=output.saved_model(lambda: folder, get),
            pages=tuple((path, page) for path, page in pages if page > 1),
            protected=inputs_at_risk([*sources, *(image.path for image in images)], folder),
        )
        return Batch(task, items, output=folder, skip_done=skip_done)

    def finish(batch: Batch, _get: Evaluator) -> None:
        write_tables(batch, folder)

    run_batch(session, title, folder, make, finish, is_export=is_export)


def export(session: Session, output: Output, folder: Path, kinds: list[str]) -> None:
    """Open images, each at its shown page and with its corrections."""

    def find_images() -> list[Micrograph]:
        return [image for work in output.work for image in micrographs_in(work.item.path)]

    title = f"Export {counted(len(output.work), 'image')}"
    _start(session, output, title, find_images, folder=folder, kinds=kinds, is_export=True)


def apply_to_folder(session: Session, output: Output, choice: BatchChoice) -> None:
    """Those of its images that are open get their corrections."""
    _start(
        session,
        output,
        f"Batch of {choice.source.name}",
        lambda: micrographs_in(choice.source),
        folder=choice.output,
        kinds=choice.kinds,
        skip_done=choice.skip_done,
    )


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
