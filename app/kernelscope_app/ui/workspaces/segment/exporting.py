"""What leaves the Segment workspace: exports, batches, tables and commands. No Qt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kernelscope as ks
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.io.exports.segmentation_kinds import EXPORT_KINDS, ExportKind
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.segment import SegmentRequest
from kernelscope_app.state.batch_job import batch_job
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.ui.workspaces.segment.runs import Entry

if TYPE_CHECKING:
    from kernelscope.io.exports.segmentation import Exportable

Post = Callable[[Notice], None]


def snapshot(entry: Entry, scene: bool = False) -> Callable[[], "Exportable"]:
    """The result for the settings of now, made first if need be. `scene` insists on features."""
    copy, fresh = replace(entry, made_from=dict(entry.made_from)), entry.up_to_date

    def complete() -> "Exportable":
        again = scene and not (copy.solved and copy.solved.result.descriptors)
        if again or not fresh:
            copy.work(tuple, again)
        assert copy.loaded and copy.solved
        request = replace(copy.request, objects=None)
        return copy.finished or request.finish(copy.loaded.image, copy.solved.result)

    return complete


def kinds_for(entry: Entry, batch: bool = False) -> dict[str, ExportKind]:
    has = {"": True, "classes": bool(done := entry.finished)}
    has |= {"strokes": bool(done and entry.strokes and not batch)}
    has |= {"objects": done is not None and done.objects is not None}
    return {kind: about for kind, about in EXPORT_KINDS.items() if has[about.needs]}


def export_job(
    named: Sequence[tuple[Entry, str]],
    folder: Path,
    kinds: list[str],
    inputs: list[Path],
    opacity: float,
    post: Post,
) -> Job:
    """Export each entry under its stem."""
    waiting = [(snapshot(entry), stem) for entry, stem in reversed(named)]
    written: list[str] = []

    def work(job: Job) -> None:
        from kernelscope.io.exports.segmentation import export_segmentation

        while waiting:
            complete, stem = waiting.pop()
            try:
                what = complete()
                # A copy, so that the labels that an export expands are not kept.
                what = replace(what, result=replace(what.result))
                export_segmentation(what, folder, stem, kinds, inputs, opacity)
                written.append(stem)
            except InputError as error:
                if error.notice.code == "unwritable":  # the others would fail alike
                    raise
                job.publish(error.notice)

    def on_end(job: Job, _: object) -> None:
        share = f"{len(written):,} of {counted(len(named), 'image')}"
        if job.error:
            post(job.error)
        elif job.state is State.STOPPED:
            post(Notice("warning", "export-stopped", f"The export was stopped after {share}."))
        elif written:
            what = written[0] if len(named) == 1 else share
            post(Notice("info", "exported", f"Exported {what} to {folder}."))

    return Job(object(), "Export", work, on_end=on_end, on_partial=post, saves=True)


def folder_job(
    entry: Entry,
    opacity: float,
    post: Post,
    source: Path,
    output: Path,
    kinds: list[str],
    skip: bool,
) -> Job:
    """The entry's settings, and its painted classes if it has any, on every image of a folder."""
    complete, counts = snapshot(entry), "objects" in kinds_for(entry)
    request = replace(entry.request, joins=(), objects=entry.request.objects if counts else None)

    def prepare(paths: list[Path]) -> Any:
        from kernelscope.batch.tasks import SegmentTask, lying_in

        saved = None
        if classes := complete().result.classes:
            ks.save_classes(classes, saved := output / "classes.npz")
        protected = lying_in(output, paths)
        return SegmentTask(
            request, output, tuple(kinds), opacity, False, None, saved, True, protected
        )

    def write(batch: Any) -> None:
        from kernelscope.batch.tasks import combined_name

        batch.write_table(output / combined_name(request))

    return batch_job(source, output, skip, prepare, write, post)


def command(entry: Entry) -> Callable[[Folder], list[object]]:
    complete, request, path, classes = (
        snapshot(entry),
        entry.request,
        entry.file.path,
        entry.classes,
    )

    def words(folder: Folder) -> list[object]:
        from kernelscope.io.exports.segmentation import write_label_png

        what, painting = complete(), list[object]()
        if what.strokes is not None:
            write_label_png(strokes := folder() / "strokes.png", what.strokes, what.colours)
            painting += ["--strokes", strokes]
        painting += ["--classes", classes] if classes else []
        values = request.values() | ({"objects": None} if what.objects is None else {})
        settings = flags("segment", values, SegmentRequest().values(), folder)
        return ["segment", path, "-o", path.parent / "results", *painting, *settings]

    return words


def table_for(entry: Entry, workspace: str) -> Callable[[], tuple[Path, dict[str, dict[str, Any]]]]:
    """Writes a table for Learn or for Embed, and gives its path and its settings by section."""
    complete, path, reading = snapshot(entry, scene=True), entry.file.path, entry.request.reading

    def write() -> tuple[Path, dict[str, dict[str, Any]]]:
        from kernelscope.core.folders import made_folder
        from kernelscope.io.exports import stroke_tables
        from kernelscope.io.exports.segmentation import write_label_tiff

        what, folder, extra = complete(), made_folder(), dict[str, Any]()
        if workspace == "Learn" and (classes := what.result.classes):
            table, metric = folder / f"{path.stem}-examples.csv", folder / "strokes-metric.npz"
            names, extra["metric"] = (
                stroke_tables.write_examples(classes, table, metric),
                str(metric),
            )
            link = {}
        else:
            table, parts = folder / f"{path.stem}-regions.csv", folder / "parts.tif"
            names, labels = stroke_tables.write_parts(what, table)
            write_label_tiff(parts, what.image, labels)
            link = {"Link": {"image": entry.file.id, "reading": list(reading), "parts": str(parts)}}
        roles = dict.fromkeys(names, "feature") | {
            stroke_tables.ID: "id",
            stroke_tables.LABEL: "label",
        }
        return table, {"Learn": {"roles": roles, "scaling": "none", **extra}, **link}

    return write
