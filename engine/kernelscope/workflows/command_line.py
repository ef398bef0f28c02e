"""A spec as the words of the command that repeats it."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from kernelscope.core.settings import Setting, Settings
from kernelscope.io.settings_file import write_settings

Folder = Callable[[], Path]  # gives a place for the files that a command needs


def _as_flag(setting: Setting, value: object) -> str | None:
    """None if no flag can say it."""
    if setting.flag is None:
        return None
    if isinstance(value, bool):
        return setting.flag if value else setting.flag.replace("--", "--no-", 1)
    if not isinstance(value, list):
        return f"{setting.flag}={value}"
    if any("," in str(item) for item in value):
        return None
    return f"{setting.flag}={','.join(map(str, value))}"


def flags(command: str, spec: Settings, folder: Folder) -> list[str]:
    """For the settings that differ from their defaults. Those too rich for a flag go in a file."""
    words = []
    for_file = {}
    for name, value in spec.changed_values().items():
        if word := _as_flag(spec.declared()[name], value):
            words.append(word)
        else:
            for_file[name] = value
    if for_file:
        path = folder() / "settings.json"
        write_settings(path, command, for_file)
        words += ["--settings", str(path)]
    return words


def joined(words: Iterable[object]) -> str:
    line = ["kernelscope", *map(str, words)]
    return subprocess.list2cmdline(line) if sys.platform == "win32" else shlex.join(line)
