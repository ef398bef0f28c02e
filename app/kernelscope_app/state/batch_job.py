"""A batch as a job of the window. Its work is done in other processes."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.workflows.segment_exports import images_in
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.state.session import Session, with_unchanged_sources

if TYPE_CHECKING:
    from kernelscope.batch.running import Batch
    from kernelscope.batch.task import Task

_NAMED = 20  # failures that get a notice each; the summary counts them all


class BatchChoice(NamedTuple):
    source: Path  # the folder of images
    output: Path
    kinds: list[str]
    skip_done: bool


def start_batch(
    session: Session,
    choice: BatchChoice,
    prepare: Callable[[list[Path], Evaluator], "Task"],
    write_tables: Callable[["Batch", Evaluator], None],
) -> None:
    """`write_tables` is called with whatever was done, even after a stop."""
    get = session.store.evaluator()
    summaries: list[str] = []

    def work(job: Job) -> None:
        from kernelscope.batch.running import Batch
        from kernelscope.batch.task import items_of

        paths = images_in(choice.source)
        task = with_unchanged_sources(lambda get: prepare(paths, get), get)
        batch = Batch(task, items_of(paths), output=choice.output, skip_done=choice.skip_done)
        with batch, progress.stage("Batch") as stage:
            try:
                for number, records in enumerate(batch.run(watch=None), start=1):
                    stage.detail = f"{number:,} of {len(paths):,}, {records[0].name}"
                    if len(batch.failed) <= _NAMED:
                        for record in records:
                            for error in record.errors:
                                job.publish(record.named(error))
                    progress.advance(number / len(paths), "Images")
            finally:
                write_tables(batch, get)
                stage.detail = batch.summary
                summaries.append(f"{batch.summary} Results are in {choice.output}.")

    def on_end(job: Job, _result: object) -> None:
        if job.error:
            session.post(job.error)
        for summary in summaries:
            text = f"Stopped. {summary}" if job.state is State.STOPPED else summary
            session.post(Notice("info", "batch", text))

    title = f"Batch of {choice.source.name}"
    session.jobs.submit(Job(object(), title, work, on_end=on_end, on_partial=session.post))
