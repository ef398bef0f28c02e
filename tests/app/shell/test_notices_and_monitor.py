import numpy as np
import pytest
from gestures import click, pause
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from kernelscope.core.notices import Notice


@pytest.fixture
def tables(tmp_path):
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    rows = "".join(f"{np.sin(n):.3f},{np.cos(n):.3f},{'xy'[n % 2]}\n" for n in range(12))
    for path in paths:
        path.write_text("a,b,label\n" + rows)
    return paths


def post(user, level, text):
    user.window.notices.post(Notice(level, text[:20], text))
    pause()


def shown_text(user):
    (text,) = user.texts(user.window.notices)
    return text


def test_notices_take_turns_and_move_nothing(user, tables):
    user.open(tables[0])
    workspace = user.window.front()
    pause()
    before = workspace.mapToGlobal(QPoint()), workspace.size()
    for text in ("one", "two", "long " * 150):
        post(user, "error", text)
    (message,) = user.visible(QLabel, user.window.notices)
    assert message.height() >= message.heightForWidth(message.width()) > 50
    assert (workspace.mapToGlobal(QPoint()), workspace.size()) == before
    user.press("Shorten")
    assert user.window.notices.height() == user.window.notices.slot.height()
    user.press("1 of 3")
    assert shown_text(user) == "two"
    click(user.named("Dismiss"))
    assert "two" not in user.codes and "one" in user.codes


def test_notices_leave_with_their_file(user, tables):
    user.open(*tables)
    user.show("first.csv", "Learn")
    for level in ("error", "warning", "info"):
        post(user, level, level)
    user.show("second.csv", "Learn")
    assert user.codes == ["error"]
    user.show("first.csv", "Learn")
    assert user.codes == ["warning", "error"]
    user.choose("File", "Close File")
    assert user.codes == []


def test_the_monitor_is_one_line_without_a_curve(user, tables):
    user.open(tables[0])
    monitor = user.window.monitor
    pause()
    assert monitor.height() < 50
    user.press("Details")
    pause()
    assert monitor.height() > 120 and not monitor.plot.isVisible()
    user.switch_to("Embed")
    pause()
    assert monitor.height() < 50
    user.switch_to("Learn")
    assert monitor.is_open
    user.choose("View", "Monitor")
    assert not monitor.is_open and monitor.isVisible()


def test_the_monitor_unfolds_for_a_curve_but_not_under_a_held_button(user, tmp_path):
    path = tmp_path / "noise.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (48, 48, 3), np.uint8)).save(path)
    held = user.window.statusBar()
    QTest.mousePress(held, Qt.MouseButton.LeftButton)  # first, since the run may end at once
    user.drop(path)
    user.settle()
    was_open = user.window.monitor.is_open
    QTest.mouseRelease(held, Qt.MouseButton.LeftButton)
    assert not was_open
    user.wait_until(user.window.monitor.plot.isVisible)
