"""The Learn workspace's settings."""

from PySide6.QtCore import Signal

from kernelscope.core.settings import ADVANCED, MAIN
from kernelscope.data.tables.settings import READING
from kernelscope_app.state.operations.learn import ShownMetric
from kernelscope_app.state.operations.tables import ShownTable
from kernelscope_app.state.sections import TableSection
from kernelscope_app.ui.widgets.basic import (
    Fold,
    SideFrame,
    button,
    column,
    label,
    menu_button,
    row,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self) -> None:
        super().__init__()
        self._forms = {
            group: SettingsForm(in_group(group, TableSection))
            for group in (MAIN, ADVANCED, READING)
        }
        for form in self._forms.values():
            form.edited.connect(self.edited)
        self._facts = label(role="muted", wrap=True)
        self._outcome = label(role="muted", wrap=True)
        self.compare_button = button("Compare", about="Test several methods on held-out rows.")
        self.sweep_button = button(
            "Sweep", about="Error and time against basis size and kernel rank."
        )
        self.apply_button = button(
            "Apply Saved Metric…", about="Or drop a metric's .npz on the window."
        )
        self.learn_button = button(
            "Learn", about="Learn a metric from the labels (Ctrl+R)", role="primary"
        )
        self.export_button = menu_button(
            "Export", about="The metric, the mapped rows or the scores (Ctrl+E)"
        )
        sections = (
            column(label("Table", role="heading"), self._facts),
            column(label("Metric", role="heading"), self._forms[MAIN], self._outcome),
            column(row(self.compare_button, self.sweep_button), self.apply_button),
            Fold("Advanced", column(self._forms[ADVANCED])),
            Fold("Reading the file", column(self._forms[READING])),
        )
        self.fill(sections, self.learn_button, self.export_button)

    def show_table(
        self, section: TableSection, shown: ShownTable | None, metric: ShownMetric | None
    ) -> None:
        for form in self._forms.values():
            form.show_settings(section)
        is_workbook = shown is not None and "Excel" in shown.table.format
        has_sheet = section.spec.table.reading.sheet is not None
        self._forms[READING].set_row_visible("sheet", is_workbook or has_sheet)
        self._facts.setText(shown.description if shown else "")
        source = f"From {section.metric.name}" if section.metric else "Learned"
        self._outcome.setText(f"{source}: {metric.metric.description}" if metric else "")
        self._outcome.setVisible(metric is not None)
