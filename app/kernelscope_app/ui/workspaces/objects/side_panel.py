"""The Objects workspace's settings."""

from collections.abc import Sequence
from typing import cast

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QBoxLayout, QCheckBox, QFormLayout, QLabel, QWidget

from kernelscope.core.settings import ADVANCED
from kernelscope.data.axes import DEPTH, TIME, Series
from kernelscope.measurement.settings import FILTERS, GROWTH
from kernelscope.measurement.units import spacing_of
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.workflows.objects import ObjectsSpec
from kernelscope_app.state.operations.objects import ObjectsWork, takes_boxes
from kernelscope_app.state.sections import ObjectsSection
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
    row,
    tip,
)
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group
from kernelscope_app.ui.workspaces.objects.fields import ChannelField, QuantityField
from kernelscope_app.ui.workspaces.objects.wording import ModelWords

_DECLARED = ObjectsSpec.declared()
_CHANNELS = {
    "channel": "The channel that shows the objects. All channels are measured.",
    "brightness_channel": "The channel that the limits on brightness apply to.",
    "spot_channel": "Count this channel's bright spots in each object, cell or ring.",
}
_SPACING_UNITS = {"pixel_size": "um", "z_step": "um", "time_step": "s"}
_FILTER_TITLES = {  # for flat objects and for whole ones
    "min_area": ("Least area ({unit})", "Least volume ({unit})"),
    "max_area": ("Greatest area ({unit})", "Greatest volume ({unit})"),
    "min_circularity": ("Least circularity", "Least sphericity"),
}
_OF_SPOTS = ("spot_size", "spot_threshold")
_FILTERS_TITLE = "Filters"


def _rows_of(settings: SettingsForm) -> QFormLayout:
    rows = settings.layout()
    assert isinstance(rows, QFormLayout)
    return rows


def _insert(settings: SettingsForm, place: int, title: str, field: QWidget) -> None:
    field.setAccessibleName(title)
    _rows_of(settings).insertRow(place, title, field)


def _show_title(settings: SettingsForm, name: str, text: str) -> None:
    title = _rows_of(settings).labelForField(settings.fields[name])
    assert isinstance(title, QLabel)
    title.setText(text)


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo
    refused = Signal(object)  # a notice

    def __init__(self, features: FeaturesField) -> None:
        super().__init__()
        self._features = features
        self._channels = {
            name: ChannelField(_DECLARED[name], about) for name, about in _CHANNELS.items()
        }
        self._finding = SettingsForm([_DECLARED["diameter"]])
        self._filters, self._growth, self._advanced = (
            SettingsForm(
                each for each in in_group(group, ObjectsSpec) if each.name not in _CHANNELS
            )
            for group in (FILTERS, GROWTH, ADVANCED)
        )
        self._forms = (self._finding, self._filters, self._growth, self._advanced)
        self._spacing = {
            name: QuantityField(_DECLARED[name], unit) for name, unit in _SPACING_UNITS.items()
        }
        features.edited.connect(self.edited)
        for each in self._forms:
            each.edited.connect(self.edited)
        for quantity in self._spacing.values():
            quantity.edited.connect(self.edited)
            quantity.refused.connect(self.refused)
        for field in self._channels.values():
            field.edited.connect(self.edited)
        self._place_channel(self._finding, "channel", before=None)
        self._place_channel(self._filters, "brightness_channel", before="exclude_border")
        self._place_channel(self._growth, "spot_channel", before="spot_size")
        no_filters = {each.name: each.default for each in in_group(FILTERS, ObjectsSpec)}
        clear = button("Clear Filters", lambda: self.edited.emit(no_filters, "Clear Filters"))
        reset = button(
            "Restore Defaults",
            lambda: self.edited.emit(self._advanced.defaults, "Restore Defaults"),
        )
        self._filter_fold = Fold(_FILTERS_TITLE, column(self._filters, clear))
        sections = (
            self._finding_section(),
            self._teaching_section(),
            self._filter_fold,
            Fold("Cells and spots", column(self._growth)),
            Fold("Advanced", column(self._advanced, reset)),
        )
        self.train_button = button(
            "Train", about="Learn from the corrections, checked areas and examples (Ctrl+T)"
        )
        self.train_button.setShortcut("Ctrl+T")
        self.export_button = button(
            "Export…", about="Tables, label images and outlines (Ctrl+E)", role="primary"
        )
        self.sort_button = button(
            "Sort into Kinds",
            about="Map the objects of all open images in Embed. Label a few there, and the rest "
            "are sorted and counted.",
        )
        self.fill(sections, self.train_button, self.export_button)
        sorting = row(self.sort_button)
        sorting.setContentsMargins(10, 6, 10, 0)
        cast(QBoxLayout, self.layout()).insertLayout(1, sorting)

    def _place_channel(self, settings: SettingsForm, name: str, before: str | None) -> None:
        place = list(settings.fields).index(before) if before else -1
        _insert(settings, place, _DECLARED[name].title, self._channels[name])

    def _finding_section(self) -> QFormLayout:
        _show_title(self._finding, "diameter", "Diameter (px)")
        for field in self._spacing.values():
            _insert(self._finding, -1, field.setting.title, field)
        flat = _DECLARED["flat"]
        self._flat = QCheckBox(flat.title)
        self._flat.setToolTip(tip(flat.help))
        self._flat.clicked.connect(lambda on: self.edited.emit({"flat": on}, flat.title.title()))
        _rows_of(self._finding).addRow(self._flat)
        self.model_button = menu_button(
            "Model",
            about="Save or open a model, go back to the built-in one, or take masks or boxes.",
        )
        self._source = label(role="muted", wrap=True)
        section = form()
        section.addRow(row(label("Find", role="heading"), STRETCH, self.model_button))
        section.addRow(self._source)
        section.addRow(self._finding)
        return section

    def _teaching_section(self) -> QFormLayout:
        self.examples_button = menu_button("Examples", about="Learn from images with masks.")
        self._examples = label(role="muted", wrap=True)
        self.is_right = QCheckBox("This image is right")
        self.is_right.setToolTip(
            tip("Every object is outlined as it should be, so all of the image can teach.")
        )
        self.suggest_button = button("", about="Where a correction would teach the most (N)")
        self._score = label(wrap=True)
        self._score.setToolTip(
            tip(
                "F1 is 100% when every object is found once and nothing else is. An outline counts "
                "as found when it overlaps the right one by more than half."
            )
        )
        self._caution = label(role="caution", wrap=True)
        section = form()
        section.addRow(row(label("Teach", role="heading"), STRETCH, self.examples_button))
        parts = (self._examples, self.suggest_button, self.is_right, self._features)
        for part in (*parts, self._score, self._caution):
            section.addRow(part)
        self._teaching = section
        return section

    def show_settings(
        self, section: ObjectsSection, work: ObjectsWork, detection: Detection | None
    ) -> None:
        spec = section.spec
        for each in (self._features.form, *self._forms):
            each.show_settings(spec)
        diameter = self._finding.fields["diameter"]
        estimate = detection.diameter if detection and spec.finding.diameter is None else 0
        unset = f"auto: {estimate:.0f}" if estimate else "auto"
        if diameter.specialValueText() != unset:
            diameter.setSpecialValueText(unset)
        diameter.setEnabled(not (section.masks or section.boxes))
        series = work.series
        if series:
            self._show_spacing(spec, series, work.is_volume)
        self._flat.setChecked(work.spec.finding.flat)
        self._flat.setEnabled(not takes_boxes(section))
        names = series.channel_names if series else ()
        self._show_channels(spec, names, detection, of_boxes=takes_boxes(section))
        self._growth.set_row_visible("grow_distance", spec.growth.grow != "none")
        for name in _OF_SPOTS:
            self._growth.set_row_visible(name, spec.growth.spot_channel is not None)
        in_force = len(spec.filters.changed_values().keys() - {"brightness_channel"})
        title = f"{_FILTERS_TITLE} ({in_force} on)" if in_force else _FILTERS_TITLE
        self._filter_fold.toggle.setText(title)

    def _show_spacing(self, spec: ObjectsSpec, series: Series, is_volume: bool) -> None:
        measuring = spec.measuring
        z, _, x, unit = series.spacing or (None, None, None, "")
        self._spacing["pixel_size"].show_value(measuring.pixel_size, x, unit)
        self._spacing["z_step"].show_value(measuring.z_step, z, unit)
        self._spacing["time_step"].show_value(measuring.time_step, series.time_step, "s")
        rows = _rows_of(self._finding)
        rows.setRowVisible(self._spacing["z_step"], is_volume)
        rows.setRowVisible(self._spacing["time_step"], series.size(TIME) > 1)
        rows.setRowVisible(self._flat, series.size(DEPTH) > 1)
        spacing, _ = spacing_of(series.spacing, measuring)
        size_unit = "µm²" if spacing else "px"
        if is_volume:
            size_unit = "µm³" if spacing and spacing.z else "voxels"
        for name, (flat_title, whole_title) in _FILTER_TITLES.items():
            title = whole_title if is_volume else flat_title
            _show_title(self._filters, name, title.format(unit=size_unit))
        self.is_right.setText(f"This {'plane' if is_volume else 'image'} is right")

    def _show_channels(
        self, spec: ObjectsSpec, names: Sequence[str], detection: Detection | None, of_boxes: bool
    ) -> None:
        guessed = detection.channel if detection and spec.finding.channel is None else ""
        automatic = f"auto: {guessed}" if guessed else "auto"
        title = _rows_of(self._finding).labelForField(self._channels["channel"])
        assert isinstance(title, QLabel)
        title.setText("Outline in" if of_boxes else _DECLARED["channel"].title)
        for name, chosen, unset in (
            ("channel", spec.finding.channel, "All channels" if of_boxes else automatic),
            ("brightness_channel", spec.filters.brightness_channel, "All channels"),
            ("spot_channel", spec.growth.spot_channel, "None"),
        ):
            self._channels[name].show_channels(names, chosen, unset)
        if names:
            is_a_choice = len(names) > 1 or spec.finding.channel is not None
            _rows_of(self._finding).setRowVisible(self._channels["channel"], is_a_choice)

    def show_teaching(self, words: ModelWords, suggestion: str, is_right: bool) -> None:
        self._source.setText(words.source)
        self._examples.setText(words.examples)
        for line, text in ((self._score, words.score), (self._caution, words.caution)):
            line.setText(text)
            self._teaching.setRowVisible(line, bool(text))
        if self.suggest_button.text() != suggestion:
            self.suggest_button.setText(suggestion)
            self.suggest_button.setShortcut("N")  # a new text clears it
        self.is_right.setChecked(is_right)
