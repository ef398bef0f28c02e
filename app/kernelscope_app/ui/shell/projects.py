"""Saving, opening and recovering projects, and asking before work is lost."""

import datetime
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMessageBox, QWidget

from kernelscope.core import made_files
from kernelscope.core.digests import file_digest
from kernelscope.core.notices import Notice, listed
from kernelscope.io.paths import PROJECT_SUFFIX
from kernelscope.workflows.steps import Evaluator
from kernelscope_app.state import sources
from kernelscope_app.state.document import Contents, Item
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.state.project import adopt, snapshot
from kernelscope_app.state.project_file import Home, Project, read_project, write_project
from kernelscope_app.ui.shell.autosave import Autosave, remove
from kernelscope_app.ui.shell.services import Services

AUTOSAVE_MS = 5000
_CLEARING_DELAY_MS = 3000
Button = QMessageBox.StandardButton
Then = Callable[[], object] | None


class _Version(NamedTuple):
    contents: Contents
    revision: int  # of the results


class Projects:
    def __init__(self, window: QWidget, services: Services, front_id: Callable[[], str]) -> None:
        self._window = window
        self._services = services
        self._session = services.session
        self._front_id = front_id
        self._home: Home | None = None
        self._saved_version: _Version | None = None
        self._generation = 0  # grows when the window leaves a project
        self._question: Notice | None = None  # about this project; it leaves with it
        self._autosave = Autosave()
        self._autosaving: Job | None = None
        self._autosave_warning: Notice | None = None
        self._marked_used: object = None
        self._timer = QTimer(window, interval=AUTOSAVE_MS)
        self._timer.timeout.connect(self.autosave)
        self._timer.timeout.connect(self._keep_made_files)
        self._timer.start()
        QTimer.singleShot(_CLEARING_DELAY_MS, window, self.clear_made_files)

    @property
    def path(self) -> Path | None:
        return self._home.path if self._home else None

    def _version(self) -> _Version:
        return _Version(self._session.document.contents, self._session.store.revision)

    @property
    def unsaved(self) -> bool:
        """Files that were only opened and looked at are no work."""
        session = self._session
        is_project = self._home is not None or self._autosave.recovered is not None
        has_work = session.document.edited or session.store.revision > 0
        return (is_project or has_work) and self._version() != self._saved_version

    def _ask(self, notice: Notice | None, answers: dict | None = None) -> None:
        if self._question:
            self._services.notices.withdraw(self._question)
        self._question = notice
        if notice:
            self._services.notices.post(notice, answers)

    # Saving

    def save(self, then: Then = None) -> None:
        if self._home:
            self._write(self._home.path, then)
        else:
            self.save_as(then)

    def save_as(self, then: Then = None) -> None:
        name = self._home.path.name if self._home else f"project{PROJECT_SUFFIX}"
        self._services.dialogs.save_file(
            "Save Project", name, lambda path: self._write(path, then), announce=False
        )

    def _write(self, path: Path, then: Then, overwrite: bool = False) -> None:
        pack = snapshot(self._session, workspace=self._front_id())
        version = self._version()
        generation = self._generation

        def write(_get: Evaluator) -> bool:
            project = pack()
            home = self._home
            if home and not overwrite and _was_saved_elsewhere(home, path):
                return False
            write_project(path, project)
            saved = Home(path, file_digest(path))
            if generation == self._generation:
                self._home = saved  # here, since the next save may be queued
            return True

        def on_end(written: bool) -> None:
            if generation != self._generation:
                return
            if not written:
                self._ask_about_other_save(path, then)
                return
            self._saved_version = version
            self._autosave.forget()
            if not self.missing:
                self._ask(None)
            self._services.dialogs.remember_recent([path])
            self._services.refresh()
            self._services.show_status(f"Saved {path}.")
            if then and self._version().contents == version.contents:
                then()
            elif then:  # more was done while the file was written
                self.ask_first(then)

        self._session.in_background(path.name, write, on_end, saves=True)

    def _ask_about_other_save(self, path: Path, then: Then) -> None:
        text = (
            f"Not saved: {path.name} was changed by another window or program since this one "
            "read it. Save under another name to keep both."
        )
        answers = {
            "Save As…": lambda: self.save_as(then),
            "Replace Theirs": lambda: self._write(path, then, overwrite=True),
        }
        self._ask(Notice("warning", "project-changed", text), answers)

    def autosave(self) -> None:
        if not self.unsaved:
            self._autosave.forget()
            self._warn_of_autosave(None)
            return
        version = self._version()
        is_writing = self._autosaving is not None and self._autosaving.state is State.RUNNING
        if is_writing or version == self._autosave.version:
            return
        self._autosave.claim(version)
        pack = snapshot(self._session, self._front_id(), origin=self._home, with_quick=False)

        def on_end(job: Job, _result: object) -> None:
            self._warn_of_autosave(job.error)
            if job.state is State.DONE:
                remove(self._autosave.recovered)
            else:
                self._autosave.version = None  # so that it is tried again

        def write(_job: Job) -> None:
            write_project(self._autosave.path, pack())

        job = Job("autosave", "autosave", write, on_end=on_end, interactive=True, listed=False)
        self._autosaving = self._session.jobs.submit(job)

    def _warn_of_autosave(self, error: Notice | None) -> None:
        """Once for a run of failures. The warning leaves when they end."""
        if error and not self._autosave_warning:
            text = f"Autosave failed, and keeps trying. Save your work yourself. {error.text}"
            self._autosave_warning = Notice("warning", "no-autosave", text)
            self._services.notices.post(self._autosave_warning, lasting=True)
        elif not error and self._autosave_warning:
            self._services.notices.withdraw(self._autosave_warning)
            self._autosave_warning = None

    def _keep_made_files(self) -> None:
        """Daily, so that no other window clears those that are open here."""
        contents = self._session.document.contents
        if self._marked_used != (now := (contents, datetime.date.today())):
            self._marked_used = now
            made_files.mark_used([*contents.sources, *contents.attachments()])

    def clear_made_files(self) -> None:
        if self._timer.isActive():
            self._marked_used = None
            self._keep_made_files()
            self._session.in_background(
                "clearing old files",
                lambda _get: made_files.clear_unused(spared_suffix=PROJECT_SUFFIX),
                lambda _: None,
            )

    # Closing

    def ask_first(
        self,
        then: Callable[[], object],
        at_stake: str = "its marks, corrections, settings and results",
    ) -> None:
        if not self.unsaved:
            then()
            return
        box = QMessageBox(QMessageBox.Icon.Question, "Kernelscope", "Save your work as a project?")
        box.setParent(self._window, box.windowFlags())
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setInformativeText(f"If you do not, {at_stake} are lost.")
        box.setStandardButtons(Button.Save | Button.Discard | Button.Cancel)
        box.button(Button.Save).clicked.connect(lambda: self.save(then))
        box.button(Button.Discard).clicked.connect(lambda: then())
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

    def close_all(self) -> None:
        def close() -> None:
            document = self._session.document
            self._close_items([item.id for item in document.items])
            self._saved_version = self._version()
            self._services.refresh()

        self.ask_first(close)

    def close_file(self, item: Item) -> None:
        document = self._session.document
        closing = document.closing_with([item.id])
        if not self._have_unsaved_work(closing):
            self._close_items(closing)
        elif len(closing) == len(document.items):
            self.close_all()
        else:
            self.ask_first(
                lambda: self._close_items(closing),
                at_stake=f"the marks, settings and results of {item.path.name}",
            )

    def _have_unsaved_work(self, item_ids: Collection[int]) -> bool:
        now = self._version()
        saved = self._saved_version or _Version(Contents(), revision=-1)
        edits = self._session.document.edits_of(item_ids)
        if any(saved.contents.sections.get(key) != each for key, each in edits.items()):
            return True
        paths = {now.contents.by_id[item_id].path for item_id in item_ids}
        return now.revision != saved.revision and bool(self._session.store.asked_results(paths))

    def _close_items(self, item_ids: Collection[int]) -> None:
        """With its last file the project is left, or the next save would empty it."""
        document = self._session.document
        if all(item.id in item_ids for item in document.items):
            self._leave_project()
        document.close(item_ids)

    def _leave_project(self) -> None:
        self._generation += 1
        self._home = None
        self._autosave.forget()
        self._ask(None)

    # Opening

    def new(self) -> None:
        self.ask_first(lambda: self._adopt(Project(), home=None))

    def open(self, path: Path) -> None:
        def read(_get: Evaluator) -> tuple[Home, Project]:
            return Home(path, file_digest(path)), read_project(path)

        def on_read(found: tuple[Home, Project]) -> None:
            home, project = found
            self._services.dialogs.remember_recent([path])
            home_before = self._home

            def take() -> None:
                own = self._home
                if own and own is not home_before and own.path.resolve() == path.resolve():
                    return  # the answer saved over what was read, so the window shows that file
                self._adopt(project, home)

            self.ask_first(take)

        self._session.in_background(path.name, read, on_read)

    def offer_recovery(self) -> None:
        path = self._autosave.abandoned()
        if path is None:
            return
        text = "Kernelscope ended last time with unsaved work, which was kept."
        offer = Notice("warning", "recovery", text)

        def take(project: Project) -> None:
            self._adopt(project, project.origin, saved=False)
            self._autosave.recovered = path
            self._services.refresh()

        def recover() -> None:
            self._services.notices.withdraw(offer)
            self._session.in_background(
                path.name,
                lambda _get: read_project(path),
                lambda project: self.ask_first(lambda: take(project)),
            )

        def discard() -> None:
            self._services.notices.withdraw(offer)
            remove(path)
            self.offer_recovery()

        self._services.notices.post(offer, {"Recover": recover, "Discard": discard})

    def _adopt(self, project: Project, home: Home | None, saved: bool = True) -> None:
        self._leave_project()
        self._home = home
        self._warn_of_autosave(None)
        self._services.notices.clear()
        self._services.show_status("")
        adopt(self._session, project)
        self._saved_version = self._version() if saved else None
        self._services.switch_to(project.workspace)
        for notice in project.notices:
            self._session.post(notice)
        if names := [path.name for path in self.missing]:
            text = (
                f"Not where they were: {listed(names)}. Their work is kept. Choose where to look."
            )
            self._ask(Notice("warning", "source-missing", text), {"Find…": self.find_missing})
        self._services.refresh()

    @property
    def missing(self) -> dict[Path, str]:
        """The marks of the open items' files that were not found."""
        marks = self._session.missing
        if not marks:
            return {}
        return {
            path: marks[path] for path in self._session.document.contents.sources if path in marks
        }

    def find_missing(self) -> None:
        self._services.dialogs.choose_folder("Where Are the Files Now?", "open", self._search)

    def _search(self, folder: Path) -> None:
        missing = self.missing

        def on_searched(new_paths: dict[Path, Path]) -> None:
            if not new_paths:
                text = f"None of the missing files is in {folder}. Choose another folder."
                self._services.notices.post(Notice("warning", "not-found", text), lasting=True)
                return
            pack = snapshot(self._session, self._front_id())
            self._session.in_background(
                "the project",
                lambda _get: pack().moved(new_paths),
                lambda project: self._adopt(project, self._home, saved=False),
            )

        self._session.in_background(
            "Find files", lambda _get: sources.search(missing, folder), on_searched, listed=True
        )

    def close(self) -> None:
        """After the compute thread has ended."""
        self._timer.stop()
        self._autosave.close()


def _was_saved_elsewhere(home: Home, path: Path) -> bool:
    """Whether writing to `path` would erase a save that this window has not seen."""
    if path.resolve() != home.path.resolve():
        return False
    return file_digest(path) not in (None, home.content)
