"""What leaves Segment: exports, batches, saved classes and the command line."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.io.paths import output_stems
from kernelscope.segmentation.classes.model import ClassStyle
from kernelscope.workflows import segment
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.exports import Export
from kernelscope.workflows.segment import OverlaySettings
from kernelscope.workflows.segment_exports import EXPORTS, page_stem, write_exports
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state.batch_job import BatchChoice, start_batch
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.state.operations.segment import SegmentState, SegmentWork, build_work
from kernelscope_app.state.operations.segment_pools import (
    Member,
    Pool,
    painted_image,
    painted_planes,
    pool_members,
)
from kernelscope_app.state.session import Session, with_unchanged_sources

if TYPE_CHECKING:
    from kernelscope.batch.running import Batch
    from kernelscope.batch.segmenting import SegmentTask
    from kernelscope.batch.task import Task


def _as_far_as(work: SegmentWork, has_classes: bool, has_objects: bool) -> SegmentWork:
    """Without the steps that the strokes do not yet suffice for."""
    values: dict[str, object] = {}
    if not has_objects:
        values["objects"] = None
    if not has_classes:
        values |= {"strokes": (), "classes": None}
    return build_work(
        work.item, work.section.with_values(values), work.pool if has_classes else None
    )


def _save_classes(work: SegmentWork, get: Evaluator, path: Path) -> None:
    from kernelscope.io.models.classes import save_classes

    # What a project keeps of an image without strokes cannot learn more, but its pool can.
    if work.pool and not work.plan.strokes:
        classes = get(work.pool.applied.classes)
        own = {i: ClassStyle(name, colour) for i, name, colour in work.section.spec.painting.styles}
        styles = {i: own.get(i, style) for i, style in classes.styles.items()}
        save_classes(replace(classes, styles=styles), path)
    else:
        save_classes(get(work.plan.classes).classes, path)


def _as_far_as_possible(work: SegmentWork, get: Evaluator) -> SegmentWork:
    shown = get(work.classes) if work.classes else None
    if shown is None or isinstance(shown, Notice):
        return _as_far_as(work, has_classes=False, has_objects=False)
    return _as_far_as(work, has_classes=True, has_objects=shown.objects is not None)


def possible_exports(state: SegmentState, for_batch: bool = False) -> dict[str, Export]:
    has_objects = state.classes is not None and state.classes.objects is not None
    plan = _as_far_as(state.work, state.classes is not None, has_objects).plan
    if for_batch:  # its images have no strokes of their own
        plan = replace(plan, strokes=None)
    return {kind: export for kind, export in EXPORTS.items() if export.is_possible(plan)}


def exports_of_tiles(work: SegmentWork) -> dict[str, Export]:
    """For an image that is too large to hold: those that can be written as the work goes."""
    from kernelscope.batch.tiled.classes import needing_whole

    needed_anyway = needing_whole([], None)
    return {
        kind: export
        for kind, export in EXPORTS.items()
        if export.is_possible(work.plan) and needing_whole([kind], None) == needed_anyway
    }


def start_export(
    session: Session,
    named: Sequence[tuple[SegmentWork, str]],
    *,
    folder: Path,
    kinds: list[str],
    overlay: OverlaySettings,
) -> None:
    """Export each image under its stem. One that is out of date is worked out first."""
    protected = session.document.contents.sources
    written: list[str] = []

    def export(work: SegmentWork, stem: str) -> None:
        def write(get: Evaluator) -> None:
            plan = replace(_as_far_as_possible(work, get).plan, overlay=overlay)
            write_exports(plan, get, kinds=kinds, folder=folder, stem=stem, protected=protected)

        with_unchanged_sources(write, session.store.evaluator())

    def export_all(job: Job) -> None:
        for work, stem in named:
            try:
                export(work, stem)
                written.append(stem)
            except InputError as error:
                if error.notice.code == "unwritable":  # the others would fail alike
                    raise
                job.publish(error.notice)

    def on_end(job: Job, _result: object) -> None:
        share = f"{len(written):,} of {counted(len(named), 'image')}"
        if job.error:
            session.post(job.error)
        elif job.state is State.STOPPED:
            text = f"The export was stopped after {share}."
            session.post(Notice("warning", "export-stopped", text))
        elif written:
            what = written[0] if len(named) == 1 else share
            session.post(Notice("info", "exported", f"Exported {what} to {folder}."))

    job = Job(object(), "Export", export_all, on_end=on_end, on_partial=session.post, saves=True)
    session.jobs.submit(job)


def _write_own_strokes(
    painted: Sequence[Member], pool: Pool | None, paths: list[Path], get: Evaluator, folder: Path
) -> dict[str, Path]:
    """A file for each painted plane of the batch's images, by the stem of that plane."""
    stems = dict(zip(paths, output_stems(paths), strict=True))
    export = EXPORTS["strokes"]
    applied = pool.applied if pool else None  # a plane of its own may have only one class
    files = {}
    for item, section in painted:
        if item.path in stems:
            plane = painted_image(item, section)
            stem = stems[item.path]
            if get(plane.image).pages > 1:
                stem = page_stem(stem, section.spec.reading.page)
            files[stem] = folder / (stem + export.suffix)
            plan = segment.plan(plane.image, plane.spec, strokes=plane.strokes, applied=applied)
            export.run(files[stem], plan, get)
    return files


def apply_to_folder(
    session: Session,
    work: SegmentWork,
    choice: BatchChoice,
    overlay: OverlaySettings,
    is_too_large: bool = False,
) -> None:
    """One image's settings, and its painted classes if it has any, on every plane of a folder."""
    tasks: list[SegmentTask] = []
    painted = painted_planes(pool_members(session.document, work.item))

    def prepare(paths: list[Path], get: Evaluator) -> "Task":
        from kernelscope.batch.segmenting import SegmentTask, inputs_at_risk

        possible = work if is_too_large else _as_far_as_possible(work, get)
        classes = None
        own_strokes = {}
        if possible.plan.classes:
            classes = choice.output / "classes.npz"
            _save_classes(possible, get, classes)
            folder = choice.output / "strokes"
            own_strokes = _write_own_strokes(painted, possible.pool, paths, get, folder)
        task = SegmentTask(
            spec=possible.section.spec.with_values({"joins": (), "page": 1}),
            all_pages=True,
            own_strokes=own_strokes,
            folder=choice.output,
            kinds=tuple(choice.kinds),
            overlay=overlay,
            classes=classes,
            tabulate=True,
            protected=inputs_at_risk(paths, choice.output),
        )
        tasks.append(task)
        return task

    def write_table(batch: "Batch", _get: Evaluator) -> None:
        (task,) = tasks
        task.write_tables(batch, choice.output / task.table_name)

    start_batch(session, choice, prepare, write_table)


def command(
    work: SegmentWork, get: Evaluator, folder: Folder, is_too_large: bool = False
) -> list[object]:
    possible = work if is_too_large else _as_far_as_possible(work, get)
    path = work.item.path
    words: list[object] = [segment.COMMAND, path, "-o", path.parent / "results"]
    if possible.plan.strokes:
        strokes = folder() / "strokes.png"
        EXPORTS["strokes"].run(strokes, possible.plan, get)
        words += ["--strokes", strokes]
    if possible.pool and possible.pool.painted_images:
        from kernelscope.io.models.classes import save_classes

        classes = folder() / "classes.npz"
        save_classes(get(possible.pool.applied.classes), classes)
        words += ["--classes", classes]
    elif possible.section.classes:
        words += ["--classes", possible.section.classes]
    return [*words, *flags(segment.COMMAND, possible.section.spec, folder)]
