"""The flags and the reporting that the commands on many images share."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from kernelscope.batch.running import Batch
from kernelscope_app.cli.reporting import Reporter


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to 1,024, not '{text}'")
    return int(text)


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("many images").add_argument
    add("--skip-done", action="store_true", help="pass over images that an earlier run finished")
    add("--workers", type=_count, metavar="N", help="processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which must see the files")


def prepare_paths(options: argparse.Namespace) -> None:
    """A cluster's workers have working folders of their own."""
    for name, value in vars(options).items() if options.scheduler else ():
        if isinstance(value, Path):
            setattr(options, name, Path(os.path.abspath(value)))
        elif name == "inputs":
            options.inputs = [Path(os.path.abspath(path)) for path in value]


def run_batch(
    batch: Batch, options: argparse.Namespace, reporter: Reporter, write: Callable[[], None]
) -> None:
    """What was done is written even if the batch is stopped."""
    with batch, reporter.watcher(""):
        try:
            for records in batch.run(reporter.watcher, options.workers, options.scheduler):
                reporter.report(*records)
        finally:
            write()
            if len(batch.items) > 1:
                reporter.say(batch.summary)
