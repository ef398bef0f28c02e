"""The Segment workspace's settings."""

import math
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QGridLayout,
    QPushButton,
    QSpinBox,
    QWidget,
)

from kernelscope.core.settings import Choice
from kernelscope.numerics.sums.names import METHODS
from kernelscope.segmentation.settings import ADVANCED, REGIONS, SOLVER, SegmentSettings
from kernelscope_app.ui.shell.features_field import FeaturesField
from kernelscope_app.ui.widgets.basic import (
    STRETCH,
    Fold,
    SideFrame,
    button,
    column,
    form,
    label,
    no_mnemonic,
    panel,
    row,
    slider,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, field_for, set_quietly
from kernelscope_app.ui.workspaces.segment.class_list import ClassList
from kernelscope_app.ui.workspaces.segment.runs import Entry
from kernelscope_app.ui.workspaces.segment.view_choice import MODES, ViewChoice

if TYPE_CHECKING:
    import kernelscope as ks

# Every count at first, then growing steps: the low end is where one region more matters.
SLIDER_COUNTS = (*range(1, 41), *(round(40 * 1.108**step) for step in range(1, 26)))


_COMPARE = Choice(
    "Beside it",
    "Also segment by this method, and show both with their times and agreement.",
    {"": "Nothing", **METHODS},
)


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo
    regions_chosen = Signal(object)  # a count, or None for automatic
    view_changed = Signal()

    def __init__(self, features: FeaturesField) -> None:
        super().__init__()
        self._features, self.classes = features, ClassList()
        self._opacities = {mode: opacity for mode, (opacity, _) in MODES.items()}
        self._channel_names: tuple[str, ...] = ()
        self.channels: list[QCheckBox] = []
        self.advanced = SettingsForm(ADVANCED)
        self.advanced.edited.connect(self.edited)
        self.reset = button("Restore Defaults", self._restore_defaults)
        self.solver = SettingsForm({**SOLVER, "compare": _COMPARE})
        self.solver.edited.connect(self.edited)
        self.solver_fold = Fold("Graph and method", column(self.solver))
        self.fold = Fold("Advanced", column(self.advanced, self.reset))
        sections = (
            features,
            self.classes,
            self._regions_section(),
            self._view_section(),
            self._source_section(),
            self.solver_fold,
            self.fold,
        )
        self.run_button = QPushButton("Segment")
        self.run_button.setToolTip(tip("Read the file and segment it again (Ctrl+R)"))
        self.export_button = QPushButton("Export…")
        self.export_button.setProperty("role", "primary")
        self.export_button.setToolTip(tip("Labels, overlay, masks and a table of regions (Ctrl+E)"))
        self.fill(sections, self.run_button, self.export_button)

    def _regions_section(self) -> QWidget:
        self.slider = slider(
            "Regions", "Fewer or more regions, at once.", len(SLIDER_COUNTS) - 1, 3
        )
        self.slider.valueChanged.connect(lambda i: self.regions_chosen.emit(SLIDER_COUNTS[i]))
        self.count = field_for(REGIONS)
        self.count.setFixedWidth(72)
        self.count.valueChanged.connect(self.regions_chosen.emit)
        self.automatic = QCheckBox("Automatic")
        self.automatic.setToolTip(tip("Choose the number of regions from the image."))
        self.automatic.clicked.connect(
            lambda on: self.regions_chosen.emit(None if on else self.count.value())
        )
        heading = row(label("Regions", "heading"), STRETCH, self.automatic)
        self._regions = panel(column(heading, row((self.slider, 1), self.count)))
        return self._regions

    def _view_section(self) -> QWidget:
        self._group, grid = QButtonGroup(self), QGridLayout()
        grid.setSpacing(4)
        self.modes = {}
        for index, (mode, (_, explanation)) in enumerate(MODES.items()):
            choice = self.modes[mode] = QPushButton(mode)
            choice.setCheckable(True)
            choice.setChecked(index == 0)
            choice.setToolTip(tip(explanation))
            self._group.addButton(choice, index)
            grid.addWidget(choice, *divmod(min(index, 3), 2))  # the last two take turns
        self._group.idToggled.connect(lambda _, on: self._on_mode() if on else None)
        self.opacity = slider("Opacity", "At zero you see the plain image.", 100, 10)
        self.opacity.valueChanged.connect(self._on_opacity)
        self.eigenvector = QComboBox()
        self.eigenvector.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.eigenvector.currentIndexChanged.connect(self.view_changed)
        self._view_form = form(("Opacity", self.opacity), ("Show", self.eigenvector))
        section = panel(column(label("View", "heading"), grid, self._view_form))
        self._on_mode()
        return section

    def _source_section(self) -> QWidget:
        self.page = QSpinBox(minimum=1, prefix="Page ")
        self.page.setKeyboardTracking(False)
        self.page.setAccessibleName("Page")
        self.page.valueChanged.connect(lambda page: self.edited.emit({"page": page}, "Change Page"))
        self._facts = label(role="muted", wrap=True)
        self._channel_boxes = column(spacing=2)
        self._source = panel(
            column(label("Image", "heading"), self._facts, self.page, self._channel_boxes)
        )
        return self._source

    @property
    def view_choice(self) -> ViewChoice:
        mode = list(MODES)[self._group.checkedId()]
        return ViewChoice(mode, self._opacities[mode], max(0, self.eigenvector.currentIndex()))

    def _on_mode(self) -> None:
        mode, opacity, *_ = self.view_choice
        set_quietly(self.opacity, round(100 * opacity))
        self._view_form.setRowVisible(self.eigenvector, mode == "Eigenvectors")
        self.view_changed.emit()

    def _on_opacity(self, percent: int) -> None:
        self._opacities[self.view_choice.mode] = percent / 100
        self.view_changed.emit()

    @property
    def overlay_opacity(self) -> float:
        return self._opacities["Overlay"]

    def _restore_defaults(self) -> None:
        defaults = {name: getattr(SegmentSettings, name) for name in ADVANCED}
        self.edited.emit(defaults, "Restore Defaults")

    def show_entry(self, entry: Entry, compare: str, tool: str) -> None:
        self._features.form.show_values(entry.request.values())
        painted = bool(entry.strokes or entry.classes)
        self.classes.setVisible(painted or tool in ("Brush", "Eraser", "Fill"))
        self._regions.setVisible(self.classes.isHidden() or tool in ("Fill", "Merge"))
        for mode, offered in (("Eigenvectors", not painted), ("Uncertainty", painted)):
            self.modes[mode].setVisible(offered)
            if not offered and self.modes[mode].isChecked():
                self.modes["Overlay"].setChecked(True)
        self.solver.show_values(entry.request.values() | {"compare": compare})
        self.advanced.show_values(entry.request.values())
        self.automatic.setChecked(entry.request.settings.regions is None)
        self._regions.setEnabled(entry.loaded is not None)
        if entry.counts and (regions := entry.regions):
            reachable = [count for count in SLIDER_COUNTS if count <= entry.counts[1]]
            with QSignalBlocker(self.slider):
                self.slider.setMaximum(len(reachable) - 1)
            nearest = min(reachable, key=lambda count: abs(math.log(count / regions)))
            set_quietly(self.slider, reachable.index(nearest))
            set_quietly(self.count, entry.request.settings.regions or regions)
        self._source.setVisible(entry.loaded is not None)
        if entry.loaded:
            self._show_source(entry.loaded.image, entry)
        if entry.solved:
            self._list_eigenvectors(entry.solved.result.eigenvalues.tolist())

    def _list_eigenvectors(self, values: list[float]) -> None:
        names = ["2 to 4 as colour", *(f"{i + 1}  (λ = {v:.4f})" for i, v in enumerate(values))]
        box = self.eigenvector
        if names != [box.itemText(index) for index in range(box.count())]:
            with QSignalBlocker(box):
                chosen = min(max(0, box.currentIndex()), len(values))
                box.clear()
                box.addItems(names)
                box.setCurrentIndex(chosen)

    def _show_source(self, image: "ks.Image", entry: Entry) -> None:
        facts = f"{image.width:,} × {image.height:,}, {image.format}, {image.pixels.dtype}"
        if size := image.pixel_size:
            facts += f"\nPixel size {size.x:.4g} × {size.y:.4g} {size.unit}"
        self._facts.setText(facts)
        self.page.setVisible(image.pages > 1)
        with QSignalBlocker(self.page):
            self.page.setMaximum(image.pages)
            if self.page.suffix() != (suffix := f" of {image.pages}"):
                self.page.setSuffix(suffix)
        set_quietly(self.page, entry.request.page)
        names = image.available_channels if len(image.available_channels) > 1 else ()
        if names != self._channel_names:
            self._list_channels(names)
        used = image.channel_names
        if entry.loaded and entry.loaded.source[0] != entry.request.reading:  # not yet read
            asked = entry.request.channels or names
            used = tuple(name for i, name in enumerate(names) if name in asked or i + 1 in asked)
        for name, box in zip(names, self.channels, strict=True):
            box.setChecked(name in used)
            box.setEnabled((name,) != used)  # one must stay

    def _list_channels(self, names: tuple[str, ...]) -> None:
        for box in self.channels:
            box.hide()
            box.deleteLater()
        self._channel_names, self.channels = names, [QCheckBox(no_mnemonic(n)) for n in names]
        for name, box in zip(names, self.channels, strict=True):
            box.setToolTip(tip(f"Use and show the channel '{name}'."))
            box.clicked.connect(self._pick_channels)
            self._channel_boxes.addWidget(box)

    def _pick_channels(self) -> None:
        picked = [index + 1 for index, box in enumerate(self.channels) if box.isChecked()]
        every = len(picked) == len(self.channels)
        self.edited.emit({"channels": None if every else picked}, "Change Channels")
