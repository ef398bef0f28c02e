"""What leaves Objects: exports, batches and the command line. Each is a batch of one task."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kernelscope.batch.object_finding import ObjectsTask, write_tables
from kernelscope.batch.object_items import Micrograph, items_for, micrographs_in
from kernelscope.batch.pages import layout_of
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.segmenting import inputs_at_risk
from kernelscope.batch.task import Item, saved_model
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import UNNAMED
from kernelscope.data.boxes import Box
from kernelscope.data.image import Image
from kernelscope.io.exports.boxes import Boxed, write_coco
from kernelscope.io.images.opening import content_digest
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import locate, objects
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.images import WHOLE_FIRST_PAGE, ImageReading
from kernelscope.workflows.objects import BatchSpec, ObjectsPlan, ObjectsSpec, Trained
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
from kernelscope_app.state.sources import as_content_digest
from kernelscope_app.state.store import ResultStore


class _Searching(NamedTuple):
    detector: Path
    reading: ImageReading
    search: SearchSettings


@dataclass(frozen=True, kw_only=True)
class _AsRead(ObjectsTask):
    """Each file has its own axes, and its own page for boxes."""

    readings: tuple[tuple[Path, ImageReading], ...]  # of those that are not read plainly
    all_pages: bool = True

    def spec_of(self, item: Item) -> ObjectsSpec:
        spec = super().spec_of(item)
        reading = dict(self.readings).get(item.path, WHOLE_FIRST_PAGE)
        return replace(spec, reading=replace(reading, page=item.page or reading.page))


@dataclass(frozen=True, kw_only=True)
class _OnFolder(_AsRead):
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


@dataclass(frozen=True, kw_only=True)
class _AsShown(_AsRead):
    """Takes the store's results, so it runs only in the window's process."""

    work: Mapping[Path, ObjectsWork] = field(compare=False)
    store: ResultStore = field(compare=False)

    def boxes_of(self, item: Item) -> Input[ImageBoxes] | None:
        return self.work[item.path].plan.boxes

    def prepare(self, item: Item, page: int, record: Record) -> tuple[ObjectsPlan, Evaluator]:
        work = self.work[item.path].at(page)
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

    def with_headers(self, get: Evaluator) -> "Output":
        """A file that cannot be opened fails later, under its own name."""
        read = list(self.work)
        for index, work in enumerate(read):
            with suppress(InputError):
                read[index] = work.with_header(get)
        return self._replace(work=read)

    def readings(self) -> tuple[tuple[Path, ImageReading], ...]:
        pairs = ((work.item.path, work.batch_reading) for work in self.work)
        return tuple((path, reading) for path, reading in pairs if reading != WHOLE_FIRST_PAGE)

    def _content_of(self, path: Path) -> str | None:
        as_read = self.contents.get(path)
        return as_content_digest(as_read) if as_read else content_digest(path)

    def batch_spec(self) -> BatchSpec:
        corrected = [
            CorrectedImage(
                path=work.item.path,
                content=self._content_of(work.item.path),
                corrections=work.corrections,
                page=work.page,
            )
            for shown in self.work
            for work in shown.of_corrected_pages()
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
                    assert isinstance(image, Image)  # boxes are flat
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
    """Every plane and frame of open images. What is not held is worked out first."""
    sources = session.document.contents.sources

    def make(get: Evaluator) -> Batch:
        read = output.with_headers(get)
        paths = [work.item.path for work in read.work]
        images = [Micrograph(path, PurePosixPath(path.name)) for path in paths]
        items, _ = items_for(images, read.batch_spec(), masks=output.masks)
        task = _AsShown(
            spec=output.section.spec,
            folder=folder,
            kinds=tuple(kinds),
            model=output.saved_model(lambda: folder, get),
            protected=inputs_at_risk(sources, folder),
            readings=read.readings(),
            may_tile=any(work.is_too_large for work in read.work),
            work=dict(zip(paths, read.work, strict=True)),
            store=session.store,
        )
        return Batch(task, items, output=None)

    title = f"Export {counted(len(output.work), 'image')}"
    run_batch(session, title, folder, make, _write_tables_in(folder), is_export=True)


def _with_unnamed_pages(items: Sequence[Item]) -> list[Path]:
    layouts = ((item.path, layout_of(item, axes=None)) for item in items)
    return [path for path, layout in layouts if layout and UNNAMED in layout.series[0].page_axes]


def apply_to_folder(session: Session, output: Output, choice: BatchChoice) -> None:
    """Those of its images that are open get their axes, their boxes and their corrections.

    The unnamed pages of the others are taken for what the user says of the shown image's.
    """
    sources = session.document.contents.sources
    folder = choice.output
    of_boxes = takes_boxes(output.section)
    detector = detector_in_use(session) if of_boxes else None
    shown = session.document.current
    reading = reading_of(session, shown) if shown else WHOLE_FIRST_PAGE
    searching = _Searching(
        detector=folder / "detector.npz",
        reading=ImageReading(channels=reading.channels),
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
        read = output.with_headers(get)
        items, _ = items_for(images, read.batch_spec(), masks=output.masks, boxes=boxes)
        readings = list(read.readings())
        if reading.axes:
            opened = {work.item.path for work in output.work}
            unnamed = _with_unnamed_pages([item for item in items if item.path not in opened])
            readings += [(path, ImageReading(axes=reading.axes)) for path in unnamed]
        task = _OnFolder(
            spec=output.section.spec,
            folder=folder,
            kinds=tuple(choice.kinds),
            model=output.saved_model(lambda: folder, get),
            protected=inputs_at_risk([*sources, *(image.path for image in images)], folder),
            readings=tuple(readings),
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
    """A command takes one reading, which all of these images must share."""
    output = output.with_headers(get)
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
    spec = output.batch_spec().with_values({**output.work[0].batch_reading.values(), **learning})
    return [*words, *flags(objects.COMMAND, spec, folder)]
