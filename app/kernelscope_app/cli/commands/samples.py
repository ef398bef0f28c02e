"""Copy the bundled samples into a folder, to follow the walk-throughs."""

import argparse
from pathlib import Path

from kernelscope.io.writing import replacing
from kernelscope_app.cli.reporting import Reporter
from kernelscope_resources import SAMPLES_FOLDER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="where to put them; files there are kept")


def _copy_missing(folder: Path) -> list[Path]:
    copies = []
    for sample in sorted(SAMPLES_FOLDER.rglob("*.*")):
        copy = folder / sample.relative_to(SAMPLES_FOLDER)
        is_icon = sample.suffix == ".svg"
        if is_icon or copy.exists():
            continue
        with replacing(copy) as file:
            file.write(sample.read_bytes())
        copies.append(copy)
    return copies


def run(options: argparse.Namespace) -> int:
    reporter = Reporter(options.json)
    with reporter.record("folder", options.folder) as record:
        copies = _copy_missing(options.folder)
        record.text = f"The samples are in {options.folder}. New files: {len(copies)}."
    return reporter.finish()
