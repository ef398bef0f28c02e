"""The flags and the reporting that the commands on many images share."""

import argparse
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.task import Item
from kernelscope.core.notices import InputError
from kernelscope.io.images.parts import partners_of
from kernelscope.io.paths import is_image_folder
from kernelscope.io.writing import refuse_inputs, refuse_unwritable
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


def files_read(items: Sequence[Item], outputs: Iterable[Path]) -> list[Path]:
    """The items' files, with those parts of a store or a series that are named as outputs."""
    read = [path for item in items for path in (item.path, *item.files)]
    places = {Path(os.path.realpath(path)) for path in read}
    for output in filter(os.path.isfile, outputs):
        real = Path(os.path.realpath(output))
        is_in_an_image = any(map(is_image_folder, places.intersection(real.parents)))
        is_a_partner = not places.isdisjoint(partners_of(real))
        if is_a_partner or (is_in_an_image and output.suffix.lower() != ".csv"):
            read.append(output)
    return read


def check_outputs(
    files: Sequence[Path],
    *,
    folder: Path,
    items: Sequence[Item],
    suffixes: Iterable[str],
    inputs: Iterable[Path | None],
) -> None:
    """For the `files` of a whole batch, whose images have exports with `suffixes` in `folder`."""
    refuse_inputs(files, [*filter(None, inputs), *files_read(items, files)])
    refuse_unwritable(files, [folder])
    real_folder = os.path.realpath(folder)
    stems = {os.path.normpath(os.path.join(real_folder, item.stem)).casefold() for item in items}
    endings = "|".join(map(re.escape, suffixes))
    for file in files:
        real = os.path.realpath(file).casefold()
        export = re.fullmatch(rf"(.+?)(\.(page|series)-\d+)?({endings})", real)
        if export and export[1] in stems:
            text = f"{file} is also the name of an image's own export. Choose another name."
            raise InputError("same-output", text)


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
