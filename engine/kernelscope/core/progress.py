"""How a long computation reports its steps and is stopped between them.

Computations call `stage`, `report` and `checkpoint`. Whoever started them listens with
`with Watcher(): ...`. The watcher travels in a context variable, so scikit-learn's and
SciPy's fixed signatures need no extra argument.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self

from kernelscope.core.notices import Notice


class Stopped(Exception):
    """Raised inside a computation whose watcher was told to stop."""


@dataclass
class Stage:
    """One named part of a run. Other threads may read it while it grows."""

    name: str
    detail: str = ""
    tolerance: float | None = None
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    done: float | None = None  # the fraction completed, where it is known
    steps: str = "Products with the matrix"  # the title of the curves' x axis
    started: float = field(default_factory=time.perf_counter)
    ended: float | None = None

    @property
    def seconds(self) -> float:
        return (self.ended or time.perf_counter()) - self.started


class Watcher:
    """Records the stages of whatever runs inside its `with` block, and can stop it."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.stop_requested = False

    def __enter__(self) -> Self:
        self._token = _watcher.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watcher.reset(self._token)

    @property
    def timings(self) -> dict[str, float]:
        """Seconds per stage name."""
        totals: dict[str, float] = {}
        for part in self.stages:
            totals[part.name] = totals.get(part.name, 0.0) + part.seconds
        return totals

    def stop(self) -> None:
        """Make the computation raise `Stopped` at its next step. Safe from any thread."""
        self.stop_requested = True

    def on_step(self) -> None:
        """Called on the computing thread between steps. Override it to show progress."""

    def on_announcement(self, notice: Notice) -> None:
        """Called on the computing thread with news that should not wait for the result."""


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_stage: ContextVar[Stage | None] = ContextVar("stage", default=None)
_hidden: ContextVar[bool] = ContextVar("hidden", default=False)


def checkpoint() -> None:
    """A place where the computation may be stopped."""
    if watcher := _watcher.get():
        watcher.on_step()
        if watcher.stop_requested:
            raise Stopped


@contextmanager
def stage(name: str, detail: str = "") -> Iterator[Stage]:
    """Time a part of the work under a name that users see."""
    current = Stage(name, detail)
    watcher = _watcher.get()
    if watcher and not _hidden.get():
        watcher.stages.append(current)
    token = _stage.set(current)
    try:
        checkpoint()
        yield current
    finally:
        current.ended = time.perf_counter()
        _stage.reset(token)


@contextmanager
def unlisted() -> Iterator[None]:
    """For repeated inner work, such as cross-validation: it can be stopped, but is not shown."""
    hidden_token = _hidden.set(True)
    stage_token = _stage.set(None)
    try:
        yield
    finally:
        _hidden.reset(hidden_token)
        _stage.reset(stage_token)


def describe(detail: str, tolerance: float | None = None) -> None:
    """Say what the current stage really runs, and which residual it aims for."""
    if current := _stage.get():
        current.detail = detail
        current.tolerance = tolerance


def advance(share: float, steps: str) -> None:
    """Say how much of the current stage is done, and what its steps are; also a checkpoint."""
    if current := _stage.get():
        current.done = share
        current.steps = steps
    checkpoint()


def report(step: float, values: Mapping[str, float]) -> None:
    """Add a point to each named curve of the current stage; also a checkpoint."""
    if current := _stage.get():
        for name, value in values.items():
            current.curves.setdefault(name, []).append((step, float(value)))
    checkpoint()


def announce(notice: Notice) -> None:
    """Tell the user something now, without waiting for the result."""
    if watcher := _watcher.get():
        watcher.on_announcement(notice)
