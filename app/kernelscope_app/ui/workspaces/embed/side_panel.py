"""The Embed workspace's settings."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QPushButton

from kernelscope.core.settings import Choice
from kernelscope.data.tables.settings import SCALING
from kernelscope.embedding.settings import ADVANCED, MAIN, EmbedSettings
from kernelscope_app.ui.widgets.basic import Fold, SideFrame, column, form, label, menu_button, tip
from kernelscope_app.ui.widgets.fields import SettingsForm

_DISTANCE = Choice(
    "Distance",
    "Learned is the metric that the Learn workspace gives this table, or a dropped one.",
    {"euclidean": "Euclidean", "learned": "Learned", "both": "Both, side by side"},
)
_MOST_COLUMNS = 2000


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self) -> None:
        super().__init__()
        self.main = SettingsForm({**MAIN, "distance": _DISTANCE}, EmbedSettings)
        self.advanced = SettingsForm({"scaling": SCALING, **ADVANCED}, EmbedSettings)
        for each in (self.main, self.advanced):
            each.edited.connect(self.edited)
        self._names: list[str] = []
        self.colour = QComboBox()
        self.colour.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.colour.currentIndexChanged.connect(self._on_colour)
        self.search = QLineEdit(placeholderText="An id, or a row number", clearButtonEnabled=True)
        self.embed_button, self.continue_button = QPushButton("Embed"), QPushButton("Continue")
        self.embed_button.setProperty("role", "primary")
        self.embed_button.setToolTip(tip("Map the rows from the start (Ctrl+R)"))
        self.continue_button.setToolTip(tip("Go on from the layout shown."))
        self.export_button = menu_button("Export", "The coordinates or the plot (Ctrl+E)")
        sections = (
            column(label("Map", "heading"), self.main, self.continue_button),
            column(
                label("View", "heading"), form(("Colour by", self.colour), ("Find", self.search))
            ),
            Fold("Advanced", column(self.advanced)),
        )
        self.fill(sections, self.embed_button, self.export_button)

    def _on_colour(self, index: int) -> None:
        self.edited.emit({"colour": self._names[index - 1] if index else ""}, "Change Colours")

    def show_columns(self, names: list[str], chosen: str) -> None:
        names = list(dict.fromkeys([*names[:_MOST_COLUMNS], *filter(None, [chosen])]))
        with QSignalBlocker(self.colour):
            if names != self._names:
                self._names = names
                self.colour.clear()
                self.colour.addItems(["Nothing", *names])
            self.colour.setCurrentIndex(names.index(chosen) + 1 if chosen else 0)
