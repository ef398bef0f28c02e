"""The menu bar and its shortcuts."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtGui import QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

from kernelscope.core.failures import version
from kernelscope_app.ui.shell.monitor import Monitor
from kernelscope_app.ui.shell.opening import Opener
from kernelscope_app.ui.shell.projects import Projects
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.workspace import BATCH, EXPORT, RUN, Workspace
from kernelscope_app.ui.viewer.image_viewer import ImageViewer
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.actions import Action, Actions
from kernelscope_app.ui.widgets.basic import add_action, no_mnemonic
from kernelscope_resources import SAMPLES

Key = QKeySequence.StandardKey
_ZOOM_STEP = 1.5


def chosen_theme(preferences: QSettings) -> str:
    return str(preferences.value("theme", theme.CHOICES[0]))


class Menus:
    def __init__(
        self,
        window: QMainWindow,
        services: Services,
        *,
        opener: Opener,
        projects: Projects,
        workspaces: Sequence[Workspace],
        front: Callable[[], Workspace],
        monitor: Monitor,
        run_again: Callable[[], None],
        save_view: Callable[[], None],
        restyle: Callable[[], None],
    ) -> None:
        self._window = window
        self._services = services
        self._document = services.session.document
        self._opener = opener
        self._projects = projects
        self._front = front
        self._actions = Actions()
        bar = window.menuBar()
        self._fill_file_menu(bar.addMenu("&File"), save_view)
        self._fill_edit_menu(bar.addMenu("&Edit"))
        view_menu = bar.addMenu("&View")
        self._fill_view_menu(view_menu, workspaces, monitor)
        self._fill_theme_menu(view_menu.addMenu("&Theme"), restyle)
        self._fill_run_menu(bar.addMenu("&Run"), run_again)
        add_action(bar.addMenu("&Help"), "&About Kernelscope", self._about)

    def _usable(self) -> bool:
        return self._front().usable

    def _has_items(self) -> bool:
        return bool(self._document.items)

    def _of_workspace(self, action_id: str, title: str, *keys: str) -> Action:
        """Stands for the action with this id in whichever workspace is in front."""
        return Action(
            action_id,
            title,
            run=lambda: self._front().offered.run(action_id),
            enabled=lambda: self._usable() and self._front().offered.is_enabled(action_id),
            keys=keys,
        )

    def _fill_file_menu(self, menu: QMenu, save_view: Callable[[], None]) -> None:
        projects = self._projects
        add = functools.partial(self._actions.add_to_menu, menu)
        add(
            [
                Action("new", "&New Project", projects.new, keys=(Key.New,)),
                Action("open", "&Open…", self._opener.browse, keys=(Key.Open,)),
                Action(
                    "folder", "Open &Folder…", self._opener.browse_folder, keys=("Ctrl+Shift+O",)
                ),
                Action("pictures", "Map a Fol&der of Pictures…", self._opener.browse_pictures),
            ]
        )
        self._recent = menu.addMenu("Open &Recent")
        self._recent.aboutToShow.connect(self._list_recent)
        samples = menu.addMenu("Open &Sample")
        for name, path in SAMPLES.items():
            self._add_opener(samples, name, path)
        *_, self._find = add(
            [
                None,
                Action("save", "Save Pro&ject", projects.save, keys=(Key.Save,)),
                Action("save as", "Sa&ve Project As…", projects.save_as, keys=("Ctrl+Shift+S",)),
                Action("find", "Find &Missing Files…", projects.find_missing),
            ]
        )
        add(
            [
                None,
                self._of_workspace(EXPORT, "&Export…", "Ctrl+E"),
                Action("picture", "Save View as &Picture…", save_view, self._usable),
                Action("export settings", "Export Se&ttings…", self._export_settings, self._usable),
                Action("load settings", "&Load Settings…", self._load_settings, self._usable),
                None,
            ]
        )
        self.closing_entries = add(
            [
                Action("close", "&Close File", self._close, self._has_items, ("Ctrl+W",)),
                Action(
                    "close all",
                    "Close &All",
                    projects.close_all,
                    self._has_items,
                    ("Ctrl+Shift+W",),
                ),
            ]
        )
        add([Action("quit", "&Quit", self._window.close, keys=("Ctrl+Q",))])

    def _fill_edit_menu(self, menu: QMenu) -> None:
        document = self._document
        undo = Action(
            "undo",
            "&Undo",
            document.undo,
            enabled=lambda: document.undo_label is not None,
            keys=(Key.Undo,),
        )
        redo = Action(
            "redo",
            "&Redo",
            document.redo,
            enabled=lambda: document.redo_label is not None,
            keys=("Ctrl+Shift+Z", "Ctrl+Y"),
        )
        paste = Action("paste", "&Paste", self._opener.paste, keys=(Key.Paste,))
        self._undo, self._redo, _ = self._actions.add_to_menu(menu, [undo, redo, None, paste])

    def _on_viewer(
        self, action_id: str, title: str, act: Callable[[ImageViewer], None], *keys: str
    ) -> Action:
        def viewer() -> ImageViewer | None:
            return self._front().viewer() if self._usable() else None

        def run() -> None:
            if shown := viewer():
                act(shown)

        return Action(action_id, title, run, enabled=lambda: viewer() is not None, keys=keys)

    def _fill_view_menu(
        self, menu: QMenu, workspaces: Sequence[Workspace], monitor: Monitor
    ) -> None:
        zoom_in = functools.partial(ImageViewer.zoom, factor=_ZOOM_STEP)
        zoom_out = functools.partial(ImageViewer.zoom, factor=1 / _ZOOM_STEP)
        tabs = [
            Action(
                f"show {workspace.id}",
                workspace.title,
                run=functools.partial(self._services.switch_to, workspace.id),
                keys=(f"Alt+{number}",),
            )
            for number, workspace in enumerate(workspaces, start=1)
        ]
        *_, monitor_entry = self._actions.add_to_menu(
            menu,
            [
                self._on_viewer("zoom in", "Zoom &In", zoom_in, "Ctrl++", "Ctrl+="),
                self._on_viewer("zoom out", "Zoom &Out", zoom_out, "Ctrl+-"),
                self._on_viewer("fit", "&Fit", ImageViewer.fit, "Ctrl+0"),
                self._on_viewer("actual size", "&Actual Size", ImageViewer.actual_size, "Ctrl+1"),
                self._on_viewer(
                    "contrast", "&Contrast and Colour", ImageViewer.toggle_contrast, "Ctrl+L"
                ),
                None,
                *tabs,
                None,
                Action("next", "&Next File", lambda: self._step(1), keys=("Ctrl+PgDown",)),
                Action("previous", "&Previous File", lambda: self._step(-1), keys=("Ctrl+PgUp",)),
                None,
                Action(
                    "monitor",
                    "&Monitor",
                    run=monitor.toggle,
                    keys=("Ctrl+Shift+M",),
                ),
            ],
        )
        monitor_entry.setCheckable(True)
        monitor_entry.setChecked(monitor.is_open)
        monitor.folded.connect(lambda folded: monitor_entry.setChecked(not folded))

    def _fill_theme_menu(self, menu: QMenu, restyle: Callable[[], None]) -> None:
        preferences = self._services.dialogs.preferences

        def choose(choice: str) -> None:
            preferences.setValue("theme", choice)
            restyle()

        group = QActionGroup(menu)
        for choice in theme.CHOICES:
            entry = add_action(menu, choice, functools.partial(choose, choice))
            entry.setCheckable(True)
            entry.setChecked(choice == chosen_theme(preferences))
            group.addAction(entry)

    def _fill_run_menu(self, menu: QMenu, run_again: Callable[[], None]) -> None:
        self._actions.add_to_menu(
            menu,
            [
                replace(self._of_workspace(RUN, "&Run Again", "Ctrl+R", "F5"), run=run_again),
                Action("stop", "&Stop", self._services.session.jobs.stop_all, keys=("Esc",)),
                None,
                self._of_workspace(BATCH, "Apply to a &Folder…", "Ctrl+B"),
                Action(
                    "command",
                    "Copy &Command Line",
                    run=lambda: self._front().copy_command(),
                    enabled=self._usable,
                    keys=("Ctrl+Shift+C",),
                ),
            ],
        )

    def _export_settings(self) -> None:
        self._front().export_settings()

    def _load_settings(self) -> None:
        self._services.dialogs.open_file("Load Settings", "*.json", self._front().load_settings)

    def _step(self, step: int) -> None:
        if current := self._document.current:
            items = self._document.items
            self._document.select(items[(items.index(current) + step) % len(items)].id)

    def _close(self) -> None:
        if current := self._document.current:
            self._projects.close_file(current)

    def _add_opener(self, menu: QMenu, text: str, path: Path) -> None:
        add_action(menu, no_mnemonic(text), lambda: self._opener.open_paths([path]))

    def _list_recent(self) -> None:
        self._recent.clear()
        for name in self._services.dialogs.recent_files:
            self._add_opener(self._recent, name, Path(name))
        if self._recent.isEmpty():
            self._recent.addAction("No recent files").setEnabled(False)

    def _about(self) -> None:
        text = "Krylov solvers on fast kernel sums, for images and tables."
        QMessageBox.about(self._window, "Kernelscope", f"Kernelscope {version()}\n\n{text}")

    def refresh(self) -> None:
        self._actions.refresh()
        self._undo.setText(f"&Undo {self._document.undo_label or ''}".strip())
        self._redo.setText(f"&Redo {self._document.redo_label or ''}".strip())
        self._find.setVisible(bool(self._projects.missing))
