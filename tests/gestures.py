"""The mouse and key events that the driver is made of, and the pixels that a widget shows."""

import time

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QTabBar

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier
CONTROL = Qt.KeyboardModifier.ControlModifier
Key = Qt.Key


def pause(seconds=0.0):
    """Wait, then let the window catch up as its event loop would."""
    time.sleep(seconds)
    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def click(widget):
    pause()  # lets a new layout take effect
    QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))


def double_click(widget, position):
    QTest.mouseDClick(widget, LEFT, pos=position)
    QTest.mouseRelease(widget, LEFT, pos=position)  # or the button counts as held in later tests


def click_cell(view, row, column=0, holding=PLAIN):
    """In a list or a table."""
    index = view.model().index(row, column)
    view.scrollTo(index)
    QTest.mouseClick(view.viewport(), LEFT, holding, view.visualRect(index).center())


def press_key(widget, key, holding=PLAIN):
    QTest.keyClick(widget, key, holding)


def type_over(field, text):
    press_key(field, Key.Key_A, CONTROL)
    QApplication.sendEvent(field, QKeyEvent(QEvent.Type.KeyPress, 0, PLAIN, text))


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    for kind in (QDragEnterEvent, QDropEvent):
        event = kind(QPoint(600, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        QApplication.sendEvent(window, event)


def switch_to(window, title):
    """Click the visible tab with this title."""
    pause()
    ((bar, index),) = (
        (bar, index)
        for bar in window.findChildren(QTabBar)
        for index in range(bar.count())
        if bar.isVisible() and bar.tabText(index) == title
    )
    QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())


def on_screen(view, x, y):
    """Where an image or a scatter plot shows this point of its own."""
    return view.mapFromScene(view.box.mapViewToScene(QPointF(x, y)))


def hover(view, x, y):
    pause()
    position = on_screen(view, x, y)
    QTest.mouseMove(view.viewport(), position + QPoint(1, 0))  # a still pointer sends nothing
    QTest.mouseMove(view.viewport(), position)


def drag_across(widget, *positions, seconds_between=0.0):
    """Press at the first of these positions, move through the others, and release."""
    QTest.mousePress(widget, LEFT, pos=positions[0])
    for position in positions[1:]:
        if seconds_between:
            pause(seconds_between)
        QTest.mouseMove(widget, position)
    QTest.mouseRelease(widget, LEFT, pos=positions[-1])


def drag(view, *points, seconds_between=0.0):
    """Through points of an image or a scatter plot. The plots ignore moves that come too fast."""
    pause()
    positions = [on_screen(view, *point) for point in points]
    drag_across(view.viewport(), *positions, seconds_between=seconds_between)


def pixels_of(widget):
    pause()
    picture = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    shape = picture.height(), picture.width(), 4
    return np.frombuffer(picture.constBits(), np.uint8).reshape(shape)[..., :3].astype(int)


def colour_at(view, x, y):
    pixels = pixels_of(view)
    point = on_screen(view, x, y)
    return pixels[point.y(), point.x()]


def coloured_pixels(widget):
    """How many are far from grey, as those of curves and dots are."""
    return (np.ptp(pixels_of(widget), axis=2) > 60).sum()


def cells_of(view, column=0):
    """The texts down one column of a list or a table."""
    model = view.model()
    return [model.index(row, column).data() for row in range(model.rowCount())]
