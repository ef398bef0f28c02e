"""The Learn workspace's views of a metric and of its scores."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import counted, duration
from kernelscope_app.ui.tables.scatter import Legend, Scatter
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import ElidedLabel, captioned, column, row
from kernelscope_app.ui.widgets.charts import HeatMap, PlainTable
from kernelscope_app.ui.widgets.plots import Curve, LogPlot, level_line

if TYPE_CHECKING:
    from kernelscope.metric_learning.evaluation import Score
    from kernelscope_app.ui.workspaces.learn.products import Learned

_MATRIX_CLASSES = 40
_HINT = "Click a point to see its neighbours, or drag a lasso around several."


class MapPage(QWidget):
    row_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._learned: Learned | None = None
        self._rows = np.empty(0, int)
        self.scatters = Scatter("before"), Scatter("after")
        self.lists = [
            PlainTable(f"neighbours-{when}", ["Nearest rows", "Class"])
            for when in ("before", "after")
        ]
        self.hint, self._legend = ElidedLabel("muted"), Legend()
        self._captions, sides = (ElidedLabel("muted"), ElidedLabel("muted")), []
        for caption, scatter, nearest in zip(
            self._captions, self.scatters, self.lists, strict=True
        ):
            scatter.selected.connect(self._select)
            nearest.setMaximumHeight(112)
            sides.append((column(caption, (scatter, 1), nearest, spacing=2), 1))
        self.setLayout(column(self._legend, (row(*sides), 1), self.hint, margin=6, spacing=3))

    def show_learned(self, learned: "Learned | None") -> None:
        if learned is self._learned:
            return
        self._learned = learned
        self._plot(learned.plotted if learned else np.empty(0, int))
        self._legend.show_entries(learned.colouring.legend if learned else [])
        self._select(np.empty(0, int))

    def _plot(self, rows: NDArray) -> None:
        learned, self._rows = self._learned, rows
        for side, scatter in enumerate(self.scatters):
            points = learned.map(side, rows) if learned else np.empty((0, 2))
            stretch = learned.stretches[side] if learned else 1
            note = f"height stretched {stretch:,.0f} times" if stretch > 1 else "two principal axes"
            self._captions[side].setText(f"{('Before', 'After')[side]}: {note}")
            scatter.show_points(
                points, learned.colouring.rgb[rows] if learned else np.empty((0, 3))
            )
            scatter.fit()

    def choose_row(self, index: int) -> None:
        if self._learned:
            if index not in self._rows:
                self._plot(np.append(self._rows, index))
            self._select(np.flatnonzero(self._rows == index))

    def _select(self, points: NDArray) -> None:
        for scatter, nearest in zip(self.scatters, self.lists, strict=True):
            scatter.mark(points)
            nearest.hide()
        total = len(self._learned.table) if self._learned else 0
        sampled = f"A sample of {len(self._rows):,} of {total:,} rows. " * (len(self._rows) < total)
        self.hint.setText(
            f"{counted(len(points), 'row')} selected." if len(points) else sampled + _HINT
        )
        if len(points) == 1:
            self.row_chosen.emit(int(self._rows[points[0]]))

    def show_neighbours(self, learned: "Learned", index: int, found: list[NDArray]) -> None:
        if learned is not self._learned or len(self.scatters[0].marked) != 1:
            return
        from kernelscope.render.colouring import hex_colour  # loads pandas, so not at start-up

        table, names = learned.table, [*learned.table.class_names, "no label"]
        own, alike = table.class_codes[index], []
        for rows, nearest in zip(found, self.lists, strict=True):
            codes = table.class_codes[rows].tolist()
            cells = [
                (table.row_name(r), names[code])
                for r, code in zip(rows.tolist(), codes, strict=True)
            ]
            nearest.show_rows(cells, list(map(hex_colour, learned.colouring.rgb[rows])))
            nearest.show()
            alike.append(codes.count(own))
        verdict = (
            f": {alike[0]} of its {len(found[0])} nearest share its class before, {alike[1]} after."
        )
        self.hint.setText(f"{table.row_name(index)} ({names[own]})" + verdict * bool(own >= 0))


class MetricPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._learned: Learned | None = None
        self.heat_map, self.weights = (
            HeatMap("metric"),
            PlainTable("weights", ["Column", "Weight", ""]),
        )
        left = captioned("The metric over the heaviest columns (orange +, blue −)", self.heat_map)
        self.setLayout(
            row((left, 1), (captioned("How much each column counts", self.weights), 1), margin=6)
        )

    def show_learned(self, learned: "Learned | None") -> None:
        if learned is self._learned:
            return
        self._learned = learned
        names, block = learned.block if learned else ([], np.empty((0, 0)))
        self.heat_map.show_matrix(names, block, block / np.abs(block).max(initial=1e-300), ".2g")
        weights = learned.weights if learned else []
        self.weights.show_rows(
            [(name, f"{share:.2f}", "█" * round(12 * share)) for name, share in weights]
        )
        for index in range(len(weights)):
            if bar := self.weights.item(index, 2):
                bar.setForeground(QColor(theme.current().accent))


def _cells(score: "Score") -> list[str]:
    found = score.summary()
    if found["error"] is None:
        return [score.name, "", "", score.note]
    spread = "" if found["spread"] is None else f" ± {100 * found['spread']:.1f}"
    notes = [counted(found["splits"], "split"), score.note]
    return [
        score.name,
        f"{100 * found['error']:.1f}{spread}",
        duration(found["seconds"]),
        "; ".join(filter(None, notes)),
    ]


class ComparePage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._scores: list[Score] = []
        self._classes: list[str] = []
        self.table = PlainTable("comparison", ["Method", "Error, %", "Fit", "Notes"])
        self.confusion = HeatMap("confusion")
        self.table.itemSelectionChanged.connect(self._show_confusion)
        left = captioned("Nearest-neighbour error on held-out rows, ± its spread", self.table)
        right = captioned("Confusion, %: true class down, found across", self.confusion)
        self.setLayout(row((left, 3), (right, 2), margin=6))

    def show_scores(self, scores: "list[Score]", classes: list[str]) -> None:
        self._scores, self._classes = scores, classes
        self.table.show_rows([_cells(score) for score in scores])
        if scores and not self.table.selectedItems():
            self.table.selectRow([score.name for score in scores].index("Automatic"))
        self._show_confusion()

    def _show_confusion(self) -> None:
        chosen = self._scores[max(0, self.table.currentRow()) :][:1]
        counts = chosen[0].confusion if chosen and chosen[0].errors else np.empty((0, 0))
        shares = (counts / np.maximum(counts.sum(1, keepdims=True), 1))[
            :_MATRIX_CLASSES, :_MATRIX_CLASSES
        ]
        self.confusion.show_matrix(
            self._classes[: len(shares)], 100 * shares, np.sqrt(shares), ".0f"
        )


class SweepPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        size = "Basis size, or SIGML's kernel rank"
        self.errors = LogPlot("sweep-error", size, "Error, %", log_x=True, log_y=False)
        self.times = LogPlot("sweep-time", size, "Seconds to fit", log_x=True)
        self.setLayout(row((self.errors, 5), (self.times, 4), margin=6))

    def show_scores(self, scores: "list[Score]", _classes: list[str]) -> None:
        found = [score.summary() for score in scores if score.errors]
        errors, times = [], []
        for name, colour in zip(("EIGML", "PCA", "SIGML"), theme.current().series, strict=False):
            if own := [each for each in found if each["method"] == name]:
                sizes = [each["size"] for each in own]
                errors.append(
                    Curve(sizes, [100 * each["error"] for each in own], colour, name, marked=True)
                )
                times.append(Curve(sizes, [each["seconds"] for each in own], colour, marked=True))
        for each in (each for each in found if each["size"] is None):
            line = level_line(errors, 100 * each["error"], each["method"].removeprefix("SIGML, "))
            errors += (
                line
                if each["method"] == "Euclidean"
                else [c._replace(colour=theme.current().series[2]) for c in line]
            )
        self.errors.show_curves(errors)
        self.times.show_curves(times)
