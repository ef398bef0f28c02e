"""The rows of a table, drawn over the image that they came from."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from kernelscope.render.outlines import outline_mask
from kernelscope_app.ui.viewer.layer import Frame, Layer
from kernelscope_app.ui.viewer.pixel_layers import YELLOW, fill, mix, packed, unpacked

_UNCLASSED = (200, 200, 200)
_TINT_OPACITY = 0.25
_UNSELECTED_BRIGHTNESS = 0.7
_MOST_OUTLINE_SHARE = 0.15  # of the pixels in view
_RING_RADIUS = 14  # screen pixels


def row_colours(codes: NDArray, rgb: NDArray) -> NDArray[np.uint8]:
    """RGB for each row, by its class; -1 is none."""
    return np.vstack([rgb, _UNCLASSED]).astype(np.uint8).take(codes, axis=0)


@dataclass(eq=False)
class RowOutlines(Layer):
    """Each row outlined and tinted by its class. With a selection, all else is dimmed."""

    row_image: NDArray  # rows counted from 1
    codes: NDArray  # for each row of the table
    rgb: NDArray  # for each class
    is_selected: NDArray[np.bool_] | None

    def blend(self, shown: NDArray, frame: Frame) -> NDArray:
        numbers = frame.sample(self.row_image)
        codes = np.append(-1, self.codes)
        colours = unpacked(packed(row_colours(codes, self.rgb)).take(numbers))
        has_class = (codes >= 0).take(numbers)
        cv2.copyTo(mix(shown, colours, _TINT_OPACITY), has_class.view(np.uint8), shown)
        edges = outline_mask(numbers)
        if edges.mean() > _MOST_OUTLINE_SHARE:  # they would hide the image, as superpixels do
            edges = outline_mask(codes.take(numbers) + 1)
        cv2.copyTo(mix(shown, colours, 0.5), edges.view(np.uint8), shown)
        cv2.copyTo(colours, (edges & has_class).view(np.uint8), shown)
        if self.is_selected is not None:
            lit = np.append(False, self.is_selected).take(numbers)
            dimmed = cv2.convertScaleAbs(shown, alpha=_UNSELECTED_BRIGHTNESS)
            dimmed[..., 3] = 255
            cv2.copyTo(dimmed, (~lit).view(np.uint8), shown)
            around = cv2.dilate(lit.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
            fill(shown, (around & ~lit) | (edges & lit & ~has_class), YELLOW)
        return shown


@dataclass(eq=False)
class RowBoxes(Layer):
    """For rows without outlines, which may overlap. All three are of this image's rows alone."""

    boxes: NDArray
    colours: NDArray
    is_selected: NDArray[np.bool_]

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        rows = zip(self.boxes.tolist(), self.colours.tolist(), self.is_selected, strict=True)
        for (x0, y0, x1, y1), colour, is_selected in rows:
            box = to_screen.mapRect(QRectF(x0, y0, x1 - x0, y1 - y0))
            painter.setPen(QPen(QColor(*colour), 2))
            painter.drawRect(box)
            if is_selected:
                painter.setPen(QPen(QColor(*YELLOW), 2))
                painter.drawRect(box.adjusted(-2, -2, 2, 2))


@dataclass(eq=False)
class Ring(Layer):
    """Around a box that is too small on the screen to be found."""

    box: QRectF

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        box = to_screen.mapRect(self.box)
        if max(box.width(), box.height()) < _RING_RADIUS:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(*YELLOW), 1.5))
            painter.drawEllipse(box.center(), _RING_RADIUS, _RING_RADIUS)
