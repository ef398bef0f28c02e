"""The Locate workspace's settings."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox

from kernelscope.core.notices import counted
from kernelscope.core.settings import ADVANCED
from kernelscope.localisation.settings import LOWEST_SCORE
from kernelscope_app.state.operations.locate import Training
from kernelscope_app.state.sections import LocateSection, Marks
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
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group, set_quietly


def _check_box_for(name: str) -> QCheckBox:
    setting = Marks.declared()[name]
    box = QCheckBox(setting.title)
    box.setToolTip(tip(setting.help))
    return box


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self, features: FeaturesField) -> None:
        super().__init__()
        self._features = features
        self._shown_label = ""
        self._label = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._label.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._label.setToolTip(tip("The class of new boxes, and the one to find. Type a new name."))
        self._label.activated.connect(self._on_label)
        if edit := self._label.lineEdit():
            edit.editingFinished.connect(self._on_label)
        self.empty = _check_box_for("empty")
        self.test = _check_box_for("test")
        self._counts = label(role="muted", wrap=True)
        self._about = label(role="muted", wrap=True)
        self.boxes_button = menu_button("More", about="Import boxes, or choose many test images.")
        self._advanced = SettingsForm(in_group(ADVANCED, LocateSection))
        for each in (features, self._advanced):
            each.edited.connect(self.edited)
        threshold = LocateSection.declared()["threshold"]
        self.threshold = slider(threshold.title, threshold.help, maximum=95, page=5)
        self.threshold.setMinimum(round(100 * LOWEST_SCORE))
        self._threshold_value = label()
        self._threshold_row = panel(
            row(label(threshold.title), (self.threshold, 1), self._threshold_value)
        )
        self.load_button = button("Load…", about="Open a saved detector, or drop it on the window.")
        self.train_button = button("Train", about="Learn from the boxes (Ctrl+R)", role="primary")
        self.export_button = menu_button(
            "Export", about="The detector, its finds or your boxes (Ctrl+E)"
        )
        self.sort_button = button(
            "Sort into Kinds", about="Map the found boxes of all open images in Embed."
        )
        boxes = row(label("Boxes", role="heading"), STRETCH, self.boxes_button)
        detector = row(label("Detector", role="heading"), STRETCH, self.load_button)
        sections = (
            column(boxes, form(("Class", self._label)), self.empty, self.test, self._counts),
            column(detector, features, self._threshold_row, self._about, self.sort_button),
            Fold("Advanced", column(self._advanced)),
        )
        self.fill(sections, self.train_button, self.export_button)

    def _on_label(self) -> None:
        name = self._label.currentText().strip()
        if name and name != self._shown_label:
            self.edited.emit({"label": name}, "Change Class")

    def _show_classes(self, classes: Sequence[str], chosen: str) -> None:
        names = list(dict.fromkeys([*classes, chosen]))
        listed = [self._label.itemText(index) for index in range(self._label.count())]
        if chosen != self._shown_label or names != listed:
            self._shown_label = chosen
            with QSignalBlocker(self._label):
                self._label.clear()
                self._label.addItems(names)
                self._label.setCurrentIndex(names.index(chosen))

    def show_training(self, training: Training, chosen_class: str) -> None:
        for each in (self._features.form, self._advanced):
            each.show_settings(training.section)
        self._show_classes(training.classes, chosen_class)
        examples = training.annotations(test=False).values()
        boxes = sum(box.label == chosen_class for each in examples for box in each.boxes)
        self._counts.setText(
            f"Training: {counted(boxes, 'box')} in {counted(len(examples), 'image')}.\n"
            f"Testing: {counted(len(training.annotations(test=True)), 'image')}."
        )

    def show_marks(self, marks: Marks, loaded: bool) -> None:
        has_boxes = bool(marks.annotation.boxes)
        self.empty.setChecked(marks.empty and not has_boxes)
        self.empty.setEnabled(loaded and not has_boxes)
        self.test.setChecked(marks.test)

    def show_detector(self, about: str, threshold: float) -> None:
        self._about.setText(about)
        self._threshold_row.setVisible(bool(about))
        self.sort_button.setVisible(bool(about))
        set_quietly(self.threshold, round(100 * threshold))
        self._threshold_value.setText(f"{threshold:.2f}")
