"""Split images into regions and write their labels."""

import argparse
from dataclasses import replace
from pathlib import Path

from kernelscope.batch.running import Batch
from kernelscope.batch.segmenting import SegmentTask, inputs_at_risk
from kernelscope.batch.task import items_of
from kernelscope.features import dinov2_weights
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.io.writing import refuse_inputs
from kernelscope.segmentation.classes.model import default_style
from kernelscope.workflows import segment
from kernelscope.workflows.segment import OverlaySettings, SegmentSpec
from kernelscope.workflows.segment_exports import EXPORTS
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.cli import batches, flags
from kernelscope_app.cli.reporting import Reporter

_FLAGS_FOR_NEED = {"classes": "--strokes or --classes"}


def _page(text: str) -> int | str:
    return text if text == "all" else flags.parse_setting(SegmentSpec.declared()["page"], text)


def _exports(text: str) -> list[str]:
    kinds = flags.comma_list(text)
    for kind in kinds:
        if kind not in (*EXPORTS, "all"):
            raise argparse.ArgumentTypeError(f"'{kind}' is not one of {', '.join(EXPORTS)}, all")
    return kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where to write")
    add(
        "--page",
        type=_page,
        default=argparse.SUPPRESS,
        metavar="N|all",
        help="page of a stack, from 1 (default: 1)",
    )
    add(
        "--export",
        type=_exports,
        default=[],
        metavar="LIST",
        help=f"what to write besides the labels and the overlay: {', '.join(EXPORTS)} or all",
    )
    add("--table", type=Path, metavar="FILE.csv", help="one table of all regions or objects")
    flags.add_flags(parser, OverlaySettings)
    add = parser.add_argument_group("painted classes").add_argument
    add("--strokes", type=Path, metavar="PNG", help="0 where unmarked, or a class's id")
    add("--names", type=flags.comma_list, metavar="LIST", help="of the classes 1, 2 and so on")
    add("--classes", type=Path, metavar="FILE", help="apply classes saved with '--export classes'")
    batches.add_batch_arguments(parser)
    flags.add_settings(parser, SegmentSpec, without=["page"])


def _task(options: argparse.Namespace, reporter: Reporter) -> SegmentTask:
    values = flags.given_values(options, SegmentSpec, segment.COMMAND)
    if options.names:
        numbered = enumerate(options.names, start=1)
        values["styles"] = [(i, name, default_style(i).colour) for i, name in numbered]
    if options.classes:
        with reporter.required("classes", options.classes):
            saved = Evaluator()(segment.load_classes.node(source=Source(options.classes)))
            values.setdefault("features", saved.features)
    all_pages = getattr(options, "page", None) == "all"
    if all_pages:
        values["page"] = 1
    asked = {*options.export, *(export.id for export in EXPORTS.values() if export.default)}
    return SegmentTask(
        spec=SegmentSpec().with_values(values),
        folder=options.output,
        kinds=tuple(kind for kind in EXPORTS if kind in asked or "all" in asked),
        overlay=flags.spec_from(options, OverlaySettings),
        all_pages=all_pages,
        strokes=options.strokes,
        classes=options.classes,
    )


def _refuse_impossible_exports(task: SegmentTask, options: argparse.Namespace) -> None:
    plan = task.plan(options.inputs[0], page=1)
    for export in EXPORTS.values():
        if export.id in options.export and not export.is_possible(plan):
            needed = _FLAGS_FOR_NEED.get(export.needs, f"--{export.needs}")
            options.parser.error(f"--export {export.id} needs {needed}")


def run(options: argparse.Namespace) -> int:
    batches.make_paths_absolute_for_cluster(options)
    reporter = Reporter(options.json, inputs=0)
    task = _task(options, reporter)
    if not options.scheduler:
        with reporter.required("model", Path(dinov2_weights.REPOSITORY)):
            EXTRACTORS[task.spec.solve.features].require()
    _refuse_impossible_exports(task, options)
    paths = reporter.find_images(options.inputs)
    table = options.table
    measures = "table" in task.kinds or task.spec.counting.objects is not None
    if table is None and measures and len(paths) > 1:
        table = options.output / task.table_name
    if table:
        refuse_inputs([table], paths)
    task = replace(task, tabulate=bool(table), protected=inputs_at_risk(paths, options.output))
    batch = Batch(task, items_of(paths), output=options.output, skip_done=options.skip_done)

    def write_table() -> None:
        if table:
            batch.write_table(table)

    batches.run_batch(batch, options, reporter, write_table)
    return reporter.finish()
