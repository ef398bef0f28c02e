"""An experiment's plots and its table."""

from typing import TYPE_CHECKING

from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from kernelscope.notices import duration
from kernelscope.sums.names import METHODS
from kernelscope_app.window import theme
from kernelscope_app.window.plots import Curve, LogPlot, level_line
from kernelscope_app.window.widgets import ElidedLabel, column, row, tip

if TYPE_CHECKING:
    from kernelscope.lab.experiment import Findings, Solve, Timing

_COLUMNS = ("Method", "Points", "Time", "Error", "Solve", "What ran")
_CAPTIONS = {
    "time": "Set-up and one sum (dashed: scaled)",
    "error": "Measured error (dashed: promised)",
    "residuals": "Solver residual (dashed: goal)",
}


def _colour(method: str) -> str:
    return theme.current().series[list(METHODS).index(method) - 1]


def _residual_curve(solve: "Solve") -> Curve:
    """The measured residual, or the worst of the eigenpairs'."""
    products, values = zip(*solve.trace, strict=True)
    residuals = [step.get("measured residual", max(step.values(), default=1)) for step in values]
    return Curve(products, residuals, _colour(solve.method))


class Results(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plots = {
            "time": LogPlot("time", "Points", "Seconds", log_x=True),
            "error": LogPlot("error", "Points", "Error", log_x=True),
            "residuals": LogPlot("residuals", "Products", "Residual"),
        }
        self.table = QTableWidget(0, len(_COLUMNS))
        self.table.setHorizontalHeaderLabels(_COLUMNS)
        self.table.setAccessibleName("Results")
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setTabKeyNavigation(False)
        self.table.setWordWrap(False)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(
            len(_COLUMNS) - 1, QHeaderView.ResizeMode.Stretch
        )
        captioned = []
        for name, plot in self.plots.items():
            caption = ElidedLabel("muted")
            caption.setText(_CAPTIONS[name])
            captioned.append((column(caption, (plot, 1), spacing=2), 1))
        self.setLayout(column((row(*captioned), 1), self.table, margin=6))
        self.show_findings(None)

    def show_findings(self, findings: "Findings | None") -> None:
        by_method: dict[str, list[Timing]] = {}
        for timing in findings.timings if findings else ():
            by_method.setdefault(timing.method, []).append(timing)
        solves = {solve.method: solve for solve in findings.solves} if findings else {}
        times, errors = [], []
        for method, timings in by_method.items():
            _, points, seconds, scaled, error, *_ = zip(*timings, strict=True)
            run, colour = scaled.count(False), _colour(method)
            times.append(Curve(points[:run], seconds[:run], colour, marked=True))
            if any(scaled):
                times.append(Curve(points[run - 1 :], seconds[run - 1 :], colour, dashed=True))
            errors.append(Curve(points, error, colour, marked=True))
        residuals = [_residual_curve(solve) for solve in solves.values()]
        if findings:
            for curves, level in (
                (errors, findings.settings.tolerance),
                (residuals, findings.settings.residual),
            ):
                curves += level_line(curves, level)
        for plot, curves in zip(self.plots.values(), (times, errors, residuals), strict=True):
            plot.show_curves(curves)
        self.table.setRowCount(len(by_method))
        for index, (method, timings) in enumerate(by_method.items()):
            self._fill_row(index, timings[-1], solves.get(method))
        rows = self.table.verticalHeader().defaultSectionSize() * max(3, len(by_method))
        self.table.setFixedHeight(rows + self.table.horizontalHeader().sizeHint().height() + 4)

    def _fill_row(self, index: int, last: "Timing", solve: "Solve | None") -> None:
        outcome = ""
        if solve:
            outcome = duration(solve.seconds) if solve.status == "converged" else solve.status
        time = duration(last.seconds) + " (scaled)" * last.scaled
        cells = (
            METHODS[last.method],
            f"{last.points:,}",
            time,
            f"{last.error:.0e}",
            outcome,
            last.description,
        )
        for place, text in enumerate(cells):
            item = QTableWidgetItem(text)
            item.setToolTip(tip(text))
            if place == 0:  # the table is the plots' legend
                swatch = QPixmap(12, 12)
                swatch.fill(QColor(_colour(last.method)))
                item.setIcon(QIcon(swatch))
            self.table.setItem(index, place, item)
