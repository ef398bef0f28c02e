"""What a batch has done, so that a rerun can skip it and still write the whole table."""

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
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


def _outputs(record: Record) -> Iterable[str]:
    return record.fields.get("outputs", {}).values()


def _stamps(paths: Iterable[str]) -> dict[str, Any]:
    """These change when a file does."""
    stamps: dict[str, Any] = {}
    for path in paths:
        try:
            status = os.stat(path)
            stamps[path] = [os.path.abspath(path), status.st_size, status.st_mtime_ns]
        except OSError:
            stamps[path] = None
    return stamps


def _files_behind(record: Record) -> list[str]:
    files = _outputs(record) if record.kept is None else record.kept
    return [*files, *filter(None, [record.table_file])]


class Journal:
    """A line for each image, in the user's cache. Only the lines' offsets are held in memory.

    Each part of a stack has a line too. The stack's own line comes last, and points to those.
    """

    def __init__(self, task: Task, output: Path | None) -> None:
        models = [file_digest(path) for path in task.files]
        self._task_digest = digest([version(), program_digest(), task, models])
        self._file = _open(output)
        self._offsets: dict[str, int] = {}  # of the latest line with each key
        self._file.seek(0)
        offset = 0
        while (line := self._file.readline()).endswith(b"\n"):  # a kill may have cut the last
            self._offsets[line[:_KEY_LENGTH].decode(errors="replace")] = offset
            offset += len(line)
        self._file.truncate(offset)

    def _key(self, item: Item) -> str:
        return digest([self._task_digest, os.path.abspath(item.path), item])

    def _entry(self, offset: int) -> dict[str, Any]:
        self._file.seek(offset + _KEY_LENGTH)
        return json.loads(self._file.readline())

    def _append(self, item: Item, entry: dict[str, Any]) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(f"{self._key(item)}{json.dumps(entry)}\n".encode())
        self._file.flush()
        return offset

    def records(self, line: int) -> list[Record]:
        records = [Record(**fields) for fields in self._entry(line)["records"]]
        for record in records:
            record.notices = [Notice(*notice) for notice in record.notices]
        return records

    def lines_if_done(self, item: Item) -> list[int]:
        """Those with its records, if it succeeded, and neither the image nor an output changed."""
        try:
            line = self._offsets[self._key(item)]
            entry = self._entry(line)
            is_done = (
                entry["ok"]
                and entry["outputs"] == _stamps(entry["outputs"])
                and entry["content"] == item.content()
            )
        except (KeyError, ValueError, TypeError, OSError):
            return []
        return entry.get("parts", [line]) if is_done else []

    def add(self, item: Item, records: list[Record]) -> int:
        entry = {
            "ok": all(record.ok for record in records),
            "content": records[0].content,
            "outputs": _stamps(path for record in records for path in _files_behind(record)),
            "records": [vars(record) | {"result": None} for record in records],
        }
        return self._append(item, entry)

    def add_stack(self, item: Item, lines: Sequence[int], records: Sequence[Record]) -> None:
        """Once all of its parts, which have those lines and records, are joined."""
        files = [path for record in records for path in _outputs(record)]
        files += [record.table_file for record in records if record.table_file]
        is_unchanged = len({record.content for record in records}) == 1
        entry = {
            "ok": is_unchanged and all(record.ok for record in records),
            "content": records[0].content,
            "outputs": _stamps(files),
            "parts": lines,
        }
        self._append(item, entry)

    def close(self) -> None:
        self._file.close()
