"""Settings as the words of a command."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from kernelscope.io.settings_file import write_settings

Folder = Callable[[], Path]  # gives a place for the files that a command needs


def flags(
    command: str, values: Mapping[str, Any], defaults: Mapping[str, Any], folder: Folder
) -> list[str]:
    """For the values that differ from their defaults. Those too rich for a flag go in a file."""
    changed = {name: value for name, value in values.items() if value != defaults.get(name)}
    words, rich = [], {}
    for name, value in changed.items():
        items = value if isinstance(value, list | tuple) else [value]
        if all(isinstance(item, str | int | float) and "," not in str(item) for item in items):
            words.append(f"--{name.replace('_', '-')}={','.join(map(str, items))}")
        else:
            rich[name] = value
    if rich:
        write_settings(path := folder() / "settings.json", command, rich)
        words += ["--settings", str(path)]
    return words


def joined(words: Iterable[object]) -> str:
    line = ["kernelscope", *map(str, words)]
    return subprocess.list2cmdline(line) if sys.platform == "win32" else shlex.join(line)
