"""A batch as a job of the window. Its work is done in other processes. No Qt."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.io.paths import images_in
from kernelscope_app.state.jobs import Job, State

if TYPE_CHECKING:
    from kernelscope.batch.running import Batch
    from kernelscope.batch.tasks import Task

_NAMED = 20  # failures that get a notice each; the summary counts them all


def batch_job(
    source: Path,
    output: Path,
    skip_done: bool,
    prepare: Callable[[list[Path]], "Task"],
    write: Callable[["Batch"], None],
    post: Callable[[Notice], None],
) -> Job:
    """`write` makes the combined table, of whatever was done."""
    summary: list[Notice] = []

    def work(job: Job) -> None:
        from kernelscope.batch.running import Batch
        from kernelscope.batch.tasks import items_of

        paths = images_in(source)
        task = prepare(paths)
        with (
            Batch(task, items_of(paths), output, skip_done) as batch,
            progress.stage("Batch") as stage,
        ):
            try:
                for number, records in enumerate(batch.run(None), 1):
                    stage.detail = f"{number:,} of {len(paths):,}, {records[0].name}"
                    for record in records if len(batch.failed) <= _NAMED else ():
                        for notice in filter(lambda n: n.level == "error", record.notices):
                            job.publish(record.named(notice))
                    progress.advance(number / len(paths), "Images")
            finally:
                write(batch)
                stage.detail = batch.summary
                summary.append(Notice("info", "batch", f"{batch.summary} Results are in {output}."))

    def on_end(job: Job, _: object) -> None:
        if job.error:
            post(job.error)
        for notice in summary:
            post(notice._replace(text="Stopped. " * (job.state is State.STOPPED) + notice.text))

    return Job(object(), f"Batch of {source.name}", work, on_end=on_end, on_partial=post)
