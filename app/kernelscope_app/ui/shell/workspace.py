"""What a workspace is given, and what the window asks of it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray
from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton, QWidget

from kernelscope.core.notices import Notice
from kernelscope.workflows.command_line import Folder
from kernelscope_app.state.document import Document, OpenFile
from kernelscope_app.state.jobs import Job, JobRunner, State
from kernelscope_app.ui.shell.dialogs import Dialogs
from kernelscope_app.ui.shell.notice_bar import NoticeBar
from kernelscope_app.ui.viewer.image_view import ImageView
from kernelscope_app.ui.widgets.basic import add_action

T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    document: Document
    jobs: JobRunner
    notices: NoticeBar
    dialogs: Dialogs
    show_status: Callable[[str], None]
    in_front: Callable[[], "Workspace"]
    switch_to: Callable[[str], "Workspace"]
    is_missing: Callable[[OpenFile], bool]  # a project's source that was not found
    shared: dict[type, Any] = field(default_factory=dict)  # what several workspaces use


class FileStatus(NamedTuple):
    text: str = ""
    failed: bool = False
    thumbnail: NDArray | None = None  # RGBX


class Workspace(QWidget):
    """One tab. The widget itself fills the middle; `side_panel` goes on the right."""

    title: str
    side_panel: QWidget
    export_button: QPushButton
    kinds: tuple[str, ...] = ()  # of the files that it shows; none if it needs no file
    revision = 0  # counts the results that took the user's time, and so are worth saving
    quick_to_redo = False  # its results are left out of autosaves
    wanted = Signal()  # asks to be shown
    changed = Signal()  # notices, file statuses or what can be done

    def __init__(self, services: Services) -> None:
        super().__init__()
        self.services = services

    @property
    def usable(self) -> bool:
        file = self.services.document.current
        return not self.kinds or (file is not None and file.kind in self.kinds)

    @property
    def shown(self) -> bool:
        """Views are built and kept current only while this holds, so that the start is quick."""
        return self.services.in_front() is self and self.usable

    def take(self, kind: str, paths: Sequence[Path]) -> bool:
        """Use dropped files that are not opened as such, like a metric, if this workspace can."""
        return False

    def opened(self, files: Sequence[OpenFile], whole_folders: bool) -> None:
        """Called after the user has opened files."""

    def offer_exports(
        self, titles: Mapping[str, str], export: Callable[[str], None]
    ) -> dict[str, QAction]:
        """Fill the menu of `export_button`."""
        menu = self.export_button.menu()
        return {n: add_action(menu, t, functools.partial(export, n)) for n, t in titles.items()}

    def first_settings(self, kind: str) -> Mapping[str, Any]:
        """What a new file starts with in this workspace's section."""
        return {}

    def present(self) -> None:
        """Show at once what the user came for, with a file that another workspace made."""

    def in_background(
        self,
        title: str,
        work: Callable[[], T],
        then: Callable[[T], object],
        *,
        listed: bool = False,
        saves: bool = False,
        interactive: bool = True,
    ) -> None:
        """Run `work` on the compute thread, and `then` here. A failure becomes a notice."""

        def on_end(job: Job, result: T) -> None:
            if job.error:
                self.services.notices.post(job.error)
            elif job.state is State.DONE:
                then(result)

        how = {"listed": listed, "saves": saves, "interactive": interactive}
        self.services.jobs.submit(Job(object(), title, lambda _: work(), on_end=on_end, **how))  # type: ignore[arg-type]

    def save_in_background(self, name: str, write: Callable[[Path], list[Notice]]) -> None:
        """Ask where to save, then write on the compute thread."""

        def submit(path: Path) -> None:
            def tell(notices: list[Notice]) -> None:
                text = " ".join([f"Saved {path}.", *(notice.text for notice in notices)])
                self.services.notices.post(Notice("info", "saved", text))

            work = functools.partial(write, path)
            self.in_background(path.name, work, tell, listed=True, saves=True, interactive=False)

        self.services.dialogs.save_file("Export", name, submit, announce=False)

    def job_key(self) -> object:
        """The key of the runs that belong to what is shown."""
        file = self.services.document.current
        return self.title, file and file.id

    def refresh(self) -> None:
        """Catch up with the document."""

    def warm_up(self, job: Job) -> None:
        """Import and compile on the compute thread, before the user asks for anything."""

    def standing_notices(self) -> list[Notice]:
        return []

    def file_status(self, file: OpenFile) -> FileStatus | None:
        return None

    def image_view(self) -> ImageView | None:
        """The target of the zoom commands."""
        return None

    def can_export(self) -> bool:
        return False

    def run(self) -> None:
        raise NotImplementedError

    def export(self) -> None:
        """By default, open the menu of `export_button`."""
        button = self.export_button
        if menu := button.menu():
            menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

    def can_batch(self) -> bool:
        return False

    def batch(self) -> None:
        """Ask for a folder of images, and apply what is shown to all of them."""

    def command(self) -> Callable[[Folder], list[object]] | None:
        """What gives, on the compute thread, the words of the command that repeats this run."""
        raise NotImplementedError

    def results(self) -> dict[str, Callable[[], bytes]]:
        """For a project, by "file id/name". They are packed on the compute thread."""
        raise NotImplementedError

    def restore(self, results: Mapping[str, bytes]) -> None:
        """Forget all results, and take these for the document that is about to be loaded."""
        raise NotImplementedError

    def write_settings(self, path: Path) -> None:
        raise NotImplementedError

    def load_settings(self, path: Path) -> None:
        raise NotImplementedError
