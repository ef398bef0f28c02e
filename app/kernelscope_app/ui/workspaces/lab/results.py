"""An experiment's plots and its table."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import duration
from kernelscope.numerics.sums.names import METHODS
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import captioned, column, row
from kernelscope_app.ui.widgets.charts import PlainTable
from kernelscope_app.ui.widgets.plots import Curve, LogPlot, level_line

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults, Solve, Timing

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
        self.table = PlainTable("results", _COLUMNS)
        plots = ((captioned(_CAPTIONS[name], plot), 1) for name, plot in self.plots.items())
        self.setLayout(column((row(*plots), 1), self.table, margin=6))
        self.show_findings(None)

    def show_findings(self, findings: "ExperimentResults | None") -> None:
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
        cells = [_cells(timings[-1], solves.get(method)) for method, timings in by_method.items()]
        self.table.show_rows(cells, list(map(_colour, by_method)))
        self.table.fit_height(3)


def _cells(last: "Timing", solve: "Solve | None") -> list[str]:
    outcome = ""
    if solve:
        outcome = duration(solve.seconds) if solve.status == "converged" else solve.status
    time = duration(last.seconds) + " (scaled)" * last.scaled
    return [
        METHODS[last.method],
        f"{last.points:,}",
        time,
        f"{last.error:.0e}",
        outcome,
        last.description,
    ]
