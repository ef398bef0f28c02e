"""Keeping Python itself from stalling or crashing the window."""

import gc
import sys
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 250
_YOUNG_PER_FULL = 40


class Collector(QObject):
    """Collects garbage on the GUI thread alone, and fully only while no job runs.

    Left to itself, the collector may destroy Qt objects on the compute thread, and a full pass
    over numba's objects holds the GIL for a tenth of a second.
    """

    def __init__(self, parent: QObject, busy: Callable[[], bool]) -> None:
        super().__init__(parent)
        self._busy = busy
        # Painting takes the GIL hundreds of times a frame, each after a wait of this length.
        sys.setswitchinterval(0.0001)
        gc.disable()
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self._collect)
        self._timer.start()

    def _collect(self) -> None:
        young, _, since_full = gc.get_count()
        if since_full >= _YOUNG_PER_FULL and not self._busy():
            gc.collect()
        elif young > 700:
            gc.collect(1)

    def close(self) -> None:
        self._timer.stop()
        gc.enable()
