"""The count and the mean measures of each frame of a time series, for the plot against time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.core import progress
from kernelscope.data.axes import DEPTH, TIME
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state.jobs import Job
from kernelscope_app.state.operations.objects.work import ObjectsWork
from kernelscope_app.state.session import Session, with_unchanged_sources

if TYPE_CHECKING:
    import pandas as pd

COUNT = "count"
_JOB = "measure all frames"
_MOST_UNASKED_PIXELS = 32_000_000  # of a series; a larger one would hold up exports for long

Figures = dict[str, float]  # COUNT, and the mean of each column
_Key = tuple[str | None, str]  # the file's content, and the digest of the frame's analysis


class _Measured(NamedTuple):
    key: _Key
    figures: Figures


def _figures_of(table: pd.DataFrame) -> Figures:
    means = table.drop(columns="object").select_dtypes("number").mean()
    return {COUNT: len(table), **means.to_dict()}


def frame_count(work: ObjectsWork) -> int:
    """Boxes are on one page, so they have no course over time."""
    if work.series is None or work.is_too_large or work.plan.boxes or work.problem:
        return 1
    return work.series.size(TIME)


def _is_small(work: ObjectsWork) -> bool:
    assert work.series
    series = work.series
    planes = series.size(TIME) * (series.size(DEPTH) if work.is_volume else 1)
    return planes * series.height * series.width <= _MOST_UNASKED_PIXELS


class Frames:
    """Only figures are kept, so a series of any length fits. A change outdates just its frames."""

    def __init__(self, session: Session, on_change: Callable[[], None]) -> None:
        self._session = session
        self._on_change = on_change
        self._figures: dict[_Key, Figures] = {}
        self._frames: list[ObjectsWork] = []
        self._content: str | None = None  # of their file
        self._job: Job | None = None
        self._was_begun = False  # so that a Stop or a failure is not tried again unasked

    @property
    def is_running(self) -> bool:
        return self._job is not None

    def _key(self, frame: ObjectsWork) -> _Key:
        return self._content, frame.plan.analysis.digest

    def follow(self, work: ObjectsWork) -> list[Figures | None]:
        """Those of each frame, with None for one that is not measured as things are now."""
        count = frame_count(work)
        if count == 1:
            self._take([], content=None)
            return []
        first = work.at(work.page_at(time=0, depth=0) if work.is_volume else work.page_at(time=0))
        content = self._session.store.contents.get(work.item.path)
        if self._frames[:1] != [first] or content != self._content:
            self._take([first.at(first.page_at(time=time)) for time in range(count)], content)
        shown = self._session.store.current(work.shown)
        if shown and self._key(work) not in self._figures:
            self._figures[self._key(work)] = _figures_of(shown.table)
        figures = [self._figures.get(self._key(frame)) for frame in self._frames]
        if shown and not all(figures) and not self._was_begun and _is_small(work):
            self.measure()
        return figures

    def _take(self, frames: list[ObjectsWork], content: str | None) -> None:
        if self._job:
            self._session.jobs.cancel(_JOB)
        self._job = None
        self._frames = frames
        self._content = content
        self._was_begun = False

    def measure(self) -> None:
        """Those that are lacking. What is done before a Stop is kept."""
        store = self._session.store
        keys = map(self._key, self._frames)
        pairs = zip(keys, self._frames, strict=True)
        lacking = [(key, frame) for key, frame in pairs if key not in self._figures]

        def work_through(job: Job) -> None:
            with progress.stage("Measuring frames") as stage:
                for index, (key, frame) in enumerate(lacking):
                    stage.detail = f"{index + 1:,} of {len(lacking):,}"
                    progress.advance(index / len(lacking), "Frames")
                    with progress.unlisted():
                        job.publish(_Measured(key, _measure(frame, store.evaluator())))

        def take(measured: _Measured) -> None:
            self._figures[measured.key] = measured.figures
            self._on_change()

        def on_end(job: Job, _result: None) -> None:
            if job is self._job:
                self._job = None
            if job.error:
                self._session.post(job.error)
            self._on_change()

        title = f"Frames of {self._frames[0].item.path.name}"
        job = Job(_JOB, title, work_through, on_end=on_end, on_partial=take)
        self._job = self._session.jobs.submit(job)
        self._was_begun = True

    def stop(self) -> None:
        if self._job:
            self._session.jobs.stop(self._job)


def _measure(frame: ObjectsWork, get: Evaluator) -> Figures:
    return _figures_of(with_unchanged_sources(lambda get: get(frame.plan.analysis), get).table)
