"""Compiling loops with numba, and spreading them over the cores.

Loops are serial and release the GIL; a thread pool runs them in parts. Unlike numba's
`parallel=True`, that is safe to enter from two threads under every threading layer,
compiles faster, and leaves a place to stop between parts.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from threadpoolctl import ThreadpoolController

from kernelscope.core import progress
from kernelscope.core.notices import Notice

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


class _OptionalCache(FunctionCache):
    """numba's own lets a full disk or a damaged file end the work."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Finished code needs only numba's runtime. numba's own method would also load all of its
        # compiler, which takes longer than segmenting a photo.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling can raise anything
            self._forget()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self._forget()  # the index is written first, and may now point to outdated code

    def _forget(self) -> None:
        with suppress(OSError):
            os.unlink(self._cache_file._index_path)


def compiled(function: F) -> F:
    """Compile on first use, and cache on disk where some folder is writable.

    The cache misses edits to a callee in another file: keep a loop and its callees together.
    """
    # Fused multiply-adds only: reordering sums would void the rounding-error bounds.
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}
    dispatcher = numba.njit(**options)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError, OSError):  # no folder for the cache is writable
        dispatcher._cache = _OptionalCache(function)
    return cast(F, dispatcher)


class _CompileAnnouncer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("kernelscope."):
            text = "Preparing: compiling for this computer. This happens only once."
            progress.announce(Notice("info", "compiling", text))

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileAnnouncer())


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, THREADS - 1), thread_name_prefix="kernelscope")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_parallel(work: Callable[[T], object], parts: Iterable[T]) -> None:
    """Call `work` on every part, on all cores. Parts must not write to the same memory."""
    waiting = list(parts)[::-1]

    def drain() -> None:
        try:
            while True:
                try:
                    part = waiting.pop()
                except IndexError:
                    return
                work(part)
                progress.checkpoint()  # only the calling thread has a watcher
        finally:
            waiting.clear()  # after an error or a stop, no thread starts another part

    other_threads = min(THREADS, len(waiting)) - 1
    futures = [_pool().submit(drain) for _ in range(other_threads)]
    try:
        drain()
    finally:
        # A task that has not started may be queued behind this very thread, so it is cancelled.
        started = [future for future in futures if not future.cancel()]
        wait(started)
    for future in started:
        future.result()  # raises what its thread raised


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def row_bands(height: int, row_values: int) -> list[slice]:
    """Bands of about a million values, which bound the size of temporary arrays."""
    return spans(height, 1_000_000 // row_values)


class _BlasLimit:
    """Keeps BLAS to one thread. The limit is process-wide, so overlapping users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    @functools.cached_property
    def _libraries(self) -> ThreadpoolController:
        import scipy.linalg  # noqa: F401  SciPy loads a BLAS of its own

        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


# BLAS threads spin after each call and take the cores from our own.
serial_blas = _BlasLimit()
