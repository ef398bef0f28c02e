"""What the viewer draws over an image. A layer changes its pixels, paints shapes, or both."""

from typing import TYPE_CHECKING

from numpy.typing import NDArray
from PySide6.QtGui import QPainter, QTransform

if TYPE_CHECKING:
    from kernelscope.render.pyramid import Viewport


class Frame:
    """The part of an image that is in view, at the screen's resolution."""

    def __init__(self, view: "Viewport", plain: NDArray) -> None:
        self.view = view
        self.plain = plain  # RGBX
        self._samples: dict[int, NDArray] = {}

    def sample(self, array: NDArray) -> NDArray:
        """An array of the image's size at each screen pixel. Layers share these."""
        if id(array) not in self._samples:
            self._samples[id(array)] = self.view.sample(array)
        return self._samples[id(array)]


class Layer:
    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        """From the RGBX pixels so far, which it may overwrite, to those with this layer."""
        return shown

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        """Draw shapes over all layers' pixels."""
