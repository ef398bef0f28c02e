"""Reading for the screen on a thread of its own, so that no job delays it."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from kernelscope.core.failures import explain
from kernelscope.core.notices import Notice
from kernelscope.core.progress import Stopped, Watcher

T = TypeVar("T")


def _watched(work: Callable[[], T], watcher: Watcher) -> T:
    with watcher:
        return work()


class Fetcher(Generic[T]):
    """Works towards the latest wish only. The work must hold no Qt object."""

    def __init__(self) -> None:
        self.key: Hashable = None  # of the value, which may be an earlier wish's
        self.value: T | None = None
        self.problem: Notice | None = None
        self._pool = ThreadPoolExecutor(max_workers=1, thread_name_prefix="viewer")
        self._wish: tuple[Hashable, Callable[[], T]] | None = None
        self._running: tuple[Hashable, Future[T], Watcher] | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None

    def want(self, key: Hashable, work: Callable[[], T], *, interrupt: bool = True) -> None:
        """Without `interrupt` earlier work ends first, so that a quick hand still sees results."""
        self._wish = key, work
        if self._running and self._running[0] != key and interrupt:
            self._running[2].stop()
        self._start()

    def clear(self) -> None:
        if self._running:
            self._running[2].stop()
        self.key = self.value = self.problem = self._wish = self._running = None

    def poll(self) -> bool:
        """Whether there is something new."""
        if self._running is None or not self._running[1].done():
            return False
        key, future, _ = self._running
        self._running = None
        try:
            self.key, self.value, self.problem = key, future.result(), None
        except Stopped:
            pass
        except Exception as error:
            self.key, self.value, self.problem = key, None, explain(error, "the view")
        self._start()
        return True

    def _start(self) -> None:
        if self._wish and self._running is None and self._wish[0] != self.key:
            key, work = self._wish
            watcher = Watcher()
            self._running = key, self._pool.submit(_watched, work, watcher), watcher
