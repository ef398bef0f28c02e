"""Find and count a detector's objects in images."""

import argparse
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelscope.batch.locating import LocateTask, write_found
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.task import items_of, saved_model
from kernelscope.core.notices import InputError, listed
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.io.exports.box_folders import FORMATS, is_archive, refuse_overwriting
from kernelscope.io.kinds import are_detections, kind_of
from kernelscope.io.writing import refuse_inputs, refuse_unwritable
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import locate
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope.workflows.steps import Evaluator, Source, given
from kernelscope_app.cli import batches, flags
from kernelscope_app.cli.reporting import Reporter


def _class_threshold(text: str) -> tuple[str, float]:
    name, _, threshold = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(
            f"give a class and its threshold, as car=0.4, not '{text}'"
        )
    return name, flags.parse_setting(SearchSettings.declared()["threshold"], threshold)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("detector", type=Path, metavar="DETECTOR")
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, metavar="FILE", help="write CSV, or COCO if it ends in .json")
    add("--counts", type=Path, metavar="FILE.csv", help="write each image's count of each class")
    add("--yolo", type=Path, metavar="FOLDER", help="write YOLO text for each image")
    add("--voc", type=Path, metavar="FOLDER", help="write PASCAL VOC XML for each image")
    add("--evaluate", action="store_true", help="also score against the images' own boxes")
    add("--roc", type=Path, metavar="FILE.csv", help="evaluate, and write the ROC curve")
    flags.add_settings(parser, SearchSettings)
    add(
        "--class-threshold",
        type=_class_threshold,
        action="append",
        default=[],
        metavar="CLASS=T",
        help="a threshold for one class; may be repeated",
    )
    batches.add_page_argument(parser)
    flags.add_flags(parser.add_argument_group("reading"), ImageReading, without=["page"])
    batches.add_batch_arguments(parser)


def _checked_classes(options: argparse.Namespace) -> tuple[str, ...]:
    """The detector's classes, once it is known that the detector can run."""
    detector = Evaluator()(locate.load_detector.node(source=Source(options.detector))).detector
    if not options.scheduler:
        EXTRACTORS[detector.features].require()
    for name, _ in options.class_threshold:
        if name not in detector.classes:
            text = f"The detector has no class '{name}'. It finds {listed(detector.classes, 30)}."
            raise InputError("no-such-class", text)
    return detector.classes


def _refuse_losses(
    outputs: Mapping[str, Path], inputs: Sequence[Path], images: Sequence[Path]
) -> None:
    """Before any search, so that none is wasted."""
    folders = {path for kind, path in outputs.items() if kind in FORMATS and not is_archive(path)}
    files = [path for kind, path in outputs.items() if kind not in FORMATS or is_archive(path)]
    refuse_inputs(files, [*inputs, *batches.files_read(items_of(list(images)), files)])
    refuse_unwritable(files, sorted(folders))
    for file in files:
        if os.path.isfile(file) and kind_of(file) == "boxes" and not are_detections(file):
            text = f"{file} holds boxes that someone drew. Choose another name."
            raise InputError("overwrites-annotations", text)
    for format in FORMATS:
        if format in outputs:
            refuse_overwriting(outputs[format], format, images)


def run(options: argparse.Namespace) -> int:
    batches.make_paths_absolute_for_cluster(options)
    all_pages = batches.take_all_pages(options)
    if all_pages and (options.evaluate or options.roc or options.yolo or options.voc):
        flags_of_one_page = "--evaluate, --roc, --yolo and --voc"
        options.parser.error(f"{flags_of_one_page} take one page of each image, not --page all")
    spec = flags.spec_from(options, locate.LocateSpec, locate.COMMAND)
    thresholds = dict([*spec.search.thresholds, *options.class_threshold])
    reporter = Reporter(options.json, inputs=0)
    with reporter.required("detector", options.detector):
        classes = _checked_classes(options)
    paths = reporter.find_images(options.inputs)
    asked = {
        "csv": options.output,
        "counts": options.counts,
        "yolo": options.yolo,
        "voc": options.voc,
    }
    outputs = {kind: path for kind, path in asked.items() if path}
    _refuse_losses(
        outputs | ({"roc": options.roc} if options.roc else {}),
        inputs=list(filter(None, [options.detector, options.settings])),
        images=paths,
    )
    evaluating = bool(options.evaluate or options.roc)
    task = LocateTask(
        detector=options.detector,
        search=replace(spec.search, thresholds=tuple(thresholds.items())),
        reading=spec.train.reading,
        all_pages=all_pages,
        keep_findings=evaluating,
    )
    batch = Batch(
        task,
        items_of(paths),
        output=next(iter(outputs.values()), None),
        skip_done=options.skip_done and not evaluating,
    )

    def write_outputs() -> None:
        write_found(batch, classes, outputs)

    if searched := batches.run_batch(batch, options, reporter, write_outputs):
        with reporter.record("detector", options.detector) as record:
            _evaluate(task, searched, options.roc, record)
    return reporter.finish()


def _evaluate(task: LocateTask, searched: list[Record], roc: Path | None, record: Record) -> None:
    from kernelscope.io.annotations.examples import find_examples
    from kernelscope.localisation.evaluation import figures

    findings = {Path(each.fields["image"]): given(each.result) for each in searched}
    examples, notices = find_examples(list(findings))
    record.notices += notices
    if not examples:
        text = "None of the images is annotated, so there is nothing to evaluate against."
        raise InputError("no-boxes", f"{text} Put files of boxes beside them.")
    detector = saved_model(locate.load_detector, task.detector)
    evaluation = locate.evaluation_of(findings, locate.annotations_of(examples), detector)
    get = Evaluator()
    scored = get(evaluation)
    assert scored
    summary = scored.summary(task.search)
    record.fields["evaluation"] = summary
    record.text = "\n".join(f"{title}: {value}" for title, value, _ in figures(summary))
    if roc:
        EXPORTS["roc"].run(roc, locate.LocatePlan(evaluation=evaluation), get)
