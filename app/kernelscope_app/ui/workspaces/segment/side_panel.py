"""The Segment workspace's settings."""

import math

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QComboBox, QGridLayout, QWidget

from kernelscope.core.settings import ADVANCED
from kernelscope.segmentation.settings import CUTTING_OUT, SOLVER
from kernelscope.workflows.segment import OverlaySettings
from kernelscope_app.state.operations.segment import SegmentState
from kernelscope_app.state.sections import SegmentSection
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.viewer.source_section import SourceSection
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
    Fold,
    SideFrame,
    button,
    column,
    form,
    label,
    panel,
    row,
    slider,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, field_for, in_group, set_quietly
from kernelscope_app.ui.workspaces.segment.class_list import ClassList
from kernelscope_app.ui.workspaces.segment.view_choice import Mode, ToolKind, ViewChoice

# Every count at first, then growing steps: the low end is where one region more matters.
SLIDER_COUNTS = (*range(1, 41), *(round(40 * 1.108**step) for step in range(1, 26)))
# Row and column of each mode's button. Eigenvectors and Uncertainty take turns.
_MODE_PLACES = {
    Mode.OVERLAY: (0, 0),
    Mode.BORDERS: (0, 1),
    Mode.MEAN_COLOURS: (1, 0),
    Mode.EIGENVECTORS: (1, 1),
    Mode.UNCERTAINTY: (1, 1),
    Mode.CUT_OUT: (2, 0, 1, 2),
}


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo
    regions_chosen = Signal(object)  # a count, or None for automatic
    view_changed = Signal()

    def __init__(self, features: FeaturesField) -> None:
        super().__init__()
        self.classes = ClassList()
        self._features = features
        self._source = SourceSection()
        self._shown_item_id: int | None = None
        self._opacities = {mode: mode.value.first_opacity for mode in Mode}
        self._advanced = SettingsForm(in_group(ADVANCED, SegmentSection))
        self._solver = SettingsForm(in_group(SOLVER, SegmentSection))
        self._cutting_out = SettingsForm(in_group(CUTTING_OUT, SegmentSection))
        self._forms = (self._advanced, self._solver, self._cutting_out)
        for each in (features, self.classes, self._source, *self._forms):
            each.edited.connect(self.edited)
        reset = button(
            "Restore Defaults",
            lambda: self.edited.emit(self._advanced.defaults, "Restore Defaults"),
        )
        self._regions = self._regions_section()
        sections = (
            features,
            self.classes,
            self._regions,
            self._view_section(),
            self._source,
            Fold("Graph and method", column(self._solver)),
            Fold("Advanced", column(self._advanced, reset)),
        )
        self.run_button = button("Segment", about="Read the file and segment it again (Ctrl+R)")
        self.export_button = button(
            "Export…",
            about="Labels, overlay, masks, cut-outs and tables (Ctrl+E)",
            role="primary",
        )
        self.fill(sections, self.run_button, self.export_button)

    def _regions_section(self) -> QWidget:
        self.slider = slider(
            "Regions", "Fewer or more regions, at once.", maximum=len(SLIDER_COUNTS) - 1, page=3
        )
        self.slider.valueChanged.connect(lambda i: self.regions_chosen.emit(SLIDER_COUNTS[i]))
        self._count = field_for(SegmentSection.declared()["regions"])
        self._count.setFixedWidth(72)
        self._count.valueChanged.connect(self.regions_chosen.emit)
        self._automatic = QCheckBox("Automatic")
        self._automatic.setToolTip(tip("Choose the number of regions from the image."))
        self._automatic.clicked.connect(
            lambda on: self.regions_chosen.emit(None if on else self._count.value())
        )
        heading = row(label("Regions", role="heading"), STRETCH, self._automatic)
        return panel(column(heading, row((self.slider, 1), self._count)))

    def _view_section(self) -> QWidget:
        self._mode_group = QButtonGroup(self)
        self._mode_buttons = {}
        grid = QGridLayout()
        grid.setSpacing(4)
        for index, mode in enumerate(Mode):
            choice = self._mode_buttons[mode] = button(mode.value.title, about=mode.value.help)
            choice.setCheckable(True)
            choice.setChecked(mode is Mode.OVERLAY)
            self._mode_group.addButton(choice, index)
            grid.addWidget(choice, *_MODE_PLACES[mode])
        self._mode_group.idToggled.connect(self._on_mode)
        self._opacity = slider("Opacity", "At zero you see the plain image.", maximum=100, page=10)
        self._opacity.valueChanged.connect(self._on_opacity)
        self._eigenvector = QComboBox()
        self._eigenvector.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._eigenvector.currentIndexChanged.connect(self.view_changed)
        self._view_form = form(("Opacity", self._opacity), ("Show", self._eigenvector))
        heading = label("View", role="heading")
        section = panel(column(heading, grid, self._cutting_out, self._view_form))
        self._show_mode()
        return section

    @property
    def view_choice(self) -> ViewChoice:
        mode = list(Mode)[self._mode_group.checkedId()]
        eigenvector = max(0, self._eigenvector.currentIndex())
        return ViewChoice(mode, opacity=self._opacities[mode], eigenvector=eigenvector)

    @property
    def overlay(self) -> OverlaySettings:
        return OverlaySettings(opacity=self._opacities[Mode.OVERLAY])

    def _on_mode(self, _index: int, on: bool) -> None:
        if on:
            self._show_mode()
            self.view_changed.emit()

    def _show_mode(self) -> None:
        choice = self.view_choice
        set_quietly(self._opacity, round(100 * choice.opacity))
        self._view_form.setRowVisible(self._eigenvector, choice.mode is Mode.EIGENVECTORS)
        self._cutting_out.setVisible(choice.mode is Mode.CUT_OUT)

    def _on_opacity(self, percent: int) -> None:
        self._opacities[self.view_choice.mode] = percent / 100
        self.view_changed.emit()

    def show_state(self, state: SegmentState, tool: ToolKind) -> None:
        section = state.work.section
        for each in (self._features.form, *self._forms):
            each.show_settings(section)
        painted = state.work.classes is not None
        self.classes.setVisible(painted or tool.edits_strokes)
        self._regions.setVisible(self.classes.isHidden() or tool.picks_regions)
        offers = {Mode.EIGENVECTORS: not painted, Mode.UNCERTAINTY: painted, Mode.CUT_OUT: painted}
        for mode, offered in offers.items():
            self._mode_buttons[mode].setVisible(offered)
            if not offered and self._mode_buttons[mode].isChecked():
                self._mode_buttons[Mode.OVERLAY].setChecked(True)
        self._show_region_count(state)
        if state.picture:
            self._shown_item_id = state.work.item.id
            self._source.show_image(state.picture.image)
        # It stays while another page of the same file is read, so that paging can go on.
        self._source.setVisible(self._shown_item_id == state.work.item.id)
        self._source.show_reading(state.spec.reading)
        if state.regions:
            self._list_eigenvectors(state.regions.regions.eigenvalues.tolist())

    def _show_region_count(self, state: SegmentState) -> None:
        asked = state.spec.cut.regions
        self._automatic.setChecked(asked is None)
        self._regions.setEnabled(state.picture is not None)
        shown = state.region_count
        if state.region_counts is None or not shown:
            return
        reachable = [count for count in SLIDER_COUNTS if count <= state.region_counts.most]
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(len(reachable) - 1)
        nearest = min(reachable, key=lambda count: abs(math.log(count / shown)))
        set_quietly(self.slider, reachable.index(nearest))
        set_quietly(self._count, asked or shown)

    def _list_eigenvectors(self, values: list[float]) -> None:
        names = ["2 to 4 as colour", *(f"{i + 1}  (λ = {v:.4f})" for i, v in enumerate(values))]
        box = self._eigenvector
        if names != [box.itemText(index) for index in range(box.count())]:
            with QSignalBlocker(box):
                chosen = min(max(0, box.currentIndex()), len(values))
                box.clear()
                box.addItems(names)
                box.setCurrentIndex(chosen)
