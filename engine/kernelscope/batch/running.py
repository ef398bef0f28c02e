"""Running a batch, and writing its combined table."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Self

from kernelscope.batch import workers
from kernelscope.batch.journal import Journal
from kernelscope.batch.records import Record
from kernelscope.batch.tasks import Item, Task, Watch, forget_models
from kernelscope.core.notices import counted, duration, listed
from kernelscope.io.writing import write_csv

_WORTH_PROCESSES = 16  # images; each process takes a second or two to start


class Batch:
    """`output` names the batch for a rerun, which with `skip_done` passes over what is done."""

    def __init__(
        self, task: Task, items: Sequence[Item], output: Path | None, skip_done: bool = False
    ) -> None:
        self._task, self.items, self._started = task, items, time.perf_counter()
        self._journal = Journal(task, output, skip_done)
        self.counts, self.failed = Counter[str](), list[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()
        forget_models()

    def run(
        self, watch: Watch | None, processes: int | None = None, scheduler: str | None = None
    ) -> Iterator[list[Record]]:
        """Each item's records, in order. With `watch`, a few images are done in this process."""
        keys = [self._journal.key(item) for item in self.items]
        done = [self._journal.has(key) for key in keys]
        todo = [item for item, skipped in zip(self.items, done, strict=True) if not skipped]
        count = processes or (workers.cores() if len(todo) >= _WORTH_PROCESSES or not watch else 1)
        if scheduler:
            results = workers.on_cluster(self._task, todo, scheduler)
        elif count > 1 or not watch:
            results = workers.in_processes(self._task, todo, count)
        else:
            results = (self._task(item, watch) for item in todo)
        with closing(results):
            for key, skipped in zip(keys, done, strict=True):
                if skipped:
                    records = self._journal.replay(key)
                    for record in records:
                        record.fields["skipped"], record.timings = True, {}
                else:
                    self._journal.add(key, records := next(results))
                ok = all(record.ok for record in records)
                self.counts["skipped" if skipped else "done" if ok else "failed"] += 1
                self.failed += [] if ok else [records[0].name]
                yield records

    @property
    def summary(self) -> str:
        parts = [f"{self.counts['done']:,} done"]
        parts += [f"{self.counts['skipped']:,} skipped as done before"] * bool(
            self.counts["skipped"]
        )
        parts += [f"{len(self.failed):,} failed ({listed(self.failed)})"] * bool(self.failed)
        left = len(self.items) - self.counts.total()
        parts += [f"{left:,} not finished"] * bool(left)
        took = duration(time.perf_counter() - self._started)
        return f"{counted(len(self.items), 'image')} in {took}: {', '.join(parts)}."

    def write_table(self, path: Path) -> None:
        """Images may differ in their channels; a column that one lacks is left blank."""
        records: Callable[[], Iterator[Record]] = self._journal.records
        if header := list(dict.fromkeys(name for record in records() for name in record.table)):
            rows = (
                [record.table[name][index] if name in record.table else "" for name in header]
                for record in records()
                for index in range(len(record.table["image"]))
            )
            write_csv(path, header, rows)

    def write_detections(self, path: Path, label: str) -> None:
        from kernelscope.io.exports.boxes import Detections, write_detections

        fields = (record.fields for record in self._journal.records())
        found = [
            Detections(Path(f["image"]), (f["width"], f["height"]), f["objects"]) for f in fields
        ]
        if found:
            write_detections(path, label, found)
