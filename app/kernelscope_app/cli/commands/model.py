"""Get the model that deep features need, or say whether it is here."""

import argparse
from pathlib import Path

from kernelscope.features import dinov2_weights as weights
from kernelscope_app.cli.reporting import Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    size = f"{weights.REPOSITORY}, {weights.MEGABYTES} MB"
    add("--download", action="store_true", help=f"fetch it from huggingface.co ({size})")
    add("--folder", type=Path, metavar="DIR", help=f"copy it from a folder with {weights.FILE}")


def run(options: argparse.Namespace) -> int:
    reporter = Reporter(options.json)
    with reporter.record("model", Path(weights.REPOSITORY)) as record:
        record.name = ""  # the messages name the model themselves
        if options.download:
            path = weights.download()
        elif options.folder:
            path = weights.install(options.folder)
        else:
            path = weights.checked(weights.find_weights())
        record.fields["path"] = str(path)
        record.text = f"{weights.REPOSITORY} is ready: {path}"
    return reporter.finish()
