"""Reads the pictures of a table's rows on a thread of its own, so that no job delays them.

The thread lives only while there is work, and never holds a Qt object.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.workflows.rows.thumbnails import read_plane, thumbnails_in

if TYPE_CHECKING:
    from kernelscope.render.channels import ChannelLook
    from kernelscope.render.pyramid import Pyramid

_IMAGES_BUDGET = 256 * 2**20  # bytes; the newest image is kept whatever its size

LooksOf = Callable[[Image], "Sequence[ChannelLook]"]
Stamp = tuple[int, ...]  # differs once a file has been written or replaced


@dataclass(eq=False)
class Subject:
    """The rows whose pictures are wanted. All that is made for them names this object."""

    origins: Origins
    stamps: dict[int, Stamp] = field(default_factory=dict)  # by plane; the loader's thread's own

    @cached_property
    def common_field(self) -> float:
        from kernelscope.render.thumbnails import common_field

        return common_field(self.origins)


class Errand(NamedTuple):
    """What is wanted of one plane. With nothing wanted, its file is only checked for a change."""

    subject: Subject
    plane: int
    rows: Sequence[int] = ()
    side: int = 0
    looks_of: LooksOf | None = None
    whole: bool = False


class Thumbnail(NamedTuple):
    errand: Errand
    row: int
    rgb: NDArray[np.uint8]


class WholePlane(NamedTuple):
    errand: Errand
    pyramid: "Pyramid | None"
    row_image: NDArray[np.int32] | None  # if the rows have outlines
    problem: str


class FileChanged(NamedTuple):
    errand: Errand


class Crash(NamedTuple):
    errand: Errand
    error: Exception


class _Read(NamedTuple):
    stamp: Stamp
    pyramid: "Pyramid | None"
    problem: str = ""

    @property
    def size(self) -> int:
        """Roughly, in bytes: the raw values and the RGB, each with its smaller levels."""
        if self.pyramid is None:
            return 0
        return (self.pyramid.image.pixels.nbytes + self.pyramid.levels[0].nbytes) * 4 // 3


def _stamp(plane: Plane) -> Stamp:
    try:
        status = plane.source.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Loader:
    def __init__(self) -> None:
        self.results: deque[Thumbnail | WholePlane | FileChanged | Crash] = deque()
        self._lock = threading.Lock()  # guards the next two
        self._errands: dict[Hashable, deque[Errand]] = {}  # by asker, the newest last
        self._thread: threading.Thread | None = None
        self._images: OrderedDict[Plane, _Read] = OrderedDict()  # the thread's own

    @property
    def busy(self) -> bool:
        return self._thread is not None or bool(self.results)

    def ask(self, asker: Hashable, errands: Sequence[Errand]) -> None:
        """These come before all others, and replace what that asker was waiting for."""
        with self._lock:
            self._errands.pop(asker, None)
            if not errands:
                return
            self._errands[asker] = deque(errands)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="pictures")
                self._thread.start()

    def cancel(self) -> None:
        """The thread ends after the plane that it is at."""
        with self._lock:
            self._errands.clear()

    def _next(self) -> Errand | None:
        with self._lock:
            if not self._errands:
                self._thread = None
                return None
            asker, errands = next(reversed(self._errands.items()))
            if len(errands) == 1:
                del self._errands[asker]
            return errands.popleft()

    def _work(self) -> None:
        while errand := self._next():
            try:
                self._run(errand)
            except Exception as error:  # a bug: the window reports it, and the others go on
                self.results.append(Crash(errand, error))

    def _run(self, errand: Errand) -> None:
        subject = errand.subject
        origins = subject.origins
        plane = origins.planes[errand.plane]
        stamp = _stamp(plane)
        if subject.stamps.setdefault(errand.plane, stamp) != stamp:
            subject.stamps[errand.plane] = stamp
            self.results.append(FileChanged(errand))
        if not errand.rows and not errand.whole:
            return
        _, pyramid, problem = self._read(plane, stamp, keep=origins.boxes is not None)
        if errand.whole:
            row_image = None
            if pyramid and origins.masks:
                row_image = origins.row_image(errand.plane, (pyramid.height, pyramid.width))
            self.results.append(WholePlane(errand, pyramid, row_image, problem))
        looks = errand.looks_of(pyramid.image) if pyramid and errand.looks_of else ()
        pictures = thumbnails_in(
            pyramid,
            origins,
            errand.rows,
            side=errand.side,
            common_field=subject.common_field,
            looks=looks,
        )
        for row, rgb in zip(errand.rows, pictures, strict=True):
            self.results.append(Thumbnail(errand, row, rgb))

    def _read(self, plane: Plane, stamp: Stamp, keep: bool) -> _Read:
        read = self._images.pop(plane, None)
        if read is None or read.stamp != stamp:
            try:
                read = _Read(stamp, read_plane(plane))
            except InputError as error:
                return _Read(stamp, None, error.notice.text)
            except (OSError, MemoryError) as error:
                return _Read(stamp, None, f"{plane.name} cannot be read: {error!r}.")
        if keep:
            excess = read.size + sum(each.size for each in self._images.values()) - _IMAGES_BUDGET
            while excess > 0 and self._images:
                excess -= self._images.popitem(last=False)[1].size
            self._images[plane] = read
        return read
