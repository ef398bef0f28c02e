"""Where Kernelscope keeps things for the user. None of these need exist, or be writable."""

import secrets
import tempfile
import time
from pathlib import Path

import platformdirs

_NAME = "Kernelscope"
_TEMPORARY_PREFIX = "kernelscope-made-"


def data_folder() -> Path:
    return platformdirs.user_data_path(_NAME, appauthor=False)


def cache_folder() -> Path:
    return platformdirs.user_cache_path(_NAME, appauthor=False)


def log_folder() -> Path:
    return platformdirs.user_log_path(_NAME, appauthor=False)


def made_folder(name: str = "") -> Path:
    """A new place for files that Kernelscope makes and then opens, such as a pasted image."""
    name = name or f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    try:
        folder = data_folder() / "made" / name
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix=_TEMPORARY_PREFIX))
    return folder


def is_made(path: Path) -> bool:
    """Whether Kernelscope made this file, as opposed to the user."""
    return path.is_relative_to(data_folder()) or path.parent.name.startswith(_TEMPORARY_PREFIX)
