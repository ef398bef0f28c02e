"""Map a table's rows through a saved metric, matching columns by name."""

import argparse
from pathlib import Path

from kernelscope.core.notices import counted
from kernelscope.workflows import learn
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.cli.flags import add_flags
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import (
    add_role_flags,
    add_source,
    check_outputs,
    described_for,
    table_spec_from,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("metric", type=Path, metavar="METRIC")
    add_source(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.csv")
    add_flags(parser, TableSpec)
    add_role_flags(parser)


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.exports.tables import write_transformed
    from kernelscope.io.models.metric import load_metric

    reporter = Reporter(options.json)
    with reporter.record("table", options.table) as record:
        spec = table_spec_from(options, TableSpec)
        check_outputs(options, spec, [options.output], inputs=[options.metric])
        columns = load_metric(options.metric).encoding.names
        reading = table_of(options.table, described_for(columns, spec, options.metric))
        get = Evaluator()
        metric, notices = get(learn.load_metric.node(table=reading, source=Source(options.metric)))
        record.notices += notices
        table = get(reading)
        axes = write_transformed(options.output, table, metric)
        record.fields |= {"rows": len(table), "dimensions": axes, "output": str(options.output)}
        record.text = f"{options.table}: {counted(len(table), 'row')} -> {options.output}"
    return reporter.finish()
