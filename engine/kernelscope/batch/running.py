"""Running a batch, and writing its combined table."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Self

from kernelscope.batch import workers
from kernelscope.batch.journal import Journal
from kernelscope.batch.records import Record
from kernelscope.batch.task import Item, Task, Watch, forget_models
from kernelscope.core.notices import counted, duration, listed
from kernelscope.io.writing import write_csv

_WORTH_PROCESSES = 16  # images; each process takes a second or two to start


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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()
        forget_models()

    def _start(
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

    def run(
        self, watch: Watch | None, processes: int | None = None, scheduler: str | None = None
    ) -> Iterator[list[Record]]:
        """Each item's records, in order. With `watch`, a few images are done in this process."""
        done = {item for item in self.items if self._skip_done and self._journal.is_done(item)}
        to_do = [item for item in self.items if item not in done]
        with closing(self._start(to_do, watch, processes, scheduler)) as results:
            for item in self.items:
                if item in done:
                    yield self._skip(item)
                else:
                    yield self._note(item, next(results))

    def _skip(self, item: Item) -> list[Record]:
        records = self._journal.replay(item)
        for record in records:
            record.fields["skipped"] = True
            record.timings = {}
        self.counts["skipped"] += 1
        return records

    def _note(self, item: Item, records: list[Record]) -> list[Record]:
        self._journal.add(item, records)
        if all(record.ok for record in records):
            self.counts["done"] += 1
        else:
            self.counts["failed"] += 1
            self.failed.append(records[0].name)
        return records

    @property
    def summary(self) -> str:
        parts = [f"{self.counts['done']:,} done"]
        if self.counts["skipped"]:
            parts.append(f"{self.counts['skipped']:,} skipped as done before")
        if self.failed:
            parts.append(f"{len(self.failed):,} failed ({listed(self.failed)})")
        if left := len(self.items) - self.counts.total():
            parts.append(f"{left:,} not finished")
        took = duration(time.perf_counter() - self._started)
        return f"{counted(len(self.items), 'image')} in {took}: {', '.join(parts)}."

    def successes(self) -> Iterator[Record]:
        return (record for records in self._journal.this_run() for record in records if record.ok)

    def outcomes(self) -> Iterator[tuple[Item, list[Record]]]:
        """Every item with its records, of which one that was not finished has none."""
        finished = self._journal.this_run()
        return ((item, next(finished, [])) for item in self.items)

    def write_table(self, path: Path, first_columns: Sequence[str] = ()) -> None:
        """Images may differ in their channels; a column that one lacks is left blank."""
        names = (name for record in self.successes() for name in record.table)
        header = list(dict.fromkeys(chain(first_columns, names)))
        if not header:
            return
        rows = (
            [record.table[name][index] if name in record.table else "" for name in header]
            for record in self.successes()
            for index in range(len(record.table["image"]))
        )
        write_csv(path, header, rows)
