"""Write a row for each picture or object, with its measurements and a description of its look."""

import argparse
from pathlib import Path

from kernelscope.core.notices import InputError
from kernelscope.core.settings import Settings, seed_setting
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.cli.flags import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import (
    add_role_flags,
    add_source,
    check_outputs,
    table_spec_from,
)


class DescribeSpec(Settings):
    table: TableSpec = TableSpec()
    seed: int = seed_setting()  # nothing here is random, but scripts pass it to every command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="a .csv or .parquet file"
    )
    add_role_flags(parser)
    add_settings(parser, DescribeSpec)


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.exports.tables import write_table

    spec = table_spec_from(options, DescribeSpec, "describe")
    reporter = Reporter(options.json)
    with reporter.record("table", options.table) as record:
        if options.output.suffix.lower() not in (".csv", ".parquet"):
            text = f"{options.output.name} names no table format. End it in .csv or .parquet."
            raise InputError("bad-name", text)
        check_outputs(options, spec.table, [options.output])
        table = Evaluator()(table_of(options.table, spec.table, results=True))
        record.notices += table.notices
        write_table(options.output, table)
        record.fields |= {
            "rows": len(table),
            "features": len(table.feature_names),
            "description": table.look,
            "label": table.label_column.name if table.label_column else None,
            "classes": table.class_names[:1000],
            "output": str(options.output),
        }
        record.text = f"{options.table}: {table.summary()} -> {options.output}"
    return reporter.finish()
