"""Names for files that are still being written, and clearing those that a killed run left."""

import functools
import os
import platform
import re
import secrets
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from kernelscope.core.digests import digest

# Earlier releases' names tell no writer.
_NAME = re.compile(r"\.[0-9a-f]{12}(-(?P<computer>[0-9a-f]{8})-(?P<process>\d{1,9}))?\.part")
_ABANDONED_SECONDS = 24 * 3600


def _computer() -> str:
    """Folders may be shared, and a process's id means nothing on another computer."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]  # a container's own
    return digest([platform.node(), namespace])[:8]


def partial_in(folder: Path) -> Path:
    """A new hidden name, for a file or a folder."""
    _clear_abandoned(folder)
    return folder / f".{secrets.token_hex(6)}-{_computer()}-{os.getpid()}.part"


def _has_ended(process: int) -> bool:
    """Not for Windows, where any signal ends the process."""
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _is_abandoned(path: Path, name: re.Match[str]) -> bool:
    if name["computer"] == _computer() and sys.platform != "win32":
        return _has_ended(int(name["process"]))
    return time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS


@functools.lru_cache(maxsize=1000)  # a batch writes many files to one folder
def _clear_abandoned(folder: Path) -> None:
    with suppress(OSError):
        for name in filter(None, map(_NAME.fullmatch, os.listdir(folder))):
            path = folder / name[0]
            with suppress(OSError):  # another process may be clearing too
                if not _is_abandoned(path, name):
                    continue
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
