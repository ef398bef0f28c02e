"""Clearing the files that Kernelscope made. Projects hold their own copies of those they need."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kernelscope.core.folders import data_folder

KEPT_DAYS = 30
_SECONDS_IN_A_DAY = 86_400


def mark_used(files: Iterable[Path]) -> None:
    """Keep those of them that were made for another `KEPT_DAYS`."""
    made = data_folder() / "made"
    for folder in {file.parent for file in files}:
        if folder.parent == made:
            with suppress(OSError):
                os.utime(folder)


def clear_unused(spared_suffix: str) -> None:
    """Delete each folder in which nothing was read or written lately, and no file is spared."""
    oldest_kept = time.time() - KEPT_DAYS * _SECONDS_IN_A_DAY
    for folder in (data_folder() / "made").glob("*"):
        with suppress(OSError):
            files = [path for path in folder.rglob("*") if path.is_file()]
            last_use = max([folder.stat().st_mtime, *map(_last_use, files)])
            if last_use < oldest_kept and all(file.suffix != spared_suffix for file in files):
                shutil.rmtree(folder)


def _last_use(file: Path) -> float:
    status = file.stat()
    return max(status.st_atime, status.st_mtime)
