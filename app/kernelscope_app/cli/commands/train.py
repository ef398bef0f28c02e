"""Train a detector from a folder of images with boxes, and save it."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.batch.records import Record
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.boxes import Example
from kernelscope.io.kinds import kind_of
from kernelscope.io.writing import refuse_inputs, refuse_unwritable
from kernelscope.workflows import locate
from kernelscope.workflows.locate_exports import EXPORTS
from kernelscope.workflows.segment_exports import OUTPUT_ENDINGS
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.cli import flags
from kernelscope_app.cli.reporting import Reporter

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="FILE.npz", help="where to save it")
    add(
        "--boxes",
        type=Path,
        action="append",
        default=[],
        metavar="FILE_OR_FOLDER",
        help="boxes, which may be what 'locate' wrote (default: the drawn ones beside the images)",
    )
    flags.add_settings(parser, locate.TrainSpec)


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.annotations.examples import read_examples
    from kernelscope.localisation.lessons import readable

    spec = flags.spec_from(options, locate.LocateSpec, locate.COMMAND)
    reporter = Reporter(options.json)
    with reporter.record("folder", options.folders[0]) as record:
        refuse_unwritable([options.output])
        examples, notices = read_examples(
            *options.folders, sources=options.boxes, ignored_endings=OUTPUT_ENDINGS
        )
        record.notices += notices
        refuse_inputs([options.output], filter(None, [*examples, *options.boxes, options.settings]))
        if options.output.is_file() and kind_of(options.output) == "boxes":
            text = f"{options.output} holds boxes, which would be lost. Choose another name."
            raise InputError("overwrites-input", text)
        if spec.train.all_classes and spec.train.label:
            text = f"--all-classes learns every class, so --label '{spec.train.label}' is not used."
            record.notices.append(Notice("info", "label-unused", text))
        annotations = locate.annotations_of(examples)
        training = locate.detector_from(annotations, spec.train)
        get = Evaluator()
        detector, training_notices = get(training)
        record.notices += training_notices
        EXPORTS["detector"].run(options.output, locate.LocatePlan(detector=training), get)
        record.fields |= detector.summary() | {"output": str(options.output)}
        used = [each.example(path, spec.train.reading) for path, each in annotations]
        if len(used) > detector.facts["images"]:
            used = readable(used).examples
        if spec.train.all_classes:
            used = [example.spelled_as(detector.classes) for example in used]
        _tell_what_was_learned(detector, used, options, record)
    return reporter.finish()


def _tell_what_was_learned(
    detector: Detector, examples: Sequence[Example], options: argparse.Namespace, record: Record
) -> None:
    classes = detector.classes
    box_counts = {name: sum(len(each.corners(name)) for each in examples) for name in classes}
    incomplete = {
        name: [each.name for each in examples if not each.is_complete(name, classes)]
        for name in classes
    }
    record.fields |= {"boxes_by_class": box_counts, "not_fully_boxed": incomplete}

    learned = f"'{detector.label}'" if len(classes) == 1 else f"{len(classes):,} classes"
    boxes = counted(detector.facts["boxes"], "box")
    images = counted(detector.facts["images"], "image")
    lines = [f"{options.folders[0]}: {learned} from {boxes} in {images} -> {options.output}"]
    for name in classes:
        line = f"  {name}: {counted(box_counts[name], 'box')}"
        if incomplete[name]:
            line += (
                f"; {counted(len(incomplete[name]), 'image')} not taken as fully boxed, and so "
                f"not as its background: {listed(incomplete[name])}"
            )
        if len(classes) > 1 or incomplete[name]:
            lines.append(line)
    record.text = "\n".join(lines)
