"""What a batch has done, so that a rerun can skip it and still write the whole table."""

import io
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelscope.batch.records import Record
from kernelscope.batch.task import Item, Task
from kernelscope.core import cache, progress
from kernelscope.core.digests import digest, file_digest, files_below, program_digest
from kernelscope.core.failures import version
from kernelscope.core.notices import Notice

_LARGEST_BYTES = 500_000_000  # past this, a journal starts anew
_KEY_LENGTH = len(digest(None))


def _open(output: Path | None) -> Any:
    """Unbuffered, so that a line which does not fit on the disk is not tried again."""
    if output:
        with suppress(OSError):
            cache.trim()
            path = cache.path_of("batches", f"{digest(os.path.realpath(output))}.log")
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and path.stat().st_size > _LARGEST_BYTES:
                path.unlink()
            return path.open("a+b", buffering=0)
    with suppress(OSError):
        return tempfile.TemporaryFile(buffering=0)
    return io.BytesIO()


class _Lines:
    """A file of lines that grows. Once the disk is full, further lines are held in memory."""

    def __init__(self, output: Path | None) -> None:
        self._file = _open(output)
        self._reader = io.BufferedReader(self._file)
        self._held: list[bytes] = []

    def places_by_key(self) -> dict[str, int]:
        """Of the latest line that starts with each key."""
        places = {}
        offset = self._reader.seek(0)
        while (line := self._reader.readline()).endswith(b"\n"):  # a kill may have cut the last
            places[line[:_KEY_LENGTH].decode(errors="replace")] = offset
            offset += len(line)
        with suppress(OSError):
            self._file.truncate(offset)
        return places

    def read(self, place: int) -> bytes:
        if place < 0:
            return self._held[-1 - place]
        self._reader.seek(0, os.SEEK_END)  # so that it learns of the lines that were added
        self._reader.seek(place)
        return self._reader.readline()

    def append(self, line: bytes) -> int:
        """Gives its place: an offset in the file, or a negative number for a line that is held."""
        if not self._held:
            with suppress(OSError):
                offset = self._file.seek(0, os.SEEK_END)
                if self._file.write(line) == len(line):
                    return int(offset)
            text = "The cache's disk is full, so a rerun will not know what is done from here on."
            progress.announce(Notice("warning", "cache-full", text))
        self._held.append(line)
        return -len(self._held)

    def close(self) -> None:
        with suppress(OSError):
            self._reader.close()


def _outputs(record: Record) -> Iterable[str]:
    return record.fields.get("outputs", {}).values()


def _stamp(path: str | Path) -> Any:
    """It changes when the file does, or any file in the folder."""
    if os.path.isdir(path):
        return digest([(file, _stamp(file)) for file in files_below(Path(path))])
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def _stamps(paths: Iterable[str]) -> dict[str, Any]:
    return {path: _stamp(path) for path in set(map(os.path.abspath, paths))}


def _respell(record: Record, item: Item, *, old_folder: str, new_folder: str) -> None:
    """Name the files as this run does. The run that made the record may have been elsewhere."""

    def moved(path: str) -> str:
        return str(new_folder / Path(path).relative_to(old_folder))

    fields = record.fields
    image = str(item.path)
    if record.text.startswith(fields["image"]):
        record.text = image + record.text.removeprefix(fields["image"])
    if "image" in record.table:
        names = record.table["image"]
        record.table["image"] = [image if name == fields["image"] else name for name in names]
    fields["image"] = image
    if "mask" in fields and item.files:
        fields["mask"] = str(item.files[0])
    if old_folder == new_folder or "outputs" not in fields:
        return
    shown = next(iter(fields["outputs"].values()), old_folder)
    if record.text.endswith(shown):
        record.text = record.text.removesuffix(shown) + moved(shown)
    fields["outputs"] = {kind: moved(path) for kind, path in fields["outputs"].items()}
    record.table_file = record.table_file and moved(record.table_file)
    record.kept = record.kept and list(map(moved, record.kept))


def _files_behind(record: Record) -> list[str]:
    files = _outputs(record) if record.kept is None else record.kept
    return [*files, *filter(None, [record.table_file])]


class Journal:
    """A line for each image, in the user's cache. Only the lines' offsets are held in memory.

    Each part of a stack has a line too. The stack's own line comes last, and points to those.
    """

    def __init__(self, task: Task, output: Path | None) -> None:
        models = [file_digest(path) for path in task.files]
        self._task_digest = digest([version(), program_digest(), task, models], os.path.realpath)
        self._folder = str(getattr(task, "folder", ""))
        self._lines = _Lines(output)
        self._places = self._lines.places_by_key()

    def _key(self, item: Item) -> str:
        return digest([self._task_digest, item], os.path.realpath)

    def _entry(self, line: int) -> dict[str, Any]:
        return json.loads(self._lines.read(line)[_KEY_LENGTH:])

    def _append(self, item: Item, entry: dict[str, Any]) -> int:
        return self._lines.append(f"{self._key(item)}{json.dumps(entry)}\n".encode())

    def records(self, item: Item, line: int) -> list[Record]:
        entry = self._entry(line)
        records = [Record(**fields) for fields in entry["records"]]
        for record in records:
            record.notices = [Notice(*notice) for notice in record.notices]
            if "image" in record.fields:
                _respell(record, item, old_folder=entry["folder"], new_folder=self._folder)
        return records

    def lines_if_done(self, item: Item, content: Callable[[], str | None]) -> list[int]:
        """Those with its records, if it succeeded, and neither the image nor an output changed."""
        try:
            line = self._places[self._key(item)]
            entry = self._entry(line)
            is_done = (
                entry["ok"]
                and entry["outputs"] == _stamps(entry["outputs"])
                and entry["content"] == content()
            )
        except (KeyError, ValueError, TypeError, OSError):
            return []
        return entry.get("parts", [line]) if is_done else []

    def add(self, item: Item, records: list[Record]) -> int:
        entry = {
            "ok": all(record.ok for record in records),
            "content": records[0].content,
            "outputs": _stamps(path for record in records for path in _files_behind(record)),
            "folder": self._folder,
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
        self._lines.close()
