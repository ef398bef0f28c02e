"""Drives the window as a user does: by what it shows, with the mouse and the keys.

Nothing here knows how a workspace is built, so the tests outlast a change of the app's insides.
The few exceptions are at the end of `Driver`.
"""

import re
import shlex
import time

from gestures import (
    Key,
    cells_of,
    click,
    click_cell,
    drag,
    drop,
    hover,
    pause,
    press_key,
    switch_to,
    type_over,
)
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QSlider,
    QToolButton,
    QWidget,
)

PATIENCE_SECONDS = 120
FIELDS = (QAbstractSpinBox, QComboBox, QLineEdit)


def _as_read(text):
    """Without the marks of mnemonics, and without a menu entry's second column."""
    return re.sub("&(.)", r"\1", text).partition("\t")[0]


def _reading(text, items):
    """The buttons or menu entries with this text or, failing that, those that start with it."""
    exact = [item for item in items if _as_read(item.text()) == text]
    return exact or [item for item in items if _as_read(item.text()).startswith(text)]


def _only(found, wanted):
    assert len(found) == 1, f"{len(found)} things on screen fit {wanted!r}"
    return found[0]


class Driver:
    def __init__(self, window):
        self.window = window
        self._known_jobs = []

    # Waiting

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        pause()
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            pause(0.005)

    def settle(self):
        self.wait_until(lambda: not self.window.jobs.busy)

    # Finding

    @property
    def dialog(self):
        return QApplication.activeModalWidget()

    def visible(self, kind, within=None):
        """Within the open dialog, if there is one."""
        pause()
        parent = within or self.dialog or self.window
        return [each for each in parent.findChildren(kind) if each.isVisible()]

    def all_named(self, name, kind=QWidget):
        """By accessible name, which for a field is its label."""
        named = [each for each in self.visible(QWidget) if each.accessibleName() == name]
        return [each for each in named if isinstance(each, kind)]

    def named(self, name, kind=QWidget):
        return _only(self.all_named(name, kind), name)

    def buttons(self, text):
        """Check boxes too."""
        return _reading(text, self.visible(QAbstractButton))

    def button(self, text):
        return _only(self.buttons(text), text)

    def unfold_to(self, label):
        """Unfold sections of the side panel until a field shows."""
        buttons = self.visible(QToolButton)
        folds = [each for each in buttons if each.arrowType() == Qt.ArrowType.RightArrow]
        for fold in folds:
            if fold.isCheckable() and not self.all_named(label, FIELDS):
                click(fold)

    def field(self, label):
        self.unfold_to(label)
        return self.named(label, FIELDS)

    @property
    def image(self):
        return self.named("Image")

    def _menu(self, title):
        """One of the menu bar, at any depth, or that of a button."""
        pause()
        in_bar = self.window.menuBar().findChildren(QMenu)
        menus = [menu for menu in in_bar if _as_read(menu.title()) == title]
        if not menus:
            buttons = _reading(title, self.visible(QPushButton))
            menus = [button.menu() for button in buttons if button.isEnabled()]
        return menus[0] if menus else None

    # Acting

    def drop(self, *paths):
        drop(self.window, *paths)

    def open(self, *paths):
        """Drop the files, and wait for all that follows."""
        self.drop(*paths)
        self.settle()

    def switch_to(self, title):
        switch_to(self.window, title)

    def show(self, file_name, tab):
        """Click a file and a tab, and wait for all that follows."""
        click_cell(self.window.file_list, self.file_names.index(file_name))
        self.switch_to(tab)
        self.settle()

    def can_press(self, text):
        return any(button.isEnabled() for button in self.buttons(text))

    def press(self, text):
        button = self.button(text)
        assert button.isEnabled(), f"{text!r} is disabled"
        click(button)

    def tick(self, text, on=True):
        if self.button(text).isChecked() != on:
            self.press(text)

    def set(self, label, value):
        """Type into a field, or pick the entry of a drop-down list that reads `value`."""
        field = self.field(label)
        assert field.isEnabled(), f"{label!r} is disabled"
        if isinstance(field, QComboBox):
            row = cells_of(field).index(value)
            field.showPopup()
            field.view().setCurrentIndex(field.model().index(row, 0))
            press_key(field.view(), Key.Key_Return)
            return
        type_over(field, str(value))
        if not self.dialog:  # there, Return would confirm
            press_key(field, Key.Key_Return)

    def slide(self, name, position):
        slider = self.named(name, QSlider)
        steps = position - slider.value()
        for _ in range(abs(steps)):
            press_key(slider, Key.Key_Right if steps > 0 else Key.Key_Left)

    def can_choose(self, menu_title, text):
        menu = self._menu(menu_title)
        return bool(menu) and any(entry.isEnabled() for entry in _reading(text, menu.actions()))

    def choose(self, menu_title, text):
        menu = self._menu(menu_title)
        assert menu, f"there is no menu {menu_title!r} to open"
        menu.popup(self.window.geometry().center())
        self.choose_in_popup(text)

    def choose_in_popup(self, text):
        menu = QApplication.activePopupWidget()
        entry = _only(_reading(text, menu.actions()), text)
        if not entry.isEnabled():
            menu.close()
            raise AssertionError(f"{text!r} is disabled")
        menu.setActiveAction(entry)  # Qt 6.8 ignores some simulated clicks in a menu
        press_key(menu, Key.Key_Return)

    def choose_in_context_menu(self, widget, text):
        """Without showing it, since Qt would not return until it closed."""
        assert widget.contextMenuPolicy() == Qt.ContextMenuPolicy.ActionsContextMenu
        _only(_reading(text, widget.actions()), text).trigger()

    def choose_file(self, path):
        """Answer the open file dialog, and wait for all that follows."""
        self.answer_file_dialog(path)
        self.settle()

    def answer_file_dialog(self, path):
        dialog = _only(self.visible(QFileDialog, self.window), "a file dialog")
        dialog.setDirectory(str(path.parent))
        dialog.findChild(QLineEdit, "fileNameEdit").setText(path.name)
        dialog.accept()

    def undo(self):
        self.choose("Edit", "Undo")

    def choose_class(self, name):
        classes = self.named("Classes")
        click_cell(classes, cells_of(classes).index(name))

    def paint(self, class_name, *points):
        self.choose_class(class_name)
        drag(self.image, *points)

    def copy_command(self):
        """The words after `kernelscope`."""
        self.choose("Run", "Copy Command Line")
        self.settle()
        return shlex.split(QApplication.clipboard().text())[1:]

    # Reading

    @property
    def tab(self):
        return self.window.tabs.tabText(self.window.tabs.currentIndex())

    @property
    def file_names(self):
        return [text.split("\n")[0] for text in cells_of(self.window.file_list)]

    @property
    def file_states(self):
        return [text.split("\n")[1] for text in cells_of(self.window.file_list)]

    @property
    def notices(self):
        return self.window.notices.notices

    @property
    def codes(self):
        return [notice.code for notice in self.notices]

    @property
    def title(self):
        return self.window.windowTitle()

    @property
    def unsaved(self):
        return self.title.startswith("•")

    @property
    def status(self):
        return self.texts(self.window.statusBar())[0]

    def status_at(self, x, y):
        """With the pointer over this pixel of the image."""
        hover(self.all_named("Image")[0], x + 0.5, y + 0.5)
        return self.status

    def texts(self, within=None):
        return [label.text() for label in self.visible(QLabel, within)]

    def texts_with(self, part, within=None):
        return [text for text in self.texts(within) if part in text]

    def figure(self, title):
        """The text to the right of a title."""
        labels = self.visible(QLabel)
        label = _only([each for each in labels if each.text() == title], title)
        beside = self.visible(QLabel, label.parentWidget())
        return beside[beside.index(label) + 1].text()

    def new_stages(self):
        """Those of the runs since the last call, oldest first."""
        jobs = [job for job in self.window.jobs.jobs if job.title != "start-up"]
        new = [job for job in jobs if job not in self._known_jobs]
        self._known_jobs = jobs
        return [stage for job in new for stage in job.stages]

    def new_stage_names(self):
        return [stage.name for stage in self.new_stages()]

    # Inside the app: what no user can do. Only these depend on how the app is built.

    def autosave_now(self):
        self.window.projects.autosave()

    def offer_recovery(self):
        """As a launch does."""
        self.window.projects.offer_recovery()

    def clear_made_files(self):
        """As a launch does."""
        self.window.projects.clear_made_files()

    def keep_only_the_shown_image_in_memory(self, monkeypatch):
        monkeypatch.setattr("kernelscope_app.state.store.MEMORY_BUDGET", 0)
