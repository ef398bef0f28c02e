"""Find a detector's objects in images."""

import argparse
from pathlib import Path

from kernelscope.batch.locating import LocateTask, write_found
from kernelscope.batch.records import Record
from kernelscope.batch.running import Batch
from kernelscope.batch.task import items_of, saved_model
from kernelscope.core.notices import InputError
from kernelscope.features.extractors import EXTRACTORS
from kernelscope.io.writing import refuse_inputs
from kernelscope.localisation.settings import SearchSettings
from kernelscope.workflows import locate
from kernelscope.workflows.steps import Evaluator, Source, given
from kernelscope_app.cli import batches, flags
from kernelscope_app.cli.reporting import Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("detector", type=Path, metavar="DETECTOR")
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add("-o", "--output", type=Path, metavar="FILE", help="write CSV, or COCO if it ends in .json")
    add("--evaluate", action="store_true", help="also score against the images' own boxes")
    add("--roc", type=Path, metavar="FILE.csv", help="evaluate, and write the ROC curve")
    flags.add_settings(parser, SearchSettings)
    batches.add_batch_arguments(parser)


def _checked_label(options: argparse.Namespace) -> str:
    """The detector's class, once it is known that the detector can run."""
    detector = Evaluator()(locate.load_detector.node(source=Source(options.detector))).detector
    if not options.scheduler:
        EXTRACTORS[detector.features].require()
    return detector.label


def run(options: argparse.Namespace) -> int:
    batches.make_paths_absolute_for_cluster(options)
    spec = flags.spec_from(options, locate.LocateSpec, locate.COMMAND)
    reporter = Reporter(options.json, inputs=0)
    with reporter.required("detector", options.detector):
        label = _checked_label(options)
    paths = reporter.find_images(options.inputs)
    refuse_inputs(filter(None, [options.output, options.roc]), [options.detector, *paths])
    evaluating = bool(options.evaluate or options.roc)
    task = LocateTask(detector=options.detector, search=spec.search, keep_findings=evaluating)
    skip_done = options.skip_done and not evaluating
    batch = Batch(task, items_of(paths), output=options.output, skip_done=skip_done)

    def write_table() -> None:
        if options.output:
            write_found(options.output, locate.write_detections, batch.successes(), label)

    if searched := batches.run_batch(batch, options, reporter, write_table):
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
    summary = scored.summary(task.search.threshold)
    record.fields["evaluation"] = summary
    record.text = "\n".join(f"{title}: {value}" for title, value, _ in figures(summary))
    if roc:
        locate.EXPORTS["roc"].run(roc, locate.LocatePlan(evaluation=evaluation), get)
