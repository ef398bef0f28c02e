"""Predict a class for every picture, object or row, from a few labels or a saved classifier."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.batch.records import Record
from kernelscope.core.notices import InputError, counted, listed
from kernelscope.io.paths import first_bytes
from kernelscope.workflows.rows import classify
from kernelscope.workflows.rows.classify import ClassifyPlan, ClassifySpec, Prediction
from kernelscope.workflows.rows.classify_exports import EXPORTS, origins_of_parts
from kernelscope.workflows.rows.sources import table_of
from kernelscope.workflows.steps import Evaluator, Source
from kernelscope_app.cli.flags import add_settings
from kernelscope_app.cli.reporting import Reporter
from kernelscope_app.cli.table_flags import (
    add_role_flags,
    add_source,
    check_csv_name,
    check_outputs,
    described_for,
    feature_notices,
    refuse_pictures_of,
    table_spec_from,
)

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.prediction.held_out import HeldOut

_EXPORT_FLAGS = {
    "counts": ("--counts", "FILE.csv"),
    "overlays": ("--overlays", "DIR"),
    "confusion": ("--confusion", "FILE"),
    "classifier": ("--save-model", "FILE.npz"),
}
_MOST_CLASSES_PRINTED = 20
_IDS_PRINTED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE.csv", help="the predictions")
    teacher = parser.add_mutually_exclusive_group().add_argument
    teacher(
        "--labels",
        type=Path,
        metavar="FILE.csv",
        help="learn from its columns id and label, and not from subfolders or a label column",
    )
    teacher("--model", type=Path, metavar="FILE.npz", help="apply a saved classifier")
    for kind, (flag, metavar) in _EXPORT_FLAGS.items():
        add(flag, dest=kind, type=Path, metavar=metavar, help=EXPORTS[kind].help)
    add_role_flags(parser)
    add_settings(parser, ClassifySpec, without=["thumbnails"])


def run(options: argparse.Namespace) -> int:
    if options.role_label and (options.labels or options.model):
        other = "--labels" if options.labels else "--model"
        options.parser.error(f"--label is not allowed with {other}; --ignore leaves a column out")
    if options.model and options.confusion:
        options.parser.error("--confusion is not allowed with --model, which holds no labels out")
    spec = table_spec_from(options, ClassifySpec, classify.COMMAND)
    outputs = {"predictions": options.output}
    outputs |= {kind: path for kind in _EXPORT_FLAGS if (path := getattr(options, kind))}
    reporter = Reporter(options.json)
    with reporter.record("table", options.table) as record:
        _check_names(options, spec, outputs)
        get = Evaluator()
        plan = _plan(options, spec, get, record)
        files = [path for kind, path in outputs.items() if kind != "overlays"]
        refuse_pictures_of(get(plan.table), files)
        record.notices += get(plan.prediction).notices
        for kind, path in outputs.items():
            try:
                record.notices += EXPORTS[kind].run(path, plan, get)
            except InputError as error:  # the others are still worth having
                record.notices.append(error.notice)
                outputs = {each: outputs[each] for each in outputs if each != kind}
        _report(record, plan, get, is_saved=bool(options.model))
        record.fields["output"] = str(options.output)
        record.fields["outputs"] = {kind: str(path) for kind, path in outputs.items()}
        written = ", ".join(map(str, outputs.values())) or "nothing was written"
        size = counted(len(get(plan.table)), "row")
        record.text = f"{options.table}: {size} -> {written}\n{record.text}"
    return reporter.finish()


def _check_names(options: argparse.Namespace, spec: ClassifySpec, outputs: dict[str, Path]) -> None:
    from kernelscope.io.exports.figures import check_plot_name

    for path in filter(None, [options.output, options.counts]):
        check_csv_name(path)
    if options.confusion and options.confusion.suffix.lower() != ".csv":
        check_plot_name(options.confusion)
    if options.labels:
        first_bytes(options.labels)  # so that a wrong name is refused before the long part
    is_folder = options.overlays and options.overlays.suffix.lower() != ".zip"
    check_outputs(
        options,
        spec.table,
        [path for kind, path in outputs.items() if not (kind == "overlays" and is_folder)],
        folders=[options.overlays] if is_folder else [],
        inputs=[options.labels, options.model],
    )


def _plan(
    options: argparse.Namespace, spec: ClassifySpec, get: Evaluator, record: Record
) -> ClassifyPlan:
    """Reads the table, and refuses what cannot be done with it."""
    from kernelscope.io.models.classifier import load_classifier
    from kernelscope.workflows.rows.class_counts import check_countable
    from kernelscope.workflows.rows.label_sheet import id_notices, labelled_by

    table_spec = spec.table
    if options.model:
        columns = load_classifier(options.model).encoding.names
        table_spec = described_for(columns, table_spec, options.model)
    table = labelled = table_of(options.table, table_spec, results=True)
    if options.labels:
        table, labelled = labelled_by(table, Source(options.labels))
    rows = get(table)
    record.notices += rows.reading_notices if options.model else feature_notices(rows)
    record.notices += id_notices(rows)
    if options.labels:
        record.notices += get(labelled).reading_notices
    elif not options.model:
        _check_own_labels(rows)
    if options.counts:
        check_countable(rows)
    if options.overlays:
        origins_of_parts(rows)
    model = Source(options.model) if options.model else None
    plan = classify.plan(table, labelled, seed=spec.seed, model=model)
    if not model:
        classify.check_classes(get(labelled))
    return dataclasses.replace(plan, figure=spec.figure)


def _check_own_labels(table: Table) -> None:
    if table.class_names:
        return
    is_of_pictures = table.origins is not None and table.origins.boxes is None
    own_way = "sort a few pictures into subfolders"
    if not is_of_pictures:
        own_way = "name the column of labels with --label"
    text = (
        "No row has a label. Give --labels, a file with the columns id and label "
        f"('kernelscope describe' lists the ids); or {own_way}; or apply a --model."
    )
    raise InputError("no-labels", text)


def _report(record: Record, plan: ClassifyPlan, get: Evaluator, *, is_saved: bool) -> None:
    table = get(plan.table)
    prediction = get(plan.prediction)
    scored = get(plan.held_out)
    questions = [table.ids[row] for row in get(plan.questions).tolist()]
    suspects = [table.ids[row] for row in get(plan.suspects).tolist()]
    is_labelled = prediction.given >= 0
    agreement = None
    if is_saved and is_labelled.any():
        agreement = float((prediction.given == prediction.predicted)[is_labelled].mean())
    record.fields |= {
        "rows": len(table),
        "labelled": int(is_labelled.sum()),
        "description": prediction.classifier.description,
        "classes": prediction.class_names,
        "counts": prediction.counts,
        "accuracy": float(scored.accuracy) if scored else None,
        "balanced_accuracy": float(scored.balanced_accuracy) if scored else None,
        "confusion": scored.confusion.tolist() if scored else None,
        "held_out_rows": int(scored.rows) if scored else 0,
        "held_out_by_groups": bool(scored and scored.by_groups),
        "agreement": agreement,
        "label_next": questions,
        "look_wrong": suspects,
    }
    labels = counted(int(is_labelled.sum()), "label")
    lines = [_counts_in_words(prediction)]
    if agreement is not None:
        lines.append(f"The saved classifier agrees with {agreement:.0%} of the {labels} here.")
    elif not is_saved:
        learned = f"Learned from {labels} in '{prediction.classifier.label}'."
        lines.append(f"{learned} {_accuracy_in_words(scored, table)}")
    if questions:
        lines.append(f"Most worth labelling next: {listed(questions[:_IDS_PRINTED])}.")
    if suspects:
        lines.append(f"Labels that look wrong: {listed(suspects, _IDS_PRINTED)}.")
    record.text = "\n".join(lines)


def _counts_in_words(prediction: Prediction) -> str:
    counts = [f"{name}: {count:,}" for name, count in prediction.counts.items()]
    if len(counts) > _MOST_CLASSES_PRINTED:
        return counted(len(counts), "class")
    return ", ".join(counts)


def _accuracy_in_words(scored: HeldOut | None, table: Table) -> str:
    if scored is None:
        return "They are too few to hold some out and check. Label more of each class."
    text = (
        f"Right on {scored.accuracy:.0%} of {counted(scored.rows, 'held-out row')} "
        f"({scored.balanced_accuracy:.0%} averaged over the classes)"
    )
    if scored.by_groups:
        text += f", holding out each '{table.having('group')[0].name}' whole"
    return text + "."
