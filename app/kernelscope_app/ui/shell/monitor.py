"""The monitor: the runs, and the chosen one's residuals and stage times."""

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QProgressBar, QWidget

from kernelscope.core.notices import duration
from kernelscope.core.progress import Stage
from kernelscope_app.state.jobs import Job, JobRunner, State
from kernelscope_app.ui.shell.stage_bars import StageBars
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import (
    ElidedLabel,
    ElidedList,
    button,
    column,
    label,
    row,
    tip,
)
from kernelscope_app.ui.widgets.plots import Curve, LogPlot, level_line

_LEGEND_ENTRIES = 6
_QUEUED_LISTED = 20


def _solve(job: Job | None) -> Stage | None:
    """The latest stage that has residuals."""
    return next((stage for stage in reversed(job.stages) if stage.curves), None) if job else None


def _outcome(job: Job) -> str:
    if job.replaced and job.state is State.STOPPED:
        return "replaced"
    return duration(sum(job.timings.values())) if job.state is State.DONE else job.state.value


class Monitor(QWidget):
    def __init__(self, runner: JobRunner) -> None:
        super().__init__()
        self._runner = runner
        self._listed: list[Job] = []
        self._chosen: Job | None = None
        self._newest: Job | None = None
        self._plotted: object = None
        self.runs = ElidedList("Runs")
        self.runs.setFixedWidth(196)
        self.runs.currentRowChanged.connect(self._choose)
        self.summary = ElidedLabel()
        self._busy = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._busy.setFixedSize(90, 8)
        self.stop_button = button("Stop", runner.stop_all, "Stop all running and queued work (Esc)")
        self.plot = LogPlot("residuals", "Products with the matrix", "Residual")
        self.bars = StageBars()
        heading = label("Runs", "heading")
        heading.setFixedWidth(196)
        header = row(heading, (self.summary, 1), self._busy, self.stop_button)
        self.setLayout(
            column(header, (row(self.runs, (self.plot, 2), (self.bars, 1)), 1), margin=6)
        )
        self.refresh()

    def follow(self, key: object) -> None:
        """Show the latest run with this key."""
        self.refresh()
        for job in self._listed:
            if job.key == key:
                self._choose(self._listed.index(job))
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
        newest = next((job for job in begun if job.active), begun[0] if begun else None)
        if newest is not self._newest or self._chosen not in jobs:
            self._chosen = self._newest = newest
        self._listed = [job for job in queued[:_QUEUED_LISTED] if job not in begun][::-1] + begun
        self._list_runs()
        active = any(job.active for job in jobs)
        self._busy.setVisible(active)
        share = newest.stages[-1].done if newest and newest.active else None
        self._busy.setMaximum(0 if share is None else 1000)
        self._busy.setValue(round(1000 * (share or 0)))
        self.stop_button.setEnabled(active)
        job, earlier = self._chosen, None
        if job in begun:
            before = begun[begun.index(job) + 1 :]
            earlier = next((j for j in before if j.key == job.key and j.state is State.DONE), None)
        waiting = f"  ({len(queued):,} queued)" if queued else ""
        self.summary.setText(self._summarise(job) + waiting)
        self.bars.show_stages(
            job.timings if job else {},
            job.stages if job else [],
            earlier.timings if earlier else {},
        )
        self._plot(_solve(job), _solve(earlier))

    def _list_runs(self) -> None:
        with QSignalBlocker(self.runs):
            while self.runs.count() > len(self._listed):
                self.runs.takeItem(self.runs.count() - 1)
            self.runs.addItems([""] * (len(self._listed) - self.runs.count()))
            for index, job in enumerate(self._listed):
                item, text = self.runs.item(index), f"{job.title} · {_outcome(job)}"
                if item.text() != text:
                    item.setText(text)
                    item.setToolTip(tip(text))
            if self._chosen in self._listed:
                self.runs.setCurrentRow(self._listed.index(self._chosen))

    @staticmethod
    def _summarise(job: Job | None) -> str:
        if job is None:
            return "Residuals and timings appear here while the solver runs."
        if not job.stages:
            return f"{job.title}: {job.state.value}"
        if job.active and job.compiling:
            return job.compiling.text
        stage = (None if job.active else _solve(job)) or job.stages[-1]
        state = "" if job.active or job.state is State.DONE else f"{job.state.value.title()}. "
        return state + ": ".join(filter(None, (stage.name, stage.detail)))

    def _plot(self, stage: Stage | None, earlier: Stage | None) -> None:
        colours = theme.current()
        # The compute thread is appending, so take copies.
        points = {name: list(curve) for name, curve in dict(stage.curves).items()} if stage else {}
        drawn = id(stage), id(earlier), sum(map(len, points.values())), colours
        if drawn == self._plotted:
            return
        self._plotted = drawn
        curves = []
        for index, (name, curve) in enumerate(item for item in points.items() if item[1]):
            x, y = np.transpose(curve)
            if len(points) <= _LEGEND_ENTRIES:
                rare = 8 * len(x) < max(map(len, points.values()))
                curves.append(
                    Curve(x, y, colours.series[index], name, marked=rare, joined=not rare)
                )
            else:  # a family, such as eigenpairs: a ramp with its two ends named
                colour = _between(colours.series[0], colours.series[1], index / (len(points) - 1))
                curves.append(Curve(x, y, colour, name if index in (0, len(points) - 1) else ""))
        if earlier and curves:
            x, y = np.transpose(next(iter(earlier.curves.values())))
            curves.append(Curve(x, y, colours.muted, "run before", dashed=True))
        if stage and stage.tolerance and curves:
            curves += level_line(curves, stage.tolerance, "goal")
        if stage:
            self.plot.set_titles(stage.steps, "Residual" if stage.tolerance else "Value")
        self.plot.show_curves(curves)


def _between(first: str, second: str, share: float) -> QColor:
    a, b = (np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) for colour in (first, second))
    return QColor(*((1 - share) * a + share * b).astype(int).tolist())
