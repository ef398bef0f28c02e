"""Learn a distance metric from a table's labels, and save it."""

import argparse
from collections import deque
from pathlib import Path

from kernelscope.core.notices import counted
from kernelscope.io.writing import refuse_inputs
from kernelscope.metric_learning.settings import DESCRIBED, LearnSettings
from kernelscope.workflows.learn import TableRequest
from kernelscope_app.cli.options import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.tables import add_table_arguments, table_request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE")
    add("-o", "--output", type=Path, required=True, metavar="FILE.npz", help="where to save it")
    add("--matrix", type=Path, metavar="FILE.csv", help="also write the metric with column names")
    add("--compare", type=Path, metavar="FILE.csv", help="also compare methods on held-out rows")
    add("--sweep", type=Path, metavar="FILE.csv", help="also sweep basis size and kernel rank")
    add_table_arguments(parser)
    add_settings(parser, LearnSettings, DESCRIBED)


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.exports import tables as table_export
    from kernelscope.io.models import metric as metric_file
    from kernelscope.metric_learning import evaluation, learning

    stored = TableRequest.from_file(options.settings).values() if options.settings else {}
    request, reporter = table_request(options, stored), Reporter(options.json)
    with reporter.record("table", options.table) as record:
        outputs = options.output, options.matrix, options.compare, options.sweep
        refuse_inputs(filter(None, outputs), filter(None, [options.table, options.settings]))
        table = request.read(options.table)
        record.notices += table.notices
        metric, notices = learning.learn_metric(table, request.settings)
        record.notices += notices
        metric_file.save_metric(metric, options.output)
        if options.matrix:
            record.notices += table_export.write_matrix(options.matrix, metric)
        for name, study in (("compare", evaluation.compare), ("sweep", evaluation.sweep)):
            if path := getattr(options, name):
                (scores,) = deque(study(learning.training_rows(table), request.settings), maxlen=1)
                record.fields[name] = [score.summary() for score in scores]
                table_export.write_scores(path, record.fields[name])
        record.fields |= {
            "rows": len(table),
            "features": metric.feature_names,
            "label": metric.label,
            "method": metric.description,
            "output": str(options.output),
        }
        size = f"{counted(len(table), 'row')}, {counted(len(metric.feature_names), 'feature')}"
        record.text = (
            f"{options.table}: {size}, label '{metric.label}'\n"
            f"{metric.description} -> {options.output}"
        )
    return reporter.finish()
