"""Where a batch's images are worked on. Each gives the records in the order of the items."""

import itertools
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait

from kernelscope.batch.records import Record
from kernelscope.batch.task import Item, Task, Watch
from kernelscope.core import failures, progress
from kernelscope.core.notices import InputError, Notice

Results = Generator[list[Record], None, None]


def cores() -> int:
    if (limit := os.environ.get("NUMBA_NUM_THREADS", "")).isdecimal():
        return max(1, int(limit))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _unwatched(_name: str) -> progress.Watcher:
    return progress.Watcher()


def work_on(task: Task, item: Item, watch: Watch = _unwatched) -> list[Record]:
    content = item.content()  # first, so that a change during the work is seen later
    records = task(item, watch)
    records[0].content = content
    return records


def _prepare_worker() -> None:
    """Each has one core, leaves Ctrl+C to its parent, and ends when that does."""
    os.environ["NUMBA_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    failures.start_log()

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _in_order(
    submit: Callable[[Item], Future], items: Sequence[Item], ahead: int
) -> Iterator[Future]:
    """Finished futures. Few are in flight, so that memory does not grow with the batch."""
    rest = iter(items)
    pending = deque(map(submit, itertools.islice(rest, ahead)))
    try:
        while pending:
            while not wait([pending[0]], timeout=0.05).done:
                progress.checkpoint()
            yield pending.popleft()
            pending.extend(map(submit, itertools.islice(rest, 1)))
    finally:
        for future in pending:
            future.cancel()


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
        pool = ProcessPoolExecutor(
            count, mp_context=multiprocessing.get_context("spawn"), initializer=_prepare_worker
        )
        try:
            for future in _submitted(pool, task, batch, ahead=3 * count):
                yield future.result()
                done += 1
            suspect = False
        except BrokenExecutor:
            if suspect:
                yield _lost(items[done], "out of memory, perhaps")
                done += 1
            suspect = not suspect
        finally:
            pool.shutdown(cancel_futures=True)


def _submitted(pool: Executor, task: Task, items: Sequence[Item], ahead: int) -> Iterator[Future]:
    return _in_order(lambda item: pool.submit(work_on, task, item), items, ahead)


def on_cluster(task: Task, items: Sequence[Item], address: str) -> Results:
    """The workers must have Kernelscope, and see the files under the same absolute paths."""
    try:
        from distributed import Client
    except ImportError as error:
        text = "A cluster needs Dask. In the project's folder, run: pip install '.[cluster]'"
        raise InputError("no-dask", text) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        text = f"No Dask scheduler answers at {address}. Check the address and that it runs."
        raise InputError("no-scheduler", text) from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            progress.announce(Notice("info", "no-workers", "Waiting for the cluster's workers."))
        executor = client.get_executor(pure=False)
        futures = _submitted(executor, task, items, ahead=max(64, 3 * threads))
        for item, future in zip(items, futures, strict=True):
            try:
                records = future.result()
            except Exception as error:
                records = _lost(item, f"{type(error).__name__}: {error}")
            yield records
