"""The monitor: the runs, and the chosen one's residuals and stage times."""

from collections.abc import Hashable

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication
from PySide6.QtWidgets import QProgressBar, QWidget

from kernelscope.core.notices import duration
from kernelscope.core.progress import Stage
from kernelscope.render.figures.charts import Bars
from kernelscope_app.state.jobs import Job, JobRunner, State
from kernelscope_app.ui.shell.stage_bars import StageBars
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import (
    ElidedLabel,
    ElidedList,
    button,
    column,
    label,
    panel,
    row,
    tip,
)
from kernelscope_app.ui.widgets.pictures import offer_as_figure
from kernelscope_app.ui.widgets.plots import Curve, LogPlot, level_line

_MAX_LEGEND_ENTRIES = 6
_MAX_QUEUED_LISTED = 20
_RUN_LIST_WIDTH = 196
_PROGRESS_STEPS = 1000
_SPARSE_RATIO = 8  # a curve with this many times fewer points than the longest is drawn as dots

Points = list[tuple[float, float]]


def _latest_solve(job: Job | None) -> Stage | None:
    """The latest stage that has residuals."""
    if job is None:
        return None
    return next((stage for stage in reversed(job.stages) if stage.curves), None)


def _newest_run(begun: list[Job]) -> Job | None:
    """The newest run that is active or, failing that, the newest of all."""
    for job in begun:
        if job.active:
            return job
    return begun[0] if begun else None


def _run_before(job: Job | None, begun: list[Job]) -> Job | None:
    """The last finished run of the same work, to compare with."""
    if job is None or job not in begun:
        return None
    older = begun[begun.index(job) + 1 :]
    return next((run for run in older if run.key == job.key and run.state is State.DONE), None)


def _outcome(job: Job) -> str:
    if job.replaced and job.state is State.STOPPED:
        return "replaced"
    if job.state is State.DONE:
        return duration(sum(job.timings.values()))
    return job.state.value


def _summary(job: Job | None) -> str:
    if job is None:
        return "Nothing has run yet."
    if not job.stages:
        return f"{job.title}: {job.state.value}"
    if job.active:
        compiling = job.compiling  # read once, since the compute thread clears it
        return compiling.text if compiling else _stage_text(job.stages[-1])
    text = _stage_text(_latest_solve(job) or job.stages[-1])
    return text if job.state is State.DONE else f"{job.state.value.title()}. {text}"


def _stage_text(stage: Stage) -> str:
    return ": ".join(part for part in (stage.name, stage.detail) if part)


def _residual_curves(histories: dict[str, Points]) -> list[Curve]:
    """A few curves get a colour and a name each.

    A family of many, such as eigenpairs, gets a ramp of colours with its two ends named.
    """
    series = theme.current().series
    longest = max(map(len, histories.values()), default=0)
    last = len(histories) - 1
    started = {name: points for name, points in histories.items() if points}
    curves = []
    for index, (name, points) in enumerate(started.items()):
        x, y = np.transpose(points)
        if len(histories) <= _MAX_LEGEND_ENTRIES:
            sparse = _SPARSE_RATIO * len(points) < longest
            curves.append(Curve(x, y, series[index], name=name, marked=sparse, joined=not sparse))
        else:
            colour = _blend(series[0], series[1], share=index / last)
            curves.append(Curve(x, y, colour, name=name if index in (0, last) else ""))
    return curves


def _blend(first: str, second: str, share: float) -> QColor:
    """The colour at `share` of the way from the first "#rrggbb" to the second."""
    start = np.frombuffer(bytes.fromhex(first[1:]), np.uint8)
    end = np.frombuffer(bytes.fromhex(second[1:]), np.uint8)
    red, green, blue = ((1 - share) * start + share * end).astype(int).tolist()
    return QColor(red, green, blue)


class Monitor(QWidget):
    folded = Signal(bool)

    def __init__(self, runner: JobRunner) -> None:
        super().__init__()
        self._runner = runner
        self._listed: list[Job] = []
        self._chosen: Job | None = None
        self._newest: Job | None = None
        self._plotted: object = None  # identifies what the plot shows, to skip needless redraws
        self._tab = ""
        self._key: Hashable = None  # of the runs whose curves open the monitor
        self._has_curve = False
        self._opened_by_user: dict[str, bool] = {}  # by tab
        self.runs = ElidedList("Runs")
        self.runs.setFixedWidth(_RUN_LIST_WIDTH)
        self.runs.currentRowChanged.connect(self._choose)
        self.summary = ElidedLabel()
        self._progress = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._progress.setFixedSize(90, 8)
        self.stop_button = button(
            "Stop", runner.stop_all, about="Stop all running and queued work (Esc)"
        )
        self.plot = LogPlot("residuals", "Products with the matrix", "Residual")
        self.bars = StageBars()
        offer_as_figure(self.bars, "stage-times", self._times_chart)
        heading = label("Runs", role="heading")
        heading.setFixedWidth(_RUN_LIST_WIDTH)
        heading.setStyleSheet("padding-top: 0")  # in line with the summary
        self._details = button(
            "Details", self.toggle, about="Show or hide the runs, their curves and their times."
        )
        self._details.setCheckable(True)
        self._details.setMinimumWidth(self.stop_button.sizeHint().width())
        header = row(heading, (self.summary, 1), self._progress, self._details, self.stop_button)
        self._body = panel(row(self.runs, (self.plot, 2), (self.bars, 1)))
        self._rows = column(header, (self._body, 1), margin=6)
        self.setLayout(self._rows)
        self.refresh()

    @property
    def is_open(self) -> bool:
        return not self._body.isHidden()

    def fold_for(self, tab: str, key: Hashable) -> None:
        """Fold to one line, unless a run with this key has a curve or the user has chosen."""
        self._key = key
        if tab == self._tab:
            self.catch_up()
        else:
            self._tab = tab
            self._has_curve = False
            self._fold_to_suit()

    def catch_up(self) -> None:
        """Waits while a mouse button is held, since the canvas must not move under a stroke."""
        if QGuiApplication.mouseButtons() == Qt.MouseButton.NoButton:
            self._fold_to_suit()

    def _fold_to_suit(self) -> None:
        runs = [job for job in self._runner.jobs if job.key == self._key]
        if any(map(_latest_solve, runs)):
            self._has_curve = True
        elif not any(job.active for job in runs):  # or it would flap while a curve is on its way
            self._has_curve = False
        is_open = self._opened_by_user.get(self._tab, self._has_curve)
        if is_open != self.is_open:
            self._set_open(is_open)

    def toggle(self) -> None:
        self._opened_by_user[self._tab] = not self.is_open
        self._set_open(not self.is_open)

    def _set_open(self, is_open: bool) -> None:
        self._details.setChecked(is_open)
        if self._body.isHidden() == is_open:
            self._body.setVisible(is_open)
            self._rows.activate()  # so that its least height is up to date
            self.folded.emit(not is_open)
            self.refresh()

    def follow(self, key: object) -> None:
        """Show the latest run with this key."""
        self.refresh()
        for index, job in enumerate(self._listed):
            if job.key == key:
                self._choose(index)
                break

    def _choose(self, index: int) -> None:
        if 0 <= index < len(self._listed):
            self._chosen = self._listed[index]
            self.refresh()

    def refresh(self) -> None:
        jobs = [job for job in self._runner.jobs if job.listed]
        queued = [job for job in jobs if job.state is State.QUEUED]
        begun = [job for job in jobs if job.stages]
        begun.sort(key=lambda job: job.stages[0].started, reverse=True)
        newest = _newest_run(begun)
        if newest is not self._newest or self._chosen not in jobs:
            self._newest = newest
            self._chosen = newest
        # A job may have begun since `queued` was made.
        waiting = [job for job in queued[:_MAX_QUEUED_LISTED] if job not in begun]
        self._listed = [*reversed(waiting), *begun]
        self._list_runs()
        self._show_progress(newest, active=any(job.active for job in jobs))
        queue_note = f"  ({len(queued):,} queued)" if queued else ""
        summary = _summary(self._chosen)
        if self._body.isHidden() and self._chosen and not self._chosen.active:
            summary = f"{self._chosen.title} · {_outcome(self._chosen)}"
        self.summary.setText(summary + queue_note)
        self._show_run(self._chosen, earlier=_run_before(self._chosen, begun))

    def _show_progress(self, newest: Job | None, active: bool) -> None:
        self._progress.setVisible(active)
        share = newest.stages[-1].done if newest and newest.active else None
        if share is None:
            self._progress.setMaximum(0)  # Qt then shows activity without an amount
            self._progress.setValue(0)
        else:
            self._progress.setMaximum(_PROGRESS_STEPS)
            self._progress.setValue(round(_PROGRESS_STEPS * share))
        self.stop_button.setEnabled(active)

    def _show_run(self, job: Job | None, earlier: Job | None) -> None:
        self.bars.show_stages(
            times=job.timings if job else {},
            stages=job.stages if job else [],
            earlier=earlier.timings if earlier else {},
        )
        solve = _latest_solve(job)
        self.plot.setVisible(solve is not None or bool(job and job.active))
        self._plot(solve, _latest_solve(earlier))

    def _times_chart(self) -> Bars | None:
        times = self.bars.times
        return Bars(list(times), list(times.values()), "Stage", "Seconds") if times else None

    def _list_runs(self) -> None:
        with QSignalBlocker(self.runs):
            while self.runs.count() > len(self._listed):
                self.runs.takeItem(self.runs.count() - 1)
            self.runs.addItems([""] * (len(self._listed) - self.runs.count()))
            for index, job in enumerate(self._listed):
                item = self.runs.item(index)
                text = f"{job.title} · {_outcome(job)}"
                if item.text() != text:
                    item.setText(text)
                    item.setToolTip(tip(text))
            if self._chosen in self._listed:
                self.runs.setCurrentRow(self._listed.index(self._chosen))

    def _plot(self, stage: Stage | None, earlier: Stage | None) -> None:
        colours = theme.current()
        histories = {}
        if stage:  # the compute thread is appending, so take copies
            histories = {name: list(points) for name, points in dict(stage.curves).items()}
        point_count = sum(map(len, histories.values()))
        content = (id(stage), id(earlier), point_count, colours)
        if content == self._plotted:
            return
        self._plotted = content
        curves = _residual_curves(histories)
        if stage and earlier and earlier.name == stage.name and curves:
            x, y = np.transpose(next(iter(earlier.curves.values())))
            curves.append(Curve(x, y, colours.muted, name="run before", dashed=True))
        if stage and stage.tolerance:
            curves += level_line(curves, stage.tolerance, name="goal")
        if stage:
            self.plot.set_titles(stage.steps, "Residual" if stage.tolerance else "Value")
        self.plot.show_curves(curves)
