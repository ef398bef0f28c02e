"""What a batch has done, so that a rerun can skip it and still write the whole table."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO

from kernelscope.batch.records import Record
from kernelscope.batch.tasks import Item, Task, stamp
from kernelscope.core.folders import cache_folder
from kernelscope.core.notices import Notice

_KEPT, _LARGEST = 50, 500_000_000  # journals, and the bytes of one


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:32]


def _content(path: Path | None) -> str:
    with suppress(OSError), open(path or os.devnull, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


class Journal:
    """A line for each image, in the user's cache. Only the lines' places are held in memory."""

    def __init__(self, task: Task, output: Path | None, resume: bool) -> None:
        self._task = _digest((task, [_content(path) for path in task.files]))
        self._file, self._places = self._open(output), dict[str, int]()
        self._file.seek(0)
        place = 0
        while (line := self._file.readline()).endswith(b"\n"):  # a kill may have cut the last
            self._places[line[:32].decode(errors="replace")], place = place, place + len(line)
        self._file.truncate(place)
        self._resume, self._order = resume, list[int]()

    @staticmethod
    def _open(output: Path | None) -> IO[bytes]:
        with suppress(OSError):
            if output:
                (folder := cache_folder() / "batches").mkdir(parents=True, exist_ok=True)
                for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_KEPT]:
                    old.unlink()
                path = folder / f"{_digest(output.resolve())}.log"
                if path.exists() and path.stat().st_size > _LARGEST:
                    path.unlink()
                return path.open("a+b")
        return tempfile.TemporaryFile()

    def key(self, item: Item) -> str:
        return _digest((self._task, stamp(item.path), item))

    def _read(self, place: int) -> list[Record]:
        self._file.seek(place + 32)
        stored = json.loads(self._file.readline())
        return [Record(**r | {"notices": [Notice(*n) for n in r["notices"]]}) for r in stored]

    def has(self, key: str) -> bool:
        """Whether it succeeded before, and what it wrote has not changed since."""
        with suppress(KeyError, ValueError, TypeError, OSError):
            return self._resume and all(
                record.ok and record.stamps == _stamps(record)
                for record in self._read(self._places[key])
            )
        return False

    def replay(self, key: str) -> list[Record]:
        self._order.append(self._places[key])
        return self._read(self._places[key])

    def add(self, key: str, records: list[Record]) -> None:
        self._order.append(self._file.seek(0, os.SEEK_END))
        stored = [asdict(record) | {"stamps": _stamps(record)} for record in records]
        self._file.write(f"{key}{json.dumps(stored)}\n".encode())
        self._file.flush()

    def records(self) -> Iterator[Record]:
        """The successes of this run, skipped ones included."""
        return (record for place in self._order for record in self._read(place) if record.ok)

    def close(self) -> None:
        self._file.close()


def _stamps(record: Record) -> list[list]:
    return [list(stamp(Path(path))) for path in record.fields.get("outputs", {}).values()]
