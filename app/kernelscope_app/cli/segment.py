"""Split images into regions and write their labels."""

import argparse
from pathlib import Path
from typing import Any

import kernelscope as ks
from kernelscope.batch.running import Batch
from kernelscope.batch.tasks import SegmentTask, combined_name, items_of, lying_in
from kernelscope.features import dinov2_weights as model
from kernelscope.io.exports.segmentation_kinds import DEFAULT_EXPORTS, EXPORT_KINDS
from kernelscope.io.settings_file import read_settings
from kernelscope.io.writing import refuse_inputs
from kernelscope.segmentation.classes.model import default_style
from kernelscope.segmentation.settings import (
    DEFAULT_MIN_SIZE,
    DEFAULT_OPACITY,
    DESCRIBED,
    MIN_SIZE,
    SegmentSettings,
)
from kernelscope.workflows.segment import NAMES, SegmentRequest
from kernelscope_app.cli.batches import add_batch_arguments, prepare_paths, run_batch
from kernelscope_app.cli.options import add_settings, comma_list, page_number, share
from kernelscope_app.cli.reporting import Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    unset = argparse.SUPPRESS  # so that a settings file's value is overridden only by a flag
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where to write")
    add(
        "--page",
        type=lambda text: text if text == "all" else page_number(text),
        default=unset,
        metavar="N|all",
        help="page of a stack, from 1 (default: 1)",
    )
    add(
        "--channels",
        type=comma_list(),
        default=unset,
        metavar="LIST",
        help="channels to use, by name or by number from 1 (default: all)",
    )
    add(
        "--export",
        type=comma_list([*EXPORT_KINDS, "all"]),
        default=[],
        metavar="LIST",
        help=f"what to write besides the labels and the overlay: {', '.join(EXPORT_KINDS)} or all",
    )
    add(
        "--table", type=Path, metavar="FILE.csv", help="one table of all images' regions or objects"
    )
    add("--opacity", type=share, default=DEFAULT_OPACITY, help="of the overlay, from 0 to 1")
    add = parser.add_argument_group("painted classes").add_argument
    add("--strokes", type=Path, metavar="PNG", help="0 where unmarked, or a class's id")
    add("--names", type=comma_list(), metavar="LIST", help="of the classes 1, 2 and so on")
    add("--classes", type=Path, metavar="FILE", help="apply classes saved with '--export classes'")
    add("--objects", default=unset, metavar="CLASS", help="split this class into objects")
    add(
        "--min-size",
        type=int,
        default=unset,
        metavar="N",
        help=f"{MIN_SIZE.explanation} (default: {DEFAULT_MIN_SIZE})",
    )
    add_batch_arguments(parser)
    add_settings(parser, SegmentSettings, DESCRIBED)


def _values(options: argparse.Namespace) -> dict[str, Any]:
    values = read_settings(options.settings, "segment", NAMES) if options.settings else {}
    values |= {name: value for name, value in vars(options).items() if name in NAMES}
    if options.names:
        numbered = enumerate(options.names, 1)
        values["styles"] = [(i, name, default_style(i).colour) for i, name in numbered]
    return values


def run(options: argparse.Namespace) -> int:
    prepare_paths(options)
    values, reporter = _values(options), Reporter(options.json, inputs=0)
    if options.classes:
        with reporter.required("classes", options.classes):
            values.setdefault("features", ks.load_classes(options.classes).features)
    all_pages = getattr(options, "page", None) == "all"
    request = SegmentRequest.from_values(values | ({"page": 1} if all_pages else {}))
    if request.settings.features == "deep" and not options.scheduler:
        with reporter.required("model", Path(model.REPOSITORY)):
            model.checked(model.find_weights())
    for kind in set(options.export) & set(EXPORT_KINDS):
        given = {"strokes": options.strokes, "objects": request.objects is not None}
        given["classes"] = options.strokes or options.classes
        if (needs := EXPORT_KINDS[kind].needs) and not given[needs]:
            flag = "--strokes or --classes" if needs == "classes" else f"--{needs}"
            options.parser.error(f"--export {kind} needs {flag}")
    asked, paths = (
        {*DEFAULT_EXPORTS, *options.export, "objects", "object-labels"},
        reporter.find_images(options.inputs),
    )
    kinds = tuple(kind for kind in EXPORT_KINDS if asked & {kind, "all"})
    table = options.table
    if not table and len(paths) > 1 and ("table" in kinds or request.objects is not None):
        table = options.output / combined_name(request)
    refuse_inputs(filter(None, [table]), paths)
    task = SegmentTask(
        request, options.output, kinds, options.opacity, all_pages, options.strokes,
        options.classes, table is not None, lying_in(options.output, paths),
    )  # fmt: skip
    batch = Batch(task, items_of(paths), options.output, options.skip_done)
    run_batch(batch, options, reporter, lambda: batch.write_table(table) if table else None)
    return reporter.finish()
