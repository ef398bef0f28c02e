"""Learn in the window: what is shown of a metric, and the command line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.metric_learning.account import Check, Weight, column_ranking
from kernelscope.workflows import learn
from kernelscope.workflows.command_line import Folder, flags
from kernelscope.workflows.learn import LearnSpec, Metric
from kernelscope.workflows.steps import Evaluator, Node, step
from kernelscope.workflows.tables import TableSpec
from kernelscope_app.state.document import Kind
from kernelscope_app.state.operations import tables
from kernelscope_app.state.operations.tables import TableWork
from kernelscope_app.state.session import Session

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.metric_learning.table_metric import TableMetric
    from kernelscope.render.colouring import Colouring

_PLOTTED_ROWS = 5000
_SHOWN_COLUMNS = 30
_LISTED_COLUMNS = 200
_NEIGHBOURS = 8


@dataclass(frozen=True, eq=False)
class Space:
    """All rows under one distance, and the plane in which they are drawn."""

    rows: NDArray
    axes: NDArray  # the two principal ones
    stretch: float  # of the second axis

    @classmethod
    def of(cls, rows: NDArray, sample: NDArray) -> Space:
        """The second axis is stretched where the rows would be drawn as a line."""
        from kernelscope.metric_learning.factor import principal_axes

        axes = principal_axes(rows[sample], 2)
        axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0)))
        wide, narrow = (rows[sample] @ axes.T).std(0)
        stretch = float(f"{wide / narrow / 4:.1g}") if 1e-9 * wide < narrow < wide / 8 else 1.0
        return cls(rows, axes * [[1], [stretch]], stretch)

    def places(self, chosen: NDArray) -> NDArray:
        return self.rows[chosen] @ self.axes.T


@dataclass(frozen=True, eq=False)
class ShownMetric:
    table: Table
    metric: TableMetric
    notices: tuple[Notice, ...]
    spaces: tuple[Space, Space]  # before and after
    plotted: NDArray  # rows
    colouring: Colouring
    block: tuple[list[str], NDArray]
    weights: list[Weight]  # heaviest first

    def neighbours(self, row: int) -> list[NDArray]:
        from kernelscope.metric_learning.neighbours import nearest_rows

        return [nearest_rows(space.rows, row, _NEIGHBOURS) for space in self.spaces]


@step("shown metric")
def _show_metric(table: Table, learned: Metric) -> ShownMetric:
    from kernelscope.metric_learning.neighbours import subsampled
    from kernelscope.metric_learning.pictures import mapped, reduced_rows
    from kernelscope.render.colouring import colour_by

    metric = learned.metric
    if metric.is_look.any():
        values = table.encoded(metric.encoding)
        before = reduced_rows(values, metric.scaling, metric.is_look).rows
        after = mapped(values, metric.scaling, metric.factor)
    else:
        before = metric.prepared(table)
        after = metric.factor.apply(before)
    plotted = subsampled(np.arange(len(table)), _PLOTTED_ROWS, np.random.default_rng(0))
    return ShownMetric(
        table=table,
        metric=metric,
        notices=learned.notices,
        spaces=(Space.of(before, plotted), Space.of(after, plotted)),
        plotted=plotted,
        colouring=colour_by(table.label_column, len(table)),
        block=metric.leading_block(_SHOWN_COLUMNS, with_look=False),
        weights=column_ranking(metric, table)[:_LISTED_COLUMNS],
    )


def shown_metric(session: Session, work: TableWork) -> Node[ShownMetric] | None:
    """Of the ready metric, or else of the latest learned one, even if that is stale."""
    metric = work.ready_metric or session.store.held(work.learning.metric)
    return _show_metric.node(table=work.labelled, learned=metric) if metric else None


def held_out_check(session: Session, work: TableWork) -> Node[Check | None] | None:
    """Only of a metric that was learned from the table as it is now."""
    if work.ready_metric or not session.store.is_current(work.learning.metric):
        return None
    return work.learning.check


def kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    for item in session.document.items_of(Kind.TABLE):
        plan = tables.work_on(session, item).learning
        yield f"Learn/{item.id}/learn", plan.metric
        yield f"Learn/{item.id}/check", plan.check
        yield f"Learn/{item.id}/compare", plan.compare
        yield f"Learn/{item.id}/sweep", plan.sweep


def command(work: TableWork, study: str | None, get: Evaluator, folder: Folder) -> list[object]:
    """`study` is the id of a further export to ask for, such as the comparison."""
    path, table = tables.as_command_input(work, get, folder)
    if work.ready_metric:
        metric = tables.metric_file(work, get, folder)
        output = path.with_suffix(".transformed.csv")
        reading = flags(learn.COMMAND, TableSpec(reading=table.reading), folder)
        return ["transform", metric, path, "-o", output, *reading]
    words: list[object] = [learn.COMMAND, path, "-o", path.with_suffix(".metric.npz")]
    if study:
        words += [f"--{study}", path.with_suffix(f".{study}.csv")]
    spec = LearnSpec(table=table, learning=work.section.spec.learning)
    return [*words, *flags(learn.COMMAND, spec, folder)]
