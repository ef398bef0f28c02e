"""The main window: files on the left, a workspace and its settings, the monitor below."""

import functools
from collections.abc import Sequence

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QIcon
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QTabBar, QWidget

from kernelscope.core.failures import explain
from kernelscope.core.folders import made_folder
from kernelscope.core.notices import Notice
from kernelscope.workflows.command_line import joined
from kernelscope_app.state.document import Document, OpenFile
from kernelscope_app.state.jobs import Job, JobRunner
from kernelscope_app.ui.shell.dialogs import Dialogs
from kernelscope_app.ui.shell.file_list import FileList
from kernelscope_app.ui.shell.garbage import Collector
from kernelscope_app.ui.shell.menus import Menus
from kernelscope_app.ui.shell.monitor import Monitor
from kernelscope_app.ui.shell.notice_bar import NoticeBar
from kernelscope_app.ui.shell.opening import Opener
from kernelscope_app.ui.shell.projects import Projects
from kernelscope_app.ui.shell.welcome import Welcome
from kernelscope_app.ui.shell.workspace import FileStatus, Services, Workspace
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import STRETCH, ElidedLabel, column, label, panel, row
from kernelscope_app.ui.widgets.pictures import write_png
from kernelscope_resources import ICON

_POLL_MS = 25


class MainWindow(QMainWindow):
    def __init__(self, workspaces: Sequence[type[Workspace]], preferences: QSettings) -> None:
        super().__init__()
        self._preferences = preferences
        self._apply_theme()
        self.document, self.jobs, self.notices = Document(), JobRunner(), NoticeBar()
        self.dialogs = Dialogs(self, preferences, self.document, self.notices.post)
        self.status, self._preparing = ElidedLabel("muted"), label(role="muted")
        self.opener, self.projects, self._quitting = Opener(self), Projects(self), False
        services = Services(
            self.document, self.jobs, self.notices, self.dialogs, self.status.setText,
            lambda: self.workspace, self.switch_to, self.projects.is_missing,
        )  # fmt: skip
        self.workspaces = [make(services) for make in workspaces]
        self.tabs = QTabBar(drawBase=False, expanding=False)
        self.file_list, self.monitor = FileList(self.document), Monitor(self.jobs)
        self.welcome = Welcome(self.opener.browse, self.opener.open_paths)
        self._lay_out()
        self.menus = Menus(self)
        self.file_list.addActions([self.menus.close, self.menus.close_all])
        self.setWindowIcon(QIcon(str(ICON)))
        self.setAcceptDrops(True)

        self._collector = Collector(self, lambda: self.jobs.busy)
        # For each kind of file, the workspace last used on it.
        self._tab_for_kind = {
            kind: i for i, each in enumerate(self.workspaces) for kind in each.kinds
        } | {"image": 0}
        self._standing: list[Notice] = []
        self._followed: object = None
        self._shown_file: OpenFile | None = None
        self.document.listeners.append(self._on_document)
        self.tabs.currentChanged.connect(self._on_tab)
        for workspace in self.workspaces:
            workspace.changed.connect(self._refresh)
            workspace.wanted.connect(
                lambda w=workspace: self.tabs.setCurrentIndex(self.workspaces.index(w))
            )
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._restyle)
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()
        self._warm_up = Job("warm-up", "start-up", self.workspaces[0].warm_up, listed=False)
        QTimer.singleShot(100, self, self._start_warm_up)
        self._on_document()
        self.setFocus()
        self.projects.offer_recovery()

    def _lay_out(self) -> None:
        self._middle, self._sides = QStackedWidget(), QStackedWidget()
        self._middle.addWidget(self.welcome)
        self._middle.setMinimumWidth(480)  # or the row of samples would squeeze the side panels
        for workspace in self.workspaces:
            self.tabs.addTab(workspace.title)
            self._middle.addWidget(workspace)
            self._sides.addWidget(workspace.side_panel)
        self._files = panel(column(label("Files", "heading"), self.file_list, margin=6))
        centre = panel(column(row(self.tabs, STRETCH), self.notices, (self._middle, 1), spacing=0))
        self._across = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._down = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        for splitter, parts, sizes, growing in (
            (self._across, (self._files, centre, self._sides), [205, 805, 270], 1),
            (self._down, (self._across, self.monitor), [475, 195], 0),
        ):
            for part in parts:
                splitter.addWidget(part)
            splitter.setStretchFactor(growing, 1)
            splitter.setSizes(sizes)
        self.setCentralWidget(self._down)
        self.statusBar().addWidget(self.status, 1)
        self.statusBar().addPermanentWidget(self._preparing)
        self.statusBar().setContentsMargins(8, 0, 0, 0)
        room = self.screen().availableSize()
        self.resize(min(1280, room.width()), min(820, room.height() - 40))
        if geometry := self._preferences.value("geometry"):
            self.restoreGeometry(geometry)
            self._down.restoreState(self._preferences.value("monitor") or b"")

    @property
    def workspace(self) -> Workspace:
        return self.workspaces[self.tabs.currentIndex()]

    def switch_to(self, title: str) -> Workspace:
        for index, each in enumerate(self.workspaces):
            if each.title == title:
                self.tabs.setCurrentIndex(index)
                if each.usable and (view := each.image_view()):
                    view.setFocus()
        return self.workspace

    def show_title(self) -> None:
        file, project = self.document.current, self.projects.path
        names = [path.name for path in (file and file.path, project) if path]
        self.setWindowTitle("• " * self.projects.unsaved + " – ".join([*names, "Kernelscope"]))

    def _start_warm_up(self) -> None:
        if self._timer.isActive() and not self.document.files:
            self.jobs.submit(self._warm_up)

    def _poll(self) -> None:
        if self.jobs.busy:
            self.jobs.deliver()
            if self.jobs.busy:
                self.monitor.refresh()
            else:
                self.monitor.follow(self.workspace.job_key())
            news = self._warm_up.compiling if self._warm_up.active else None
            self._preparing.setText(news.text if news else "")
            self._show_notices()

    def _on_tab(self) -> None:
        self._tab_for_kind |= dict.fromkeys(self.workspace.kinds, self.tabs.currentIndex())
        suitable = [file for file in self.document.files if file.kind in self.workspace.kinds]
        if suitable and not self.workspace.usable:
            self.document.select(suitable[0].id)
        else:
            self._on_document()

    def _on_document(self) -> None:
        file, before = self.document.current, self._shown_file
        self._shown_file = file
        if file and file != before and not self.workspace.usable:
            self.tabs.setCurrentIndex(self._tab_for_kind[file.kind])
        workspace, usable = self.workspace, self.workspace.usable
        self._middle.setCurrentWidget(workspace if usable else self.welcome)
        self._sides.setCurrentWidget(workspace.side_panel)
        self._sides.setVisible(usable)
        self._files.setVisible(file is not None)
        for each in self.workspaces:
            each.refresh()
        if self._followed != (key := workspace.job_key()):
            self._followed = key
            self.monitor.follow(key)
        self._refresh()

    def _refresh(self) -> None:
        self.file_list.refresh(self._file_status)
        self._standing = self.workspace.standing_notices()
        self._show_notices()
        self.menus.refresh()
        self.show_title()

    def _show_notices(self) -> None:
        news = [job.announcement for job in self.jobs.jobs if job.active and job.announcement]
        self.notices.set_standing([*news, *self._standing])

    def _file_status(self, file: OpenFile) -> FileStatus:
        if self.projects.is_missing(file):
            return FileStatus("Missing", True)
        statuses = [s for w in (self.workspace, *self.workspaces) if (s := w.file_status(file))]
        thumbnail = next((s.thumbnail for s in statuses if s.thumbnail is not None), None)
        return statuses[0]._replace(thumbnail=thumbnail)

    def show_current(self) -> None:
        """Go to a workspace that suits the shown file, even if it was the shown one already."""
        if not self.workspace.usable:
            self._shown_file = None
            self._on_document()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls() or event.mimeData().hasImage():
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would delete the source
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.opener.receive(event.mimeData())

    def step_file(self, step: int) -> None:
        if current := self.document.current:
            files = self.document.files
            self.document.select(files[(files.index(current) + step) % len(files)].id)

    def close_current(self) -> None:
        if current := self.document.current:
            self.document.close([current.id])

    def close_all(self) -> None:
        self.document.close(file.id for file in self.document.files)

    def save_picture(self, view: QWidget, name: str) -> None:
        picture = view.grab().toImage()
        self.dialogs.save_file("Save as Picture", f"{name}.png", lambda p: write_png(picture, p))

    def save_view(self) -> None:
        self.save_picture(self.workspace, self.workspace.title.lower())

    def export_settings(self) -> None:
        self.dialogs.save_file("Export Settings", "settings.json", self.workspace.write_settings)

    def load_settings(self) -> None:
        load = self.workspace.load_settings
        self.dialogs.open_files("Load Settings", "*.json", lambda paths: load(paths[0]), many=False)

    def copy_command(self) -> None:
        def copy(line: str) -> None:
            QGuiApplication.clipboard().setText(line)
            self.notices.post(Notice("info", "command", f"Copied: {line}"))

        if words := self.workspace.command():
            folder = functools.cache(made_folder)
            self.workspace.in_background("the command", lambda: joined(words(folder)), copy)

    def toggle_monitor(self) -> None:
        self.monitor.setVisible(self.monitor.isHidden())

    @property
    def theme_choice(self) -> str:
        return str(self._preferences.value("theme", theme.CHOICES[0]))

    def set_theme(self, choice: str) -> None:
        self._preferences.setValue("theme", choice)
        self._restyle()

    def _apply_theme(self) -> None:
        theme.apply(self.theme_choice)
        self.setStyleSheet(theme.style_sheet())

    def _restyle(self) -> None:
        self._apply_theme()
        self.monitor.refresh()
        self._on_document()

    def report_unexpected(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            self.notices.post(explain(error, "the last action"))

    def close_without_asking(self) -> None:
        self._quitting = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.projects.unsaved and not self._quitting:
            event.ignore()
            self.projects.ask_first(self.close_without_asking)
            return
        self._preferences.setValue("geometry", self.saveGeometry())
        self._preferences.setValue("monitor", self._down.saveState())
        self._timer.stop()
        self.hide()
        self.jobs.close()
        self.projects.close()
        self._collector.close()
        event.accept()
