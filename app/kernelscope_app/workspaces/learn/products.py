"""The work done on the compute thread, and what it hands to the window. No Qt."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.metrics.factor import principal_axes
from kernelscope.metrics.learning import learn_metric
from kernelscope.metrics.neighbours import nearest_rows, thinned
from kernelscope.metrics.settings import LearnSettings
from kernelscope.metrics.table_metric import TableMetric
from kernelscope.notices import Notice

_PLOTTED_ROWS, _SHOWN_COLUMNS, _LISTED_COLUMNS = 5000, 30, 200


@dataclass(frozen=True, eq=False)
class Learned:
    table: "ks.Table"
    metric: TableMetric
    notices: list[Notice]
    spaces: tuple[NDArray, NDArray]  # all rows, before and after
    axes: tuple[NDArray, NDArray]  # the two principal ones of each
    plotted: NDArray
    block: tuple[list[str], NDArray]
    weights: list[tuple[str, float]]  # heaviest first, as shares of the heaviest

    def map(self, side: int, rows: NDArray) -> NDArray:
        return self.spaces[side][rows] @ self.axes[side].T

    def neighbours(self, row: int) -> list[NDArray]:
        return [nearest_rows(space, row, 8) for space in self.spaces]


def learn(table: "ks.Table", settings: LearnSettings, saved: Path | None) -> Learned:
    if saved:
        metric = ks.load_metric(saved)
        notices = metric.notices_on(table)
    else:
        metric, notices = learn_metric(table, settings)
    before = metric.prepared(table)
    after = metric.factor.apply(before)
    plotted = thinned(np.arange(len(table)), _PLOTTED_ROWS, np.random.default_rng(0))
    first, second = (principal_axes(space[plotted], 2) for space in (before, after))
    axes = (
        np.pad(first, ((0, 2 - len(first)), (0, 0))),
        np.pad(second, ((0, 2 - len(second)), (0, 0))),
    )
    # How far a usual step along each column moves a row.
    reach, names = (
        np.sqrt(np.maximum(metric.factor.diagonal(), 0)) * before.std(0),
        metric.feature_names,
    )
    order = np.argsort(-reach, kind="stable")[:_LISTED_COLUMNS]
    weights = [(names[i], float(reach[i] / (reach.max() or 1))) for i in order]
    return Learned(
        table,
        metric,
        notices,
        (before, after),
        axes,
        plotted,
        metric.leading_block(_SHOWN_COLUMNS),
        weights,
    )
