"""The work done on the compute thread, and what it hands to the window. No Qt."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.core.notices import Notice
from kernelscope.io import packing
from kernelscope.io.models.metric import save_metric
from kernelscope.metric_learning.evaluation import Score
from kernelscope.metric_learning.factor import principal_axes
from kernelscope.metric_learning.neighbours import nearest_rows, subsampled
from kernelscope.metric_learning.table_metric import TableMetric
from kernelscope.render.colouring import Colouring, colour_by

_PLOTTED_ROWS, _SHOWN_COLUMNS, _LISTED_COLUMNS = 5000, 30, 200


@dataclass(frozen=True, eq=False)
class Learned:
    table: "ks.Table"
    metric: TableMetric
    notices: list[Notice]
    spaces: tuple[NDArray, NDArray]  # all rows, before and after
    axes: tuple[NDArray, ...]  # the two principal ones of each
    stretches: tuple[float, ...]  # of the second axis
    plotted: NDArray
    colouring: Colouring
    block: tuple[list[str], NDArray]
    weights: list[tuple[str, float]]  # heaviest first, as shares of the heaviest

    def map(self, side: int, rows: NDArray) -> NDArray:
        return self.spaces[side][rows] @ self.axes[side].T

    def neighbours(self, row: int) -> list[NDArray]:
        return [nearest_rows(space, row, 8) for space in self.spaces]


def _plane(rows: NDArray) -> tuple[NDArray, float]:
    """Two principal axes. The second is stretched where the rows would be drawn as a line."""
    axes = principal_axes(rows, 2)
    axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0)))
    wide, narrow = (rows @ axes.T).std(0)
    stretch = float(f"{wide / narrow / 4:.1g}") if 1e-9 * wide < narrow < wide / 8 else 1.0
    return axes * [[1], [stretch]], stretch


def learn(table: "ks.Table", metric: TableMetric, notices: list[Notice]) -> Learned:
    before = metric.prepared(table)
    after = metric.factor.apply(before)
    plotted = subsampled(np.arange(len(table)), _PLOTTED_ROWS, np.random.default_rng(0))
    axes, stretches = zip(*(_plane(space[plotted]) for space in (before, after)), strict=True)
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
        stretches,
        plotted,
        colour_by(table.label_column, len(table)),
        metric.leading_block(_SHOWN_COLUMNS),
        weights,
    )


def packed(value: "Learned | tuple[list[Score], list[str]]", current: bool) -> bytes:
    if isinstance(value, Learned):
        metric = np.frombuffer(packing.as_file(save_metric, value.metric), np.uint8)
        return packing.pack({"current": current, "notices": value.notices}, metric=metric)
    scores = [asdict(score) for score in value[0]]
    return packing.pack({"current": current, "scores": scores, "classes": value[1]})


def unpacked(kind: str, blob: bytes, table: "ks.Table") -> object:
    facts, arrays = packing.unpack(blob)
    if kind == "learn":
        metric = packing.from_file(ks.load_metric, arrays["metric"].tobytes())
        return learn(table, metric, list(facts["notices"]))
    scores = [Score(**s | {"confusion": np.array(s["confusion"])}) for s in facts["scores"]]
    return scores, facts["classes"]
