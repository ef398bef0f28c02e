"""Ctrl+C ends a command promptly and quietly, whenever it comes and however often."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STATUS = 130
_SECONDS_TO_TIDY = 3.0  # in which to end the workers and write the tables
_RETRY_SECONDS = 0.05

_pressed_at: float | None = None


def was_pressed() -> bool:
    """Libraries may turn the interrupt into another error, or swallow it."""
    return _pressed_at is not None


def _end_now(*_: object) -> None:
    os.write(2, b"Stopped.\n")
    os._exit(STATUS)


def _unwind(*_: object) -> None:
    global _pressed_at
    if _pressed_at is None:
        _pressed_at = time.monotonic()
        raise KeyboardInterrupt
    if time.monotonic() - _pressed_at > _SECONDS_TO_TIDY:
        _end_now()


def _press_again() -> None:
    global _pressed_at
    _pressed_at = None
    _thread.interrupt_main()


@contextmanager
def ending_at_once(until_exit: bool) -> Iterator[None]:
    """While there is nothing to tidy up. A handler that the caller has set is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, _end_now)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN if until_exit else signal.default_int_handler)


@contextmanager
def unwinding() -> Iterator[None]:
    """Within `ending_at_once`: the first press raises `KeyboardInterrupt`, and no other does."""
    global _pressed_at
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not _end_now:
        yield
        return
    report_unraisable = sys.unraisablehook

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:  # it came during a callback or a finaliser
            again = threading.Timer(_RETRY_SECONDS, _press_again)
            again.daemon = True
            again.start()
        elif not was_pressed():
            report_unraisable(unraisable)

    sys.unraisablehook = on_unraisable
    signal.signal(signal.SIGINT, _unwind)
    try:
        yield
    except Exception as error:
        if was_pressed():
            raise KeyboardInterrupt from error
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command is over

        sys.unraisablehook = report_unraisable
        _pressed_at = None
