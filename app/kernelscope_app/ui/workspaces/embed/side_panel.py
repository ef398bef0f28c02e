"""The Embed workspace's side panel: classes, ways to look at the rows, and the map's settings."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPushButton, QSizePolicy, QWidget

from kernelscope.core.settings import ADVANCED, MAIN, Settings
from kernelscope.workflows.embed import EmbedSpec
from kernelscope_app.state.sections import EmbedSection
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
    ElidedLabel,
    Fold,
    SideFrame,
    button,
    column,
    flat_button,
    form,
    label,
    menu_button,
    panel,
    row,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group
from kernelscope_app.ui.workspaces.embed.class_table import ClassTable
from kernelscope_app.ui.workspaces.embed.confusion import ConfusionMatrix


def _tool(text: str, about: str) -> QPushButton:
    """It shares its row evenly, and a click on it leaves the keys with the gallery."""
    widget = button(text, about=about)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return widget


class ClassesSection(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.table = ClassTable()
        self.add_button = flat_button("Add")
        self.remove_button = flat_button("Remove")
        self.remove_button.setToolTip(tip("Remove the highlighted class, and its labels."))
        self.hint = label(role="muted", wrap=True)
        self.use_column = QCheckBox("Use the table's own labels")
        self.classifier_name = ElidedLabel(role="muted")
        self.drop_classifier_button = flat_button("Put Away")
        self.drop_classifier_button.setToolTip(tip("Predict from this table's labels again."))
        self.classifier = panel(row((self.classifier_name, 1), self.drop_classifier_button))
        self.accept_button = _tool("Accept", "Make the selected rows' predictions their labels (A)")
        self.unlabel_button = _tool("Unlabel", "Take the selected rows' labels away (0 or Delete)")
        self.ask_button = _tool("Ask Me", "Show the rows most worth labelling next (Q)")
        self.check_button = _tool("Check Labels", "Show the labels that look wrong")
        self.redraw_button = _tool(
            "Redraw by the Labels", "Map the rows under the metric that the labels teach"
        )
        self.plain_button = button("Plain", about="Go back to the map that no label has a part in")
        self.confusion = ConfusionMatrix()
        self.confusion_caption = label(role="muted", wrap=True)
        self.confusion_fold = Fold(
            "Confusion matrix", column(self.confusion, self.confusion_caption, spacing=2)
        )
        title = label("Classes", role="heading")
        parts = (
            row(title, STRETCH, self.add_button, self.remove_button, spacing=0),
            self.table,
            self.hint,
            self.use_column,
            self.classifier,
            row(self.ask_button, self.check_button, spacing=4),
            row(self.accept_button, self.unlabel_button, spacing=4),
            row((self.redraw_button, 1), self.plain_button, spacing=4),
            self.confusion_fold,
        )
        self.setLayout(column(*parts, spacing=4))


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self, source_section: QWidget) -> None:
        super().__init__()
        self.classes = ClassesSection()
        self._main = SettingsForm(in_group(MAIN, EmbedSpec, EmbedSection))
        self._advanced = SettingsForm(in_group(ADVANCED, EmbedSpec, EmbedSection))
        for each in (self._main, self._advanced):
            each.edited.connect(self.edited)
        self._colour_options: dict[str, str] = {}
        self._colour = QComboBox()
        self._colour.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._colour.currentIndexChanged.connect(self._on_colour)
        self.search = QLineEdit(placeholderText="An id, or a row number", clearButtonEnabled=True)
        self.similar_button = _tool("Find Similar", "Rank all rows by likeness to the selected (F)")
        self.groups_button = _tool("Groups", "Show groups of like rows, each by its typical ones")
        self.like_button = _tool("Like", "Rank again, with the selected rows as examples too (L)")
        self.unlike_button = _tool("Unlike", "Rank again, away from the selected rows (U)")
        self.whole_group_button = _tool(
            "Select Whole Group", "Select all rows in the groups of the selected ones (G)"
        )
        self.embed_button = button(
            "Embed", about="Map the rows from the start (Ctrl+R)", role="primary"
        )
        self.continue_button = button("Continue", about="Go on from the layout shown.")
        self.export_button = menu_button("Export", about="Predictions, counts or the map (Ctrl+E)")
        explore = column(
            label("Explore", role="heading"),
            row(self.similar_button, self.groups_button, spacing=4),
            row(self.like_button, self.unlike_button, self.whole_group_button, spacing=4),
            form(("Colour by", self._colour), ("Find", self.search)),
            spacing=4,
        )
        self.map_fold = Fold("Map settings", column(self._main, self.continue_button))
        folds = column(self.map_fold, Fold("Advanced", column(self._advanced)), spacing=2)
        self.fill(
            (self.classes, explore, source_section, folds), self.embed_button, self.export_button
        )

    def _on_colour(self, index: int) -> None:
        self.edited.emit({"colour": list(self._colour_options)[index]}, "Change Colours")

    def show_settings(self, *settings: Settings) -> None:
        for each in (self._main, self._advanced):
            each.show_settings(*settings)

    def show_colour_options(self, titles: Mapping[str, str], chosen: str) -> None:
        options = {chosen: chosen, **titles} if chosen not in titles else dict(titles)
        with QSignalBlocker(self._colour):
            if list(options) != list(self._colour_options):
                self._colour_options = options
                self._colour.clear()
                self._colour.addItems(list(options.values()))
            self._colour.setCurrentIndex(list(options).index(chosen))
