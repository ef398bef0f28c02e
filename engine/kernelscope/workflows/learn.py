"""Learning a metric from a table's labels, and scoring the methods on held-out rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kernelscope.core.notices import Notice
from kernelscope.core.settings import Settings
from kernelscope.io import packing
from kernelscope.metric_learning.account import Check, column_ranking, in_plain_words
from kernelscope.metric_learning.settings import LearnSettings
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.steps import Codec, Evaluator, Input, Node, Source, step
from kernelscope.workflows.tables import TableSpec

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.metric_learning.evaluation import Score
    from kernelscope.metric_learning.table_metric import TableMetric

COMMAND = "learn"


class LearnSpec(Settings):
    table: TableSpec = TableSpec()
    learning: LearnSettings = LearnSettings()


class Metric(NamedTuple):
    metric: TableMetric
    notices: tuple[Notice, ...]


class Scores(NamedTuple):
    scores: list[Score]
    class_names: list[str]

    def summaries(self) -> list[dict]:
        return [score.summary() for score in self.scores]


def _pack_metric(learned: Metric) -> bytes:
    from kernelscope.io.models.metric import save_metric

    metric = packing.model_as_array(save_metric, learned.metric)
    return packing.pack({"notices": learned.notices}, metric=metric)


def _unpack_metric(packed: bytes) -> Metric:
    from kernelscope.io.models.metric import load_metric

    facts, arrays = packing.unpack(packed)
    return Metric(packing.model_from_array(load_metric, arrays["metric"]), facts["notices"])


def _pack_scores(study: Scores) -> bytes:
    scores = [asdict(score) for score in study.scores]
    return packing.pack({"scores": scores, "classes": study.class_names})


def _unpack_scores(packed: bytes) -> Scores:
    from kernelscope.metric_learning.evaluation import Score

    facts, _ = packing.unpack(packed)
    scores = [Score(**row | {"confusion": np.array(row["confusion"])}) for row in facts["scores"]]
    return Scores(scores, facts["classes"])


@step("metric", codec=Codec(_pack_metric, _unpack_metric), asked=True)
def _learn(table: Table, settings: LearnSettings) -> Metric:
    from kernelscope.metric_learning.learning import learn_metric

    metric, notices = learn_metric(table, settings)
    return Metric(metric, tuple(notices))


def _pack_check(check: Check | None) -> bytes:
    return packing.pack({"check": check})


def _unpack_check(packed: bytes) -> Check | None:
    facts, _ = packing.unpack(packed)
    return Check(*facts["check"]) if facts["check"] else None


@step("metric check", codec=Codec(_pack_check, _unpack_check))
def _check(table: Table, settings: LearnSettings) -> Check | None:
    from kernelscope.metric_learning.evaluation import check
    from kernelscope.metric_learning.learning import training_rows

    return check(training_rows(table, settings.scaling), settings)


@step("saved metric")
def load_metric(table: Table, source: Source) -> Metric:
    """With what applying it to this table glosses over."""
    from kernelscope.io.models.metric import load_metric

    metric = load_metric(source.path)
    return Metric(metric, tuple(metric.notices_on(table)))


@step("comparison", codec=Codec(_pack_scores, _unpack_scores), asked=True)
def _compare(table: Table, settings: LearnSettings) -> Iterator[Scores]:
    from kernelscope.metric_learning.evaluation import compare
    from kernelscope.metric_learning.learning import training_rows

    for scores in compare(training_rows(table, settings.scaling), settings):
        yield Scores(scores, table.class_names)


@step("sweep", codec=Codec(_pack_scores, _unpack_scores), asked=True)
def _sweep(table: Table, settings: LearnSettings) -> Iterator[Scores]:
    from kernelscope.metric_learning.evaluation import sweep
    from kernelscope.metric_learning.learning import training_rows

    for scores in sweep(training_rows(table, settings.scaling), settings):
        yield Scores(scores, table.class_names)


@dataclass(frozen=True)
class LearnOutputs:
    """What the exports write. A field is None where there is no such result."""

    table: Node[Table]
    metric: Input[Metric] | None
    compare: Input[Scores] | None
    sweep: Input[Scores] | None


@dataclass(frozen=True)
class LearnPlan(LearnOutputs):
    metric: Node[Metric]
    compare: Node[Scores]
    sweep: Node[Scores]
    check: Node[Check | None]


def plan(table: Node[Table], settings: LearnSettings) -> LearnPlan:
    return LearnPlan(
        table=table,
        metric=_learn.node(table=table, settings=settings),
        compare=_compare.node(table=table, settings=settings),
        sweep=_sweep.node(table=table, settings=settings),
        check=_check.node(table=table, settings=settings),
    )


def sentence(plan: LearnPlan, get: Evaluator) -> str:
    """The result in plain words. It takes a check on held-out rows, which learns again."""
    metric = get(plan.metric).metric
    return in_plain_words(metric, column_ranking(metric, get(plan.table)), get(plan.check))


def _write_metric(path: Path, plan: LearnOutputs, get: Evaluator) -> None:
    from kernelscope.io.models.metric import save_metric

    save_metric(get(plan.metric).metric, path)


def _write_matrix(path: Path, plan: LearnOutputs, get: Evaluator) -> list[Notice]:
    from kernelscope.io.exports.tables import write_matrix

    return write_matrix(path, get(plan.metric).metric)


def _write_ranking(path: Path, plan: LearnOutputs, get: Evaluator) -> None:
    from kernelscope.io.writing import write_csv

    ranking = column_ranking(get(plan.metric).metric, get(plan.table))
    rows = ([rank, each.column, each.weight] for rank, each in enumerate(ranking, 1))
    write_csv(path, ["rank", "column", "weight"], rows)


def _write_rows(path: Path, plan: LearnOutputs, get: Evaluator) -> None:
    from kernelscope.io.exports.tables import write_transformed

    write_transformed(path, get(plan.table), get(plan.metric).metric)


def _write_comparison(path: Path, plan: LearnOutputs, get: Evaluator) -> None:
    from kernelscope.io.exports.tables import write_scores

    write_scores(path, get(plan.compare).summaries())


def _write_sweep(path: Path, plan: LearnOutputs, get: Evaluator) -> None:
    from kernelscope.io.exports.tables import write_scores

    write_scores(path, get(plan.sweep).summaries())


EXPORTS = by_id(
    Export(
        "metric",
        _write_metric,
        suffix=".metric.npz",
        title="Metric, to apply later (.npz)",
        needs="metric",
        default=True,
    ),
    Export(
        "matrix",
        _write_matrix,
        suffix=".metric.csv",
        title="Metric with column names (CSV)",
        help="also write the metric with column names",
        needs="metric",
    ),
    Export(
        "ranking",
        _write_ranking,
        suffix=".ranking.csv",
        title="Ranking of columns (CSV)",
        help="also write how much each column counts",
        needs="metric",
    ),
    Export(
        "rows",
        _write_rows,
        suffix=".transformed.csv",
        title="Transformed rows (CSV)",
        help="also write the rows in the learned space",
        needs="metric",
    ),
    Export(
        "compare",
        _write_comparison,
        suffix=".comparison.csv",
        title="Comparison (CSV)",
        help="also compare methods on held-out rows",
        needs="compare",
    ),
    Export(
        "sweep",
        _write_sweep,
        suffix=".sweep.csv",
        title="Sweep (CSV)",
        help="also sweep basis size and kernel rank",
        needs="sweep",
    ),
)
