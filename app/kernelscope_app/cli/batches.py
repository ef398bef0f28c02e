"""The flags and the reporting that the commands on many images share."""

import argparse
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from pathlib import Path

from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.workflows.exports import Export
from kernelscope.workflows.images import ImageReading
from kernelscope_app.cli import flags
from kernelscope_app.cli.reporting import Reporter


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to 1,024, not '{text}'")
    return int(text)


def _page(text: str) -> int | str:
    return text if text == "all" else flags.parse_setting(ImageReading.declared()["page"], text)


def add_page_argument(parser: argparse.ArgumentParser, default: str = "1") -> None:
    parser.add_argument(
        "--page",
        type=_page,
        default=argparse.SUPPRESS,
        metavar="N|all",
        help=f"page of a stack, from 1 (default: {default})",
    )


def take_all_pages(options: argparse.Namespace) -> bool:
    """Whether `--page all` was given. That is no value of the setting, which gets the first."""
    is_all = getattr(options, "page", None) == "all"
    if is_all:
        options.page = 1
    return is_all


def export_list(exports: Mapping[str, Export], text: str) -> list[str]:
    """The value of `--export`."""
    kinds = flags.comma_list(text)
    for kind in kinds:
        if kind not in (*exports, "all"):
            raise argparse.ArgumentTypeError(f"'{kind}' is not one of {', '.join(exports)}, all")
    return kinds


def export_kinds(exports: Mapping[str, Export], asked: Collection[str]) -> tuple[str, ...]:
    """Those that were asked for, and those that a command writes unasked."""
    return tuple(
        kind
        for kind, export in exports.items()
        if export.default or kind in asked or "all" in asked
    )


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("many images").add_argument
    add(
        "--skip-done",
        action="store_true",
        help="pass over images and planes that an earlier run finished",
    )
    add("--workers", type=_count, metavar="N", help="processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which must see the files")


def make_paths_absolute_for_cluster(options: argparse.Namespace) -> None:
    """A cluster's workers have working folders of their own."""
    if not options.scheduler:
        return
    options.inputs = [Path(os.path.abspath(path)) for path in options.inputs]
    for name, value in vars(options).items():
        if isinstance(value, Path):
            setattr(options, name, Path(os.path.abspath(value)))


def run_batch(
    batch: Batch, options: argparse.Namespace, reporter: Reporter, write_tables: Callable[[], None]
) -> list[Record]:
    """Gives the records that hold a result. What was done is written even after a stop."""
    with_results = []
    with batch, reporter.watcher(""):
        try:
            reporter.expect(batch.look_ahead() - len(batch.items))
            parts = batch.run_parts(reporter.watcher, options.workers, options.scheduler)
            with closing(parts):
                for records in parts:
                    reporter.report(*records)
                    with_results += [record for record in records if record.result is not None]
        finally:
            write_tables()
            if len(batch.items) > 1:
                reporter.say(batch.summary)
    return with_results
