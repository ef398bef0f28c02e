"""Choosing what to export, and where."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QLineEdit, QWidget

from kernelscope.files.export_kinds import EXPORT_KINDS
from kernelscope.notices import counted
from kernelscope_app.window.dialogs import Dialogs
from kernelscope_app.window.widgets import STRETCH, button, column, label, row, tip

_FIRST_CHOICE = "labels,overlay,table"


class ExportDialog(QDialog):
    """`stems` are the output names of the images, the shown one first."""

    def __init__(
        self,
        parent: QWidget,
        dialogs: Dialogs,
        stems: Sequence[str],
        then: Callable[[Path, list[str], int], None],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._dialogs, self._stems, self._then = dialogs, stems, then
        remembered = str(dialogs.preferences.value("export/kinds", _FIRST_CHOICE)).split(",")
        self.kinds, lines = {}, []
        for kind, about in EXPORT_KINDS.items():
            box = self.kinds[kind] = QCheckBox(about.title)
            box.setChecked(kind in remembered)
            box.setToolTip(tip(about.explanation))
            lines.append(row(box, STRETCH, label(f"name{about.suffix}", "muted")))
        self.every = QCheckBox(f"For all {len(stems):,} open images")
        self.folder = QLineEdit(str(dialogs.folder("export")))
        self.folder.setAccessibleName("Folder")
        browse = button("Choose…", self._browse)
        browse.setAutoDefault(False)
        self.caution = label(role="caution", wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.confirm = buttons.addButton("Export", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        where = label("Into the folder", "heading"), row((self.folder, 1), browse)
        what = column(label("Write", "heading"), *lines, self.every, spacing=8)
        self.setLayout(column(what, *where, self.caution, STRETCH, buttons, margin=14, spacing=8))
        self.every.setVisible(len(stems) > 1)
        self.setMinimumWidth(460)
        for box in (*self.kinds.values(), self.every):
            box.toggled.connect(self._check)
        self.folder.textChanged.connect(self._check)
        self.accepted.connect(self._finish)
        self._check()

    def _choice(self) -> tuple[Path, list[str], int]:
        kinds = [kind for kind, box in self.kinds.items() if box.isChecked()]
        folder = Path(os.path.expanduser(self.folder.text().strip()))
        return folder, kinds, len(self._stems) if self.every.isChecked() else 1

    def _browse(self) -> None:
        self._dialogs.choose_folder(
            "Export Into", "export", lambda p: self.folder.setText(str(p)), self
        )

    def _check(self) -> None:
        folder, kinds, count = self._choice()
        names = (stem + EXPORT_KINDS[kind].suffix for stem in self._stems[:count] for kind in kinds)
        existing = sum(os.path.exists(folder / name) for name in names)
        self.caution.setText(
            f"This replaces {counted(existing, 'earlier export')}." * bool(existing)
        )
        self.confirm.setText("Replace" if existing else "Export")
        self.confirm.setEnabled(bool(kinds and self.folder.text().strip()))

    def _finish(self) -> None:
        folder, kinds, count = self._choice()
        self._dialogs.remember("export", folder)
        self._dialogs.preferences.setValue("export/kinds", ",".join(kinds))
        self._then(folder, kinds, count)
