"""The pictures of the shown table's rows, as its views get them: at once, or by a signal."""

import sys
import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QImage

from kernelscope.data.tables.origins import Origins
from kernelscope_app.ui.tables.loader import (
    Crash,
    Errand,
    FileChanged,
    Loader,
    LooksOf,
    Subject,
    Thumbnail,
    WholePlane,
)

THUMBNAILS_BUDGET = 192 * 2**20  # bytes; more than the views of a large, dense screen want at once
_SIDES = (64, 96, 128, 192, 256, 384)  # thumbnails are made in these sizes, and drawn smaller
_POLL_MS = 30
_LONGEST_POLL_SECONDS = 0.015
_FILE_CHECK_MS = 1000


class _Held(NamedTuple):
    picture: QImage
    side: int
    looks_of: LooksOf | None


class _Wish(NamedTuple):
    rows: tuple[int, ...]
    side: int


class RowPictures(QObject):
    """Each view says what it wants whenever it paints, and paints again on `changed`."""

    changed = Signal()
    plane_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.plane: WholePlane | None = None  # the last that `want_plane` brought
        self._loader = Loader()
        self._subject: Subject | None = None
        self._looks_of: LooksOf | None = None
        self._held: OrderedDict[int, _Held] = OrderedDict()  # by row, the last used last
        self._bytes = 0
        self._wishes: dict[str, _Wish] = {}  # by view
        self._wanted_plane: int | None = None
        self._polling = QTimer(self, interval=_POLL_MS)
        self._polling.timeout.connect(self._take_results)
        self._checking = QTimer(self, interval=_FILE_CHECK_MS)
        self._checking.timeout.connect(self._check_files)

    @property
    def origins(self) -> Origins | None:
        return self._subject.origins if self._subject else None

    @property
    def busy(self) -> bool:
        return self._loader.busy

    def show_origins(self, origins: Origins | None) -> None:
        if origins is self.origins:
            return
        self.rest()
        self._subject = Subject(origins) if origins else None
        self._held.clear()
        self._bytes = 0
        self.plane = None
        self.changed.emit()

    def show_looks(self, looks_of: LooksOf) -> None:
        """Thumbnails with the old contrast stay until the new ones are there."""
        self._looks_of = looks_of
        self._wishes.clear()
        self.changed.emit()

    def rest(self) -> None:
        """Stop all reading, until a view wants something again."""
        self._loader.cancel()
        self._wishes.clear()
        self._wanted_plane = None
        self._checking.stop()

    def get(self, row: int) -> QImage | None:
        if row not in self._held:
            return None
        self._held.move_to_end(row)
        return self._held[row].picture

    def want(self, view: str, rows: Sequence[int], side: float) -> None:
        """All the rows that a view shows, the most urgent first. `side` is in device pixels."""
        wish = _Wish(tuple(rows), next((each for each in _SIDES if each >= side), _SIDES[-1]))
        if self._subject is None or self._wishes.get(view) == wish:
            return
        self._wishes[view] = wish
        lacking: dict[int, list[int]] = defaultdict(list)
        planes = self._subject.origins.plane_of_row[list(rows)].tolist()
        for row, plane in zip(rows, planes, strict=True):
            of_plane = lacking[plane]  # even with none, so that its file is checked
            if not self._has(row, wish.side):
                of_plane.append(row)
        errands = [
            Errand(self._subject, plane, rows=its_rows, side=wish.side, looks_of=self._looks_of)
            for plane, its_rows in lacking.items()
        ]
        self._ask(view, sorted(errands, key=lambda errand: bool(errand.rows)))

    def want_plane(self, plane: int) -> None:
        if self._subject is None or plane == self._wanted_plane:
            return
        self._wanted_plane = plane
        is_held = self.plane is not None and self.plane.errand.plane == plane
        self._ask("plane", [Errand(self._subject, plane, whole=not is_held)])

    def _has(self, row: int, side: int) -> bool:
        held = self._held.get(row)
        return held is not None and held.side >= side and held.looks_of is self._looks_of

    def _ask(self, asker: str, errands: Sequence[Errand]) -> None:
        self._loader.ask(asker, errands)
        for timer in (self._polling, self._checking):
            if not timer.isActive():
                timer.start()

    def _check_files(self) -> None:
        if self._subject is None or self.busy:
            return
        rows = [row for wish in self._wishes.values() for row in wish.rows]
        planes = set(self._subject.origins.plane_of_row[rows].tolist())
        if self._wanted_plane is not None:
            planes.add(self._wanted_plane)
        self._ask("check", [Errand(self._subject, plane) for plane in planes])

    def _take_results(self) -> None:
        results = self._loader.results
        deadline = time.perf_counter() + _LONGEST_POLL_SECONDS
        has_news = False
        while results and time.perf_counter() < deadline:
            result = results.popleft()
            if result.errand.subject is not self._subject:
                continue
            has_news = True
            match result:
                case Thumbnail():
                    self._hold(result)
                case WholePlane() if result.errand.plane == self._wanted_plane:
                    self.plane = result
                    self.plane_changed.emit()
                case FileChanged():
                    self._forget_plane(result.errand)
                case Crash(error=error):
                    sys.excepthook(type(error), error, error.__traceback__)
        if has_news:
            self.changed.emit()
        if not self.busy:
            self._polling.stop()

    def _hold(self, made: Thumbnail) -> None:
        if self._has(made.row, made.errand.side):
            return
        height, width, _ = made.rgb.shape
        view = QImage(made.rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        picture = view.convertToFormat(QImage.Format.Format_RGB32)  # a copy, and quick to draw
        self._forget(made.row)
        self._held[made.row] = _Held(picture, made.errand.side, made.errand.looks_of)
        self._bytes += picture.sizeInBytes()
        while self._bytes > THUMBNAILS_BUDGET:
            self._forget(next(iter(self._held)))

    def _forget(self, row: int) -> None:
        if held := self._held.pop(row, None):
            self._bytes -= held.picture.sizeInBytes()

    def _forget_plane(self, errand: Errand) -> None:
        for row in self._held.keys() & errand.subject.origins.rows_in(errand.plane).tolist():
            self._forget(row)
        self._wishes.clear()
        if self.plane and self.plane.errand.plane == errand.plane:
            self.plane = None
            self._wanted_plane = None
            self.plane_changed.emit()
