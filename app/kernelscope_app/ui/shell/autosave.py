"""One window's autosave file, and those that other windows left behind."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile

from kernelscope.core.folders import data_folder
from kernelscope.io.paths import PROJECT_SUFFIX


def _lock(autosave: Path) -> QLockFile:
    """Held while its window lives, so that another window does not offer that work."""
    lock = QLockFile(str(autosave.with_suffix(".lock")))
    lock.setStaleLockTime(0)
    return lock


def remove(path: Path | None) -> None:
    with suppress(OSError):
        if path:
            path.unlink()


class Autosave:
    def __init__(self) -> None:
        self.path = data_folder() / "autosave" / f"{secrets.token_hex(6)}{PROJECT_SUFFIX}"
        self.version: object = None  # of the work that it holds
        self.recovered: Path | None = None  # kept until its work is safe somewhere else
        self._lock = _lock(self.path)

    def claim(self, version: object) -> None:
        self.version = version
        with suppress(OSError):  # writing will say what is wrong
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self._lock.isLocked():
            self._lock.tryLock(0)

    def forget(self) -> None:
        remove(self.path)
        remove(self.recovered)
        self.version = self.recovered = None

    def close(self) -> None:
        self.forget()
        self._lock.unlock()

    def abandoned(self) -> Path | None:
        """The newest one whose window is gone."""
        with suppress(OSError):
            found = sorted(self.path.parent.glob(f"*{PROJECT_SUFFIX}"), key=os.path.getmtime)
            for path in reversed(found):
                if (lock := _lock(path)).tryLock(0):
                    lock.unlock()
                    return path
        return None
