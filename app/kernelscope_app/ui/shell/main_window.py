"""The main window: items on the left, a workspace and its settings, the monitor below."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QIcon
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QTabBar, QWidget

from kernelscope.core.failures import explain
from kernelscope.core.notices import Notice, listed
from kernelscope_app.state.document import Derivation, Item, Kind
from kernelscope_app.state.jobs import Job
from kernelscope_app.state.operations import tables
from kernelscope_app.state.operations.segment import warm_up
from kernelscope_app.state.session import Session
from kernelscope_app.ui.shell.dialogs import Dialogs
from kernelscope_app.ui.shell.file_list import FileList
from kernelscope_app.ui.shell.garbage import Collector
from kernelscope_app.ui.shell.menus import Menus, chosen_theme
from kernelscope_app.ui.shell.monitor import Monitor
from kernelscope_app.ui.shell.notice_bar import NoticeBar
from kernelscope_app.ui.shell.opening import Opener
from kernelscope_app.ui.shell.projects import Projects
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.shell.welcome import Welcome
from kernelscope_app.ui.shell.workspace import RUN, FileStatus, Workspace
from kernelscope_app.ui.widgets import theme
from kernelscope_app.ui.widgets.basic import ElidedLabel, column, label, panel, row
from kernelscope_app.ui.widgets.pictures import write_png
from kernelscope_resources import ICON

# In place of the engine's notice, which names a command's flags.
_UNNAMED_AXES = Notice(
    "info",
    "unnamed-axes",
    "The file does not say what its pages are, so they are kept apart. Choose under the image.",
)

_MONITOR_HEIGHT = 190
_POLL_MS = 25
_WARM_UP_DELAY_MS = 100


class MainWindow(QMainWindow):
    def __init__(
        self,
        workspaces: Sequence[type[Workspace]],
        first_for_kind: dict[Kind, str],
        preferences: QSettings,
    ) -> None:
        """`first_for_kind` names the workspace in which each kind of item opens at first."""
        super().__init__()
        self._preferences = preferences
        self._last_for_kind = dict(first_for_kind)
        self._standing: list[Notice] = []
        self._noticed_item: Item | None = None  # whose the standing notices are
        self._monitored: object = None
        self._shown_item: Item | None = None
        self._last_of_kind: dict[Kind, Item] = {}
        self._shown_changes = 0
        self._after_reading: tuple[Workspace, Item, Callable[[], None]] | None = None
        self._refreshes_due = 0
        self._quitting = False
        self._apply_theme()

        self.notices = NoticeBar()
        self.session = Session(post=self.notices.post)
        self.document = self.session.document
        self.jobs = self.session.jobs
        self.dialogs = Dialogs(self, preferences, self.document, self.notices.post)
        self.status = ElidedLabel(role="muted")
        services = Services(
            session=self.session,
            notices=self.notices,
            dialogs=self.dialogs,
            show_status=self.status.setText,
            switch_to=self.switch_to,
            present=self._present,
            refresh=self.refresh,
        )
        self.workspaces = [make(services) for make in workspaces]
        self.projects = Projects(self, services, front_id=lambda: self.front().id)
        self.opener = Opener(
            services,
            self.projects,
            self.workspaces,
            front=self.front,
            show_current=self._show_current,
        )
        self._lay_out()
        self.menus = Menus(
            self,
            services,
            opener=self.opener,
            projects=self.projects,
            workspaces=self.workspaces,
            front=self.front,
            monitor=self.monitor,
            run_again=self._run_again,
            save_view=lambda: self.save_picture(self.front(), self.front().title.lower()),
            restyle=self._restyle,
        )
        self.file_list.addActions(self.menus.closing_entries)
        self.setWindowIcon(QIcon(str(ICON)))
        self.setAcceptDrops(True)

        self._collector = Collector(self, lambda: self.jobs.busy)
        self.document.listeners.append(self._on_document)
        self.tabs.currentChanged.connect(self._on_tab)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._restyle)
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()
        self._warm_up = Job("warm-up", "start-up", lambda _job: warm_up(), listed=False)
        QTimer.singleShot(_WARM_UP_DELAY_MS, self, self._start_warm_up)
        self.refresh()
        self.setFocus()
        self.projects.offer_recovery()

    def _lay_out(self) -> None:
        self.tabs = QTabBar(drawBase=False, expanding=False)
        self.file_list = FileList(self.document, self._file_status)
        self.monitor = Monitor(self.jobs)
        self.welcome = Welcome(
            self.opener.browse, self.opener.browse_pictures, self.opener.open_paths
        )
        self._preparing = label(role="muted")
        self._middle = QStackedWidget()
        self._sides = QStackedWidget()
        self._middle.addWidget(self.welcome)
        self._middle.setMinimumWidth(480)  # or the row of samples would squeeze the side panels
        for workspace in self.workspaces:
            self.tabs.addTab(workspace.title)
            self._middle.addWidget(workspace)
            self._sides.addWidget(workspace.side_panel)
        self._files = panel(column(label("Files", role="heading"), self.file_list, margin=6))
        widths = {self._files: 205, self._middle: 805, self._sides: 270}
        across = _splitter(Qt.Orientation.Horizontal, widths, self._middle)
        self._down = _splitter(
            Qt.Orientation.Vertical, {across: 475, self.monitor: _MONITOR_HEIGHT}, across
        )
        self._monitor_height = int(str(self._preferences.value("monitor-height", _MONITOR_HEIGHT)))
        self.monitor.folded.connect(self._make_room_for_monitor)
        top = panel(row(self.tabs, (self.notices.slot, 1)))
        top.setContentsMargins(0, 0, 0, 1)  # for its line
        top.setProperty("role", "top")
        self.setCentralWidget(panel(column(top, (self._down, 1), spacing=0)))
        self.notices.setParent(self.centralWidget())
        self.statusBar().addWidget(self.status, 1)
        self.statusBar().addPermanentWidget(self._preparing)
        self.statusBar().setContentsMargins(8, 0, 0, 0)
        room = self.screen().availableSize()
        self.resize(min(1280, room.width()), min(820, room.height() - 40))
        if geometry := self._preferences.value("geometry"):
            self.restoreGeometry(geometry)

    def _make_room_for_monitor(self, folded: bool) -> None:
        above, below = self._down.sizes()
        height = self._monitor_height
        if folded:
            self._monitor_height = below if self.isVisible() else height
            height = self.monitor.minimumSizeHint().height()
        self._down.setSizes([above + below - height, height])

    # Which workspace is in front

    def front(self) -> Workspace:
        return self.workspaces[self.tabs.currentIndex()]

    def switch_to(self, workspace_id: str) -> None:
        for index, workspace in enumerate(self.workspaces):
            if workspace.id == workspace_id:
                self.tabs.setCurrentIndex(index)
                if workspace.usable and (viewer := workspace.viewer()):
                    viewer.setFocus()

    def _present(self, workspace_id: str) -> None:
        self.switch_to(workspace_id)
        self._when_read(self.front().present)

    def _run_again(self) -> None:
        """A folder is looked through first, since its files may have changed."""
        workspace = self.front()
        if Kind.TABLE in workspace.kinds and tables.is_folder(workspace.item):
            tables.read_again(self.session, workspace.item)
            self._when_read(lambda: workspace.offered.run(RUN))
        else:
            workspace.offered.run(RUN)

    def _when_read(self, then: Callable[[], None]) -> None:
        """Once the shown table is there. A run that began now would read it a second time."""
        self._after_reading = self.front(), self.front().item, then
        self.refresh()

    def _go_on_after_reading(self) -> None:
        if self._after_reading is None:
            return
        workspace, item, then = self._after_reading
        if item.id not in self.document.contents.by_id:
            self._after_reading = None
        elif (workspace, item) == (self.front(), self.document.current) and tables.is_read(
            self.session, item
        ):
            self._after_reading = None
            then()

    def _on_tab(self) -> None:
        self.jobs.stopping = False
        workspace = self.front()
        self._last_for_kind |= dict.fromkeys(workspace.kinds, workspace.id)
        suitable = [item for item in self.document.items if item.kind in workspace.kinds]
        if suitable and not workspace.usable:
            self.document.select(self._likeliest(suitable).id)
        else:
            self.refresh()

    def _likeliest(self, items: list[Item]) -> Item:
        """The one shown last, unless the objects selected in their table are all elsewhere."""
        current = self.document.current
        if current and current.derivation is Derivation.OBJECTS:
            sources = {source for source, _ in self.session.pointing.selected.numbers}
            items = [item for item in items if item.path in sources] or items
        last = self._last_of_kind.get(items[0].kind)
        return last if last and last in items else items[0]

    def _on_document(self) -> None:
        if self.document.current != self._shown_item:
            self._shown_item = item = self.document.current
            self._last_of_kind |= {item.kind: item} if item else {}
            pointing = self.session.pointing
            pointing.focus = pointing.focus_in(item.id) if item else None
            self._show_current()
        self.refresh()
        self.monitor.refresh()

    def _show_current(self) -> None:
        """Go to a workspace that suits the shown item."""
        if (item := self.document.current) and not self.front().usable:
            ids = [workspace.id for workspace in self.workspaces]
            self.tabs.setCurrentIndex(ids.index(self._last_for_kind[item.kind]))

    # Keeping up with the session

    def _start_warm_up(self) -> None:
        if self._timer.isActive() and not self.document.items:
            self.jobs.submit(self._warm_up)

    def _poll(self) -> None:
        """However many jobs have ended, the window is refreshed once."""
        if not self.jobs.busy:
            self.jobs.stopping = False
            self.monitor.catch_up()
            return
        self.jobs.deliver()
        if changed := self.session.store.take_changed_files():
            names = listed([path.name for path in changed])
            text = f"Changed on disk, and read again: {names}. Check what you marked there."
            self.notices.post(Notice("info", "source-changed", text))
        if self.session.store.changes != self._shown_changes:
            self.refresh()
        if self.jobs.busy:
            self.monitor.refresh()
        else:
            self.monitor.follow(self._monitored)
        self.monitor.catch_up()
        news = self._warm_up.compiling if self._warm_up.active else None
        self._preparing.setText(news.text if news else "")
        self._show_notices()

    def refresh(self) -> None:
        """A call from within a refresh is put off until that one has ended."""
        self._refreshes_due += 1
        if self._refreshes_due > 1:
            return
        try:
            while self._refreshes_due:
                self._refreshes_due = 1
                self._refresh()
                self._refreshes_due -= 1
        finally:
            self._refreshes_due = 0

    def _refresh(self) -> None:
        store = self.session.store
        workspace = self.front()
        item = self.document.current
        self._shown_changes = store.changes
        requests = (request for each in self.workspaces for request in each.requests(workspace))
        store.sync(tables.reading_first(self.session, requests))
        self._go_on_after_reading()
        self._middle.setCurrentWidget(workspace if workspace.usable else self.welcome)
        self._sides.setCurrentWidget(workspace.side_panel)
        self._sides.setVisible(workspace.usable)
        self._files.setVisible(item is not None)
        before = self._standing if item == self._noticed_item else []
        self._noticed_item = item
        self._standing = []
        self.notices.follow_items(item.id if item else None, self.document.contents.by_id)
        if workspace.usable:
            workspace.refresh()
            workspace.offered.refresh()
            if not (workspace.kinds and item and self.session.is_missing(item)):
                self._standing = self._notices_of(workspace)
            if (viewer := workspace.viewer()) and viewer.awaits_plane:
                # Or the file's notices would flicker at each step of a slider.
                self._standing += [each for each in before if each not in self._standing]
            if self._monitored != workspace.monitored_key():
                self._monitored = workspace.monitored_key()
                self.monitor.follow(self._monitored)
        self._fold_monitor()
        for notice in self._standing:  # posted while its item was not the shown one
            if notice.level == "error":
                self.notices.withdraw(notice)
        self._show_notices()
        self.file_list.refresh()
        self.menus.refresh()
        self._show_title()

    def _fold_monitor(self) -> None:
        workspace = self.front()
        has_room = workspace.usable and workspace.has_room_for_curves()
        self.monitor.fold_for(workspace.id, workspace.monitored_key() if has_room else None)

    def _notices_of(self, workspace: Workspace) -> list[Notice]:
        # The sliders say which page is shown.
        notices = [each for each in workspace.standing_notices() if each.code != "pages"]
        notices = [_UNNAMED_AXES if each.code == _UNNAMED_AXES.code else each for each in notices]
        if Kind.TABLE not in workspace.kinds:
            return notices
        on_pictures = tables.warnings_on_pictures(self.session, workspace.item)
        return [*(each for each in on_pictures if each not in notices), *notices]

    def _show_notices(self) -> None:
        news = [job.announcement for job in self.jobs.jobs if job.active and job.announcement]
        self.notices.set_standing([*news, *self._standing])

    def _show_title(self) -> None:
        item = self.document.current
        names = [path.name for path in (item.path if item else None, self.projects.path) if path]
        title = " – ".join([*names, "Kernelscope"])
        self.setWindowTitle(f"• {title}" if self.projects.unsaved else title)

    def _file_status(self, item: Item) -> FileStatus:
        if item.id not in self.document.contents.by_id:
            return FileStatus()
        if self.session.is_missing(item):
            return FileStatus("Missing", failed=True)
        last = [each for each in self.workspaces if each.id == self._last_for_kind[item.kind]]
        for workspace in (*last, *self.workspaces):
            if item.kind in workspace.kinds and (status := workspace.file_status(item)):
                return status
        return FileStatus()

    # The rest

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls() or event.mimeData().hasImage():
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would delete the source
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.opener.receive(event.mimeData())

    def save_picture(self, view: QWidget, name: str) -> None:
        picture = view.grab().toImage()
        self.dialogs.save_file(
            "Save as Picture", f"{name}.png", lambda path: write_png(picture, path)
        )

    def _apply_theme(self) -> None:
        theme.apply(chosen_theme(self._preferences))
        self.setStyleSheet(theme.style_sheet())

    def _restyle(self) -> None:
        self._apply_theme()
        self.monitor.refresh()
        self.refresh()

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
        height = self.monitor.height() if self.monitor.is_open else self._monitor_height
        self._preferences.setValue("monitor-height", height)
        self._timer.stop()
        self.hide()
        self.jobs.close()
        self.projects.close()
        self._collector.close()
        event.accept()


def _splitter(
    orientation: Qt.Orientation, sizes: dict[QWidget, int], growing: QWidget
) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=1)
    for part in sizes:
        splitter.addWidget(part)
    splitter.setStretchFactor(splitter.indexOf(growing), 1)
    splitter.setSizes(list(sizes.values()))
    return splitter
