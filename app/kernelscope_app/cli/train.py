"""Train a detector from a folder of images with boxes, and save it."""

import argparse
from pathlib import Path

from kernelscope.core.notices import counted
from kernelscope.io.writing import refuse_inputs
from kernelscope.localisation.settings import ADVANCED, FEATURES, TrainSettings
from kernelscope.workflows.locate import NAMES, read_train_settings, train_settings
from kernelscope_app.cli.options import add_settings
from kernelscope_app.cli.reporting import Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="FOLDER")
    add("-o", "--output", type=Path, required=True, metavar="FILE.npz", help="where to save it")
    add(
        "--label",
        default=argparse.SUPPRESS,
        metavar="NAME",
        help="the class to find (default: the most frequent)",
    )
    add(
        "--boxes",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a file of boxes (default: those beside the images)",
    )
    add_settings(parser, TrainSettings, {"features": FEATURES, **ADVANCED})


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.annotations.examples import read_examples
    from kernelscope.io.models.detector import save_detector
    from kernelscope.localisation.training import train

    values = read_train_settings(options.settings) if options.settings else {}
    values |= {name: value for name, value in vars(options).items() if name in NAMES}
    reporter = Reporter(options.json)
    with reporter.record("folder", options.folders[0]) as record:
        examples, notices = read_examples(*options.folders, sources=options.boxes)
        record.notices += notices
        refuse_inputs([options.output], filter(None, [*examples, *options.boxes, options.settings]))
        detector, notices = train([*examples.values()], values.get("label"), train_settings(values))
        record.notices += notices
        save_detector(detector, options.output)
        record.fields |= detector.summary() | {"output": str(options.output)}
        boxes, images = detector.facts["boxes"], detector.facts["images"]
        record.text = (
            f"{options.folders[0]}: '{detector.label}' from {counted(boxes, 'box')} in "
            f"{counted(images, 'image')} -> {options.output}"
        )
    return reporter.finish()
