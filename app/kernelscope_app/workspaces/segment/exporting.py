"""The job that writes segmentations. No Qt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kernelscope.notices import InputError, Notice, counted
from kernelscope_app.window.jobs import Job, State
from kernelscope_app.workspaces.segment.runs import Entry


def export_job(
    named: Sequence[tuple[Entry, str]],
    folder: Path,
    kinds: list[str],
    inputs: list[Path],
    opacity: float,
    post: Callable[[Notice], None],
) -> Job:
    """Export each entry under its stem, first segmenting any that is not up to date."""
    snapshots = [(replace(entry), stem) for entry, stem in named]
    written: list[str] = []

    def work(job: Job) -> None:
        from kernelscope.files.segment_export import export_segmentation

        for entry, stem in snapshots:
            try:
                if entry.loaded and entry.solved and entry.regions and entry.up_to_date:
                    image, labels = entry.loaded.image, entry.solved.result.cut(entry.regions)
                else:
                    image = entry.request.read(entry.file.path)
                    labels = entry.request.segment(image).labels
                export_segmentation(image, labels, folder, stem, kinds, inputs, opacity)
                written.append(stem)
            except InputError as error:
                if error.notice.code == "unwritable":  # the others would fail alike
                    raise
                job.publish(error.notice)

    def on_end(job: Job, _: object) -> None:
        share = f"{len(written):,} of {counted(len(snapshots), 'image')}"
        if job.error:
            post(job.error)
        elif job.state is State.STOPPED:
            post(Notice("warning", "export-stopped", f"The export was stopped after {share}."))
        elif written:
            what = written[0] if len(snapshots) == 1 else share
            post(Notice("info", "exported", f"Exported {what} to {folder}."))

    return Job(object(), "Export", work, on_end=on_end, on_partial=post, saves=True)
