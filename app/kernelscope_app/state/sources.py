"""Knowing a project's sources again: where they are now, and whether they have changed.

A mark identifies a file. One that was read is marked by the digest of all its content, as read.
One that never was has no results, so a quick mark will do: its size and a hash of both ends.
Version 1 projects have only quick marks.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from kernelscope.core import progress
from kernelscope.core.digests import file_digest

_END_BYTES = 1 << 20


def quick_mark(path: Path) -> str:
    """Empty if the file cannot be read."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = file.read(_END_BYTES)
            file.seek(max(len(start), size - _END_BYTES))
            return f"{size}-{hashlib.sha256(start + file.read()).hexdigest()[:32]}"
    except OSError:
        return ""


def is_quick(mark: str) -> bool:
    return ":" not in mark


def matches(path: Path, mark: str) -> bool:
    try:
        if str(path.stat().st_size) != mark.partition("-")[0]:
            return False
    except OSError:
        return False
    return mark == (quick_mark(path) if is_quick(mark) else file_digest(path))


def _files_below(folder: Path) -> Iterable[Path]:
    for root, _, names in os.walk(folder):
        progress.checkpoint()
        yield from (Path(root, name) for name in names)


def search(missing: Mapping[Path, str], folder: Path) -> dict[Path, Path]:
    """The new place of each missing file that is in or below a folder, by its mark."""
    waiting: dict[str, list[Path]] = {}  # by size
    for old_path, mark in missing.items():
        waiting.setdefault(mark.partition("-")[0], []).append(old_path)
    found: dict[Path, Path] = {}
    with progress.stage("Searching", str(folder)):
        for path in _files_below(folder):
            with suppress(OSError):
                same_size = waiting.get(str(path.stat().st_size), [])
                # Of several with one content, the one with this name is meant.
                for old_path in sorted(same_size, key=lambda old: old.name != path.name):
                    if matches(path, missing[old_path]):
                        found[old_path] = path
                        same_size.remove(old_path)
                        break
            if len(found) == len(missing):
                break
    return found
