"""Map a table's rows to two or three dimensions."""

import argparse
from collections import deque
from dataclasses import replace
from pathlib import Path

import kernelscope as ks
from kernelscope.core.notices import counted
from kernelscope.data.tables.settings import SCALING
from kernelscope.embedding.settings import DESCRIBED, METHODS, EmbedSettings
from kernelscope.io.writing import refuse_inputs
from kernelscope.workflows.embed import TABLE_NAMES, read_embed_settings
from kernelscope_app.cli.options import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.tables import add_table_arguments, table_request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE")
    add("-o", "--output", type=Path, required=True, metavar="FILE.csv", help="the coordinates")
    add("--metric", type=Path, metavar="FILE", help="a saved metric, in place of plain distance")
    add("--plot", type=Path, metavar="FILE", help="also draw the map, as .png or .svg")
    add("--colour", metavar="COLUMN", help="what the plot is coloured by (default: the label)")
    add(
        "--scaling",
        choices=list(SCALING.options),
        default=argparse.SUPPRESS,
        help=SCALING.explanation,
    )
    add_table_arguments(parser)
    add_settings(parser, EmbedSettings, DESCRIBED)


def run(options: argparse.Namespace) -> int:
    from kernelscope.embedding.table_map import TableMap
    from kernelscope.io.exports import maps as map_export
    from kernelscope.render.colouring import colour_by

    settings, stored = (
        read_embed_settings(options.settings) if options.settings else (EmbedSettings(), {})
    )
    settings = replace(settings, **{k: v for k, v in vars(options).items() if k in DESCRIBED})
    request, reporter = table_request(options, stored, TABLE_NAMES), Reporter(options.json)
    with reporter.record("table", options.table) as record:
        inputs = options.table, options.metric, options.settings
        refuse_inputs(filter(None, [options.output, options.plot]), filter(None, inputs))
        if options.plot:
            map_export.check_plot_name(options.plot)
        table, metric = (
            request.read(options.table),
            options.metric and ks.load_metric(options.metric),
        )
        colours = (
            table.columns[table.find([options.colour])[0]] if options.colour else table.label_column
        )
        record.notices += metric.notices_on(table) if metric else table.notices
        made = TableMap(table, settings, request.settings.scaling, metric)
        record.notices += made.notices
        deque(made.frames(), maxlen=0)
        map_export.write_coordinates(options.output, table, [made.coordinates])
        if options.plot:
            maps = [(METHODS[settings.method], made.coordinates)]
            map_export.write_plot(options.plot, maps, colour_by(colours, len(table)))
        assert made.quality
        record.fields |= made.quality._asdict() | {
            "rows": len(table),
            "method": settings.method,
            "perplexity": made.embedder.perplexity_,
            "kl_divergence": getattr(made.embedder, "kl_divergence_", None),
            "output": str(options.output),
        }
        scores = "trustworthiness {:.3f}, recall {:.0%}".format(*made.quality)
        record.text = f"{options.table}: {counted(len(table), 'row')}, {scores} -> {options.output}"
    return reporter.finish()
