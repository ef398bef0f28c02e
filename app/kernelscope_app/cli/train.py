"""Train a detector from a folder of images with boxes, and save it."""

import argparse
from pathlib import Path

from kernelscope.core.notices import counted
from kernelscope.io.writing import refuse_inputs
from kernelscope.workflows import locate
from kernelscope.workflows.segment_exports import OUTPUT_ENDINGS
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.cli import flags
from kernelscope_app.cli.reporting import Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="FILE.npz", help="where to save it")
    add(
        "--boxes",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a file of boxes (default: those beside the images)",
    )
    flags.add_settings(parser, locate.TrainSpec)


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.annotations.examples import read_examples

    spec = flags.spec_from(options, locate.LocateSpec, locate.COMMAND)
    reporter = Reporter(options.json)
    with reporter.record("folder", options.folders[0]) as record:
        examples, notices = read_examples(
            *options.folders, sources=options.boxes, ignored_endings=OUTPUT_ENDINGS
        )
        record.notices += notices
        refuse_inputs([options.output], filter(None, [*examples, *options.boxes, options.settings]))
        training = locate.detector_from(locate.annotations_of(examples), spec.train)
        get = Evaluator()
        detector, training_notices = get(training)
        record.notices += training_notices
        locate.EXPORTS["detector"].run(options.output, locate.LocatePlan(detector=training), get)
        record.fields |= detector.summary() | {"output": str(options.output)}
        boxes = counted(detector.facts["boxes"], "box")
        images = counted(detector.facts["images"], "image")
        record.text = (
            f"{options.folders[0]}: '{detector.label}' from {boxes} in {images} -> {options.output}"
        )
    return reporter.finish()
