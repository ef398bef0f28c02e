"""The Embed workspace's settings."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit

from kernelscope.core.settings import ADVANCED, MAIN, Settings
from kernelscope.workflows.embed import EmbedSpec
from kernelscope_app.state.sections import EmbedSection
from kernelscope_app.ui.widgets.basic import (
    Fold,
    SideFrame,
    button,
    column,
    form,
    label,
    menu_button,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group

_MOST_COLUMNS = 2000


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self) -> None:
        super().__init__()
        self._main = SettingsForm(in_group(MAIN, EmbedSpec, EmbedSection))
        self._advanced = SettingsForm(in_group(ADVANCED, EmbedSpec, EmbedSection))
        for each in (self._main, self._advanced):
            each.edited.connect(self.edited)
        self._column_names: list[str] = []
        self._colour = QComboBox()
        self._colour.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._colour.currentIndexChanged.connect(self._on_colour)
        self.search = QLineEdit(placeholderText="An id, or a row number", clearButtonEnabled=True)
        self.embed_button = button(
            "Embed", about="Map the rows from the start (Ctrl+R)", role="primary"
        )
        self.continue_button = button("Continue", about="Go on from the layout shown.")
        self.export_button = menu_button("Export", about="The coordinates or the plot (Ctrl+E)")
        view = form(("Colour by", self._colour), ("Find", self.search))
        sections = (
            column(label("Map", role="heading"), self._main, self.continue_button),
            column(label("View", role="heading"), view),
            Fold("Advanced", column(self._advanced)),
        )
        self.fill(sections, self.embed_button, self.export_button)

    def _on_colour(self, index: int) -> None:
        name = self._column_names[index - 1] if index else ""
        self.edited.emit({"colour": name}, "Change Colours")

    def show_settings(self, *settings: Settings) -> None:
        for each in (self._main, self._advanced):
            each.show_settings(*settings)

    def show_columns(self, names: list[str], chosen: str) -> None:
        names = names[:_MOST_COLUMNS]
        if chosen and chosen not in names:
            names.append(chosen)
        with QSignalBlocker(self._colour):
            if names != self._column_names or not self._colour.count():
                self._column_names = names
                self._colour.clear()
                self._colour.addItems(["Nothing", *names])
            self._colour.setCurrentIndex(names.index(chosen) + 1 if chosen else 0)
