"""What a user does to the window, and what they see."""

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def click(widget):
    QApplication.processEvents()  # lets a new layout take effect
    QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    for kind in (QDragEnterEvent, QDropEvent):
        event = kind(QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        QApplication.sendEvent(window, event)


def choose_file(window, path):
    (dialog,) = (each for each in window.findChildren(QFileDialog) if each.isVisible())
    dialog.setDirectory(str(path.parent))
    dialog.focusWidget().setText(path.name)
    dialog.accept()


def pixels_of(widget):
    QApplication.processEvents()
    picture = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    shape = picture.height(), picture.width(), 4
    return np.frombuffer(picture.constBits(), np.uint8).reshape(shape)[..., :3].astype(int)


def on_screen(view, x, y):
    return view.mapFromScene(view.box.mapViewToScene(QPointF(x, y)))


def colour_at(view, x, y):
    point = on_screen(view, x, y)
    return pixels_of(view)[point.y(), point.x()]


def drag(view, *points):
    """Press at the first of these image points, move through the others, and release."""
    QApplication.processEvents()
    first, *rest = (on_screen(view, *point) for point in points)
    QTest.mousePress(view.viewport(), LEFT, pos=first)
    for position in rest:
        QTest.mouseMove(view.viewport(), position)
    QTest.mouseRelease(view.viewport(), LEFT, pos=[first, *rest][-1])


def switch_to(window, title):
    window.tabs.setCurrentIndex([each.title for each in window.workspaces].index(title))
    return window.workspace
