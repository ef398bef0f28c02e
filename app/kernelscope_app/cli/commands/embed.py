"""Map pictures, objects or a table's rows to two or three dimensions."""

import argparse
from pathlib import Path

from kernelscope.core.notices import counted
from kernelscope.embedding.settings import METHODS
from kernelscope.workflows import embed, learn
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.cli.flags import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import (
    add_role_flags,
    add_source,
    check_outputs,
    described_for,
    refuse_pictures_of,
    table_spec_from,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE.csv", help="the coordinates")
    add("--metric", type=Path, metavar="FILE", help="a saved metric, in place of plain distance")
    add("--plot", type=Path, metavar="FILE", help="also draw the map, as .png, .svg or .pdf")
    add("--colour", metavar="COLUMN", help="what the plot is coloured by (default: the label)")
    add_role_flags(parser)
    add_settings(parser, embed.EmbedSpec)


def run(options: argparse.Namespace) -> int:
    from kernelscope.io.exports.figures import check_plot_name
    from kernelscope.io.models.metric import load_metric

    spec = table_spec_from(options, embed.EmbedSpec, embed.COMMAND)
    reporter = Reporter(options.json)
    with reporter.record("table", options.table) as record:
        outputs = list(filter(None, [options.output, options.plot]))
        check_outputs(options, spec.table, outputs, inputs=[options.metric])
        if options.plot:
            check_plot_name(options.plot)
        table = table_of(options.table, spec.table)
        metric = None
        if options.metric:
            columns = load_metric(options.metric).encoding.names
            table = table_of(options.table, described_for(columns, spec.table, options.metric))
            metric = learn.load_metric.node(table=table, source=Source(options.metric))
        mapping = embed.map_of(table, spec, metric)
        plan = embed.MapPlan(
            table=table,
            maps={METHODS[spec.mapping.method]: mapping},
            colouring=embed.colour_rows.node(table=table, column=options.colour or None),
            figure=spec.figure,
            method=METHODS[spec.mapping.method],
        )
        get = Evaluator()
        refuse_pictures_of(get(table), outputs)
        if options.colour:
            get(plan.colouring)  # so that a wrong name is refused before the long run
        record.notices += get(metric).notices if metric else get(table).notices
        layout = get(mapping)
        record.notices += layout.notices
        embed.EXPORTS["coordinates"].run(options.output, plan, get)
        if options.plot:
            record.notices += embed.EXPORTS["plot"].run(options.plot, plan, get)
        assert layout.quality and layout.run
        trustworthiness, recall = layout.quality
        record.fields |= {
            "trustworthiness": trustworthiness,
            "recall": recall,
            "rows": len(layout.points),
            "method": spec.mapping.method,
            "perplexity": layout.run.embedder.perplexity_,
            "kl_divergence": getattr(layout.run.embedder, "kl_divergence_", None),
            "output": str(options.output),
        }
        rows = counted(len(layout.points), "row")
        scores = f"trustworthiness {trustworthiness:.3f}, recall {recall:.0%}"
        record.text = f"{options.table}: {rows}, {scores} -> {options.output}"
    return reporter.finish()
