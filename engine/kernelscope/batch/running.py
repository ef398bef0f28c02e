"""Running a batch, and writing its combined table."""

import contextvars
import csv
import functools
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

from kernelscope.batch import workers
from kernelscope.batch.journal import Journal
from kernelscope.batch.records import Record, recorded
from kernelscope.batch.task import (
    Item,
    JoiningTask,
    SplitTask,
    Task,
    TilingTask,
    Watch,
    Workers,
    forget_models,
)
from kernelscope.core import progress
from kernelscope.core.notices import counted, duration, listed
from kernelscope.io.writing import without_text_mark, write_csv

_WORTH_PROCESSES = 16  # images or planes; each process takes a second or two to start


class _Part(NamedTuple):
    item: Item
    line: int | None  # in the journal, if an earlier run did it


@dataclass
class _Work:
    """An item, and how far it has come."""

    item: Item
    parts: list[_Part]
    content: Callable[[], str | None]  # of its files, found once for all parts
    was_done: bool = False  # as a whole, by an earlier run
    lines: list[int] = field(default_factory=list)  # of the parts that are finished
    is_finished: bool = False
    first_content: str | None = None  # as the worker on its first part found it

    @property
    def is_skipped(self) -> bool:
        return self.was_done or (len(self.parts) == 1 and self.parts[0].line is not None)

    @property
    def known_lines(self) -> list[int]:
        """With those of an earlier run, which a stop may have kept this one from reaching."""
        ahead = self.parts[len(self.lines) :]
        return self.lines + [part.line for part in ahead if part.line is not None]


class Outcome(NamedTuple):
    item: Item
    records: Iterable[Record]  # of the parts that were finished
    is_finished: bool


class _PassingOn(progress.Watcher):
    """For work in the batch's own process, which whoever watches the batch must be able to stop."""

    def __init__(self) -> None:
        super().__init__()
        self._outside = contextvars.copy_context()

    def on_step(self) -> None:
        if self.stages and self.stages[-1].done is not None:
            stage = self.stages[-1]
            self._outside.run(progress.describe, f"{stage.name}, {stage.done:.0%}")
        self._outside.run(progress.checkpoint)


def _passing_on(_name: str) -> progress.Watcher:
    return _PassingOn()


class Batch:
    """`output` names the batch for a rerun, which with `skip_done` passes over what is done."""

    def __init__(
        self, task: Task, items: Sequence[Item], output: Path | None, skip_done: bool = False
    ) -> None:
        self.items = items
        self.counts = Counter[str]()
        self.failed: list[str] = []
        self._task = task
        self._skip_done = skip_done
        self._started = time.perf_counter()
        self._journal = Journal(task, output)
        self._work: list[_Work] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()
        forget_models()

    def look_ahead(self) -> int:
        """Look into each file for its parts, once. Gives how often `run_parts` will yield."""
        self._work = self._work or [self._work_on(item) for item in self.items]
        return sum(len(work.parts) for work in self._work)

    def _work_on(self, item: Item) -> _Work:
        progress.checkpoint()
        content = functools.cache(item.content)

        def lines_if_done(part: Item) -> list[int]:
            return self._journal.lines_if_done(part, content) if self._skip_done else []

        if lines := lines_if_done(item):
            return _Work(item, [_Part(item, line) for line in lines], content, was_done=True)
        with progress.unlisted():
            parts = self._task.parts(item) if isinstance(self._task, SplitTask) else [item]
        lines_of_parts = (next(iter(lines_if_done(part)), None) for part in parts)
        return _Work(item, list(map(_Part, parts, lines_of_parts)), content)

    def _results(
        self, parts: list[Item], watch: Watch | None, processes: int | None, scheduler: str | None
    ) -> workers.Results:
        for tiled, neighbours in groupby(parts, key=lambda part: part.tiled):
            if not tiled:
                yield from self._spread(list(neighbours), watch, processes, scheduler)
                continue
            assert isinstance(self._task, TilingTask)
            helpers = Workers(processes or workers.cores(), scheduler)
            for part in neighbours:
                content = part.content() if part.is_first else None
                records = self._task.in_tiles(part, watch or _passing_on, helpers)
                records[0].content = content
                yield records

    def _spread(
        self, items: list[Item], watch: Watch | None, processes: int | None, scheduler: str | None
    ) -> workers.Results:
        if scheduler:
            return workers.on_cluster(self._task, items, scheduler)
        if processes is None:
            few = watch is not None and len(items) < _WORTH_PROCESSES
            processes = 1 if few else workers.cores()
        if watch and processes == 1:
            return (workers.work_on(self._task, item, watch) for item in items)
        return workers.in_processes(self._task, items, processes)

    def run_parts(
        self, watch: Watch | None, processes: int | None = None, scheduler: str | None = None
    ) -> Generator[list[Record], None, None]:
        """The records of each image, or of each plane or volume of a stack, in order.

        With `watch`, a few of them are done in this process.
        """
        self.look_ahead()
        to_do = [part.item for work in self._work for part in work.parts if part.line is None]
        with closing(self._results(to_do, watch, processes, scheduler)) as results:
            for work in self._work:
                so_far: list[Record] = []
                for part in work.parts:
                    records = self._take(work, part, results)
                    so_far += [replace(record, table={}, result=None) for record in records]
                    if len(work.lines) == len(work.parts):
                        records += self._finish(work, so_far)
                    yield records

    def run(
        self, watch: Watch | None, processes: int | None = None, scheduler: str | None = None
    ) -> Iterator[list[Record]]:
        """Each item's records, without their tables. The current stage follows a stack's parts."""
        self.look_ahead()
        with closing(self.run_parts(watch, processes, scheduler)) as results:
            for number, work in enumerate(self._work):
                records = []
                for done in range(len(work.parts)):
                    if len(work.parts) > 1:
                        image = f"{number + 1:,} of {len(self.items):,}, {work.item.path.name}"
                        progress.describe(f"{image}, plane {done + 1:,} of {len(work.parts):,}")
                        share = (number + done / len(work.parts)) / len(self.items)
                        progress.advance(share, "Images")
                    records += [replace(record, table={}) for record in next(results)]
                yield records

    def _take(self, work: _Work, part: _Part, results: workers.Results) -> list[Record]:
        if part.line is None:
            records = next(results)
            if part.item.is_first:
                work.first_content = records[0].content
            else:
                records[0].content = work.first_content or work.content()
            work.lines.append(self._journal.add(part.item, records))
            return records
        work.lines.append(part.line)
        records = self._journal.records(work.item, part.line)
        for record in records:
            record.fields["skipped"] = True
            record.timings = {}
        return records

    def _finish(self, work: _Work, records: list[Record]) -> list[Record]:
        """Gives a further record if a stack's parts could not be joined."""
        failures = []
        if len(work.parts) > 1 and not work.was_done:
            if isinstance(self._task, JoiningTask):
                with recorded("image", work.item.path, _passing_on("")) as joining:
                    self._task.join(work.item, records)
                if not joining.ok:
                    failures.append(joining)
                    work.lines.append(self._journal.add(work.item, failures))
            self._journal.add_stack(work.item, work.lines, records + failures)
        work.is_finished = True
        if not all(record.ok for record in records + failures):
            self.counts["failed"] += 1
            self.failed.append(records[0].name)
        elif work.is_skipped:
            self.counts["skipped"] += 1
        else:
            self.counts["done"] += 1
        return failures

    @property
    def summary(self) -> str:
        parts = [f"{self.counts['done']:,} done"]
        not_reached = sum(work.is_skipped and not work.is_finished for work in self._work)
        if skipped := self.counts["skipped"] + not_reached:
            parts.append(f"{skipped:,} skipped as done before")
        if self.failed:
            parts.append(f"{len(self.failed):,} failed ({listed(self.failed)})")
        if left := len(self.items) - self.counts.total() - not_reached:
            parts.append(f"{left:,} not finished")
        took = duration(time.perf_counter() - self._started)
        images = counted(len(self.items), "image")
        return f"{images} in {took}: {', '.join(parts)}."

    @property
    def has_results(self) -> bool:
        """False if it was stopped before its first. An earlier run's tables must then stay."""
        return any(work.lines for work in self._work)

    def outcomes(self) -> Iterator[Outcome]:
        """Of every item, however far it has come."""
        for work in self._work:
            read = functools.partial(self._journal.records, work.item)
            records = chain.from_iterable(map(read, work.known_lines))
            yield Outcome(work.item, records, work.is_finished or work.is_skipped)

    def successes(self) -> Iterator[Record]:
        return (record for each in self.outcomes() for record in each.records if record.ok)

    def write_table(self, path: Path, first_columns: Sequence[str] = ()) -> None:
        """Images may differ in their channels; a column that one lacks is left blank."""
        names = (name for record in self.successes() for name in _columns(record))
        header = list(dict.fromkeys(chain(first_columns, names)))
        if not header:
            return
        rows = (
            [row.get(name, "") for name in header]
            for record in self.successes()
            for row in _rows(record)
        )
        write_csv(path, header, rows)


def _columns(record: Record) -> list[str]:
    if record.table_file is None:
        return list(record.table)
    with open(record.table_file, encoding="utf-8-sig", newline="") as file:
        return [*record.table, *map(without_text_mark, next(csv.reader(file)))]


def _rows(record: Record) -> Iterator[Mapping[str, Any]]:
    """Beside a file of rows, `record.table` has one row with what they all share."""
    rows = (
        dict(zip(record.table, row, strict=True))
        for row in zip(*record.table.values(), strict=True)
    )
    if record.table_file is None:
        yield from rows
        return
    shared = next(rows)
    with open(record.table_file, encoding="utf-8-sig", newline="") as file:
        lines = csv.reader(file)
        names = list(map(without_text_mark, next(lines)))
        for line in lines:
            yield shared | dict(zip(names, line, strict=True))
