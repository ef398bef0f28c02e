"""The Learn workspace's settings."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit

from kernelscope.data.tables.settings import READING
from kernelscope.metric_learning.settings import ADVANCED, MAIN, LearnSettings
from kernelscope_app.ui.widgets.basic import (
    Fold,
    SideFrame,
    button,
    column,
    form,
    label,
    menu_button,
    row,
)
from kernelscope_app.ui.widgets.fields import SettingsForm
from kernelscope_app.ui.workspaces.tables import Entry


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self) -> None:
        super().__init__()
        self.main, self.reading = SettingsForm(MAIN), SettingsForm(READING)
        self.advanced = SettingsForm(ADVANCED, LearnSettings)
        for each in (self.main, self.advanced, self.reading):
            each.edited.connect(self.edited)
        self.sheet = QLineEdit(placeholderText="The first with data")
        self.sheet.editingFinished.connect(self._on_sheet)
        self._sheet_row = form(("Sheet", self.sheet))
        self.facts, self.outcome = label(role="muted", wrap=True), label(wrap=True)
        self.compare_button = button("Compare", about="Test several methods on held-out rows.")
        self.sweep_button = button(
            "Sweep", about="Error and time against basis size and kernel rank."
        )
        self.apply_button = button(
            "Apply Saved Metric…", about="Or drop a metric's .npz on the window."
        )
        self.learn_button = button("Learn", about="Learn a metric from the labels (Ctrl+R)")
        self.learn_button.setProperty("role", "primary")
        self.export_button = menu_button(
            "Export", "The metric, the mapped rows or the scores (Ctrl+E)"
        )
        sections = (
            column(label("Table", "heading"), self.facts),
            column(label("Metric", "heading"), self.main, self.outcome),
            column(row(self.compare_button, self.sweep_button), self.apply_button),
            Fold("Advanced", column(self.advanced)),
            Fold("Reading the file", column(self.reading, self._sheet_row)),
        )
        self.fill(sections, self.learn_button, self.export_button)

    def _on_sheet(self) -> None:
        if self.sheet.isModified():
            self.edited.emit({"sheet": self.sheet.text() or None}, "Change Sheet")

    def show_entry(self, entry: Entry) -> None:
        values, table = entry.request.values(), entry.table
        for each in (self.main, self.advanced, self.reading):
            each.show_values(values)
        if not self.sheet.hasFocus():
            self.sheet.setText(values["sheet"] or "")
        self._sheet_row.setRowVisible(
            self.sheet, bool(values["sheet"] or (table and "Excel" in table.format))
        )
        for action in (
            self.learn_button,
            self.compare_button,
            self.sweep_button,
            self.apply_button,
        ):
            action.setEnabled(table is not None)
        self.facts.setText(table.summary() if table else "")
        learned = entry.runs["learn"].value
        source = f"From {entry.saved_metric.name}: " if entry.saved_metric else "Learned: "
        self.outcome.setText(source + learned.metric.description if learned else "")
        self.outcome.setVisible(learned is not None)
