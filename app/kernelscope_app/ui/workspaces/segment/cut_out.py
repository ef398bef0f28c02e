"""A soft cut-out on a chequerboard."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope_app.state.operations.segment import ShownMatte
from kernelscope_app.ui.viewer.layer import Frame, Layer
from kernelscope_app.ui.viewer.pixel_layers import mix, packed, unpacked

_SQUARE = 8  # screen pixels
_GREYS = packed(np.array([(245, 245, 245), (200, 200, 200)]))
_CROPPED_AWAY = packed(np.array((96, 96, 96)))


@dataclass(eq=False)
class CutOut(Layer):
    shown: ShownMatte
    crop: bool
    opacity: float

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        view = frame.view
        levels = self.shown.levels
        level = levels[view.level(len(levels))]
        rgba = view.resample(level, np.divide(level.shape[1::-1], levels[0].shape[1::-1]))
        clear = cv2.cvtColor(255 - rgba[..., 3], cv2.COLOR_GRAY2RGBA)
        behind = cv2.multiply(self._backdrop(frame), clear, scale=1 / 255)
        return mix(shown, cv2.add(rgba, behind), self.opacity)

    def _backdrop(self, frame: Frame) -> NDArray:
        view = frame.view
        rows, columns = np.ogrid[: view.height, : view.width]
        colours = _GREYS[(rows // _SQUARE + columns // _SQUARE) % 2]
        if self.crop and (box := self.shown.box):
            ys = view.top + (rows + 0.5) * view.step
            xs = view.left + (columns + 0.5) * view.step
            is_outside = (ys < box.top) | (ys >= box.bottom) | (xs < box.left) | (xs >= box.right)
            colours[is_outside] = _CROPPED_AWAY
        return unpacked(colours)
