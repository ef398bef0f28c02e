"""An experiment's plots and its table."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from kernelscope.core.notices import duration
from kernelscope.numerics.sums.names import METHODS
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import captioned, column, label, row
from kernelscope_app.ui.widgets.charts import PlainTable
from kernelscope_app.ui.widgets.plots import Curve, LogPlot, level_line
from kernelscope_app.ui.workspaces.lab import wording

if TYPE_CHECKING:
    from kernelscope.lab.experiment import ExperimentResults, Solve, Timing

_COLUMNS = ("Method", "Points", "Time", "Error", "Solve", "What ran")
_CAPTIONS = {
    "time": "Set-up and one sum (dashed: scaled)",
    "error": "Measured error (dashed: promised)",
    "residuals": "Solver residual (dashed: goal)",
}


def _colour(method: str) -> str:
    position = list(METHODS).index(method) - 1  # "auto" comes first, and needs no colour
    return theme.current().series[position]


def _residual_curve(solve: "Solve") -> Curve:
    """The measured residual, or the worst of the eigenpairs'."""
    products, values = zip(*solve.trace, strict=True)
    residuals = [step.get("measured residual", max(step.values(), default=1)) for step in values]
    return Curve(products, residuals, _colour(solve.method), name=METHODS[solve.method])


def _time_curves(timings: "list[Timing]") -> list[Curve]:
    """One method's measured times, continued by a dashed line through the scaled ones."""
    colour = _colour(timings[0].method)
    name = METHODS[timings[0].method]
    points = [timing.points for timing in timings]
    seconds = [timing.seconds for timing in timings]
    measured = sum(not timing.scaled for timing in timings)
    curves = [Curve(points[:measured], seconds[:measured], colour, name=name, marked=True)]
    if measured < len(timings):
        rest = slice(measured - 1, None)
        curves.append(Curve(points[rest], seconds[rest], colour, f"{name}, scaled", dashed=True))
    return curves


def _error_curve(timings: "list[Timing]") -> Curve:
    points = [timing.points for timing in timings]
    errors = [timing.error for timing in timings]
    method = timings[0].method
    return Curve(points, errors, _colour(method), name=METHODS[method], marked=True)


class Results(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plots = {  # on screen, the table is their legend
            "time": LogPlot("time", "Points", "Seconds", log_x=True, legend=False),
            "error": LogPlot("error", "Points", "Error", log_x=True, legend=False),
            "residuals": LogPlot("residuals", "Products", "Residual", legend=False),
        }
        self.table = PlainTable("results", _COLUMNS)
        self._sentence = label(role="lead", wrap=True)
        plots = ((captioned(_CAPTIONS[name], plot), 1) for name, plot in self.plots.items())
        self.setLayout(column(self._sentence, (row(*plots), 1), self.table, margin=6))
        self.show_findings(None)

    def show_findings(self, findings: "ExperimentResults | None") -> None:
        self._sentence.setText(wording.sentence(findings))
        by_method: dict[str, list[Timing]] = {}
        solves: dict[str, Solve] = {}
        if findings:
            for timing in findings.timings:
                by_method.setdefault(timing.method, []).append(timing)
            solves = {solve.method: solve for solve in findings.solves}

        times = [curve for timings in by_method.values() for curve in _time_curves(timings)]
        errors = [_error_curve(timings) for timings in by_method.values()]
        residuals = [_residual_curve(solve) for solve in solves.values()]
        if findings:
            errors += level_line(errors, findings.settings.tolerance, name="promised")
            residuals += level_line(residuals, findings.settings.residual, name="goal")
        self.plots["time"].show_curves(times)
        self.plots["error"].show_curves(errors)
        self.plots["residuals"].show_curves(residuals)

        rows = [_cells(timings[-1], solves.get(method)) for method, timings in by_method.items()]
        self.table.show_rows(rows, colours=[_colour(method) for method in by_method])
        self.table.fit_height(fewest=3)


def _cells(largest: "Timing", solve: "Solve | None") -> list[str]:
    """A method's row of the table, from its timing on the most points."""
    time = duration(largest.seconds)
    if largest.scaled:
        time += " (scaled)"
    outcome = ""
    if solve:
        outcome = duration(solve.seconds) if solve.status == "converged" else solve.status
    return [
        METHODS[largest.method],
        f"{largest.points:,}",
        time,
        f"{largest.error:.0e}",
        outcome,
        largest.description,
    ]
