"""The Objects workspace's settings."""

from typing import cast

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QBoxLayout, QCheckBox, QFormLayout, QLabel, QSpinBox, QWidget

from kernelscope.core.settings import ADVANCED
from kernelscope.data.image import Image
from kernelscope.measurement.settings import FILTERS, GROWTH
from kernelscope.measurement.units import pixel_size_of
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.workflows.objects import ObjectsSpec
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
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group, set_quietly
from kernelscope_app.ui.workspaces.objects.fields import ChannelField, PixelSizeField
from kernelscope_app.ui.workspaces.objects.wording import ModelWords

_DECLARED = ObjectsSpec.declared()
_CHANNELS = {
    "channel": "The channel that shows the objects. All channels are measured.",
    "brightness_channel": "The channel that the limits on brightness apply to.",
    "spot_channel": "Count this channel's bright spots in each object, cell or ring.",
}
_OF_AREA = ("min_area", "max_area")
_OF_SPOTS = ("spot_size", "spot_threshold")
_FILTERS_TITLE = "Filters"


def _rows_of(settings: SettingsForm) -> QFormLayout:
    rows = settings.layout()
    assert isinstance(rows, QFormLayout)
    return rows


def _insert(settings: SettingsForm, place: int, title: str, field: QWidget) -> None:
    field.setAccessibleName(title)
    _rows_of(settings).insertRow(place, title, field)


def _show_unit(settings: SettingsForm, name: str, unit: str) -> None:
    title = _rows_of(settings).labelForField(settings.fields[name])
    assert isinstance(title, QLabel)
    title.setText(f"{_DECLARED[name].title} ({unit})")


class SidePanel(SideFrame):
    edited = Signal(object, str)  # changed values; a title for Undo
    page_chosen = Signal(int)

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
        self.pixel_size = PixelSizeField(_DECLARED["pixel_size"])
        for each in (features, self.pixel_size, *self._forms):
            each.edited.connect(self.edited)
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
        _show_unit(self._finding, "diameter", "px")
        self._page = QSpinBox(minimum=1)
        self._page.setKeyboardTracking(False)
        self._page.setToolTip(tip("Each page has its own corrections. The shown one is exported."))
        self._page.valueChanged.connect(self.page_chosen)
        _insert(self._finding, -1, self.pixel_size.setting.title, self.pixel_size)
        _insert(self._finding, -1, "Page", self._page)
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
        self, section: ObjectsSection, image: Image | None, detection: Detection | None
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
        self.pixel_size.show_size(spec.measuring.pixel_size, image.pixel_size if image else None)
        if image:
            area_unit = "µm²" if pixel_size_of(image, spec.measuring.pixel_size)[0] else "px"
            for name in _OF_AREA:
                _show_unit(self._filters, name, area_unit)
        self._show_channels(spec, image, detection, of_boxes=section.boxes and not section.masks)
        self._growth.set_row_visible("grow_distance", spec.growth.grow != "none")
        for name in _OF_SPOTS:
            self._growth.set_row_visible(name, spec.growth.spot_channel is not None)
        in_force = len(spec.filters.changed_values().keys() - {"brightness_channel"})
        title = f"{_FILTERS_TITLE} ({in_force} on)" if in_force else _FILTERS_TITLE
        self._filter_fold.toggle.setText(title)

    def _show_channels(
        self, spec: ObjectsSpec, image: Image | None, detection: Detection | None, of_boxes: bool
    ) -> None:
        names = image.channel_names if image else ()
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
        if image:
            is_a_choice = len(names) > 1 or spec.finding.channel is not None
            _rows_of(self._finding).setRowVisible(self._channels["channel"], is_a_choice)

    def show_page(self, page: int, image: Image | None) -> None:
        """The field stays as it is while another page is read, so that paging can go on."""
        if image:
            _rows_of(self._finding).setRowVisible(self._page, image.pages > 1)
        pages = image.pages if image else max(self._page.maximum(), page)
        if self._page.maximum() != pages:
            with QSignalBlocker(self._page):
                self._page.setMaximum(pages)
                self._page.setSuffix(f" of {pages}")
        set_quietly(self._page, page)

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
