"""Compare the methods of summing, and a solver on each."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import duration
from kernelscope.io.kinds import kind_of
from kernelscope.io.writing import refuse_inputs, refuse_unwritable
from kernelscope.workflows import lab
from kernelscope.workflows.images import image_of
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator, Node, Source
from kernelscope_app.cli.flags import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import add_role_flags, table_spec_from

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults, Solve, Timing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, help="take the points from this file")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.csv", help="write the figures")
    add_settings(parser, lab.LabSpec)
    add_role_flags(parser)


def _time_taken(run: "Timing | Solve") -> str:
    return f"{run.method:<10} {run.points:>10,} points {duration(run.seconds):>9}"


def _lines(results: "ExperimentResults") -> list[str]:
    lines = []
    for timing in results.timings:
        note = "  (time scaled from sampled rows)" if timing.scaled else ""
        lines.append(f"{_time_taken(timing)}  error {timing.error:.0e}{note}")
    for solve in results.solves:
        lines.append(f"{_time_taken(solve)}  {results.settings.solver}: {solve.status}")
    return lines


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.exports.lab import residuals_beside, write_experiment

    spec = table_spec_from(options, lab.LabSpec, lab.COMMAND)
    data: Node | None = None
    if options.file:
        spec = spec.with_values({"points": "file"})
        source = Source(options.file)
        is_table = kind_of(options.file) == "table"
        data = table_of(options.file, spec.table) if is_table else image_of(source)
    if options.output:
        outputs = [options.output, residuals_beside(options.output)]
        read = [options.file, options.settings, spec.table.describing.metadata]
        refuse_inputs(outputs, map(Path, filter(None, read)))
        refuse_unwritable(outputs)
    reporter = Reporter(options.json)
    with reporter.record("points", options.file or Path(spec.experiment.points)) as record:
        results = Evaluator()(lab.experiment_on(data, spec.experiment))
        record.notices += results.notices
        record.fields["sums"] = [timing._asdict() for timing in results.timings]
        record.fields["solves"] = [
            {name: getattr(solve, name) for name in ("method", "points", "seconds", "status")}
            for solve in results.solves
        ]
        record.text = "\n".join(_lines(results))
        if options.output:
            record.fields["outputs"] = list(map(str, write_experiment(results, options.output)))
    nothing_ran = not record.fields.get("sums")
    return reporter.finish() or int(nothing_ran)
