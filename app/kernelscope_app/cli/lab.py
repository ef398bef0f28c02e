"""Compare the methods of summing, and a solver on each."""

import argparse
from pathlib import Path

from kernelscope.core.notices import duration
from kernelscope.io.settings_file import read_settings
from kernelscope.io.writing import refuse_inputs
from kernelscope.lab.settings import DESCRIBED, LabSettings
from kernelscope.workflows.lab import experiment
from kernelscope_app.cli.options import add_settings
from kernelscope_app.cli.reporting import Reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, help="take the points from this file")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.csv", help="write the figures")
    add_settings(parser, LabSettings, DESCRIBED)


def run(options: argparse.Namespace) -> int:
    values = read_settings(options.settings, "lab", DESCRIBED) if options.settings else {}
    values |= {name: value for name, value in vars(options).items() if name in DESCRIBED}
    if options.file:
        values["points"] = "file"
    settings, reporter = LabSettings(**values), Reporter(options.json)
    refuse_inputs(filter(None, [options.output]), filter(None, [options.file, options.settings]))
    with reporter.record("points", options.file or Path(settings.points)) as record:
        *_, findings = experiment(settings, options.file)
        record.notices += findings.notices
        record.fields["sums"] = [timing._asdict() for timing in findings.timings]
        record.fields["solves"] = [
            {"method": s.method, "points": s.points, "seconds": s.seconds, "status": s.status}
            for s in findings.solves
        ]
        lines = [
            f"{t.method:<10} {t.points:>10,} points {duration(t.seconds):>9}  error {t.error:.0e}"
            + "  (time scaled from sampled rows)" * t.scaled
            for t in findings.timings
        ]
        lines += [
            f"{s.method:<10} {s.points:>10,} points {duration(s.seconds):>9}  "
            f"{settings.solver}: {s.status}"
            for s in findings.solves
        ]
        record.text = "\n".join(lines)
        if options.output:
            from kernelscope.io.exports.lab import write_experiment

            record.fields["outputs"] = list(map(str, write_experiment(findings, options.output)))
    return reporter.finish() or int(not record.fields["sums"])
