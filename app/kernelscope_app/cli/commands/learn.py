"""Learn a distance metric from a table's labels or from sorted pictures, and save it."""

import argparse
from pathlib import Path

from kernelscope.core.notices import counted
from kernelscope.workflows import learn
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.cli.flags import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import (
    add_role_flags,
    add_source,
    check_outputs,
    refuse_pictures_of,
    table_spec_from,
)

_OPTIONAL_EXPORTS = [export for export in learn.EXPORTS.values() if not export.default]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE.npz", help="where to save it")
    for export in _OPTIONAL_EXPORTS:
        metavar = f"FILE{Path(export.suffix).suffix}"
        add(f"--{export.id}", dest=export.id, type=Path, metavar=metavar, help=export.help)
    add_role_flags(parser)
    add_settings(parser, learn.LearnSpec)


def run(options: argparse.Namespace) -> int:
    spec = table_spec_from(options, learn.LearnSpec, learn.COMMAND)
    outputs = {"metric": options.output}
    for export in _OPTIONAL_EXPORTS:
        if path := getattr(options, export.id):
            outputs[export.id] = path
    reporter = Reporter(options.json)
    with reporter.record("table", options.table) as record:
        check_outputs(options, spec.table, list(outputs.values()))
        plan = learn.plan(table_of(options.table, spec.table), spec.learning)
        get = Evaluator()
        table = get(plan.table)
        refuse_pictures_of(table, outputs.values())
        record.notices += table.notices
        metric, notices = get(plan.metric)
        record.notices += notices
        for kind, path in outputs.items():
            record.notices += learn.EXPORTS[kind].run(path, plan, get)
        for study in outputs.keys() & {"compare", "sweep"}:
            record.fields[study] = get(getattr(plan, study)).summaries()
        sentence = learn.sentence(plan, get)
        record.fields |= {
            "rows": len(table),
            "features": metric.feature_names,
            "label": metric.label,
            "method": metric.description,
            "summary": sentence,
            "output": str(options.output),
        }
        size = f"{counted(len(table), 'row')}, {counted(len(metric.feature_names), 'feature')}"
        record.text = (
            f"{options.table}: {size}, label '{metric.label}'\n"
            f"{metric.description} -> {options.output}\n{sentence}"
        )
    return reporter.finish()
