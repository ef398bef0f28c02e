"""The Locate workspace's settings."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox

from kernelscope.localisation.settings import ADVANCED, LOWEST_SCORE, TrainSettings
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
    Fold,
    SideFrame,
    button,
    column,
    form,
    label,
    menu_button,
    panel,
    row,
    slider,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, set_quietly
from kernelscope_app.ui.workspaces.locate.marks import Marks


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self, features: FeaturesField) -> None:
        super().__init__()
        self.label = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.label.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.label.setToolTip(tip("The class of new boxes, and the one to find. Type a new name."))
        self.label.activated.connect(self._on_label)
        if edit := self.label.lineEdit():
            edit.editingFinished.connect(self._on_label)
        self.empty, self.test = QCheckBox("Holds no object"), QCheckBox("Keep for testing")
        self.empty.setToolTip(tip("Learn from this image what the object is not."))
        self.test.setToolTip(tip("Never train on this image; measure the detector on it."))
        self.counts, self.about = label(role="muted", wrap=True), label(role="muted", wrap=True)
        self.boxes_button = menu_button("More", "Import boxes, or choose many test images.")
        self.advanced = SettingsForm(ADVANCED, TrainSettings)
        for each in (features, self.advanced):
            each.edited.connect(self.edited)
        self.threshold = slider("Threshold", "Boxes that score less are left out.", 95, 5)
        self.threshold.setMinimum(round(100 * LOWEST_SCORE))
        self._value = label()
        self._threshold_row = panel(row(label("Threshold"), (self.threshold, 1), self._value))
        self.load_button = button("Load…", about="Open a saved detector, or drop it on the window.")
        self.train_button = button("Train", about="Learn from the boxes (Ctrl+R)", role="primary")
        self.export_button = menu_button("Export", "The detector, its finds or your boxes (Ctrl+E)")
        boxes = row(label("Boxes", "heading"), STRETCH, self.boxes_button)
        detector = row(label("Detector", "heading"), STRETCH, self.load_button)
        sections = (
            column(boxes, form(("Class", self.label)), self.empty, self.test, self.counts),
            column(detector, features, self._threshold_row, self.about),
            Fold("Advanced", column(self.advanced)),
        )
        self.fill(sections, self.train_button, self.export_button)
        self._shown_label = ""

    def _on_label(self) -> None:
        if (name := self.label.currentText().strip()) and name != self._shown_label:
            self.edited.emit({"label": name}, "Change Class")

    def show_classes(self, classes: Sequence[str], chosen: str) -> None:
        names, box = list(dict.fromkeys([*classes, chosen])), self.label
        if chosen != self._shown_label or names != [box.itemText(i) for i in range(box.count())]:
            self._shown_label = chosen
            with QSignalBlocker(box):
                box.clear()
                box.addItems(names)
                box.setCurrentIndex(names.index(chosen))

    def show_marks(self, marks: Marks, loaded: bool) -> None:
        self.empty.setChecked(marks.empty)
        self.empty.setEnabled(loaded and not marks.boxes)
        self.test.setChecked(marks.test)

    def show_detector(self, about: str, threshold: float) -> None:
        self.about.setText(about)
        self._threshold_row.setVisible(bool(about))
        set_quietly(self.threshold, round(100 * threshold))
        self._value.setText(f"{threshold:.2f}")
