"""Objects in the colours of their classes. This imports OpenCV, so import it where it is used."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.render.outlines import outline_mask
from kernelscope_app.ui.viewer.layer import Frame, Layer

_FILL_OPACITY = 0.3
_OUTLINE_PIXELS = 2


class ClassColours(Layer):
    def __init__(self, labels: NDArray, members: Sequence[NDArray], colours: NDArray) -> None:
        """`members` are the ids of each class's objects."""
        self._labels = labels
        highest = max((int(ids.max()) for ids in members if len(ids)), default=0)
        # RGBX by id. X is 0 for an object without a class, such as all past the last.
        self._table = np.zeros((highest + 2, 4), np.uint8)
        for ids, colour in zip(members, colours.tolist(), strict=True):
            self._table[ids] = (*colour, 255)

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        labels = frame.sample(self._labels)
        tints = self._table.take(labels, axis=0, mode="clip")
        has_class = tints[..., 3] > 0
        edges = outline_mask(labels, _OUTLINE_PIXELS).view(bool) & has_class
        mixed = cv2.addWeighted(shown, 1 - _FILL_OPACITY, tints, _FILL_OPACITY, 0)
        cv2.copyTo(mixed, has_class.view(np.uint8), shown)
        cv2.copyTo(tints, edges.view(np.uint8), shown)
        return shown
