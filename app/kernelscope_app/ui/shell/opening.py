"""Opening what is chosen, dropped or pasted, each by its kind."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication

from kernelscope.core.notices import InputError, Notice
from kernelscope.io.kinds import kind_of
from kernelscope.io.paths import IMAGE_SUFFIXES, PROJECT_SUFFIX, TABLE_SUFFIXES, images_in
from kernelscope_app.ui.shell import clipboard as arrivals

if TYPE_CHECKING:
    from kernelscope_app.ui.shell.main_window import MainWindow

_RECENT_KEPT = 10


class Opener:
    def __init__(self, window: "MainWindow") -> None:
        self._window, self._preferences = window, window.dialogs.preferences

    def open_paths(self, paths: Sequence[Path]) -> None:
        found = []
        for path in paths:
            try:
                found += images_in(path)
            except InputError as error:
                self._window.notices.post(error.notice)
        kinds = {Path(os.path.abspath(path)): kind_of(path) for path in found}
        if opened := self._window.document.open(
            [p for p in kinds if kinds[p] in ("image", "table")],
            kinds.__getitem__,
            lambda kind: {
                each.title: each.first_settings(kind) for each in self._window.workspaces
            },
        ):
            self._window.show_current()
            self.remember([file.path for file in opened])
            for each in self._window.workspaces:
                each.opened(opened, all(path.is_dir() for path in paths))
        for kind in {*kinds.values()} - {"image", "table"}:
            others = [path for path in kinds if kinds[path] == kind]
            if kind == "settings":
                self._apply_settings(others[-1])
            elif kind == "project":
                self._window.projects.open(others[0])
            else:
                any(
                    each.take(kind, others)
                    for each in (self._window.workspace, *self._window.workspaces)
                )

    def _apply_settings(self, path: Path) -> None:
        try:
            if not self._window.workspace.usable:
                raise InputError(
                    "no-file", f"{path.name} looks like settings. Open an image or a table first."
                )
            self._window.workspace.load_settings(path)
        except InputError as error:
            self._window.notices.post(error.notice)

    def remember(self, paths: Sequence[Path]) -> None:
        names = [os.path.abspath(path) for path in paths[:_RECENT_KEPT]] + self.recent_files
        self._preferences.setValue("recent", list(dict.fromkeys(names))[:_RECENT_KEPT])

    @property
    def recent_files(self) -> list[str]:
        stored = self._preferences.value("recent") or []
        return [stored] if isinstance(stored, str) else list(stored)

    def browse(self) -> None:
        patterns = " ".join(
            f"*{suffix} *{suffix.upper()}"
            for suffix in (*IMAGE_SUFFIXES, *TABLE_SUFFIXES, ".npz", PROJECT_SUFFIX)
        )
        self._window.dialogs.open_files(
            "Open",
            f"Images, tables, models and projects ({patterns});;All files (*)",
            self.open_paths,
        )

    def browse_folder(self) -> None:
        self._window.dialogs.choose_folder(
            "Open Folder", "open", lambda path: self.open_paths([path])
        )

    def paste(self) -> None:
        self.receive(QGuiApplication.clipboard().mimeData())

    def receive(self, data: QMimeData | None) -> None:
        if data and (paths := arrivals.paths_in(data)):
            self.open_paths(paths)
        elif data and (content := arrivals.pasted_content(data)):
            path, write = content

            self._window.workspace.in_background(
                path.name, write, lambda _: self.open_paths([path])
            )
        else:
            text = "There is no image, table or local file in that. Copy one, or save it first."
            self._window.notices.post(Notice("warning", "nothing-to-open", text))
