"""The shown image's labels, which follow its corrections at once. The store catches up behind.

A draft is a copy, made on the compute thread and then handed to the window, which alone changes
it. Each change costs as much as its area, however large the image is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.objects import Area, Correction, Patch
from kernelscope.segmentation.objects.corrections import apply_in_place
from kernelscope.segmentation.objects.patches import inside, part, patch_at

_FIRST_REACH = 32  # pixels around an object's centre, within which it is first sought
_LAST_REACH = 2048


class _Applied(NamedTuple):
    correction: Correction
    area: Area
    after: NDArray[np.int32]  # the labels of that area


class Draft:
    def __init__(self, found: NDArray[np.int32], corrections: Sequence[Correction]) -> None:
        self.found = found  # the store's, so only read
        self.labels = found.copy()
        self._next_id = int(found.max()) + 1
        self._applied: list[_Applied] = []
        for correction in corrections:
            progress.checkpoint()
            self._apply(correction)

    def follow(self, corrections: Sequence[Correction]) -> None:
        """Take back those that were undone, and apply the new ones."""
        shared = 0
        for applied, correction in zip(self._applied, corrections, strict=False):
            if applied.correction is not correction:
                break
            shared += 1
        while len(self._applied) > shared:
            self._take_back()
        for correction in corrections[shared:]:
            self._apply(correction)

    def _apply(self, correction: Correction) -> None:
        area = apply_in_place(self.labels, correction, self._next_id)
        self._next_id += len(correction.added)
        self._applied.append(_Applied(correction, area, part(self.labels, area).copy()))

    def _take_back(self) -> None:
        correction, area, _ = self._applied.pop()
        self._next_id -= len(correction.added)
        restored = part(self.labels, area)
        restored[:] = part(self.found, area)
        for earlier in self._applied:
            here = earlier.area.within(area).grown(0, area.shape)
            if all(here.shape):
                there = area.within(earlier.area).grown(0, earlier.area.shape)
                part(restored, here)[:] = part(earlier.after, there)

    def section(self, depth: int) -> NDArray[np.int32]:
        """One plane of a volume's labels; flat ones as they are."""
        return self.labels[depth] if self.labels.ndim == 3 else self.labels

    def object_at(self, x: float, y: float, depth: int = 0) -> int:
        """Its id; 0 on the background and outside the image."""
        height, width = self.labels.shape[-2:]
        return int(self.section(depth)[int(y), int(x)]) if 0 <= x < width and 0 <= y < height else 0

    def patch_of(self, object_id: int, x: float, y: float) -> Patch | None:
        """The object with this id near (x, y). A bent object's centre may lie outside it."""
        reach = _FIRST_REACH
        while reach <= _LAST_REACH:
            area = inside(Area(int(x), int(y), int(x) + 1, int(y) + 1), self.labels, margin=reach)
            *_, rows, columns = np.nonzero(part(self.labels, area) == object_id)
            if len(rows):
                x, y = area.x0 + int(columns[0]), area.y0 + int(rows[0])
                return patch_at(self.labels, x, y, object_id)
            reach *= 4
        return None
