"""The part of a side panel that says what a table's rows are, and how they are described."""

from PySide6.QtWidgets import QWidget

from kernelscope_app.state.operations.tables import ShownTable, TableWork
from kernelscope_app.ui.shell.services import Services
from kernelscope_app.ui.widgets.basic import column, label


class SourceSection(QWidget):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._about = label(role="muted", wrap=True)
        self.setLayout(column(label("Rows", role="heading"), self._about))

    def show_source(self, work: TableWork, shown: ShownTable | None) -> None:
        self._about.setText(shown.description if shown else "")
