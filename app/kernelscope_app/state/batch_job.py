"""A batch as a job of the window. Its work is mostly done in other processes."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.core.progress import Watcher
from kernelscope.workflows.segment_exports import images_in
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.state.session import Session, with_unchanged_sources

if TYPE_CHECKING:
    from kernelscope.batch.records import Record
    from kernelscope.batch.running import Batch
    from kernelscope.batch.task import Task

_NAMED = 20  # failures that get a notice each; the summary counts them all


class BatchChoice(NamedTuple):
    source: Path  # the folder of images
    output: Path
    kinds: list[str]
    skip_done: bool


class _Within(Watcher):
    """Watches one image of a job, and passes its steps and its Stop on."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def on_step(self) -> None:
        self._job.on_step()
        self.stop_requested = self._job.stop_requested


def start_batch(
    session: Session,
    choice: BatchChoice,
    prepare: Callable[[list[Path], Evaluator], "Task"],
    write_tables: Callable[["Batch", Evaluator], None],
) -> None:
    """A task on every image of a folder."""

    def make(get: Evaluator) -> "Batch":
        from kernelscope.batch.running import Batch
        from kernelscope.batch.task import items_of

        paths = images_in(choice.source)
        task = prepare(paths, get)
        return Batch(task, items_of(paths), output=choice.output, skip_done=choice.skip_done)

    run_batch(session, f"Batch of {choice.source.name}", choice.output, make, write_tables)


def run_batch(
    session: Session,
    title: str,
    output: Path,
    make: Callable[[Evaluator], "Batch"],
    write_tables: Callable[["Batch", Evaluator], None],
    *,
    is_export: bool = False,
) -> None:
    """`write_tables` is called with whatever was done, even after a stop.

    An export is done in this process, and closing the window waits for it.
    """
    get = session.store.evaluator()
    summaries: list[str] = []

    def work(job: Job) -> None:
        batch = with_unchanged_sources(make, get)
        total = len(batch.items)
        done = batch.run(lambda _name: _Within(job), processes=1) if is_export else batch.run(None)
        with batch, progress.stage("Batch") as stage:
            try:
                for number, records in enumerate(done, start=1):
                    stage.detail = f"{number:,} of {total:,}, {records[0].name}"
                    if len(batch.failed) <= _NAMED:
                        for notice in _worth_telling(records):
                            job.publish(notice)
                    progress.advance(number / total, "Images")
            finally:
                write_tables(batch, get)
                stage.detail = batch.summary
                summaries.append(f"{batch.summary} Results are in {output}.")

    def on_end(job: Job, _result: object) -> None:
        if job.error:
            session.post(job.error)
        for summary in summaries:
            text = f"Stopped. {summary}" if job.state is State.STOPPED else summary
            session.post(Notice("info", "batch", text))

    job = Job(object(), title, work, on_end=on_end, on_partial=session.post, saves=is_export)
    session.jobs.submit(job)


def _worth_telling(records: list["Record"]) -> list[Notice]:
    """Failures, and that the user's own work was left out."""
    return [
        record.named(notice)
        for record in records
        for notice in record.notices
        if notice.level == "error" or notice.code == "corrections-do-not-fit"
    ]
