"""Saving, opening and recovering projects, and asking before work is lost."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMessageBox

from kernelscope.core.notices import Notice, listed
from kernelscope.io.paths import PROJECT_SUFFIX
from kernelscope_app.state import project as files
from kernelscope_app.state.document import OpenFile
from kernelscope_app.state.jobs import Job, State
from kernelscope_app.state.project import Project
from kernelscope_app.ui.shell.autosave import Autosave, remove

if TYPE_CHECKING:
    from kernelscope_app.ui.shell.main_window import MainWindow

AUTOSAVE_MS = 5000
Button = QMessageBox.StandardButton


class Projects:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self.path: Path | None = None
        self._missing: dict[int, str] = {}
        self._waiting: dict[str, bytes] = {}  # the results of the missing sources
        self._about_missing: Notice | None = None
        self._autosave = Autosave()
        self._saved: object = None
        self._timer = QTimer(window, interval=AUTOSAVE_MS)
        self._timer.timeout.connect(self.autosave)
        self._timer.start()

    def _version(self) -> object:
        return self._window.document.state, [w.revision for w in self._window.workspaces]

    @property
    def unsaved(self) -> bool:
        """Files that were only opened and looked at are no work."""
        window = self._window
        worked = window.document.edited or any(each.revision for each in window.workspaces)
        return (
            bool(self.path or worked or self._autosave.recovered) and self._version() != self._saved
        )

    def _snapshot(self, whole: bool = True) -> Callable[[], Project]:
        """Takes the state now; the slow part is left for the compute thread."""
        window, waiting = self._window, self._waiting
        document, title = window.document.to_json(), window.workspace.title
        makers = {
            f"{w.title}/{name}": m
            for w in window.workspaces
            if whole or not w.quick_to_redo
            for name, m in w.results().items()
        }
        open_ids = {file.id for file in window.document.files}
        missing, origin = (
            {k: v for k, v in self._missing.items() if k in open_ids},
            str(self.path or ""),
        )

        def complete() -> Project:
            results = {name: make() for name, make in makers.items()}
            results |= {
                name: blob for name, blob in waiting.items() if files.owner(name) in missing
            }
            return Project(copy.deepcopy(document), results, title, origin, missing)

        return complete

    def _run(
        self, title: str, work: Callable[[], Any], then: Callable[[Any], object], **how: bool
    ) -> None:
        self._window.workspace.in_background(title, work, then, **how)

    def save(self, then: Callable[[], object] = tuple) -> None:
        self._write(self.path, then) if self.path else self.save_as(then)

    def save_as(self, then: Callable[[], object] = tuple) -> None:
        name = self.path.name if self.path else f"project{PROJECT_SUFFIX}"
        self._window.dialogs.save_file("Save Project", name, lambda p: self._write(p, then), False)

    def _write(self, path: Path, then: Callable[[], object]) -> None:
        complete, version = self._snapshot(), self._version()

        def saved(_: object) -> None:
            self.path, self._saved = path, version
            self._autosave.forget()
            self._window.opener.remember([path])
            self._window.status.setText(f"Saved {path}.")
            self._window.show_title()
            then()

        self._run(path.name, lambda: files.write_project(path, complete()), saved, saves=True)

    def autosave(self) -> None:
        if not self.unsaved:
            self._autosave.forget()
        elif self._autosave.version != (version := self._version()):
            self._autosave.claim(version)
            complete = self._snapshot(whole=False)

            def on_end(job: Job, _: object) -> None:
                if job.error:
                    self._timer.stop()
                    text = f"Autosave is off, so save your work yourself. {job.error.text}"
                    self._window.notices.post(Notice("warning", "no-autosave", text))
                elif job.state is State.DONE:
                    remove(self._autosave.recovered)

            def work(_job: Job) -> None:
                files.write_project(self._autosave.path, complete())

            job = Job("autosave", "autosave", work, on_end=on_end, interactive=True, listed=False)
            self._window.jobs.submit(job)

    def offer_recovery(self) -> None:
        if (path := self._autosave.abandoned()) is None:
            return

        def answer(recover: bool) -> None:
            self._window.notices.withdraw(offer)
            if recover:
                self.open(path, recovering=True)
            else:
                remove(path)
                self.offer_recovery()

        text = "Kernelscope ended last time with unsaved work, which was kept."
        actions = {"Recover": lambda: answer(True), "Discard": lambda: answer(False)}
        self._window.notices.post(offer := Notice("warning", "recovery", text), actions)

    def ask_first(self, then: Callable[[], object]) -> None:
        if not self.unsaved:
            then()
            return
        box = QMessageBox(QMessageBox.Icon.Question, "Kernelscope", "Save your work as a project?")
        box.setParent(self._window, box.windowFlags())
        box.setInformativeText("If you do not, its strokes, boxes, settings and results are lost.")
        box.setStandardButtons(Button.Save | Button.Discard | Button.Cancel)
        box.button(Button.Save).clicked.connect(lambda: self.save(then))
        box.button(Button.Discard).clicked.connect(lambda: then())
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

    def new(self) -> None:
        self.ask_first(lambda: self._adopt(None, None))

    def open(self, path: Path, recovering: bool = False) -> None:
        def adopt(project: Project) -> None:
            home = (Path(project.origin) if project.origin else None) if recovering else path
            self._adopt(project, home)
            if recovering:
                self._saved, self._autosave.recovered = None, path
                self._window.show_title()
            else:
                self._window.opener.remember([path])

        def on_read(project: Project) -> None:
            self.ask_first(lambda: adopt(project))

        self._run(path.name, lambda: files.read_project(path), on_read)

    def _adopt(self, project: Project | None, path: Path | None) -> None:
        window, results = self._window, project.results if project else {}
        self._autosave.forget()
        self.path, self._missing = path, project.missing if project else {}
        self._waiting = {n: blob for n, blob in results.items() if files.owner(n) in self._missing}
        window.notices.clear()
        window.document.load(None)
        for each in window.workspaces:
            each.revision = 0
            own = (n for n in results if n.startswith(f"{each.title}/") and n not in self._waiting)
            each.restore({name.partition("/")[2]: results[name] for name in own})
        if self._about_missing:
            window.notices.withdraw(self._about_missing)
        if project:
            window.document.load(project.document)
            window.switch_to(project.workspace)
            for notice in project.notices:
                window.notices.post(notice)
        if names := [file.path.name for file in window.document.files if file.id in self._missing]:
            text = (
                f"Not where they were: {listed(names)}. Their work is kept. Choose where to look."
            )
            self._about_missing = Notice("warning", "source-missing", text)
            window.notices.post(self._about_missing, {"Find…": self.find_missing})
        self._saved = self._version()
        window.show_title()

    def is_missing(self, file: OpenFile) -> bool:
        return file.id in self._missing

    @property
    def missing(self) -> list[int]:
        return [file.id for file in self._window.document.files if file.id in self._missing]

    def find_missing(self) -> None:
        self._window.dialogs.choose_folder("Where Are the Files Now?", "open", self._search)

    def _search(self, folder: Path) -> None:
        found = Project(self._window.document.to_json(), {}, missing=dict(self._missing))
        found.missing = {key: found.missing[key] for key in self.missing}

        def relink(project: Project) -> None:
            moved = {
                f["id"]: f["path"] for f in found.document["files"] if f["id"] in project.missing
            }
            for file in project.document["files"]:
                file["path"] = moved.get(file["id"], file["path"])
            project.missing = found.missing
            self._adopt(project, self.path)
            self._saved = None
            self._window.show_title()

        def searched(count: int) -> None:
            if count:
                self._run("the project", self._snapshot(), relink)
            else:
                text = f"None of the missing files is in {folder}. Choose another folder."
                self._window.notices.post(Notice("warning", "not-found", text))

        self._run("Find files", lambda: files.search(found, folder), searched, listed=True)

    def close(self) -> None:
        """After the compute thread has ended."""
        self._timer.stop()
        self._autosave.close()
