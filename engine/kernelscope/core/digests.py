"""Short digests that tell whether settings, files or the program itself have changed."""

import dataclasses
import functools
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xxhash

from kernelscope.core import progress

_CHUNK_BYTES = 1 << 22
_FILE_MANAGERS_NOTES = (".DS_Store", "Thumbs.db")
# A file written this recently could be written again without its timestamps moving.
_TIMESTAMP_RESOLUTION_NS = 2_000_000_000


def _as_json(value: Any, spell_path: Callable[[Path], str]) -> Any:
    if hasattr(value, "digest"):
        return value.digest
    if dataclasses.is_dataclass(value):
        compared = [each.name for each in dataclasses.fields(value) if each.compare]
        return {name: getattr(value, name) for name in compared}
    return spell_path(value)


def digest(value: Any, spell_path: Callable[[Path], str] = os.fspath) -> str:
    """Of JSON data, which may also hold paths, dataclasses and objects with a `digest`."""
    as_json = functools.partial(_as_json, spell_path=spell_path)
    canonical = json.dumps(value, sort_keys=True, default=as_json)
    return xxhash.xxh3_128_hexdigest(canonical.encode())


def file_digest(path: Path) -> str | None:
    """The size and a hash of every byte, or None if the file cannot be read."""
    try:
        status = path.stat()
        if time.time_ns() - status.st_ctime_ns < _TIMESTAMP_RESOLUTION_NS:
            return _hash_file(path)
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _hash_settled_file(path, stamp)
    except OSError:
        return None


def files_below(folder: Path) -> list[Path]:
    files = sorted(Path(place, name) for place, _, names in os.walk(folder) for name in names)
    return [file for file in files if file.name not in _FILE_MANAGERS_NOTES]


def folder_digest(folder: Path) -> str:
    """Of the names and contents of the files in and below it."""
    return digest(
        [(file.relative_to(folder).as_posix(), file_digest(file)) for file in files_below(folder)]
    )


@functools.lru_cache(maxsize=200_000)
def _hash_settled_file(path: Path, _stamp: tuple[int, ...]) -> str:
    return _hash_file(path)


def _hash_file(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            hasher.update(chunk)
            progress.checkpoint()
        return f"{file.tell()}-xxh3:{hasher.hexdigest()}"


@functools.cache
def program_digest() -> str:
    """Of the engine's code. The version number will not do: releases may share one."""
    package = Path(__file__).parents[1]
    return digest([file_digest(path) for path in sorted(package.rglob("*.py"))])
