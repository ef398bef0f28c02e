"""Choosing what to write, and where: for open images, or for a whole folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QLineEdit, QWidget

from kernelscope.core.notices import counted
from kernelscope.workflows.exports import Export
from kernelscope_app.state.batch_job import BatchChoice
from kernelscope_app.ui.shell.dialogs import Dialogs
from kernelscope_app.ui.widgets.basic import STRETCH, Part, button, column, label, row, tip


def _path(field: QLineEdit) -> Path:
    return Path(os.path.abspath(os.path.expanduser(field.text().strip())))


class _WritingDialog(QDialog):
    def __init__(
        self, parent: QWidget, dialogs: Dialogs, title: str, offered: Mapping[str, Export]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self._dialogs = dialogs
        self._offered = offered
        self.kinds = {kind: QCheckBox(about.title) for kind, about in offered.items()}
        self.caution = label(role="caution", wrap=True)
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.confirm = self._buttons.addButton("Export", QDialogButtonBox.ButtonRole.AcceptRole)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)

    def _folder_field(self, title: str, purpose: str, start: Path) -> tuple[QLineEdit, Part]:
        field = QLineEdit(str(start))
        field.setAccessibleName(title)
        field.textChanged.connect(self._check)

        def choose() -> None:
            self._dialogs.choose_folder(title, purpose, lambda p: field.setText(str(p)), self)

        browse = button("Choose…", choose)
        browse.setAutoDefault(False)
        return field, column(label(title, "heading"), row((field, 1), browse))

    def _was_ticked(self, export: Export) -> bool:
        preferences = self._dialogs.preferences
        ticked = export.suggested
        if earlier := preferences.value("export/kinds"):  # as the first release kept the choice
            ticked = export.id in str(earlier).split(",")
        return bool(preferences.value(f"export/{export.id}", ticked, type=bool))

    def _lay_out(self, first: Sequence[Part], option: QCheckBox, folder: Path) -> None:
        lines = []
        for kind, box in self.kinds.items():
            about = self._offered[kind]
            box.setChecked(self._was_ticked(about))
            box.setToolTip(tip(about.help))
            name = f"name{about.suffix}" if about.suffix.startswith(".") else about.suffix
            lines.append(row(box, STRETCH, label(name, "muted")))
        self.folder, where = self._folder_field("Into the folder", "export", folder)
        what = column(label("Write", "heading"), *lines, spacing=5)
        parts = *first, what, where, option, self.caution, STRETCH, self._buttons
        self.setLayout(column(*parts, margin=14, spacing=8))
        for box in (*self.kinds.values(), option):
            box.toggled.connect(self._check)
        self._check()

    @property
    def _chosen(self) -> list[str]:
        return [kind for kind, box in self.kinds.items() if box.isChecked()]

    def _check(self) -> None:
        raise NotImplementedError

    def accept(self) -> None:
        for kind, box in self.kinds.items():
            self._dialogs.preferences.setValue(f"export/{kind}", box.isChecked())
        self._dialogs.remember("export", _path(self.folder))
        super().accept()


class ExportDialog(_WritingDialog):
    """`stems` are the output names of the images, the shown one first.

    `tables` names the files that are always written, one for all images.
    """

    def __init__(
        self,
        parent: QWidget,
        dialogs: Dialogs,
        offered: Mapping[str, Export],
        stems: Sequence[str],
        then: Callable[[Path, list[str], int], None],
        tables: Sequence[str] = (),
        about: str = "",
    ) -> None:
        super().__init__(parent, dialogs, "Export", offered)
        self._stems = stems
        self._tables = tables
        self.every = QCheckBox(f"For all {len(stems):,} open images")
        self.every.setChecked(bool(tables))
        if tables:
            about = f"Writes {', '.join(tables)}, and these files for each image. {about}".strip()
        folder = dialogs.folder("export")
        if tables and not dialogs.has_remembered("export"):  # not among the images themselves
            folder /= "results"
        self._lay_out([label(about, wrap=True)] if about else [], self.every, folder)
        self.every.setVisible(len(stems) > 1)
        self.accepted.connect(lambda: then(_path(self.folder), self._chosen, self._count))

    @property
    def _count(self) -> int:
        return len(self._stems) if self.every.isChecked() else 1

    def _check(self) -> None:
        stems = self._stems[: self._count]
        folder = _path(self.folder)
        names = (stem + self._offered[kind].suffix for stem in stems for kind in self._chosen)
        existing = sum(os.path.exists(folder / name) for name in (*names, *self._tables))
        caution = f"This replaces {counted(existing, 'earlier export')}."
        self.caution.setText(caution if existing else "")
        self.confirm.setText("Replace" if existing else "Export")
        self.confirm.setEnabled(bool((self._chosen or self._tables) and self.folder.text().strip()))


class BatchDialog(_WritingDialog):
    def __init__(
        self,
        parent: QWidget,
        dialogs: Dialogs,
        offered: Mapping[str, Export],
        about: str,
        near: Path,
        then: Callable[[BatchChoice], None],
    ) -> None:
        super().__init__(parent, dialogs, "Apply to a Folder", offered)
        self.source, where = self._folder_field("The images in", "open", near)
        self.skip = QCheckBox("Skip images that an earlier run finished")
        self.skip.setChecked(True)
        self._lay_out([label(about, wrap=True), where], self.skip, near / "results")
        self.confirm.setText("Run")
        self.accepted.connect(lambda: then(self._choice()))

    def _choice(self) -> BatchChoice:
        return BatchChoice(
            source=_path(self.source),
            output=_path(self.folder),
            kinds=self._chosen,
            skip_done=self.skip.isChecked(),
        )

    def _check(self) -> None:
        found = bool(self.source.text().strip()) and os.path.isdir(_path(self.source))
        caution = ""
        if not found:
            caution = "There is no such folder of images."
        elif os.path.isdir(_path(self.folder)):
            caution = "Earlier results of the same names are replaced."
        self.caution.setText(caution)
        self.confirm.setEnabled(found and bool(self._chosen and self.folder.text().strip()))
