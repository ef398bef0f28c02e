"""Add Kernelscope to the desktop's menu of applications, on Linux."""

import argparse
import re
import sys
from pathlib import Path

from kernelscope.core.folders import data_folder
from kernelscope.core.notices import InputError
from kernelscope.io.writing import replacing
from kernelscope_app.cli.reporting import Reporter
from kernelscope_resources import DESKTOP_ENTRY, ICON


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take it out of the menu again")


def _quoted(word: str) -> str:
    """By the Desktop Entry Specification's rules for arguments, and then its rules for strings."""
    return '"' + re.sub(r'["`$\\]', r"\\\g<0>", word).replace("\\", "\\\\").replace("%", "%%") + '"'


def run(options: argparse.Namespace) -> int:
    reporter, path = (
        Reporter(options.json),
        data_folder().parent / "applications" / DESKTOP_ENTRY.name,
    )
    with reporter.record("entry", Path(path)) as record:
        if sys.platform != "linux":
            raise InputError("not-linux", "Desktop entries are for Linux. Make a shortcut instead.")
        if options.remove:
            path.unlink(missing_ok=True)
        else:
            entry = DESKTOP_ENTRY.read_text("utf-8").replace("Icon=kernelscope", f"Icon={ICON}")
            start = f"Exec={_quoted(sys.executable)} -m kernelscope_app"
            with replacing(path) as file:
                file.write(entry.replace("Exec=kernelscope", start).encode())
        record.text = f"{'Removed' if options.remove else 'Wrote'} {path}"
    return reporter.finish()
