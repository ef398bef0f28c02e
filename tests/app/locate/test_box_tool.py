"""Drawing and editing boxes and their classes, before there is a detector."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from gestures import LEFT, Key, cells_of, drag, on_screen, pause, press_key, type_over
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit
from scenes import save, street

from kernelscope.io.annotations.examples import read_examples


@pytest.fixture
def corners(user, exported, tmp_path):
    """Opens an image, and gives a function for its drawn boxes."""
    user.drop(save(tmp_path / "a.png", street(0)[0]))
    user.switch_to("Locate")
    user.settle()
    return lambda: exported.drawn_boxes()["a.png"]


def right_click(view, x, y):
    place = on_screen(view, x, y)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.RightButton, pos=place)
    reason = QContextMenuEvent.Reason.Mouse
    QApplication.sendEvent(view.viewport(), QContextMenuEvent(reason, place, place))


def test_draw_move_resize_delete_and_undo(user, corners):
    drag(user.image, (90, 80), (70, 50), (50, 20))  # from the bottom right
    drag(user.image, (60, 30))  # a click selects it
    drag(user.image, (70, 50), (80, 60))
    drag(user.image, (100, 90), (150, 100), (205, 110))  # past the edge
    np.testing.assert_allclose(corners(), [(60, 30, 200, 110)], atol=1.5)
    press_key(user.image, Key.Key_Delete)
    assert user.file_states == ["Not annotated"]  # rather than "No object"
    for _ in range(3):
        user.undo()
    press_key(user.image, Key.Key_Return)
    press_key(user.image, Key.Key_Right)
    first, (left, _, right, _) = corners()
    np.testing.assert_allclose(first, (50, 20, 90, 80), atol=1)
    assert left + right > 201  # added in the middle, and then moved


def test_every_drag_in_a_crowd_draws_a_box(user, corners):
    """Each starts on a corner of the box before it."""
    wanted = [(x, y, x + 16, y + 25) for y in range(5, 105, 25) for x in range(5, 181, 16)]
    view = user.image
    for x0, y0, x1, y1 in wanted:
        drag(view, (x0, y0), (x1, y1))
    drag(view, (13, 17))
    drag(view, (9, 11), (40, 40))  # inside the selected box, but on none of its handles
    assert len(wanted) == 44
    np.testing.assert_allclose(corners(), [*wanted, (9, 11, 40, 40)], atol=1)


def test_a_right_click_deletes_the_box_under_the_pointer(user, corners):
    drag(user.image, (10, 10), (50, 50))
    drag(user.image, (100, 10), (150, 50))
    drag(user.image, (20, 20))
    right_click(user.image, 120, 30)  # would not return if it opened the menu
    np.testing.assert_allclose(corners(), [(10, 10, 50, 50)], atol=1)


def test_classes_are_added_chosen_by_key_and_renamed(user, corners):
    def rename(name):
        (editor,) = user.visible(QLineEdit, table)
        type_over(editor, name)
        press_key(editor, Key.Key_Return)
        pause()

    table = user.named("Classes")
    drag(user.image, (10, 10), (50, 50))
    user.press("Add Class")
    rename("cat")
    drag(user.image, (60, 10), (90, 50))
    press_key(user.image, Key.Key_1)  # for the next box: the last one is not selected
    drag(user.image, (100, 10), (150, 50))
    assert user.file_states == ["2 obj, 1 cat drawn"]
    drag(user.image, (20, 20))
    press_key(user.image, Key.Key_2)
    assert cells_of(table, 1) == ["1", "2"]
    press_key(table, Key.Key_F2)
    rename("Object")
    assert "class-exists" in user.codes and cells_of(table) == ["object", "cat"]
    press_key(table, Key.Key_F2)
    rename("dog")
    assert user.file_states == ["2 dog, 1 obj drawn"]
    user.undo()
    assert user.file_states == ["2 cat, 1 obj drawn"] and cells_of(table)[1] == "cat"

    tick = table.visualItemRect(table.item(1, 3))
    QTest.mouseClick(table.viewport(), LEFT, pos=QPoint(tick.left() + 9, tick.center().y()))
    words = user.copy_command()
    examples, _ = read_examples(Path(words[1]), sources=[Path(words[words.index("--boxes") + 1])])
    assert [example.complete for example in examples.values()] == [{"object"}]


def test_boxes_keep_their_page_and_the_command_has_it(user, tmp_path):
    stack = np.stack([street(seed)[0][..., 0] for seed in range(2)])
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack")
    user.drop(tmp_path / "stack.tif")
    user.switch_to("Locate")
    user.settle()
    user.press("Train")
    user.settle()
    assert user.codes == ["unnamed-axes", "no-boxes"]
    user.set("Page", 2)
    user.settle()
    drag(user.image, (10, 10), (50, 50))
    user.set("Page", 1)
    user.settle()
    assert "boxes-on-other-page" in user.codes
    assert {"--page=2", "--all-classes"} <= set(user.copy_command())
    drag(user.image, (60, 10), (90, 50))
    user.copy_command()
    assert "readings-differ" in user.codes  # one command trains on one page
