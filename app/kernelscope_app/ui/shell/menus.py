"""The menu bar and its shortcuts."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QMessageBox

from kernelscope.core.failures import version
from kernelscope_app.ui.viewer.image_view import ImageView
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import add_action, no_mnemonic
from kernelscope_resources import SAMPLES

if TYPE_CHECKING:
    from kernelscope_app.ui.shell.main_window import MainWindow

Key = QKeySequence.StandardKey


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self._file_menu(window.menuBar().addMenu("&File"))
        edit = window.menuBar().addMenu("&Edit")
        self.undo = add_action(edit, "&Undo", window.document.undo, Key.Undo)
        self.redo = add_action(edit, "&Redo", window.document.redo, "Ctrl+Shift+Z", "Ctrl+Y")
        edit.addSeparator()
        self.paste = add_action(edit, "&Paste", window.opener.paste, Key.Paste)
        self._view_menu(window.menuBar().addMenu("&View"))
        run = window.menuBar().addMenu("&Run")
        self.run = add_action(run, "&Run Again", lambda: window.workspace.run(), "Ctrl+R", "F5")
        self.stop = add_action(run, "&Stop", window.jobs.stop_all, "Esc")
        run.addSeparator()
        self.batch = add_action(
            run, "Apply to a &Folder…", lambda: window.workspace.batch(), "Ctrl+B"
        )
        self.command = add_action(run, "Copy &Command Line", window.copy_command, "Ctrl+Shift+C")
        add_action(window.menuBar().addMenu("&Help"), "&About Kernelscope", self._about)

    def _file_menu(self, menu: QMenu) -> None:
        window = self._window
        add_action(menu, "&New Project", window.projects.new, Key.New)
        self.open = add_action(menu, "&Open…", window.opener.browse, Key.Open)
        add_action(menu, "Open &Folder…", window.opener.browse_folder, "Ctrl+Shift+O")
        self.recent = menu.addMenu("Open &Recent")
        self.recent.aboutToShow.connect(self._list_recent)
        samples = menu.addMenu("Open &Sample")
        for name, path in SAMPLES.items():
            self._add_opener(samples, name, path)
        menu.addSeparator()
        self.save = add_action(menu, "Save Pro&ject", window.projects.save, Key.Save)
        self.save_as = add_action(
            menu, "Sa&ve Project As…", window.projects.save_as, "Ctrl+Shift+S"
        )
        self.find = add_action(menu, "Find &Missing Files…", window.projects.find_missing)
        menu.addSeparator()
        self.export = add_action(menu, "&Export…", lambda: window.workspace.export(), "Ctrl+E")
        self.picture = add_action(menu, "Save View as &Picture…", window.save_view)
        self.export_settings = add_action(menu, "Export Se&ttings…", window.export_settings)
        self.load_settings = add_action(menu, "&Load Settings…", window.load_settings)
        menu.addSeparator()
        self.close = add_action(menu, "&Close File", window.close_current, "Ctrl+W")
        self.close_all = add_action(menu, "Close &All", window.close_all, "Ctrl+Shift+W")
        add_action(menu, "&Quit", window.close, "Ctrl+Q")

    def _view_menu(self, menu: QMenu) -> None:
        window = self._window

        def on_view(action: Callable[[ImageView], None]) -> Callable[[], object]:
            return lambda: action(view) if (view := window.workspace.image_view()) else None

        self.zooms = [
            add_action(menu, "Zoom &In", on_view(lambda view: view.zoom(1.5)), "Ctrl++", "Ctrl+="),
            add_action(menu, "Zoom &Out", on_view(lambda view: view.zoom(1 / 1.5)), "Ctrl+-"),
            add_action(menu, "&Fit", on_view(ImageView.fit), "Ctrl+0"),
            add_action(menu, "&Actual Size", on_view(ImageView.actual_size), "Ctrl+1"),
        ]
        menu.addSeparator()
        for number, each in enumerate(window.workspaces, 1):
            add_action(
                menu, each.title, functools.partial(window.switch_to, each.title), f"Alt+{number}"
            )
        menu.addSeparator()
        add_action(menu, "&Next File", lambda: window.step_file(1), "Ctrl+PgDown")
        add_action(menu, "&Previous File", lambda: window.step_file(-1), "Ctrl+PgUp")
        menu.addSeparator()
        self.monitor = add_action(menu, "&Monitor", window.toggle_monitor, "Ctrl+Shift+M")
        self.monitor.setCheckable(True)
        self.monitor.setChecked(True)
        themes = menu.addMenu("&Theme")
        group = QActionGroup(themes)
        for choice in theme.CHOICES:
            item = add_action(themes, choice, functools.partial(window.set_theme, choice))
            item.setCheckable(True)
            item.setChecked(choice == window.theme_choice)
            group.addAction(item)

    def _add_opener(self, menu: QMenu, text: str, path: Path) -> None:
        add_action(menu, no_mnemonic(text), lambda: self._window.opener.open_paths([path]))

    def _list_recent(self) -> None:
        self.recent.clear()
        for name in self._window.opener.recent_files:
            self._add_opener(self.recent, name, Path(name))
        if self.recent.isEmpty():
            self.recent.addAction("No recent files").setEnabled(False)

    def _about(self) -> None:
        text = "Krylov solvers on fast kernel sums, for images and tables."
        QMessageBox.about(self._window, "Kernelscope", f"Kernelscope {version()}\n\n{text}")

    def refresh(self) -> None:
        document, workspace = self._window.document, self._window.workspace
        for action, verb, edit in (
            (self.undo, "&Undo", document.undo_label),
            (self.redo, "&Redo", document.redo_label),
        ):
            action.setText(f"{verb} {edit or ''}".strip())
            action.setEnabled(edit is not None)
        usable = workspace.usable
        for action in (
            self.run,
            self.command,
            self.picture,
            self.export_settings,
            self.load_settings,
        ):
            action.setEnabled(usable)
        for action in (self.close, self.close_all):
            action.setEnabled(bool(document.files))
        for action in self.zooms:
            action.setEnabled(usable and workspace.image_view() is not None)
        self.export.setEnabled(workspace.can_export())
        self.batch.setEnabled(usable and workspace.can_batch())
        self.find.setVisible(bool(self._window.projects.missing))
