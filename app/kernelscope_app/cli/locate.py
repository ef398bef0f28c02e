"""Find a detector's objects in images."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import kernelscope as ks
from kernelscope.files.writing import refuse_inputs, write_csv
from kernelscope.localisation.settings import DEFAULT_THRESHOLD
from kernelscope.notices import InputError, counted
from kernelscope_app.cli.options import share
from kernelscope_app.cli.reporting import Record, Reporter
from kernelscope_app.train_request import read_train_settings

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


def run(options: argparse.Namespace) -> int:
    from kernelscope.files.box_export import Detections, write_detections

    stored = read_train_settings(options.settings) if options.settings else {}
    if (threshold := options.threshold) is None:
        threshold = stored.get("threshold", DEFAULT_THRESHOLD)
    reporter = Reporter(options.json, inputs=0)
    with reporter.required("detector", options.detector):
        detector = ks.load_detector(options.detector)
    paths, found, findings = reporter.find_images(options.inputs), [], {}
    refuse_inputs(filter(None, [options.output, options.roc]), [options.detector, *paths])
    for path in paths:
        with reporter.record("image", path) as record:
            finding = detector.locate(ks.read_image(path))
            found.append(Detections(path, finding.size, objects := finding.objects(threshold)))
            record.notices += finding.notices
            record.fields |= {"centroid": finding.centroid, "objects": objects}
            lines = (f"  {o['score']:.2f} at {[round(v) for v in o['box']]}" for o in objects)
            record.text = "\n".join([f"{path}: {counted(len(objects), 'object')}", *lines])
            if options.evaluate or options.roc:
                findings[path] = finding
    if options.output and found:
        write_detections(options.output, detector.label, found)
    if findings:
        with reporter.record("detector", options.detector) as record:
            _evaluate(findings, detector.label, threshold, options.roc, record)
    return reporter.finish()


def _evaluate(
    findings: dict[Path, "Finding"], label: str, threshold: float, roc: Path | None, record: Record
) -> None:
    from kernelscope.files.annotations import find_examples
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
