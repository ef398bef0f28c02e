"""Split images into regions and write their labels."""

import argparse
import functools
import os
from dataclasses import replace
from pathlib import Path

from kernelscope.batch.running import Batch
from kernelscope.batch.segmenting import SegmentTask, inputs_at_risk, strokes_in
from kernelscope.batch.task import Item, items_of
from kernelscope.core.notices import InputError, counted
from kernelscope.features import dinov2_weights
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.segmentation.classes.model import default_style
from kernelscope.workflows import segment
from kernelscope.workflows.segment import OverlaySettings, SegmentSpec
from kernelscope.workflows.segment_exports import EXPORTS
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.cli import batches, flags
from kernelscope_app.cli.reporting import Reporter

_FLAGS_FOR_NEED = {"classes": "--strokes or --classes"}
_POOLED_CLASSES = "pooled.classes.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where to write")
    batches.add_page_argument(parser)
    add(
        "--export",
        type=functools.partial(batches.export_list, EXPORTS),
        default=[],
        metavar="LIST",
        help=f"what to write besides the labels and the overlay: {', '.join(EXPORTS)} or all",
    )
    add("--table", type=Path, metavar="FILE.csv", help="one table of all regions or objects")
    flags.add_flags(parser, OverlaySettings)
    add = parser.add_argument_group("painted classes").add_argument
    add(
        "--strokes",
        type=Path,
        metavar="PNG|FOLDER",
        help="0 where unmarked, or a class's id. In a folder, every <stem>.strokes.png teaches "
        "one set of classes, for all images",
    )
    add("--names", type=flags.comma_list, metavar="LIST", help="of the classes 1, 2 and so on")
    add("--classes", type=Path, metavar="FILE", help="apply classes saved with '--export classes'")
    batches.add_batch_arguments(parser)
    flags.add_settings(parser, SegmentSpec, without=["page"])


def _task(options: argparse.Namespace, reporter: Reporter) -> SegmentTask:
    all_pages = batches.take_all_pages(options)
    values = flags.given_values(options, SegmentSpec, segment.COMMAND)
    if options.names:
        numbered = enumerate(options.names, start=1)
        values["styles"] = [(i, name, default_style(i).colour) for i, name in numbered]
    if options.classes:
        with reporter.required("classes", options.classes):
            saved = Evaluator()(segment.load_classes.node(source=Source(options.classes)))
            values.setdefault("features", saved.features)
    return SegmentTask(
        spec=SegmentSpec().with_values(values),
        folder=options.output,
        kinds=batches.export_kinds(EXPORTS, options.export),
        overlay=flags.spec_from(options, OverlaySettings),
        all_pages=all_pages,
        strokes=options.strokes,
        classes=options.classes,
        reports_eigenvalues=options.json,
    )


def _refuse_impossible_exports(task: SegmentTask, options: argparse.Namespace) -> None:
    plan = task.plan(Item(options.inputs[0], stem=""), page=1)
    for export in EXPORTS.values():
        if export.id in options.export and not export.is_possible(plan):
            needed = _FLAGS_FOR_NEED.get(export.needs, f"--{export.needs}")
            options.parser.error(f"--export {export.id} needs {needed}")


def _check_outputs(
    task: SegmentTask, table: Path | None, items: list[Item], named: list[Path]
) -> None:
    """`named` are the inputs besides the images."""
    files = list(filter(None, [table, table and task.counts_beside(table)]))
    strokes = []
    if task.strokes and os.path.isdir(task.strokes):
        files.append(task.folder / _POOLED_CLASSES)
        strokes = list(task.strokes.glob(f"*{EXPORTS['strokes'].suffix}"))
    batches.check_outputs(
        files,
        folder=task.folder,
        items=items,
        suffixes=[EXPORTS[kind].suffix for kind in task.kinds],
        inputs=[*named, *strokes],
    )


def _with_pooled_strokes(task: SegmentTask, items: list[Item], reporter: Reporter) -> SegmentTask:
    """In place of a folder of strokes: the classes that they teach, saved, and each image's own."""
    folder = task.strokes
    if folder is None or not folder.is_dir() or not items:
        return task
    from kernelscope.io.models.classes import save_classes

    path = task.folder / _POOLED_CLASSES
    with reporter.required("strokes", folder), reporter.watcher(folder.name):
        task = replace(task, strokes=None, own_strokes=strokes_in(folder, items))
        classes = task.pooled_classes(items)
        if classes.notices:  # on strokes that could not be used
            raise InputError(classes.notices[0].code, classes.notices[0].text)
        save_classes(classes, path)
    has_pages = not task.own_strokes.keys() <= {item.stem for item in items}
    painted = counted(len(task.own_strokes), "plane" if has_pages else "image")
    reporter.say(f"Learned from the strokes on {painted} -> {path}")
    return replace(task, classes=path)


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
    items = items_of(paths)
    named = list(filter(None, [options.strokes, options.classes, options.settings]))
    if items:
        _check_outputs(task, table, items, named)
    task = _with_pooled_strokes(task, items, reporter)
    protected = inputs_at_risk([*paths, *named], options.output)
    task = replace(task, tabulate=bool(table), protected=protected)
    batch = Batch(task, items, output=options.output, skip_done=options.skip_done)

    def write_table() -> None:
        if table:
            task.write_tables(batch, table)

    batches.run_batch(batch, options, reporter, write_table)
    return reporter.finish()
