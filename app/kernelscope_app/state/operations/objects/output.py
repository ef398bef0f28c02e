"""What leaves Objects: exports, batches and the command line. Each is a batch of one task."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from kernelscope.batch.object_finding import ObjectsTask, write_tables
from kernelscope.batch.object_items import items_for, micrographs_in
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.segmenting import inputs_at_risk
from kernelscope.batch.task import Item, Watch, saved_model
from kernelscope.core.digests import file_digest
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.boxes import Box
from kernelscope.io.exports.boxes import Boxed, write_coco
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import locate, objects
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.objects import BatchSpec, ObjectsPlan, Trained
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.objects_corrections import CorrectedImage
from kernelscope.workflows.objects_exports import MODEL_NAME, write_model
from kernelscope.workflows.steps import Evaluator, Input
from kernelscope_app.state.batch_job import BatchChoice, run_batch
from kernelscope_app.state.document import NO_ITEM
from kernelscope_app.state.operations.box_outlines import NO_BOXES, boxes_in
from kernelscope_app.state.operations.locate import detector_in_use
from kernelscope_app.state.operations.objects import (
    ObjectsWork,
    edits_of,
    model_in_use,
    section_of,
    takes_boxes,
)
from kernelscope_app.state.operations.reading import reading_of
from kernelscope_app.state.sections import LOCATE, MARKS, ObjectsSection
from kernelscope_app.state.session import Session, with_unchanged_sources
from kernelscope_app.state.store import ResultStore


class _Searching(NamedTuple):
    detector: Path
    reading: ImageReading
    search: SearchSettings


@dataclass(frozen=True, kw_only=True)
class _OnShownPages(ObjectsTask):
    pages: tuple[tuple[Path, int], ...]  # of the images that are not at their first
    searching: _Searching | None = None  # for the images that bring no boxes

    @property
    def files(self) -> list[Path]:
        return [self.searching.detector] if self.searching else super().files

    def boxes_of(self, item: Item) -> Input[ImageBoxes] | None:
        if (own := super().boxes_of(item)) or self.searching is None:
            return own
        saved, reading, settings = self.searching
        detector = saved_model(locate.load_detector, saved)
        found = boxes_in(item.path, reading, MARKS.default, detector, settings)
        assert not isinstance(found, Notice)
        return found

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
        record.fields["page"] = work.page
        record.fields["corrections"] = len(edits_of(work.corrections))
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
                corrections=work.corrections,
                page=work.page,
            )
            for work in self.work
            if work.corrections.corrections
        ]
        return objects.for_batch(self.section.spec, corrected)

    def boxes(self, get: Evaluator) -> list[Boxed]:
        """Of the images that have some, and can be read and searched."""
        images = []
        for work in self.work:
            if work.plan.boxes is not None:
                with suppress(InputError):
                    boxes = get(work.plan.boxes).boxes
                    image = get(work.plan.image)
                    images.append(Boxed(work.item.path, (image.width, image.height), boxes))
        return images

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
    """Those of its images that are open get their page, their boxes and their corrections."""
    sources = session.document.contents.sources
    pages = [(work.item.path, work.page) for work in output.work]
    folder = choice.output
    of_boxes = takes_boxes(output.section)
    detector = detector_in_use(session) if of_boxes else None
    shown = session.document.current
    searching = _Searching(
        detector=folder / "detector.npz",
        reading=ImageReading(channels=reading_of(session, shown).channels if shown else None),
        search=session.document.get(NO_ITEM, LOCATE).spec.search,
    )

    def make(get: Evaluator) -> Batch:
        from kernelscope.io.models.detector import save_detector

        images = micrographs_in(choice.source)
        boxes: dict[Path, tuple[Box, ...] | Notice] = {}
        if detector:
            save_detector(get(detector).detector, searching.detector)
        elif of_boxes:
            boxes = {image.path: NO_BOXES for image in images}
        boxes |= {image.path: tuple(image.boxes) for image in output.boxes(get)}
        items, _ = items_for(images, output.batch_spec(), masks=output.masks, boxes=boxes)
        task = _OnShownPages(
            spec=output.section.spec,
            folder=folder,
            kinds=tuple(choice.kinds),
            model=output.saved_model(lambda: folder, get),
            protected=inputs_at_risk([*sources, *(image.path for image in images)], folder),
            pages=tuple((path, page) for path, page in pages if page > 1),
            searching=searching if detector else None,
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
    if takes_boxes(output.section):
        box_file = folder() / "boxes.json"
        images = output.boxes(get)
        classes = dict.fromkeys(box.label for image in images for box in image.boxes)
        write_coco(box_file, images, list(classes), found=False)
        words += ["--boxes", box_file]
    if model := output.saved_model(folder, get):
        words += ["--model", model]
    # The model holds its own features and seed.
    learning = objects.ObjectsSpec().learning.values()
    spec = output.batch_spec().with_values({"page": output.work[0].page, **learning})
    return [*words, *flags(objects.COMMAND, spec, folder)]
