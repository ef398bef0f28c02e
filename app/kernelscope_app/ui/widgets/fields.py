"""Input fields, made from the settings' declarations."""

import functools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QLineEdit,
    QSpinBox,
    QToolTip,
    QWidget,
)

from kernelscope.core.notices import InputError
from kernelscope.core.setting_kinds import Choice, Kind, Number, Several, Toggle
from kernelscope.core.settings import Setting, Settings
from kernelscope_app.ui.widgets.basic import column, form, tip

_AUTO = "auto"
_WIDE_RANGE = 1e5  # a field whose bounds are this many times apart steps by tens


class _RealField(QDoubleSpinBox):
    """Takes 1e-6 and decimal commas."""

    def textFromValue(self, value: float) -> str:
        if 0 < value < 0.01:
            return f"{value:.6e}".replace(".000000", "")
        return f"{value:.6g}"

    def valueFromText(self, text: str) -> float:
        if text and text == self.specialValueText():
            return self.minimum()
        return float(text.replace(",", "."))

    def validate(self, text: str, position: int) -> Any:
        try:
            good = self.minimum() <= self.valueFromText(text) <= self.maximum()
        except ValueError:
            good = False
        state = QValidator.State.Acceptable if good else QValidator.State.Intermediate
        return state, text, position

    def stepBy(self, steps: int) -> None:
        if self.maximum() >= _WIDE_RANGE * self.minimum() > 0:
            self.setValue(self.value() * 10.0**steps)
        else:
            size = 10.0 ** math.floor(math.log10(max(self.value() / 2, 1e-3)))
            self.setValue(self.value() + steps * size)


class _WheelOnlyWithFocus(QObject):
    """Scrolling a panel must not change the fields that pass under the pointer."""

    def eventFilter(self, watched: Any, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and not watched.hasFocus():
            event.ignore()
            return True
        return False


# The fields below have a spin box's names, so that a form treats all alike.


class _ChoiceField(QComboBox):
    valueChanged = Signal(object)

    def __init__(self, options: Mapping[Any, str]) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._values = list(options)
        self.addItems(list(options.values()))
        self.currentIndexChanged.connect(self._announce)

    def _announce(self) -> None:
        self.valueChanged.emit(self.value())

    def value(self) -> Any:
        return self._values[self.currentIndex()]

    def setValue(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value))


class _SeveralField(QWidget):
    valueChanged = Signal(object)

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__()
        self._boxes = {value: QCheckBox(title) for value, title in options.items()}
        self.setLayout(column(*self._boxes.values(), spacing=0))
        for box in self._boxes.values():
            box.clicked.connect(functools.partial(self._announce, box))

    def _announce(self, clicked: QCheckBox, _checked: bool = False) -> None:
        if not self.value():  # one must stay
            clicked.toggle()
        self.valueChanged.emit(self.value())

    def value(self) -> tuple[str, ...]:
        return tuple(value for value, box in self._boxes.items() if box.isChecked())

    def setValue(self, values: tuple[str, ...]) -> None:
        for value, box in self._boxes.items():
            box.setChecked(value in values)


class _ToggleField(QCheckBox):
    valueChanged = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.toggled.connect(self._announce)

    def _announce(self) -> None:
        self.valueChanged.emit(self.value())

    def value(self) -> bool:
        return self.isChecked()

    def setValue(self, value: bool) -> None:
        self.setChecked(value)


class _TextField(QLineEdit):
    """For any other kind of value, typed as its flag takes it. Empty stands for the default."""

    valueChanged = Signal(object)

    def __init__(self, setting: Setting) -> None:
        super().__init__(placeholderText=_AUTO if setting.default is None else "")
        self._setting = setting
        self._value = setting.default
        self.editingFinished.connect(self._announce)

    def _announce(self) -> None:
        if not self.isModified():
            return
        setting = self._setting
        try:
            typed = setting.kind.from_text(self.text()) if self.text() else setting.default
            self.setValue(setting.checked(typed))
        except InputError as error:
            self.setValue(self._value)
            reason = str(error).replace(setting.name, setting.title, 1)
            QToolTip.showText(self.mapToGlobal(self.rect().bottomLeft()), tip(reason), self)
        else:
            self.valueChanged.emit(self._value)

    def value(self) -> Any:
        return self._value

    def setValue(self, value: str | int | tuple | Path | None) -> None:
        self._value = value
        items = value if isinstance(value, tuple) else [value]
        self.setText(", ".join(str(item) for item in items if item is not None))


def _number_field(kind: Number) -> QSpinBox | QDoubleSpinBox:
    field: Any = QSpinBox() if kind.is_whole else _RealField(decimals=14)
    field.setRange(kind.low, kind.high)
    field.setKeyboardTracking(False)
    field.setGroupSeparatorShown(kind.is_whole)
    field.setMinimumWidth(64)
    return field


def field_for(setting: Setting) -> Any:
    kind: Kind = setting.kind
    field: QWidget
    if isinstance(kind, Number):
        field = _number_field(kind)
    elif isinstance(kind, Choice):
        automatic = {None: _AUTO} if setting.default is None else {}
        field = _ChoiceField({**automatic, **kind.options})
    elif isinstance(kind, Several):
        field = _SeveralField(kind.options)
    elif isinstance(kind, Toggle):
        field = _ToggleField()
    else:
        field = _TextField(setting)
    field.setToolTip(tip(setting.help))
    field.setAccessibleName(setting.title)
    if field.focusPolicy() == Qt.FocusPolicy.WheelFocus:
        field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        field.installEventFilter(_WheelOnlyWithFocus(field))
    return field


def in_group(group: str, *classes: type[Settings]) -> list[Setting]:
    declared = {name: each for settings in classes for name, each in settings.declared().items()}
    return [setting for setting in declared.values() if setting.group == group]


def _auto_position(setting: Setting) -> float | None:
    """A number that may be left on "auto" shows that just below its range."""
    if setting.default is not None or not isinstance(setting.kind, Number):
        return None
    return 0 if setting.kind.low > 0 else setting.kind.low - 1


class SettingsForm(QWidget):
    """A field for each setting. `edited` fires only for the user's own changes."""

    edited = Signal(object, str)  # the changed value by name; a title for Undo

    def __init__(self, settings: Iterable[Setting]) -> None:
        super().__init__()
        self._settings = {setting.name: setting for setting in settings}
        self.fields = {name: field_for(setting) for name, setting in self._settings.items()}
        self._rows = form(*((self._settings[n].title, field) for n, field in self.fields.items()))
        self.setLayout(self._rows)
        for name, field in self.fields.items():
            setting = self._settings[name]
            if (position := _auto_position(setting)) is not None:
                assert isinstance(setting.kind, Number)
                field.setMinimum(position)
                field.setSpecialValueText(setting.kind.unset)
            field.valueChanged.connect(functools.partial(self._announce, setting))

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: setting.default for name, setting in self._settings.items()}

    def _announce(self, setting: Setting, value: Any) -> None:
        if (position := _auto_position(setting)) is not None:
            assert isinstance(setting.kind, Number)
            value = None if value == position else max(value, setting.kind.low)
        self.edited.emit({setting.name: value}, f"Change {setting.title}")

    def show_settings(self, *shown: Settings) -> None:
        for settings in shown:
            for setting, value in settings.items():
                if field := self.fields.get(setting.name):
                    set_quietly(field, _auto_position(setting) if value is None else value)

    def set_row_visible(self, name: str, visible: bool) -> None:
        self._rows.setRowVisible(self.fields[name], visible)


def set_quietly(field: Any, value: Any) -> None:
    """Show a value without signalling an edit, or disturbing one that is being typed."""
    if field.value() != value:
        with QSignalBlocker(field):
            field.setValue(value)
