"""Where a batch's images, or one image's tiles, are worked on. Results come in order."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kernelscope.batch.cluster import connected
from kernelscope.batch.records import Record
from kernelscope.batch.task import Item, Task, Watch
from kernelscope.core import failures, progress
from kernelscope.core.notices import InputError, Notice

T = TypeVar("T")
Results = Generator[list[Record], None, None]
Submit = Callable[[Callable[[], Any]], Future]

_MOST_ON_WINDOWS = 61  # it cannot wait for more processes at once
_POLL_SECONDS = 0.01
_SECONDS_TO_STOP = 1.0  # in which a worker may reach a checkpoint, and remove its partial files

_is_abandoned = threading.Event()  # in a worker, once its results are no longer wanted


def cores() -> int:
    if (limit := os.environ.get("NUMBA_NUM_THREADS", "")).isdecimal():
        return max(1, int(limit))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _WorkerWatcher(progress.Watcher):
    def on_step(self) -> None:
        if _is_abandoned.is_set():
            self.stop()


def _stoppable(_name: str) -> progress.Watcher:
    return _WorkerWatcher()


def work_on(task: Task, item: Item, watch: Watch = _stoppable) -> list[Record]:
    # Before the work, so that a change during it is seen later; and once for a whole stack.
    content = item.content() if item.is_first else None
    records = task(item, watch)
    records[0].content = content
    return records


def _prepare_worker(lifeline: Connection) -> None:
    """Each has one core, leaves Ctrl+C to its parent, and ends when that lets go of the line."""
    os.environ["NUMBA_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    failures.start_log()

    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        _is_abandoned.set()
        time.sleep(_SECONDS_TO_STOP)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl+C waits until the end, and never reaches processes that start meanwhile."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            afterwards = stack.enter_context(ExitStack())

            def put_off(*_: object) -> None:
                afterwards.callback(signal.raise_signal, signal.SIGINT)

            handler = signal.signal(signal.SIGINT, put_off)
            stack.callback(signal.signal, signal.SIGINT, handler)
        if sys.platform != "win32":
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked)
        yield


@contextmanager
def _safe_path() -> Iterator[None]:
    """Otherwise a new process would import a signal.py or the like from the working folder."""
    is_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop("PYTHONSAFEPATH", None)


@contextmanager
def _processes(count: int) -> Iterator[Submit]:
    if sys.platform == "win32":
        count = min(count, _MOST_ON_WINDOWS)
    context = multiprocessing.get_context("spawn")
    workers_end, own_end = context.Pipe(duplex=False)
    with _safe_path():
        pool = ProcessPoolExecutor(count, context, _prepare_worker, (workers_end,))

    def submit(work: Callable[[], Any]) -> Future:
        with _uninterrupted(), _safe_path():
            return pool.submit(work)

    try:
        yield submit
    finally:
        with _uninterrupted():  # a pool whose shutdown is interrupted waits for ever
            own_end.close()
            pool.shutdown(cancel_futures=True)
            workers_end.close()


def _in_order(
    submit: Submit,
    works: Iterable[Callable[[], Any]],
    ahead: int,
    waiting: Callable[[], None] = progress.checkpoint,
) -> Iterator[Future]:
    """Finished futures. Few are in flight, so that memory does not grow with the batch."""
    rest = iter(works)
    pending = deque(map(submit, itertools.islice(rest, ahead)))
    while pending:
        while not pending[0].done():
            waiting()
            time.sleep(_POLL_SECONDS)
        yield pending.popleft()
        pending.extend(map(submit, itertools.islice(rest, 1)))


def _lost(item: Item, cause: str) -> list[Record]:
    text = f"The worker on {item.path.name} ended suddenly ({cause}). Try it alone."
    notice = Notice("error", "worker-lost", text)
    return [Record(item.path.name, fields={"image": str(item.path)}, notices=[notice])]


def in_processes(task: Task, items: Sequence[Item], count: int) -> Results:
    """After a worker dies, the next image is tried alone, to learn whether it was the cause."""
    done = 0
    suspect = False
    while done < len(items):
        batch = items[done : done + 1] if suspect else items[done:]
        works = (partial(work_on, task, item) for item in batch)
        try:
            with _processes(count) as submit:
                for future in _in_order(submit, works, ahead=3 * count):
                    yield future.result()
                    done += 1
            suspect = False
        except BrokenExecutor:
            if suspect:
                yield _lost(items[done], "out of memory, perhaps")
                done += 1
            suspect = not suspect


def on_cluster(task: Task, items: Sequence[Item], address: str) -> Results:
    """The workers must have Kernelscope, and see the files under the same absolute paths."""
    with connected(address, folder=getattr(task, "folder", None)) as cluster:
        works = (partial(work_on, task, item) for item in items)
        ahead = max(64, 3 * cluster.threads)
        futures = _in_order(cluster.submit, works, ahead, cluster.check)
        for item, future in zip(items, futures, strict=True):
            try:
                records = cluster.result(future)
            except InputError:
                raise
            except Exception as error:
                records = _lost(item, f"{type(error).__name__}: {error}")
            yield records


class Crew(NamedTuple):
    """The workers on one image's tiles. The failure of a tile is that of the image."""

    size: int
    results: Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]


def _work_here(works: Iterable[Callable[[], T]]) -> Iterator[T]:
    for work in works:
        with progress.unlisted():
            result = work()
        yield result


@contextmanager
def crew(processes: int | None, scheduler: str | None, folder: Path) -> Iterator[Crew]:
    """`folder` is where they write."""
    count = processes or cores()
    if scheduler:
        with connected(scheduler, folder) as cluster:
            size = max(1, cluster.threads)
            futures = partial(_in_order, cluster.submit, ahead=3 * size, waiting=cluster.check)
            yield Crew(size, lambda works: map(cluster.result, futures(works)))
    elif count == 1:
        yield Crew(1, _work_here)
    else:
        try:
            with _processes(count) as submit:
                futures = partial(_in_order, submit, ahead=3 * count)
                yield Crew(count, lambda works: map(Future.result, futures(works)))
        except BrokenExecutor as error:
            text = "A worker ended suddenly (out of memory, perhaps). Try fewer --workers."
            raise InputError("worker-lost", text) from error
