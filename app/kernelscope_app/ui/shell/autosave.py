"""One window's autosave file, and those that other windows left behind."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile

from kernelscope.core.folders import data_folder
from kernelscope.io.paths import PROJECT_SUFFIX


def _lock(autosave: Path) -> QLockFile:
    """The lock that a window holds on its autosave, so that no other offers to recover it."""
    lock = QLockFile(str(autosave.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # stale only once its process is gone, never by age
    return lock


def remove(path: Path | None) -> None:
    if path:
        with suppress(OSError):
            path.unlink()


class Autosave:
    def __init__(self) -> None:
        self.path = data_folder() / "autosave" / f"{secrets.token_hex(6)}{PROJECT_SUFFIX}"
        self.version: object = None  # of the work that it holds
        self.recovered: Path | None = None  # kept until its work is safe somewhere else
        self._lock = _lock(self.path)

    def claim(self, version: object) -> None:
        """Make the folder and take the lock, before this version of the work is written."""
        self.version = version
        with suppress(OSError):  # writing will say what is wrong
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self._lock.isLocked():
            self._lock.tryLock(0)

    def forget(self) -> None:
        """Delete the autosave, and the one that the work was recovered from."""
        remove(self.path)
        remove(self.recovered)
        self.version = None
        self.recovered = None

    def close(self) -> None:
        self.forget()
        self._lock.unlock()

    def abandoned(self) -> Path | None:
        """The newest autosave whose window is gone."""
        with suppress(OSError):
            found = sorted(self.path.parent.glob(f"*{PROJECT_SUFFIX}"), key=os.path.getmtime)
            for path in reversed(found):
                lock = _lock(path)
                if lock.tryLock(0):
                    lock.unlock()
                    return path
        return None
