"""What a batch has done, so that a rerun can skip it and still write the whole table."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from kernelscope.batch.records import Record
from kernelscope.batch.task import Item, Task
from kernelscope.core import cache
from kernelscope.core.digests import digest, file_digest, program_digest
from kernelscope.core.failures import version
from kernelscope.core.notices import Notice

_LARGEST_BYTES = 500_000_000  # past this, a journal starts anew
_KEY_LENGTH = len(digest(None))


def _open(output: Path | None) -> IO[bytes]:
    if output:
        with suppress(OSError):
            cache.trim()
            path = cache.path_of("batches", f"{digest(output.resolve())}.log")
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and path.stat().st_size > _LARGEST_BYTES:
                path.unlink()
            return path.open("a+b")
    return tempfile.TemporaryFile()


def _output_stamps(records: list[Record]) -> list[Any]:
    """These change when an output does."""
    stamps: list[Any] = []
    for record in records:
        for path in record.fields.get("outputs", {}).values():
            try:
                status = os.stat(path)
                stamps.append([os.path.abspath(path), status.st_size, status.st_mtime_ns])
            except OSError:
                stamps.append(None)
    return stamps


class Journal:
    """A line for each image, in the user's cache. Only the lines' offsets are held in memory."""

    def __init__(self, task: Task, output: Path | None) -> None:
        models = [file_digest(path) for path in task.files]
        self._task_digest = digest([version(), program_digest(), task, models])
        self._file = _open(output)
        self._offsets: dict[str, int] = {}  # of the latest line with each key
        self._this_run: list[int] = []
        self._file.seek(0)
        offset = 0
        while (line := self._file.readline()).endswith(b"\n"):  # a kill may have cut the last
            self._offsets[line[:_KEY_LENGTH].decode(errors="replace")] = offset
            offset += len(line)
        self._file.truncate(offset)

    def _key(self, item: Item) -> str:
        return digest([self._task_digest, os.path.abspath(item.path), item])

    def _read(self, offset: int) -> tuple[dict[str, Any], list[Record]]:
        self._file.seek(offset + _KEY_LENGTH)
        entry = json.loads(self._file.readline())
        records = [Record(**fields) for fields in entry["records"]]
        for record in records:
            record.notices = [Notice(*notice) for notice in record.notices]
        return entry, records

    def is_done(self, item: Item) -> bool:
        """Whether it succeeded before, and neither the image nor its outputs have changed."""
        try:
            entry, records = self._read(self._offsets[self._key(item)])
        except (KeyError, ValueError, TypeError, OSError):
            return False
        return (
            all(record.ok for record in records)
            and entry["outputs"] == _output_stamps(records)
            and entry["content"] == item.content()
        )

    def replay(self, item: Item) -> list[Record]:
        offset = self._offsets[self._key(item)]
        self._this_run.append(offset)
        _, records = self._read(offset)
        return records

    def add(self, item: Item, records: list[Record]) -> None:
        entry = {
            "content": records[0].content,
            "outputs": _output_stamps(records),
            "records": [vars(record) | {"result": None} for record in records],
        }
        self._this_run.append(self._file.seek(0, os.SEEK_END))
        self._file.write(f"{self._key(item)}{json.dumps(entry)}\n".encode())
        self._file.flush()

    def this_run(self) -> Iterator[list[Record]]:
        """Each finished item's records, in order, the skipped and the failed ones included."""
        for offset in self._this_run:
            _, records = self._read(offset)
            yield records

    def close(self) -> None:
        self._file.close()
