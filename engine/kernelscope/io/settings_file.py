"""Settings as the window exports them and `--settings` reads them."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from kernelscope.core.notices import InputError
from kernelscope.io.paths import first_bytes
from kernelscope.io.writing import replacing

_FORMAT = "kernelscope-settings"
_VERSION = 1
_LARGEST = 100_000_000  # bytes; a correction of objects takes a few thousand


def write_settings(path: Path, command: str, values: Mapping[str, Any]) -> None:
    content = {"format": _FORMAT, "version": _VERSION, command: dict(values)}
    with replacing(path) as file:
        file.write((json.dumps(content, indent=2) + "\n").encode())


def read_settings(path: Path, command: str, known: Collection[str]) -> dict[str, Any]:
    """The values stored for one command, all of whose names are in `known`."""

    def refusal(cause: str) -> InputError:
        return InputError("bad-settings", f"{path.name} {cause}")

    advice = "Export one from the window with File > Export Settings."
    first_bytes(path)  # refuses a file that is missing or empty
    try:
        content = json.loads(path.read_bytes()) if path.stat().st_size <= _LARGEST else None
    except json.JSONDecodeError as error:
        raise refusal(f"is not valid JSON (line {error.lineno}: {error.msg}). {advice}") from error
    except (UnicodeError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise refusal(f"is not a Kernelscope settings file. {advice}")
    if (version := content.get("version")) not in (_VERSION, str(_VERSION)):
        raise refusal(f"has format version {version!r}, not {_VERSION}. Update Kernelscope.")
    if not isinstance(values := content.get(command), dict):
        raise refusal(f"holds no settings for '{command}'. {advice}")
    if unknown := sorted(set(values).difference(known)):
        raise refusal(f"has the unknown setting '{unknown[0]}'. Known: {', '.join(known)}.")
    return values
