"""Map a table's rows through a saved metric, matching columns by name."""

import argparse
from pathlib import Path

import kernelscope as ks
from kernelscope.core.notices import counted
from kernelscope.io.writing import refuse_inputs
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.tables import add_table_arguments, table_request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("metric", type=Path, metavar="METRIC")
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.csv")
    add_table_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.exports.tables import write_transformed

    reporter = Reporter(options.json)
    with reporter.record("table", options.table) as record:
        refuse_inputs([options.output], [options.table, options.metric])
        metric, table = ks.load_metric(options.metric), table_request(options).read(options.table)
        record.notices += metric.notices_on(table)
        axes = write_transformed(options.output, table, metric)
        record.fields |= {"rows": len(table), "dimensions": axes, "output": str(options.output)}
        record.text = f"{options.table}: {counted(len(table), 'row')} -> {options.output}"
    return reporter.finish()
