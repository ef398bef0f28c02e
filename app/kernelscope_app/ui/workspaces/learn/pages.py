"""The Learn workspace's views of a metric and of its scores."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import counted, duration
from kernelscope.render.colouring import hex_colour
from kernelscope.render.figures.charts import Bars, Maps, Pane
from kernelscope.workflows.learn import Scores
from kernelscope_app.state.operations.learn import ShownMetric
from kernelscope_app.ui.tables.scatter import Legend, Scatter
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import ElidedLabel, captioned, column, panel, row, tip
from kernelscope_app.ui.widgets.charts import HeatMap, PlainTable
from kernelscope_app.ui.widgets.pictures import offer_as_figure
from kernelscope_app.ui.widgets.plots import Curve, LogPlot, level_line

if TYPE_CHECKING:
    from kernelscope.metric_learning.evaluation import Score

_MATRIX_CLASSES = 40
_BAR_BLOCKS = 12  # in the bar of the heaviest column
_HINT = "Click a point to see its neighbours, or drag a lasso around several."
_NO_ROWS = np.empty(0, int)


class _Side:
    """The rows before, or after, the metric."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.caption = ElidedLabel(role="muted")
        self.scatter = Scatter(title.lower())
        self.nearest = PlainTable(f"neighbours-{title.lower()}", ["Nearest rows", "Class"])
        self.nearest.setMaximumHeight(112)
        self.layout = column(self.caption, (self.scatter, 1), self.nearest, spacing=2)

    def plot(self, points: NDArray, rgb: NDArray, stretch: float) -> None:
        note = f" (height stretched {stretch:,.0f} times)" if stretch > 1 else ""
        self.caption.setText(f"{self.title} learning{note}")
        self.caption.setToolTip(tip("The rows along their two principal axes."))
        self.scatter.show_points(points, rgb)
        self.scatter.fit()


class MapPage(QWidget):
    row_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._metric: ShownMetric | None = None
        self._rows = _NO_ROWS  # those that are plotted
        self._sides = (_Side("Before"), _Side("After"))
        self._hint = ElidedLabel(role="muted")
        self._legend = Legend()
        for side in self._sides:
            side.scatter.selected.connect(self._select)
            offer_as_figure(side.scatter, "before-and-after", self._chart)
        sides = row(*((side.layout, 1) for side in self._sides))
        self.setLayout(column(self._legend, (sides, 1), self._hint, margin=6, spacing=3))

    def show_metric(self, metric: ShownMetric | None) -> None:
        if metric is self._metric:
            return
        self._metric = metric
        self._plot(metric.plotted if metric else _NO_ROWS)
        self._legend.show_entries(metric.colouring.legend if metric else [])
        self._select(_NO_ROWS)

    def _chart(self) -> Maps | None:
        """Of all rows, where the screen may show a sample."""
        if self._metric is None:
            return None
        panes = []
        for side, space in zip(self._sides, self._metric.spaces, strict=True):
            stretch = f" × {space.stretch:,.0f}" if space.stretch > 1 else ""
            points = space.rows @ space.axes.T
            panes.append(Pane(side.title, points, "Principal axis 1", f"Principal axis 2{stretch}"))
        return Maps(panes, self._metric.colouring)

    def _plot(self, rows: NDArray) -> None:
        self._rows = rows
        for index, side in enumerate(self._sides):
            if self._metric is None:
                side.plot(np.empty((0, 2)), np.empty((0, 3)), stretch=1)
            else:
                space = self._metric.spaces[index]
                side.plot(space.places(rows), self._metric.colouring.rgb[rows], space.stretch)

    def choose_row(self, table_row: int) -> None:
        if self._metric:
            if table_row not in self._rows:
                self._plot(np.append(self._rows, table_row))
            self._select(np.flatnonzero(self._rows == table_row))

    def _select(self, points: NDArray) -> None:
        for side in self._sides:
            side.scatter.mark(points)
            side.nearest.hide()
        total = len(self._metric.table) if self._metric else 0
        if len(points):
            self._hint.setText(f"{counted(len(points), 'row')} selected.")
        elif len(self._rows) < total:
            self._hint.setText(f"A sample of {len(self._rows):,} of {total:,} rows. {_HINT}")
        else:
            self._hint.setText(_HINT)
        if len(points) == 1:
            self.row_chosen.emit(int(self._rows[points[0]]))

    def show_neighbours(self, metric: ShownMetric, table_row: int, found: list[NDArray]) -> None:
        if metric is not self._metric or len(self._sides[0].scatter.marked) != 1:
            return
        table = metric.table
        class_names = [*table.class_names, "no label"]  # the code of no label is -1
        own_class = table.class_codes[table_row]
        alike = []
        for rows, side in zip(found, self._sides, strict=True):
            codes = table.class_codes[rows].tolist()
            cells = [
                (table.row_name(neighbour), class_names[code])
                for neighbour, code in zip(rows.tolist(), codes, strict=True)
            ]
            side.nearest.show_rows(cells, list(map(hex_colour, metric.colouring.rgb[rows])))
            side.nearest.show()
            alike.append(codes.count(own_class))
        text = f"{table.row_name(table_row)} ({class_names[own_class]})"
        if own_class >= 0:
            before, after = alike
            text += (
                f": {before} of its {len(found[0])} nearest share its class before, {after} after."
            )
        self._hint.setText(text)


class MetricPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._metric: ShownMetric | None = None
        self._heat_map = HeatMap("metric", "Column", "Column", "Entry of the metric")
        self._weights = PlainTable("weights", ["Column", "Weight", ""])
        offer_as_figure(self._weights, "ranking", self._chart)
        caption = "The metric over the heaviest columns (orange +, blue −)"
        self._matrix = panel(captioned(caption, self._heat_map))
        right = captioned("How much each column counts", self._weights)
        self.setLayout(row((self._matrix, 1), (right, 1), margin=6))

    def _chart(self) -> Bars | None:
        if self._metric is None:
            return None
        names, weights, _ = zip(*self._metric.weights, strict=True)
        return Bars(names, weights, "Column", "Weight, as a share of the heaviest")

    def show_metric(self, metric: ShownMetric | None) -> None:
        if metric is self._metric:
            return
        self._metric = metric
        names, block = metric.block if metric else ([], np.empty((0, 0)))
        self._heat_map.show_matrix(names, block, block / np.abs(block).max(initial=1e-300), ".2g")
        self._matrix.setVisible(metric is None or bool(names))  # a look has no entries to name
        weights = metric.weights if metric else []
        self._weights.show_rows(
            [(name, f"{share:.2f}", "█" * round(_BAR_BLOCKS * share)) for name, share, _ in weights]
        )
        for index in range(len(weights)):
            if bar := self._weights.item(index, 2):
                bar.setForeground(QColor(theme.current().accent))


def _cells(score: "Score") -> list[str]:
    summary = score.summary()
    if summary["error"] is None:
        return [score.name, "", "", score.note]
    error = f"{100 * summary['error']:.1f}"
    if summary["spread"] is not None:
        error += f" ± {100 * summary['spread']:.1f}"
    notes = "; ".join(filter(None, [counted(summary["splits"], "split"), score.note]))
    return [score.name, error, duration(summary["seconds"]), notes]


class ComparePage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._study = Scores([], class_names=[])
        self._table = PlainTable("comparison", ["Method", "Error, %", "Fit", "Notes"])
        self._confusion = HeatMap("confusion", scale_title="Share of the true class, %")
        offer_as_figure(self._table, "comparison", self._chart)
        self._table.itemSelectionChanged.connect(self._show_confusion)
        left = captioned("Nearest-neighbour error on held-out rows, ± its spread", self._table)
        right = captioned("Confusion, %: true class down, found across", self._confusion)
        self.setLayout(row((left, 3), (right, 2), margin=6))

    def show_scores(self, study: Scores | None) -> None:
        self._study = study or Scores([], class_names=[])
        scores = self._study.scores
        self._table.show_rows([_cells(score) for score in scores])
        if scores and not self._table.selectedItems():
            self._table.selectRow([score.name for score in scores].index("Automatic"))
        self._show_confusion()

    def _chart(self) -> Bars | None:
        ran = [score.summary() for score in self._study.scores if score.errors]
        if not ran:
            return None
        return Bars(
            names=[each["method"] for each in ran],
            values=[100 * each["error"] for each in ran],
            name_title="Method",
            value_title="Error on held-out rows, % (± standard deviation)",
            spreads=[100 * (each["spread"] or 0) for each in ran],
        )

    def _show_confusion(self) -> None:
        scores, class_names = self._study
        chosen = max(0, self._table.currentRow())
        counts = np.empty((0, 0))
        if chosen < len(scores) and scores[chosen].errors:
            counts = scores[chosen].confusion
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        shares = shares[:_MATRIX_CLASSES, :_MATRIX_CLASSES]
        self._confusion.show_matrix(
            class_names[: len(shares)], 100 * shares, np.sqrt(shares), ".0f"
        )


class SweepPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        size = "Basis size, or SIGML's kernel rank"
        self._errors = LogPlot("sweep-error", size, "Error, %", log_x=True, log_y=False)
        self._times = LogPlot("sweep-time", size, "Seconds to fit", log_x=True, legend=False)
        self.setLayout(row((self._errors, 5), (self._times, 4), margin=6))

    def show_scores(self, study: Scores | None) -> None:
        summaries = [score.summary() for score in study.scores if score.errors] if study else []
        colours = dict(zip(("EIGML", "PCA", "SIGML"), theme.current().series, strict=False))
        errors = []
        times = []
        for method, colour in colours.items():
            if own := [each for each in summaries if each["method"] == method]:
                sizes = [each["size"] for each in own]
                percents = [100 * each["error"] for each in own]
                errors.append(Curve(sizes, percents, colour, name=method, marked=True))
                seconds = [each["seconds"] for each in own]
                times.append(Curve(sizes, seconds, colour, name=method, marked=True))
        baselines = [each for each in summaries if each["size"] is None]
        for baseline in baselines:
            name = baseline["method"].removeprefix("SIGML, ")
            lines = level_line(errors, 100 * baseline["error"], name)
            if name != baseline["method"]:
                lines = [line._replace(colour=colours["SIGML"]) for line in lines]
            errors += lines
        self._errors.show_curves(errors)
        self._times.show_curves(times)
