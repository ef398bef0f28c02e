"""Rank all pictures, objects or rows by their likeness to a few."""

import argparse
import csv
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import InputError, counted, listed
from kernelscope.workflows.rows import similar
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.cli.flags import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import (
    add_role_flags,
    add_source,
    check_csv_name,
    check_outputs,
    feature_notices,
    table_spec_from,
)

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

_BEST_COUNT = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE.csv", help="ids, best first")
    add(
        "--like",
        action="append",
        required=True,
        metavar="ID[,ID...]",
        help="what to look for; give an id that holds a comma a --like of its own",
    )
    add("--unlike", action="append", default=[], metavar="ID[,ID...]", help="what not to find")
    add_role_flags(parser)
    add_settings(parser, similar.SimilarSpec)


def _rows_named(table: "Table", words: list[str]) -> tuple[int, ...]:
    """A word is one id if the table has it, and else a list, which may quote as CSV does."""
    from kernelscope.workflows.rows.label_sheet import find_rows, unknown_ids

    ids = []
    for word, row in zip(words, find_rows(table, words), strict=True):
        ids += [word] if row is not None else next(csv.reader([word], skipinitialspace=True))
    ids = [name for name in ids if name]
    rows = find_rows(table, ids)
    if unknown := [name for name, row in zip(ids, rows, strict=True) if row is None]:
        raise InputError("unknown-id", unknown_ids(table, unknown))
    return tuple(dict.fromkeys(row for row in rows if row is not None))


def run(options: argparse.Namespace) -> int:
    from kernelscope.workflows.rows.label_sheet import id_notices

    spec = table_spec_from(options, similar.SimilarSpec, similar.COMMAND)
    reporter = Reporter(options.json)
    with reporter.record("table", options.table) as record:
        check_csv_name(options.output)
        check_outputs(options, spec.table, [options.output])
        reading = table_of(options.table, spec.table, results=True)
        get = Evaluator()
        table = get(reading)
        record.notices += [*feature_notices(table), *id_notices(table)]
        like = _rows_named(table, options.like)
        unlike = _rows_named(table, options.unlike)
        plan = similar.SimilarPlan(reading, ranking=similar.ranking_of(reading, like, unlike))
        similar.EXPORTS["similar"].run(options.output, plan, get)
        leading = get(plan.ranking).order[: len(like) + _BEST_COUNT].tolist()
        best = [table.ids[row] for row in leading if row not in like + unlike]
        record.fields |= {
            "rows": len(table),
            "description": table.look,
            "like": [table.ids[row] for row in like],
            "unlike": [table.ids[row] for row in unlike],
            "best": best,
            "output": str(options.output),
        }
        record.text = f"{options.table}: {counted(len(table), 'row')} ranked -> {options.output}"
        if best:
            record.text += f"\nMost alike: {listed(best[:5])}."
    return reporter.finish()
