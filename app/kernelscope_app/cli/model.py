"""Get the model that deep features need, or say whether it is here."""

import argparse
from pathlib import Path

from kernelscope.features import dinov2_weights as model
from kernelscope_app.cli.reporting import Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    size = f"{model.REPOSITORY}, {model.MEGABYTES} MB"
    add("--download", action="store_true", help=f"fetch it from huggingface.co ({size})")
    add("--folder", type=Path, metavar="DIR", help=f"copy it from a folder with {model.FILE}")


def run(options: argparse.Namespace) -> int:
    reporter = Reporter(options.json)
    with reporter.record("model", Path(model.REPOSITORY)) as record:
        record.name = ""
        if options.download:
            path = model.download()
        else:
            path = (
                model.install(options.folder)
                if options.folder
                else model.checked(model.find_weights())
            )
        record.fields["path"], record.text = str(path), f"{model.REPOSITORY} is ready: {path}"
    return reporter.finish()
