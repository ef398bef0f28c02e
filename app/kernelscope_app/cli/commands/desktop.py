"""Add Kernelscope to the desktop's menu of applications, on Linux."""

import argparse
import re
import sys

from kernelscope.core.folders import data_folder
from kernelscope.core.notices import InputError
from kernelscope.io.writing import replacing
from kernelscope_app.cli.reporting import Reporter
from kernelscope_resources import DESKTOP_ENTRY, ICON


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take it out of the menu again")


def _quoted(word: str) -> str:
    """Quote one argument of an Exec line, as the Desktop Entry Specification asks."""
    escaped = re.sub(r'["`$\\]', r"\\\g<0>", word)  # the rule for quoted arguments
    escaped = escaped.replace("\\", "\\\\")  # the rule for all strings
    escaped = escaped.replace("%", "%%")  # a single one would start a field code
    return f'"{escaped}"'


def _entry_text() -> str:
    """The bundled entry, pointed at this installation's icon and interpreter."""
    text = DESKTOP_ENTRY.read_text("utf-8")
    text = text.replace("Icon=kernelscope", f"Icon={ICON}")
    # -P: nothing is imported from the folder that the menu starts it in.
    return text.replace("Exec=kernelscope", f"Exec={_quoted(sys.executable)} -P -m kernelscope_app")


def run(options: argparse.Namespace) -> int:
    reporter = Reporter(options.json)
    path = data_folder().parent / "applications" / DESKTOP_ENTRY.name
    with reporter.record("entry", path) as record:
        if sys.platform != "linux":
            raise InputError("not-linux", "Desktop entries are for Linux. Make a shortcut instead.")
        if options.remove:
            path.unlink(missing_ok=True)
            record.text = f"Removed {path}"
        else:
            entry = _entry_text()
            with replacing(path) as file:
                file.write(entry.encode())
            record.text = f"Wrote {path}"
    return reporter.finish()
