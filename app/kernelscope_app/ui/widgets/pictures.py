"""Conversions between arrays, Qt images and picture files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QBuffer, Qt
from PySide6.QtGui import QAction, QImage
from PySide6.QtWidgets import QWidget

from kernelscope.io.writing import replacing
from kernelscope.render.figures.charts import Chart

_SAVE = "Save as Picture…"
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
    """Give a view a context menu that saves it as on screen, or only its part `shown`."""
    window: Callable[[], Any] = widget.window
    _offer(widget, lambda: window().front().save_view(shown or widget, name))


def offer_as_figure(widget: QWidget, name: str, chart: Callable[[], Chart | None]) -> None:
    """Give a plot a context menu that saves it for print. `chart` gives None while it is empty."""
    window: Callable[[], Any] = widget.window
    _offer(widget, lambda: window().front().save_figure(chart(), name))


def _offer(widget: QWidget, save: Callable[[], object]) -> None:
    """It takes the place of an earlier offer."""
    for earlier in widget.actions():
        if earlier.text() == _SAVE:
            widget.removeAction(earlier)
    action = QAction(_SAVE, widget)
    action.triggered.connect(lambda: save())
    widget.addAction(action)
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
