"""Layers that pass over some ids, so that the filters need no second label image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QPainter, QTransform

from kernelscope_app.ui.viewer.layer import Frame, Layer


class _FrameWithout(Frame):
    def __init__(self, frame: Frame, labels: NDArray, ids: NDArray) -> None:
        super().__init__(frame.view, frame.plain)
        self._frame = frame
        self._labels = labels
        sampled = frame.sample(labels)
        self._kept = np.where(np.isin(sampled, ids), 0, sampled)

    def sample(self, array: NDArray) -> NDArray:
        return self._kept if array is self._labels else self._frame.sample(array)


@dataclass(eq=False)
class WithoutObjects(Layer):
    """Draws `layers` as if these ids were background in `labels`."""

    layers: Sequence[Layer]
    labels: NDArray
    ids: NDArray

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        without = _FrameWithout(frame, self.labels, self.ids)
        for layer in self.layers:
            shown = layer.blend(shown, without)
        return shown

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        for layer in self.layers:
            layer.paint(painter, to_screen)
