"""The Locate workspace's settings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel, QWidget

from kernelscope.core.settings import ADVANCED, Setting
from kernelscope.data.image import Image
from kernelscope.localisation.settings import LOWEST_SCORE
from kernelscope.workflows.images import ImageReading
from kernelscope_app.state.operations.locate import Training
from kernelscope_app.state.sections import ImageMarks, LocateSection, Marks
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.viewer.source_section import SourceSection
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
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
    slider,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group, set_quietly
from kernelscope_app.ui.workspaces.locate import wording
from kernelscope_app.ui.workspaces.locate.class_table import ClassTable

if TYPE_CHECKING:
    from kernelscope.localisation.detector import Detector

_MAIN = ("scale", "turns")
_ABOUT_THRESHOLD = "Found boxes of the chosen class that score less are left out."


def _check_box_for(setting: Setting) -> QCheckBox:
    box = QCheckBox(setting.title)
    box.setToolTip(tip(setting.help))
    return box


def _align_titles(*forms: QWidget) -> None:
    titles = [title for each in forms for title in each.findChildren(QLabel)]
    widest = max(title.sizeHint().width() for title in titles)
    for title in titles:
        title.setMinimumWidth(widest)


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo

    def __init__(self, features: FeaturesField) -> None:
        super().__init__()
        self._features = features
        self.classes = ClassTable()
        self.add_button = flat_button("Add Class")
        self.empty = _check_box_for(Marks.declared()["empty"])
        self.test = _check_box_for(ImageMarks.declared()["test"])
        self._counts = label(role="muted", wrap=True)
        self._about = label(role="muted", wrap=True)
        self.boxes_button = menu_button(
            "More", about="Import boxes, edit classes, or choose test images."
        )
        self._sought: list[str | None] = []  # what the entries of `_finds` stand for
        self._finds = QComboBox()
        self._finds.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._finds.setToolTip(tip("What the next detector is trained to find."))
        self._finds.activated.connect(self._on_finds)
        self._finds_row = panel(form(("Finds", self._finds)))
        self.source = SourceSection()
        declared = LocateSection.declared()
        self._main = SettingsForm([declared[name] for name in _MAIN])
        advanced = [each for each in in_group(ADVANCED, LocateSection) if each.name not in _MAIN]
        self._advanced = SettingsForm(advanced)
        for each in (features, self._main, self._advanced):
            each.edited.connect(self.edited)
        threshold = LocateSection.declared()["threshold"]
        self.threshold = slider(threshold.title, _ABOUT_THRESHOLD, maximum=95, page=5)
        self.threshold.setMinimum(round(100 * LOWEST_SCORE))
        self._threshold_value = label()
        self._threshold_colour = label()
        self._threshold_row = panel(
            row(
                label(threshold.title),
                self._threshold_colour,
                (self.threshold, 1),
                self._threshold_value,
            )
        )
        self.load_button = button("Load…", about="Open a saved detector, or drop it on the window.")
        self.train_button = button("Train", about="Learn from the boxes (Ctrl+T)", role="primary")
        self.export_button = menu_button(
            "Export", about="The detector, its finds or your boxes (Ctrl+E)"
        )
        self.sort_button = button(
            "Sort into Kinds", about="Map the boxes of all open images in Embed."
        )
        self.outline_button = button(
            "Outline and Measure",
            about="Turn the boxes into outlines, and measure them in Objects.",
        )
        boxes = row(label("Boxes", role="heading"), STRETCH, self.add_button, self.boxes_button)
        detector = row(label("Detector", role="heading"), STRETCH, self.load_button)
        sections = (
            column(
                boxes,
                self.classes,
                self._threshold_row,
                self.empty,
                self.test,
                self._counts,
                spacing=4,
            ),
            column(detector, features, self._finds_row, self._main, spacing=4),
            column(self.outline_button, self.sort_button, self._about, spacing=4),
            self.source,
            Fold("Advanced", column(self._advanced)),
        )
        _align_titles(features.form, self._finds_row, self._main)
        self.fill(sections, self.train_button, self.export_button)

    def _on_finds(self, index: int) -> None:
        self.edited.emit({"label": self._sought[index], "all_classes": False}, "Change Class")

    def show_training(self, training: Training, class_names: Sequence[str]) -> None:
        for each in (self._features.form, self._main, self._advanced):
            each.show_settings(training.section)
        sought = [None, *class_names]
        if sought != self._sought:
            self._sought = sought
            self._finds.clear()
            self._finds.addItems(["All classes", *(f"Only {name}" for name in class_names)])
        self._finds.setCurrentIndex(sought.index(training.spec.label))
        self._finds_row.setVisible(len(class_names) > 1 or training.spec.label is not None)
        self._counts.setText(wording.examples(training))

    def show_image(self, image: Image | None, reading: ImageReading) -> None:
        """Without an image the controls stay, so that a choice that failed can be taken back."""
        if image is not None:
            self.source.show_image(image)
        self.source.show_reading(reading)

    def show_marks(self, marks: Marks, is_test: bool, editable: bool) -> None:
        self.classes.setEnabled(editable)
        self.empty.setChecked(marks.holds_nothing)
        self.empty.setEnabled(editable and not marks.annotation.boxes)
        self.test.setChecked(is_test)

    def show_detector(
        self, detector: "Detector | None", training: Training, chosen_class: str
    ) -> None:
        self._about.setText(wording.about_detector(detector, training))
        self._about.setToolTip(tip(wording.about_fit(detector)))
        for each in (self._about, self._threshold_row, self.sort_button):
            each.setVisible(detector is not None)
        if detector is None:
            return
        name = chosen_class if len(detector.classes) > 1 else detector.label
        threshold = training.section.spec.search.threshold_of(name)
        self._threshold_colour.setPixmap(self.classes.swatch_of(name))
        self._threshold_row.setEnabled(name in detector.classes)
        set_quietly(self.threshold, round(100 * threshold))
        self._threshold_value.setText(f"{threshold:.2f}")
