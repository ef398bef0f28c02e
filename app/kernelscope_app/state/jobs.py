"""The job runner: all computation, on one thread. The window polls it.

A Python thread rather than a QThread, whose stack is too small for LLVM and OpenBLAS on macOS.
"""

import enum
import queue
import threading
import time
from collections.abc import Callable, Hashable
from contextvars import Context
from typing import Any, NamedTuple

from kernelscope.core.failures import explain
from kernelscope.core.notices import Notice
from kernelscope.core.progress import Stopped, Watcher

_FINISHED_KEPT = 50
_STACK_BYTES = 16 << 20


class State(enum.Enum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"
    FAILED = "failed"


class Calls(NamedTuple):
    work: Callable[["Job"], Any]
    on_end: Callable[["Job", Any], None] | None
    on_partial: Callable[[Any], None] | None


class Job(Watcher):
    """`work(job)` runs on the compute thread. Callbacks run in `JobRunner.deliver`."""

    def __init__(
        self,
        key: Hashable,
        title: str,
        work: Callable[["Job"], Any],
        *,
        on_end: Callable[["Job", Any], None] | None = None,
        on_partial: Callable[[Any], None] | None = None,
        interactive: bool = False,
        saves: bool = False,
        listed: bool = True,
    ) -> None:
        super().__init__()
        self.key = key
        self.title = title
        self.interactive = interactive  # goes ahead, even between the steps of another job
        self.saves = saves  # writes the user's files, so closing the window waits for it
        self.listed = listed  # shown in the monitor
        self.state = State.QUEUED
        self.error: Notice | None = None
        self.announcement: Notice | None = None
        self.compiling: Notice | None = None
        self.replaced = False
        # Dropped once the end is delivered, so that the history keeps no image alive.
        self._calls: Calls | None = Calls(work, on_end, on_partial)
        self._runner: JobRunner

    @property
    def active(self) -> bool:
        return self.state in (State.QUEUED, State.RUNNING)

    def publish(self, partial: Any) -> None:
        """Hand over a result so far."""
        self._runner._outbox.put(_Message(self, partial, is_end=False))

    def on_announcement(self, notice: Notice) -> None:
        if notice.code == "compiling":
            self.compiling = notice
        else:
            self.announcement = notice

    def on_step(self) -> None:
        self.compiling = None
        if not self.interactive:
            self._runner._let_interactive_ahead(self)


class _Message(NamedTuple):
    job: Job
    value: Any
    is_end: bool


class JobRunner:
    def __init__(self) -> None:
        self.jobs: list[Job] = []  # oldest first; touched only by the submitting thread
        self.stopping = False  # from Stop until all is quiet, or the user asks for something
        self._latest: dict[Hashable, Job] = {}  # by key, until its end is delivered
        self._waiting: dict[Job, None] = {}  # an ordered set
        self._undelivered = 0
        self._depth = 0
        self._closed = False
        self._wake = threading.Condition()
        self._outbox: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="compute", daemon=True)
        usual_stack = threading.stack_size(_STACK_BYTES)
        self._thread.start()
        threading.stack_size(usual_stack)

    @property
    def busy(self) -> bool:
        return self._undelivered > 0

    def submit(self, job: Job) -> Job:
        """Queue a job. It replaces any older job with the same key."""
        self.cancel(job.key)
        job._runner = self
        self.jobs.append(job)
        self._latest[job.key] = job
        self._undelivered += 1
        with self._wake:
            self._waiting[job] = None
            self._wake.notify()
        return job

    def cancel(self, key: Hashable) -> None:
        """Stop the job with this key, and never deliver anything from it."""
        if job := self._latest.pop(key, None):
            job.replaced = True
            self.stop(job)

    def stop(self, job: Job) -> None:
        job.stop()
        with self._wake:
            if job in self._waiting:
                del self._waiting[job]
                self._end(job, State.STOPPED)

    def stop_all(self) -> None:
        self.stopping = self.busy
        with self._wake:  # or the thread would begin each next job just before it is stopped
            for job in self.jobs:
                if job.active and job.listed:
                    self.stop(job)

    def unlist_past_runs(self) -> None:
        for job in self.jobs:
            if job.replaced or not job.active:
                job.listed = False

    def deliver(self) -> None:
        """Run the callbacks that are due, on the calling thread."""
        for _ in range(self._outbox.qsize()):
            self._deliver(self._outbox.get())
        finished = [job for job in self.jobs if job._calls is None]
        worth_keeping = [job for job in finished if job.stages][-_FINISHED_KEPT:]
        dropped = set(finished).difference(worth_keeping)
        self.jobs = [job for job in self.jobs if job not in dropped]

    def _deliver(self, message: _Message) -> None:
        job = message.job
        calls = job._calls
        assert calls
        if message.is_end:
            self._undelivered -= 1
            job._calls = None
        if job.replaced:
            return
        if message.is_end:
            del self._latest[job.key]
            if calls.on_end:
                calls.on_end(job, message.value)
        elif calls.on_partial:
            calls.on_partial(message.value)

    def close(self) -> None:
        """Stop everything but the saving of files, and wait for the thread."""
        with self._wake:
            for job in self.jobs:
                if not job.saves:
                    self.stop(job)
            self._closed = True
            self._wake.notify()
        self._thread.join()

    def _take(self, only_interactive: bool) -> Job | None:
        with self._wake:
            job = next((each for each in self._waiting if each.interactive), None)
            if job is None and not only_interactive:
                job = next(iter(self._waiting), None)
            if job:
                del self._waiting[job]
            return job

    def _serve(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._waiting or self._closed)
                job = self._take(only_interactive=False)
            if job is None:
                return
            self._run(job)

    def _let_interactive_ahead(self, paused: Job) -> None:
        while self._depth == 1 and (job := self._take(only_interactive=True)):
            started = time.perf_counter()
            Context().run(self._run, job)  # or it would report to the paused job's stage
            for stage in paused.stages:
                if stage.ended is None:
                    stage.started += time.perf_counter() - started

    def _run(self, job: Job) -> None:
        assert job._calls
        job.state = State.RUNNING
        self._depth += 1
        try:
            with job:
                result = job._calls.work(job)
        except Stopped:
            self._end(job, State.STOPPED)
        except Exception as error:
            job.error = explain(error, job.title)
            self._end(job, State.FAILED)
        else:
            self._end(job, State.DONE, result)
        finally:
            self._depth -= 1

    def _end(self, job: Job, state: State, result: Any = None) -> None:
        job.state = state
        self._outbox.put(_Message(job, result, is_end=True))
