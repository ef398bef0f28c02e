"""Keeping Python itself from stalling or crashing the window."""

import gc
import sys
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 250
_YOUNG_OBJECTS_THRESHOLD = 700  # CPython's own, up to version 3.12
_PARTIAL_PASSES_PER_FULL = 40
# Painting takes the GIL hundreds of times a frame, each after a wait of this length.
_GIL_SWITCH_SECONDS = 0.0001


class Collector(QObject):
    """Collects garbage on the GUI thread alone, and fully only while no job runs.

    Left to itself, the collector may destroy Qt objects on the compute thread, and a full pass
    over numba's objects holds the GIL for a tenth of a second.
    """

    def __init__(self, parent: QObject, busy: Callable[[], bool]) -> None:
        super().__init__(parent)
        self._busy = busy
        sys.setswitchinterval(_GIL_SWITCH_SECONDS)
        gc.disable()
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self._collect)
        self._timer.start()

    def _collect(self) -> None:
        young_objects, _, partial_passes = gc.get_count()
        if partial_passes >= _PARTIAL_PASSES_PER_FULL and not self._busy():
            gc.collect()
        elif young_objects > _YOUNG_OBJECTS_THRESHOLD:
            gc.collect(generation=1)

    def close(self) -> None:
        self._timer.stop()
        gc.enable()
