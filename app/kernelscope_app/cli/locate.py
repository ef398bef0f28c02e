"""Find a detector's objects in images."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import kernelscope as ks
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.tasks import KeepingLocateTask, LocateTask, items_of
from kernelscope.core.notices import InputError
from kernelscope.features import dinov2_weights as model
from kernelscope.io.writing import refuse_inputs, write_csv
from kernelscope.localisation.settings import DEFAULT_THRESHOLD
from kernelscope.workflows.locate import read_train_settings
from kernelscope_app.cli.batches import add_batch_arguments, prepare_paths, run_batch
from kernelscope_app.cli.options import share
from kernelscope_app.cli.reporting import Reporter

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Finding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("detector", type=Path, metavar="DETECTOR")
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, metavar="FILE", help="write CSV, or COCO if it ends in .json")
    add("--threshold", type=share, metavar="T", help=f"least score (default: {DEFAULT_THRESHOLD})")
    add("--evaluate", action="store_true", help="also score against the images' own boxes")
    add("--roc", type=Path, metavar="FILE.csv", help="evaluate, and write the ROC curve")
    add("--settings", type=Path, metavar="FILE.json", help="as the window exports")
    add_batch_arguments(parser)


def run(options: argparse.Namespace) -> int:
    prepare_paths(options)
    stored = read_train_settings(options.settings) if options.settings else {}
    if (threshold := options.threshold) is None:
        threshold = stored.get("threshold", DEFAULT_THRESHOLD)
    reporter = Reporter(options.json, inputs=0)
    with reporter.required("detector", options.detector):
        detector = ks.load_detector(options.detector)
        label, deep = detector.label, detector.features == "deep"
        del detector  # whoever does the work loads it
        if deep and not options.scheduler:
            model.checked(model.find_weights())
    paths = reporter.find_images(options.inputs)
    refuse_inputs(filter(None, [options.output, options.roc]), [options.detector, *paths])
    task = LocateTask(options.detector, threshold)
    if options.evaluate or options.roc:
        task = KeepingLocateTask(options.detector, threshold)
        options.workers, options.scheduler, options.skip_done = 1, None, False
    batch = Batch(task, items_of(paths), options.output, options.skip_done)

    def write() -> None:
        if options.output:
            batch.write_detections(options.output, label)

    run_batch(batch, options, reporter, write)
    if isinstance(task, KeepingLocateTask) and task.findings:
        with reporter.record("detector", options.detector) as record:
            _evaluate(task.findings, label, threshold, options.roc, record)
    return reporter.finish()


def _evaluate(
    findings: dict[Path, "Finding"], label: str, threshold: float, roc: Path | None, record: Record
) -> None:
    from kernelscope.io.annotations.examples import find_examples
    from kernelscope.localisation.evaluation import evaluate, figures

    examples, notices = find_examples(list(findings))
    record.notices += notices
    if not examples:
        text = "None of the images is annotated, so there is nothing to evaluate against."
        raise InputError("no-boxes", f"{text} Put files of boxes beside them.")
    evaluation = evaluate([(each, findings[path]) for path, each in examples.items()], label)
    record.fields["evaluation"] = summary = evaluation.summary(threshold)
    record.text = "\n".join(f"{title}: {value}" for title, value, _ in figures(summary))
    if roc:
        write_csv(roc, evaluation.ROC_COLUMNS, evaluation.roc.tolist())
