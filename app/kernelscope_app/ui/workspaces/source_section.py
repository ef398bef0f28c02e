"""The part of a side panel that says what a table's rows are, and how they are described."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from kernelscope.data.tables.settings import Describing
from kernelscope.io.paths import TABLE_SUFFIXES
from kernelscope_app.state.operations.tables import ShownTable, TableWork
from kernelscope_app.state.sections import TABLE
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.shell.folder_tables import DESCRIBING
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.widgets.basic import ElidedLabel, button, column, label, panel, row

_AS_PICTURES = "Its rows lie in images. Choose a description to see them as pictures."


class SourceSection(QWidget):
    """A plain table needs none of it, so then it hides."""

    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self._about = label(role="muted", wrap=True)
        self._describing = FeaturesField(services, DESCRIBING, Describing, name="describe")
        self._describing.edited.connect(self._edit)
        self._sheet = ElidedLabel(role="muted")
        self._choose = button(
            "Choose…",
            self._browse,
            about="A sheet with a row for each image, such as its well and treatment. It is "
            "joined by a column of file names.",
        )
        self._clear = button("Clear", lambda: self._edit({"metadata": None}, "Clear Metadata"))
        self._metadata = panel(row(label("Metadata"), (self._sheet, 1), self._choose, self._clear))
        heading = label("Rows", role="heading")
        self._body = panel(column(heading, self._about, self._describing, self._metadata))
        self._body.hide()
        self.setLayout(column(self._body))

    def _edit(self, values: Mapping[str, Any], title: str) -> None:
        document = self._services.session.document
        if item := document.current:
            document.change(item.id, TABLE, values, title)
        self._services.refresh()  # also if the model has arrived for the same choice

    def _browse(self) -> None:
        def use(path: Path) -> None:
            self._edit({"metadata": path.absolute()}, "Join Metadata")

        patterns = " ".join(f"*{suffix}" for suffix in TABLE_SUFFIXES)
        self._services.dialogs.open_file("Join Metadata", f"Tables ({patterns})", use)

    def show_source(self, work: TableWork, shown: ShownTable | None) -> None:
        describing = work.section.spec.table.describing
        could_be_described = bool(shown and shown.names_images)
        is_described = work.is_of_pictures or describing.describe is not None
        has_pictures = bool(shown and shown.table.origins and shown.table.look)
        sheet = describing.metadata
        self._body.setVisible(is_described or could_be_described or has_pictures or bool(sheet))
        about = shown.rows_in_words if shown else ""
        self._about.setText(_AS_PICTURES if could_be_described else about)
        self._about.setVisible(bool(self._about.text()))
        self._describing.setVisible(is_described or could_be_described)
        self._describing.form.show_settings(describing)
        self._describing.note(self._services.session.store.failure(work.shown))
        self._sheet.setText(sheet.name if sheet else "none")
        self._choose.setVisible(sheet is None)
        self._clear.setVisible(sheet is not None)
