"""The one disk cache. It is bounded in bytes, and the files unused for longest go first."""

import os
from contextlib import suppress
from pathlib import Path

from kernelscope.core.folders import cache_folder
from kernelscope.core.partial_files import partial_in

MOST_BYTES = 2_000_000_000
# Listing a large cache is slow, so it is trimmed once for this many bytes written.
_TRIM_INTERVAL = MOST_BYTES // 50
_written_since_trim = _TRIM_INTERVAL


def path_of(shelf: str, key: str) -> Path:
    """`shelf` names a kind of entry. `key` must cover all that the entry depends on."""
    return cache_folder() / shelf / key


def read(shelf: str, key: str) -> bytes | None:
    path = path_of(shelf, key)
    try:
        content = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return content


def write(shelf: str, key: str, content: bytes) -> None:
    """A cache is never worth an error, so a failure passes in silence."""
    global _written_since_trim
    path = path_of(shelf, key)
    partial = partial_in(path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError:
        with suppress(OSError):
            partial.unlink()
    _written_since_trim += len(content)
    if _written_since_trim >= _TRIM_INTERVAL:
        _written_since_trim = 0
        trim()


def trim() -> None:
    """Delete the oldest entries, of any shelf, until the rest fit."""
    entries = []
    for path in cache_folder().glob("*/*"):
        with suppress(OSError):  # another process may be trimming too
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES:
            with suppress(OSError):
                path.unlink()
