"""File dialogs that remember their folder and leave the event loop running."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from kernelscope.core.folders import is_made
from kernelscope.core.notices import InputError, Notice
from kernelscope.io.writing import refuse_inputs
from kernelscope.render.figures.settings import FigureSettings
from kernelscope_app.state.document import Document
from kernelscope_app.ui.shell.figure_dialog import FigureDialog
from kernelscope_resources import SAMPLES

_RECENT_KEPT = 10
_LONGEST_FILTER = 120  # characters; the suffixes of a longer one are not spelled out


class Dialogs:
    def __init__(
        self,
        window: QWidget,
        preferences: QSettings,
        document: Document,
        post: Callable[[Notice], None],
    ) -> None:
        self._window = window
        self._document = document
        self._post = post
        self.preferences = preferences

    def folder(self, purpose: str) -> Path:
        """The one used last; at first that of the shown file, if the user brought it."""
        first = Path.home()
        item = self._document.current
        if item and not is_made(item.path) and item.path not in SAMPLES.values():
            first = item.path.parent
        return Path(str(self.preferences.value(f"folders/{purpose}", first)))

    def has_remembered(self, purpose: str) -> bool:
        return self.preferences.contains(f"folders/{purpose}")

    def remember(self, purpose: str, folder: Path) -> None:
        self.preferences.setValue(f"folders/{purpose}", str(folder))

    @property
    def recent_files(self) -> list[str]:
        stored = self.preferences.value("recent") or []
        return [stored] if isinstance(stored, str) else list(stored)

    def remember_recent(self, paths: Sequence[Path]) -> None:
        names = [os.path.abspath(path) for path in paths[:_RECENT_KEPT]] + self.recent_files
        self.preferences.setValue("recent", list(dict.fromkeys(names))[:_RECENT_KEPT])

    def open_files(
        self, title: str, patterns: str, then: Callable[[list[Path]], object], *, many: bool = True
    ) -> None:
        dialog = QFileDialog(self._window, title, str(self.folder("open")), patterns)
        dialog.setOption(QFileDialog.Option.HideNameFilterDetails, len(patterns) > _LONGEST_FILTER)
        modes = QFileDialog.FileMode
        dialog.setFileMode(modes.ExistingFiles if many else modes.ExistingFile)
        self._show(dialog, "open", then)

    def open_file(self, title: str, patterns: str, then: Callable[[Path], object]) -> None:
        self.open_files(title, patterns, lambda paths: then(paths[0]), many=False)

    def choose_folder(
        self, title: str, purpose: str, then: Callable[[Path], object], over: QWidget | None = None
    ) -> None:
        dialog = QFileDialog(over or self._window, title, str(self.folder(purpose)))
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        self._show(dialog, purpose, lambda paths: then(paths[0]))

    def save_file(
        self, title: str, name: str, write: Callable[[Path], object], *, announce: bool = True
    ) -> None:
        """Ask where to save, refuse an open input, write, and say so."""
        suffix = Path(name).suffix
        dialog = QFileDialog(self._window, title, str(self.folder("export")), f"*{suffix}")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        dialog.selectFile(name)

        def save(paths: list[Path]) -> None:
            path = paths[0]
            refuse_inputs([path], self._document.contents.sources)
            write(path)
            if announce:
                self._post(Notice("info", "saved", f"Saved {path}."))

        self._show(dialog, "export", save)

    def ask_figure(
        self,
        then: Callable[[FigureSettings, str], object],
        *,
        suffix: str | None = None,
        has_pictures: bool = False,
    ) -> None:
        """`then` gets the size, and the suffix of the format."""
        FigureDialog(
            self._window, self.preferences, then, suffix=suffix, has_pictures=has_pictures
        ).open()

    def _show(
        self, dialog: QFileDialog, purpose: str, then: Callable[[list[Path]], object]
    ) -> None:
        def accepted() -> None:
            paths = [Path(name) for name in dialog.selectedFiles()]
            self.remember(purpose, paths[0] if paths[0].is_dir() else paths[0].parent)
            try:
                then(paths)
            except InputError as error:
                self._post(error.notice)

        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.accepted.connect(accepted)
        dialog.open()
