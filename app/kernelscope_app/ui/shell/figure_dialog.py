"""Asks for a figure's format and size, and remembers them."""

import json
from collections.abc import Callable
from contextlib import suppress

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from kernelscope.core.setting_kinds import Choice
from kernelscope.core.settings import MAIN, Setting
from kernelscope.render.figures.settings import FORMATS, FigureSettings
from kernelscope_app.ui.widgets.basic import column, label
from kernelscope_app.ui.widgets.fields import SettingsForm

_SIZE_KEY = "figures/size"
_FORMAT_KEY = "figures/format"
_MM_PER_INCH = 25.4
_FORMAT = Setting(
    name="format",
    default=".png",
    kind=Choice(FORMATS),
    title="Format",
    help="In SVG and PDF, lines stay sharp and text can be edited.",
    group=MAIN,
)


def remembered_figure(preferences: QSettings) -> FigureSettings:
    with suppress(ValueError, TypeError, AttributeError):  # edited, or from another version
        return FigureSettings().with_values(json.loads(str(preferences.value(_SIZE_KEY, "{}"))))
    return FigureSettings()


def remember_figure(preferences: QSettings, figure: FigureSettings) -> None:
    preferences.setValue(_SIZE_KEY, json.dumps(figure.changed_values()))


class FigureDialog(QDialog):
    def __init__(
        self,
        window: QWidget,
        preferences: QSettings,
        then: Callable[[FigureSettings, str], object],
        *,
        suffix: str | None,
        has_pictures: bool,
    ) -> None:
        """`then` gets the settings and the format's suffix. None starts at the last format."""
        super().__init__(window)
        self.setWindowTitle("Save Figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._preferences = preferences
        self._then = then
        self._has_pictures = has_pictures
        self._form = SettingsForm([_FORMAT, *FigureSettings.declared().values()])
        self._form.show_settings(remembered_figure(preferences))
        self._form.set_row_visible("thumbnails", has_pictures)
        suffix = suffix or str(preferences.value(_FORMAT_KEY))
        self._form.fields["format"].setValue(suffix if suffix in FORMATS else _FORMAT.default)
        self._outcome = label(role="muted")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Save…", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(self._form, self._outcome, buttons, margin=12, spacing=10))
        self.setMinimumWidth(280)
        self._form.edited.connect(self._show_outcome)
        self.accepted.connect(self._go_on)
        self._show_outcome()

    def _chosen(self) -> tuple[FigureSettings, str]:
        values = {name: field.value() for name, field in self._form.fields.items()}
        suffix = values.pop("format")
        return FigureSettings().with_values(values), suffix

    def _show_outcome(self) -> None:
        figure, suffix = self._chosen()
        text = "Text is 8 points high at any size."
        if suffix == ".png":
            width = int(figure.figure_width / _MM_PER_INCH * figure.dpi)
            height = int(figure.figure_height / _MM_PER_INCH * figure.dpi)
            text = f"{width:,} × {height:,} pixels, with 8-point text."
        self._outcome.setText(text)

    def _go_on(self) -> None:
        figure, suffix = self._chosen()
        remember_figure(self._preferences, figure)
        self._preferences.setValue(_FORMAT_KEY, suffix)
        if not self._has_pictures:
            figure = figure.with_values({"thumbnails": False})
        self._then(figure, suffix)
