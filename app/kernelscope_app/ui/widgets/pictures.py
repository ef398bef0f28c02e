"""Conversions between arrays, Qt images and picture files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QBuffer, Qt
from PySide6.QtGui import QAction, QImage
from PySide6.QtWidgets import QWidget

from kernelscope.io.writing import replacing

_PNG_QUALITY = 80  # PNG is lossless: a higher value only compresses less, and is quicker


def as_qimage(rgbx: NDArray[np.uint8]) -> QImage:
    """A view of a contiguous (H, W, 4) array, which must outlive it."""
    height, width = rgbx.shape[:2]
    return QImage(rgbx.data, width, height, QImage.Format.Format_RGBX8888)


def write_png(picture: QImage, path: Path) -> None:
    buffer = QBuffer()
    picture.save(buffer, "PNG", _PNG_QUALITY)  # type: ignore[call-overload]
    with replacing(path) as file:
        file.write(buffer.data().data())


def offer_as_picture(widget: QWidget, name: str, shown: QWidget | None = None) -> None:
    """Give a view a context menu that saves it, or only its part `shown`, through its window."""
    saved = shown or widget
    action = QAction("Save as Picture…", widget)
    action.triggered.connect(lambda: widget.window().save_picture(saved, name))  # type: ignore[attr-defined]
    widget.addAction(action)
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
