"""A heat map over an image. No Qt."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.render.pyramid import Viewport


class HeatLayer:
    """A coarse map of values from 0 to 1, from dark to bright, over an image of `size`."""

    def __init__(self, values: NDArray, size: tuple[int, int], stretch: bool = False) -> None:
        """With `stretch`, the colours span the map's own range."""
        low, high = np.quantile(values, [0.02, 0.98]) if stretch else (0, 1)
        values = (values - low) / max(high - low, 0.02)
        levels = (255 * np.clip(values, 0, 1)).astype(np.uint8)
        bgr = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)
        self._colours = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA)
        self._scale = np.divide(values.shape[::-1], size)

    def __call__(self, plain: NDArray, view: Viewport) -> NDArray:
        colours = view.interpolate(self._colours, self._scale)
        return cv2.addWeighted(plain, 0.4, colours, 0.6, 0)
