"""Any exception as a message for the user, with the details in a log file."""

import errno
import logging
import os
import platform
import tempfile
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from kernelscope.core.folders import log_folder
from kernelscope.core.notices import InputError, Notice

# Failures of the system that are no fault of the program, and the way out of each.
_ADVICE = {
    errno.ENAMETOOLONG: "Shorten the name.",
    errno.ENOSPC: "Make room on the disk.",
    errno.EDQUOT: "Make room on the disk.",
    errno.EACCES: "Check its permissions.",
    errno.EROFS: "Choose another place.",
    errno.ELOOP: "Check where the link leads.",
}

log = logging.getLogger("kernelscope")
log.addHandler(logging.NullHandler())


def version() -> str:
    from importlib import metadata

    return metadata.version("kernelscope")


def start_log() -> None:
    if os.environ.get("KERNELSCOPE_DEBUG"):
        logging.basicConfig()


def _temporary_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="kernelscope-"))


def _write_log(error: Exception, subject: str) -> Path | None:
    """The log is opened only now, so that a run without errors writes nothing."""
    for find_folder in (log_folder, _temporary_folder):
        with suppress(OSError):
            folder = find_folder()
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / "kernelscope.log"
            handler = RotatingFileHandler(
                path, maxBytes=1_000_000, backupCount=1, encoding="utf-8", errors="replace"
            )
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            log.addHandler(handler)
            system = f"Kernelscope {version()}, Python {platform.python_version()}"
            log.error("On %s (%s, %s)", subject, system, platform.platform(), exc_info=error)
            log.removeHandler(handler)
            handler.close()
            return path
    return None


def explain(error: Exception, subject: str) -> Notice:
    if isinstance(error, InputError):
        return error.notice
    if isinstance(error, MemoryError):
        text = f"Memory ran out on {subject}. Close other files, or use a smaller one."
        return Notice("error", "out-of-memory", text)
    if isinstance(error, OSError) and error.errno in _ADVICE:
        text = f"{error.filename or subject}: {error.strerror}. {_ADVICE[error.errno]}"
        return Notice("error", "file-system", text)
    path = _write_log(error, subject)
    details = f"the details are in {path}" if path else "KERNELSCOPE_DEBUG=1 prints the details"
    text = f"Something unexpected went wrong on {subject} ({type(error).__name__}: {error})."
    return Notice("error", "unexpected", f"{text} Please report it; {details}.")
